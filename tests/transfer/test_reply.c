#include "testing.h"
#include <tare/reply.h>

/* Every line, as "code,more,text;". */
static tare_status summarise(tare_slice text, size_t piece, char *summary) {
    tare_reply reply = {0};
    for (*summary = '\0'; text.size; text = tare_slice_after(text, piece)) {
        tare_slice input = tare_slice_first(text, piece);
        tare_status status;
        while ((status = tare_reply_next(&reply, &input)) == TARE_OK) {
            summary += sprintf(summary, "%u,%d,%.*s;", reply.code, reply.more,
                               (int)tare_slice_first(reply.text, 20).size, reply.text.data);
        }
        if (status != TARE_AGAIN) {
            return status;
        }
    }
    return TARE_OK;
}

TEST(lines_are_the_same_at_every_split) {
    char text[1200], summary[400];
    snprintf(text, sizeof text, "123-First\r\n\r\n234 Other\r\n123-%0700d\r\n123 Last\r\n200\n", 7);
    for (size_t piece = 1; piece <= strlen(text); piece++) {
        assert_ok(summarise(tare_text(text), piece, summary));
        assert_string_equal(summary, "123,1,First;123,1,;123,1,234 Other;"
                                     "123,1,00000000000000000000;123,0,Last;200,0,;");
    }
}

TEST(what_has_no_code_or_no_end_is_refused) {
    static char endless[TARE_REPLY_LIMIT + 1];
    const char *const wrong[] = {"\r\n", "22\r\n", "2200\r\n", "SSH-2.0\r\n", "020 x\n", "2a0 x\n"};
    char summary[64];
    for (size_t i = 0; i < COUNT(wrong); i++) {
        assert_status(summarise(tare_text(wrong[i]), 2, summary), TARE_ERROR_PROTOCOL);
    }
    assert_status(summarise(tare_slice_of(endless, sizeof endless), 999, summary),
                  TARE_ERROR_LIMIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_the_same_at_every_split),
        cmocka_unit_test(what_has_no_code_or_no_end_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
