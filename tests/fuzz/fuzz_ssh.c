/* The first byte says where the rest goes: to the wire, into messages at some stage of a
 * connection, to a channel's handler, or to the readers of key files. Afterwards everything has
 * been given back, and all that the server sent was well sealed. */
#include "fuzzing.h"

#include "../support/ssh_site.h"

enum { WIRE = SITE_OPEN + 1, TERMINAL, SCRIPT, SFTP, SCP_SINK, SCP_SOURCE, KEY_FILES, MODES };

static void as_key_files(tare_slice input) {
    static tare_private_key key;
    static uint8_t text[8192], scratch[2 * sizeof text];
    tare_slice option;
    if (tare_ssh_check_key_line(input, &option) == TARE_ERROR_UNSUPPORTED) {
        require(option.data >= input.data && option.data + option.size <= input.data + input.size);
    }
    tare_writer file = tare_writer_of(text, sizeof text);
    tare_x509_write_pem(&file, "OPENSSH PRIVATE KEY", input);
    if (tare_ssh_key_load(&key, tare_written(&file), tare_span_of(scratch, 2 * file.size)) ==
        TARE_OK) {
        require(key.key.public_key.size >= 32);
    }
}

static void drain(ssh_client *client) {
    while (ssh_client_next(client)) {
    }
    require(client->peer.out.status != TARE_ERROR_AUTHENTICATION);
}

static void to_handler(ssh_client *client, int mode, tare_slice input) {
    static const char *const requests[][2] = {{"shell"},
                                              {"shell"},
                                              {"subsystem", "sftp"},
                                              {"exec", "scp -rpt ."},
                                              {"exec", "scp -rpf /"}};
    if (mode == TERMINAL) {
        peer_send(&client->peer, TARE_TEXT("\x62\0\0\0\0\0\0\0\7pty-req\0\0\0\0\0\0\0\0\x14"));
    }
    peer_request(&client->peer, requests[mode - TERMINAL][0], requests[mode - TERMINAL][1]);
    for (; input.size; input = tare_slice_after(input, 200)) {
        peer_data(&client->peer, tare_slice_first(input, 200));
        drain(client);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[1 << 19];
    static ssh_site site;
    static ssh_client client;
    tare_memory memory = TARE_MEMORY(bytes);
    tare_slice input = tare_slice_first(tare_slice_after(tare_slice_of(data, size), 1), 4000);
    int mode = size ? data[0] % MODES : 0;
    tare_sim *sim;
    if (mode == KEY_FILES) {
        as_key_files(input);
        return 0;
    }
    require(tare_sim_start(&(tare_sim_config){.connections = 4}, &memory, &sim) == TARE_OK);
    site_prepare(&site, sim, &memory, true);
    site_listen(&site, &memory);
    ssh_client_reach(&client, &site,
                     mode == WIRE  ? SITE_CONNECTED
                     : mode < WIRE ? mode
                                   : SITE_OPEN);
    if (mode > WIRE) {
        to_handler(&client, mode, input);
    } else if (mode == WIRE) {
        client.peer.out.size = 0;
        tare_write_bytes(&client.peer.out, input);
    }
    for (tare_reader messages = tare_reader_of(input); mode < WIRE && messages.rest.size;) {
        tare_slice payload = tare_read_prefixed(&messages, 2);
        if (payload.size) {
            peer_send(&client.peer, payload);
        }
    }
    tare_task_wake(&client.task);
    tare_sim_run(sim, TARE_SECONDS(1));
    ssh_client_close(&client);
    tare_sim_run(sim, TARE_SECONDS(200));
    require(site_at_rest(&site));
    require(mode >= SITE_SERVICE || tare_ssh_count(site.server)->channels.peak == 0);
    return 0;
}
