#include "contract.h"
#include "testing.h"

#include <tare/dns_server.h>

#define QUERY "\0\25\0\7\0\0\0\1\0\0\0\0\0\0\1a\1b\0\0\1\0\1"
#define REPLY "\0\45\0\7\x84\0\0\1\0\1\0\0\0\0\1a\1b\0\0\1\0\1\xc0\14\0\1\0\1\0\0\0\74\0\4\1\2\3\4"

static tare_dns_server *server;

static tare_layer *start(world *place, bool scarce) {
    static const tare_dns_record record = {"a.b", .address = {{1, 2, 3, 4}, .family = TARE_IPV4}};
    tare_dns_server_config config = {
        .zone = {.records = &record, .count = 1}, .connections = 8, .reply_size = scarce ? 512 : 0};
    tare_address address = tare_sim_address(0, CONTRACT_PORT);
    assert_ok(tare_dns_server_start(place->loop, &config, &address, &place->memory, &server));
    return NULL;
}

static bool at_rest(void) {
    return tare_dns_server_count(server)->connections.used == 0;
}

static void stop(void) {
    tare_dns_server_stop(server);
}

int main(void) {
    /* An empty message ends the conversation. */
    return contract_run(&(contract){start, at_rest, stop, TARE_TEXT(QUERY QUERY "\0\0"),
                                    .reply = TARE_TEXT(REPLY REPLY)});
}
