#include "testing.h"

#include "scripted_fetch.h"

#define SAY(text) \
    { {(const uint8_t *)(text), sizeof(text) - 1}, NULL, false }
#define SAY_AFTER(end, text) \
    { {(const uint8_t *)(text), sizeof(text) - 1}, end, false }
#define LAST_WORDS(text) \
    { {(const uint8_t *)(text), sizeof(text) - 1}, NULL, true }
#define OK "HTTP/1.1 200 OK\r\n"
#define HELLO OK "Content-Length: 5\r\n\r\nhello"
#define CHUNKED OK "Transfer-Encoding: Chunked\r\n\r\n"
#define MOVED(code) "HTTP/1.1 " #code " X\r\nLocation: /next\r\nContent-Length: 0\r\n\r\n"
#define PART "HTTP/1.1 206 Partial\r\nETag: \"1\"\r\nContent-Range: bytes "
#define SITE "http://10.0.0.1"

static scripted run;

static tare_status fetch(tare_http_fetch_config config) {
    config.url = config.url.size ? config.url : TARE_TEXT(SITE);
    return scripted_fetch(&run, &config);
}

/* The server says `reply` and hangs up, and has `hello` for a second request. */
static tare_status fetch_reply(tare_slice reply, uint32_t segment, tare_http_fetch_config config) {
    script_step steps[] = {{reply, NULL, true}, LAST_WORDS(HELLO)};
    scripted_start(&run, segment, steps, COUNT(steps));
    tare_status status = fetch(config);
    assert_int_equal(scripted_stop(&run), 0);
    return status;
}

static const tare_http_response *response(void) {
    const tare_http_response *result;
    assert_ok(tare_http_client_response(run.client, &result));
    return result;
}

static const tare_http_fetch_config plain;

TEST(replies_in_any_pieces) {
    static const struct {
        const char *reply, *body;
        tare_status status;
    } cases[] = {
        {HELLO "extra", "hello", TARE_END},
        {"HTTP/1.0 200\r\n\r\nuntil the end", "until the end", TARE_END},
        {CHUNKED "2;a=b\r\nhe\r\n3\r\nllo\r\n0\r\nContent-Length: 1\r\n\r\n", "hello", TARE_END},
        {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: a\r\n\r\n" HELLO, "hello",
         TARE_END},
        {"HTTP/1.1 204 None\r\n\r\nextra", "", TARE_END},
        {"HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", "", TARE_END},
        {OK "Content-Length: 2\r\nContent-Length: 2\r\n\r\nhi", "hi", TARE_END},
        {OK "Content-Length: 2\r\nContent-Length: 3\r\n\r\nhi", "", TARE_ERROR_PROTOCOL},
        {OK "Content-Length: -1\r\n\r\n", "", TARE_ERROR_PROTOCOL},
        {OK "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n", "", TARE_ERROR_PROTOCOL},
        {OK "Transfer-Encoding: gzip, chunked\r\n\r\n", "", TARE_ERROR_UNSUPPORTED},
        {CHUNKED "2\r\nhello\r\n", "he", TARE_ERROR_PROTOCOL},
        {OK "Bad Name: 1\r\n\r\n", "", TARE_ERROR_PROTOCOL},
        {"SSH-2.0-server\r\n", "", TARE_ERROR_PROTOCOL},
        {"HTTP/1.1 2000 OK\r\n\r\n", "", TARE_ERROR_PROTOCOL},
        {"HTTP/1.1 101 Switching\r\n\r\n", "", TARE_ERROR_PROTOCOL},
        {PART "0-1/5\r\n\r\nhe", "", TARE_ERROR_PROTOCOL},
        {"HTTP/1.1 302 X\r\nLocation: file:///etc/passwd\r\n\r\n", "", TARE_ERROR_UNSUPPORTED},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (uint32_t segment = 0; segment < 8; segment++) {
            assert_status(fetch_reply(tare_text(cases[i].reply), segment, plain), cases[i].status);
            assert_string_equal(run.body_text, cases[i].body);
        }
    }
}

