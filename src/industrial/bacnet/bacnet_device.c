/* The device's datagrams: who is heard, and the way back to them. */
#include "bacnet_device.h"

#include "../../core/compiler.h"
#include "../../core/endian.h"
#include <string.h>
#include <tare/allow_list.h>
#include <tare/encoding.h>

/* BVLC, and an NPDU with the longest destination. */
#define HEAD_ROOM 17

_Static_assert(sizeof(tare_bacnet_device) + 104 + TARE_ALIGNMENT <= TARE_BACNET_SIZE(0, 1) &&
                   sizeof(bacnet_subscription) <= 104 && sizeof(bacnet_priorities) <= 80,
               "TARE_BACNET_SIZE");

tare_writer tare_bacnet_begin(tare_bacnet_device *device, size_t limit) {
    return tare_writer_of(device->output + HEAD_ROOM, limit);
}

/* What cannot be sent counts as lost on the way. */
static void send_bytes(tare_bacnet_device *device, const bacnet_route *route, tare_slice bytes) {
    tare_datagram datagram = {.data = bytes, .peer = route->peer, .local = route->local};
    (void)!tare_endpoint_send(device->endpoint, &datagram);
}

void tare_bacnet_send(tare_bacnet_device *device, const bacnet_route *route,
                      const tare_writer *apdu) {
    size_t size = 6 + (route->network ? 4U + route->size : 0);
    tare_writer head = tare_writer_of(apdu->data - size, size);
    tare_write_be(
        &head, (uint32_t)BVLC_TYPE << 24 | BVLC_UNICAST << 16 | (uint32_t)(size + apdu->size), 4);
    tare_write_u8(&head, NPDU_VERSION);
    tare_write_u8(&head, (uint8_t)(route->priority | (route->network ? NPDU_DESTINATION : 0) |
                                   (apdu->data[0] == BACNET_CONFIRMED ? NPDU_EXPECTING : 0)));
    if (route->network) {
        tare_write_be(&head, route->network, 2);
        tare_write_prefixed(&head, tare_slice_of(route->address, route->size), 1);
        tare_write_u8(&head, UINT8_MAX);
    }
    send_bytes(device, route, tare_slice_of(head.data, size + apdu->size));
}

/* What only a broadcast management device does gets that function's refusal. */
static bool refuse_management(tare_bacnet_device *device, unsigned function) {
    static const uint8_t codes[] = {0, 0x10, 0x20, 0, 0, 0x30, 0x40, 0, 0x50, 0x60};
    const uint8_t result[] = {BVLC_TYPE, 0, 0, 6, 0, function < sizeof codes ? codes[function] : 0};
    if (result[5]) {
        send_bytes(device, &device->asker, tare_slice_of(result, sizeof result));
    }
    return result[5];
}

static void take_datagram(tare_bacnet_device *device, const tare_datagram *datagram) {
    bacnet_route *asker = &device->asker;
    tare_bacnet_frame frame;
    if (!tare_allow_list_has(device->config.allowed, &datagram->peer)) {
        device->counters.denied++;
        return;
    }
    if (tare_bacnet_parse(datagram->data, &frame) != TARE_OK ||
        frame.source.size > sizeof asker->address) {
        device->counters.malformed++;
        return;
    }
    /* A reply must not come from a broadcast address. */
    *asker = (bacnet_route){.peer = datagram->peer,
                            .network = frame.source_network,
                            .priority = frame.control & NPDU_PRIORITY};
    asker->local = frame.function == BVLC_UNICAST ? datagram->local : asker->local;
    if (refuse_management(device, frame.function) || !frame.payload.size ||
        (frame.control & NPDU_NETWORK) ||
        (frame.destination_network && frame.destination_network != BACNET_EVERY_NETWORK)) {
        return;
    }
    /* Only searches may go to everybody: one write must not command every device. */
    if ((frame.function == BVLC_BROADCAST || frame.destination_network) &&
        (frame.payload.data[0] & 0xf0) != BACNET_UNCONFIRMED) {
        device->counters.malformed++;
        return;
    }
    if (frame.source.size) {
        asker->size = (uint8_t)frame.source.size;
        memcpy(asker->address, frame.source.data, frame.source.size);
    }
    if (frame.origin.size) {
        asker->peer =
            (tare_address){.port = tare_load_be16(frame.origin.data + 4), .family = TARE_IPV4};
        memcpy(asker->peer.bytes, frame.origin.data, 4);
        if (!tare_allow_list_has(device->config.allowed, &asker->peer)) {
            device->counters.denied++;
            return;
        }
    }
    tare_bacnet_serve(device, frame.payload);
}

