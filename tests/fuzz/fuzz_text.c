/* The small text codecs: what one accepts survives being written and read again. */
#include "fuzzing.h"

#include <tare/address.h>
#include <tare/date.h>
#include <tare/encoding.h>
#include <tare/number.h>
#include <tare/url.h>

static uint8_t bytes[2][1024];

static tare_writer fresh(size_t index) {
    return tare_writer_of(bytes[index], sizeof bytes[index]);
}

static void check_number(tare_slice text) {
    tare_reader reader = tare_reader_of(text);
    double value = tare_read_double(&reader);
    tare_writer again = fresh(0);
    tare_write_double(&again, value);
    reader = tare_reader_of(tare_written(&again));
    require(tare_read_double(&reader) == value);
    tare_write_fixed(&again, value, text.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_slice text = tare_slice_first(tare_slice_of(data, size), 900);
    tare_writer decoded = fresh(0);
    tare_writer again = fresh(1);
    tare_base64url_decode(&decoded, text);
    tare_base64url_encode(&again, tare_written(&decoded));
    require(tare_slice_starts_with(text, tare_written(&again)));
    decoded = fresh(0);
    tare_hex_decode(&decoded, text);
    decoded = fresh(0);
    for (tare_slice form = text; tare_form_next(&form, &decoded, &decoded) == TARE_OK;) {
    }
    check_number(text);
    tare_url url;
    require(tare_url_parse(text, &url) != TARE_OK || url.host.size < text.size);
    tare_address first;
    tare_address second;
    again = fresh(1);
    if (tare_address_parse(text, 0, &first) == TARE_OK) {
        tare_write_address(&again, &first);
        require(tare_address_parse(tare_written(&again), 0, &second) == TARE_OK &&
                tare_address_equal(&first, &second));
    }
    int64_t seconds;
    require(tare_http_date_parse(text, &seconds) != TARE_OK || seconds <= 253402300800);
    return 0;
}
