/* MMS. The first byte chooses: raw bytes for the server, PDUs for it within an association, or a
 * server's bytes for the client, whose request the same byte chooses. */
#include "one_peer.h"

#include "substation_site.h"
#include <tare/encoding.h>
#include <tare/mms_client.h>

enum { PORT = 102 };

/* Goes into a structure, and does not come back for what follows it. */
static void walk(tare_slice bytes) {
    for (tare_reader reader = tare_reader_of(bytes); reader.rest.size;) {
        tare_mms_data data;
        tare_mms_read_data(&reader, &data);
        require(data.bytes.size < bytes.size && data.bits <= 8 * data.bytes.size);
        if (data.type == TARE_MMS_ARRAY || data.type == TARE_MMS_STRUCTURE) {
            reader = tare_reader_of(data.bytes);
        }
    }
}

/* Each record, of a length byte and that many more, becomes a PDU in a packet of its own. */
static void wrap_records(tare_writer *wire, tare_slice input) {
    tare_hex_decode(wire, TARE_TEXT(MMS_CONNECT_HEX MMS_ASSOCIATE_HEX));
    while (input.size) {
        tare_slice pdu = tare_slice_first(tare_slice_after(input, 1), input.data[0]);
        uint32_t size = (uint32_t)pdu.size;
        tare_write_be(wire, 0x03000000 + 26 + size, 4);
        tare_write_bytes(wire, TARE_TEXT("\2\xf0\x80\1\0\1\0"));
        tare_write_be(wire, 0x61820000 + 11 + size, 4);
        tare_write_be(wire, 0x30820000 + 7 + size, 4);
        tare_write_bytes(wire, TARE_TEXT("\2\1\3"));
        tare_write_be(wire, 0xa0820000 + size, 4);
        tare_write_bytes(wire, pdu);
        input = tare_slice_after(input, 1 + pdu.size);
    }
}

static void try_server(tare_sim *sim, tare_memory *memory, tare_slice input) {
    tare_loop *loop = tare_sim_loop(sim, 0);
    tare_points *points = substation_points(loop, memory);
    tare_mms_server *server = substation_server(loop, memory, points, tare_sim_address(0, PORT), 2);
    one_peer peer;
    tare_sample lock, tap;
    one_peer_send(&peer, sim, PORT, input);
    tare_points_get(points, LOCK, &lock);
    tare_points_get(points, TAP, &tap);
    require(!lock.has_value && tap.value.as.integer <= 9);
    tare_mms_server_stop(server);
}

static void try_client(tare_sim *sim, tare_memory *memory, int what, tare_slice input) {
    tare_address address = tare_sim_address(1, PORT);
    tare_mms_client_config config = {.host = TARE_TEXT("10.0.0.2"), .pdu_size = 512};
    tare_mms_client *client;
    tare_listener *listener;
    tare_mms_reply reply;
    one_peer peer = {.unsent = input};
    tare_task_init(&peer.task, tare_loop_scheduler(tare_sim_loop(sim, 1)), one_peer_run);
    require(!tare_listen(tare_sim_loop(sim, 1), &address, NULL, &listener));
    require(!tare_mms_client_start(tare_sim_loop(sim, 0), &config, memory, &client));
    require(!tare_mms_ask(client, what, TARE_TEXT("D"), TARE_TEXT("G"), NULL));
    tare_sim_run(sim, TARE_SECONDS(1));
    require(!tare_listener_accept(listener, &peer.task, &peer.stream));
    tare_task_wake(&peer.task);
    tare_sim_run(sim, TARE_SECONDS(100));
    tare_status status = tare_mms_result(client, &reply);
    require(status != TARE_AGAIN);
    if (status == TARE_OK) {
        walk(reply.body);
    }
    tare_mms_client_stop(client);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[ONE_PEER_SIZE + SUBSTATION_SIZE], wrapped[8192];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sim *sim = one_peer_world(&memory, size);
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    tare_writer wire = tare_writer_of(wrapped, sizeof wrapped);
    int kind = size ? data[0] % 8 : 0;
    if (kind == 1) {
        wrap_records(&wire, input);
        input = tare_written(&wire);
    }
    if (kind < 2) {
        try_server(sim, &memory, input);
    } else {
        try_client(sim, &memory, kind - 2, input);
    }
    require(tare_sim_open_count(sim, 0) == 0);
    return 0;
}
