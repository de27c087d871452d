/* Subscriptions to changes of value, and their notifications. */
#include "bacnet_device.h"

#include "../../core/usage.h"
#include "../../points/value_fit.h"
#include <string.h>

enum { CONFIRMED_NOTIFICATION = 1, UNCONFIRMED_NOTIFICATION };

static bacnet_subscription *end_of(const tare_bacnet_device *device) {
    return device->subscriptions + device->config.subscriptions;
}

static bool is_same_route(const bacnet_route *a, const bacnet_route *b) {
    return tare_address_equal(&a->peer, &b->peer) && a->network == b->network &&
           a->size == b->size && memcmp(a->address, b->address, a->size) == 0;
}

static void release(tare_bacnet_device *device, bacnet_subscription *subscription) {
    device->counters.subscriptions.used -= subscription->in_use;
    subscription->in_use = false;
}

unsigned tare_bacnet_subscribe(tare_bacnet_device *device, tare_reader *request) {
    bacnet_subscription wanted = {.route = device->asker, .in_use = true, .fresh = true};
    bacnet_subscription *slot = NULL;
    wanted.route.priority = 0;
    wanted.process = tare_bacnet_read_number(request, BACNET_CONTEXT(0));
    wanted.object = tare_bacnet_find(device, tare_bacnet_read_number(request, BACNET_CONTEXT(1)));
    bool cancels = !request->rest.size;
    wanted.confirmed = !cancels && tare_bacnet_read_number(request, BACNET_CONTEXT(2));
    uint32_t lifetime =
        request->rest.size ? tare_bacnet_read_number(request, BACNET_CONTEXT(3)) : 0;
    wanted.expires = lifetime ? tare_task_now(&device->task) + TARE_SECONDS(lifetime) : TARE_NEVER;
    if (tare_reader_finish(request) != TARE_OK || wanted.object >= device->config.count) {
        return wanted.object == UINT32_MAX ? BACNET_UNKNOWN_OBJECT : BACNET_NOT_SUPPORTED;
    }
    for (bacnet_subscription *each = device->subscriptions; each < end_of(device); each++) {
        if (each->process == wanted.process && each->object == wanted.object &&
            is_same_route(&each->route, &wanted.route)) {
            release(device, each);
        }
        slot = each->in_use ? slot : each;
    }
    if (slot && !cancels) {
        *slot = wanted;
        tare_usage_add(&device->counters.subscriptions);
    }
    device->counters.subscriptions.refusals += !slot && !cancels;
    return slot || cancels ? 0 : BACNET_NO_SPACE;
}

void tare_bacnet_take_answer(tare_bacnet_device *device, uint8_t invoke) {
    for (bacnet_subscription *each = device->subscriptions; each < end_of(device); each++) {
        if (each->invoke == invoke && is_same_route(&each->route, &device->asker)) {
            each->tries = 0;
        }
    }
}

/* Zero stands for no end, so the last second is rounded up. */
static uint32_t seconds_left(const tare_bacnet_device *device,
                             const bacnet_subscription *subscription) {
    tare_time left = subscription->expires - tare_task_now(&device->task);
    return subscription->expires == TARE_NEVER ? 0 : (uint32_t)((left + 999999) / TARE_SECONDS(1));
}

static void send_notification(tare_bacnet_device *device, const bacnet_subscription *subscription) {
    static const uint8_t properties[] = {BACNET_PRESENT_VALUE, BACNET_STATUS_FLAGS};
    tare_writer apdu = tare_bacnet_begin(device, BACNET_APDU_LIMIT);
    if (subscription->confirmed) {
        /* The 5 is the size of reply that it takes. */
        tare_write_be(&apdu, 5 << 16 | (uint32_t)subscription->invoke << 8 | CONFIRMED_NOTIFICATION,
                      4);
    } else {
        tare_write_be(&apdu, BACNET_UNCONFIRMED << 8 | UNCONFIRMED_NOTIFICATION, 2);
    }
    tare_bacnet_write_number(&apdu, BACNET_CONTEXT(0), subscription->process);
    tare_bacnet_write_word(&apdu, BACNET_CONTEXT(1),
                           tare_bacnet_identify(device, device->config.count));
    tare_bacnet_write_word(&apdu, BACNET_CONTEXT(2),
                           tare_bacnet_identify(device, subscription->object));
    tare_bacnet_write_number(&apdu, BACNET_CONTEXT(3), seconds_left(device, subscription));
    tare_write_u8(&apdu, BACNET_OPEN(4));
    for (size_t i = 0; i < sizeof properties; i++) {
        tare_bacnet_write_number(&apdu, BACNET_CONTEXT(0), properties[i]);
        tare_write_u8(&apdu, BACNET_OPEN(2));
        tare_bacnet_write_reading(&apdu, &device->config.objects[subscription->object],
                                  subscription->told, properties[i]);
        tare_write_u8(&apdu, BACNET_CLOSE(2));
    }
    tare_write_u8(&apdu, BACNET_CLOSE(4));
    tare_bacnet_send(device, &subscription->route, &apdu);
}

