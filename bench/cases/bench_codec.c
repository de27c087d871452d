#include "bench.h"

#include <string.h>
#include <tare/date.h>
#include <tare/encoding.h>
#include <tare/json.h>
#include <tare/multipart.h>
#include <tare/number.h>
#include <tare/url.h>

/* Each case leaves its result in the writer at the start of the context. */
static tare_writer *fresh(bench_state *state) {
    tare_writer *writer = state->context;
    *writer = tare_writer_of(state->output, 2 * state->size + BENCH_OUTPUT_MARGIN);
    return writer;
}

#define CHECKED(name, expected)                                                     \
    static bool check_##name(bench_state *state) {                                  \
        name(state);                                                                \
        return tare_slice_equal(tare_written(state->context), TARE_TEXT(expected)); \
    }

static void format_decimal(bench_state *state) {
    tare_write_decimal(fresh(state), 1234567);
}
CHECKED(format_decimal, "1234567")

static void format_hex(bench_state *state) {
    tare_write_hex_number(fresh(state), 0xbeef42, 8);
}
CHECKED(format_hex, "00beef42")

static void format_fixed(bench_state *state) {
    tare_write_fixed(fresh(state), 1013.2468, 2);
}
CHECKED(format_fixed, "1013.25")

static void format_shortest(bench_state *state) {
    tare_write_double(fresh(state), 1013.25);
}
CHECKED(format_shortest, "1013.25")

static void parse_double(bench_state *state) {
    tare_reader reader = tare_reader_of(TARE_TEXT("1013.25"));
    tare_write_u8(fresh(state), tare_read_double(&reader) == 1013.25 ? 'y' : 'n');
}
CHECKED(parse_double, "y")

static void base64_encode(bench_state *state) {
    tare_base64_encode(fresh(state), TARE_TEXT("admin:secret"));
}
CHECKED(base64_encode, "YWRtaW46c2VjcmV0")

static void base64_decode(bench_state *state) {
    tare_base64_decode(fresh(state), TARE_TEXT("YWRtaW46c2VjcmV0"));
}
CHECKED(base64_decode, "admin:secret")

static void hex_decode(bench_state *state) {
    tare_hex_decode(fresh(state), TARE_TEXT("546172652D686578"));
}
CHECKED(hex_decode, "Tare-hex")

static void url_decode(bench_state *state) {
    tare_url_decode(fresh(state), TARE_TEXT("/files/line%201/caf%C3%A9.txt"));
}
CHECKED(url_decode, "/files/line 1/caf\xc3\xa9.txt")

static void http_date(bench_state *state) {
    tare_write_http_date(fresh(state), 784111777);
}
CHECKED(http_date, "Sun, 06 Nov 1994 08:49:37 GMT")

static void media_type(bench_state *state) {
    tare_write_text(fresh(state), tare_media_type(TARE_TEXT("api/data.json")));
}
CHECKED(media_type, "application/json")

static void crc32(bench_state *state) {
    tare_write_le(fresh(state), tare_crc32(0, tare_slice_of(state->input, state->size)), 4);
}

/* A message followed by its own CRC always leaves the same remainder. */
static bool check_crc32(bench_state *state) {
    crc32(state);
    uint32_t crc = tare_crc32(0, tare_slice_of(state->input, state->size));
    return tare_crc32(0, TARE_TEXT("123456789")) == 0xcbf43926U &&
           tare_crc32(crc, tare_written(state->context)) == 0x2144df1cU;
}

#define DOCUMENT                                                                    \
    "{\"name\":\"tank.level\",\"value\":73.25,\"unit\":\"%\",\"quality\":\"good\"," \
    "\"time\":1700000000,\"rssi\":-67,\"alarm\":false,\"count\":42}"

