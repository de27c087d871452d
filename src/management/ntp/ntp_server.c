#include "ntp_packet.h"
#include <tare/port.h>

/* "LOCL" */
#define LOCAL_CLOCK 0x4c4f434cU

struct tare_ntp_server {
    tare_task task;
    tare_loop *loop;
    tare_endpoint *endpoint;
    tare_ntp_server_config config;
    tare_ntp_server_counters counters;
    uint8_t request[NTP_ROOM], reply[NTP_ROOM];
};

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_ntp_server)) <= TARE_NTP_SERVER_SIZE, "the size macro");

static tare_status answer(tare_ntp_server *self, const tare_datagram *request, tare_writer *reply) {
    ntp_server_guard *guard = (void *)self->config.nts;
    tare_ntp_quality quality = {0};
    int64_t now = 0;
    if (self->config.source) {
        quality = tare_ntp_client_quality(self->config.source);
    }
    if (tare_loop_wall_clock(self->loop, &now) == TARE_OK && !quality.stratum) {
        quality = (tare_ntp_quality){self->config.stratum, .set_at = tare_ntp_seconds(now) - 1,
                                     .reference_id = self->config.stratum ? LOCAL_CLOCK : 0};
    }
    int64_t waited = (int64_t)(self->loop->port->now(self->loop) - request->received);
    tare_status status = tare_ntp_respond(&quality, request->data, now - waited, now, reply);
    return status == TARE_OK && guard ? guard->protect(guard, request->data, reply) : status;
}

static void run_ntp_server(tare_task *task) {
    tare_ntp_server *self = TARE_CONTAINER(task, tare_ntp_server, task);
    tare_datagram datagram;
    tare_status status;
    while ((status = tare_endpoint_receive(self->endpoint, tare_span_of(self->request, NTP_ROOM),
                                           &datagram)) != TARE_AGAIN) {
        self->counters.malformed += status == TARE_ERROR_SPACE;
        if (status != TARE_OK) {
            continue;
        }
        /* Its capacity is what keeps a reply from being larger than its request. */
        tare_writer reply = tare_writer_of(self->reply, datagram.data.size);
        status = answer(self, &datagram, &reply);
        if (status != TARE_OK && status != TARE_ERROR_AUTHENTICATION) {
            self->counters.malformed++;
            continue;
        }
        self->counters.answered += status == TARE_OK;
        self->counters.refused += status != TARE_OK;
        datagram.data = tare_written(&reply);
        self->counters.unsent += tare_endpoint_send(self->endpoint, &datagram) != TARE_OK;
    }
}

tare_status tare_ntp_server_start(tare_loop *loop, const tare_ntp_server_config *config,
                                  tare_address *address, tare_memory *memory,
                                  tare_ntp_server **server) {
    if (config->stratum > NTP_WORST_STRATUM) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_ntp_server *self = tare_memory_take(memory, TARE_NTP_SERVER_SIZE);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    self->loop = loop;
    self->config = *config;
    self->counters = (tare_ntp_server_counters){0};
    tare_task_init(&self->task, tare_loop_scheduler(loop), run_ntp_server);
    tare_status status = tare_endpoint_open(loop, address, &self->task, &self->endpoint);
    if (status != TARE_OK) {
        return status;
    }
    ntp_server_guard *guard = (void *)config->nts;
    if (guard) {
        guard->ntp_port = self->endpoint->address.port;
    }
    *address = self->endpoint->address;
    *server = self;
    return TARE_OK;
}

const tare_ntp_server_counters *tare_ntp_server_count(const tare_ntp_server *server) {
    return &server->counters;
}

void tare_ntp_server_stop(tare_ntp_server *server) {
    tare_endpoint_close(server->endpoint);
    tare_task_cancel(&server->task);
}
