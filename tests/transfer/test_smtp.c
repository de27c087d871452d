#include "scripted_server.h"
#include "testing.h"
#include <tare/smtp.h>

#define HELLO(offers) "220 x\r\n\f250-x\r\n250 " offers "\r\n\f"
#define MAIL "250 x\r\n\f250 x\r\n\f251 x\r\n\f354 x\r\n\f.250 x\r\n"

static tare_smtp_client *client;
static tare_smtp_config config;
static uint64_t seed;
static int wraps;

static tare_status refuse_to_wrap(tare_layer *layer, tare_stream *below, tare_slice host,
                                  tare_stream **above) {
    (void)layer, (void)below, (void)host, (void)above;
    wraps++;
    return TARE_ERROR_HANDSHAKE;
}

static int set_up(void **state) {
    static tare_layer layer = {refuse_to_wrap, NULL};
    (void)state;
    config = (tare_smtp_config){.host = TARE_TEXT(SCRIPTED_HOST),
                                .port = SCRIPTED_PORT,
                                .secure = &layer,
                                .allow_plain = true};
    seed = 0;
    return 0;
}

static tare_status send_mail(tare_slice replies, const char *text) {
    const tare_slice to[] = {TARE_TEXT("a@example.com"), TARE_TEXT("b@example.com")};
    tare_mail mail = {TARE_TEXT("me@example.com"), to, 2, TARE_TEXT("Hi"), false};
    assert_ok(tare_smtp_start(script_start(seed, replies, TARE_TEXT("")), &config, &script.memory,
                              &client));
    assert_ok(tare_smtp_send(client, &mail, user_start(text), &user.stream));
    return user_finish();
}

TEST(login_is_used_where_plain_is_not_offered_and_lines_end_in_crlf) {
    config.user_name = TARE_TEXT("ada");
    config.password = TARE_TEXT("secret");
    for (seed = 0; seed < 48; seed++) {
        assert_status(
            send_mail(
                TARE_TEXT(HELLO("auth=CRAM-MD5 login") "334 x\r\n\f334 x\r\n\f235 x\r\n\f" MAIL),
                ".\n..a\r\nb \n\r.=\xc3\xa4"),
            TARE_END);
        assert_true(tare_slice_starts_with(
            tare_text(script.text),
            TARE_TEXT("EHLO [10.0.0.1]\r\nAUTH LOGIN\r\nYWRh\r\nc2VjcmV0\r\nMAIL "
                      "FROM:<me@example.com>\r\n"
                      "RCPT TO:<a@example.com>\r\nRCPT TO:<b@example.com>\r\nDATA\r\n")));
        assert_string_equal(strstr(script.text, "\r\n\r\n"),
                            "\r\n\r\n..\r\n...a\r\nb =\r\n\r\n=0D.=3D=C3=A4\r\n.\r\nQUIT\r\n");
    }
}

TEST(the_worst_text_fits_the_output_and_keeps_its_lines_short) {
    const char *const units[] = {"\xff", " \n", "\r", ".\n", ".", "\xff\xff \n"};
    for (size_t i = 0; i < COUNT(units); i++) {
        char text[1201] = "";
        for (size_t at = 0; at < 1200; at++) {
            text[at] = units[i][at % strlen(units[i])];
        }
        assert_status(send_mail(TARE_TEXT(HELLO("x") MAIL), text), TARE_END);
        for (tare_slice rest = tare_text(script.text); rest.size;) {
            assert_in_range(tare_slice_split(&rest, '\n').size, 1, 78);
        }
    }
}

TEST(nothing_goes_in_the_clear_after_starttls_fails_or_unless_that_is_allowed) {
    assert_status(send_mail(TARE_TEXT(HELLO("STARTTLS") "454 x\r\n\f" MAIL), ""),
                  TARE_ERROR_NOT_TLS);
    assert_status(send_mail(TARE_TEXT(HELLO("STARTTLS") "220 x\r\n250 x\r\n\f" MAIL), ""),
                  TARE_ERROR_PROTOCOL);
    assert_int_equal(wraps, 0);
    assert_status(send_mail(TARE_TEXT(HELLO("STARTTLS") "220 x\r\n\f" MAIL), ""),
                  TARE_ERROR_HANDSHAKE);
    assert_string_equal(script.text, "EHLO [10.0.0.1]\r\nSTARTTLS\r\n");
    config.allow_plain = false;
    assert_status(send_mail(TARE_TEXT(HELLO("x") MAIL), ""), TARE_ERROR_NOT_TLS);
    assert_null(strstr(script.text, "MAIL"));
}

