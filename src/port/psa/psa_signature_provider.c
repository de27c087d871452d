#include "psa_glue.h"

#ifdef PSA_IS_PRESENT
#include "../../crypto/curves/scalar.h"

typedef struct operation {
    tare_job job;
    tare_signed_message message;
    psa_algorithm_t algorithm;
    const tare_psa_key *key; /* NULL when verifying. */
    uint8_t *output;
    psa_key_type_t type;
    tare_slice public_key, signature;
    tare_hash hash;
} operation;

_Static_assert(sizeof(operation) <= TARE_PSA_WORKSPACE_SIZE, "the workspace is too small");

static psa_algorithm_t hash_from(const tare_hash_algorithm *hash) {
    static const psa_algorithm_t nist[] = {PSA_ALG_SHA_256, PSA_ALG_SHA_384, PSA_ALG_SHA_512};
    tare_slice oid = hash->oid;
    if (oid.size == 9 &&
        tare_slice_starts_with(oid, TARE_TEXT("\x60\x86\x48\x01\x65\x03\x04\x02")) &&
        oid.data[8] - 1U < 3) {
        return nist[oid.data[8] - 1];
    }
    return tare_slice_equal(oid, TARE_TEXT("\x2b\x0e\x03\x02\x1a")) ? PSA_ALG_SHA_1 : 0;
}

/* The same moduli as the library's own RSA takes. */
static bool size_is_allowed(const psa_key_attributes_t *attributes) {
    size_t bits = psa_get_key_bits(attributes);
    return !PSA_KEY_TYPE_IS_RSA(psa_get_key_type(attributes)) || (bits >= 2048 && bits <= 4096);
}

static tare_status verify_digest(const operation *work, tare_slice digest) {
    psa_key_attributes_t attributes =
        volatile_key(work->type, PSA_KEY_USAGE_VERIFY_HASH, work->algorithm);
    psa_key_id_t key = PSA_KEY_ID_NULL;
    psa_status_t status =
        psa_import_key(&attributes, work->public_key.data, work->public_key.size, &key);
    if (status) {
        return status_from_psa(status, TARE_ERROR_PUBLIC_KEY);
    }
    tare_status verdict =
        status_from_psa(psa_get_key_attributes(key, &attributes), TARE_ERROR_PROVIDER);
    if (!verdict && !size_is_allowed(&attributes)) {
        verdict = TARE_ERROR_KEY_SIZE;
    }
    if (!verdict) {
        status = psa_verify_hash(key, work->algorithm, digest.data, digest.size,
                                 work->signature.data, work->signature.size);
        verdict = status_from_psa(status, TARE_ERROR_SIGNATURE);
    }
    psa_reset_key_attributes(&attributes);
    psa_destroy_key(key);
    return verdict;
}

static tare_status sign_digest(const operation *work, tare_slice digest) {
    size_t size;
    return status_from_psa(psa_sign_hash(work->key->identifier, work->algorithm, digest.data,
                                         digest.size, work->output, work->key->key.signature_size,
                                         &size),
                           TARE_ERROR_PRIVATE_KEY);
}

static tare_status step(tare_job *job) {
    operation *work = (operation *)job;
    uint8_t bytes[TARE_HASH_MAX_SIZE];
    tare_slice digest = work->message.bytes;
    tare_status status = TARE_OK;
    if (!work->message.is_digest) {
        if (!tare_job_hash(&work->hash, &work->message.bytes)) {
            return TARE_AGAIN;
        }
        status = tare_hash_finish(&work->hash, bytes);
        digest = tare_slice_of(bytes, work->message.hash->size);
    }
    if (!status) {
        status = work->key ? sign_digest(work, digest) : verify_digest(work, digest);
    }
    return tare_job_end(job, sizeof *work, status);
}

