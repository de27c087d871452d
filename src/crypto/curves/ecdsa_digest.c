#include "ecdsa.h"

#include "../../core/compiler.h"
#include <string.h>

tare_status tare_ecdsa_digest_start(tare_ecdsa_digest *digest, const tare_signed_message *message) {
    if (!message->hash || (message->is_digest && message->bytes.size != message->hash->size)) {
        return TARE_ERROR_ARGUMENT;
    }
    digest->message = *message;
    if (!message->is_digest) {
        tare_hash_start(&digest->hash, message->hash);
    }
    return TARE_OK;
}

/* FIPS 186-5 section 6.4.1, step 2: the leftmost bits of a digest that is too long. */
tare_status tare_ecdsa_digest_step(tare_ecdsa_digest *digest, uint32_t *number,
                                   const tare_modulus *order) {
    tare_signed_message *message = &digest->message;
    uint8_t padded[4 * RESIDUE_WORDS + TARE_HASH_MAX_SIZE] = {0};
    size_t size = message->hash->size;
    uint8_t *place = padded + 4 * order->words - tare_min(size, 4 * order->words);
    tare_status status = TARE_OK;
    if (message->is_digest) {
        memcpy(place, message->bytes.data, size);
    } else if (tare_job_hash(&digest->hash, &message->bytes)) {
        status = tare_hash_finish(&digest->hash, place);
    } else {
        return TARE_AGAIN;
    }
    tare_words_load_be(number, padded, order->words);
    tare_residue_reduce(number, order);
    return status;
}
