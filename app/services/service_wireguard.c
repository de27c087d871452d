/* The tunnel of wireguard.config, on a tun interface that lasts as long as the program. */
#include "../service.h"

#include "../reach.h"
#include "../text_file.h"
#include "../wireguard_epoch.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tare/encoding.h>
#include <tare/key_exchange.h>
#include <tare/posix_tunnel.h>
#include <tare/wireguard.h>

typedef struct wireguard_state {
    char *text;
    tare_wireguard_file file;
    char name[16];
    uint8_t public_key[TARE_WIREGUARD_KEY_SIZE];
    tare_address address;
    reach network;
    tare_wireguard *tunnel;
    uint8_t parsed[TARE_WIREGUARD_FILE_SIZE(TARE_WIREGUARD_LIMIT, 2 * TARE_WIREGUARD_LIMIT)];
} wireguard_state;

static const setting_rule rules[] = {
    {"wireguard.config", KIND_PATH, NULL, 0, 0, "A configuration file of wg or wg-quick"},
    {"wireguard.bind", KIND_ADDRESS, NULL, 0, 0, "The tunnel's outer address; else all of them"},
    {0},
};

typedef struct network_text {
    char text[TARE_ADDRESS_TEXT_SIZE + 8];
} network_text;

static network_text text_of(const tare_network *network) {
    char bytes[TARE_ADDRESS_TEXT_SIZE];
    network_text result;
    tare_writer host = tare_writer_of(bytes, sizeof bytes);
    tare_write_address(&host, &network->address);
    int brackets = bytes[0] == '[';
    snprintf(result.text, sizeof result.text, "%.*s/%u", (int)host.size - 2 * brackets,
             bytes + brackets, network->bits);
    return result;
}

