/* CTR_DRBG (SP 800-90A section 10.2.1). `counter` is the standard's V plus one: the next block. */
#include "aes.h"
#include "entropy.h"
#include "xor.h"
#include <tare/drbg.h>

#define SEED_SIZE 48
#define DEFAULT_RESEED_INTERVAL 4096
#define LONGEST_REQUEST 65536

/* Block_Cipher_df, section 10.3.2. A CMAC that is never finished is the BCC of section 10.3.3. */
static void derive(tare_slice first, tare_slice second, uint8_t seed[SEED_SIZE]) {
    tare_aes aes;
    tare_cmac chain;
    uint8_t bytes[32];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)i;
    }
    tare_aes_expand(&aes, bytes, 32, tare_aes_best_kernel());
    memset(bytes, 0, sizeof bytes);
    tare_store_be32(bytes + 16, (uint32_t)(first.size + second.size));
    bytes[23] = SEED_SIZE;
    bytes[24] = 0x80;
    for (; bytes[3] < 3; bytes[3]++) {
        tare_cmac_start(&chain, &aes);
        tare_cmac_add(&chain, tare_slice_of(bytes, 24));
        tare_cmac_add(&chain, first);
        tare_cmac_add(&chain, second);
        tare_cmac_add(&chain, tare_slice_of(bytes + 24, 1));
        tare_aes_encrypt(&aes, chain.block, seed + 16 * bytes[3]);
    }
    tare_aes_expand(&aes, seed, 32, aes.kernel);
    for (size_t i = 0; i < SEED_SIZE; i += 16) {
        tare_aes_encrypt(&aes, seed + (i + 32) % SEED_SIZE, seed + i);
    }
    tare_wipe(&aes, sizeof aes);
    tare_wipe(&chain, sizeof chain);
}

static void set_state(tare_drbg *drbg, const uint8_t state[SEED_SIZE]) {
    unsigned carry = 1;
    tare_aes_expand(&drbg->key, state, 32, tare_aes_best_kernel());
    for (size_t i = 16; i--; carry >>= 8) {
        carry += state[32 + i];
        drbg->counter[i] = (uint8_t)carry;
    }
}

/* CTR_DRBG_Update, section 10.2.1.2. */
static void update(tare_drbg *drbg, const uint8_t seed[SEED_SIZE]) {
    uint8_t state[SEED_SIZE];
    tare_aes_ctr(&drbg->key, drbg->counter, tare_slice_of(seed, SEED_SIZE), state);
    set_state(drbg, state);
    tare_wipe(state, sizeof state);
}

tare_status tare_drbg_reseed(tare_drbg *drbg, tare_slice additional) {
    uint8_t entropy[TARE_DRBG_ENTROPY_SIZE], seed[SEED_SIZE];
    if (additional.size > TARE_DRBG_INPUT_LIMIT) {
        return TARE_ERROR_RANGE;
    }
    tare_status status = tare_draw_secret(drbg->entropy, entropy, sizeof entropy);
    if (!status) {
        derive(tare_slice_of(entropy, sizeof entropy), additional, seed);
        update(drbg, seed);
    }
    drbg->requests = status ? UINT32_MAX : 0;
    tare_wipe(entropy, sizeof entropy);
    tare_wipe(seed, sizeof seed);
    return status;
}

/* Section 10.2.1.5.2, on zeroed output. */
static tare_status request(tare_drbg *drbg, tare_slice additional, tare_span output) {
    uint8_t seed[SEED_SIZE] = {0};
    uint32_t interval = drbg->reseed_interval ? drbg->reseed_interval : DEFAULT_RESEED_INTERVAL;
    if (!drbg->entropy || drbg->requests >= interval) {
        tare_status status = tare_drbg_reseed(drbg, additional);
        if (status) {
            return status;
        }
    } else if (additional.size) {
        derive(additional, TARE_TEXT(""), seed);
        update(drbg, seed);
    }
    tare_aes_ctr(&drbg->key, drbg->counter, tare_slice_of(output.data, output.size), output.data);
    update(drbg, seed);
    drbg->requests++;
    tare_wipe(seed, sizeof seed);
    return TARE_OK;
}

tare_status tare_drbg_generate(tare_drbg *drbg, tare_slice additional, tare_span output) {
    tare_status status = additional.size > TARE_DRBG_INPUT_LIMIT ? TARE_ERROR_RANGE : TARE_OK;
    tare_wipe(output.data, output.size);
    for (size_t done = 0; !status && done < output.size; done += LONGEST_REQUEST) {
        size_t size = tare_min(output.size - done, LONGEST_REQUEST);
        status = request(drbg, additional, tare_span_of(output.data + done, size));
    }
    tare_wipe(output.data, status ? output.size : 0);
    return status;
}

static tare_status fill(tare_random *random, uint8_t *output, size_t size) {
    return tare_drbg_generate((tare_drbg *)random, TARE_TEXT(""), tare_span_of(output, size));
}

/* Instantiating is reseeding a state of zeros. */
tare_status tare_drbg_init(tare_drbg *drbg, tare_random *entropy, tare_slice personalization) {
    const uint8_t zeros[SEED_SIZE] = {0};
    drbg->random.fill = fill;
    drbg->reseed_interval = 0;
    drbg->entropy = entropy;
    set_state(drbg, zeros);
    tare_status status = tare_drbg_reseed(drbg, personalization);
    if (status) {
        drbg->entropy = NULL;
    }
    return status;
}
