/** @file
 * EtherNet/IP: its frames, and the CIP messages in them. Views are of the bytes that were read.
 * @ingroup industrial/enip
 */
#ifndef TARE_ENIP_H
#define TARE_ENIP_H

#include <tare/address.h>

TARE_BEGIN_DECLARATIONS

#define TARE_ENIP_PORT 44818

enum {
    TARE_ENIP_NOP = 0,
    TARE_ENIP_LIST_SERVICES = 4,
    TARE_ENIP_LIST_IDENTITY = 0x63,
    TARE_ENIP_LIST_INTERFACES = 0x64,
    TARE_ENIP_REGISTER_SESSION = 0x65,
    TARE_ENIP_UNREGISTER_SESSION = 0x66,
    TARE_ENIP_SEND_RR_DATA = 0x6f,
    TARE_ENIP_SEND_UNIT_DATA = 0x70
};

typedef struct tare_enip_frame {
    uint16_t command;
    uint32_t session, status;
    uint8_t context[8];
    uint32_t options;
    tare_slice data;
} tare_enip_frame;

/** Takes a frame off `*input`, or gives `TARE_AGAIN` if it is not all there. */
TARE_MUST_USE tare_status tare_enip_next(tare_slice *input, tare_enip_frame *frame);

/** The two items that carry a message. */
typedef struct tare_enip_items {
    bool connected; /**< Only then does it have the next two. */
    uint32_t connection;
    uint32_t sequence; /**< An explicit message's count, or that of an I/O datagram. */
    tare_slice message;
} tare_enip_items;

/** From the data of SendRRData or SendUnitData. Fails with `TARE_ERROR_PROTOCOL`. */
TARE_MUST_USE tare_status tare_enip_parse_items(tare_slice data, tare_enip_items *items);
/** From a datagram of cyclic I/O, whose `message` is the connection's own data. */
TARE_MUST_USE tare_status tare_enip_parse_io(tare_slice datagram, tare_enip_items *items);

typedef struct tare_enip_identity {
    uint16_t vendor; /**< The maker's number from ODVA. */
    uint16_t device_type, product_code;
    uint8_t major, minor;
    uint16_t status;
    uint32_t serial;
    tare_slice name;
} tare_enip_identity;

/** From all the attributes of the Identity object. Fails with `TARE_ERROR_PROTOCOL`. */
TARE_MUST_USE tare_status tare_enip_parse_identity(tare_slice data, tare_enip_identity *identity);
/** From the data of a reply to ListIdentity, with the address that the device gives as its own. */
TARE_MUST_USE tare_status tare_enip_parse_listing(tare_slice data, tare_enip_identity *identity,
                                                  tare_address *address);

/** The longest message that needs no connection. */
#define TARE_CIP_MESSAGE_LIMIT 504

enum {
    TARE_CIP_IDENTITY = 1,
    TARE_CIP_ROUTER = 2,
    TARE_CIP_ASSEMBLY = 4,
    TARE_CIP_CONNECTION_MANAGER = 6
};

enum {
    TARE_CIP_GET_ALL = 1,
    TARE_CIP_GET_LIST = 3,
    TARE_CIP_MULTIPLE = 0x0a,
    TARE_CIP_GET = 0x0e,
    TARE_CIP_SET = 0x10
};

/** Attribute zero is none, and instance zero the class itself. */
typedef struct tare_cip_request {
    uint8_t service;
    uint16_t class_id;
    uint32_t instance;
    uint16_t attribute;
    tare_slice data;
} tare_cip_request;

typedef struct tare_cip_reply {
    uint8_t service; /**< That of the request. */
    uint8_t status;
    uint16_t extended; /**< The first word of the additional status, or zero. */
    tare_slice data;
} tare_cip_reply;

/** These fail with `TARE_ERROR_PROTOCOL`, also for a message of the other kind. A path of more than
 * class, instance and attribute, such as a tag's name, gives `TARE_ERROR_UNSUPPORTED`, with the
 * other fields set. */
TARE_MUST_USE tare_status tare_cip_parse_request(tare_slice message, tare_cip_request *request);
TARE_MUST_USE tare_status tare_cip_parse_reply(tare_slice message, tare_cip_reply *reply);

/** Copies the request. Any failure is the writer's. */
void tare_cip_write_request(tare_writer *writer, const tare_cip_request *request);

/** One message from the data of a Multiple Service Packet, or of its reply. Gives `TARE_END` past
 * the last, and fails with `TARE_ERROR_PROTOCOL`. */
TARE_MUST_USE tare_status tare_cip_parse_part(tare_slice data, size_t index, tare_slice *message);

/** A short lower-case phrase for a reply's status. Never NULL. */
const char *tare_cip_status_text(int status);

TARE_END_DECLARATIONS
#endif
