/** @file
 * Raw DEFLATE (RFC 1951) both ways, streamed, with a window that the caller sizes.
 *
 * The inflater reads every kind of block. The deflater is made for small memory: it takes the first
 * match that it finds and writes fixed codes, or stores what they would make longer.
 * @ingroup codec
 */
#ifndef TARE_DEFLATE_H
#define TARE_DEFLATE_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

/** The window that any stream can be read with. */
#define TARE_DEFLATE_WINDOW 32768

/** The caller owns it, and its fields are private. */
typedef struct tare_inflater {
    /** @privatesection */
    uint8_t *window;
    uint32_t bits;
    uint16_t size, position, history;
    uint16_t length, distance, index, literal_count;
    uint8_t bit_count, state, symbol, distance_count, length_count;
    bool final, fixed;
    struct tare_inflater_code {
        uint16_t limits[16], bases[16];
    } literals, distances;
    uint16_t literal_symbols[286], distance_symbols[30];
    uint8_t lengths[286 + 30];
} tare_inflater;

/** `window` is at least one byte, and no smaller than the compressor's. It need not be cleared. */
void tare_inflater_init(tare_inflater *inflater, tare_span window);

/** Takes bytes off `*input`, split anywhere, and shows the next output, which lies in the window
 * and lasts until the next call. That is at most 2,048 bytes, so a caller that counts them stops a
 * compression bomb at any limit of its own.
 * @return `TARE_OK` with one or more bytes; call again, even with no input. `TARE_AGAIN` once all
 * input is taken and all output shown. `TARE_END` after the final block, with what follows it left
 * in `*input`; a further call starts a new stream on the same window. `TARE_ERROR_SYNTAX`, or
 * `TARE_ERROR_RANGE` for a match that lies before the window or the start; both are final. */
TARE_MUST_USE tare_status tare_inflate(tare_inflater *inflater, tare_slice *input,
                                       tare_slice *output);

/** Whether the input so far ends with a whole block, as it does after a flush. */
bool tare_inflater_at_boundary(const tare_inflater *inflater);

/** The caller owns it, and its fields are private. */
typedef struct tare_deflater {
    /** @privatesection */
    uint8_t *text, *table;
    uint32_t window, used;
    uint16_t position;
    uint8_t window_bits, bits, bit_count;
} tare_deflater;

#define TARE_DEFLATER_SIZE(window_bits) ((size_t)3 << (window_bits))

/** No match reaches back more than 2 to the power of `window_bits`, which is from 8 to 15. `memory`
 * has `TARE_DEFLATER_SIZE` bytes, of any alignment. */
void tare_deflater_init(tare_deflater *deflater, void *memory, unsigned window_bits);

/** What follows will not refer to what came before. Costs nothing. */
void tare_deflater_forget(tare_deflater *deflater);

/** With this much room, `tare_deflate` takes some input and a flush still fits after it. */
#define TARE_DEFLATE_ROOM 16

/** Takes bytes off `*input` until it is empty or `output` is nearly full. Room for a flush stays,
 * if there was any. Each call ends a block, and a block adds at most 6 bytes to its input. */
void tare_deflate(tare_deflater *deflater, tare_slice *input, tare_writer *output);

/** Makes all input so far readable, in at most 6 bytes that end with 00 00 ff ff. With `final`,
 * they also end the stream. */
void tare_deflate_flush(tare_deflater *deflater, bool final, tare_writer *output);

TARE_END_DECLARATIONS
#endif
