/* The first byte chooses: raw bytes for the adapter, or for the client as its server's, or records
 * that each become a message in a session. The bytes also go through the readers that only a client
 * and the decoder use. */
#include "one_peer.h"

#include "enip_site.h"
#include <tare/enip_client.h>
#include <tare/reader.h>

static void write_header(tare_writer *frames, uint32_t command, size_t size) {
    tare_write_le(frames, (uint32_t)size << 16 | command, 4);
    tare_write_le64(frames, 1);
    tare_write_bytes(frames, TARE_TEXT("\0\0\0\0\0\0\0\0\0\0\0\0"));
}

/* A record is a sequence number, which is zero for no connection, and a message after its size. */
static void write_session(tare_writer *frames, tare_reader records) {
    write_header(frames, TARE_ENIP_REGISTER_SESSION, 4);
    tare_write_le(frames, 1, 4);
    while (records.rest.size) {
        uint8_t sequence = tare_read_u8(&records);
        tare_slice message = tare_read_prefixed(&records, 1);
        write_header(frames, sequence ? TARE_ENIP_SEND_UNIT_DATA : TARE_ENIP_SEND_RR_DATA,
                     message.size + (sequence ? 22 : 16));
        tare_write_bytes(frames, sequence ? TARE_TEXT("\0\0\0\0\0\0\2\0\xa1\0\4\0\1\0\0\0\xb1\0")
                                          : TARE_TEXT("\0\0\0\0\0\0\2\0\0\0\0\0\xb2\0"));
        tare_write_le(frames, (uint32_t)message.size + (sequence ? 2 : 0), 2);
        if (sequence) {
            tare_write_le(frames, sequence, 2);
        }
        tare_write_bytes(frames, message);
    }
}

static void try_client(tare_sim *sim, tare_memory *memory, tare_slice input) {
    tare_address address = tare_sim_address(0, TARE_ENIP_PORT);
    tare_enip_client_config config = {.host = TARE_TEXT("10.0.0.1")};
    tare_enip_client *client = NULL;
    tare_listener *listener;
    tare_enip_call call = {0};
    tare_cip_reply reply;
    one_peer server = {.unsent = input};
    tare_task_init(&server.task, tare_loop_scheduler(tare_sim_loop(sim, 0)), one_peer_run);
    require(!tare_listen(tare_sim_loop(sim, 0), &address, NULL, &listener) &&
            !tare_enip_client_start(tare_sim_loop(sim, 1), &config, memory, &client) &&
            !tare_enip_send(client, &call, &(tare_cip_request){.service = TARE_CIP_GET}, NULL));
    tare_sim_run(sim, TARE_MILLISECONDS(1));
    require(!tare_listener_accept(listener, &server.task, &server.stream));
    tare_task_wake(&server.task);
    tare_sim_run(sim, TARE_SECONDS(11));
    require(tare_enip_result(&call, &reply) != TARE_AGAIN);
    tare_enip_client_stop(client);
    require(tare_sim_open_count(sim, 1) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[ONE_PEER_SIZE + ENIP_SITE_SIZE + TARE_ENIP_CLIENT_SIZE];
    static uint8_t framed[8192];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sim *sim = one_peer_world(&memory, size);
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    tare_writer frames = tare_writer_of(framed, sizeof framed);
    unsigned kind = size ? data[0] % 3U : 0;
    tare_enip_identity identity;
    tare_enip_items items;
    tare_address address;
    require(tare_enip_parse_listing(input, &identity, &address) || identity.name.size < size);
    require(tare_enip_parse_io(input, &items) || items.message.size < size);
    if (kind == 1) {
        try_client(sim, &memory, input);
        return 0;
    }
    one_peer peer;
    enip_site site = enip_site_start(tare_sim_loop(sim, 0), &memory, tare_sim_address(0, 1000), 2);
    write_session(&frames, tare_reader_of(input));
    one_peer_send(&peer, sim, 1000, kind ? tare_written(&frames) : input);
    tare_enip_stop(site.adapter);
    require(tare_sim_open_count(sim, 0) == 0 && !tare_enip_count(site.adapter)->connections.used);
    return 0;
}
