/* A scripted client on the simulated network. */
#ifndef SIM_CLIENT_H
#define SIM_CLIENT_H

#include <tare/sim.h>

/* A simulator on the heap. Services run on host 0 and clients on host 1. */
typedef struct world {
    tare_sim *sim;
    tare_loop *loop, *client_loop;
    tare_memory memory; /* With a megabyte to spare, filled with garbage. */
} world;

void world_start(world *self, uint64_t seed, uint32_t window);
void world_end(world *self);

typedef struct sim_client {
    tare_task task;
    world *world;
    tare_stream *stream;
    tare_slice unsent;
    size_t read_limit;   /* It reads until it has this much in all. */
    bool finishes;       /* It ends its output once all that is queued has gone. */
    tare_status outcome; /* TARE_AGAIN until the input ends or fails. */
    tare_writer received;
    char text[32768]; /* What was received, terminated. */
} sim_client;

/* `layer` may be NULL. */
void client_open(sim_client *client, world *place, uint16_t port, tare_layer *layer);
/* Queues `bytes`, which must outlast their sending. */
void client_queue(sim_client *client, tare_slice bytes);
/* Sends, lets 10 ms pass, and returns what arrived meanwhile. */
const char *client_ask(sim_client *client, const char *text);
void client_read_up_to(sim_client *client, size_t limit);
void client_close(sim_client *client, bool abort);

#endif
