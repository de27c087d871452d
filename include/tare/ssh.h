/** @file
 * An SSH server (RFC 4251 to 4254): key exchange, login and channels.
 *
 * What runs on a channel is a handler, chosen by a route. tare/ssh_shell.h, tare/ssh_files.h and
 * tare/ssh_forward.h have ready ones. Algorithms and handlers that are not named are not linked.
 * @ingroup secure/ssh
 */
#ifndef TARE_SSH_H
#define TARE_SSH_H

#include <tare/aead.h>
#include <tare/key_exchange.h>
#include <tare/login.h>
#include <tare/pool.h>
#include <tare/signature.h>

TARE_BEGIN_DECLARATIONS

/** A key exchange method whose hash is SHA-256. */
typedef struct tare_ssh_exchange {
    const char *name;
    const tare_key_exchange *classical;
    const tare_key_exchange *post_quantum; /**< NULL unless it is a hybrid. */
} tare_ssh_exchange;

/** A signature algorithm, for users' keys, and for a host key of the verifier's kind. */
typedef struct tare_ssh_signature {
    const char *name;
    const tare_verifier *verifier;
    const tare_hash_algorithm *hash; /**< NULL for Ed25519. */
} tare_ssh_signature;

/** A cipher that needs a MAC. */
typedef struct tare_ssh_mode tare_ssh_mode;
extern const tare_ssh_mode tare_ssh_aes256_ctr;

/** It has one of the two. */
typedef struct tare_ssh_cipher {
    const char *name;
    const tare_aead_algorithm *aead; /**< AES-GCM, or OpenSSH's ChaCha20-Poly1305. */
    const tare_ssh_mode *mode;
} tare_ssh_cipher;

typedef struct tare_ssh_mac {
    const char *name;
    const tare_hash_algorithm *hash;
    bool encrypt_then_mac;
} tare_ssh_mac;

/** Each list ends with a NULL name. The client's order decides. An application that wants other
 * kernels, or a provider, writes its own lists. */
typedef struct tare_ssh_algorithms {
    const tare_ssh_exchange *exchanges;
    const tare_ssh_signature *signatures;
    const tare_ssh_cipher *ciphers;
    const tare_ssh_mac *macs; /**< Some clients want a name in common even if none is used. */
    const tare_hash_algorithm *sha256;
} tare_ssh_algorithms;

/** mlkem768x25519-sha256 and curve25519-sha256; Ed25519, ECDSA P-256 and RSA; ChaCha20-Poly1305,
 * AES-256-GCM, and AES-256-CTR with encrypt-then-MAC. */
extern const tare_ssh_algorithms tare_ssh_default_algorithms;
/** Also ecdh-sha2-nistp256, diffie-hellman-group14-sha256, and MACs over the plaintext. */
extern const tare_ssh_algorithms tare_ssh_all_algorithms;
/** The least flash: curve25519-sha256, ECDSA P-256 and ChaCha20-Poly1305, on compact kernels. */
extern const tare_ssh_algorithms tare_ssh_compact_algorithms;

/** What a client asks of a channel. They are bits. */
enum { TARE_SSH_SHELL = 1, TARE_SSH_EXEC = 2, TARE_SSH_SUBSYSTEM = 4, TARE_SSH_FORWARD = 8 };

enum {
    /** Return `TARE_OK` to take the request. Do not use the stream yet. After any other result the
     * request is refused, and no event follows. */
    TARE_SSH_START = 1,
    /** The task was woken. Return `TARE_AGAIN` to go on. Any other result closes the stream, as the
     * handler may also do itself; a failure makes an exit status of zero into 1. */
    TARE_SSH_RUN,
    /** The last event, also when the connection is lost. The stream is dead by now. */
    TARE_SSH_END
};

typedef struct tare_ssh_event {
    int type;
    int kind; /**< Such as `TARE_SSH_EXEC`. */
    /** The channel. The channels of a connection lend the same room for output, so reserve on one
     * at a time. A forwarded channel is confirmed by its first peek or reserve, and refused if it
     * ends before. An abort sends no exit status. */
    tare_stream *stream;
    tare_task *task;
    tare_loop *loop;
    const tare_identity *identity;
    tare_span state;  /**< The handler's own, zeroed and aligned. */
    tare_slice text;  /**< At the start: the command, the subsystem or the host. */
    uint16_t port;    /**< At the start of a forwarded channel. */
    uint16_t columns; /**< The terminal's width, or zero if there is no terminal. */
} tare_ssh_event;

typedef tare_status tare_ssh_handler(const tare_ssh_event *event, void *user);

/** The first route that matches is taken. */
typedef struct tare_ssh_route {
    int kinds;
    const char *name; /**< The subsystem, or the command's first word. NULL is any. */
    tare_ssh_handler *handler;
    void *user;
    uint32_t rights; /**< What the user must have. */
} tare_ssh_route;

/** For an event's stream: what the client is told when it closes. Zero at first. */
void tare_ssh_set_exit_status(tare_stream *channel, uint8_t exit_status);

/** For an event's stream: whether what is reserved from now on is standard error. */
void tare_ssh_select_errors(tare_stream *channel, bool errors);

