#include "testing.h"

#include "contract.h"
#include "grid_site.h"

#define LINK_STATUS 0x0b
#define LINK_TEST 0x49
/* Both points, which have no value. */
#define VALUES                         \
    "0a020100000000022801010000000002" \
    "00000000"

static tare_sim *sim;
static grid_site site;
static bool running;

static tare_layer *start(world *place, bool scarce) {
    (void)scarce;
    sim = place->sim;
    site = grid_dnp3(place->loop, &place->memory, tare_sim_address(0, CONTRACT_PORT), false);
    running = true;
    return NULL;
}

static bool at_rest(void) {
    return tare_sim_open_count(sim, 0) == running;
}

static void stop(void) {
    tare_dnp3_stop(site.outstation);
    running = false;
}

/* A newcomer has the link tested. */
static size_t drop_link_tests(char *reply, size_t size) {
    tare_writer kept = tare_writer_of(reply, size);
    tare_dnp3_frame frame;
    for (tare_slice input = tare_slice_of(reply, size); input.size;) {
        assert_ok(tare_dnp3_next(&input, &frame));
        if (frame.control != LINK_TEST) {
            tare_dnp3_write(&kept, &frame);
        }
    }
    return kept.size;
}

static void add(tare_writer *frames, uint8_t control, const char *hex) {
    bool asks = control & 0x80;
    tare_slice data = test_hex(hex);
    tare_dnp3_frame frame = {control, (uint8_t)data.size, asks ? 10 : 1, asks ? 1 : 10, {0}};
    tare_writer room = tare_writer_of(frame.data, sizeof frame.data);
    tare_write_bytes(&room, data);
    tare_dnp3_write(frames, &frame);
}

/* A read in two segments, whose response is in two fragments with a confirmation between. */
int main(void) {
    static uint8_t asked[200], answered[600];
    tare_writer request = tare_writer_of(asked, sizeof asked);
    tare_writer reply = tare_writer_of(answered, sizeof answered);
    add(&request, 0xc9, "");
    add(&reply, LINK_STATUS, "");
    add(&request, 0xc4, "40c1013c01063c01063c01063c01063c01063c01063c");
    add(&request, 0xc4, "8101063c01063c01063c01063c01063c01063c0106");
    add(&reply, 0x44,
        "c0a1819000" VALUES VALUES VALUES VALUES VALUES VALUES VALUES VALUES VALUES VALUES VALUES
        "0a02010000000002");
    add(&request, 0xc4, "c2c100");
    add(&reply, 0x44,
        "c142819000"
        "280101000000000200000000" VALUES);
    const contract subject = {.start = start,
                              .at_rest = at_rest,
                              .stop = stop,
                              .request = tare_written(&request),
                              .reply = tare_written(&reply),
                              .normalise = drop_link_tests,
                              .sole_peer = true};
    return contract_run(&subject);
}
