/* Inflating gives one result however its input is split, and undoes deflating. */
#include "fuzzing.h"

#include <tare/deflate.h>
#include <tare/encoding.h>

static tare_status unpack(tare_slice input, size_t step, uint32_t *crc) {
    uint8_t window[512];
    tare_inflater inflater;
    tare_status status;
    tare_inflater_init(&inflater, tare_span_of(window, sizeof window));
    *crc = 0;
    do {
        tare_slice piece = tare_slice_first(input, step), output;
        size_t size = piece.size;
        status = tare_inflate(&inflater, &piece, &output);
        *crc = tare_crc32(*crc, output);
        input = tare_slice_after(input, size - piece.size);
    } while (status == TARE_OK || (status == TARE_AGAIN && input.size));
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t memory[TARE_DEFLATER_SIZE(9)], bytes[8192];
    tare_slice input = tare_slice_first(tare_slice_of(data, size), 4096);
    uint32_t whole, split;
    require(unpack(input, SIZE_MAX, &whole) == unpack(input, 1 + size % 5, &split) &&
            whole == split);
    tare_deflater deflater;
    tare_writer packed = tare_writer_of(bytes, sizeof bytes);
    whole = tare_crc32(0, input);
    tare_deflater_init(&deflater, memory, 9);
    tare_deflate(&deflater, &input, &packed);
    tare_deflate_flush(&deflater, true, &packed);
    require(unpack(tare_written(&packed), SIZE_MAX, &split) == TARE_END && whole == split);
    return 0;
}
