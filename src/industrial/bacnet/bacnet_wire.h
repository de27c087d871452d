/* BACnet's headers and tags. Faults go to the cursor. */
#ifndef TARE_BACNET_WIRE_H
#define TARE_BACNET_WIRE_H

#include <tare/bacnet.h>
#include <tare/reader.h>

enum { BVLC_TYPE = 0x81, BVLC_FORWARDED = 4, BVLC_DISTRIBUTE = 9, BVLC_UNICAST, BVLC_BROADCAST };
enum {
    NPDU_VERSION = 1,
    NPDU_PRIORITY = 3,
    NPDU_EXPECTING = 4,
    NPDU_SOURCE = 8,
    NPDU_DESTINATION = 0x20,
    NPDU_NETWORK = 0x80
};

#define BACNET_EVERY_NETWORK 0xffff

/* A tag is its first byte without the length: one of these, or a context's. */
enum {
    BACNET_NULL = 0x00,
    BACNET_BOOLEAN = 0x10,
    BACNET_UNSIGNED = 0x20,
    BACNET_REAL = 0x40,
    BACNET_OCTETS = 0x60,
    BACNET_TEXT = 0x70,
    BACNET_BITS = 0x80,
    BACNET_ENUMERATED = 0x90,
    BACNET_IDENTIFIER = 0xc0
};

#define BACNET_CONTEXT(number) ((number) << 4 | 8)
#define BACNET_OPEN(number) ((number) << 4 | 0x0e)
#define BACNET_CLOSE(number) ((number) << 4 | 0x0f)

/* Whether a value with this tag is next. */
static inline bool bacnet_next_is(const tare_reader *reader, unsigned tag) {
    return reader->rest.size && (reader->rest.data[0] & 0xf8) == tag &&
           (reader->rest.data[0] & 7) < 6;
}

/* These fail with `TARE_ERROR_SYNTAX` on another tag, and with `TARE_ERROR_TRUNCATED` on none. */
tare_slice tare_bacnet_read_content(tare_reader *reader, unsigned tag);
uint32_t tare_bacnet_read_number(tare_reader *reader, unsigned tag);
void tare_bacnet_expect(tare_reader *reader, uint8_t bracket);
/* All that lies between the brackets with this number, however it nests. */
tare_slice tare_bacnet_read_enclosed(tare_reader *reader, unsigned number);

void tare_bacnet_write_head(tare_writer *writer, unsigned tag, size_t size);
void tare_bacnet_write_number(tare_writer *writer, unsigned tag, uint32_t number);
/* For an identifier or a real. */
void tare_bacnet_write_word(tare_writer *writer, unsigned tag, uint32_t word);
void tare_bacnet_write_text(tare_writer *writer, const char *text);

#endif
