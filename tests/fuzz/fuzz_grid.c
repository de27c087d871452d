/* IEC 104 and DNP3. The first byte chooses: raw bytes for either, or for DNP3 records that each
 * become a frame with the right CRCs. The bytes also go through the FT1.2 codec and back. */
#include "one_peer.h"

#include "grid_site.h"

static void check_ft12(tare_slice input, size_t address_size) {
    tare_ft12_frame frame;
    tare_slice before = input;
    for (tare_status status; (status = tare_ft12_next(&input, address_size, &frame)) != TARE_AGAIN;
         before = input) {
        uint8_t bytes[261];
        tare_writer again = tare_writer_of(bytes, sizeof bytes);
        require(input.size < before.size);
        if (status == TARE_OK && frame.asdu.size) {
            tare_ft12_write(&again, address_size, &frame);
            require(tare_slice_equal(tare_written(&again),
                                     tare_slice_first(before, before.size - input.size)));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[ONE_PEER_SIZE + GRID_SIZE];
    static uint8_t framed[8192];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sim *sim = one_peer_world(&memory, size);
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    tare_writer frames = tare_writer_of(framed, sizeof framed);
    tare_address address = tare_sim_address(0, 1000);
    unsigned kind = size ? data[0] % 4U : 0;
    check_ft12(input, size % 3);
    grid_site site = kind ? grid_dnp3(tare_sim_loop(sim, 0), &memory, address, kind == 3)
                          : grid_iec104(tare_sim_loop(sim, 0), &memory, address);
    while (kind > 1 && input.size) {
        tare_slice record = tare_slice_first(tare_slice_after(input, 1), input.data[0] % 251U);
        tare_dnp3_frame frame = {0xc4, (uint8_t)record.size, 10, 1, {0}};
        memcpy(frame.data, record.data, record.size);
        tare_dnp3_write(&frames, &frame);
        input = tare_slice_after(input, 1 + record.size);
    }
    one_peer peer;
    one_peer_send(&peer, sim, 1000, kind > 1 ? tare_written(&frames) : input);
    kind ? tare_dnp3_stop(site.outstation) : tare_iec104_stop(site.station);
    require(tare_sim_open_count(sim, 0) == 0);
    return 0;
}
