/* Feeds a short program to a machine tool's serial server on loopback: drip_feed PORT */
#include <stdio.h>
#include <stdlib.h>
#include <tare/dnc.h>
#include <tare/posix.h>

static tare_loop *loop;
static tare_stream *stream;
static tare_slice program;
static tare_status outcome;

static void feed(tare_task *task) {
    tare_slice nothing;
    (void)task;
    if (tare_stream_write(stream, &program) == TARE_OK) {
        tare_stream_finish(stream);
    }
    if ((outcome = tare_stream_peek(stream, &nothing)) != TARE_AGAIN) {
        tare_loop_stop(loop);
    }
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_DNC_SIZE];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_dnc_config config = {.host = TARE_TEXT("localhost"),
                              .port = (uint16_t)(count > 1 ? strtoul(words[1], NULL, 10) : 4001)};
    tare_task task;
    tare_dnc *sender;
    program = TARE_TEXT("O0001\nG0 X0 Y0\nM30\n");
    if ((outcome = tare_posix_start(NULL, &memory, &loop)) == TARE_OK) {
        tare_task_init(&task, tare_loop_scheduler(loop), feed);
        if ((outcome = tare_dnc_start(loop, &config, &memory, &sender)) == TARE_OK &&
            (outcome = tare_dnc_send(sender, &task, &stream)) == TARE_OK) {
            tare_loop_run(loop);
            tare_stream_close(stream);
        }
    }
    return outcome == TARE_END ? 0
                               : (fprintf(stderr, "drip_feed: %s\n", tare_status_text(outcome)), 1);
}
