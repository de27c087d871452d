/* The client's side of a conversation in commands and numbered replies, as FTP and SMTP have it:
 * the connection, TLS begun midway, the deadline, and the cause of a failure. */
#ifndef TARE_NET_DIALOGUE_H
#define TARE_NET_DIALOGUE_H

#include <tare/dialer.h>
#include <tare/reply.h>

typedef struct tare_dialogue {
    tare_task task;
    tare_timer timer;
    tare_stream face; /* What the application holds. It is in use while it has an owner. */
    tare_stream *stream;
    tare_layer *next_layer;
    tare_loop *loop;
    tare_writer output; /* Still to go, from `sent` on. */
    size_t sent;
    uint32_t timeout_ms;
    tare_status outcome; /* TARE_AGAIN, then TARE_END or the failure. */
    bool secure, timed;
    bool secret; /* Set it to have the output wiped once it has gone. */
    tare_dialer dialer;
    tare_reply reply;
    char cause[160];
} tare_dialogue;

#define TARE_DIALOGUE_SIZE (1240 + 48 * sizeof(void *))

/* `output` is the room for commands. */
void tare_dialogue_init(tare_dialogue *self, tare_loop *loop, const tare_dialer_config *dialer,
                        uint32_t timeout_ms, tare_span output, void (*run)(tare_task *task));

/* `layer` is for TLS from the first byte, or NULL. */
void tare_dialogue_begin(tare_dialogue *self, tare_slice host, uint16_t port, tare_layer *layer,
                         tare_task *owner);

/* Whether it can be an argument: it has no control character, and at most `limit` bytes. */
bool tare_dialogue_takes(tare_slice text, size_t limit);

/* Queues a command, and starts the wait for its reply. */
void tare_dialogue_say(tare_dialogue *self, const char *verb, tare_slice argument);

/* Sends what is queued. `TARE_OK` once that is all out. */
TARE_MUST_USE tare_status tare_dialogue_flush(tare_dialogue *self);

/* Connects, sends, and calls `hear` for each line that comes until the outcome is settled. */
void tare_dialogue_turn(tare_dialogue *self, void (*hear)(tare_dialogue *self));

/* From `hear`. The layer goes on once the line is consumed; input beyond it is a failure. */
void tare_dialogue_secure(tare_dialogue *self, tare_layer *layer);

/* Notes whether the peer is what the client waits for. Only then does the deadline run. */
void tare_dialogue_wait(tare_dialogue *self, bool waiting);

/* Says QUIT, and lets go. */
void tare_dialogue_succeed(tare_dialogue *self);

/* The first outcome stands. `what` and `detail` make the cause; the second is a peer's text, and
 * with neither it is the status's. */
void tare_dialogue_fail(tare_dialogue *self, tare_status status, const char *what,
                        tare_slice detail);
/* With the reply in hand as the detail. */
void tare_dialogue_refused(tare_dialogue *self, tare_status status, const char *what);
void tare_dialogue_explain(tare_dialogue *self, const char *what, tare_slice subject, unsigned code,
                           tare_slice detail);

/* For the face's `describe` and `close`. */
void tare_dialogue_describe(tare_stream *face, tare_stream_info *info);
void tare_dialogue_release(tare_dialogue *self);

#endif
