/* The handshake core. It takes and gives handshake messages and secrets, and knows nothing of
 * records, so that other transports can carry it.
 *
 * A handshake is a chain of stages. Each does a bounded piece of work, and then names what must
 * happen before the next: bytes to hash, keys to change, bytes to send, a job, or a message. */
#ifndef TARE_TLS_HANDSHAKE_H
#define TARE_TLS_HANDSHAKE_H

#include "../../core/compiler.h"
#include <string.h>
#include <tare/reader.h>
#include <tare/tls_carried.h>

#define TARE_TLS_SECRET_SIZE 48
#define TARE_TLS_PEER_SIZE 64
#define TARE_TLS_PLAINTEXT_LIMIT 16384
/* The longest message that a server builds whole: a hybrid ServerHello. */
#define TARE_TLS_OUT_SIZE 1280

/* A client's room for the secrets of its key shares. */
#define TARE_TLS_SHARE_SECRETS_SIZE 2496

enum { TARE_TLS_READ, TARE_TLS_WRITE };
enum { TARE_TLS_1_2 = 0x0303, TARE_TLS_1_3 = 0x0304 };

enum {
    TLS_CLIENT_HELLO = 1,
    TLS_SERVER_HELLO = 2,
    TLS_NEW_SESSION_TICKET = 4,
    TLS_ENCRYPTED_EXTENSIONS = 8,
    TLS_CERTIFICATE = 11,
    TLS_SERVER_KEY_EXCHANGE = 12,
    TLS_CERTIFICATE_REQUEST = 13,
    TLS_SERVER_HELLO_DONE = 14,
    TLS_CERTIFICATE_VERIFY = 15,
    TLS_CLIENT_KEY_EXCHANGE = 16,
    TLS_FINISHED = 20,
    TLS_KEY_UPDATE = 24,
    TLS_MESSAGE_HASH = 254,
    /* TLS 1.2 orders this record among the messages. No message can have the number. */
    TLS_CHANGE_CIPHER = 256
};

/* The extensions that are known, as indexes; tls_extensions.c has their numbers. */
enum {
    TLS_SERVER_NAME,
    TLS_GROUPS,
    TLS_POINT_FORMATS,
    TLS_SCHEMES,
    TLS_PROTOCOLS,
    TLS_EXTENDED_MASTER,
    TLS_RECORD_LIMIT,
    TLS_SESSION_TICKET,
    TLS_PRE_SHARED_KEY,
    TLS_EARLY_DATA,
    TLS_VERSIONS,
    TLS_COOKIE,
    TLS_KEY_MODES,
    TLS_KEY_SHARE,
    TLS_RENEGOTIATION,
    TLS_UNKNOWN
};
#define TLS_BIT(extension) (1U << (extension))

/* A block of extensions whose framing has been checked. */
typedef struct tare_tls_extensions {
    tare_slice block;
    unsigned present;
} tare_tls_extensions;

typedef struct tare_tls_handshake tare_tls_handshake;
typedef struct tare_tls_session tare_tls_session;
typedef tare_status tare_tls_stage(tare_tls_handshake *handshake);

/* A row of the state table: a message that may come next. A NULL stage ends the rows. */
typedef struct tare_tls_expectation {
    uint16_t type;
    tare_tls_stage *stage;
} tare_tls_expectation;

/* What a ticket brings back. */
typedef struct tare_tls_resumption {
    tare_time since;
    uint16_t suite;
    uint8_t version, peer_size;
    bool authenticated;
    uint8_t secret[TARE_TLS_SECRET_SIZE], peer[TARE_TLS_PEER_SIZE];
} tare_tls_resumption;

/* The optional features, each set by its own `tare_tls_use_` call. */
typedef struct tare_tls_peer_feature {
    tare_tls_stage *request, *take_certificate;
    /* Starts the job for the scheme and signature that `reader` holds. */
    tare_status (*start_verify)(tare_tls_handshake *handshake, tare_reader *reader,
                                const tare_signed_message *message);
    void (*write_schemes)(tare_tls_handshake *handshake, size_t hash_size);
} tare_tls_peer_feature;

