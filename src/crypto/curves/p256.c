/* P-256 with the fastest kernel that the processor has. */
#include "../arch/field_assembly.h"
#include "ecdh.h"
#include "ecdsa.h"

const tare_field *tare_field_p256_fastest(void) {
#ifdef FIELD_ASSEMBLY
    static const tare_field field = {tare_fp256_multiply, tare_fp256_square,  tare_fp256_add,
                                     tare_fp256_subtract, tare_field_select8, NULL,
                                     FIELD_P256_SLICE};
    if (field_assembly_runs()) {
        return &field;
    }
#endif
    return tare_field_p256_portable();
}

const tare_curve tare_p256_curve = {tare_field_p256_fastest, &tare_p256_prime, &tare_p256_order,
                                    tare_p256_one,           tare_p256_b,      &tare_p256_comb};

const tare_key_exchange tare_p256_exchange =
    ECDH_EXCHANGE("p256", TARE_GROUP_P256, 32, &tare_p256_curve);

const tare_verifier tare_p256_verifier = {"p256", TARE_KEY_P256, TARE_ECDSA_VERIFY_WORKSPACE_SIZE,
                                          tare_ecdsa_start_verify, &tare_p256_curve};

tare_status tare_p256_key_init(tare_p256_key *key,
                               const uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE]) {
    return tare_ecdsa_key_init(key, &tare_p256_curve, private_key);
}
