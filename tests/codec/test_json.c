#include "testing.h"

#include <glob.h>
#include <math.h>
#include <tare/json.h>

static char bytes[1024];

static tare_status read_all(tare_slice text, size_t *offset) {
    tare_json_reader json = tare_json_reader_of(text);
    tare_json_token token;
    tare_status status;
    while ((status = tare_json_next(&json, &token)) == TARE_OK) {
        tare_writer plain = tare_writer_of(bytes, sizeof bytes);
        double number;
        if (token.type == TARE_JSON_KEY || token.type == TARE_JSON_STRING) {
            assert_ok(tare_json_to_text(&token, &plain));
            assert_true(tare_json_is(&token, tare_written(&plain)));
            tare_write_u8(&plain, 'x');
            assert_false(tare_json_is(&token, tare_written(&plain)));
        } else if (token.type == TARE_JSON_NUMBER) {
            assert_ok(tare_json_to_double(&token, &number));
            tare_write_bytes(&plain, token.text);
            tare_write_u8(&plain, 0);
            assert_true(number == strtod(bytes, NULL));
        }
    }
    *offset = tare_json_offset(&json);
    return status;
}

TEST(the_conformance_texts_are_accepted) {
    glob_t found;
    size_t offset;
    test_need_vectors();
    assert_int_equal(glob(TEST_VECTORS "/json/y_*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (read_all(test_file(found.gl_pathv[i]), &offset) != TARE_END) {
            fail_msg("%s was refused at %zu", found.gl_pathv[i], offset);
        }
    }
    assert_int_equal(found.gl_pathc, 72);
    globfree(&found);
}

TEST(faults_are_named_and_placed) {
    static const struct {
        const char *text;
        tare_status status;
        size_t offset;
    } cases[] = {{"", TARE_ERROR_TRUNCATED, 0},
                 {"[1,]", TARE_ERROR_SYNTAX, 3},
                 {"{\"a\":1,}", TARE_ERROR_SYNTAX, 7},
                 {"[1 2]", TARE_ERROR_SYNTAX, 3},
                 {"{\"a\" 1}", TARE_ERROR_SYNTAX, 5},
                 {"{a:1}", TARE_ERROR_SYNTAX, 1},
                 {"[}", TARE_ERROR_SYNTAX, 1},
                 {"{\"a\":}", TARE_ERROR_SYNTAX, 5},
                 {"01", TARE_ERROR_SYNTAX, 1},
                 {"[1.]", TARE_ERROR_SYNTAX, 3},
                 {"[-]", TARE_ERROR_SYNTAX, 2},
                 {"[1e]", TARE_ERROR_SYNTAX, 3},
                 {"[+1]", TARE_ERROR_SYNTAX, 1},
                 {"nul", TARE_ERROR_TRUNCATED, 3},
                 {"[True]", TARE_ERROR_SYNTAX, 1},
                 {"\"a\n\"", TARE_ERROR_SYNTAX, 2},
                 {"\"\\x\"", TARE_ERROR_SYNTAX, 1},
                 {"\"\\u12g4\"", TARE_ERROR_SYNTAX, 1},
                 {"\"\xc0\x80\"", TARE_ERROR_ENCODING, 1},
                 {"\"abc", TARE_ERROR_TRUNCATED, 4},
                 {"1 1", TARE_ERROR_SYNTAX, 2},
                 {"[[]", TARE_ERROR_TRUNCATED, 3},
                 {"\xef\xbb\xbf {\"\\\\\":\"\\ud83d\\ude00\"}\r\n", TARE_END, 27}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t offset;
        assert_status(read_all(tare_text(cases[i].text), &offset), cases[i].status);
        assert_int_equal(offset, cases[i].offset);
    }
}

TEST(depth_is_bounded) {
    char text[130];
    size_t offset;
    memset(text, '[', 65);
    memset(text + 65, ']', 65);
    assert_status(read_all(tare_slice_of(text + 1, 128), &offset), TARE_END);
    assert_status(read_all(tare_slice_of(text, 130), &offset), TARE_ERROR_LIMIT);
}

TEST(values_are_skipped_and_converted) {
    tare_json_reader json =
        tare_json_reader_of(TARE_TEXT("{\"a\":[{\"n\":1},[]],\"\\u006e\":-5,\"s\":\"\\ud800\"}"));
    tare_json_token token;
    int64_t number;
    assert_ok(tare_json_next(&json, &token));
    assert_ok(tare_json_next(&json, &token));
    assert_ok(tare_json_skip(&json, &token));
    assert_ok(tare_json_next(&json, &token));
    assert_true(tare_json_is(&token, TARE_TEXT("n")));
    assert_ok(tare_json_next(&json, &token));
    assert_status(tare_json_to_integer(&token, 0, 9, &number), TARE_ERROR_RANGE);
    assert_ok(tare_json_to_integer(&token, -5, 9, &number));
    assert_true(number == -5);
    assert_ok(tare_json_next(&json, &token));
    assert_ok(tare_json_next(&json, &token));
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    assert_status(tare_json_to_text(&token, &text), TARE_ERROR_ENCODING);
}

TEST(the_writer_escapes_and_refuses_misplaced_calls) {
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    tare_json_writer json = tare_json_writer_of(&text);
    tare_json_begin_object(&json);
    tare_json_key(&json, TARE_TEXT("a\"\\"));
    tare_json_begin_array(&json);
    tare_json_string(&json, TARE_TEXT("\n\0\xff\xc3\xa9"));
    tare_json_double(&json, NAN);
    tare_json_float(&json, 0.1F);
    tare_json_begin_object(&json);
    tare_json_end(&json);
    tare_json_end(&json);
    tare_json_key(&json, TARE_TEXT(""));
    tare_json_bool(&json, true);
    assert_text(tare_written(&text),
                "{\"a\\\"\\\\\":[\"\\n\\u0000\\ufffd\xc3\xa9\",null,0.1,{}],\"\":true");
    assert_ok(text.status);
    tare_json_null(&json);
    assert_status(text.status, TARE_ERROR_STATE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_conformance_texts_are_accepted),
        cmocka_unit_test(faults_are_named_and_placed),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(values_are_skipped_and_converted),
        cmocka_unit_test(the_writer_escapes_and_refuses_misplaced_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
