#include "testing.h"

#include "contract.h"
#include "http_site.h"
#include <string.h>
#include <tare/http2.h>
#include <tare/reader.h>

#define FIFTY "01234567890123456789012345678901234567890123456789"
#define LONG FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY
#define LAST_STREAM 11

static tare_http_server *server;

static tare_layer *start(world *place, bool scarce) {
    tare_http_config *config = site_reset();
    tare_http2_config least = {.connections = 2, .streams = 6, .buffer_size = 1280};
    config->exchanges = scarce ? 1 : 0;
    config->connections = scarce ? 6 : 0;
    config->exchange_size = scarce ? 1024 : 0;
    assert_ok(tare_http_start(place->loop, config, &place->memory, &server));
    assert_ok(tare_http2_start(server, scarce ? &least : NULL, &place->memory));
    assert_ok(tare_http_listen(server, "http://0.0.0.0:1000", NULL));
    return NULL;
}

static bool at_rest(void) {
    const tare_http_counters *counters = tare_http_count(server);
    return counters->connections.used == 0 && counters->exchanges.used == 0 && site.open == 0 &&
           tare_http2_count(server)->connections.used == 0;
}

static void stop(void) {
    tare_http_stop(server);
}

/* A line for each stream: the payloads of its frames, and a dot for its end. How the streams
 * interleave, where frames are cut and when windows open may all vary. */
static size_t normalise(char *reply, size_t size) {
    static uint8_t bytes[2048];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    for (uint32_t stream = 0; stream <= LAST_STREAM; stream += stream ? 2 : 1) {
        tare_reader frames = tare_reader_of(tare_slice_of(reply, size));
        for (size_t at = 0; at < size;) {
            uint32_t length = tare_read_be(&frames, 3);
            uint32_t type = tare_read_be(&frames, 1);
            uint32_t flags = tare_read_be(&frames, 1);
            uint32_t id = tare_read_be(&frames, 4);
            tare_slice payload = tare_read_bytes(&frames, length);
            if (id == stream && type != 4 && type != 8) {
                tare_write_bytes(&text, payload);
                tare_write_text(&text, flags & 1 ? "." : "");
            }
            at += 9 + length;
        }
        assert_ok(tare_reader_finish(&frames));
        tare_write_u8(&text, '\n');
    }
    memcpy(reply, bytes, text.size);
    return text.size;
}

int main(void) {
    /* clang-format off */
    const contract subject = {
        .start = start,
        .at_rest = at_rest,
        .stop = stop,
        .normalise = normalise,
        .request = TARE_TEXT(
            "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            "\0\0\6\4\0\0\0\0\0" "\0\2\0\0\0\0"
            /* RFC 7541 appendix C.4.1, with padding and a priority. */
            "\0\0\x19\1\x2d\0\0\0\1" "\2\0\0\0\0\x10"
            "\x82\x86\x84\x41\x8c\xf1\xe3\xc2\xe5\xf2\x3a\x6b\xa0\xab\x90\xf4\xff" "\0\0"
            "\0\0\x17\1\1\0\0\0\3" "\x82\x86\xbe\4\x12/cookie?name=login"
            "\0\0\x19\x09\4\0\0\0\3" "\x60\3x=1" "\x0f\x11\x11y=2; login=abc; z"
            "\0\0\x10\1\4\0\0\0\5" "\x83\x86\xbf\4\5/echo" "\x0f\x0d\3" "300"
            "\0\0\x08\6\0\0\0\0\0" "8 bytes!"
            "\0\1\x2e\0\x09\0\0\0\5" "\1" LONG "\0"
            "\0\0\x18\1\4\0\0\0\7" "\x83\x86\xbf\4\x13/header?name=absent"
            "\0\0\3\0\0\0\0\0\7" "abc"
            "\0\0\x0b\1\5\0\0\0\7" "\0\7x-other\1" "1"
            "\0\0\x09\1\5\0\0\0\x09" "\2\4HEAD\x86\x84\xbf"
            "\0\0\x0b\1\5\0\0\0\x0b" "\x82\x86\xbf\4\6/chunk"
            "\0\0\x08\7\0\0\0\0\0" "\0\0\0\0\0\0\0\0"),
        .reply = TARE_TEXT(
            "8 bytes!." "\0\0\0\x0b\0\0\0\0" "\n"
            "\x88\x0f\x0d\1" "4" "root.\n"
            "\x88\x0f\x0d\1" "3" "abc.\n"
            "\x88\x0f\x0d\3" "300" LONG ".\n"
            "\x88\x0f\x0d\1" "6" "unkept.\n"
            "\x88\x0f\x0d\1" "4" ".\n"
            "\x88" "piece" "\0\5x-sum\2" "42" ".\n")};
    /* clang-format on */
    return contract_run(&subject);
}