TEST(a_reply_cut_at_any_byte_is_not_complete) {
    const char *replies[] = {HELLO, CHUNKED "5\r\nhello\r\n0\r\nA: b\r\n\r\n"};
    for (size_t i = 0; i < COUNT(replies); i++) {
        for (size_t size = 0; size < strlen(replies[i]); size++) {
            assert_status(fetch_reply(tare_slice_of(replies[i], size), 0, plain),
                          TARE_ERROR_TRUNCATED);
        }
    }
}

TEST(large_heads_stream_past_up_to_the_limit) {
    static char reply[6000];
    tare_slice value;
    snprintf(reply, sizeof reply, OK "X-Other: %03000d\r\nX-Kept: yes\r\n\r\n", 0);
    assert_status(fetch_reply(tare_text(reply), 0, plain), TARE_END);
    assert_ok(tare_http_client_header(run.client, "x-kept", &value));
    assert_text(value, "yes");
    assert_status(tare_http_client_header(run.client, "X-Other", &value), TARE_ERROR_NOT_KEPT);
    const char *starts[] = {OK "X-Other: ", OK "X-Kept: ", CHUNKED "0\r\nA: ", "HTTP/1.1 200 "};
    for (size_t i = 0; i < COUNT(starts); i++) {
        snprintf(reply, sizeof reply, "%s%0*d\r\n\r\n", starts[i], i == 1 ? 3000 : 5000, 0);
        assert_status(fetch_reply(tare_text(reply), 0, plain), TARE_ERROR_LIMIT);
    }
}

TEST(a_silent_server_times_out) {
    static const script_step steps[] = {SAY(""), SAY(OK), SAY(OK "Content-Length: 5\r\n\r\nhe")};
    scripted_start(&run, 0, steps, COUNT(steps));
    for (size_t i = 0; i < COUNT(steps); i++) {
        assert_status(fetch(plain), TARE_ERROR_TIMEOUT);
    }
    assert_int_equal(scripted_stop(&run), 0);
}