/* As with wg-quick, the interface is named after the file. */
static void choose_name(wireguard_state *self, const char *path) {
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t size = strspn(base, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    bool usable = size && size < sizeof self->name && (base[size] == '.' || !base[size]);
    snprintf(self->name, sizeof self->name, "%.*s", usable ? (int)size : 3, usable ? base : "wg0");
}

/* Anything wider than the largest private network stands in for the default route. */
static bool is_everything(const tare_network *network) {
    return network->bits < (network->address.family == TARE_IPV4 ? 8 : 7);
}

static int check_routes(const tare_wireguard_file *file, const char *path) {
    for (size_t i = 0; i < file->address_count; i++) {
        if (is_everything(&file->addresses[i])) {
            return complain(EXIT_USAGE, "%s: Address = %s would change the host's default route",
                            path, text_of(&file->addresses[i]).text);
        }
    }
    for (size_t i = 0; file->routes && i < file->config.peer_count; i++) {
        const tare_wireguard_peer *peer = &file->config.peers[i];
        for (size_t n = 0; n < peer->allowed_count; n++) {
            if (is_everything(&peer->allowed[n])) {
                return complain(EXIT_USAGE,
                                "%s: AllowedIPs = %s would change the host's default route; name "
                                "the networks, or add Table = off",
                                path, text_of(&peer->allowed[n]).text);
            }
        }
    }
    return EXIT_DONE;
}

static int read_file(wireguard_state *self, const char *path) {
    tare_wireguard_file *file = &self->file;
    tare_memory memory = TARE_MEMORY(self->parsed);
    if (!(self->text = read_text_file(path, 1 << 20))) {
        return EXIT_USAGE;
    }
    if (tare_wireguard_parse(tare_text(self->text), &memory, file) != TARE_OK) {
        char line[24] = "";
        snprintf(line, file->line ? sizeof line : 0, " line %u", file->line);
        return complain(EXIT_USAGE, "%s%s: %.*s %s", path, line, (int)file->key.size,
                        (const char *)file->key.data, file->fault);
    }
    if (tare_x25519_public_key(self->public_key, file->config.private_key) != TARE_OK) {
        return complain(EXIT_USAGE, "%s: PrivateKey is all zeros", path);
    }
    for (size_t i = 0; i < file->config.peer_count; i++) {
        if (!memcmp(file->config.peers[i].public_key, self->public_key, sizeof self->public_key)) {
            return complain(EXIT_USAGE, "%s: the PublicKey of peer %zu is this interface's own",
                            path, i + 1);
        }
    }
    struct stat facts;
    if (stat(path, &facts) == 0 && facts.st_mode & S_IROTH) {
        complain(0, "warning: anyone can read the private key in %s", path);
    }
    return check_routes(file, path);
}

static int plan(gateway *all, void *state) {
    wireguard_state *self = state;
    const char *path = gateway_setting(all, "wireguard.config")->text;
    if (!path) {
        return gateway_setting(all, "wireguard.bind")->text
                   ? gateway_refuse(all, "wireguard.bind", "needs wireguard.config")
                   : EXIT_DONE;
    }
    if (read_file(self, path) || !reach_load(&self->network)) {
        return EXIT_USAGE;
    }
    tare_wireguard_config *config = &self->file.config;
    choose_name(self, path);
    config->mtu = (uint32_t)TARE_DEFAULT(config->mtu, TARE_WIREGUARD_MTU);
    config->waiting = 32;
    config->handshakes = 32;
    self->address = gateway_setting(all, "wireguard.bind")->address;
    self->address.port = self->file.port;
    gateway_budget(all, "wireguard", tare_wireguard_size(config) + reach_size(&self->network),
                   "%u peers and a resolver", config->peer_count);
    gateway_budget_sockets(all, 3);
    return gateway_check_udp_address(all, "WireGuard's ListenPort", self->address);
}

static int refuse_network(const char *key, const tare_network *network, tare_status status) {
    return complain(EXIT_FAILED, "cannot take %s = %s: %s", key, text_of(network).text,
                    status == TARE_ERROR_EXISTS ? "the host has a route to that network already"
                                                : tare_status_text(status));
}

static int configure(const tare_wireguard_file *file, tare_endpoint *inside) {
    tare_status status;
    for (size_t i = 0; i < file->address_count; i++) {
        if ((status = tare_posix_tunnel_add_address(inside, &file->addresses[i]))) {
            return refuse_network("Address", &file->addresses[i], status);
        }
    }
    for (size_t i = 0; file->routes && i < file->config.peer_count; i++) {
        const tare_wireguard_peer *peer = &file->config.peers[i];
        for (size_t n = 0; n < peer->allowed_count; n++) {
            if ((status = tare_posix_tunnel_add_route(inside, &peer->allowed[n]))) {
                return refuse_network("AllowedIPs", &peer->allowed[n], status);
            }
        }
    }
    return EXIT_DONE;
}

static int open_wire(wireguard_state *self, tare_loop *loop, tare_endpoint **wire) {
    bool anywhere = !self->address.family;
    self->address.family = anywhere ? TARE_IPV6 : self->address.family;
    tare_status status = tare_endpoint_open(loop, &self->address, NULL, wire);
    if (anywhere && status == TARE_ERROR_UNSUPPORTED) {
        self->address.family = TARE_IPV4;
        status = tare_endpoint_open(loop, &self->address, NULL, wire);
    }
    if (status != TARE_OK) {
        return complain(EXIT_FAILED, "cannot listen on UDP port %u (ListenPort): %s",
                        self->address.port, tare_status_text(status));
    }
    self->address = (*wire)->address;
    return EXIT_DONE;
}

/* After a failure, the loop's end closes the endpoints. */
static int start(gateway *all, void *state) {
    wireguard_state *self = state;
    tare_wireguard_config *config = &self->file.config;
    tare_loop *loop = gateway_loop(all);
    tare_endpoint *wire, *inside;
    state_path path;
    if (!self->text) {
        return EXIT_DONE;
    }
    tare_status status = tare_posix_tunnel_open(loop, self->name, config->mtu, &inside);
    if (status != TARE_OK) {
        return complain(EXIT_FAILED, "cannot make the interface %s: %s", self->name,
                        status == TARE_ERROR_DENIED ? "it takes CAP_NET_ADMIN and /dev/net/tun"
                                                    : tare_status_text(status));
    }
    if (configure(&self->file, inside) || open_wire(self, loop, &wire) ||
        !gateway_state_path(all, "wireguard-epoch", &path) ||
        !wireguard_epoch_advance(&path, &config->epoch)) {
        return EXIT_FAILED;
    }
    status = reach_join(&self->network, loop, gateway_memory(all));
    config->resolver = self->network.dialer.resolver;
    if (status || (status = tare_wireguard_start(loop, config, wire, inside, gateway_memory(all),
                                                 &self->tunnel))) {
        return complain(EXIT_FAILED, "cannot start WireGuard: %s", tare_status_text(status));
    }
    return EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const wireguard_state *self = state;
    char bytes[TARE_BASE64_SIZE(TARE_WIREGUARD_KEY_SIZE)];
    tare_writer key = tare_writer_of(bytes, sizeof bytes);
    (void)all;
    if (!self->text) {
        return;
    }
    if (!checking) {
        gateway_print_url("wireguard", &self->address);
    }
    tare_base64_encode(&key, tare_slice_of(self->public_key, sizeof self->public_key));
    printf("wireguard: interface %s, public key %.*s\n", self->name, (int)key.size, bytes);
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const wireguard_state *self = state;
    if (self->tunnel) {
        const tare_wireguard_counters *seen = tare_wireguard_count(self->tunnel);
        counters[0] = (service_counter){"tare_wireguard_handshakes_total", seen->handshakes};
        counters[1] = (service_counter){"tare_wireguard_cookies_total", seen->cookies};
        counters[2] =
            (service_counter){"tare_wireguard_unauthenticated_total", seen->unauthenticated};
        counters[3] = (service_counter){"tare_wireguard_replayed_total", seen->replayed};
        counters[4] = (service_counter){"tare_wireguard_denied_total", seen->denied};
        counters[5] = (service_counter){"tare_wireguard_unroutable_total", seen->unroutable};
        counters[6] = (service_counter){"tare_wireguard_lost_total", seen->lost};
    }
}

static void end(gateway *all, void *state) {
    wireguard_state *self = state;
    (void)all;
    if (self->tunnel) {
        tare_wireguard_stop(self->tunnel);
    }
    reach_stop(&self->network);
    if (self->text) {
        tare_wipe(self->text, strlen(self->text));
        tare_wipe(self->parsed, sizeof self->parsed);
        free(self->text);
    }
}

extern const service wireguard_service;
const service wireguard_service = {.name = "wireguard",
                                   .order = ORDER_NETWORK,
                                   .rules = rules,
                                   .state_size = sizeof(wireguard_state),
                                   .plan = plan,
                                   .start = start,
                                   .describe = describe,
                                   .count = count,
                                   .end = end};
