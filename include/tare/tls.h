/** @file
 * TLS 1.3 (RFC 8446) and a narrow TLS 1.2, as a layer on any stream. There is no 0-RTT.
 *
 * Start a server or a client, add features by the `tare_tls_use_` calls before the first
 * connection, and hand `tare_tls_layer` to a listener or the dialer. A feature that is not called
 * for is not linked.
 *
 * A secure stream gives `TARE_AGAIN` until the handshake is done, and then its cause if that fails.
 * An end without `close_notify` is `TARE_ERROR_TRUNCATED`. A stream may be wrapped at any point of
 * its life; a client refuses one that has unread input.
 * @ingroup secure/tls
 */
#ifndef TARE_TLS_H
#define TARE_TLS_H

#include <tare/aead.h>
#include <tare/key_exchange.h>
#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>
#include <tare/x509.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_tls tare_tls;

/** For a provider's cipher or a compact hash, copy one and change the descriptors. */
typedef struct tare_tls_suite {
    uint16_t id;
    uint16_t ecdsa_id, rsa_id; /**< Of the TLS 1.2 suites with the same cipher, or zero. */
    const tare_aead_algorithm *aead;
    const tare_hash_algorithm *hash;
} tare_tls_suite;

extern const tare_tls_suite tare_tls_aes128_gcm, tare_tls_aes256_gcm, tare_tls_chacha20_poly1305;
extern const tare_tls_suite tare_tls_chacha20_poly1305_compact;

/** X25519MLKEM768: secure if either half is. */
#define TARE_GROUP_X25519_MLKEM768 0x11ec
extern const tare_key_exchange tare_x25519_mlkem768_exchange;

/** The lists are in order of preference, and end with NULL. A server takes its first group for
 * which the client sent a share, and otherwise asks for one. A client sends a share for its first
 * group, and after a hybrid one for its second too. */
typedef struct tare_tls_algorithms {
    const tare_tls_suite *const *suites;
    const tare_key_exchange *const *groups;
    const tare_hash_algorithm *sha256; /**< For our own signatures. */
} tare_tls_algorithms;

/** AES-128-GCM, ChaCha20-Poly1305, AES-256-GCM; X25519MLKEM768, X25519, P-256. */
extern const tare_tls_algorithms tare_tls_default_algorithms;
/** The least flash: ChaCha20-Poly1305 and X25519, from compact kernels. */
extern const tare_tls_algorithms tare_tls_compact_algorithms;

/** `tare_tls_identity_load` of tare/x509_files.h makes one from PEM. */
typedef struct tare_tls_identity {
    tare_slice chain; /**< DER certificates, that of the key first. */
    const tare_signing_key *key;
} tare_tls_identity;

/** Zero means the default. Nothing that it points to is copied. */
typedef struct tare_tls_config {
    const tare_tls_algorithms *algorithms; /**< Required. */
    /** A server's, unless it takes only pre-shared keys; a client's, if it is asked for one. */
    const tare_tls_identity *identity;
    const char *protocols; /**< For ALPN, with commas, such as "h2,http/1.1". */
    /** A server's choice by the name that the client asked for, which may be empty. NULL as the
     * result means `identity`. */
    const tare_tls_identity *(*identity_for)(tare_slice name, void *user);
    /** Sees a peer's chain once it has passed the checks. A failure refuses the peer. It is not
     * called for a resumed session or a pre-shared key, which have no chain. */
    tare_status (*check_peer)(tare_slice chain, void *user);
    void *user;
    uint32_t connections; /**< Default 8. */
    /** Handshakes that are worked on at once. Default 1. Others wait in order. */
    uint32_t handshakes;
    /** Buffers for records above 512 bytes, each leased until its record is consumed. Default 1. */
    uint32_t large_buffers;
    /** The longest handshake message that is taken. Default 8,192. */
    uint32_t message_limit;
    /** Bytes for a public-key operation. The default of 5,632 fits all that the library has; an
     * algorithm that needs more than is set gives `TARE_ERROR_SPACE` when it is added. */
    uint32_t job_size;
    /** The most plaintext in a record that is sent, from 256. Default 1,400: one TCP segment. */
    uint16_t record_size;
    /** Asks peers for records of at most this much plaintext (RFC 8449). Few heed it. */
    uint16_t record_limit;
    uint32_t handshake_timeout_ms; /**< Default 10 s. */
    /** How long a connection may hold a handshake or a large buffer without progress while another
     * is waiting for it. Default 1,500. */
    uint32_t stall_timeout_ms;
    /** Another server or client on this loop, whose handshake memory and large buffers this one
     * shares in place of having its own. Its handshakes must be as large (`TARE_ERROR_SPACE`), as a
     * client's are for a server. Stop it last. */
    tare_tls *lender;
} tare_tls_config;

