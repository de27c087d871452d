/* Prints a file from a Windows or Samba share on loopback. The password is in SMB_PASSWORD:
 * share_file PORT USER SHARE PATH */
#include <stdio.h>
#include <stdlib.h>
#include <tare/posix.h>
#include <tare/smb.h>

static tare_stream *stream;
static tare_status outcome = TARE_AGAIN;

static void print(tare_task *task) {
    tare_slice input;
    (void)task;
    while ((outcome = tare_stream_peek(stream, &input)) == TARE_OK) {
        fwrite(input.data, 1, input.size, stdout);
        tare_stream_consume(stream, input.size);
    }
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_SMB_SIZE(0)];
    if (count != 5) {
        return fputs("Usage: share_file PORT USER SHARE PATH\n", stderr), 2;
    }
    tare_memory memory = TARE_MEMORY(bytes);
    tare_smb_config config = {.host = TARE_TEXT("localhost"),
                              .port = (uint16_t)strtoul(words[1], NULL, 10),
                              .user_name = tare_text(words[2]),
                              .password = tare_text(getenv("SMB_PASSWORD")),
                              .share = tare_text(words[3])};
    tare_smb_request request = {.action = TARE_SMB_READ, .path = tare_text(words[4])};
    tare_loop *loop;
    tare_smb_client *client;
    tare_task task;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_smb_start(loop, &config, &memory, &client)) ||
        (status = tare_smb_open(client, &request, &task, &stream))) {
        return fprintf(stderr, "share_file: %s\n", tare_status_text(status)), 1;
    }
    tare_task_init(&task, tare_loop_scheduler(loop), print);
    while (outcome == TARE_AGAIN) {
        tare_loop_poll(loop, TARE_NEVER);
    }
    tare_stream_close(stream);
    if (outcome != TARE_END) {
        return fprintf(stderr, "share_file: %s\n", tare_smb_cause(client)), 1;
    }
    return 0;
}
