#include "testing.h"

#include "multipart_summary.h"

static void check(const char *body, tare_status expected, const char *parts) {
    for (size_t split = 0; split <= strlen(body) + 1; split++) {
        char bytes[512];
        tare_writer summary = tare_writer_of(bytes, sizeof bytes);
        bool bytewise = split > strlen(body);
        assert_status(summarise_multipart(tare_text(body), bytewise ? 1 : split,
                                          bytewise ? 1 : SIZE_MAX, &summary),
                      expected);
        assert_text(tare_written(&summary), parts);
    }
}

#define DISPOSITION "Content-Disposition: form-data; "

TEST(parts_are_the_same_at_every_split) {
    check("preamble\r\n--b b \r\n" DISPOSITION
          "name=\"a;b\"; filename=\"my \\\"r\xc3\xa9sum\xc3\xa9\\\".txt\"\r\n"
          "content-type:  text/plain\r\n\r\n\r\r\n--b \r\n-\r\n--b\r\n"
          "\r\n--b b\r\n" DISPOSITION "filename=\"C:\\dir\\\"; NAME=plain\r\n\r\n"
          "\r\n--b b\r\n\r\nno headers\r\n--b b--\r\nepilogue",
          TARE_END,
          "<a;b|my \"r\xc3\xa9sum\xc3\xa9\".txt|text/plain>\r\r\n--b "
          "\r\n-\r\n--b\r\n</><plain|C:\\dir\\|></><|-|>no headers</>");
    check("--b b--", TARE_END, "");
}

TEST(faults_are_named) {
    check("--b b\r\n\r\ncut", TARE_AGAIN, "<|-|>cut");
    check("--b bx\r\n", TARE_ERROR_SYNTAX, "");
    check("--b b\r\nno colon\r\n\r\n", TARE_ERROR_SYNTAX, "");
    check("--b b\r\n" DISPOSITION DISPOSITION DISPOSITION DISPOSITION DISPOSITION "\r\n\r\n",
          TARE_ERROR_LIMIT, "");
    tare_multipart parser;
    tare_span none = {0};
    assert_status(tare_multipart_start(&parser, TARE_TEXT("text/plain; boundary=a"), none),
                  TARE_ERROR_UNSUPPORTED);
    assert_status(tare_multipart_start(&parser, TARE_TEXT("multipart/form-data; boundary="), none),
                  TARE_ERROR_SYNTAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_the_same_at_every_split),
        cmocka_unit_test(faults_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
