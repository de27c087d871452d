/* Whatever comes, the application sees only valid names, and every answer is well formed. The input
 * is records: a byte that chooses the destination, and a frame's data after its size. */
#include "fuzzing.h"

#include "dcp_site.h"
#include <tare/reader.h>

static bool set(const tare_dcp_event *event, void *user) {
    (void)user;
    require(tare_dcp_is_name(event->name));
    return event->permanent;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_reader input = tare_reader_of(tare_slice_of(data, size));
    site_start(set);
    for (size_t i = 0; input.rest.size && i < 16; i++) {
        uint8_t way = tare_read_u8(&input);
        site_send(way & 1 ? TO_ALL : TO_DEVICE, way & 2, tare_read_prefixed(&input, 1));
        for (tare_slice reply = site_await(1U + way / 4); reply.size; reply = site_await(0)) {
            tare_dcp_frame frame;
            tare_dcp_block block;
            tare_status status = tare_dcp_parse(reply, &frame);
            while (status == TARE_OK) {
                status = tare_dcp_next_block(&frame, &block);
            }
            require(status == TARE_END && frame.type != TARE_DCP_REQUEST);
        }
    }
    tare_dcp_stop(device);
    return 0;
}
