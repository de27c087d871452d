/** @file
 * A WireGuard tunnel between two endpoints: the wire, which is UDP, and the inside, whose datagrams
 * are whole IP packets. tare/lwip_tunnel.h and tare/posix_tunnel.h make an inside.
 * docs/wireguard.md has the timers and the limits.
 * @ingroup secure/wireguard
 */
#ifndef TARE_WIREGUARD_H
#define TARE_WIREGUARD_H

#include <tare/resolver.h>

TARE_BEGIN_DECLARATIONS

#define TARE_WIREGUARD_KEY_SIZE 32
#define TARE_WIREGUARD_MTU 1420
/** The most peers, and the most networks of all peers together. */
#define TARE_WIREGUARD_LIMIT 256

typedef struct tare_wireguard tare_wireguard;

typedef struct tare_wireguard_peer {
    uint8_t public_key[TARE_WIREGUARD_KEY_SIZE];
    uint8_t preshared_key[TARE_WIREGUARD_KEY_SIZE]; /**< All zeros for none. */
    /** What it may send from, and is sent. The longest prefix wins, and then the last peer. */
    const tare_network *allowed;
    uint32_t allowed_count;
    /** Its name or address. With none, it has to call first. */
    tare_slice host;
    uint16_t port;
    uint16_t keep_alive_s; /**< Never be silent for longer than this. Zero is off. */
} tare_wireguard_peer;

/** Zero means the default. What the fields point to is not copied. */
typedef struct tare_wireguard_config {
    const uint8_t *private_key;
    const tare_wireguard_peer *peers;
    uint32_t peer_count;
    /** A peer ignores handshakes that are dated before one it has seen. So give a number that is
     * greater at every start, and store it first: the last one plus one, or the seconds since 1970
     * if they are known and greater. With zero, only a loop that knows the date starts any. */
    uint64_t epoch;
    tare_resolver *resolver; /**< For peers with a name. */
    uint32_t mtu;            /**< The largest inner packet. Default 1,420; from 576 to 65,000. */
    uint32_t waiting;        /**< Packets that may wait for a handshake. Default 2. */
    uint32_t handshakes;     /**< Peers' handshakes that may wait for their turn. Default 4. */
} tare_wireguard_config;

/** What each peer adds to the size. */
#define TARE_WIREGUARD_PEER_SIZE 800
#define TARE_WIREGUARD_SIZE(peers, mtu, waiting, handshakes)                               \
    TARE_TAKE_SIZE(1792 + 56 * sizeof(void *) + (size_t)(peers)*TARE_WIREGUARD_PEER_SIZE + \
                   TARE_ALIGN(((mtu) > 1500 ? (size_t)(mtu) : 1500) + 32) +                \
                   TARE_DEFAULT(waiting, 2) *                                              \
                       TARE_ALIGN(TARE_DEFAULT(mtu, TARE_WIREGUARD_MTU) + 4) +             \
                   TARE_DEFAULT(handshakes, 4) * 200)
size_t tare_wireguard_size(const tare_wireguard_config *config);

/** `config` is copied. The tunnel owns both endpoints from `TARE_OK` on. Deriving the public key
 * takes one key generation here; all other X25519 work is done in slices.
 *
 * Fails with `TARE_ERROR_PRIVATE_KEY`, with `TARE_ERROR_EXISTS` if two peers have one key or a peer
 * has ours, or with `TARE_ERROR_ARGUMENT` past a limit. */
TARE_MUST_USE tare_status tare_wireguard_start(tare_loop *loop, const tare_wireguard_config *config,
                                               tare_endpoint *wire, tare_endpoint *inside,
                                               tare_memory *memory, tare_wireguard **tunnel);

/** Closes both endpoints, and wipes every key that it derived. */
void tare_wireguard_stop(tare_wireguard *tunnel);

/** Its `TARE_WIREGUARD_KEY_SIZE` bytes live as long as the tunnel. */
const uint8_t *tare_wireguard_public_key(const tare_wireguard *tunnel);

typedef struct tare_wireguard_peer_state {
    tare_address address;    /**< Where it was last heard; with no family if that is unknown. */
    tare_time handshake;     /**< When the last one was completed, or `TARE_NEVER`. */
    uint64_t sent, received; /**< Bytes of inner packets. */
} tare_wireguard_peer_state;

/** Live, and NULL past the last peer. */
const tare_wireguard_peer_state *tare_wireguard_peer_at(const tare_wireguard *tunnel,
                                                        uint32_t index);

/** All but the first two count what was dropped. */
typedef struct tare_wireguard_counters {
    uint32_t handshakes;      /**< Completed. */
    uint32_t cookies;         /**< Sent under load. */
    uint32_t unauthenticated; /**< Malformed, forged, from a stranger or under an old key. */
    uint32_t replayed;
    uint32_t denied;     /**< From outside the peer's networks, or not IP. */
    uint32_t unroutable; /**< For no peer's network, or over the MTU. */
    uint32_t lost;       /**< For lack of room or of a handshake. */
} tare_wireguard_counters;

const tare_wireguard_counters *tare_wireguard_count(const tare_wireguard *tunnel);

/** What a file of `wg` or `wg-quick` says. */
typedef struct tare_wireguard_file {
    tare_wireguard_config config; /**< Add the epoch and the resolver. */
    const tare_network *addresses;
    uint32_t address_count;
    uint16_t port; /**< `ListenPort`, or zero. */
    bool routes;   /**< It has an address, and `Table` is not `off`. */
    /** After a failure: where, from 1 or zero for the whole file; the key, if that is safe to
     * show; and the rest of a sentence that starts with the key. */
    uint32_t line;
    tare_slice key;
    const char *fault;
} tare_wireguard_file;

/** For a file with so many peers, and so many addresses and allowed networks together. */
#define TARE_WIREGUARD_FILE_SIZE(peers, networks)                                            \
    TARE_TAKE_SIZE(TARE_WIREGUARD_KEY_SIZE + (size_t)(peers) * sizeof(tare_wireguard_peer) + \
                   (size_t)(networks) * sizeof(tare_network))

/** Reads a file into `file` and `memory`. Host names point into `text`. Both hold keys, so wipe
 * them when done, also after a failure.
 *
 * Fails with `TARE_ERROR_DENIED` for a line that would run a command or change the host's DNS or
 * routing rules, and with `TARE_ERROR_SYNTAX`, `TARE_ERROR_LIMIT` or `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_wireguard_parse(tare_slice text, tare_memory *memory,
                                               tare_wireguard_file *file);

TARE_END_DECLARATIONS
#endif
