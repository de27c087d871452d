#include "testing.h"

#include "contract.h"
#include "grid_site.h"

#define START "680407000000"
#define INTERROGATION(cause) "6401" cause "00010000000014"
#define TEST_FRAME 0x43

static tare_sim *sim;
static grid_site site;
static bool running;

/* Only the first master hears of the initialisation, so one comes and goes here. */
static tare_layer *start(world *place, bool scarce) {
    static sim_client first;
    (void)scarce;
    sim = place->sim;
    site = grid_iec104(place->loop, &place->memory, tare_sim_address(0, CONTRACT_PORT));
    running = true;
    client_open(&first, place, CONTRACT_PORT, NULL);
    client_queue(&first, TARE_TEXT("\x68\4\7\0\0\0"));
    tare_sim_run(sim, TARE_MILLISECONDS(10));
    client_close(&first, true);
    tare_sim_run(sim, TARE_MILLISECONDS(10));
    return NULL;
}

static bool at_rest(void) {
    return tare_sim_open_count(sim, 0) == running;
}

static void stop(void) {
    tare_iec104_stop(site.station);
    running = false;
}

/* A newcomer has the link tested. */
static size_t drop_link_tests(char *reply, size_t size) {
    size_t kept = 0;
    tare_iec104_frame frame;
    for (tare_slice input = tare_slice_of(reply, size); input.size;) {
        const uint8_t *bytes = input.data;
        assert_ok(tare_iec104_next(&input, &frame));
        if (frame.format != TARE_IEC104_U || frame.function != TEST_FRAME) {
            memmove(reply + kept, bytes, 6 + frame.asdu.size);
            kept += 6 + frame.asdu.size;
        }
    }
    return kept;
}

/* An interrogation through the window of two frames, the longest ASDU to refuse, and a stop. */
int main(void) {
    char request[700], reply[800];
    snprintf(request, sizeof request,
             START "680e00000000" INTERROGATION("06") "680401000400"
                                                      "68fd02000800"
                                                      "7d010d000100%0486d"
                                                      "680413000000"
                                                      "680401000a00",
             0);
    snprintf(
        reply, sizeof reply,
        "68040b000000"
        "680e00000200" INTERROGATION("07") "680e02000200"
                                           "01011400010001000080"
                                           "681004000200"
                                           "0b0114000100020000000080"
                                           "680e06000200" INTERROGATION("0a") "68fd08000400"
                                                                              "7d016c000100%0486d"
                                                                              "680423000000",
        0);
    const contract subject = {.start = start,
                              .at_rest = at_rest,
                              .stop = stop,
                              .request = test_hex(request),
                              .reply = test_hex(reply),
                              .normalise = drop_link_tests,
                              .sole_peer = true};
    return contract_run(&subject);
}
