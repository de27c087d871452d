#include "../hot.h"

#include "ecdh.h"
#include "ecdsa.h"

#define PRIME tare_p384_prime
#define PRIME_WORDS 12
#include "field_montgomery.h"

const tare_field *tare_field_p384_portable(void) {
    static const tare_field field = FIELD_MONTGOMERY(LIMB_BITS == 64 ? 300 : WEIERSTRASS_STEP);
    return &field;
}

const tare_curve tare_p384_curve = {
    tare_field_p384_portable, &tare_p384_prime, &tare_p384_order, tare_p384_one, tare_p384_b,
    &tare_p384_comb};

const tare_key_exchange tare_p384_exchange =
    ECDH_EXCHANGE("p384", TARE_GROUP_P384, 48, &tare_p384_curve);

const tare_verifier tare_p384_verifier = {"p384", TARE_KEY_P384, TARE_ECDSA_VERIFY_WORKSPACE_SIZE,
                                          tare_ecdsa_start_verify, &tare_p384_curve};