static void run(tare_task *task) {
    tare_bacnet_device *device = TARE_CONTAINER(task, tare_bacnet_device, task);
    tare_datagram datagram;
    tare_sample change;
    tare_status status;
    tare_bacnet_finish_write(device);
    while (!device->written &&
           (status = tare_endpoint_receive(device->endpoint,
                                           tare_span_of(device->input, sizeof device->input),
                                           &datagram)) != TARE_AGAIN) {
        device->counters.malformed += status == TARE_ERROR_SPACE;
        if (status == TARE_OK) {
            take_datagram(device, &datagram);
        }
    }
    /* The log only wakes it: subscribers are told the present value. */
    while (tare_points_peek(&device->cursor, &change) != TARE_AGAIN) {
        tare_points_consume(&device->cursor);
    }
    tare_bacnet_notify(device);
}

/* Counts the inputs, and digests the objects. */
static bool survey(const tare_bacnet_config *config, uint32_t inputs[2], uint32_t *revision) {
    uint32_t next = 0;
    for (const tare_bacnet_object *each = config->objects; each != config->objects + config->count;
         each++) {
        uint8_t bytes[4];
        uint32_t identifier = bacnet_identifier(each->type, each->instance);
        if (each->type > TARE_BACNET_BINARY_VALUE || each->instance > TARE_BACNET_INSTANCE_LIMIT ||
            identifier < next || each->point >= tare_points_total(config->points) ||
            tare_points_definition(config->points, each->point)->type == TARE_TYPE_TEXT) {
            return false;
        }
        next = identifier + 1;
        inputs[!bacnet_is_analog(each)] += bacnet_is_input(each);
        tare_store_be32(bytes, identifier);
        *revision =
            tare_crc32(tare_crc32(*revision, tare_slice_of(bytes, sizeof bytes)),
                       tare_text(tare_points_definition(config->points, each->point)->name));
    }
    return true;
}

size_t tare_bacnet_size(const tare_bacnet_config *config) {
    size_t commandable = 0;
    for (uint32_t i = 0; i < config->count; i++) {
        commandable += !bacnet_is_input(&config->objects[i]);
    }
    return tare_too_large(commandable, 80) ? SIZE_MAX
                                           : TARE_BACNET_SIZE(commandable, config->subscriptions);
}

tare_status tare_bacnet_start(tare_loop *loop, const tare_bacnet_config *config,
                              tare_address *address, tare_memory *memory,
                              tare_bacnet_device **device) {
    uint32_t inputs[2] = {0};
    uint32_t revision = 0;
    if (!config->points || tare_text(config->name).size - 1 >= 255 ||
        config->instance > TARE_BACNET_INSTANCE_LIMIT ||
        (config->count && !survey(config, inputs, &revision))) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_status status = tare_allow_list_check(config->allowed, NULL);
    size_t size = tare_bacnet_size(config);
    tare_bacnet_device *self = status == TARE_OK ? tare_memory_take(memory, size) : NULL;
    if (!self) {
        return status == TARE_OK ? TARE_ERROR_MEMORY : status;
    }
    memset(self, 0, size - TARE_ALIGNMENT);
    self->config = *config;
    self->config.subscriptions = (uint16_t)TARE_DEFAULT(config->subscriptions, 16);
    self->counters.subscriptions.limit = self->config.subscriptions;
    self->analog_inputs = inputs[0];
    self->binary_inputs = inputs[1];
    self->revision = revision;
    self->subscriptions = (bacnet_subscription *)(void *)(self + 1);
    self->priorities =
        (bacnet_priorities *)(void *)(self->subscriptions + self->config.subscriptions);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    if ((status = tare_endpoint_open(loop, address, &self->task, &self->endpoint)) == TARE_OK) {
        address->port = self->endpoint->address.port;
        tare_points_follow(config->points, &self->cursor, TARE_POINTS_NEW, &self->task);
        *device = self;
    }
    return status;
}

void tare_bacnet_stop(tare_bacnet_device *device) {
    tare_endpoint_close(device->endpoint);
    tare_point_command_cancel(&device->write);
    tare_points_unfollow(&device->cursor);
    tare_timer_set(&device->timer, TARE_NEVER);
    tare_task_cancel(&device->task);
}

const tare_bacnet_counters *tare_bacnet_count(const tare_bacnet_device *device) {
    return &device->counters;
}