static void json_write(bench_state *state) {
    tare_json_writer json = tare_json_writer_of(fresh(state));
    tare_json_begin_object(&json);
    tare_json_key(&json, TARE_TEXT("name"));
    tare_json_string(&json, TARE_TEXT("tank.level"));
    tare_json_key(&json, TARE_TEXT("value"));
    tare_json_float(&json, 73.25F);
    tare_json_key(&json, TARE_TEXT("unit"));
    tare_json_string(&json, TARE_TEXT("%"));
    tare_json_key(&json, TARE_TEXT("quality"));
    tare_json_string(&json, TARE_TEXT("good"));
    tare_json_key(&json, TARE_TEXT("time"));
    tare_json_unsigned(&json, 1700000000);
    tare_json_key(&json, TARE_TEXT("rssi"));
    tare_json_signed(&json, -67);
    tare_json_key(&json, TARE_TEXT("alarm"));
    tare_json_bool(&json, false);
    tare_json_key(&json, TARE_TEXT("count"));
    tare_json_unsigned(&json, 42);
    tare_json_end(&json);
}
CHECKED(json_write, DOCUMENT)

/* Validates a document of four fields, and converts each. */
static void json_read(bench_state *state) {
    tare_writer *text = fresh(state);
    tare_json_reader json = tare_json_reader_of(
        TARE_TEXT("{\"name\":\"tank.level\",\"count\":42,\"rssi\":-67,\"alarm\":false}"));
    tare_json_token key;
    tare_json_token value;
    int64_t count = 0;
    int64_t rssi = 0;
    bool quiet = false;
    tare_status status = tare_json_next(&json, &key);
    while (status == TARE_OK && (status = tare_json_next(&json, &key)) == TARE_OK &&
           (status = tare_json_next(&json, &value)) == TARE_OK) {
        if (tare_json_is(&key, TARE_TEXT("name"))) {
            status = tare_json_to_text(&value, text);
        } else if (tare_json_is(&key, TARE_TEXT("count"))) {
            status = tare_json_to_integer(&value, 0, 1000, &count);
        } else if (tare_json_is(&key, TARE_TEXT("rssi"))) {
            status = tare_json_to_integer(&value, -128, 0, &rssi);
        } else if (tare_json_is(&key, TARE_TEXT("alarm"))) {
            quiet = value.type == TARE_JSON_FALSE;
        }
    }
    text->size = status == TARE_END && count == 42 && rssi == -67 && quiet ? text->size : 0;
}
CHECKED(json_read, "tank.level")

/* One part that holds the input. */
static void multipart_parse(bench_state *state) {
    tare_writer *result = fresh(state);
    tare_slice pieces[] = {
        TARE_TEXT(
            "--frontier\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.bin\"\r\n\r\n"),
        tare_slice_of(state->input, state->size), TARE_TEXT("\r\n--frontier--\r\n")};
    uint8_t headers[128];
    tare_multipart parser;
    tare_multipart_event event = {0};
    size_t size = 0;
    tare_status status =
        tare_multipart_start(&parser, TARE_TEXT("multipart/form-data; boundary=frontier"),
                             tare_span_of(headers, sizeof headers));
    for (size_t i = 0; i < 3; i++) {
        while ((status = tare_multipart_next(&parser, &pieces[i], &event)) == TARE_OK) {
            size += event.data.size;
        }
    }
    tare_write_bytes(result, tare_slice_first(event.file_name,
                                              status == TARE_END && size == state->size ? 9 : 0));
}
CHECKED(multipart_parse, "a.bin")

#define CASE(id, bytes, any_size) \
    { .name = #id, .prepare = check_##id, .run = (id), .size = (bytes), .resizable = (any_size) }

static const bench_case cases[] = {
    CASE(format_decimal, 0, false),    CASE(format_hex, 0, false),
    CASE(format_fixed, 0, false),      CASE(format_shortest, 0, false),
    CASE(parse_double, 0, false),      CASE(base64_encode, 12, false),
    CASE(base64_decode, 16, false),    CASE(hex_decode, 16, false),
    CASE(url_decode, 29, false),       CASE(http_date, 0, false),
    CASE(media_type, 0, false),        CASE(crc32, 1024, true),
    CASE(json_write, 0, false),        CASE(json_read, 0, false),
    CASE(multipart_parse, 1024, true),
};
BENCH_GROUP(codec, cases);
