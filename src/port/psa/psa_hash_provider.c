#include "psa_glue.h"

#ifdef PSA_IS_PRESENT

/* The state holds the first error, and then the start of PSA's operation. That is a union of every
 * hash, of which SHA-256 uses only a part. */
#define KEPT (sizeof((tare_hash *)NULL)->state.bytes - sizeof(psa_status_t))

typedef union opened {
    psa_hash_operation_t operation;
    uint8_t bytes[sizeof(psa_hash_operation_t) > KEPT ? sizeof(psa_hash_operation_t) : KEPT];
} opened;

static psa_status_t take_out(const tare_hash *hash, opened *local) {
    psa_status_t status;
    memcpy(&status, hash->state.bytes, sizeof status);
    memset(local, 0, sizeof *local);
    memcpy(local->bytes, hash->state.bytes + sizeof status, KEPT);
    return status;
}

static void put_back(tare_hash *hash, opened *local, psa_status_t status) {
    for (size_t i = KEPT; i < sizeof local->operation; i++) {
        status = local->bytes[i] ? PSA_ERROR_NOT_SUPPORTED : status;
    }
    if (status) {
        psa_hash_abort(&local->operation);
    }
    memcpy(hash->state.bytes, &status, sizeof status);
    memcpy(hash->state.bytes + sizeof status, local->bytes, KEPT);
    tare_wipe(local, sizeof *local);
}

static void start(tare_hash *hash) {
    opened local = {.bytes = {0}};
    put_back(hash, &local, psa_hash_setup(&local.operation, PSA_ALG_SHA_256));
}

static void add(tare_hash *hash, const uint8_t *data, size_t size) {
    opened local;
    psa_status_t status = take_out(hash, &local);
    put_back(hash, &local, status ? status : psa_hash_update(&local.operation, data, size));
}

static tare_status finish(tare_hash *hash, uint8_t *digest) {
    opened local;
    size_t size;
    psa_status_t status = take_out(hash, &local);
    put_back(hash, &local,
             status ? status : psa_hash_finish(&local.operation, digest, TARE_SHA256_SIZE, &size));
    memcpy(&status, hash->state.bytes, sizeof status);
    return status_from_psa(status, TARE_ERROR_PROVIDER);
}

static const uint8_t identifier[] = {0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x02, 0x01};

const tare_hash_algorithm tare_psa_sha256 = {
    start, add, finish, {identifier, sizeof identifier}, TARE_SHA256_SIZE, 64};

#endif