/* RFC 3986 section 5.4. */
TEST(references) {
    static const char *const cases[][2] = {{"g", "/b/c/g"},
                                           {"./g", "/b/c/g"},
                                           {"g/", "/b/c/g/"},
                                           {"/g", "/g"},
                                           {"//10.0.0.1", "/"},
                                           {"?y", "/b/c/d;p?y"},
                                           {"g?y#s", "/b/c/g?y"},
                                           {"#s", "/b/c/d;p?q"},
                                           {".", "/b/c/"},
                                           {"..", "/b/"},
                                           {"../../../g", "/g"},
                                           {"/./g", "/g"},
                                           {"g/../h", "/b/c/h"},
                                           {"g?y/../x", "/b/c/g?y/../x"},
                                           {"..g", "/b/c/..g"},
                                           {"a b", "/b/c/a%20b"},
                                           {"http://x:y@10.0.0.1?z", "/?z"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[100];
        snprintf(text, sizeof text, "HTTP/1.1 301 X\r\nLocation: %s\r\n\r\n", cases[i][0]);
        tare_http_fetch_config config = {.url = TARE_TEXT(SITE "/b/c/d;p?q")};
        assert_status(fetch_reply(tare_text(text), 0, config), TARE_END);
        snprintf(text, sizeof text, SITE "%s", cases[i][1]);
        assert_text(response()->url, text);
        assert_null(strstr(run.request_text, "Authorization"));
    }
}

TEST(redirects_are_limited_and_share_a_connection) {
    script_step steps[12];
    for (size_t i = 0; i < COUNT(steps); i++) {
        steps[i] = (script_step)SAY(MOVED(302));
    }
    scripted_start(&run, 0, steps, COUNT(steps));
    assert_status(fetch(plain), TARE_ERROR_LIMIT);
    assert_int_equal(run.steps_left, 1);
    assert_int_equal(run.connections, 1);
    assert_status(fetch((tare_http_fetch_config){.keep_redirect = true}), TARE_END);
    assert_int_equal(response()->code, 302);
}

TEST(bodies_after_a_redirect) {
    static const script_step steps[] = {SAY_AFTER("data", MOVED(307)),
                                        SAY_AFTER("data", MOVED(303)),
                                        SAY(HELLO),
                                        SAY_AFTER("data", MOVED(308)),
                                        SAY_AFTER("\r\n0\r\n\r\n", MOVED(308)),
                                        SAY_AFTER("\r\n0\r\n\r\n", HELLO)};
    scripted_start(&run, 3, steps, COUNT(steps));
    assert_status(fetch((tare_http_fetch_config){.method = "POST", .body = TARE_TEXT("data")}),
                  TARE_END);
    assert_non_null(strstr(run.request_text, "dataPOST /next "));
    assert_null(strstr(strstr(run.request_text, "dataGET /next "), "Content-Length"));
    run.upload = TARE_TEXT("data");
    assert_status(fetch((tare_http_fetch_config){.method = "PUT", .length = 4}), TARE_END);
    assert_int_equal(response()->code, 308);
    tare_http_fetch_config again = {
        .method = "PUT", .length = TARE_HTTP_UNKNOWN_LENGTH, .rewindable = true};
    assert_status(fetch(again), TARE_END);
    assert_non_null(strstr(strstr(run.request_text, "\r\nPUT /next"), "\r\n0004\r\ndata\r\n0\r\n"));
}

TEST(a_body_must_have_its_length) {
    scripted_start(&run, 0, NULL, 0);
    run.upload = TARE_TEXT("data");
    assert_status(fetch((tare_http_fetch_config){.method = "PUT", .length = 5}),
                  TARE_ERROR_ARGUMENT);
    assert_int_equal(scripted_stop(&run), 0);
}

TEST(expect_continue) {
    static const script_step steps[] = {
        SAY("HTTP/1.1 413 X\r\nContent-Length: 0\r\n\r\n"), SAY_AFTER("data", HELLO),
        SAY("HTTP/1.1 417 X\r\nContent-Length: 0\r\n\r\n"), SAY_AFTER("data", HELLO)};
    tare_http_fetch_config config = {.method = "PUT", .length = 4, .expect_continue = true};
    scripted_start(&run, 0, steps, COUNT(steps));
    run.upload = TARE_TEXT("data");
    assert_status(fetch(config), TARE_END);
    assert_int_equal(response()->code, 413);
    assert_null(strstr(run.request_text, "data"));
    for (size_t i = 0; i < 2; i++) {
        assert_status(fetch(config), TARE_END);
        assert_string_equal(run.body_text, "hello");
    }
}

TEST(an_early_success_does_not_end_the_upload) {
    static const script_step steps[] = {SAY(HELLO)};
    static char upload[4001];
    scripted_start(&run, 0, steps, COUNT(steps));
    run.upload = tare_slice_of(memset(upload, 'u', 4000), 4000);
    assert_status(fetch((tare_http_fetch_config){.method = "PUT", .length = 4000}), TARE_END);
    assert_non_null(strstr(run.request_text, upload));
}

TEST(a_kept_connection_that_dies_is_replaced_unless_that_is_unsafe) {
    static const script_step steps[] = {SAY(HELLO),     SAY(OK "Content-Length: 5\r\n\r\n"),
                                        LAST_WORDS(""), SAY(HELLO),
                                        LAST_WORDS(""), SAY(HELLO)};
    scripted_start(&run, 0, steps, COUNT(steps));
    assert_status(fetch(plain), TARE_END);
    assert_status(fetch((tare_http_fetch_config){.method = "HEAD"}), TARE_END);
    assert_int_equal(response()->total, 5);
    assert_int_equal(run.connections, 1);
    assert_status(fetch(plain), TARE_END);
    assert_int_equal(run.connections, 2);
    assert_status(fetch((tare_http_fetch_config){.method = "POST"}), TARE_ERROR_TRUNCATED);
    assert_status(fetch(plain), TARE_END);
    tare_sim_run(run.sim, TARE_SECONDS(31));
    assert_int_equal(tare_sim_open_count(run.sim, 1), 0);
}

TEST(resuming) {
    static const struct {
        const char *reply, *body;
        uint64_t offset;
        tare_status status;
    } cases[] = {
        {PART "2-4/5\r\n\r\nllo", "llo", 2, TARE_END},
        {PART "2-4/5\r\n\r\nll", "ll", 2, TARE_ERROR_TRUNCATED},
        {PART "2-3/5\r\nContent-Length: 2\r\n\r\nll", "ll", 2, TARE_ERROR_TRUNCATED},
        {PART "2-4/5\r\n\r\nllo!", "llo", 2, TARE_ERROR_PROTOCOL},
        {OK "\r\nnew", "new", 0, TARE_END},
        {PART "1-4/5\r\n\r\nello", "hello", 0, TARE_END},
        {PART "2-4/5\r\nContent-Length: 2\r\n\r\nll", "hello", 0, TARE_END},
        {PART "2-4/*\r\n\r\nllo", "hello", 0, TARE_END},
    };
    tare_http_fetch_config config = {.offset = 2, .validator = TARE_TEXT("\"1\"")};
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_status(fetch_reply(tare_text(cases[i].reply), 2, config), cases[i].status);
        assert_string_equal(run.body_text, cases[i].body);
        assert_int_equal(response()->offset, cases[i].offset);
    }
    assert_status(fetch_reply(TARE_TEXT(HELLO), 0, (tare_http_fetch_config){.offset = 2}),
                  TARE_END);
    assert_null(strstr(run.request_text, "Range"));
}

