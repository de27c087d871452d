/* An HTTP client on the simulator, against a server that plays a script. It needs no test library,
 * so the fuzz target uses it too. */
#ifndef SCRIPTED_FETCH_H
#define SCRIPTED_FETCH_H

#include <tare/http_client.h>
#include <tare/sim.h>

/* Once the request ends with `after` (by default, an empty line), the server sends `reply`. */
typedef struct script_step {
    tare_slice reply;
    const char *after;
    bool hang_up;
} script_step;

typedef struct scripted {
    tare_sim *sim;
    tare_http_client *client;
    tare_task server_task, owner;
    tare_listener *listener;
    tare_stream *accepted, *stream;
    const script_step *steps;
    size_t steps_left, step_start, connections;
    tare_slice unsent, upload;
    bool replying;
    tare_status outcome;
    tare_writer requests, body;
    char request_text[8192], body_text[8192]; /* Terminated. */
    uint8_t memory[TARE_SIM_SIZE(0, 0, 300) + TARE_HTTP_CLIENT_SIZE(0, 0)];
} scripted;

/* The server is 10.0.0.1:80. Streams deliver up to `segment` bytes at a time, or any with zero. */
void scripted_start(scripted *self, uint32_t segment, const script_step *steps, size_t count);

/* Runs a fetch to its outcome, writing `self->upload` to it, and closes it. */
tare_status scripted_fetch(scripted *self, const tare_http_fetch_config *config);

/* Stops the client, and returns how many sockets it has left open. */
uint32_t scripted_stop(scripted *self);

#endif
