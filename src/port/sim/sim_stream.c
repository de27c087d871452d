/* Simulated TCP. An end writes straight into the other's input, where the bytes become visible a
 * segment at a time. The connection stands as soon as it is dialled. */
#include "sim_world.h"

#include <string.h>

#define RETRANSMISSION TARE_MILLISECONDS(200)

static tare_sim_end *end_of(tare_stream *stream) {
    return TARE_CONTAINER(stream, tare_sim_end, stream);
}

static void wake(tare_sim_end *end) {
    tare_task_wake(end->host ? end->stream.owner : NULL);
}

static void schedule(tare_sim_end *end) {
    if (end->next_delivery == TARE_NEVER) {
        bool lost = tare_sim_chance(end->sim, end->sim->faults.loss);
        end->next_delivery = tare_sim_arrival(end->sim) + (lost ? RETRANSMISSION : 0);
    }
}

static void send_failure(tare_sim_end *to, tare_status failure) {
    to->failure_in_flight = failure;
    schedule(to);
}

static tare_status peek(tare_stream *stream, tare_slice *input) {
    tare_sim_end *end = end_of(stream);
    if (end->start == end->arrived) {
        return end->failure != TARE_OK ? end->failure : end->ended ? TARE_END : TARE_AGAIN;
    }
    if (tare_task_yields(stream->owner)) {
        return TARE_AGAIN;
    }
    *input = tare_slice_of(end->input + end->start, end->arrived - end->start);
    return TARE_OK;
}

static void consume(tare_stream *stream, size_t size) {
    tare_sim_end *end = end_of(stream);
    end->start += (uint32_t)size;
    tare_task_spend(stream->owner, size);
    if (size && end->other->wants_space) {
        wake(end->other);
    }
}

static tare_status reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    tare_sim_end *end = end_of(stream);
    tare_sim_end *other = end->other;
    if (end->failure != TARE_OK || end->finished) {
        return end->failure != TARE_OK ? end->failure : TARE_ERROR_STATE;
    }
    uint32_t room = end->sim->config.window - (other->written - other->start);
    end->wants_space = room < minimum || end->failure_in_flight == TARE_ERROR_REFUSED;
    if (end->wants_space || tare_task_yields(stream->owner)) {
        return TARE_AGAIN;
    }
    memmove(other->input, other->input + other->start, other->written - other->start);
    other->arrived -= other->start;
    other->written -= other->start;
    other->start = 0;
    *space = tare_span_of(other->input + other->written, room);
    return TARE_OK;
}

static void commit(tare_stream *stream, size_t size) {
    tare_sim_end *other = end_of(stream)->other;
    other->written += (uint32_t)size;
    tare_task_spend(stream->owner, size);
    schedule(other);
}

static void finish(tare_stream *stream) {
    tare_sim_end *end = end_of(stream);
    end->finished = true;
    end->other->end_in_flight = true;
    schedule(end->other);
}

static void close_stream(tare_stream *stream, bool abort) {
    tare_sim_end *end = end_of(stream);
    end->host = NULL;
    end->backlog = NULL;
    if (abort) {
        end->other->written = end->other->arrived;
        send_failure(end->other, TARE_ERROR_RESET);
    } else {
        finish(stream);
        schedule(end);
    }
}

static void describe(tare_stream *stream, tare_stream_info *info) {
    info->local = end_of(stream)->address;
    info->peer = end_of(stream)->other->address;
}

static void deliver(tare_sim_end *end) {
    tare_sim *sim = end->sim;
    uint32_t size = end->written - end->arrived;
    end->next_delivery = TARE_NEVER;
    if (!end->host) {
        /* Nobody is there. A closed end discards; one that lost power answers with a reset. */
        end->start = end->arrived = end->written;
        if (size && !end->finished) {
            send_failure(end->other, TARE_ERROR_RESET);
        } else if (end->other->wants_space) {
            wake(end->other);
        }
        return;
    }
    if (size && sim->faults.segment) {
        uint32_t segment = 1 + (uint32_t)(tare_sim_random(sim) % sim->faults.segment);
        size = segment < size ? segment : size;
    }
    end->arrived += size;
    if (end->arrived < end->written) {
        schedule(end);
    } else {
        end->ended = end->end_in_flight;
        end->failure = end->failure_in_flight;
    }
    wake(end);
}