#define TARE_TLS_CONNECTION_SIZE TARE_ALIGN(1656 + 38 * sizeof(void *))
#define TARE_TLS_LARGE_SIZE TARE_ALIGN(16384 + 256 + sizeof(tare_aead_job))
#define TARE_TLS_HANDSHAKE_SIZE(message_limit, job_size)                          \
    (2408 + 38 * sizeof(void *) + TARE_ALIGN(TARE_DEFAULT(message_limit, 8192)) + \
     TARE_ALIGN(TARE_DEFAULT(job_size, 5632)))
/** A client's handshake also holds its secrets, its first message and the host's name. */
#define TARE_TLS_CLIENT_EXTRA 4608

/** The memory for a configuration with these fields. */
#define TARE_TLS_SERVER_SIZE(connections, handshakes, large_buffers, message_limit, job_size) \
    TARE_TAKE_SIZE(                                                                           \
        336 + 66 * sizeof(void *) + TARE_DEFAULT(connections, 8) * TARE_TLS_CONNECTION_SIZE + \
        TARE_DEFAULT(handshakes, 1) * TARE_TLS_HANDSHAKE_SIZE(message_limit, job_size) +      \
        TARE_DEFAULT(large_buffers, 1) * TARE_TLS_LARGE_SIZE)
#define TARE_TLS_CLIENT_SIZE(connections, handshakes, large_buffers, message_limit, job_size) \
    (TARE_TLS_SERVER_SIZE(connections, handshakes, large_buffers, message_limit, job_size) +  \
     TARE_DEFAULT(handshakes, 1) * TARE_TLS_CLIENT_EXTRA + TARE_DEFAULT(connections, 8) * 256)
#define TARE_TLS_BORROWER_SIZE(connections, is_client) \
    TARE_TAKE_SIZE(336 + 66 * sizeof(void *) +         \
                   TARE_DEFAULT(connections, 8) * (TARE_TLS_CONNECTION_SIZE + (is_client)*256))
size_t tare_tls_server_size(const tare_tls_config *config);
size_t tare_tls_client_size(const tare_tls_config *config);

/** `config` is copied. A key that is not the certificate's gives `TARE_ERROR_KEY_MISMATCH`. */
TARE_MUST_USE tare_status tare_tls_server_start(tare_loop *loop, const tare_tls_config *config,
                                                tare_memory *memory, tare_tls **tls);

/** A client believes no server until it has `tare_tls_use_trust` or `tare_tls_use_key`. */
TARE_MUST_USE tare_status tare_tls_client_start(tare_loop *loop, const tare_tls_config *config,
                                                tare_memory *memory, tare_tls **tls);

tare_layer *tare_tls_layer(tare_tls *tls);

/** For another protocol to share. Whoever holds a block must wipe it, and must give it up if its
 * peer stalls while `tare_quota_wanted`. */
tare_quota *tare_tls_large_buffers(tare_tls *tls);

