#include "qpack.h"

#include "../../core/compiler.h"

/* The first four read a number. */
enum { INSERT_COUNT, BASE, FIELD, LENGTH, FROM_TABLE, LITERAL };

#define INDEXED 0x80U
#define NAME_INDEXED 0x40U
#define NAME_LITERAL 0x20U

/* Section 4.5. Anything that needs a dynamic table is an error. */
static bool end_number(tare_qpack_decoder *decoder) {
    unsigned first = decoder->first;
    if (decoder->state == INSERT_COUNT || decoder->state == BASE) {
        return decoder->state++ == BASE ? !(first & 0x80) : decoder->number == 0;
    }
    if (decoder->state == LENGTH || first < NAME_INDEXED) {
        decoder->huffman = first & (decoder->state == LENGTH ? 0x80 : 0x08);
        decoder->state = LITERAL;
        return decoder->in_value || first & NAME_LITERAL;
    }
    decoder->state = FROM_TABLE;
    return first & (first & INDEXED ? 0x40 : 0x10) && decoder->number < TARE_QPACK_STATIC_ENTRIES;
}

/* Section 4.1.1. Numbers above 2^28 are refused. */
static bool read_number(tare_qpack_decoder *decoder, unsigned byte) {
    if (!decoder->continues) {
        unsigned mask = decoder->state == INSERT_COUNT ? 0xff
                        : decoder->state != FIELD      ? 0x7f
                        : byte & INDEXED               ? 0x3f
                        : byte & NAME_INDEXED          ? 0x0f
                                                       : 0x07;
        decoder->first = (uint8_t)byte;
        decoder->number = byte & mask;
        decoder->shift = 0;
        decoder->continues = decoder->number == mask;
    } else if (decoder->shift == 28) {
        return false;
    } else {
        decoder->number += (uint32_t)(byte & 0x7f) << decoder->shift;
        decoder->shift += 7;
        decoder->continues = byte >> 7;
    }
    return decoder->continues || end_number(decoder);
}

tare_status tare_qpack_next(tare_qpack_decoder *decoder, tare_slice *input,
                            tare_hpack_piece *piece) {
    while (decoder->state < FROM_TABLE) {
        if (input->size == 0) {
            return TARE_AGAIN;
        }
        input->size--;
        if (!read_number(decoder, *input->data++)) {
            return TARE_ERROR_SYNTAX;
        }
    }
    if (decoder->state == FROM_TABLE) {
        const uint16_t *offset =
            &tare_qpack_static_offsets[2 * decoder->number + decoder->in_value];
        piece->bytes =
            tare_slice_of(tare_qpack_static_text + offset[0], (size_t)(offset[1] - offset[0]));
        piece->is_last = true;
    } else if (!decoder->huffman) {
        piece->bytes = tare_slice_first(*input, decoder->number);
        *input = tare_slice_after(*input, piece->bytes.size);
        decoder->number -= (uint32_t)piece->bytes.size;
        piece->is_last = decoder->number == 0;
    } else if (tare_hpack_read_huffman(&decoder->bits, &decoder->bit_count, &decoder->number, input,
                                       piece) != TARE_OK) {
        return TARE_ERROR_SYNTAX;
    }
    piece->is_value = decoder->in_value;
    if (piece->is_last) {
        decoder->state = piece->is_value ? FIELD : decoder->first & INDEXED ? FROM_TABLE : LENGTH;
        decoder->in_value = !piece->is_value;
    }
    return piece->is_last || piece->bytes.size ? TARE_OK : TARE_AGAIN;
}

bool tare_qpack_is_whole(const tare_qpack_decoder *decoder) {
    return decoder->state == FIELD && !decoder->continues;
}

void tare_qpack_write_known(tare_writer *writer, size_t index, tare_slice value) {
    tare_hpack_write_number(writer, NAME_INDEXED | 0x10, 4, index);
    tare_hpack_write_number(writer, 0, 7, value.size);
    tare_write_bytes(writer, value);
}

size_t tare_qpack_write_field(tare_writer *writer, tare_slice name, tare_slice value, size_t done) {
    uint8_t bytes[16];
    tare_writer numbers = tare_writer_of(bytes, sizeof bytes);
    if (tare_slice_equal_caseless(name, TARE_TEXT("content-type"))) {
        tare_hpack_write_number(&numbers, NAME_INDEXED | 0x10, 4, TARE_QPACK_CONTENT_TYPE);
        name.size = 0;
    } else {
        tare_hpack_write_number(&numbers, NAME_LITERAL, 3, name.size);
    }
    size_t before_name = numbers.size;
    tare_hpack_write_number(&numbers, 0, 7, value.size);
    tare_hpack_write_parts(writer, tare_written(&numbers), before_name, name, value, &done);
    return numbers.size + name.size + value.size;
}

size_t tare_qpack_write_common(tare_writer *writer, const tare_http_common_field *field,
                               tare_slice line, size_t done) {
    uint8_t bytes[16];
    tare_writer numbers = tare_writer_of(bytes, sizeof bytes);
    tare_slice value = tare_http_common_value(field, line);
    if (field->qpack_is_whole) {
        tare_hpack_write_number(&numbers, INDEXED | 0x40, 6, field->qpack);
        value.size = 0;
    } else {
        tare_hpack_write_number(&numbers, NAME_INDEXED | 0x10, 4, field->qpack);
        tare_hpack_write_number(&numbers, 0, 7, value.size);
    }
    if (writer->size < writer->capacity) {
        tare_hpack_write_parts(writer, tare_written(&numbers), 0, tare_slice_first(value, 0), value,
                               &done);
    }
    return numbers.size + value.size;
}
