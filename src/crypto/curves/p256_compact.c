/* P-256 for the least flash: the routines that its order needs anyway, and one small table. */
#include "ecdh.h"
#include "ecdsa.h"

static void multiply(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    tare_residue_multiply(r, a, b, &tare_p256_prime);
}

static void square(uint32_t *r, const uint32_t *a) {
    tare_residue_multiply(r, a, a, &tare_p256_prime);
}

static void add(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    tare_residue_add(r, a, b, &tare_p256_prime);
}

static void subtract(uint32_t *r, const uint32_t *a, const uint32_t *b) {
    tare_residue_subtract(r, a, b, &tare_p256_prime);
}

static void select_element(uint32_t *r, const uint32_t *table, uint32_t count, uint32_t index) {
    tare_words_select(r, table, count, index, tare_p256_prime.words);
}

const tare_field *tare_field_p256_small(void) {
    static const tare_field field = {
        multiply, square, add, subtract, select_element, NULL, sizeof(size_t) > 4 ? 500 : 47};
    return &field;
}

const tare_curve tare_p256_compact_curve = {tare_field_p256_small, &tare_p256_prime,
                                            &tare_p256_order,      tare_p256_one,
                                            tare_p256_b,           &tare_p256_compact_comb};

const tare_key_exchange tare_p256_compact_exchange =
    ECDH_EXCHANGE("p256_compact", TARE_GROUP_P256, 32, &tare_p256_compact_curve);

const tare_verifier tare_p256_compact_verifier = {
    "p256_compact", TARE_KEY_P256, TARE_ECDSA_VERIFY_WORKSPACE_SIZE, tare_ecdsa_start_verify,
    &tare_p256_compact_curve};

tare_status tare_p256_compact_key_init(tare_p256_key *key,
                                       const uint8_t private_key[TARE_P256_PRIVATE_KEY_SIZE]) {
    return tare_ecdsa_key_init(key, &tare_p256_compact_curve, private_key);
}