typedef struct tare_tls_ticket_feature {
    /* Appends a ticket to `out`. */
    void (*seal)(tare_tls_handshake *handshake, const uint8_t *secret);
    /* Fills in the session if the ticket is good for it. */
    bool (*open)(tare_tls_handshake *handshake, tare_slice ticket, uint8_t *secret);
    tare_tls_stage *issue;
} tare_tls_ticket_feature;

typedef struct tare_tls_legacy_feature {
    tare_tls_stage *take_hello;
    /* The cipher's key and its IV of 12 bytes, for one direction. */
    tare_status (*derive_keys)(const tare_tls_session *session, unsigned direction, uint8_t *key,
                               uint8_t *iv);
    tare_status (*export_keys)(const tare_tls_session *session, const char *label,
                               tare_slice context, tare_span output);
    /* A DTLS client's, whose suites differ. */
    void (*write_suites)(tare_tls_handshake *handshake);
} tare_tls_legacy_feature;

/* What all the handshakes of a server or a client share. */
typedef struct tare_tls_context {
    tare_tls_config config;
    tare_loop *loop;
    bool is_server, peer_optional;
    tare_tls_stage *first;
    const tare_tls_peer_feature *peers;
    const tare_trust *trust;
    const tare_tls_legacy_feature *legacy;
    /* A server's. */
    tare_tls_stage *take_key_offer;
    tare_slice (*find_key)(tare_slice identity, void *user);
    const tare_tls_ticket_feature *tickets;
    uint32_t ticket_lifetime_s;
    uint8_t ticket_generation, ticket_key_count;
    tare_time ticket_key_made;
    uint8_t ticket_keys[2][32];
    /* A client's. */
    tare_slice key_identity, key;
    tare_tls_ticket *store;
    size_t store_count;
    tare_status (*take_ticket)(struct tare_tls_context *context, tare_tls_session *session,
                               tare_slice body);
} tare_tls_context;

/* What outlasts the handshake. */
struct tare_tls_session {
    const tare_tls_suite *suite;
    tare_slice protocol;
    tare_slice host; /* A client's. */
    uint16_t group, send_limit;
    uint16_t early_allowance; /* Bytes of refused early data that may still be skipped. */
    uint8_t version, peer_size;
    bool is_server, authenticated, resumed, pre_shared;
    /* A server lets go of its handshake as soon as it can tell what the client's Finished will be.
     */
    bool awaits_finished;
    /* TLS 1.3: the traffic secrets. TLS 1.2: the client's and the server's random. */
    uint8_t secrets[2][TARE_TLS_SECRET_SIZE];
    /* TLS 1.3: for exporters. TLS 1.2: the master secret. */
    uint8_t master[TARE_TLS_SECRET_SIZE];
    /* A server's next read secret, or a client's secret for resumption. */
    uint8_t kept[TARE_TLS_SECRET_SIZE];
    uint8_t finished[TARE_TLS_SECRET_SIZE];
    uint8_t peer[TARE_TLS_PEER_SIZE];
};

struct tare_tls_handshake {
    tare_tls_context *context;
    tare_tls_session *session;

    /* What is to happen next, in this order. With none of it left, the handshake is over. */
    tare_slice unhashed;
    bool change_cipher; /* Send that record. */
    uint8_t new_keys;   /* A bit for each direction. */
    tare_slice output;
    tare_job *job;
    tare_tls_stage *next;
    const tare_tls_expectation *expects;

    /* Where the shared chains of stages go on when they end. */
    tare_tls_stage *then;
    tare_writer message, out;
    void *work;
    uint8_t *secrets; /* A client's, of its key shares. */
    tare_hash transcript;

    /* Views of the peer's last hello, for as long as `message` holds that. */
    tare_tls_extensions extensions;
    tare_slice suites, peer_share, chain;

    const tare_tls_identity *identity;
    const tare_key_exchange *group;
    const tare_key_exchange *live[2]; /* Whose secrets must be discarded. */
    uint8_t *live_secrets[2];
    tare_tls_ticket *ticket;
    /* A server's: when the peer last proved itself by more than a ticket. A client's: when its
     * ticket expires. */
    tare_time since;
    size_t mark, progress;
    unsigned offered;     /* The extensions that a client sent, or that a server is to answer. */
    uint32_t name_digest; /* Of the name that a server was asked for. */
    uint16_t scheme, key_index, peer_key_size;
    uint8_t peer_key_kind, session_id_size;
    bool retried, has_key, key_is_external, certificate_requested, sent_change_cipher, wants_ticket;
    uint8_t random[32], session_id[32];
    uint8_t secret[TARE_TLS_SECRET_SIZE]; /* The key schedule's current one. */
    uint8_t shared[64];
    uint8_t content[165]; /* What a signature covers: at most two randoms and a P-384 share. */
    uint8_t peer_key[532];
};

