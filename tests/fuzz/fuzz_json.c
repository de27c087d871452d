/* Any bytes can be written as a string and read back, and any token can be converted. */
#include "fuzzing.h"

#include <tare/json.h>

static tare_status read_all(tare_slice input, uint8_t *scratch) {
    tare_json_reader json = tare_json_reader_of(input);
    tare_json_token token;
    tare_status status;
    while ((status = tare_json_next(&json, &token)) == TARE_OK) {
        tare_writer text = tare_writer_of(scratch, token.text.size);
        int64_t integer;
        double number;
        if (tare_json_to_text(&token, &text) == TARE_OK) {
            require(tare_json_is(&token, tare_written(&text)));
        }
        if (tare_json_to_integer(&token, INT64_MIN, INT64_MAX, &integer) == TARE_OK) {
            require(tare_json_to_double(&token, &number) == TARE_OK && number == (double)integer);
        }
    }
    require(tare_json_offset(&json) <= input.size);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *quoted = malloc(6 * size + 2);
    uint8_t *scratch = malloc(6 * size + 2);
    tare_writer text = tare_writer_of(quoted, 6 * size + 2);
    tare_json_writer json = tare_json_writer_of(&text);
    read_all(tare_slice_of(data, size), scratch);
    tare_json_string(&json, tare_slice_of(data, size));
    require(read_all(tare_written(&text), scratch) == TARE_END);
    free(scratch);
    free(quoted);
    return 0;
}
