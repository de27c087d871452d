#ifndef TARE_BACNET_DEVICE_H
#define TARE_BACNET_DEVICE_H

#include "bacnet_wire.h"

#define BACNET_APDU_LIMIT 1476
#define BACNET_DATAGRAM_LIMIT 1512
#define BACNET_DEVICE_TYPE 8
#define BACNET_WHOLE UINT32_MAX /* As an array's index. */
#define BACNET_TIMEOUT_MS 3000
#define BACNET_RETRIES 3

enum {
    BACNET_CONFIRMED = 0x00,
    BACNET_UNCONFIRMED = 0x10,
    BACNET_SIMPLE_ACK = 0x20,
    BACNET_COMPLEX_ACK = 0x30,
    BACNET_ERROR = 0x50,
    BACNET_REJECT = 0x60,
    BACNET_ABORT = 0x70
};

enum { BACNET_PRESENT_VALUE = 85, BACNET_STATUS_FLAGS = 111 };

/* An error: its class, then its code. Zero is none. */
enum {
    BACNET_OPERATIONAL_PROBLEM = 25,
    BACNET_UNKNOWN_OBJECT = 0x100 | 31,
    BACNET_NOT_SUPPORTED = 0x100 | 45,
    BACNET_INVALID_TYPE = 0x200 | 9,
    BACNET_UNKNOWN_PROPERTY = 0x200 | 32,
    BACNET_OUT_OF_RANGE = 0x200 | 37,
    BACNET_WRITE_DENIED = 0x200 | 40,
    BACNET_INVALID_INDEX = 0x200 | 42,
    BACNET_NO_ARRAY = 0x200 | 50,
    BACNET_NO_SPACE = 0x300 | 19
};

/* The way to a peer, which may lie behind a router. */
typedef struct bacnet_route {
    tare_address peer, local;
    uint16_t network;
    uint8_t size, address[7];
    uint8_t priority;
} bacnet_route;

/* An object's value: a real's bits, or 0 or 1. */
typedef struct bacnet_reading {
    uint32_t word;
    uint8_t reliability; /* Zero unless it has a fault. */
} bacnet_reading;

typedef struct bacnet_priorities {
    uint64_t fallback; /* The bits of the point's own value from before the first command. */
    uint32_t words[16];
    uint16_t used; /* A bit for each, the highest priority lowest. */
    bool has_fallback;
} bacnet_priorities;

typedef struct bacnet_subscription {
    tare_time expires, resend_at;
    bacnet_route route;
    uint32_t process, object;
    bacnet_reading told;
    bool in_use, confirmed, fresh;
    uint8_t invoke, tries; /* Of a notification that awaits its answer. */
} bacnet_subscription;

struct tare_bacnet_device {
    tare_task task;
    tare_timer timer;
    tare_bacnet_config config;
    tare_bacnet_counters counters;
    tare_endpoint *endpoint;
    tare_points_cursor cursor;
    bacnet_subscription *subscriptions;
    bacnet_priorities *priorities;
    uint32_t analog_inputs, binary_inputs;
    uint32_t revision; /* A digest of the objects, so that a client can tell when they differ. */
    uint8_t invoke;
    /* The request in hand, which for a write lasts until the point has a result. */
    bacnet_route asker;
    uint8_t asked_invoke;
    tare_point_command write;
    bacnet_priorities *written; /* NULL unless a write is under way. */
    bacnet_priorities proposed;
    uint8_t input[BACNET_DATAGRAM_LIMIT], output[BACNET_DATAGRAM_LIMIT];
};

static inline uint32_t bacnet_identifier(unsigned type, uint32_t instance) {
    return (uint32_t)type << 22 | instance;
}

static inline bool bacnet_is_analog(const tare_bacnet_object *object) {
    return object->type < TARE_BACNET_BINARY_INPUT;
}

static inline bool bacnet_is_input(const tare_bacnet_object *object) {
    return object->type % 3 == 0;
}

/* The room for an APDU, and its sending. */
tare_writer tare_bacnet_begin(tare_bacnet_device *device, size_t limit);
void tare_bacnet_send(tare_bacnet_device *device, const bacnet_route *route,
                      const tare_writer *apdu);

/* Objects are known by their index, and the device by the count of them. */

/* `UINT32_MAX` if there is none. */
uint32_t tare_bacnet_find(const tare_bacnet_device *device, uint32_t identifier);
uint32_t tare_bacnet_identify(const tare_bacnet_device *device, uint32_t object);
const char *tare_bacnet_name(const tare_bacnet_device *device, uint32_t object);
bacnet_reading tare_bacnet_reading(const tare_bacnet_device *device, uint32_t object);
/* The value to go back to. */
tare_value tare_bacnet_fallback(const tare_bacnet_device *device, uint32_t object,
                                const bacnet_priorities *commands);
/* NULL for an input. */
bacnet_priorities *tare_bacnet_priorities(const tare_bacnet_device *device, uint32_t object);

/* The object's property of that rank, or zero after the last. */
uint32_t tare_bacnet_property_at(const tare_bacnet_device *device, uint32_t object, size_t rank);
/* Returns an error, and has then written nothing. */
unsigned tare_bacnet_write_property(const tare_bacnet_device *device, tare_writer *writer,
                                    uint32_t object, uint32_t property, uint32_t index);
/* The present value or the status flags. */
void tare_bacnet_write_reading(tare_writer *writer, const tare_bacnet_object *object,
                               bacnet_reading reading, uint32_t property);

/* Takes a request from `asker`, and sends any reply. */
void tare_bacnet_serve(tare_bacnet_device *device, tare_slice apdu);
/* Answers the write that is under way, if it has a result. */
void tare_bacnet_finish_write(tare_bacnet_device *device);

/* Returns an error. */
unsigned tare_bacnet_subscribe(tare_bacnet_device *device, tare_reader *request);
void tare_bacnet_take_answer(tare_bacnet_device *device, uint8_t invoke);
/* Sends what is due, and sets the timer. */
void tare_bacnet_notify(tare_bacnet_device *device);
void tare_bacnet_write_subscriptions(const tare_bacnet_device *device, tare_writer *writer);

#endif
