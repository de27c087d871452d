/* The HTTP image's pages, served through a WireGuard tunnel too. It reads wg0.conf from the
 * emulator's working folder, and dates its handshakes by counting its starts, not by a clock. */
/* Options: -DLWIP_SINGLE_NETIF=0 -DNETWORK_TUNNEL -DNETWORK_PASSIVE -DMEMP_NUM_UDP_PCB=2 */
#include "devices.h"
#include "network.h"
#include "semihosting.h"
#include "site.h"
#include <lwip/netif.h>
#include <string.h>
#include <tare/kv.h>
#include <tare/lwip_tunnel.h>
#include <tare/wireguard.h>

enum { PEERS = 2, NETWORKS = 8, RECORD_LIMIT = 64, KEYS = 2 };

static tare_slice read_configuration(void) {
    static const char path[] = "wg0.conf";
    static uint8_t text[1024];
    const uintptr_t open[] = {(uintptr_t)path, 1 /* "rb" */, sizeof path - 1};
    int32_t file = board_semihost(SEMIHOSTING_OPEN, open);
    const uintptr_t read[] = {(uintptr_t)file, (uintptr_t)text, sizeof text};
    int32_t spare = file < 0 ? 0 : board_semihost(SEMIHOSTING_READ, read);
    if (spare <= 0) {
        board_fail("wg0.conf is missing, or over 1,023 bytes");
    }
    return tare_slice_of(text, sizeof text - (size_t)spare);
}

/* Nothing else runs yet, so the store's calls are simply repeated. */
static uint64_t count_start(tare_loop *loop, tare_memory *memory) {
    tare_kv_config store = {
        {.device = board_storage(), .record_limit = RECORD_LIMIT, .write_size = 256}, KEYS};
    tare_kv *kv = NULL;
    tare_slice last = {0};
    tare_status status;
    require(store.wal.device ? tare_kv_start(loop, &store, memory, &kv) : TARE_ERROR_IO);
    while ((status = tare_kv_get(kv, TARE_TEXT("starts"), &last, NULL)) == TARE_AGAIN) {
        tare_loop_poll(loop, 0);
    }
    require(status == TARE_ERROR_NOT_FOUND ? TARE_OK : status);
    uint8_t bytes[8];
    tare_reader before = tare_reader_of(last);
    tare_writer after = tare_writer_of(bytes, sizeof bytes);
    uint64_t starts = tare_read_be64(&before) + 1;
    tare_write_be64(&after, starts);
    while ((status = tare_kv_put(kv, TARE_TEXT("starts"), tare_written(&after), NULL)) ==
           TARE_AGAIN) {
        tare_loop_poll(loop, 0);
    }
    require(status);
    tare_wal *wal = tare_kv_wal(kv);
    while ((status = tare_wal_sync(wal, tare_wal_accepted(wal), NULL)) == TARE_AGAIN) {
        tare_loop_poll(loop, 0);
    }
    require(status);
    return starts;
}

int main(void) {
    static uint8_t bytes[TARE_LWIP_SIZE(14, 0, 0) + TARE_KV_SIZE(KEYS, RECORD_LIMIT, 256) +
                         TARE_WIREGUARD_FILE_SIZE(PEERS, NETWORKS) +
                         TARE_WIREGUARD_SIZE(PEERS, 0, 0, 0) +
                         TARE_HTTP_SIZE(CONNECTIONS, EXCHANGES, EXCHANGE_SIZE)];
    static struct netif interface;
    static tare_wireguard_file file;
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop = network_start(&(tare_lwip_config){.sockets = 14}, &memory);
    if (tare_wireguard_parse(read_configuration(), &memory, &file) != TARE_OK) {
        board_print("wg0.conf line ");
        board_print_number(file.line);
        board_print(": its key ");
        board_fail(file.fault);
    }
    tare_endpoint *wire = NULL, *inside = NULL;
    tare_wireguard *tunnel = NULL;
    tare_http_server *server = NULL;
    require(file.address_count ? TARE_OK : TARE_ERROR_ADDRESS);
    file.config.epoch = count_start(loop, &memory);
    require(tare_endpoint_open(loop, &ANY_ADDRESS(file.port), NULL, &wire));
    require(tare_lwip_tunnel_open(loop, &interface, file.addresses,
                                  TARE_DEFAULT(file.config.mtu, TARE_WIREGUARD_MTU), &inside));
    require(tare_wireguard_start(loop, &file.config, wire, inside, &memory, &tunnel));
    require(tare_http_start(loop, &config, &memory, &server));
    require(tare_http_listen_at(server, &ANY_ADDRESS(80), NULL));
    board_print("ready\n");
    tare_loop_run(loop);
    return 0;
}
