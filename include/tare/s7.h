/** @file
 * The messages of S7 communication, and values in a controller's memory. This part knows neither
 * state nor time.
 * @ingroup industrial/s7
 */
#ifndef TARE_S7_H
#define TARE_S7_H

#include <tare/value.h>

TARE_BEGIN_DECLARATIONS

enum { TARE_S7_JOB = 1, TARE_S7_ACK = 2, TARE_S7_ACK_DATA = 3, TARE_S7_USER_DATA = 7 };
/** The first byte of the parameters. */
enum { TARE_S7_READ = 4, TARE_S7_WRITE = 5, TARE_S7_SETUP = 0xf0 };
enum { TARE_S7_INPUTS = 0x81, TARE_S7_OUTPUTS, TARE_S7_MARKERS, TARE_S7_DATA_BLOCK };

/** An item's return code when it is done. */
#define TARE_S7_SUCCESS 0xff
/** The bytes that an address can reach. */
#define TARE_S7_AREA_LIMIT 2097152

typedef struct tare_s7_message {
    uint8_t type;
    uint16_t reference;
    uint16_t error; /**< Of the two acknowledgements: the class, then the code. */
    tare_slice parameters, data;
} tare_s7_message;

/** Reads what COTP carries. `message` has views of `pdu`. Fails with `TARE_ERROR_PROTOCOL`. */
TARE_MUST_USE tare_status tare_s7_parse(tare_slice pdu, tare_s7_message *message);

/** The short way for the usual packet: takes one TPKT packet off `*input`, if it is all there and
 * holds a whole and sound message. Otherwise it takes nothing and gives `TARE_ERROR_UNSUPPORTED`:
 * ask `tare_iso_next` and `tare_s7_parse`. `message` has views of the input. */
TARE_MUST_USE tare_status tare_s7_next(tare_slice *input, tare_s7_message *message);

/** An address as it is sent. */
typedef struct tare_s7_pointer {
    uint8_t area, element_type;
    uint16_t block, count;
    uint32_t position; /**< In bits, or the number of a timer or a counter. */
} tare_s7_pointer;

/** Takes the next address off the parameters of a read or a write, which begin with two other
 * bytes. Fails with `TARE_ERROR_TRUNCATED`, or with `TARE_ERROR_UNSUPPORTED` once it has taken an
 * address in another syntax. */
TARE_MUST_USE tare_status tare_s7_next_pointer(tare_slice *parameters, tare_s7_pointer *pointer);

/** Takes the next item off the data of a write, or of the answer to a read. `bytes` is a view of
 * that data. Fails with `TARE_ERROR_TRUNCATED`. */
TARE_MUST_USE tare_status tare_s7_next_data(tare_slice *data, uint8_t *code, tare_slice *bytes);

/** A short lower-case phrase for an item's return code or a message's error. Never NULL. */
const char *tare_s7_error_text(int error);

/** Some bytes of a controller, or one bit. */
typedef struct tare_s7_range {
    uint8_t area;
    bool is_bit;
    uint8_t bit;
    uint16_t block; /**< The number of a data block. */
    uint16_t size;  /**< In bytes. A bit has one, which is 0 or 1. */
    uint32_t start;
} tare_s7_range;

/** Where a value is, and in what form. */
typedef struct tare_s7_place {
    tare_s7_range range;
    /** A `u16` or `i16` may have one byte. A text is a STRING, with two bytes before it. */
    uint8_t type;
    double scale, offset; /**< The value is what is stored times `scale`, plus `offset`. */
} tare_s7_place;

/** Reads an address such as `DB1.DBW0`, `DB1.DBX2.7`, `MD4`, `I0.1` or `QB3`, in any letter case,
 * with a leading % or without, and with E and A for I and Q. The type is `bool`, `u16` or `u32`.
 * Fails with `TARE_ERROR_SYNTAX` or `TARE_ERROR_RANGE`. */
TARE_MUST_USE tare_status tare_s7_parse_place(tare_slice text, tare_s7_place *place);

/** Whether the range can be addressed, and has the size of the type. */
bool tare_s7_place_is_valid(const tare_s7_place *place);

/** `data` holds the place's bytes. A scaled value is an `f64`, and a text is a view of `data`.
 * Fails with `TARE_ERROR_RANGE` for a STRING that is longer than the place or its own maximum. */
TARE_MUST_USE tare_status tare_s7_decode(const tare_s7_place *place, const uint8_t *data,
                                         tare_value *value);

/** Makes what is to be written, in `data`, which has room for the place. Of a STRING that is only
 * the length and the characters, so its maximum stays. A scaled value is rounded. Fails as
 * `tare_value_convert` does, or with `TARE_ERROR_LIMIT` for a text that is too long. */
TARE_MUST_USE tare_status tare_s7_encode(const tare_s7_place *place, tare_value value,
                                         uint8_t *data, tare_s7_range *written);

TARE_END_DECLARATIONS
#endif
