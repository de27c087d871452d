/* Whatever a server says, FTP, SMTP and DNC come to a result and hold nothing afterwards. The input
 * is a byte that chooses the client, a line for the user to send, and the server's replies. */
#include "fuzzing.h"

#include "scripted_server.h"
#include <tare/dnc.h>
#include <tare/ftp.h>
#include <tare/smtp.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    tare_slice content = tare_slice_first(tare_slice_split(&input, '\f'), 2000);
    unsigned kind = size ? data[0] % 8U : 0;
    tare_loop *loop = script_start(size, input, kind == 0 || kind > 2 ? content : TARE_TEXT(""));
    tare_task *owner = user_start(kind == 1 || kind == 2 || kind > 4 ? "" : NULL);
    user.unsent = content;
    if (kind <= TARE_FTP_NAMES) {
        tare_ftp_client *client;
        tare_ftp_request request = {(uint8_t)kind, TARE_TEXT("a"), size % 4, TARE_TEXT("1/4")};
        require(!tare_ftp_start(loop, &(tare_ftp_config){.host = TARE_TEXT(SCRIPTED_HOST)},
                                &script.memory, &client));
        require(!tare_ftp_open(client, &request, owner, &user.stream));
    } else if (kind < 7) {
        static const tare_slice to[] = {{(const uint8_t *)"a@b", 3}, {(const uint8_t *)"c@d", 3}};
        tare_smtp_client *client;
        tare_smtp_config config = {.host = TARE_TEXT(SCRIPTED_HOST),
                                   .port = SCRIPTED_PORT,
                                   .user_name = tare_text(kind == 6 ? "ada" : NULL),
                                   .allow_plain = true};
        tare_mail mail = {to[0], to, 2, content, kind == 6};
        require(!tare_smtp_start(loop, &config, &script.memory, &client));
        if (tare_smtp_send(client, &mail, owner, &user.stream) != TARE_OK) {
            mail.subject.size = 0;
            require(!tare_smtp_send(client, &mail, owner, &user.stream));
        }
    } else {
        tare_dnc *sender;
        tare_dnc_config config = {.host = TARE_TEXT(SCRIPTED_HOST),
                                  .port = SCRIPTED_PORT,
                                  .line_end = size % 4,
                                  .trailer = (uint16_t)(size % 5),
                                  .hold_limit_ms = 1000};
        require(!tare_dnc_start(loop, &config, &script.memory, &sender));
        require(!tare_dnc_send(sender, owner, &user.stream));
    }
    user_finish();
    return 0;
}
