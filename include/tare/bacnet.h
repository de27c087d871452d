/** @file
 * BACnet/IP: a device whose analog and binary objects are points, and its datagrams' headers.
 * @ingroup industrial/bacnet
 */
#ifndef TARE_BACNET_H
#define TARE_BACNET_H

#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

/** The BVLC and NPDU headers. Views are of the datagram. */
typedef struct tare_bacnet_frame {
    uint8_t function; /**< Of BVLC. Only 4, 9, 10 and 11 have the fields below. */
    uint8_t control;
    uint16_t destination_network, source_network; /**< Zero for the local one. */
    tare_slice origin; /**< The address and port that a forwarded message came from. */
    tare_slice destination, source;
    tare_slice payload; /**< The APDU, or with the top bit of `control` a network message. */
} tare_bacnet_frame;

/** Fails with `TARE_ERROR_PROTOCOL`. */
TARE_MUST_USE tare_status tare_bacnet_parse(tare_slice datagram, tare_bacnet_frame *frame);

enum { TARE_BACNET_APPLICATION, TARE_BACNET_CONTEXT, TARE_BACNET_OPENING, TARE_BACNET_CLOSING };

/** One tag of a service's parameters. */
typedef struct tare_bacnet_tag {
    uint8_t kind, number;
    bool truth; /**< Of an application's boolean, which has no content. */
    tare_slice content;
} tare_bacnet_tag;

/** Takes a tag and its content, which is a view of the input. A cut one fails the reader. */
tare_bacnet_tag tare_bacnet_read_tag(tare_reader *reader);

/** Outputs and values have a priority array, and take writes if their point does. */
enum {
    TARE_BACNET_ANALOG_INPUT,
    TARE_BACNET_ANALOG_OUTPUT,
    TARE_BACNET_ANALOG_VALUE,
    TARE_BACNET_BINARY_INPUT,
    TARE_BACNET_BINARY_OUTPUT,
    TARE_BACNET_BINARY_VALUE
};

#define TARE_BACNET_INSTANCE_LIMIT 4194302
#define TARE_BACNET_NO_UNITS 95

typedef struct tare_bacnet_object {
    uint32_t point, instance;
    uint8_t type;
    uint16_t units;  /**< The standard's number, in which zero is square metres. */
    float increment; /**< The change that subscribers are told of; zero for any. */
} tare_bacnet_object;

/** Zero means the default, except for the two numbers. What it points to is not copied, and must
 * outlast the device. */
typedef struct tare_bacnet_config {
    tare_points *points;
    const tare_bacnet_object *objects; /**< By rising type, then instance. */
    uint32_t count;
    const char *allowed; /**< As in `tare/allow_list.h`: by default loopback alone. */
    uint32_t instance;   /**< Unique on the whole internetwork, like the name. */
    uint16_t vendor;     /**< The maker's number from ASHRAE. */
    const char *name;    /**< From 1 to 255 bytes. */
    const char *vendor_name, *model, *version;
    uint16_t subscriptions; /**< Default 16. */
} tare_bacnet_config;

/** `commandable` counts the objects that are no inputs. */
#define TARE_BACNET_SIZE(commandable, subscriptions)                         \
    TARE_TAKE_SIZE(3392 + 40 * sizeof(void *) + 80 * (size_t)(commandable) + \
                   104 * TARE_DEFAULT(subscriptions, 16))

size_t tare_bacnet_size(const tare_bacnet_config *config);

typedef struct tare_bacnet_device tare_bacnet_device;

/** To hear broadcasts, `*address` must be that of every interface. It gets the real port. `config`
 * is copied. Fails as `tare_endpoint_open` does, with `TARE_ERROR_ADDRESS` for the allow-list,
 * `TARE_ERROR_ARGUMENT` for an object, the instance or the name, or `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_bacnet_start(tare_loop *loop, const tare_bacnet_config *config,
                                            tare_address *address, tare_memory *memory,
                                            tare_bacnet_device **device);
/** Priorities and subscriptions are lost. Its memory is then free. */
void tare_bacnet_stop(tare_bacnet_device *device);

typedef struct tare_bacnet_counters {
    tare_usage subscriptions;
    uint32_t requests;
    uint32_t denied;    /**< Datagrams, by the allow-list. */
    uint32_t malformed; /**< Dropped, or rejected. */
} tare_bacnet_counters;

/** Live counters, which last as long as the device. */
const tare_bacnet_counters *tare_bacnet_count(const tare_bacnet_device *device);

TARE_END_DECLARATIONS
#endif
