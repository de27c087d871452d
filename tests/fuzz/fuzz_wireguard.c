/* Steps of an action byte and a string after its length, on a tunnel that is up. The string is a
 * message from a stranger, a change to a real one, a packet for the tunnel, or what a peer with the
 * right keys has sealed. */
#include "fuzzing.h"

#include "secure/wireguard/wireguard_tunnel.h"
#include "wireguard_rig.h"
#include <tare/reader.h>

static void seal_as_device(recorded *message, uint8_t counter, tare_slice text) {
    const wg_session *session = &rig.of[1].tunnel->peers[0].current;
    uint8_t nonce[12] = {[4] = counter, [5] = counter >> 4}, *sealed = message->bytes + 16;
    tare_aead aead;
    tare_store_le32(message->bytes, WG_DATA);
    tare_store_le32(message->bytes + 4, session->peer_index);
    memcpy(message->bytes + 8, nonce + 4, 8);
    message->size = 32 + text.size;
    require(tare_aead_init(&aead, &tare_chacha20_poly1305, tare_slice_of(session->sending, 32)) ==
                TARE_OK &&
            tare_aead_seal(&aead, nonce, TARE_TEXT(""), text, sealed, sealed + text.size) ==
                TARE_OK);
}

static void act(tare_endpoint *stranger, uint8_t action, tare_slice text) {
    uint32_t host = action >> 3 & 1;
    recorded message = rig.of[!host].last[1 + (action >> 4 & 3)];
    if (action % 8 == 0) {
        rig.of[host].mute = action >> 7;
        tare_sim_run(rig.sim, TARE_SECONDS(text.size));
    } else if (action % 8 == 1 && text.size) {
        record(&rig.of[host].outgoing, text);
        tare_task_wake(rig.of[host].inside.owner);
    } else if (action % 8 == 2) {
        seal_as_device(&message, action, text);
        require(rig_inject(stranger, 0, tare_slice_of(message.bytes, message.size)));
    } else if (action % 8 == 3) {
        require(rig_inject(stranger, host, text));
    } else {
        for (size_t i = 0; i < text.size; i++) {
            message.bytes[i] ^= text.data[i];
        }
        for (unsigned copies = action % 8 - 3; action % 8 > 3 && copies; copies--) {
            require(rig_inject(stranger, host, tare_slice_of(message.bytes, message.size)));
        }
    }
}

/* The tunnel is brought up once, and put back for each input. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t fresh[sizeof rig];
    static tare_endpoint *stranger;
    if (!stranger) {
        tare_address address = tare_sim_address(HOSTS, 9);
        require(rig_prepare(1) && rig_start(0) == TARE_OK && rig_start(1) == TARE_OK &&
                tare_endpoint_open(tare_sim_loop(rig.sim, HOSTS), &address, NULL, &stranger) ==
                    TARE_OK);
        rig_offer(1, 0, 20);
        tare_sim_run(rig.sim, TARE_SECONDS(1));
        require(rig.of[0].deliveries == 1);
        memcpy(fresh, &rig, sizeof rig);
    }
    memcpy(&rig, fresh, sizeof rig);
    tare_reader input = tare_reader_of(tare_slice_of(data, size));
    for (size_t steps = 0; input.rest.size && steps < 16; steps++) {
        uint8_t action = tare_read_u8(&input);
        act(stranger, action, tare_read_prefixed(&input, 1));
        tare_sim_run(rig.sim, 1000);
        const uint8_t *packet = rig.of[0].delivered.bytes;
        require(packet[0] >> 4 == 4 ? !memcmp(packet + 12, "\x0a\x07\x00\x02", 4)
                                    : !memcmp(packet + 8, "\xfd\x07\x01", 3));
    }
    return 0;
}
