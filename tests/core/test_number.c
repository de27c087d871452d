/* Numbers against the C library's printf and strtod. */
#include "testing.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <tare/number.h>

static char text[2048];

#define WRITTEN(call, ...)                                                       \
    (writer = tare_writer_of(text, sizeof text - 1), call(&writer, __VA_ARGS__), \
     text[writer.size] = 0, text)

static tare_writer writer;

/* Any bits, ordinary magnitudes, short decimals, or the neighbours of a power of two. */
static double some_double(uint64_t *seed) {
    uint64_t bits = test_random(seed);
    double value;
    switch (test_random(seed) % 4) {
    case 0:
        memcpy(&value, &bits, sizeof value);
        return isfinite(value) ? value : 0;
    case 1:
        return ldexp((double)(bits >> 11), (int)(bits % 90) - 80);
    case 2:
        return (double)(bits % 2000000) / pow(10, (double)(bits >> 60));
    default:
        value = ldexp(1, (int)(bits % 2098) - 1074);
        return bits >> 63 ? value : nextafter(value, bits >> 62 ? 0 : DBL_MAX);
    }
}

TEST(integers_match_printf) {
    uint64_t seed = 1;
    char expected[32];
    for (size_t i = 0; i < 20000; i++) {
        uint64_t value = i < 40 ? (uint64_t)pow(10, (double)(i >> 1)) - i % 2
                                : test_random(&seed) >> test_random(&seed) % 64;
        sprintf(expected, "%" PRIu64, value);
        assert_string_equal(WRITTEN(tare_write_decimal, value), expected);
        sprintf(expected, "%0*" PRIx64, (int)(i % 20), value);
        assert_string_equal(WRITTEN(tare_write_hex_number, value, i % 20), expected);
        sprintf(expected, "%" PRId64, (int64_t)(0 - value));
        assert_string_equal(WRITTEN(tare_write_signed, (int64_t)(0 - value)), expected);
        tare_reader reader = tare_reader_of(tare_text(expected));
        assert_true(tare_read_signed(&reader, INT64_MIN, INT64_MAX) == (int64_t)(0 - value));
    }
    assert_string_equal(WRITTEN(tare_write_signed, INT64_MIN), "-9223372036854775808");
}

TEST(integers_out_of_range_fail) {
    const char *texts[] = {"18446744073709551616", "99999999999999999999", "184467440737095516150"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        tare_reader reader = tare_reader_of(tare_text(texts[i]));
        assert_int_equal(tare_read_decimal(&reader, UINT64_MAX), 0);
        assert_status(reader.status, TARE_ERROR_RANGE);
    }
    tare_reader reader = tare_reader_of(TARE_TEXT("-129"));
    tare_read_signed(&reader, -128, 127);
    assert_status(reader.status, TARE_ERROR_RANGE);
}

TEST(fixed_matches_printf) {
    const double edges[] = {0, -0.0, 0.5, 1.5, 2.5, 9.5, 0.125, 99.995, -999.9996, 0.005, DBL_MAX};
    uint64_t seed = 2;
    char expected[512];
    for (size_t i = 0; i < test_rounds(8000, 1000000); i++) {
        double value = i < 4 * COUNT(edges) ? edges[i / 4] : some_double(&seed);
        size_t decimals = i % 7 == 6 ? 30 : i % 4;
        sprintf(expected, "%.*f", (int)decimals, value);
        assert_string_equal(WRITTEN(tare_write_fixed, value, decimals), expected);
    }
}

static int significant_digits(const char *number) {
    int count = 0;
    int zeros = 0;
    for (; *number && *number != 'e'; number++) {
        if (*number >= '1' && *number <= '9') {
            count += (count ? zeros : 0) + 1;
            zeros = 0;
        }
        zeros += *number == '0';
    }
    return count;
}