tare_time tare_sim_deliver_streams(tare_sim *sim) {
    tare_time next = TARE_NEVER;
    for (uint32_t i = 0; i < 2 * sim->config.connections; i++) {
        tare_sim_end *end = &sim->ends[i];
        if (!end->sim || (!end->host && !end->other->host)) {
            continue;
        }
        if (end->next_delivery <= sim->now) {
            deliver(end);
            next = sim->now;
        }
        next = end->next_delivery < next ? end->next_delivery : next;
    }
    return next;
}

static tare_sim_binding *binding_of(tare_listener *listener) {
    return TARE_CONTAINER(listener, tare_sim_binding, as.listener);
}

static tare_sim_end *first_waiting(tare_listener *listener) {
    tare_sim *sim = binding_of(listener)->host->sim;
    tare_sim_end *first = NULL;
    for (uint32_t i = 0; i < 2 * sim->config.connections; i++) {
        if (sim->ends[i].backlog == listener && (!first || sim->ends[i].order < first->order)) {
            first = &sim->ends[i];
        }
    }
    return first;
}

static tare_status accept_stream(tare_listener *listener, tare_task *owner, tare_stream **stream) {
    tare_sim_end *end = first_waiting(listener);
    if (!end) {
        return TARE_AGAIN;
    }
    end->backlog = NULL;
    end->stream.owner = owner;
    *stream = &end->stream;
    return TARE_OK;
}

static bool pending(tare_listener *listener) {
    return first_waiting(listener) != NULL;
}

static void close_listener(tare_listener *listener) {
    for (tare_sim_end *end; (end = first_waiting(listener)) != NULL;) {
        close_stream(&end->stream, true);
    }
    binding_of(listener)->host = NULL;
}

tare_status tare_sim_listen(tare_loop *loop, const tare_address *address, tare_task *owner,
                            tare_listener **listener) {
    static const tare_listener_operations operations = {accept_stream, pending, close_listener};
    tare_address bound = *address;
    tare_sim_binding *binding;
    tare_status status = tare_sim_bind(loop, &bound, false, &binding);
    if (status == TARE_OK) {
        binding->as.listener = (tare_listener){&operations, owner, bound};
        *listener = &binding->as.listener;
    }
    return status;
}

static void open_end(tare_sim *sim, tare_sim_end *end, tare_sim_end *other, tare_address address) {
    static const tare_stream_operations operations = {peek,   consume,      reserve, commit,
                                                      finish, close_stream, describe};
    *end = (tare_sim_end){.stream.operations = &operations,
                          .sim = sim,
                          .other = other,
                          .address = address,
                          .order = sim->order++,
                          .next_delivery = TARE_NEVER,
                          .input = end->input};
}

tare_status tare_sim_connect(tare_loop *loop, const tare_address *peer, tare_task *owner,
                             tare_stream **stream) {
    tare_sim_host *host = tare_sim_host_of(loop);
    tare_sim *sim = host->sim;
    tare_sim_end *near = sim->ends;
    while (near[0].host || near[1].host) {
        near += 2;
        if (near == sim->ends + 2 * sim->config.connections) {
            return TARE_ERROR_EXHAUSTED;
        }
    }
    tare_sim_end *far = near + 1;
    tare_address target =
        tare_address_is_loopback(peer) ? tare_sim_address(host->index, peer->port) : *peer;
    open_end(sim, near, far, tare_sim_address(host->index, tare_sim_free_port(sim)));
    open_end(sim, far, near, target);
    near->host = host;
    near->stream.owner = owner;
    tare_sim_binding *binding = tare_sim_find(sim, &target, false);
    if (binding) {
        far->host = binding->host;
        far->backlog = &binding->as.listener;
        tare_task_wake(binding->as.listener.owner);
        tare_task_wake(owner);
    } else {
        send_failure(near, TARE_ERROR_REFUSED);
    }
    *stream = &near->stream;
    return TARE_OK;
}