TEST(a_mail_is_sent_only_if_the_last_reply_says_so) {
    tare_slice whole = TARE_TEXT("220 x\r\n\f500 x\r\n\f250 x\r\n\f" MAIL);
    for (size_t size = 0; size <= whole.size; size++) {
        assert_status(send_mail(tare_slice_first(whole, size), "x"),
                      size < whole.size ? TARE_ERROR_TIMEOUT : TARE_END);
    }
    assert_status(
        send_mail(TARE_TEXT(HELLO("x") "250 x\r\n\f250 x\r\n\f250 x\r\n\f354 x\r\n250 x\r\n"), "x"),
        TARE_ERROR_REJECTED);
}

TEST(the_server_has_ten_minutes_to_confirm_a_mail) {
    tare_slice to = TARE_TEXT("a@example.com");
    tare_mail mail = {to, &to, 1, TARE_TEXT("Hi"), false};
    tare_loop *loop =
        script_start(0, TARE_TEXT(HELLO("x") "250 x\r\n\f250 x\r\n\f354 x\r\n"), TARE_TEXT(""));
    assert_ok(tare_smtp_start(loop, &config, &script.memory, &client));
    assert_ok(tare_smtp_send(client, &mail, user_start("x"), &user.stream));
    tare_sim_run(script.sim, TARE_SECONDS(599));
    assert_status(user.outcome, TARE_AGAIN);
    assert_status(user_finish(), TARE_ERROR_TIMEOUT);
    assert_string_equal(tare_smtp_cause(client),
                        "the mail is unconfirmed, and may still arrive: timed out");
}

TEST(a_refused_recipient_does_not_stop_the_others) {
    assert_status(
        send_mail(TARE_TEXT(HELLO("x") "250 x\r\n\f550 Who\r\n\f250 x\r\n\f354 x\r\n\f.250 x\r\n"),
                  "x"),
        TARE_END);
    assert_int_equal(tare_smtp_refused(client), 1);
    assert_string_equal(tare_smtp_cause(client), "the server refuses a@example.com: 550 Who");
    assert_status(send_mail(TARE_TEXT(HELLO("x") "250 x\r\n\f550 x\r\n\f550 x\r\n"), "x"),
                  TARE_ERROR_REJECTED);
}

TEST(no_address_or_subject_adds_a_line) {
    const char *const wrong[] = {"a@b\r\nRCPT TO:<c@d", "a@b>", "a b@c", "@b", "a@", "a@b@c", "a"};
    tare_slice to = TARE_TEXT("first.last+tag@example.com");
    tare_mail mail = {to, &to, 1, TARE_TEXT("Hi\r\nBcc: c@d"), false};
    send_mail(TARE_TEXT("!"), "");
    assert_status(tare_smtp_send(client, &mail, &user.task, &user.stream), TARE_ERROR_ARGUMENT);
    for (size_t i = 0; i < COUNT(wrong); i++) {
        to = tare_text(wrong[i]);
        assert_status(tare_smtp_send(client, &mail, &user.task, &user.stream), TARE_ERROR_ADDRESS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(login_is_used_where_plain_is_not_offered_and_lines_end_in_crlf,
                               set_up),
        cmocka_unit_test_setup(the_worst_text_fits_the_output_and_keeps_its_lines_short, set_up),
        cmocka_unit_test_setup(
            nothing_goes_in_the_clear_after_starttls_fails_or_unless_that_is_allowed, set_up),
        cmocka_unit_test_setup(a_mail_is_sent_only_if_the_last_reply_says_so, set_up),
        cmocka_unit_test_setup(the_server_has_ten_minutes_to_confirm_a_mail, set_up),
        cmocka_unit_test_setup(a_refused_recipient_does_not_stop_the_others, set_up),
        cmocka_unit_test_setup(no_address_or_subject_adds_a_line, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
