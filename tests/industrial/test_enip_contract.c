#include "testing.h"

#include "contract.h"
#include "enip_site.h"

#define TAIL "00000000010203040506070800000000"
#define ITEMS "000000000000020000000000b200"

static enip_site site;

/* With one slot, every session has the same handle. */
static tare_layer *start(world *place, bool scarce) {
    (void)scarce;
    site = enip_site_start(place->loop, &place->memory, tare_sim_address(0, CONTRACT_PORT), 1);
    return NULL;
}

static bool at_rest(void) {
    const tare_enip_counters *counters = tare_enip_count(site.adapter);
    return !counters->sessions.used && !counters->connections.used;
}

static void stop(void) {
    tare_enip_stop(site.adapter);
}

int main(void) {
    char reply[2048];
    snprintf(reply, sizeof reply,
             "6500040001000000" TAIL "01000000"
             "6f00140001000000" TAIL ITEMS "040090000000"
             "6f00080201000000" TAIL ITEMS "f8018e000000%0992d0000c03f",
             0);
    const contract subject = {
        .start = start,
        .at_rest = at_rest,
        .stop = stop,
        .request = test_hex("6500040000000000" TAIL "01000000"
                            "6f001b0001000000" TAIL ITEMS "0b001003200424963003050001"
                            "6f00180001000000" TAIL ITEMS "08000e03200424973003"
                            "6600000001000000" TAIL),
        .reply = test_hex(reply)};
    return contract_run(&subject);
}
