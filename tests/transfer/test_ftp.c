#include "scripted_server.h"
#include "testing.h"
#include <tare/ftp.h>

#define LOGIN "220-Hello\r\n 220 is no end\r\n220 x\r\n\f331 x\r\n\f230 x\r\n\f200 x\r\n\f"
#define FACTS "213 10\r\n\f213 20300101000000\r\n\f"
#define PORT "229 Go (|||1025|)\r\n\f"
#define MOVED "150 x\r\n\f+226 x\r\n"

static tare_ftp_client *client;
static tare_ftp_transfer agreed;
static uint64_t seed;

static tare_status transfer(tare_ftp_request request, tare_slice replies, const char *download) {
    tare_ftp_config config = {.host = TARE_TEXT(SCRIPTED_HOST),
                              .user_name = TARE_TEXT("ada"),
                              .password = TARE_TEXT("secret")};
    tare_loop *loop = script_start(seed, replies, tare_text(download));
    bool storing = request.action == TARE_FTP_STORE || request.action == TARE_FTP_CONTINUE;
    request.path = TARE_TEXT("a b");
    assert_ok(tare_ftp_start(loop, &config, &script.memory, &client));
    assert_ok(tare_ftp_open(client, &request, user_start(storing ? "upload" : NULL), &user.stream));
    tare_status outcome = user_finish();
    (void)!tare_ftp_describe(client, &agreed);
    return outcome;
}

static tare_status retrieve(const char *replies, const char *download) {
    return transfer((tare_ftp_request){0}, tare_text(replies), download);
}

TEST(pasv_goes_to_the_control_peer_whatever_it_names) {
    for (seed = 0; seed < 48; seed++) {
        assert_status(
            retrieve(LOGIN FACTS "502 x\r\n\f227 Go 0,0,0,0,4,1\r\n\f" MOVED, "0123456789"),
            TARE_END);
        assert_string_equal(user.text, "0123456789");
        assert_string_equal(script.text, "USER ada\r\nPASS secret\r\nTYPE I\r\nSIZE a b\r\n"
                                         "MDTM a b\r\nEPSV\r\nPASV\r\nRETR a b\r\nQUIT\r\n");
    }
}

TEST(a_cut_transfer_is_never_whole) {
    tare_slice whole = TARE_TEXT(LOGIN FACTS PORT MOVED);
    for (size_t size = 0; size < whole.size; size++) {
        assert_status(transfer((tare_ftp_request){0}, tare_slice_first(whole, size), "0123456789"),
                      TARE_ERROR_TIMEOUT);
    }
    assert_status(retrieve(LOGIN FACTS PORT MOVED, "012345678"), TARE_ERROR_TRUNCATED);
    assert_status(retrieve(LOGIN FACTS PORT MOVED, ""), TARE_ERROR_TIMEOUT);
    assert_status(retrieve(LOGIN FACTS PORT "150 x\r\n\f+!", "0123456789"), TARE_ERROR_TRUNCATED);
    assert_status(retrieve(LOGIN FACTS PORT "150 x\r\n\f+426 Disk\33\r\n", "0123456789"),
                  TARE_ERROR_REJECTED);
    assert_string_equal(tare_ftp_cause(client), "the transfer was cut: 426 Disk?");
}

TEST(only_the_same_file_is_resumed) {
    tare_ftp_request request = {.offset = 6, .version = TARE_TEXT("20300101000000/10")};
    assert_status(transfer(request, TARE_TEXT(LOGIN FACTS PORT "350 x\r\n\f" MOVED), "6789"),
                  TARE_END);
    assert_non_null(strstr(script.text, "REST 6\r\n"));
    assert_int_equal(agreed.offset, 6);
    assert_status(transfer(request, TARE_TEXT(LOGIN FACTS PORT "502 x\r\n\f" MOVED), "0123456789"),
                  TARE_END);
    assert_int_equal(agreed.offset, 0);
    assert_status(transfer(request, TARE_TEXT(LOGIN FACTS PORT "350 x\r\n\f" MOVED), "0123456789"),
                  TARE_ERROR_PROTOCOL);
    request.version = TARE_TEXT("20290101000000/10");
    assert_status(transfer(request, TARE_TEXT(LOGIN FACTS PORT MOVED), "0123456789"), TARE_END);
    assert_int_equal(agreed.offset, 0);
}

TEST(an_upload_is_done_when_the_server_says_so_after_its_end) {
    tare_ftp_request request = {.action = TARE_FTP_CONTINUE};
    assert_status(
        transfer(request, TARE_TEXT(LOGIN "213 4\r\n\f" PORT "150 x\r\n\f.226 x\r\n"), ""),
        TARE_END);
    assert_string_equal(script.uploaded_text, "upload");
    assert_true(agreed.offset == 4 && strstr(script.text, "APPE a b"));
    assert_status(
        transfer(request, TARE_TEXT(LOGIN "550 x\r\n\f" PORT "150 x\r\n\f.552 Full\r\n"), ""),
        TARE_ERROR_REJECTED);
    assert_true(agreed.offset == 0 && strstr(script.text, "STOR a b"));
    assert_status(transfer(request, TARE_TEXT(LOGIN "550 x\r\n\f" PORT "226 x\r\n"), ""),
                  TARE_ERROR_REJECTED);
}

TEST(no_text_adds_a_command_and_no_message_has_the_password) {
    assert_status(retrieve("220 x\r\n\f331 x\r\n\f530 Not secret\r\n", ""), TARE_ERROR_LOGIN);
    assert_string_equal(tare_ftp_cause(client), "the server refuses the login: 530");
    tare_ftp_request request = {.path = TARE_TEXT("a\r\nDELE b")};
    assert_status(tare_ftp_open(client, &request, &user.task, &user.stream), TARE_ERROR_ARGUMENT);
    assert_status(retrieve(LOGIN FACTS "229 (|||70000|)\r\n", ""), TARE_ERROR_PROTOCOL);
    assert_status(retrieve(LOGIN FACTS "229 (|||9|)\r\n\f150 x\r\n", ""), TARE_ERROR_REFUSED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pasv_goes_to_the_control_peer_whatever_it_names),
        cmocka_unit_test(a_cut_transfer_is_never_whole),
        cmocka_unit_test(only_the_same_file_is_resumed),
        cmocka_unit_test(an_upload_is_done_when_the_server_says_so_after_its_end),
        cmocka_unit_test(no_text_adds_a_command_and_no_message_has_the_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