/** Zero means the default. Nothing that it points to is copied. */
typedef struct tare_ssh_config {
    const tare_ssh_algorithms *algorithms;
    const tare_signing_key *host_keys[3]; /**< At least the first, and each of another kind. */
    tare_login *login;
    const tare_ssh_route *routes;
    size_t route_count;
    /** The text of a user's `authorized_keys`, which need only last until the task returns. It is
     * asked for again while a long one is searched. With NULL, no key logs in. */
    tare_slice (*authorized_keys)(const tare_user *who, void *user);
    void *user;
    bool keys_only;       /**< Refuses passwords. */
    uint32_t connections; /**< Default 1. */
    uint32_t channels;    /**< Of each connection. Default 3. */
    /** The channel data in one packet that a connection's own buffers hold. Default and least
     * 2,048. */
    uint32_t packet_size;
    uint32_t window;     /**< The input that each channel holds. Default 1,024; at least 128. */
    uint32_t state_size; /**< For each channel's handler. Default `TARE_SSH_STATE_SIZE`. */
    /** The largest workspace of the exchanges, verifiers and host keys. Connections take turns at
     * the one workspace, and never hold it while they wait for a peer. Default 5,376, which fits
     * all. */
    uint32_t job_size;
    /** A longer packet than a connection's own buffer holds leases a large buffer: from
     * `large_quota` if that is set, and the pool's block size is then the limit. */
    tare_quota *large_quota;
    uint32_t large_buffers; /**< Otherwise the server has this many. Default 1. */
    uint32_t packet_limit;  /**< And this is their size. Default 35,000. */
    /** How long a large buffer may be held while another waits for it. Default 3,000. */
    uint32_t stall_timeout_ms;
    uint32_t attempts; /**< Refused passwords and keys that end a connection. Default 10. */
    /** For the login, and for each later key exchange. Default 60,000. After a sixth of it, a peer
     * that has not logged in gives way to a newcomer who finds no slot. */
    uint32_t login_timeout_ms;
    /** A peer that is silent for this long is asked for a sign of life, and after twice as long it
     * is dropped. Default 60,000. */
    uint32_t keep_alive_ms;
    uint32_t rekey_bytes; /**< In either direction. Default and most 2^30. */
    uint32_t rekey_s;     /**< Default 3,600. */
} tare_ssh_config;

typedef struct tare_ssh tare_ssh;

/** Enough for each ready handler with its defaults. */
#define TARE_SSH_STATE_SIZE (896 + 32 * sizeof(void *))

#define TARE_SSH_CONNECTION_SIZE(channels, packet_size, window, state_size)               \
    (3296 + 56 * sizeof(void *) + 2 * TARE_ALIGN(TARE_DEFAULT(packet_size, 2048) + 320) + \
     TARE_DEFAULT(channels, 3) *                                                          \
         (40 + 10 * sizeof(void *) + TARE_ALIGN(TARE_DEFAULT(window, 1024)) +             \
          TARE_ALIGN(TARE_DEFAULT(state_size, TARE_SSH_STATE_SIZE))))

/** `connection_size` is a `TARE_SSH_CONNECTION_SIZE`. Without a `large_quota`, add
 * `TARE_SSH_LARGE_SIZE`. */
#define TARE_SSH_SIZE(connections, connection_size, job_size)                              \
    TARE_TAKE_SIZE(1024 + 72 * sizeof(void *) + TARE_ALIGN(TARE_DEFAULT(job_size, 5376)) + \
                   TARE_DEFAULT(connections, 1) * (connection_size))
#define TARE_SSH_LARGE_SIZE(large_buffers, packet_limit) \
    (TARE_DEFAULT(large_buffers, 1) * TARE_ALIGN(TARE_DEFAULT(packet_limit, 35000)))
size_t tare_ssh_size(const tare_ssh_config *config);

/** Listens at `*address`, and sets its port if that was zero. `config` is copied. Fails as
 * `tare_listen` does, with `TARE_ERROR_SPACE` if `job_size` is too small, with
 * `TARE_ERROR_KEY_TYPE` for a host key that no signature algorithm fits, and with
 * `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_ssh_start(tare_loop *loop, const tare_ssh_config *config,
                                         tare_address *address, tare_memory *memory,
                                         tare_ssh **server);

/** Drops every connection and wipes its keys. Not from a handler. */
void tare_ssh_stop(tare_ssh *server);

typedef struct tare_ssh_counters {
    tare_usage connections, channels;
    uint32_t exchanges; /**< Key exchanges that were completed. */
    uint32_t logins, refused_logins;
    uint32_t refused_keys; /**< Listed keys with an option that is not supported. */
    uint32_t malformed;    /**< Connections that broke the protocol, or had nothing in common. */
    uint32_t bad_macs, too_large, timeouts, evictions;
} tare_ssh_counters;

/** They wrap. */
const tare_ssh_counters *tare_ssh_count(const tare_ssh *server);

/** Checks one line of `authorized_keys`, so that a fault can be shown before a login fails on it.
 * Gives `TARE_END` for a blank line or a comment, `TARE_ERROR_KEY_TYPE` if it has no key of a known
 * type, `TARE_ERROR_SYNTAX` or `TARE_ERROR_KEY_SIZE` for a key that is damaged or of a size that
 * cannot log in, and `TARE_ERROR_UNSUPPORTED` for an option that refuses the key, which `*option`
 * names. */
TARE_MUST_USE tare_status tare_ssh_check_key_line(tare_slice line, tare_slice *option);

TARE_END_DECLARATIONS
#endif
