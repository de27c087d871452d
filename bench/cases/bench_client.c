#include "bench.h"

#include "../../src/net/dns_question.h"
#include "../../src/web/http/http_client_reply.h"

/* www.example.test is an alias of example.test, which has two addresses. */
#define DNS_NAME "\3www\7example\4test\0"
#define DNS_REPLY                                                                    \
    "\0\7\x81\x80\0\1\0\3\0\0\0\0" DNS_NAME "\0\1\0\1"                               \
    "\xc0\x0c\0\5\0\1\0\0\0\x3c\0\2\xc0\x10\xc0\x10\0\1\0\1\0\0\0\x3c\0\4\xc0\0\2\1" \
    "\xc0\x10\0\1\0\1\0\0\0\x3c\0\4\xc0\0\2\2"
#define HTTP_REPLY                                                                  \
    "HTTP/1.1 200 OK\r\nServer: example\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\n" \
    "Content-Type: application/octet-stream\r\nContent-Length: 262144\r\n"          \
    "Last-Modified: Sat, 05 Nov 1994 08:49:37 GMT\r\nConnection: keep-alive\r\n"    \
    "ETag: \"2ebb4721-40000\"\r\nAccept-Ranges: bytes\r\n\r\n"

typedef struct context {
    tare_dns_answer answer;
    tare_http_reply_head head;
    bool good;
} context;

static void dns_read_answer(bench_state *state) {
    context *result = state->context;
    tare_dns_question question = {TARE_TEXT(DNS_NAME), 7, TARE_DNS_A};
    result->answer.found.ipv4_count = result->answer.aliases = 0;
    result->good = tare_dns_read_answer(TARE_TEXT(DNS_REPLY), true, &question, &result->answer) ==
                   TARE_DNS_FOUND;
}

static bool check_answer(bench_state *state) {
    const context *result = state->context;
    dns_read_answer(state);
    return result->good && result->answer.found.ipv4_count == 2 &&
           tare_slice_equal(tare_slice_of(result->answer.found.ipv4[1], 4),
                            TARE_TEXT("\xc0\0\2\2"));
}

static void http_read_reply(bench_state *state) {
    static const tare_http_kept kept = {TARE_HTTP_REPLY_HEADERS, NULL};
    context *result = state->context;
    tare_slice input = TARE_TEXT(HTTP_REPLY);
    tare_http_reply_head_init(&result->head, tare_span_of(state->output, BENCH_OUTPUT_MARGIN),
                              &kept);
    result->good = tare_http_read_reply_head(&result->head, &input) == TARE_OK;
}

static bool check_reply(bench_state *state) {
    const context *result = state->context;
    http_read_reply(state);
    return result->good && result->head.code == 200 && result->head.length == 262144 &&
           tare_slice_equal(tare_http_reply_validator(&result->head),
                            TARE_TEXT("\"2ebb4721-40000\""));
}

static const bench_case cases[] = {
    {.name = "dns_read_answer", .prepare = check_answer, .run = dns_read_answer},
    {.name = "http_read_reply",
     .prepare = check_reply,
     .run = http_read_reply,
     .size = sizeof HTTP_REPLY - 1},
};
BENCH_GROUP(client, cases);
