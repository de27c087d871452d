/* The input is a capture file. Whatever `tare decode` prints for it is one JSON object a line. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "fuzzing.h"

#include "../../app/decode/traffic.h"

static bool is_json(tare_slice line) {
    tare_json_reader json = tare_json_reader_of(line);
    tare_json_token token;
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        status = tare_json_next(&json, &token);
    }
    return status == TARE_END;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static traffic all;
    char *text = NULL;
    size_t text_size = 0;
    if (!size) {
        return 0;
    }
    capture reading = {.file = fmemopen((void *)(uintptr_t)data, size, "rb")};
    all.lines.file = open_memstream(&text, &text_size);
    require(reading.file && all.lines.file);
    for (captured frame; capture_next(&reading, &frame);) {
        /* In memory of its own size, so that the sanitizer sees a read past its end. */
        uint8_t *copy = malloc(frame.bytes.size + !frame.bytes.size);
        require(copy);
        if (frame.bytes.size) {
            frame.bytes.data = memcpy(copy, frame.bytes.data, frame.bytes.size);
        }
        traffic_add(&all, &frame);
        free(copy);
    }
    traffic_finish(&all);
    require(!all.count && !all.totals.memory);
    capture_free(&reading);
    fclose(reading.file);
    fclose(all.lines.file);
    for (tare_slice rest = tare_slice_of(text, text_size); rest.size;) {
        tare_slice line = tare_slice_split(&rest, '\n');
        require(tare_slice_starts_with(line, TARE_TEXT("{\"frame\":")) && is_json(line));
    }
    free(text);
    return 0;
}
