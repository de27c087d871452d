#include "psa_glue.h"

#ifdef PSA_IS_PRESENT

typedef struct group {
    psa_ecc_family_t family;
    size_t bits;
} group;

typedef struct agreement {
    tare_job job;
    const tare_key_exchange *exchange;
    psa_key_id_t key;
    uint8_t *secret; /* Where an initiator keeps the key. A responder's ends with the job. */
    tare_slice peer_share;
    uint8_t *share, *shared; /* NULL where there is none to make. */
} agreement;

_Static_assert(sizeof(agreement) <= TARE_PSA_WORKSPACE_SIZE, "the workspace is too small");

static psa_status_t make_share(agreement *work) {
    const group *chosen = work->exchange->context;
    psa_key_attributes_t attributes =
        volatile_key(PSA_KEY_TYPE_ECC_KEY_PAIR(chosen->family), PSA_KEY_USAGE_DERIVE, PSA_ALG_ECDH);
    size_t size;
    psa_set_key_bits(&attributes, chosen->bits);
    psa_status_t status = psa_generate_key(&attributes, &work->key);
    return status ? status
                  : psa_export_public_key(work->key, work->share,
                                          work->exchange->initiator_share_size, &size);
}

/* PSA need not refuse an X25519 point of low order, which shows as a result of zeros. */
static tare_status agree(const agreement *work) {
    static const uint8_t zeros[TARE_P384_SHARED_SIZE] = {0};
    size_t size = work->exchange->shared_size;
    psa_status_t status = psa_raw_key_agreement(PSA_ALG_ECDH, work->key, work->peer_share.data,
                                                work->peer_share.size, work->shared, size, &size);
    if (!status && work->exchange->group == TARE_GROUP_X25519 &&
        tare_secret_equal(work->shared, zeros, size)) {
        return TARE_ERROR_PUBLIC_KEY;
    }
    return status_from_psa(status, TARE_ERROR_PUBLIC_KEY);
}

/* All in one slice, so that an abandoned job leaves no key behind. */
static tare_status step(tare_job *job) {
    agreement *work = (agreement *)job;
    tare_status status =
        work->share ? status_from_psa(make_share(work), TARE_ERROR_PROVIDER) : TARE_OK;
    if (!status && work->shared) {
        status = agree(work);
    }
    if (work->secret) {
        memcpy(work->secret, &work->key, sizeof work->key);
    } else if (work->share) {
        psa_destroy_key(work->key);
    }
    *work = (agreement){.job = {job_has_ended}};
    return status;
}

static tare_status start_initiate(const tare_key_exchange *exchange, void *workspace,
                                  tare_random *random, uint8_t *secret, uint8_t *share) {
    (void)random;
    memset(secret, 0, TARE_PSA_SECRET_SIZE);
    *(agreement *)workspace =
        (agreement){.job = {step}, .exchange = exchange, .secret = secret, .share = share};
    return TARE_OK;
}

static tare_status start_respond(const tare_key_exchange *exchange, void *workspace,
                                 tare_random *random, tare_slice peer_share, uint8_t *share,
                                 uint8_t *shared) {
    (void)random;
    *(agreement *)workspace = (agreement){.job = {step},
                                          .exchange = exchange,
                                          .peer_share = peer_share,
                                          .share = share,
                                          .shared = shared};
    return peer_share.size == exchange->initiator_share_size ? TARE_OK : TARE_ERROR_PUBLIC_KEY;
}

static tare_status start_finish(const tare_key_exchange *exchange, void *workspace,
                                const uint8_t *secret, tare_slice peer_share, uint8_t *shared) {
    tare_status status = start_respond(exchange, workspace, NULL, peer_share, NULL, shared);
    memcpy(&((agreement *)workspace)->key, secret, TARE_PSA_SECRET_SIZE);
    return status;
}

static void release(const tare_key_exchange *exchange, uint8_t *secret) {
    psa_key_id_t key;
    (void)exchange;
    memcpy(&key, secret, sizeof key);
    psa_destroy_key(key);
}

static const group x25519 = {PSA_ECC_FAMILY_MONTGOMERY, 255};
static const group p256 = {PSA_ECC_FAMILY_SECP_R1, 256};
static const group p384 = {PSA_ECC_FAMILY_SECP_R1, 384};

#define PROVIDER(name, number, share_size, shared_size)                                            \
    {                                                                                              \
        "psa_" #name, number, TARE_PSA_SECRET_SIZE, share_size, share_size, shared_size,           \
            TARE_PSA_WORKSPACE_SIZE, start_initiate, start_respond, start_finish, release, &(name) \
    }

const tare_key_exchange tare_psa_x25519_exchange = PROVIDER(x25519, TARE_GROUP_X25519, 32, 32);
const tare_key_exchange tare_psa_p256_exchange = PROVIDER(p256, TARE_GROUP_P256, 65, 32);
const tare_key_exchange tare_psa_p384_exchange = PROVIDER(p384, TARE_GROUP_P384, 97, 48);

#endif
