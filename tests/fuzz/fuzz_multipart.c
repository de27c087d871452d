/* One result, however the input is split. */
#include "fuzzing.h"

#include "multipart_summary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[2][16384];
    tare_writer whole = tare_writer_of(bytes[0], sizeof bytes[0]);
    tare_writer split = tare_writer_of(bytes[1], sizeof bytes[1]);
    tare_slice body = tare_slice_first(tare_slice_of(data, size), 4096);
    require(summarise_multipart(body, SIZE_MAX, SIZE_MAX, &whole) ==
            summarise_multipart(body, 1, 1 + size % 11, &split));
    require(tare_slice_equal(tare_written(&whole), tare_written(&split)));
    tare_multipart parser;
    require(tare_multipart_start(&parser, body, tare_span_of(bytes[0], 1)) != TARE_AGAIN);
    return 0;
}
