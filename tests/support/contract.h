/* The contract that every server on a stream keeps, checked on the simulated port: input split at
 * every byte or coalesced, output starved, pools empty, the peer gone at every point, a bad
 * network, and every lease returned afterwards. */
#ifndef CONTRACT_H
#define CONTRACT_H

#include "sim_client.h"

#define CONTRACT_PORT 1000

typedef struct contract {
    /* Starts the service on `place->loop`, at CONTRACT_PORT. With `scarce`, on the least memory
     * that it can work with. Returns the layer that clients are to use, or NULL. */
    tare_layer *(*start)(world *place, bool scarce);
    /* Whether every slot and lease is back. */
    bool (*at_rest)(void);
    void (*stop)(void);
    /* A conversation that the service ends, and all that it says in it. */
    tare_slice request, reply;
    /* Optional: rewrites a reply in place to take out what may vary. Returns the new size. */
    size_t (*normalise)(char *reply, size_t size);
    /* Tries every n-th position only. Zero is every one. */
    size_t stride;
    /* It serves one master, until that ends the conversation. Others are reset, and try again. */
    bool sole_peer;
} contract;

/* Runs the suite as a cmocka group. Returns the number of failures. */
int contract_run(const contract *subject);

#endif
