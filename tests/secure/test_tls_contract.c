/* HTTP over TLS keeps the contract of a server on a stream. */
#include "testing.h"

#include "contract.h"
#include "http_site.h"
#include "tls_pair.h"

#define FIFTY "01234567890123456789012345678901234567890123456789"
#define LONG FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY

static tare_http_server *server;

static tare_layer *start(world *place, bool scarce) {
    tare_http_config *config = site_reset();
    int64_t clock = tare_sim_network(place->sim)->wall_clock;
    config->exchanges = scarce ? 1 : 0;
    config->connections = scarce ? 6 : 0;
    pair_prepare(place);
    tare_sim_network(place->sim)->wall_clock = clock;
    pair.trust.ignore_dates = true;
    pair.server_config.connections = 6;
    pair_start(place);
    tare_tls_use_tickets(pair.server, 0);
    assert_ok(tare_http_start(place->loop, config, &place->memory, &server));
    assert_ok(tare_http_listen(server, "https://0.0.0.0:1000", tare_tls_layer(pair.server)));
    return tare_tls_layer(pair.client);
}

static bool at_rest(void) {
    const tare_tls_counters *counters = tare_tls_count(pair.server);
    return counters->connections.used + counters->handshakes.used + counters->large_buffers.used ==
               0 &&
           tare_http_count(server)->connections.used == 0 && site.open == 0;
}

static void stop(void) {
    tare_http_stop(server);
    tare_tls_stop(pair.server);
}

int main(void) {
    const contract subject = {
        .start = start,
        .at_rest = at_rest,
        .stop = stop,
        .stride = test_rounds(13, 1),
        .request = TARE_TEXT("POST /echo HTTP/1.1\r\nHost: h\r\nContent-Length: 600\r\n\r\n" LONG
                             "GET /chunk HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n"),
        .reply =
            TARE_TEXT("HTTP/1.1 200 OK\r\nContent-Length: 600\r\n\r\n" LONG
                      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
                      "0005\r\npiece\r\n0\r\nX-Sum: 42\r\n\r\n")};
    return contract_run(&subject);
}
