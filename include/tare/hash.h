/** @file
 * Hashes, HMAC, HKDF and PBKDF2. An algorithm is a descriptor that the application names, so one
 * that is not named is not linked.
 *
 * Time depends on sizes alone. A Cortex-M4 spends about 32 instructions a byte on SHA-256 and up
 * to 160 on the others, so code on the loop adds long input in pieces.
 * @ingroup crypto
 */
#ifndef TARE_HASH_H
#define TARE_HASH_H

#include <tare/bytes.h>
#include <tare/job.h>

TARE_BEGIN_DECLARATIONS

#define TARE_SHA1_SIZE 20
#define TARE_SHA256_SIZE 32
#define TARE_SHA384_SIZE 48
#define TARE_SHA512_SIZE 64
/** The largest digest and the largest block of any algorithm. */
#define TARE_HASH_MAX_SIZE 64
#define TARE_HASH_MAX_BLOCK_SIZE 136

struct tare_hash;

/** A hash function. A provider fills one in, keeps all its state in `tare_hash.state.bytes`, and
 * reports any failure from `finish`. */
typedef struct tare_hash_algorithm {
    void (*start)(struct tare_hash *hash);
    void (*add)(struct tare_hash *hash, const uint8_t *data, size_t size);
    tare_status (*finish)(struct tare_hash *hash, uint8_t *digest);
    tare_slice oid; /**< The content bytes of its object identifier; may be empty. */
    uint16_t size;  /**< Of the digest. */
    uint16_t block_size;
} tare_hash_algorithm;

/** Broken for signatures. For the protocols that demand it, such as WebSocket and SNMPv3. */
extern const tare_hash_algorithm tare_sha1;
extern const tare_hash_algorithm tare_sha256;
/** The same digests as `tare_sha256` from the least flash. */
extern const tare_hash_algorithm tare_sha256_compact;
extern const tare_hash_algorithm tare_sha384;
extern const tare_hash_algorithm tare_sha512;
extern const tare_hash_algorithm tare_sha3_256;
extern const tare_hash_algorithm tare_sha3_512;
/** RFC 7693, with digests of 32 and of 16 bytes. */
extern const tare_hash_algorithm tare_blake2s_256;
extern const tare_hash_algorithm tare_blake2s_128;

/** SHAKE128 or SHAKE256 (FIPS 202) in progress. Assignment copies it; `tare_wipe` ends it. */
typedef struct tare_shake {
    /** @privatesection */
    uint64_t lanes[25];
    uint8_t rate, position;
    uint8_t suffix; /* Zero once output has begun. */
} tare_shake;

void tare_shake128_start(tare_shake *shake);
void tare_shake256_start(tare_shake *shake);
/** All input comes before the first read. */
void tare_shake_add(tare_shake *shake, tare_slice data);
/** The next bytes of output. */
void tare_shake_read(tare_shake *shake, tare_span output);

/** A hash in progress. Assignment copies it, which is how a transcript is read midway. */
typedef struct tare_hash {
    const tare_hash_algorithm *algorithm;
    /** @privatesection */
    union {
        struct {
            union {
                uint32_t narrow[16];
                uint64_t wide[8];
            } chain;
            uint8_t buffer[128];
            uint64_t count;
            void (*compress)(void *chain, const uint8_t *data, size_t blocks);
        } blocks;
        tare_shake sponge;
        uint8_t bytes[208];
    } state;
} tare_hash;

void tare_hash_start(tare_hash *hash, const tare_hash_algorithm *algorithm);
void tare_hash_add(tare_hash *hash, tare_slice data);

/** Writes `algorithm->size` bytes and wipes the state. Only a provider can fail. */
TARE_MUST_USE tare_status tare_hash_finish(tare_hash *hash, uint8_t *digest);

/** The digest of what was added so far; more may be added afterwards. */
TARE_MUST_USE tare_status tare_hash_peek(const tare_hash *hash, uint8_t *digest);

/** Start, add and finish in one call. `digest` may overlap `data`. */
TARE_MUST_USE tare_status tare_hash_compute(const tare_hash_algorithm *algorithm, tare_slice data,
                                            uint8_t *digest);

/** Starts one of the two BLAKE2s algorithms in its keyed mode, which is a MAC.
 * @return `TARE_ERROR_KEY_SIZE` for a key of more than 32 bytes, and `TARE_ERROR_ARGUMENT` for
 * another algorithm. */
TARE_MUST_USE tare_status tare_blake2s_start_keyed(tare_hash *hash,
                                                   const tare_hash_algorithm *algorithm,
                                                   tare_slice key);

/** An HMAC (RFC 2104) in progress. To key once, start one and copy it for each message. */
typedef struct tare_hmac {
    /** @privatesection */
    tare_hash inner, outer;
    tare_status status;
} tare_hmac;

/** The key may have any size. */
void tare_hmac_start(tare_hmac *hmac, const tare_hash_algorithm *algorithm, tare_slice key);
void tare_hmac_add(tare_hmac *hmac, tare_slice data);

/** Writes `algorithm->size` bytes and wipes the state. */
TARE_MUST_USE tare_status tare_hmac_finish(tare_hmac *hmac, uint8_t *tag);

/** Finishes, and compares with `tag` in constant time. The tag may be cut short, but to no fewer
 * than 10 bytes. The caller checks that its size is the one that the protocol fixes.
 * @return `TARE_ERROR_AUTHENTICATION` if it differs or has an impossible size. */
TARE_MUST_USE tare_status tare_hmac_verify(tare_hmac *hmac, tare_slice tag);

/** Start, add and finish in one call. `tag` may overlap `key` or `data`. */
TARE_MUST_USE tare_status tare_hmac_compute(const tare_hash_algorithm *algorithm, tare_slice key,
                                            tare_slice data, uint8_t *tag);

/** RFC 5869 section 2.2. Writes `algorithm->size` bytes to `key`, which may overlap the inputs. */
TARE_MUST_USE tare_status tare_hkdf_extract(const tare_hash_algorithm *algorithm, tare_slice salt,
                                            tare_slice secret, uint8_t *key);

/** RFC 5869 section 2.3. An `output` of at most one digest may overlap the inputs.
 * @return `TARE_ERROR_RANGE` for more than 255 digests of output. */
TARE_MUST_USE tare_status tare_hkdf_expand(const tare_hash_algorithm *algorithm, tare_slice key,
                                           tare_slice info, tare_span output);

/** PBKDF2 (RFC 8018) as a job. It wipes itself when it ends; to abandon it, call `tare_wipe`. */
typedef struct tare_pbkdf2 {
    tare_job job;
    /** Set by the start to what keeps a step short. The caller may then change it. */
    uint32_t iterations_per_step;
    /** @privatesection */
    uint32_t iterations, left, index;
    tare_slice salt;
    tare_span output;
    tare_hmac keyed;
    uint8_t link[TARE_HASH_MAX_SIZE], sum[TARE_HASH_MAX_SIZE];
} tare_pbkdf2;

/** The password is read here. `salt` and `output` stay in place until the job ends.
 * @return `TARE_ERROR_ARGUMENT` for zero iterations or no output. */
TARE_MUST_USE tare_status tare_pbkdf2_start(tare_pbkdf2 *pbkdf2,
                                            const tare_hash_algorithm *algorithm,
                                            tare_slice password, tare_slice salt,
                                            uint32_t iterations, tare_span output);

TARE_END_DECLARATIONS
#endif
