#include "testing.h"

#include "contract.h"
#include "http_site.h"

#define FIFTY "01234567890123456789012345678901234567890123456789"
#define LONG FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY

static tare_http_server *server;

static tare_layer *start(world *place, bool scarce) {
    tare_http_config *config = site_reset();
    config->exchanges = scarce ? 1 : 0;
    config->connections = scarce ? 6 : 0;
    config->exchange_size = scarce ? 1024 : 0;
    assert_ok(tare_http_start(place->loop, config, &place->memory, &server));
    assert_ok(tare_http_listen(server, "http://0.0.0.0:1000", NULL));
    return NULL;
}

static bool at_rest(void) {
    const tare_http_counters *counters = tare_http_count(server);
    return counters->connections.used == 0 && counters->exchanges.used == 0 && site.open == 0;
}

static void stop(void) {
    tare_http_stop(server);
}

int main(void) {
    const contract subject = {
        .start = start,
        .at_rest = at_rest,
        .stop = stop,
        .request = TARE_TEXT(
            "\r\nGET /items/a%20b/c/../d HTTP/1.1\r\nHost: h\r\nUser-Agent: " FIFTY "\r\n\r\n"
            "GET /cookie?name=login HTTP/1.1\r\nhOST:h \r\nCookie: x=" FIFTY
            "; login=abc; y=1\r\n\r\n"
            "POST /echo HTTP/1.1\r\nHost: h\r\nContent-Length: 300\r\n\r\n" LONG
            "POST /trailer?name=x-sum HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n"
            "3;a=b\r\nabc\r\n00A\r\n0123456789\r\n0\r\nX-Other: 1\r\nX-Sum: 13\r\n\r\n"
            "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 5\r\n\r\nGET /\r\n"
            "HEAD / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n"
            "GET /chunk HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n"),
        .reply =
            TARE_TEXT("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\na b|d"
                      "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc"
                      "HTTP/1.1 200 OK\r\nContent-Length: 300\r\n\r\n" LONG
                      "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n13"
                      "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nignored"
                      "HTTP/1.1 200 OK\r\nContent-Length: 4\r\nConnection: keep-alive\r\n\r\n"
                      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
                      "0005\r\npiece\r\n0\r\nX-Sum: 42\r\n\r\n")};
    return contract_run(&subject);
}
