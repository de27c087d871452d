/* What the PSA providers share. Without PSA's header, they are all empty. */
#ifndef TARE_PORT_PSA_GLUE_H
#define TARE_PORT_PSA_GLUE_H

#include <string.h>
#include <tare/psa.h>

#ifdef __has_include
#if __has_include(<psa/crypto.h>)
#define PSA_IS_PRESENT
#endif
#endif

#ifdef PSA_IS_PRESENT
#include <psa/crypto.h>

_Static_assert(sizeof(psa_key_id_t) == TARE_PSA_SECRET_SIZE, "a secret holds a key identifier");

/* What a bad argument or a failed check means depends on the operation, which says so in `bad`. */
static inline tare_status status_from_psa(psa_status_t status, tare_status bad) {
    switch (status) {
    case PSA_SUCCESS:
        return TARE_OK;
    case PSA_ERROR_INVALID_ARGUMENT:
    case PSA_ERROR_INVALID_SIGNATURE:
    case PSA_ERROR_INVALID_PADDING:
        return bad;
    case PSA_ERROR_NOT_PERMITTED:
        return TARE_ERROR_DENIED;
    case PSA_ERROR_NOT_SUPPORTED:
        return TARE_ERROR_UNSUPPORTED;
    case PSA_ERROR_BUFFER_TOO_SMALL:
        return TARE_ERROR_SPACE;
    case PSA_ERROR_INSUFFICIENT_MEMORY:
        return TARE_ERROR_EXHAUSTED;
    case PSA_ERROR_INSUFFICIENT_ENTROPY:
        return TARE_ERROR_ENTROPY;
    case PSA_ERROR_INVALID_HANDLE:
    case PSA_ERROR_DOES_NOT_EXIST:
        return TARE_ERROR_NOT_FOUND;
    default:
        return TARE_ERROR_PROVIDER;
    }
}

static inline psa_key_attributes_t volatile_key(psa_key_type_t type, psa_key_usage_t usage,
                                                psa_algorithm_t algorithm) {
    psa_key_attributes_t attributes = psa_key_attributes_init();
    psa_set_key_type(&attributes, type);
    psa_set_key_usage_flags(&attributes, usage);
    psa_set_key_algorithm(&attributes, algorithm);
    return attributes;
}

static inline tare_status job_has_ended(tare_job *job) {
    (void)job;
    return TARE_ERROR_STATE;
}
#endif

#endif
