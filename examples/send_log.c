/* Stores a line on an FTP server on loopback, and then mails that it is there:
 * send_log FTP_PORT SMTP_PORT */
#include <stdio.h>
#include <stdlib.h>
#include <tare/ftp.h>
#include <tare/posix.h>
#include <tare/smtp.h>

static tare_task task;
static tare_stream *stream;
static tare_slice unsent;
static tare_status outcome;

/* Every upload is the same: write, finish, and peek for the server's verdict. */
static void upload(tare_task *self) {
    tare_slice nothing;
    (void)self;
    if (unsent.size && tare_stream_write(stream, &unsent) == TARE_OK) {
        tare_stream_finish(stream);
    }
    outcome = tare_stream_peek(stream, &nothing);
}

static bool deliver(tare_loop *loop, const char *text) {
    unsent = tare_text(text);
    for (outcome = TARE_AGAIN; outcome == TARE_AGAIN;) {
        tare_loop_poll(loop, TARE_NEVER);
    }
    tare_stream_close(stream);
    return outcome == TARE_END;
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_FTP_SIZE + TARE_SMTP_SIZE];
    if (count != 3) {
        return fputs("Usage: send_log FTP_PORT SMTP_PORT\n", stderr), 2;
    }
    tare_memory memory = TARE_MEMORY(bytes);
    tare_ftp_config files = {.host = TARE_TEXT("localhost"),
                             .port = (uint16_t)strtoul(words[1], NULL, 10)};
    tare_smtp_config post = {.host = TARE_TEXT("localhost"),
                             .port = (uint16_t)strtoul(words[2], NULL, 10)};
    tare_ftp_request request = {.action = TARE_FTP_STORE, .path = TARE_TEXT("today.csv")};
    tare_slice to = TARE_TEXT("ops@example.com");
    tare_mail mail = {TARE_TEXT("pump@example.com"), &to, 1, TARE_TEXT("Today's log"), false};
    tare_loop *loop;
    tare_ftp_client *ftp;
    tare_smtp_client *smtp;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_ftp_start(loop, &files, &memory, &ftp)) ||
        (status = tare_smtp_start(loop, &post, &memory, &smtp))) {
        return fprintf(stderr, "send_log: %s\n", tare_status_text(status)), 1;
    }
    tare_task_init(&task, tare_loop_scheduler(loop), upload);
    if (tare_ftp_open(ftp, &request, &task, &stream) || !deliver(loop, "level,1.25\n")) {
        return fprintf(stderr, "send_log: %s\n", tare_ftp_cause(ftp)), 1;
    }
    if (tare_smtp_send(smtp, &mail, &task, &stream) || !deliver(loop, "See today.csv.\n")) {
        return fprintf(stderr, "send_log: %s\n", tare_smtp_cause(smtp)), 1;
    }
    return 0;
}
