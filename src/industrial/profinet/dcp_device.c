/* The device's frames: which are for it, and when it answers. */
#include "dcp_device.h"

#include "../../core/endian.h"
#include "../../core/usage.h"
#include <string.h>

#define IDENTIFY_GROUP "\x01\x0e\xcf\0\0\0"
#define LARGEST_FACTOR 6400
#define DELAY_STEP_MS 10

_Static_assert(TARE_TAKE_SIZE(sizeof(tare_dcp_device)) + 24 <= TARE_DCP_SIZE(1) &&
                   sizeof(dcp_asker) <= 24,
               "TARE_DCP_SIZE");

static tare_writer begin_reply(tare_dcp_device *self) {
    return tare_writer_of(self->output + DCP_HEADER, sizeof self->output - DCP_HEADER);
}

/* What cannot be sent counts as lost on the way. */
static void send_reply(tare_dcp_device *self, const dcp_asker *asker, uint32_t service,
                       uint32_t type, size_t size) {
    uint32_t id = service == TARE_DCP_IDENTIFY ? FRAME_IDENTIFIED : FRAME_GET_SET;
    tare_ethernet_frame frame = {.tagged = asker->tagged,
                                 .priority = asker->priority,
                                 .vlan = asker->vlan,
                                 .data = {self->output, DCP_HEADER + size}};
    memcpy(frame.destination, asker->address, sizeof frame.destination);
    tare_store_be32(self->output, id << 16 | service << 8 | type);
    tare_store_be32(self->output + 4, asker->xid);
    tare_store_be32(self->output + 8, (uint32_t)size);
    (void)!tare_ethernet_send(self->link, &frame);
}

static void send_identity(tare_dcp_device *self, const dcp_asker *asker) {
    tare_writer reply = begin_reply(self);
    tare_dcp_write_identity(self, &reply);
    send_reply(self, asker, TARE_DCP_IDENTIFY, TARE_DCP_RESPONSE, reply.size);
}

/* Devices spread their answers by the end of their own addresses. */
static bool put_off(tare_dcp_device *self, dcp_asker *asker, uint32_t factor) {
    uint32_t steps =
        factor && factor <= LARGEST_FACTOR ? tare_load_be16(self->link->address + 4) % factor : 0;
    dcp_asker *slot = NULL;
    for (dcp_asker *each = self->delayed; steps && each < self->delayed + self->config.delayed;
         each++) {
        if (!each->due) {
            slot = each;
        } else if (each->xid == asker->xid && !memcmp(each->address, asker->address, 6)) {
            return true;
        }
    }
    if (slot) {
        asker->due = tare_task_now(&self->task) + TARE_MILLISECONDS(steps * DELAY_STEP_MS);
        *slot = *asker;
        tare_usage_add(&self->counters.delayed);
    }
    self->counters.delayed.refusals += steps && !slot;
    return slot;
}

static void get_or_set(tare_dcp_device *self, const dcp_asker *asker, const tare_dcp_frame *frame,
                       size_t blocks) {
    tare_writer reply = begin_reply(self);
    uint32_t type = TARE_DCP_RESPONSE;
    if (frame->service == TARE_DCP_GET && blocks <= MOST_BLOCKS) {
        tare_dcp_get(self, *frame, &reply);
    } else if (frame->service == TARE_DCP_SET && blocks <= MOST_BLOCKS) {
        tare_dcp_set(self, *frame, asker->address, &reply);
    } else {
        type = TARE_DCP_NOT_SUPPORTED;
    }
    send_reply(self, asker, frame->service, type, reply.size);
}

static void take_frame(tare_dcp_device *self, const tare_ethernet_frame *wire) {
    bool to_group = wire->destination[0] & 1;
    tare_dcp_frame frame;
    tare_dcp_block block;
    tare_status status = tare_dcp_parse(wire->data, &frame);
    if (status != TARE_OK || frame.type != TARE_DCP_REQUEST || (wire->source[0] & 1)) {
        self->counters.malformed += status == TARE_ERROR_TRUNCATED;
        return;
    }
    /* A Set that is cut short changes nothing. */
    size_t blocks = 0;
    for (tare_dcp_frame rest = frame; (status = tare_dcp_next_block(&rest, &block)) == TARE_OK;) {
        blocks++;
    }
    dcp_asker asker = {
        .xid = frame.xid, .vlan = wire->vlan, .priority = wire->priority, .tagged = wire->tagged};
    memcpy(asker.address, wire->source, sizeof asker.address);
    if (status != TARE_END) {
        self->counters.malformed++;
    } else if (frame.id == FRAME_GET_SET && !to_group) {
        self->counters.requests++;
        get_or_set(self, &asker, &frame, blocks);
    } else if (frame.id == FRAME_IDENTIFY && frame.service == TARE_DCP_IDENTIFY &&
               (!to_group || !memcmp(wire->destination, IDENTIFY_GROUP, 6)) &&
               tare_dcp_matches(self, frame)) {
        self->counters.requests++;
        if (!put_off(self, &asker, frame.delay)) {
            send_identity(self, &asker);
        }
    }
}

static void run(tare_task *task) {
    tare_dcp_device *self = TARE_CONTAINER(task, tare_dcp_device, task);
    tare_ethernet_frame wire;
    tare_status status;
    while ((status = tare_ethernet_receive(
                self->link, tare_span_of(self->input, sizeof self->input), &wire)) != TARE_AGAIN) {
        if (status == TARE_OK) {
            take_frame(self, &wire);
        }
    }
    tare_time next = TARE_NEVER;
    for (dcp_asker *each = self->delayed; each < self->delayed + self->config.delayed; each++) {
        if (each->due > tare_task_now(task)) {
            next = each->due < next ? each->due : next;
        } else if (each->due) {
            send_identity(self, each);
            each->due = 0;
            self->counters.delayed.used--;
        }
    }
    tare_timer_set(&self->timer, next);
}

size_t tare_dcp_size(const tare_dcp_config *config) {
    return TARE_DCP_SIZE(config->delayed);
}

tare_status tare_dcp_start(tare_loop *loop, const tare_dcp_config *config, tare_ethernet *link,
                           tare_memory *memory, tare_dcp_device **device) {
    if (link->type != TARE_PROFINET_ETHERTYPE || !tare_dcp_is_name(config->name) ||
        tare_text(config->model).size > TARE_DCP_NAME_LIMIT) {
        return TARE_ERROR_ARGUMENT;
    }
    size_t size = tare_dcp_size(config);
    tare_dcp_device *self = tare_memory_take(memory, size);
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, size - TARE_ALIGNMENT);
    self->config = *config;
    self->counters.delayed.limit = self->config.delayed =
        (uint16_t)TARE_DEFAULT(config->delayed, 4);
    self->link = link;
    tare_dcp_keep_name(self, config->name);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    link->owner = &self->task;
    tare_task_wake(&self->task);
    *device = self;
    return TARE_OK;
}

void tare_dcp_stop(tare_dcp_device *device) {
    device->link->owner = NULL;
    tare_timer_set(&device->timer, TARE_NEVER);
    tare_task_cancel(&device->task);
}

void tare_dcp_report_address(tare_dcp_device *device, const tare_dcp_address *address) {
    device->config.address = *address;
}

const tare_dcp_counters *tare_dcp_count(const tare_dcp_device *device) {
    return &device->counters;
}