#define TARE_TLS_TRY(call)               \
    do {                                 \
        tare_status try_status = (call); \
        if (try_status != TARE_OK) {     \
            return try_status;           \
        }                                \
    } while (0)

static inline size_t tare_tls_hash_size(const tare_tls_session *session) {
    return session->suite->hash->size;
}

static inline bool tare_tls_has(const tare_tls_extensions *extensions, unsigned extension) {
    return extensions->present & TLS_BIT(extension);
}

static inline tare_time tare_tls_now(const tare_tls_context *context) {
    return tare_loop_scheduler(context->loop)->now;
}

extern const uint8_t tare_tls_retry_random[32];
#define TARE_TLS_DOWNGRADE_MARK "DOWNGRD\x01"

/* tls_handshake.c */

/* Takes bytes off `*input` up to the end of one message, whose stage is then next. */
TARE_MUST_USE tare_status tare_tls_feed(tare_tls_handshake *handshake, tare_slice *input);
/* Looks a message up in the state table. */
TARE_MUST_USE tare_status tare_tls_accept(tare_tls_handshake *handshake, unsigned type);
void tare_tls_hash_some(tare_tls_handshake *handshake);
/* Discards the secrets of key shares. */
void tare_tls_drop_shares(tare_tls_handshake *handshake);
tare_status tare_tls_cause_of(uint8_t alert);

/* For stages. The last three return what the stage should. */
tare_reader tare_tls_body(const tare_tls_handshake *handshake);
tare_writer *tare_tls_begin(tare_tls_handshake *handshake, unsigned type);
void tare_tls_end(tare_tls_handshake *handshake);
/* Hashes the message that came. */
tare_status tare_tls_absorb(tare_tls_handshake *handshake, tare_tls_stage *next);
/* Ends, hashes and sends the message that was begun. */
tare_status tare_tls_send(tare_tls_handshake *handshake, tare_tls_stage *next);
/* Runs the job in `work`, if `started` says that it has. */
tare_status tare_tls_run(tare_tls_handshake *handshake, tare_status started, tare_tls_stage *next);
tare_status tare_tls_expect(tare_tls_handshake *handshake, const tare_tls_expectation *rows);

/* tls_extensions.c */

/* Fails the reader on bad framing, a repeated extension, or one after the pre-shared key. */
tare_tls_extensions tare_tls_read_extensions(tare_reader *reader, bool in_client_hello);
/* A cursor on an extension's data. It has failed if there is no such extension. */
tare_reader tare_tls_extension(const tare_tls_extensions *extensions, unsigned extension);
/* The list of two-byte numbers that is all of an extension, after its length of `width` bytes. */
TARE_MUST_USE tare_status tare_tls_numbers(const tare_tls_extensions *extensions,
                                           unsigned extension, size_t width, tare_slice *numbers);
bool tare_tls_lists(tare_slice numbers, unsigned number);
/* Close it with `tare_write_close` and a width of 2. */
size_t tare_tls_open_extension(tare_writer *writer, unsigned extension);
/* An extension whose data is one number of `width` bytes, which may be none. */
void tare_tls_write_extension(tare_writer *writer, unsigned extension, uint32_t value,
                              size_t width);
/* The protocol and the record limit, which both roles and both versions treat alike. */
TARE_MUST_USE tare_status tare_tls_read_options(tare_tls_handshake *handshake);
void tare_tls_write_options(tare_tls_handshake *handshake, tare_slice protocols);

/* tls_schedule.c: RFC 8446 section 7. */

/* Derive-Secret from the current one, over the transcript so far. */
TARE_MUST_USE tare_status tare_tls_derive(tare_tls_handshake *handshake, const char *label,
                                          uint8_t *output);
/* The early secret; an empty key is none. */
TARE_MUST_USE tare_status tare_tls_start_schedule(tare_tls_handshake *handshake,
                                                  const tare_hash_algorithm *hash, tare_slice key);
