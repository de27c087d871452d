/** @file
 * Modbus messages, and values in registers. This part knows neither state nor time.
 *
 * Addresses count from 0. Data is as on the wire: two bytes a register, the high one first, or
 * eight bits a byte, the lowest address in the lowest bit.
 * @ingroup industrial/modbus
 */
#ifndef TARE_MODBUS_H
#define TARE_MODBUS_H

#include <tare/value.h>

TARE_BEGIN_DECLARATIONS

#define TARE_MODBUS_PORT 502
#define TARE_MODBUS_PDU_LIMIT 253

/** A table has the number of the function that reads it. */
enum { TARE_MODBUS_COILS = 1, TARE_MODBUS_DISCRETE, TARE_MODBUS_HOLDING, TARE_MODBUS_INPUT };

enum {
    TARE_MODBUS_WRITE_COIL = 5,
    TARE_MODBUS_WRITE_REGISTER = 6,
    TARE_MODBUS_WRITE_COILS = 15,
    TARE_MODBUS_WRITE_REGISTERS = 16,
    TARE_MODBUS_MASK_REGISTER = 22, /**< The data is the AND mask, then the OR mask. */
    TARE_MODBUS_WRITE_AND_READ = 23,
    TARE_MODBUS_IDENTIFY = 43 /**< The address is an object's id, and the count the read code. */
};

enum {
    TARE_MODBUS_ILLEGAL_FUNCTION = 1,
    TARE_MODBUS_ILLEGAL_ADDRESS = 2,
    TARE_MODBUS_ILLEGAL_VALUE = 3,
    TARE_MODBUS_DEVICE_FAILURE = 4,
    TARE_MODBUS_BUSY = 6,
    TARE_MODBUS_NO_PATH = 10,
    TARE_MODBUS_NO_ANSWER = 11
};

/** A short lower-case phrase. Never NULL. */
const char *tare_modbus_exception_text(int exception);

typedef struct tare_modbus_request {
    uint8_t function;
    uint16_t address, count; /**< What is read, or else what is written. */
    uint16_t write_address; /**< For `TARE_MODBUS_WRITE_AND_READ`; the data's size says how many. */
    tare_slice data;
} tare_modbus_request;

/** Reads a PDU. Fails with `TARE_ERROR_UNSUPPORTED` for another function, `TARE_ERROR_SYNTAX` for a
 * wrong length, count or value, and `TARE_ERROR_RANGE` for addresses past 65,535. */
TARE_MUST_USE tare_status tare_modbus_parse_request(tare_slice pdu, tare_modbus_request *request);

/** Writes a PDU, or fails the writer as the parser would. */
void tare_modbus_write_request(tare_writer *pdu, const tare_modbus_request *request);

typedef struct tare_modbus_reply {
    uint8_t exception;
    tare_slice data; /**< What was read; for `TARE_MODBUS_IDENTIFY`, the objects. */
    bool has_more;   /**< Further objects are to be asked for, from `next_object`. */
    uint8_t next_object;
    uint8_t category; /**< The highest read code that has more to give: 1 to 3. */
} tare_modbus_reply;

/** Reads the PDU that answers the PDU `asked`. Gives `TARE_ERROR_REJECTED` for an exception, and
 * `TARE_ERROR_PROTOCOL` for what is no answer to it. */
TARE_MUST_USE tare_status tare_modbus_parse_reply(tare_slice asked, tare_slice pdu,
                                                  tare_modbus_reply *reply);

/** Takes the next object off an identification's data, or gives `TARE_END`. */
TARE_MUST_USE tare_status tare_modbus_next_object(tare_slice *objects, uint8_t *id,
                                                  tare_slice *value);

/** The CRC of RTU. It is sent low byte first, so that of a sound frame with its CRC is zero. */
uint16_t tare_modbus_crc(tare_slice bytes);

/** What differs from the most significant byte first, "ABCD". Both together are "DCBA". */
enum { TARE_MODBUS_SWAP_WORDS = 1 /**< "CDAB" */, TARE_MODBUS_SWAP_BYTES = 2 /**< "BADC" */ };

/** Where a value is, and in what form. */
typedef struct tare_modbus_place {
    uint8_t table;
    uint16_t address;
    uint8_t type; /**< As stored. Default `bool` for the tables of bits, and otherwise `u16`. */
    uint8_t order;
    /** For a bool in a register: its one bit. With zero, any register but 0 is true. */
    uint16_t mask;
    uint8_t registers; /**< Of a text, which is padded with zero bytes. At most 123. */
    /** The value is what is stored times `scale`, plus `offset`. A `scale` of zero means 1. */
    double scale, offset;
} tare_modbus_place;

/** The bits or registers that it takes, or zero if it is not valid. */
uint16_t tare_modbus_place_size(const tare_modbus_place *place);

/** Takes the value out of `data` that was read from the address `first`. A scaled one is an `f64`.
 * A text is appended to `text`, which may otherwise be NULL. */
TARE_MUST_USE tare_status tare_modbus_decode(const tare_modbus_place *place, uint16_t first,
                                             tare_slice data, tare_writer *text, tare_value *value);

/** Appends the place's registers, or for a bit one byte. A scaled value is rounded to what can be
 * stored; beyond that, it fails the writer as `tare_value_convert` does. */
void tare_modbus_encode(const tare_modbus_place *place, tare_value value, tare_writer *data);

/** Makes the request that writes `value` to a place, with its data in `data`: function 5 or 6 where
 * that will do and `multiple` is false, 22 for one bit of a register, and otherwise 15 or 16.
 * Fails with `TARE_ERROR_READ_ONLY` for the tables of inputs, or as encoding does. */
TARE_MUST_USE tare_status tare_modbus_request_write(const tare_modbus_place *place,
                                                    tare_value value, bool multiple,
                                                    tare_writer *data,
                                                    tare_modbus_request *request);

/** What a serial line does to RTU frames. Zero is a sound line. */
typedef struct tare_modbus_line_config {
    bool echo;         /**< All that is sent comes back, and is to be dropped. */
    bool leading_zero; /**< A zero byte may come before a frame, and is to be dropped. */
    /** The silence that ends a frame. Default 3.5 characters, and at least 1,750. */
    uint32_t gap_us;
} tare_modbus_line_config;

TARE_END_DECLARATIONS
#endif
