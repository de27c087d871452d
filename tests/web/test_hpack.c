#include "testing.h"

#include "../../src/web/http/qpack.h"
#include <glob.h>
#include <tare/json.h>

static tare_hpack_decoder decoder;

/* Each name and value, and a newline after it. */
static tare_slice decode(tare_slice block, size_t step) {
    static uint8_t bytes[65536];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    for (; block.size; block = tare_slice_after(block, step)) {
        tare_slice input = tare_slice_first(block, step);
        tare_hpack_piece piece;
        tare_status status;
        while ((status = tare_hpack_next(&decoder, &input, &piece)) == TARE_OK) {
            tare_write_bytes(&text, piece.bytes);
            tare_write_text(&text, piece.is_last ? "\n" : "");
        }
        assert_status(status, TARE_AGAIN);
        assert_int_equal(input.size, 0);
    }
    assert_true(tare_hpack_end(&decoder));
    return tare_written(&text);
}

#define REPLY(status, second)                                                            \
    ":status\n" status "\ncache-control\nprivate\ndate\nMon, 21 Oct 2013 20:13:2" second \
    " GMT\nlocation\nhttps://www.example.com\n"

/* RFC 7541 appendix C.6, after a size update to its 256 bytes. */
TEST(the_examples_evict_as_the_rfc_shows) {
    for (size_t step = 1; step < 80; step++) {
        tare_hpack_init(&decoder);
        assert_text(decode(test_hex("3fe101488264025885aec3771a4b6196d07abe941054d444a8200595040b81"
                                    "66e082a62d1bff6e919d29ad171863c78f0b97c8e9ae82ae43d3"),
                           step),
                    REPLY("302", "1"));
        assert_int_equal(decoder.used, 222);
        assert_text(decode(test_hex("4883640effc1c0bf"), step), REPLY("307", "1"));
        assert_int_equal(decoder.used, 222);
        assert_text(decode(test_hex("88c16196d07abe941054d444a8200595040b8166e084a62d1bffc05a839bd9"
                                    "ab77ad94e7821dd7f2e6c7b335dfdfcd5b3960d5af27087f3672c1ab270fb5"
                                    "291f9587316065c003ed4ee5b1063d5007"),
                           step),
                    REPLY("200", "2") "content-encoding\ngzip\nset-cookie\n"
                                      "foo=ASDJKHQKBZXOQWEOPIUAXQWEOIU; max-age=3600; version=1\n");
        assert_int_equal(decoder.used, 215);
    }
}

/* Section 4.4. */
TEST(an_entry_may_take_its_name_from_the_one_it_evicts) {
    static uint8_t name[4000], bytes[4100];
    uint64_t seed = 1;
    test_fill(&seed, name, sizeof name);
    tare_writer block = tare_writer_of(bytes, sizeof bytes);
    tare_write_u8(&block, 0x40);
    tare_hpack_write_number(&block, 0, 7, sizeof name);
    tare_write_bytes(&block, tare_slice_of(name, sizeof name));
    tare_write_u8(&block, 0);
    tare_hpack_init(&decoder);
    decode(tare_written(&block), SIZE_MAX);
    for (int round = 0; round < 40; round++) {
        decode(TARE_TEXT("\x7e\3abc"), SIZE_MAX);
        tare_slice field = decode(TARE_TEXT("\xbe"), SIZE_MAX);
        assert_memory_equal(field.data, name, sizeof name);
        assert_text(tare_slice_after(field, sizeof name), "\nabc\n");
    }
    /* One byte more than the table holds. */
    memset(bytes, 65, sizeof bytes);
    bytes[0] = 0x7e;
    decode(tare_slice_of(bytes, 67), SIZE_MAX);
    assert_int_equal(decoder.count, 0);
}

TEST(a_field_is_written_in_any_room) {
    for (size_t room = 1; room < 30; room++) {
        uint8_t bytes[64];
        tare_writer block = tare_writer_of(bytes, 0);
        for (size_t i = 0; i < 2; i++) {
            size_t done = 0;
            while (!tare_hpack_write_field(&block, tare_text(i ? "X-Own" : "ETag"),
                                           TARE_TEXT("Value"), &done)) {
                block.capacity += room;
            }
        }
        assert_slice(tare_written(&block), TARE_TEXT("\x0f\x13\5Value\0\5x-own\5Value"));
    }
}

