/* The peers here are the C library and simple models of the specifications. */
#include "testing.h"

#include <arpa/inet.h>
#include <tare/address.h>
#include <tare/date.h>
#include <tare/encoding.h>
#include <tare/url.h>
#include <time.h>

static char bytes[256];
static tare_writer writer;

static tare_writer *fresh(void) {
    writer = tare_writer_of(bytes, sizeof bytes);
    return &writer;
}

#define RESULT(call, ...) (call(fresh(), __VA_ARGS__), tare_written(&writer))

TEST(base64_has_the_examples_of_rfc_4648) {
    const char *texts[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    for (size_t size = 0; size < COUNT(texts); size++) {
        tare_slice plain = tare_slice_of("foobar", size);
        tare_slice unpadded = tare_slice_of(texts[size], strcspn(texts[size], "="));
        assert_text(RESULT(tare_base64_encode, plain), texts[size]);
        assert_slice(RESULT(tare_base64url_encode, plain), unpadded);
        assert_slice(RESULT(tare_base64_decode, tare_text(texts[size])), plain);
        assert_slice(RESULT(tare_base64url_decode, unpadded), plain);
    }
    const char *malformed[] = {"Z", "Zg=", "Zh==", "Zm9=", "====", "Z===", "Zg==Zg==", "Zm 9v"};
    for (size_t i = 0; i < COUNT(malformed); i++) {
        assert_text(RESULT(tare_base64_decode, tare_text(malformed[i])), "");
        assert_status(writer.status, TARE_ERROR_SYNTAX);
    }
}

TEST(base64_and_hex_know_every_byte_in_every_place) {
    for (unsigned i = 0; i < 2048; i++) {
        char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        bool url = i & 1024;
        size_t place = i >> 8 & 3;
        uint8_t text[8] = "////AAAA";
        memcpy(alphabet + 62, url ? "-_" : "+/", 2);
        memset(text, alphabet[63], 4);
        text[place] = (uint8_t)i;
        const char *found = memchr(alphabet, (uint8_t)i, 64);
        (url ? tare_base64url_decode : tare_base64_decode)(fresh(), tare_slice_of(text, 8));
        assert_status(writer.status, found ? TARE_OK : TARE_ERROR_SYNTAX);
        if (found) {
            uint32_t bits = 0xffffffU ^ (63U - (uint32_t)(found - alphabet)) << (18 - 6 * place);
            uint8_t plain[6] = {(uint8_t)(bits >> 16), (uint8_t)(bits >> 8), (uint8_t)bits};
            assert_memory_equal(bytes, plain, 6);
            (url ? tare_base64url_encode : tare_base64_encode)(fresh(), tare_slice_of(plain, 6));
            assert_memory_equal(bytes, text, 8);
        }
        char pair[3] = {'0', '0', 0};
        pair[place & 1] = (char)i;
        tare_hex_decode(fresh(), tare_slice_of(pair, 2));
        bool digits = strspn(pair, "0123456789abcdefABCDEF") == 2;
        assert_status(writer.status, digits ? TARE_OK : TARE_ERROR_SYNTAX);
        assert_true(!digits || (uint8_t)bytes[0] == strtoul(pair, NULL, 16));
        sprintf(pair, "%02x", i & 255);
        assert_text(RESULT(tare_hex_encode, tare_slice_of(&(uint8_t){(uint8_t)i}, 1)), pair);
    }
}

TEST(crc32_matches_bitwise_division_at_every_split) {
    uint8_t data[1500];
    uint64_t seed = 1;
    uint32_t expected = ~0U;
    test_fill(&seed, data, sizeof data);
    for (size_t bit = 0; bit < 8 * sizeof data; bit++) {
        expected =
            expected >> 1 ^ ((expected ^ (uint32_t)data[bit / 8] >> bit % 8) & 1 ? 0xedb88320U : 0);
    }
    tare_slice all = {data, sizeof data};
    for (size_t split = 0; split < 12; split++) {
        assert_int_equal(
            tare_crc32(tare_crc32(0, tare_slice_first(all, split)), tare_slice_after(all, split)),
            (uint32_t)~expected);
    }
}

TEST(utf8_refuses_overlong_surrogate_and_cut_forms) {
    const char *malformed[] = {"80",       "c080",     "c1bf", "e09fbf", "eda080",
                               "f08fbfbf", "f4908080", "e282", "c328",   "f8"};
    for (size_t i = 0; i < COUNT(malformed); i++) {
        assert_int_equal(tare_utf8_size(test_hex(malformed[i])), 0);
    }
    assert_slice(RESULT(tare_write_utf8, 0x1f600), test_hex("f09f9880"));
    assert_slice(RESULT(tare_write_utf8, 0x20ac), test_hex("e282ac"));
    for (uint32_t code_point = 0; code_point < 0x110100; code_point += 31) {
        tare_slice text = RESULT(tare_write_utf8, code_point);
        assert_int_equal(tare_utf8_size(text), text.size);
    }
}

TEST(every_day_of_400_years_follows_the_one_before) {
    tare_date last = {1599, 12, 31, 0, 0, 0, 5}, date;
    for (int64_t day = 0; day < 146097 + 60; day++, last = date) {
        bool leap = last.year % 4 == 0 && (last.year % 100 || last.year % 400 == 0);
        int length = last.month == 2 ? 28 + leap : 30 + (last.month + last.month / 8) % 2;
        bool ends = last.day == length;
        assert_ok(tare_date_from_seconds((day - 135140) * 86400, &date));
        assert_int_equal(date.day, ends ? 1 : last.day + 1);
        assert_int_equal(date.month, (last.month - 1 + ends) % 12 + 1);
        assert_int_equal(date.year, last.year + (ends && last.month == 12));
    }
}

TEST(dates_match_the_c_library) {
    uint64_t seed = 2;
    for (int i = 0; i < 5000; i++) {
        int64_t seconds = (int64_t)(test_random(&seed) %
                                    (sizeof(time_t) > 4 && i % 2 ? 253402300800U : 1U << 31));
        time_t time = (time_t)seconds;
        struct tm parts;
        char expected[64];
        int64_t parsed;
        gmtime_r(&time, &parts);
        strftime(expected, sizeof expected, "%a, %d %b %Y %H:%M:%S GMT", &parts);
        assert_text(RESULT(tare_write_http_date, seconds), expected);
        assert_ok(tare_http_date_parse(tare_text(expected), &parsed));
        assert_true(parsed == seconds);
    }
    int64_t parsed;
    assert_ok(tare_http_date_parse(TARE_TEXT("Sunday, 06-Nov-94 08:49:37 GMT"), &parsed));
    assert_int_equal(parsed, 784111777);
    assert_ok(tare_http_date_parse(TARE_TEXT("Sun Nov  6 08:49:37 1994"), &parsed));
    assert_int_equal(parsed, 784111777);
    assert_ok(tare_http_date_parse(TARE_TEXT("Tuesday, 01-Jan-30 00:00:00 GMT"), &parsed));
    assert_int_equal(parsed, 1893456000);
    assert_status(tare_http_date_parse(TARE_TEXT("Mon, 29 Feb 2100 00:00:00 GMT"), &parsed),
                  TARE_ERROR_RANGE);
    assert_text(RESULT(tare_write_http_date, -1), "Wed, 31 Dec 1969 23:59:59 GMT");
    assert_text(RESULT(tare_write_http_date, INT64_MIN), "");
}

TEST(urls_come_apart) {
    tare_url url;
    assert_ok(tare_url_parse(TARE_TEXT("mqtts://me:p@ss@[::1]:8883/a/b?c=/?#d"), &url));
    assert_text(url.password, "p@ss");
    assert_text(url.host, "[::1]");
    assert_int_equal(url.port, 8883);
    assert_text(url.path, "/a/b");
    assert_text(url.query, "c=/?");
    assert_ok(tare_url_parse(TARE_TEXT("http://h?x=@y"), &url));
    assert_text(url.authority, "h");
    assert_status(tare_url_parse(TARE_TEXT("http://h:65536"), &url), TARE_ERROR_RANGE);
    const char *malformed[] = {
        "", "h:80", "://h", "http://h:8x", "http://[::1", "http://h/a b", "http://h/\r\n"};
    for (size_t i = 0; i < COUNT(malformed); i++) {
        assert_status(tare_url_parse(tare_text(malformed[i]), &url), TARE_ERROR_SYNTAX);
    }
}

TEST(forms_are_decoded) {
    tare_slice form = TARE_TEXT("ab=1&&a+%62=x+%26%3d&flag&bad=%4");
    assert_ok(tare_form_value(form, "a b", fresh()));
    assert_text(tare_written(&writer), "x &=");
    assert_ok(tare_form_value(form, "flag", fresh()));
    assert_status(tare_form_value(form, "a", fresh()), TARE_ERROR_NOT_FOUND);
    assert_status(tare_form_value(form, "bad", fresh()), TARE_ERROR_SYNTAX);
    for (fresh(); tare_form_next(&form, &writer, &writer) == TARE_OK;) {
        tare_write_u8(&writer, '|');
    }
    assert_text(tare_written(&writer), "ab1|a bx &=|flag|bad");
    assert_text(RESULT(tare_url_decode, TARE_TEXT("a+%2Fb")), "a+/b");
    assert_text(RESULT(tare_url_encode, TARE_TEXT("a/\0?\xe9~"), "/"), "a/%00%3F%E9~");
    assert_string_equal(tare_media_type(TARE_TEXT("a.b/C.JPEG")), "image/jpeg");
    assert_string_equal(tare_media_type(TARE_TEXT("html")), "application/octet-stream");
}

TEST(addresses_match_inet_pton) {
    const char *pieces[] = {":",     ":",       "::",        "0",        "0:",   "1:",    "aB0:",
                            "12345", "1.2.3.4", "256.1.1.1", "01.2.3.4", "ffff", "0:0:0:"};
    uint64_t seed = 3;
    size_t valid = 0;
    for (int i = 0; i < 40000; i++) {
        char text[128] = "";
        for (uint64_t count = 1 + test_random(&seed) % 8; count; count--) {
            strcat(text, pieces[test_random(&seed) % COUNT(pieces)]);
        }
        uint8_t expected[16] = {0};
        int family = strchr(text, ':') ? AF_INET6 : AF_INET;
        bool good = inet_pton(family, text, expected) == 1;
        tare_address address;
        assert_status(tare_address_parse(tare_text(text), 0, &address),
                      good ? TARE_OK : TARE_ERROR_ADDRESS);
        valid += good;
        if (good) {
            char shortest[64];
            assert_memory_equal(address.bytes, expected, 16);
            inet_ntop(family, expected, shortest, sizeof shortest);
            sprintf(text, family == AF_INET6 ? "[%s]" : "%s", shortest);
            assert_true((family == AF_INET6 && strchr(text, '.')) ||
                        tare_slice_equal(RESULT(tare_write_address, &address), tare_text(text)));
        }
    }
    assert_true(valid > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_has_the_examples_of_rfc_4648),
        cmocka_unit_test(base64_and_hex_know_every_byte_in_every_place),
        cmocka_unit_test(crc32_matches_bitwise_division_at_every_split),
        cmocka_unit_test(utf8_refuses_overlong_surrogate_and_cut_forms),
        cmocka_unit_test(every_day_of_400_years_follows_the_one_before),
        cmocka_unit_test(dates_match_the_c_library),
        cmocka_unit_test(urls_come_apart),
        cmocka_unit_test(forms_are_decoded),
        cmocka_unit_test(addresses_match_inet_pton),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
