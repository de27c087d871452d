#include "scripted_server.h"
#include "testing.h"
#include <tare/dnc.h>

/* A machine behind a line of 9,600 baud. It works off one character in 5 ms, and sends XOFF when 32
 * are waiting and XON at 8. */
static struct {
    tare_task task;
    tare_timer timer;
    size_t worked, fullest;
    bool holding;
} machine;

static void work(tare_task *task) {
    size_t waiting = script.heard.size - machine.worked;
    machine.fullest = waiting > machine.fullest ? waiting : machine.fullest;
    machine.worked += waiting > 0;
    if (script.control && (machine.holding ? waiting <= 8 : waiting >= 32)) {
        machine.holding = !machine.holding;
        tare_slice code = tare_text(machine.holding ? "\x93" : "\x11");
        (void)!tare_stream_write(script.control, &code);
    }
    if (user.outcome < TARE_END) {
        tare_timer_set(&machine.timer, tare_task_now(task) + TARE_MILLISECONDS(5));
    }
}

static tare_dnc *sender;

static tare_status feed(tare_dnc_config config, const char *replies, const char *program,
                        bool works) {
    config.host = TARE_TEXT(SCRIPTED_HOST);
    config.port = SCRIPTED_PORT;
    tare_loop *loop = script_start(1, tare_text(replies), TARE_TEXT(""));
    assert_ok(tare_dnc_start(loop, &config, &script.memory, &sender));
    assert_ok(tare_dnc_send(sender, user_start(program), &user.stream));
    memset(&machine, 0, sizeof machine);
    tare_task_init(&machine.task, script.task.scheduler, work);
    tare_timer_init(&machine.timer, &machine.task);
    tare_task_wake(works ? &machine.task : NULL);
    return user_finish();
}

static void expect(tare_dnc_config config, const char *program, tare_slice tape) {
    assert_status(feed(config, "", program, false), TARE_END);
    assert_slice(tare_written(&script.heard), tape);
}

TEST(a_program_is_framed_once_whatever_its_line_ends) {
    const char *const programs[] = {"O1\nM30", "\r\n%\r\nO1\r\n \r\nM30\r\n%\r\n\x1a",
                                    "%\rO1\rM30\r", "O1\nM30\n%", "\xef\xbb\xbfO1\nM30"};
    for (size_t i = 0; i < COUNT(programs); i++) {
        expect((tare_dnc_config){0}, programs[i], TARE_TEXT("%\nO1\nM30\n%\n"));
    }
    expect((tare_dnc_config){.line_end = TARE_DNC_LF_CR_CR, .leader = 2, .trailer = 3, .burst = 1},
           "%_N_A\nX1 (5%)", TARE_TEXT("\0\0%_N_A\n\r\rX1 (5%)\n\r\r%\n\r\r\0\0\0"));
    expect((tare_dnc_config){.line_end = TARE_DNC_CRLF, .unframed = true}, "G0\n",
           TARE_TEXT("G0\r\n"));
}

TEST(a_slow_machine_with_a_small_buffer_is_not_overrun) {
    static char program[4001];
    for (size_t i = 0; i < 4000; i++) {
        program[i] = (char)(i % 100 == 99 ? '\n' : 'A' + i % 26);
    }
    assert_status(feed((tare_dnc_config){.unframed = true}, "", program, true), TARE_END);
    assert_string_equal(script.text, program);
    assert_in_range(machine.fullest, 32, 48);
}

TEST(a_program_that_does_not_all_go_out_fails) {
    tare_dnc_config waiting = {.waits_for_xon = true, .hold_limit_ms = 5000};
    assert_status(feed(waiting, "", "G0\n", false), TARE_ERROR_TIMEOUT);
    assert_int_equal(script.heard.size, 0);
    assert_status(feed(waiting, "\x11", "G0\n", false), TARE_END);
    assert_int_equal(tare_dnc_blocks(sender), 1);
    waiting.unframed = true;
    assert_status(feed(waiting, "", "G0\n", false), TARE_ERROR_TIMEOUT);
    assert_int_equal(tare_dnc_blocks(sender), 0);
    assert_status(feed(waiting, "\x11", "\xef\xbbG0\n", false), TARE_ERROR_ENCODING);
    assert_status(feed(waiting, "!", "G0\n", false), TARE_ERROR_RESET);
    assert_status(feed((tare_dnc_config){0}, "\f!", "G0\nG1\nG2\n", false), TARE_ERROR_RESET);
    assert_status(feed((tare_dnc_config){0}, "", "G0\nG1 \x13\n", false), TARE_ERROR_ENCODING);
    assert_null(strstr(script.text, "G1"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_is_framed_once_whatever_its_line_ends),
        cmocka_unit_test(a_slow_machine_with_a_small_buffer_is_not_overrun),
        cmocka_unit_test(a_program_that_does_not_all_go_out_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