static tare_json_token next(tare_json_reader *json) {
    tare_json_token token;
    assert_ok(tare_json_next(json, &token));
    return token;
}

static tare_slice read_fields(tare_json_reader *json) {
    static uint8_t bytes[65536];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    next(json);
    while (next(json).type == TARE_JSON_OBJECT) {
        for (tare_json_token token; (token = next(json)).type != TARE_JSON_END;) {
            assert_ok(tare_json_to_text(&token, &text));
            tare_write_u8(&text, '\n');
        }
    }
    return tare_written(&text);
}

static size_t check_story(const char *path, size_t step) {
    static char hex[65536];
    tare_json_reader json = tare_json_reader_of(test_file(path));
    tare_json_token token;
    size_t blocks = 0;
    tare_hpack_init(&decoder);
    while (tare_json_next(&json, &token) == TARE_OK) {
        if (tare_json_is(&token, TARE_TEXT("wire"))) {
            token = next(&json);
            snprintf(hex, sizeof hex, "%.*s", (int)token.text.size, token.text.data);
        } else if (tare_json_is(&token, TARE_TEXT("headers"))) {
            assert_slice(decode(test_hex(hex), step), read_fields(&json));
            blocks++;
        }
    }
    return blocks;
}

TEST(the_stories_of_other_encoders_decode) {
    test_need_vectors();
    glob_t found;
    assert_int_equal(glob(TEST_VECTORS "/hpack/*/story_*.json", 0, NULL, &found), 0);
    size_t blocks = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        blocks += check_story(found.gl_pathv[i], SIZE_MAX);
        assert_true(check_story(found.gl_pathv[i], 1 + i % 5) > 0);
    }
    print_message("%zu blocks in %zu stories\n", blocks, found.gl_pathc);
    globfree(&found);
}

TEST(each_common_field_names_its_static_entries) {
    size_t table_size = 0;
    for (size_t i = 0; i < TARE_HTTP_CONSTANT_FIELDS + 2; i++) {
        const tare_http_common_field *field = &tare_http_common_fields[i];
        bool is_constant = i < TARE_HTTP_CONSTANT_FIELDS;
        char text[80];
        snprintf(text, sizeof text, "%sx", field->start);
        assert_ptr_equal(tare_http_find_common_field(tare_text(text)), is_constant ? NULL : field);
        tare_slice line = tare_text(is_constant ? field->start : text);
        tare_slice name = tare_slice_first(line, tare_slice_find(line, ':'));
        assert_ptr_equal(tare_http_find_common_field(line), field);
        assert_true(!field->hpack ||
                    tare_slice_equal_caseless(tare_hpack_static(field->hpack, false), name));
        table_size += line.size + TARE_HPACK_ENTRY_OVERHEAD;

        /* A byte at a time, after a section's prefix. */
        uint8_t bytes[80] = {0};
        size_t done = 0;
        for (size_t whole = 1; done < whole; done++) {
            tare_writer room = tare_writer_of(bytes + 2 + done, 1);
            whole = tare_qpack_write_common(&room, field, line, done);
        }
        tare_slice input = tare_slice_of(bytes, 2 + done);
        tare_qpack_decoder reading = {0};
        tare_hpack_piece piece;
        assert_ok(tare_qpack_next(&reading, &input, &piece));
        assert_true(tare_slice_equal_caseless(piece.bytes, name));
        assert_ok(tare_qpack_next(&reading, &input, &piece));
        assert_slice(piece.bytes, tare_slice_after(line, name.size + 2));
        assert_int_equal(input.size, 0);
    }
    assert_true(table_size < TARE_HPACK_TABLE_SIZE / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_examples_evict_as_the_rfc_shows),
        cmocka_unit_test(an_entry_may_take_its_name_from_the_one_it_evicts),
        cmocka_unit_test(a_field_is_written_in_any_room),
        cmocka_unit_test(each_common_field_names_its_static_entries),
        cmocka_unit_test(the_stories_of_other_encoders_decode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
