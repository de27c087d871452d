#include "contract.h"
#include "testing.h"
#include "tls_pair.h"

#include <tare/nts.h>

#define AGREED "\x80\1\0\2\0\0\x80\4\0\2\0\17"
#define EIGHT(text) text text text text text text text text

static tare_nts_server *server;
static tare_ntp_server *time_server;

static tare_layer *start(world *place, bool scarce) {
    tare_address address = tare_sim_address(0, CONTRACT_PORT), ntp = tare_sim_address(0, 123);
    pair_prepare(place);
    pair.server_config.protocols = pair.client_config.protocols = TARE_NTS_PROTOCOL;
    pair.server_config.algorithms = pair.client_config.algorithms = &tare_tls_compact_algorithms;
    pair.trust.ignore_dates = true;
    pair_start(place);
    tare_nts_server_config config = {tare_tls_layer(pair.server), scarce ? 1 : 4,
                                     .timeout_ms = 60000};
    assert_ok(tare_nts_server_start(place->loop, &config, &address, &place->memory, &server));
    assert_ok(tare_ntp_server_start(place->loop, &(tare_ntp_server_config){.nts = server}, &ntp,
                                    &place->memory, &time_server));
    return tare_tls_layer(pair.client);
}

static bool at_rest(void) {
    return tare_nts_server_count(server)->connections.used == 0 &&
           tare_tls_count(pair.server)->connections.used == 0;
}

static void stop(void) {
    tare_ntp_server_stop(time_server);
    tare_nts_server_stop(server);
    tare_tls_stop(pair.server);
}

static size_t without_cookies(char *reply, size_t size) {
    for (size_t at = 22; at < 22 + 8 * 4 && at + 100 <= size; at += 4) {
        size -= 100;
        memmove(reply + at, reply + at + 100, size - at);
    }
    return size;
}

int main(void) {
    return contract_run(
        &(contract){start, at_rest, stop, TARE_TEXT(AGREED "\x80\0\0\0"),
                    TARE_TEXT(AGREED "\x80\7\0\2\0\173" EIGHT("\0\5\0\144") "\x80\0\0\0"),
                    .normalise = without_cookies});
}