TEST(shortest_reads_back_and_cannot_be_shorter) {
    uint64_t seed = 3;
    char other[40];
    for (size_t i = 0; i < test_rounds(8000, 1000000); i++) {
        double value = some_double(&seed);
        int digits = significant_digits(WRITTEN(tare_write_double, value));
        assert_true(writer.size <= 25 && strtod(text, NULL) == value);
        sprintf(other, "%.*e", digits > 1 ? digits - 2 : 0, value);
        assert_true(digits <= 1 || strtod(other, NULL) != value);
        /* Of the texts with that many digits, it is the nearest. */
        sprintf(other, "%.*e", digits ? digits - 1 : 0, value);
        assert_true(strtod(other, NULL) != value || strtold(other, NULL) == strtold(text, NULL));
        float single = fabs(value) < FLT_MAX ? (float)value : 1;
        digits = significant_digits(WRITTEN(tare_write_float, single));
        assert_true(strtof(text, NULL) == single);
        sprintf(other, "%.*e", digits > 1 ? digits - 2 : 0, (double)single);
        assert_true(digits <= 1 || strtof(other, NULL) != single);
    }
}

TEST(shortest_is_laid_out_as_in_javascript) {
    const char *texts[] = {"0",
                           "-0",
                           "0.1",
                           "21.5",
                           "100",
                           "1e+21",
                           "100000000000000000000",
                           "1e+23",
                           "0.000001",
                           "1e-7",
                           "-1.5e-7",
                           "5e-324",
                           "1.7976931348623157e+308",
                           "2.2250738585072014e-308",
                           "inf",
                           "-inf",
                           "nan"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        assert_string_equal(WRITTEN(tare_write_double, strtod(texts[i], NULL)), texts[i]);
    }
    assert_string_equal(WRITTEN(tare_write_float, 0.1F), "0.1");
    assert_string_equal(WRITTEN(tare_write_float, 1e-7F), "1e-7");
    assert_string_equal(WRITTEN(tare_write_float, FLT_MAX), "3.4028235e+38");
}

static void check_reading(const char *number) {
    tare_reader reader = tare_reader_of(tare_text(number));
    double value = tare_read_double(&reader);
    double expected = strtod(number, NULL);
    assert_status(tare_reader_finish(&reader), isinf(expected) ? TARE_ERROR_RANGE : TARE_OK);
    if (!isinf(expected) && (value != expected || signbit(value) != signbit(expected))) {
        fail_msg("%s read as %.17g", number, value);
    }
}

TEST(reading_matches_strtod) {
    const char *edges[] = {"-0",
                           "+1.",
                           ".5",
                           "0.000",
                           "9007199254740993",
                           "9007199254740993.0001",
                           "2.4703282292062327e-324",
                           "2.4703282292062328e-324",
                           "1e-400",
                           "1e309",
                           "1.7976931348623158e308",
                           "1.7976931348623159e308",
                           "0e99999999999999999999",
                           "1e-99999999999999999999",
                           "00012.5E+2"};
    for (size_t i = 0; i < COUNT(edges); i++) {
        check_reading(edges[i]);
    }
    uint64_t seed = 4;
    for (size_t i = 0; i < test_rounds(3000, 300000); i++) {
        double value = some_double(&seed);
        sprintf(text, "%.*e", (int)(i % 22), value);
        check_reading(text);
        /* Where long double is wider, this is exactly the midpoint of two neighbours. */
        sprintf(text, "%.*Le", i % 16 ? 40 : 800, value / 2.0L + nextafter(value, 0) / 2.0L);
        check_reading(text);
    }
    const char *malformed[] = {"", "-", ".", "e5", "1e", "1e+", "+-1"};
    for (size_t i = 0; i < COUNT(malformed); i++) {
        tare_reader reader = tare_reader_of(tare_text(malformed[i]));
        tare_read_double(&reader);
        assert_status(reader.status, TARE_ERROR_SYNTAX);
    }
}

TEST(a_short_buffer_fails_at_every_size) {
    for (size_t size = 0; size < 8; size++) {
        uint8_t *bytes = malloc(size + 1);
        writer = tare_writer_of(bytes + 1, size);
        tare_write_fixed(&writer, -999.996, 2);
        assert_status(writer.status, TARE_ERROR_SPACE);
        free(bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_match_printf),
        cmocka_unit_test(integers_out_of_range_fail),
        cmocka_unit_test(fixed_matches_printf),
        cmocka_unit_test(shortest_reads_back_and_cannot_be_shorter),
        cmocka_unit_test(shortest_is_laid_out_as_in_javascript),
        cmocka_unit_test(reading_matches_strtod),
        cmocka_unit_test(a_short_buffer_fails_at_every_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
