#include "bench.h"

#include "http_sample.h"
#include <tare/http_message.h>

typedef struct context {
    const tare_http_request *request;
    tare_status status;
    tare_writer head;
} context;

/* All that the server does before routing: syntax, framing, Host, the path, and kept headers. */
static void http_parse(bench_state *state) {
    context *result = state->context;
    tare_slice input = TARE_TEXT(HTTP_SAMPLE);
    tare_http_parser *parser =
        tare_http_parser_start(tare_span_of(state->output, BENCH_OUTPUT_MARGIN), NULL, 16384);
    result->status = tare_http_parse(parser, &input, &result->request);
}

static bool check_parse(bench_state *state) {
    const context *result = state->context;
    tare_slice encoding;
    http_parse(state);
    return result->status == TARE_OK &&
           tare_slice_equal(result->request->path, TARE_TEXT("/api/points/tank.level")) &&
           tare_http_header(result->request, "Accept-Encoding", &encoding) == TARE_OK &&
           tare_slice_equal(encoding, TARE_TEXT("gzip"));
}

static void http_response_head(bench_state *state) {
    tare_writer *head = &((context *)state->context)->head;
    *head = tare_writer_of(state->output, BENCH_OUTPUT_MARGIN);
    tare_http_write_head(head, 200, TARE_TEXT("application/json"), 1234);
    tare_write_be(head, 0x0d0a, 2);
}

static bool check_head(bench_state *state) {
    http_response_head(state);
    return tare_slice_equal(
        tare_written(&((context *)state->context)->head),
        TARE_TEXT(
            "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 1234\r\n\r\n"));
}

static const bench_case cases[] = {
    {.name = "http_parse", .prepare = check_parse, .run = http_parse, .size = 217},
    {.name = "http_response_head", .prepare = check_head, .run = http_response_head},
};
BENCH_GROUP(http, cases);
