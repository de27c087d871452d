/* The input as the slots' records and as requests. Nothing is signed, so nothing is installed. */
#include "one_peer.h"

#include "../../src/core/endian.h"
#include <tare/encoding.h>
#include <tare/update.h>

#define RECORD_SIZE 328

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[ONE_PEER_SIZE + TARE_UPDATE_SIZE(512) + TARE_HTTP_SIZE(1, 1, 1024)];
    static uint8_t medium[4 * 4096];
    tare_slice input = tare_slice_of(data, size);
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sim *sim = one_peer_world(&memory, size);
    tare_ram_block ram;
    memset(medium, 0xff, sizeof medium);
    if (tare_slice_starts_with(input, TARE_TEXT("TareSlot")) && size >= RECORD_SIZE) {
        memcpy(medium, data, RECORD_SIZE);
        tare_store_le32(medium + RECORD_SIZE - 4,
                        tare_crc32(0, tare_slice_of(data, RECORD_SIZE - 4)));
        input = tare_slice_after(input, RECORD_SIZE);
    }
    tare_update_config config = {.device =
                                     tare_ram_block_init(&ram, tare_span_of(medium, sizeof medium)),
                                 .public_key = {9},
                                 .buffer_size = 512};
    tare_update *update;
    tare_http_server *server;
    one_peer peer;
    require(tare_update_start(tare_sim_loop(sim, 0), &config, &memory, &update) == TARE_OK);
    tare_http_route route = {NULL, NULL, tare_update_serve, update};
    tare_http_config http = {.routes = &route,
                             .route_count = 1,
                             .connections = 1,
                             .exchanges = 1,
                             .exchange_size = 1024};
    require(tare_http_start(tare_sim_loop(sim, 0), &http, &memory, &server) == TARE_OK &&
            tare_http_listen(server, "http://0.0.0.0:80", NULL) == TARE_OK);
    one_peer_send(&peer, sim, 80, input);
    tare_http_stop(server);
    tare_update_state state;
    require(tare_update_describe(update, &state) != TARE_OK || state.installed == 0);
    require(tare_update_stop(update) == TARE_OK);
    return 0;
}
