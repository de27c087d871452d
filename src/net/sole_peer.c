#include "sole_peer.h"

#include <tare/allow_list.h>

tare_status tare_sole_peer_listen(tare_sole_peer *self, tare_loop *loop, tare_address *address,
                                  const char *allowed, tare_task *owner) {
    *self = (tare_sole_peer){.allowed = allowed};
    tare_status status = tare_allow_list_check(allowed, NULL);
    if (status == TARE_OK &&
        (status = tare_listen(loop, address, owner, &self->listener)) == TARE_OK) {
        address->port = self->listener->address.port;
    }
    return status;
}

bool tare_sole_peer_accept(tare_sole_peer *self, uint32_t *denied) {
    tare_task *owner = self->listener->owner;
    tare_stream *stream;
    while (!tare_task_yields(owner) &&
           tare_listener_accept(self->listener, owner, &stream) == TARE_OK) {
        tare_stream_info info;
        tare_stream_describe(stream, &info);
        bool allowed = tare_allow_list_has(self->allowed, &info.peer);
        tare_task_spend(owner, TARE_STREAM_PIECE);
        tare_task_wake(owner);
        if (allowed && !self->stream) {
            self->stream = stream;
            self->doubted = false;
            return true;
        }
        self->doubted = self->doubted || allowed;
        ++*denied;
        tare_stream_abort(stream);
    }
    return false;
}

void tare_sole_peer_drop(tare_sole_peer *self, bool abort) {
    if (self->stream) {
        (self->stream->operations->close)(self->stream, abort);
        self->stream = NULL;
    }
}

void tare_sole_peer_stop(tare_sole_peer *self) {
    tare_sole_peer_drop(self, false);
    tare_listener_close(self->listener);
}
