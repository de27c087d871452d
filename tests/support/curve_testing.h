/* What the tests of the curves share. */
#ifndef CURVE_TESTING_H
#define CURVE_TESTING_H

#include "testing.h"

#include <tare/key_exchange.h>
#include <tare/signature.h>

#define BYTES(array) tare_slice_of(array, sizeof(array))

/* A source that gives the same bytes for ever, or fails if it has none. */
typedef struct stuck_random {
    tare_random random;
    const uint8_t *bytes;
} stuck_random;

static inline tare_status stuck_fill(tare_random *random, uint8_t *output, size_t size) {
    const uint8_t *bytes = ((stuck_random *)random)->bytes;
    if (!bytes) {
        return TARE_ERROR_ENTROPY;
    }
    memcpy(output, bytes, size);
    return TARE_OK;
}

#define STUCK(bytes) (&(stuck_random){{stuck_fill}, bytes}.random)

/* Of the exact size, so that the sanitizer sees an overrun, and not zeroed. */
static inline uint8_t *new_workspace(size_t size) {
    return memset(malloc(size), 0xa5, size);
}

/* After its first field, a job that has ended holds only zeros, and bytes that it never touched. */
static inline tare_status free_wiped(uint8_t *workspace, size_t size, tare_status status) {
    for (size_t i = sizeof(tare_job); !status && i < size; i++) {
        assert_true(workspace[i] == 0 || workspace[i] == 0xa5);
    }
    free(workspace);
    return status;
}

static inline tare_status initiate(const tare_key_exchange *exchange, const uint8_t *entropy,
                                   uint8_t *secret, uint8_t *share) {
    uint8_t *workspace = new_workspace(exchange->workspace_size);
    return free_wiped(
        workspace, exchange->workspace_size,
        tare_key_exchange_initiate(exchange, workspace, STUCK(entropy), secret, share));
}

static inline tare_status respond(const tare_key_exchange *exchange, const uint8_t *entropy,
                                  tare_slice peer_share, uint8_t *share, uint8_t *shared) {
    uint8_t *workspace = new_workspace(exchange->workspace_size);
    return free_wiped(
        workspace, exchange->workspace_size,
        tare_key_exchange_respond(exchange, workspace, STUCK(entropy), peer_share, share, shared));
}

static inline tare_status finish(const tare_key_exchange *exchange, const uint8_t *secret,
                                 tare_slice peer_share, uint8_t *shared) {
    uint8_t *workspace = new_workspace(exchange->workspace_size);
    return free_wiped(workspace, exchange->workspace_size,
                      tare_key_exchange_finish(exchange, workspace, secret, peer_share, shared));
}

static inline tare_status sign(const tare_signing_key *key, tare_signed_message message,
                               uint8_t *signature) {
    uint8_t *workspace = new_workspace(key->workspace_size);
    return free_wiped(workspace, key->workspace_size,
                      tare_sign(key, workspace, NULL, &message, signature));
}

static inline tare_status verify(const tare_verifier *verifier, tare_slice public_key,
                                 tare_signed_message message, tare_slice signature) {
    uint8_t *workspace = new_workspace(verifier->workspace_size);
    tare_status status = tare_verify(verifier, workspace, public_key, &message, signature);
    free(workspace);
    return status;
}

static inline tare_signed_message hashed(const tare_hash_algorithm *hash, tare_slice bytes) {
    return (tare_signed_message){.hash = hash, .bytes = bytes};
}

#endif
