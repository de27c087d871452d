#include "bacnet_wire.h"

enum { EXTENDED = 5, OPENING, CLOSING };

tare_bacnet_tag tare_bacnet_read_tag(tare_reader *reader) {
    unsigned first = tare_read_u8(reader);
    uint32_t size = first & 7;
    tare_bacnet_tag tag = {.kind = first & 8 ? TARE_BACNET_CONTEXT : TARE_BACNET_APPLICATION,
                           .number =
                               first >> 4 == 15 ? tare_read_u8(reader) : (uint8_t)(first >> 4)};
    if (size > EXTENDED) {
        tag.kind = size == OPENING ? TARE_BACNET_OPENING : TARE_BACNET_CLOSING;
    } else if ((first & 0xf8) == BACNET_BOOLEAN) {
        tag.truth = size != 0;
    } else {
        if (size == EXTENDED && (size = tare_read_u8(reader)) >= 254) {
            size = tare_read_be(reader, size == 254 ? 2 : 4);
        }
        tag.content = tare_read_bytes(reader, size);
    }
    return tag;
}

tare_slice tare_bacnet_read_content(tare_reader *reader, unsigned tag) {
    if (reader->rest.size && !bacnet_next_is(reader, tag)) {
        tare_reader_fail(reader, TARE_ERROR_SYNTAX);
    }
    return tare_bacnet_read_tag(reader).content;
}

uint32_t tare_bacnet_read_number(tare_reader *reader, unsigned tag) {
    tare_reader content = tare_reader_of(tare_bacnet_read_content(reader, tag));
    if (content.rest.size - 1 >= 4) {
        tare_reader_fail(reader, TARE_ERROR_SYNTAX);
        return 0;
    }
    return tare_read_be(&content, content.rest.size);
}

void tare_bacnet_expect(tare_reader *reader, uint8_t bracket) {
    if (tare_read_u8(reader) != bracket) {
        tare_reader_fail(reader, TARE_ERROR_SYNTAX);
    }
}

tare_slice tare_bacnet_read_enclosed(tare_reader *reader, unsigned number) {
    tare_bacnet_expect(reader, (uint8_t)BACNET_OPEN(number));
    tare_slice start = reader->rest;
    for (size_t depth = 0; reader->rest.size && (depth || (reader->rest.data[0] & 7) != CLOSING);) {
        unsigned kind = tare_bacnet_read_tag(reader).kind;
        depth = depth + (kind == TARE_BACNET_OPENING) - (kind == TARE_BACNET_CLOSING);
    }
    start.size -= reader->rest.size;
    tare_bacnet_expect(reader, (uint8_t)BACNET_CLOSE(number));
    return start;
}

void tare_bacnet_write_head(tare_writer *writer, unsigned tag, size_t size) {
    tare_write_u8(writer, (uint8_t)(tag | (size < EXTENDED ? size : EXTENDED)));
    if (size >= 254) {
        tare_write_u8(writer, 254);
    }
    if (size >= EXTENDED) {
        tare_write_be(writer, (uint32_t)size, size < 254 ? 1 : 2);
    }
}

void tare_bacnet_write_number(tare_writer *writer, unsigned tag, uint32_t number) {
    size_t size = number >> 24 ? 4 : number >> 16 ? 3 : number >> 8 ? 2 : 1;
    tare_bacnet_write_head(writer, tag, size);
    tare_write_be(writer, number, size);
}

void tare_bacnet_write_word(tare_writer *writer, unsigned tag, uint32_t word) {
    tare_bacnet_write_head(writer, tag, 4);
    tare_write_be(writer, word, 4);
}

/* Character set zero is UTF-8. */
void tare_bacnet_write_text(tare_writer *writer, const char *text) {
    tare_slice bytes = tare_text(text);
    tare_bacnet_write_head(writer, BACNET_TEXT, 1 + bytes.size);
    tare_write_u8(writer, 0);
    tare_write_bytes(writer, bytes);
}