static bool is_news(const tare_bacnet_object *object, bacnet_reading told, bacnet_reading now) {
    float step = tare_value_of_bits(now.word, TARE_TYPE_F32).as.f32 -
                 tare_value_of_bits(told.word, TARE_TYPE_F32).as.f32;
    bool small = bacnet_is_analog(object) && step < object->increment && -step < object->increment;
    return !told.reliability != !now.reliability || (told.word != now.word && !small);
}

/* The invoke ids of the notifications that await their answers. */
typedef struct invoke_set {
    uint32_t bits[8];
    unsigned count;
} invoke_set;

/* Returns false if it was there. */
static bool add_invoke(invoke_set *set, uint8_t invoke) {
    bool is_new = !(set->bits[invoke / 32] >> invoke % 32 & 1);
    set->bits[invoke / 32] |= 1U << invoke % 32;
    set->count += is_new;
    return is_new;
}

/* While a notification awaits its answer, later changes wait, and the last of them is told. */
static void serve_subscription(tare_bacnet_device *device, bacnet_subscription *each,
                               invoke_set *awaited, tare_time now) {
    if (each->tries && now < each->resend_at) {
        return;
    }
    if (!each->tries) {
        bacnet_reading reading = tare_bacnet_reading(device, each->object);
        if ((each->confirmed && awaited->count > UINT8_MAX) ||
            (!each->fresh &&
             !is_news(&device->config.objects[each->object], each->told, reading))) {
            return;
        }
        each->told = reading;
        each->fresh = false;
        do {
            each->invoke = device->invoke++;
        } while (each->confirmed && !add_invoke(awaited, each->invoke));
    }
    each->tries = (uint8_t)(each->tries + each->confirmed);
    each->resend_at = now + TARE_MILLISECONDS(BACNET_TIMEOUT_MS);
    send_notification(device, each);
}

void tare_bacnet_notify(tare_bacnet_device *device) {
    tare_time now = tare_task_now(&device->task);
    tare_time next = TARE_NEVER;
    invoke_set awaited = {0};
    for (bacnet_subscription *each = device->subscriptions; each < end_of(device); each++) {
        if (!each->in_use || now >= each->expires) {
            release(device, each);
        } else if (each->tries > BACNET_RETRIES && now >= each->resend_at) {
            each->tries = 0;
        } else if (each->tries) {
            add_invoke(&awaited, each->invoke);
        }
    }
    for (bacnet_subscription *each = device->subscriptions; each < end_of(device); each++) {
        if (!each->in_use) {
            continue;
        }
        serve_subscription(device, each, &awaited, now);
        next = each->expires < next ? each->expires : next;
        next = each->tries && each->resend_at < next ? each->resend_at : next;
    }
    tare_timer_set(&device->timer, next);
}

static void write_recipient(tare_writer *writer, const bacnet_route *route) {
    tare_bacnet_write_number(writer, BACNET_UNSIGNED, route->network);
    tare_bacnet_write_head(writer, BACNET_OCTETS, route->network ? route->size : 6);
    tare_write_bytes(writer, route->network ? tare_slice_of(route->address, route->size)
                                            : tare_slice_of(route->peer.bytes, 4));
    if (!route->network) {
        tare_write_be(writer, route->peer.port, 2);
    }
}

void tare_bacnet_write_subscriptions(const tare_bacnet_device *device, tare_writer *writer) {
    for (bacnet_subscription *each = device->subscriptions; each < end_of(device); each++) {
        if (!each->in_use || tare_task_now(&device->task) >= each->expires) {
            continue;
        }
        tare_write_be(writer, BACNET_OPEN(0) << 16 | BACNET_OPEN(0) << 8 | BACNET_OPEN(1), 3);
        write_recipient(writer, &each->route);
        tare_write_be(writer, BACNET_CLOSE(1) << 8 | BACNET_CLOSE(0), 2);
        tare_bacnet_write_number(writer, BACNET_CONTEXT(1), each->process);
        tare_write_be(writer, BACNET_CLOSE(0) << 8 | BACNET_OPEN(1), 2);
        tare_bacnet_write_word(writer, BACNET_CONTEXT(0),
                               tare_bacnet_identify(device, each->object));
        tare_bacnet_write_number(writer, BACNET_CONTEXT(1), BACNET_PRESENT_VALUE);
        tare_write_u8(writer, BACNET_CLOSE(1));
        tare_bacnet_write_number(writer, BACNET_CONTEXT(2), each->confirmed);
        tare_bacnet_write_number(writer, BACNET_CONTEXT(3), seconds_left(device, each));
    }
}