#define EARLIER "Sun, 06 Nov 1994 08:49:36 GMT"
#define DATES "Last-Modified: " EARLIER "\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\n\r\n"

TEST(only_strong_validators_are_offered) {
    static const char *const cases[][2] = {
        {OK "ETag: \"a\"\r\n" DATES, "\"a\""},
        {OK "ETag: W/\"a\"\r\n" DATES, ""},
        {OK DATES, EARLIER},
        {OK "Last-Modified: " EARLIER "\r\nDate: " EARLIER "\r\n\r\n", ""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_status(fetch_reply(tare_text(cases[i][0]), 0, plain), TARE_END);
        assert_text(response()->validator, cases[i][1]);
    }
}

TEST(bad_requests_are_refused_at_once) {
    static const script_step steps[] = {SAY(HELLO)};
    static char long_url[2000] = SITE "/";
    memset(long_url + sizeof SITE, 'a', 1500);
    tare_http_field_line lines[] = {{TARE_TEXT("A"), TARE_TEXT("b\r\nC: d")},
                                    {TARE_TEXT("content-length"), TARE_TEXT("1")}};
    scripted_start(&run, 0, steps, COUNT(steps));
    for (size_t i = 0; i < COUNT(lines); i++) {
        assert_status(fetch((tare_http_fetch_config){.headers = lines + i, .header_count = 1}),
                      TARE_ERROR_ARGUMENT);
    }
    assert_status(fetch((tare_http_fetch_config){.method = "GET /"}), TARE_ERROR_ARGUMENT);
    assert_status(fetch((tare_http_fetch_config){.url = tare_text(long_url)}), TARE_ERROR_LIMIT);
    assert_status(fetch((tare_http_fetch_config){.url = TARE_TEXT("https://10.0.0.1")}),
                  TARE_ERROR_UNSUPPORTED);
    assert_status(fetch((tare_http_fetch_config){.url = TARE_TEXT("10.0.0.1/a")}),
                  TARE_ERROR_SYNTAX);
    assert_int_equal(run.connections, 0);
    assert_status(fetch(plain), TARE_END);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_in_any_pieces),
        cmocka_unit_test(a_reply_cut_at_any_byte_is_not_complete),
        cmocka_unit_test(large_heads_stream_past_up_to_the_limit),
        cmocka_unit_test(a_silent_server_times_out),
        cmocka_unit_test(references),
        cmocka_unit_test(redirects_are_limited_and_share_a_connection),
        cmocka_unit_test(bodies_after_a_redirect),
        cmocka_unit_test(a_body_must_have_its_length),
        cmocka_unit_test(expect_continue),
        cmocka_unit_test(an_early_success_does_not_end_the_upload),
        cmocka_unit_test(a_kept_connection_that_dies_is_replaced_unless_that_is_unsafe),
        cmocka_unit_test(resuming),
        cmocka_unit_test(only_strong_validators_are_offered),
        cmocka_unit_test(bad_requests_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
