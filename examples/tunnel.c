/* Brings up the tunnel of a wg-quick file, on Linux. Its handshakes are dated by the clock. */
#include <stdio.h>
#include <tare/posix.h>
#include <tare/posix_tunnel.h>
#include <tare/wireguard.h>

static tare_status add_networks(const tare_wireguard_file *file, tare_endpoint *inside) {
    tare_status status = TARE_OK;
    for (size_t i = 0; !status && i < file->address_count; i++) {
        status = tare_posix_tunnel_add_address(inside, &file->addresses[i]);
    }
    for (size_t i = 0; file->routes && i < file->config.peer_count; i++) {
        const tare_wireguard_peer *peer = &file->config.peers[i];
        for (size_t n = 0; !status && n < peer->allowed_count; n++) {
            status = tare_posix_tunnel_add_route(inside, &peer->allowed[n]);
        }
    }
    return status;
}

int main(int count, char **words) {
    static uint8_t text[4096], bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_WIREGUARD_FILE_SIZE(4, 16) +
                                     TARE_WIREGUARD_SIZE(4, 0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_wireguard_file file;
    FILE *input = count == 2 ? fopen(words[1], "rb") : NULL;
    size_t size = input ? fread(text, 1, sizeof text, input) : 0;
    if (!input || fclose(input) || size == sizeof text) {
        return fputs("usage: tunnel FILE, of under 4 KiB\n", stderr), 2;
    }
    if (tare_wireguard_parse(tare_slice_of(text, size), &memory, &file)) {
        return fprintf(stderr, "line %u: %.*s %s\n", (unsigned)file.line, (int)file.key.size,
                       (const char *)file.key.data, file.fault),
               2;
    }
    tare_address anywhere = {.port = file.port, .family = TARE_IPV4};
    uint32_t mtu = file.config.mtu ? file.config.mtu : TARE_WIREGUARD_MTU;
    tare_loop *loop;
    tare_endpoint *wire, *inside;
    tare_wireguard *tunnel;
    tare_status status;
    if (!(status = tare_posix_start(NULL, &memory, &loop)) &&
        !(status = tare_endpoint_open(loop, &anywhere, NULL, &wire)) &&
        !(status = tare_posix_tunnel_open(loop, "tare0", mtu, &inside)) &&
        !(status = add_networks(&file, inside)) &&
        !(status = tare_wireguard_start(loop, &file.config, wire, inside, &memory, &tunnel))) {
        tare_loop_run(loop);
    }
    return fprintf(stderr, "tunnel: %s\n", tare_status_text(status)), 1;
}
