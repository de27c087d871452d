/* Whatever comes, every datagram in return is well framed. The input is records: BVLC's function,
 * and the rest after its length. */
#include "fuzzing.h"

#include "bacnet_site.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_reader input = tare_reader_of(tare_slice_of(data, size));
    tare_bacnet_frame frame;
    site_start();
    for (size_t i = 0; input.rest.size && i < 16; i++) {
        uint8_t function = tare_read_u8(&input);
        site_send(function & 15, tare_read_prefixed(&input, 1));
        for (tare_slice reply = site_await(1 + (function >> 4) * 500U); reply.size;
             reply = site_await(0)) {
            require(tare_bacnet_parse(reply, &frame) == TARE_OK && frame.payload.size <= 1476);
        }
    }
    tare_bacnet_stop(device);
    require(tare_sim_open_count(sim, 0) == 0);
    return 0;
}
