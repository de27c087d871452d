/* A configuration file. One that is read must be within the limits of a tunnel. */
#include "fuzzing.h"

#include <tare/wireguard.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[TARE_WIREGUARD_FILE_SIZE(TARE_WIREGUARD_LIMIT, 2 * TARE_WIREGUARD_LIMIT)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_wireguard_file file;
    tare_status status = tare_wireguard_parse(tare_slice_of(data, size), &memory, &file);
    require(status != TARE_ERROR_MEMORY);
    if (status != TARE_OK) {
        require(file.fault && file.key.size && file.key.size <= 24);
        return 0;
    }
    require(tare_wireguard_size(&file.config) != SIZE_MAX);
    for (size_t i = 0; i < file.config.peer_count; i++) {
        const tare_wireguard_peer *peer = &file.config.peers[i];
        require(!peer->host.size == !peer->port);
        for (size_t n = 0; n < peer->allowed_count; n++) {
            require(tare_network_has(&peer->allowed[n], &peer->allowed[n].address));
        }
    }
    return 0;
}
