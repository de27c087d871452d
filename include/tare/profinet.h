/** @file
 * PROFINET DCP: a device that controllers and engineering tools can find, name and address, and
 * its frames. There is no cyclic I/O.
 * @ingroup industrial/profinet
 */
#ifndef TARE_PROFINET_H
#define TARE_PROFINET_H

#include <tare/ethernet.h>
#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>

TARE_BEGIN_DECLARATIONS

#define TARE_PROFINET_ETHERTYPE 0x8892
#define TARE_DCP_NAME_LIMIT 240

enum { TARE_DCP_GET = 3, TARE_DCP_SET, TARE_DCP_IDENTIFY, TARE_DCP_HELLO };
enum { TARE_DCP_REQUEST = 0, TARE_DCP_RESPONSE = 1, TARE_DCP_NOT_SUPPORTED = 5 };

/** An option in the high byte, and its suboption. */
enum {
    TARE_DCP_MAC = 0x101,
    TARE_DCP_ADDRESS = 0x102,
    TARE_DCP_MODEL = 0x201,
    TARE_DCP_NAME = 0x202,
    TARE_DCP_DEVICE_ID = 0x203,
    TARE_DCP_ROLE = 0x204,
    TARE_DCP_OPTIONS = 0x205,
    TARE_DCP_SIGNAL = 0x503,
    TARE_DCP_RESULT = 0x504,
    TARE_DCP_RESET = 0x506,
    TARE_DCP_ALL = 0xffff
};

/** Views are of the bytes that were read. */
typedef struct tare_dcp_frame {
    uint16_t id;
    uint8_t service, type;
    uint32_t xid;
    uint16_t delay; /**< The factor that spreads the answers to an Identify. */
    tare_slice blocks;
} tare_dcp_frame;

/** From an Ethernet frame's data. Fails with `TARE_ERROR_FOREIGN` for the rest of PROFINET, and
 * with `TARE_ERROR_TRUNCATED`. */
TARE_MUST_USE tare_status tare_dcp_parse(tare_slice data, tare_dcp_frame *frame);

typedef struct tare_dcp_block {
    uint16_t option;
    uint16_t qualifier; /**< That of a Set, or a response's block info; else zero. */
    tare_slice value;
} tare_dcp_block;

/** Takes the next block off `frame->blocks`. Gives `TARE_END`, or `TARE_ERROR_TRUNCATED`. */
TARE_MUST_USE tare_status tare_dcp_next_block(tare_dcp_frame *frame, tare_dcp_block *block);

/** Whether it can be a station's name: lower-case labels as in DNS, but not like an IPv4 address or
 * `port-001`. The empty name is that of a device which has none yet. */
bool tare_dcp_is_name(tare_slice name);

/** In network order. All zero is none. */
typedef struct tare_dcp_address {
    uint8_t address[4], mask[4], gateway[4];
} tare_dcp_address;

/** One part of a Set, whose values are valid. It lasts for the call. */
typedef struct tare_dcp_event {
    /** `TARE_DCP_NAME`, `TARE_DCP_ADDRESS`, `TARE_DCP_SIGNAL` to flash a light for three seconds,
     * or `TARE_DCP_RESET` to forget both name and address. */
    uint16_t type;
    /** Keep the value over a restart. Otherwise, start next time with none. */
    bool permanent;
    uint8_t source[6]; /**< Who asks. Anybody on the segment can claim any address. */
    tare_slice name;
    tare_dcp_address address;
} tare_dcp_event;

/** Zero means the default. */
typedef struct tare_dcp_config {
    tare_slice name; /**< Copied. */
    tare_dcp_address address;
    uint16_t vendor; /**< The maker's number from PI. */
    uint16_t device;
    const char *model; /**< Up to 240 bytes. Not copied. */
    /** Carries out a Set, and returns true, or refuses it. It must not stop the device. With none,
     * all are refused. The device itself changes nothing but what it reports. */
    bool (*set)(const tare_dcp_event *event, void *user);
    void *user;
    /** Answers that can wait for their delay; any more go at once. Default 4. */
    uint16_t delayed;
} tare_dcp_config;

#define TARE_DCP_SIZE(delayed) \
    TARE_TAKE_SIZE(2880 + 16 * sizeof(void *) + 24 * TARE_DEFAULT(delayed, 4))

size_t tare_dcp_size(const tare_dcp_config *config);

typedef struct tare_dcp_device tare_dcp_device;

/** `config` is copied. `link` stays the caller's, must outlast the device, and is for
 * `TARE_PROFINET_ETHERTYPE`. Fails with `TARE_ERROR_ARGUMENT` for another type, or for a name or a
 * model that cannot be, and with `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_dcp_start(tare_loop *loop, const tare_dcp_config *config,
                                         tare_ethernet *link, tare_memory *memory,
                                         tare_dcp_device **device);
/** Its memory is then free. It leaves the link open. */
void tare_dcp_stop(tare_dcp_device *device);

/** For an address that has changed by other means, such as DHCP. It is copied. */
void tare_dcp_report_address(tare_dcp_device *device, const tare_dcp_address *address);

typedef struct tare_dcp_counters {
    tare_usage delayed;
    uint32_t requests;
    uint32_t denied; /**< Parts of Sets. */
    uint32_t malformed;
} tare_dcp_counters;

/** Live counters, which last as long as the device. */
const tare_dcp_counters *tare_dcp_count(const tare_dcp_device *device);

TARE_END_DECLARATIONS
#endif
