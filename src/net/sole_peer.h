/* A listener that serves one peer at a time, as an outstation serves its master. */
#ifndef TARE_NET_SOLE_PEER_H
#define TARE_NET_SOLE_PEER_H

#include <tare/loop.h>

typedef struct tare_sole_peer {
    tare_listener *listener;
    tare_stream *stream;
    const char *allowed;
    /* Another peer was refused for this one. It may be the same master after a lost connection, so
     * the owner should test the link now, and clear this. */
    bool doubted;
} tare_sole_peer;

/* Fails as `tare_listen` does, or with `TARE_ERROR_ADDRESS` for the allow-list. `*address` gets
 * the real port. */
TARE_MUST_USE tare_status tare_sole_peer_listen(tare_sole_peer *self, tare_loop *loop,
                                                tare_address *address, const char *allowed,
                                                tare_task *owner);

/* Call it after serving the present peer, so that one that has left makes way. Returns whether
 * there is a new stream, for which the owner is woken. Others are reset and counted. */
bool tare_sole_peer_accept(tare_sole_peer *self, uint32_t *denied);

void tare_sole_peer_drop(tare_sole_peer *self, bool abort);
void tare_sole_peer_stop(tare_sole_peer *self);

#endif