static tare_status begin(operation *work, uint8_t kind, const tare_signed_message *message) {
    if (!message->hash || (message->is_digest && message->bytes.size != message->hash->size)) {
        return TARE_ERROR_ARGUMENT;
    }
    psa_algorithm_t hash = hash_from(message->hash);
    if (!hash) {
        return TARE_ERROR_UNSUPPORTED;
    }
    if (kind == TARE_KEY_RSA) {
        work->algorithm = message->pss ? PSA_ALG_RSA_PSS(hash) : PSA_ALG_RSA_PKCS1V15_SIGN(hash);
    } else {
        bool deterministic = work->key && work->key->deterministic;
        work->algorithm = deterministic ? PSA_ALG_DETERMINISTIC_ECDSA(hash) : PSA_ALG_ECDSA(hash);
    }
    if (!message->is_digest) {
        tare_hash_start(&work->hash, message->hash);
    }
    work->message = *message;
    work->job.step = step;
    return TARE_OK;
}

static tare_status start_verify(const tare_verifier *verifier, void *workspace,
                                tare_slice public_key, const tare_signed_message *message,
                                tare_slice signature) {
    operation *work = workspace;
    *work = (operation){
        .type = PSA_KEY_TYPE_RSA_PUBLIC_KEY, .public_key = public_key, .signature = signature};
    if (verifier->kind != TARE_KEY_RSA) {
        /* PSA would take a key of another curve, going by its size. */
        if (public_key.size != (verifier->kind == TARE_KEY_P256 ? 65U : 97U)) {
            return TARE_ERROR_PUBLIC_KEY;
        }
        work->type = PSA_KEY_TYPE_ECC_PUBLIC_KEY(PSA_ECC_FAMILY_SECP_R1);
    }
    return begin(work, verifier->kind, message);
}

const tare_verifier tare_psa_p256_verifier = {"psa_p256", TARE_KEY_P256, TARE_PSA_WORKSPACE_SIZE,
                                              start_verify, NULL};
const tare_verifier tare_psa_p384_verifier = {"psa_p384", TARE_KEY_P384, TARE_PSA_WORKSPACE_SIZE,
                                              start_verify, NULL};
const tare_verifier tare_psa_rsa_verifier = {"psa_rsa", TARE_KEY_RSA, TARE_PSA_WORKSPACE_SIZE,
                                             start_verify, NULL};

static tare_status start_sign(const tare_signing_key *key, void *workspace, tare_random *random,
                              const tare_signed_message *message, uint8_t *signature) {
    (void)random;
    *(operation *)workspace = (operation){.key = (const tare_psa_key *)key, .output = signature};
    return begin(workspace, key->kind, message);
}

static uint8_t kind_of(psa_key_type_t type, size_t bits) {
    if (type == PSA_KEY_TYPE_ECC_KEY_PAIR(PSA_ECC_FAMILY_SECP_R1)) {
        return bits == 256 ? TARE_KEY_P256 : bits == 384 ? TARE_KEY_P384 : 0;
    }
    return type == PSA_KEY_TYPE_RSA_KEY_PAIR ? TARE_KEY_RSA : 0;
}

tare_status tare_psa_key_init(tare_psa_key *key, uint32_t identifier, tare_span public_key) {
    psa_key_attributes_t attributes = psa_key_attributes_init();
    psa_status_t status = psa_get_key_attributes(identifier, &attributes);
    size_t bits = psa_get_key_bits(&attributes), size = 0;
    uint8_t kind = kind_of(psa_get_key_type(&attributes), bits);
    if (!status && !size_is_allowed(&attributes)) {
        psa_reset_key_attributes(&attributes);
        return TARE_ERROR_KEY_SIZE;
    }
    if (!status && !kind) {
        status = PSA_ERROR_NOT_SUPPORTED;
    } else if (!status && !(psa_get_key_usage_flags(&attributes) & PSA_KEY_USAGE_SIGN_HASH)) {
        status = PSA_ERROR_NOT_PERMITTED;
    } else if (!status) {
        status = psa_export_public_key(identifier, public_key.data, public_key.size, &size);
    }
    if (!status) {
        *key = (tare_psa_key){{kind, (uint16_t)(kind == TARE_KEY_RSA ? (bits + 7) / 8 : bits / 4),
                               TARE_PSA_WORKSPACE_SIZE, tare_slice_of(public_key.data, size),
                               start_sign},
                              identifier,
                              PSA_ALG_IS_DETERMINISTIC_ECDSA(psa_get_key_algorithm(&attributes))};
    }
    psa_reset_key_attributes(&attributes);
    return status_from_psa(status, TARE_ERROR_SPACE);
}

#endif
