#include "testing.h"

#include "contract.h"
#include "opcua_site.h"

static tare_opcua_server *server;

static tare_layer *start(world *place, bool scarce) {
    tare_opcua_config config = {.allow_none = true,
                                .anonymous = TARE_OPCUA_ANONYMOUS_WRITES,
                                .sessions = 1,
                                .message_size = scarce ? 8192 : 0,
                                .items = scarce};
    assert_ok(site_start(place->loop, &config, CONTRACT_PORT, &place->memory, &server));
    return NULL;
}

static bool at_rest(void) {
    return !tare_opcua_count(server)->connections.used && !tare_opcua_count(server)->sessions.used;
}

static void stop(void) {
    tare_opcua_stop(server);
}

/* The size of a message is all that differs between the two servers. */
static size_t without_limits(char *reply, size_t size) {
    memset(reply + 20, 0, 8);
    return size;
}

/* Clients that run at once would share a session's token here, so the script opens no session:
 * discovery in two chunks with a renewal between them, an aborted request, and a refused one. */
int main(void) {
    static uint8_t request[1024];
    static uint8_t reply[1024];
    opcua_peer client = opcua_peer_of(request, sizeof request);
    opcua_hello(&client, 8192);
    opcua_open(&client, false, 600000);
    opcua_begin(&client, "MSGC");
    opcua_header(&client, 422);
    opcua_open(&client, true, 600000);
    client.token++;
    opcua_begin(&client, "MSGF");
    opcua_put(&client, "---");
    opcua_begin(&client, "MSGC");
    opcua_put(&client, "z");
    opcua_begin(&client, "MSGA");
    opcua_request(&client, READ);
    opcua_begin(&client, "CLOF");

    opcua_peer said = opcua_peer_of(reply, sizeof reply);
    tare_write_text(&said.out, "ACKF");
    opcua_put(&said, "zzuuzz", 8192, 8192);
    for (unsigned token = 1; token <= 2; token++) {
        opcua_begin(&said, "OPNF");
        opcua_put(&said, "nzzuzzz zuuzzuz", 449, 446, 0x07070707, token, 600000);
    }
    said.token++;
    opcua_begin(&said, "MSGF");
    opcua_put(&said, "nzzuzzz u ssbsz--us", 425, 422, 1, "urn:tare:server", "urn:tare", 2, "Tare",
              1, "opc.tcp://outside.example:14840");
    opcua_begin(&said, "MSGF");
    opcua_put(&said, "nzzuuzz", 397, READ, 0x80250000);
    return contract_run(&(contract){start, at_rest, stop, tare_written(&client.out),
                                    tare_written(&said.out), without_limits, 3, false});
}