/** Aborts the streams that are still closing, and wipes all secrets. Close every stream first. */
void tare_tls_stop(tare_tls *tls);

/** Checks peers' certificates against `trust`, which is not copied. A server then demands one,
 * unless `optional`. For a client that must be false, and it also checks the name dialled. */
TARE_MUST_USE tare_status tare_tls_use_trust(tare_tls *tls, const tare_trust *trust, bool optional);

/** A server gives out tickets that resume a session for `lifetime_s` (at most a week; zero is two
 * hours). Their key is random, lives only in memory, and is replaced each lifetime. */
void tare_tls_use_tickets(tare_tls *tls, uint32_t lifetime_s);

/** One ticket that a client keeps. The fields are private. */
typedef struct tare_tls_ticket {
    /** @privatesection */
    tare_time received, expires;
    const tare_tls_suite *suite;
    uint32_t age_offset;
    uint16_t size;
    uint8_t version, host_size, peer_size;
    uint8_t secret[48], host[253], peer[64], bytes[1024];
} tare_tls_ticket;

/** A client keeps the latest ticket of up to `count` hosts in `store`, and uses each once. */
void tare_tls_use_ticket_store(tare_tls *tls, tare_tls_ticket *store, size_t count);

/** Pre-shared keys, for TLS 1.3 with SHA-256 and always with a fresh key exchange. A key must be
 * random and have at least 16 bytes, and an identity at most 64. A client offers one. A server
 * looks them up, and `find` returns an empty view for an unknown identity. Nothing is copied. */
TARE_MUST_USE tare_status tare_tls_use_key(tare_tls *client, tare_slice identity, tare_slice key);
void tare_tls_use_key_lookup(tare_tls *server, tare_slice (*find)(tare_slice identity, void *user));

/** Also speaks TLS 1.2: ECDHE with AEAD, and only with the extended master secret. */
void tare_tls_server_use_1_2(tare_tls *server);
void tare_tls_client_use_1_2(tare_tls *client);

/** Later handshakes use `identity`. Keep the former one until `tare_tls_holds` is false for it. */
TARE_MUST_USE tare_status tare_tls_replace_identity(tare_tls *tls,
                                                    const tare_tls_identity *identity);
bool tare_tls_holds(const tare_tls *tls, const tare_tls_identity *identity);

typedef struct tare_tls_counters {
    tare_usage connections, handshakes, large_buffers;
    uint32_t completed, resumed, failed; /**< Handshakes. */
    uint32_t evictions;
} tare_tls_counters;

/** The counters as of this call. They wrap. */
const tare_tls_counters *tare_tls_count(tare_tls *tls);

typedef struct tare_tls_info {
    /** The common name in the peer's certificate, if that has at most 64 bytes, or the identity of
     * its pre-shared key. It lives as long as the stream. */
    tare_slice peer;
    uint16_t suite, group;
    uint8_t version; /**< 12 or 13. */
    bool authenticated, resumed;
    bool pre_shared; /**< `peer` names a key and not a certificate, which may bear the same name. */
} tare_tls_info;

/** This and the next two take a stream of this layer, or one that is carried on it, such as an HTTP
 * body. They give `TARE_ERROR_ARGUMENT` for any other, and `TARE_AGAIN` during the handshake. */
TARE_MUST_USE tare_status tare_tls_describe(tare_stream *stream, tare_tls_info *info);

/** Keying material that both ends can derive (RFC 8446 section 7.5, RFC 5705). The label has at
 * most 64 bytes. In TLS 1.2 a `context` with a NULL pointer is absent, which differs from empty. */
TARE_MUST_USE tare_status tare_tls_export(tare_stream *stream, const char *label,
                                          tare_slice context, tare_span output);

/** Moves both directions to new keys. That also happens by itself, every 2^24 records. */
TARE_MUST_USE tare_status tare_tls_update_keys(tare_stream *stream);

TARE_END_DECLARATIONS
#endif
