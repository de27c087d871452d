/* HPACK (RFC 7541). The decoder yields names and values in pieces, so no field has to fit anywhere.
 * Only constant fields are ever indexed, so the size of a reply leaks no secret. */
#ifndef TARE_HPACK_H
#define TARE_HPACK_H

#include "../../core/compiler.h"
#include <tare/writer.h>

/* A peer may fill a table of this size before it has seen any setting. */
#define TARE_HPACK_TABLE_SIZE 4096U
#define TARE_HPACK_ENTRY_OVERHEAD 32U
#define TARE_HPACK_ENTRIES (TARE_HPACK_TABLE_SIZE / TARE_HPACK_ENTRY_OVERHEAD)
#define TARE_HPACK_STATIC_ENTRIES 61U

/* Entries of the static table. */
enum { TARE_HPACK_STATUS = 8, TARE_HPACK_CONTENT_LENGTH = 28, TARE_HPACK_DATE = 33 };

/* Each entry's name and value, end to end, and where each of them starts. */
extern const char tare_hpack_static_text[];
extern const uint16_t tare_hpack_static_offsets[2 * TARE_HPACK_STATIC_ENTRIES + 1];
/* How many codes have each length, and the symbols in the order of their codes. */
extern const uint8_t tare_hpack_code_counts[31];
extern const uint8_t tare_hpack_symbols[256];

static inline tare_slice tare_hpack_static(size_t index, bool value) {
    const uint16_t *offset = &tare_hpack_static_offsets[2 * (index - 1) + value];
    return tare_slice_of(tare_hpack_static_text + offset[0], (size_t)(offset[1] - offset[0]));
}

typedef struct tare_hpack_decoder {
    uint64_t bits;   /* Huffman code that is read and not yet decoded. */
    uint32_t number; /* The integer being read, then an index or the bytes left of a string. */
    uint32_t added;  /* The size so far of the entry being added, overhead included. */
    uint16_t used, limit;
    uint16_t end, name_end; /* Ring positions run on, and are reduced when they are used. */
    uint16_t copied;        /* Of the name or value that comes from the table. */
    uint8_t newest, count;
    uint8_t state, first, shift, bit_count, resizes;
    bool in_value, huffman, adding;
    struct {
        uint16_t name, value; /* The value ends where the next entry starts. */
    } entries[TARE_HPACK_ENTRIES];
    uint8_t ring[TARE_HPACK_TABLE_SIZE];
} tare_hpack_decoder;

typedef struct tare_hpack_piece {
    tare_slice bytes; /* Lasts until the next call. May be empty. */
    bool is_value, is_last;
    uint8_t decoded[62];
} tare_hpack_piece;

void tare_hpack_init(tare_hpack_decoder *decoder);

/* Takes bytes off `*input`, split anywhere, and gives the next piece. Returns TARE_AGAIN once it
 * has taken all and has no more to give. Fails with TARE_ERROR_SYNTAX. */
TARE_MUST_USE tare_status tare_hpack_next(tare_hpack_decoder *decoder, tare_slice *input,
                                          tare_hpack_piece *piece);

/* The next piece of a string of which `*left` bytes are still to come, for QPACK. */
TARE_MUST_USE tare_status tare_hpack_read_huffman(uint64_t *bits, uint8_t *bit_count,
                                                  uint32_t *left, tare_slice *input,
                                                  tare_hpack_piece *piece);

/* Ends a block. Returns false if that is in the middle of a field. */
bool tare_hpack_end(tare_hpack_decoder *decoder);

/* `flags` are the bits of the first byte above the `prefix` bits that the number starts in. */
void tare_hpack_write_number(tare_writer *writer, unsigned flags, unsigned prefix, size_t number);

/* A field whose name is in the static table. */
void tare_hpack_write_known(tare_writer *writer, size_t index, tare_slice value);

/* Writes as much of a field as fits, from its byte `*done` on, and adds that to `*done`.
 * Returns whether the field is complete. The name may be in any case. */
bool tare_hpack_write_field(tare_writer *writer, tare_slice name, tare_slice value, size_t *done);

/* The same for any encoding. The first `before_name` bytes of `numbers` go before the name, and the
 * others after it. */
static inline bool tare_hpack_write_parts(tare_writer *writer, tare_slice numbers,
                                          size_t before_name, tare_slice name, tare_slice value,
                                          size_t *done) {
    enum { NAME = 1 };
    const tare_slice parts[] = {{numbers.data, before_name},
                                name,
                                {numbers.data + before_name, numbers.size - before_name},
                                value};
    size_t skipped = *done;
    for (size_t i = 0; i < TARE_COUNT(parts); i++) {
        tare_slice rest = tare_slice_after(parts[i], skipped);
        size_t size = tare_min(rest.size, writer->capacity - writer->size);
        skipped -= parts[i].size - rest.size;
        tare_write_bytes(writer, tare_slice_first(rest, size));
        for (size_t at = writer->size - size; i == NAME && at < writer->size; at++) {
            writer->data[at] = tare_lower(writer->data[at]);
        }
        *done += size;
        if (size < rest.size) {
            return false;
        }
    }
    return true;
}

#endif