/* The MAC of a Finished or a binder over `transcript`. */
TARE_MUST_USE tare_status tare_tls_mac(const tare_hash *transcript, const uint8_t *secret,
                                       uint8_t *mac);
TARE_MUST_USE tare_status tare_tls_binder(tare_tls_handshake *handshake,
                                          const tare_hash *transcript, uint8_t *mac);
/* Replaces the transcript by its own digest, after a retry (section 4.4.1). */
TARE_MUST_USE tare_status tare_tls_fold_transcript(tare_tls_handshake *handshake);
/* Stages that go on at `then`. The first follows the ServerHello, and changes both keys. The second
 * follows the server's Finished; it leaves the client's secret in `kept`, and changes the server's.
 */
tare_tls_stage tare_tls_enter_handshake_keys, tare_tls_enter_application_keys;
/* For a KeyUpdate (section 7.2). */
TARE_MUST_USE tare_status tare_tls_next_secret(tare_tls_session *session, unsigned direction);
TARE_MUST_USE tare_status tare_tls_send_finished(tare_tls_handshake *handshake,
                                                 tare_tls_stage *next);
/* Compares a Finished's body with `session->finished`. */
TARE_MUST_USE tare_status tare_tls_check_finished(const tare_tls_session *session, tare_slice body,
                                                  size_t size);
/* Checks the peer's TLS 1.3 Finished, which is the message that came. */
TARE_MUST_USE tare_status tare_tls_verify_finished(tare_tls_handshake *handshake);

/* tls_signing.c */

/* Sets `scheme` to one of the peer's that the identity can make with a hash of `hash_size`. */
bool tare_tls_choose_scheme(tare_tls_handshake *handshake, tare_slice schemes, size_t hash_size);
/* Sends the identity's chain, or an empty one, and goes on at `then`. */
tare_tls_stage tare_tls_send_certificate;
/* Signs, appends the scheme and the signature to the message that was begun, sends that, and goes
 * on at `then`. */
TARE_MUST_USE tare_status tare_tls_sign_and_send(tare_tls_handshake *handshake,
                                                 tare_signed_message message);
/* Starts to verify the peer's TLS 1.3 CertificateVerify, which is the message that came. */
TARE_MUST_USE tare_status tare_tls_check_certificate_verify(tare_tls_handshake *handshake,
                                                            tare_tls_stage *next);
/* Goes on at `then`. */
tare_tls_stage tare_tls_send_certificate_verify;
TARE_MUST_USE tare_status tare_tls_check_identity(const tare_tls_config *config,
                                                  const tare_tls_identity *identity);

/* tls13_server.c and tls13_client.c */

tare_tls_stage tare_tls_server_first, tare_tls_client_first;
/* Where the server goes on once the ClientHello is hashed. */
tare_tls_stage tare_tls_server_respond;
/* Up to the extensions, whose block the caller closes at the mark that is returned. */
size_t tare_tls_begin_server_hello(tare_tls_handshake *handshake, const uint8_t *random,
                                   unsigned suite);

/* tls_client_hello.c */

/* Builds and sends a ClientHello, and goes on at `then`. `cookie` is that of a retry. */
TARE_MUST_USE tare_status tare_tls_send_client_hello(tare_tls_handshake *handshake,
                                                     tare_slice cookie);
/* Refuses any extension that is not among `allowed` and the offered ones. */
TARE_MUST_USE tare_status tare_tls_check_answers(const tare_tls_handshake *handshake,
                                                 unsigned allowed);
/* The configured group of this number, or NULL. */
const tare_key_exchange *tare_tls_group(const tare_tls_handshake *handshake, unsigned number);
/* The client's key share for a group, as an index of `live`; or 2. */
size_t tare_tls_share_index(const tare_tls_handshake *handshake, unsigned group);

/* tls_ticket_store.c: a cleared entry for the session's host, or NULL if `bytes` cannot be kept. */
tare_tls_ticket *tare_tls_store_ticket(tare_tls_context *context, const tare_tls_session *session,
                                       tare_slice bytes, uint32_t lifetime_s);

/* tls_key_offer.c */
tare_tls_stage tare_tls_take_key_offer;

#endif
