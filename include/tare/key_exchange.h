/** @file
 * Key agreement, in the one shape that fits curves, Diffie-Hellman groups and ML-KEM.
 *
 * 1. The initiator makes a secret and a share, and sends the share.
 * 2. The responder takes that share, and makes its own share and the shared secret.
 * 3. The initiator finishes with its secret and the responder's share.
 *
 * An algorithm is a constant descriptor, so one that the application does not name is not linked.
 * A provider, such as an accelerator or a secure element, is just another descriptor.
 *
 * Each step is a job. `workspace` is `workspace_size` bytes, aligned to 8, and begins with the
 * `tare_job`: once a `start_` call has returned `TARE_OK`, step `(tare_job *)workspace`. The
 * workspace and every argument stay in place until the job ends. A job that ends, well or not,
 * wipes its secrets from the workspace; to abandon one, call `tare_wipe` on the workspace.
 *
 * Errors, from the start or from the job: `TARE_ERROR_PUBLIC_KEY` for a share of the wrong size,
 * off the curve or of low order, `TARE_ERROR_PRIVATE_KEY` for a bad secret, and
 * `TARE_ERROR_ENTROPY`. After an error the outputs hold nothing of use.
 * @ingroup crypto
 */
#ifndef TARE_KEY_EXCHANGE_H
#define TARE_KEY_EXCHANGE_H

#include <tare/job.h>
#include <tare/random.h>

TARE_BEGIN_DECLARATIONS

/** Which algorithm a descriptor does. The numbers are those of the TLS Supported Groups registry,
 * or from its private range where it has none. */
enum {
    TARE_GROUP_P256 = 0x0017,
    TARE_GROUP_P384 = 0x0018,
    TARE_GROUP_X25519 = 0x001d,
    TARE_GROUP_MLKEM768 = 0x0201,
    TARE_GROUP_DH14 = 0xfe0e
};

typedef struct tare_key_exchange tare_key_exchange;

struct tare_key_exchange {
    const char *name;
    uint16_t group;
    uint16_t secret_size; /**< The secret is opaque: a provider may keep only a handle in it. */
    uint16_t initiator_share_size;
    uint16_t responder_share_size;
    uint16_t shared_size;
    uint32_t workspace_size;
    tare_status (*start_initiate)(const tare_key_exchange *exchange, void *workspace,
                                  tare_random *random, uint8_t *secret, uint8_t *share);
    tare_status (*start_respond)(const tare_key_exchange *exchange, void *workspace,
                                 tare_random *random, tare_slice peer_share, uint8_t *share,
                                 uint8_t *shared);
    /** Leaves `secret` as it is, so a static key can finish many times. */
    tare_status (*start_finish)(const tare_key_exchange *exchange, void *workspace,
                                const uint8_t *secret, tare_slice peer_share, uint8_t *shared);
    /** Frees what a secret refers to. NULL where it refers to nothing. */
    void (*release)(const tare_key_exchange *exchange, uint8_t *secret);
    const void *context; /**< The implementation's own. */
};

/** Step 1 in one call. */
TARE_MUST_USE tare_status tare_key_exchange_initiate(const tare_key_exchange *exchange,
                                                     void *workspace, tare_random *random,
                                                     uint8_t *secret, uint8_t *share);

/** Step 2 in one call. */
TARE_MUST_USE tare_status tare_key_exchange_respond(const tare_key_exchange *exchange,
                                                    void *workspace, tare_random *random,
                                                    tare_slice peer_share, uint8_t *share,
                                                    uint8_t *shared);

/** Step 3 in one call. */
TARE_MUST_USE tare_status tare_key_exchange_finish(const tare_key_exchange *exchange,
                                                   void *workspace, const uint8_t *secret,
                                                   tare_slice peer_share, uint8_t *shared);

/** Releases and wipes a secret. Call it once for each initiation that started, finished or not. */
void tare_key_exchange_discard(const tare_key_exchange *exchange, uint8_t *secret);

/** X25519 (RFC 7748). Secret, shares and shared secret are all of this size. */
#define TARE_X25519_SIZE 32
#define TARE_X25519_WORKSPACE_SIZE 576
/** The fastest kernel that this processor has; shares come from the Ed25519 fixed-base table. */
extern const tare_key_exchange tare_x25519_exchange;
/** The least flash. */
extern const tare_key_exchange tare_x25519_compact_exchange;

/** X25519 in one call, with the workspace on the stack. A secret is any 32 bytes but all zeros. */
TARE_MUST_USE tare_status tare_x25519(uint8_t shared[TARE_X25519_SIZE],
                                      const uint8_t secret[TARE_X25519_SIZE],
                                      const uint8_t peer_public_key[TARE_X25519_SIZE]);
TARE_MUST_USE tare_status tare_x25519_public_key(uint8_t public_key[TARE_X25519_SIZE],
                                                 const uint8_t secret[TARE_X25519_SIZE]);

/** The X25519 kernels that are built in and that this processor can run, for comparing them; NULL
 * after the last. Kernel 0, portable 32-bit C, is the baseline. */
const tare_key_exchange *tare_x25519_kernel(size_t index);

/** ECDH (SEC 1). The secret is a big-endian scalar, a share is an uncompressed point, and the
 * shared secret is an x coordinate. */
#define TARE_P256_SECRET_SIZE 32
#define TARE_P256_SHARE_SIZE 65
#define TARE_P256_SHARED_SIZE 32
#define TARE_P384_SECRET_SIZE 48
#define TARE_P384_SHARE_SIZE 97
#define TARE_P384_SHARED_SIZE 48
#define TARE_ECDH_WORKSPACE_SIZE 1920
extern const tare_key_exchange tare_p256_exchange;
extern const tare_key_exchange tare_p256_compact_exchange;
extern const tare_key_exchange tare_p384_exchange;

TARE_END_DECLARATIONS
#endif
