/* SHA-3 and SHAKE (FIPS 202). */
#include "hot.h"

#include "../core/endian.h"
#include "hash_blocks.h"
#include "keccak.h"
#include "multiply.h"
#include <string.h>

static void permute(tare_shake *sponge) {

#if TARE_THUMB2
    tare_keccak_thumb2(sponge->lanes);
#else
    tare_keccak_portable(sponge->lanes);
#endif
    sponge->position = 0;
}

/* Byte `index` of the state, wherever this core keeps it. */
TARE_INLINE uint8_t *byte_at(tare_shake *sponge, size_t index) {
    const uint64_t order = 0x0706050403020100;
    return (uint8_t *)sponge->lanes + (index ^ *(const uint8_t *)&order);
}

void tare_sponge_start(tare_shake *sponge, uint8_t rate, uint8_t suffix) {
    memset(sponge->lanes, 0, sizeof sponge->lanes);
    sponge->rate = rate;
    sponge->position = 0;
    sponge->suffix = suffix;
}

void tare_shake128_start(tare_shake *shake) {
    tare_sponge_start(shake, TARE_SHAKE128);
}

void tare_shake256_start(tare_shake *shake) {
    tare_sponge_start(shake, TARE_SHAKE256);
}

void tare_shake_add(tare_shake *shake, tare_slice data) {
    while (data.size) {
        size_t position = shake->position;
        size_t size = tare_min(data.size, shake->rate - position);
        size_t i = 0;
        for (; position % 8 == 0 && size - i >= 8; i += 8) {
            shake->lanes[(position + i) / 8] ^= tare_load_le64(data.data + i);
        }
        for (; i < size; i++) {
            *byte_at(shake, position + i) ^= data.data[i];
        }
        shake->position = (uint8_t)(position + size);
        if (shake->position == shake->rate) {
            permute(shake);
        }
        data = tare_slice_after(data, size);
    }
}

void tare_shake_read(tare_shake *shake, tare_span output) {
    if (shake->suffix) {
        *byte_at(shake, shake->position) ^= shake->suffix;
        *byte_at(shake, shake->rate - 1U) ^= 0x80;
        shake->suffix = 0;
        shake->position = shake->rate;
    }
    for (size_t done = 0; done < output.size;) {
        if (shake->position == shake->rate) {
            permute(shake);
        }
        size_t size = tare_min(output.size - done, (size_t)shake->rate - shake->position);
        if (byte_at(shake, 0) == (uint8_t *)shake->lanes) {
            memcpy(output.data + done, byte_at(shake, shake->position), size);
        } else {
            for (size_t i = 0; i < size; i++) {
                output.data[done + i] = *byte_at(shake, shake->position + i);
            }
        }
        shake->position = (uint8_t)(shake->position + size);
        done += size;
    }
}

static void start(tare_hash *hash) {
    tare_sponge_start(&hash->state.sponge, (uint8_t)hash->algorithm->block_size, 0x06);
}

static void add(tare_hash *hash, const uint8_t *data, size_t size) {
    tare_shake_add(&hash->state.sponge, tare_slice_of(data, size));
}

static tare_status finish(tare_hash *hash, uint8_t *digest) {
    tare_shake_read(&hash->state.sponge, tare_span_of(digest, hash->algorithm->size));
    return TARE_OK;
}

const tare_hash_algorithm tare_sha3_256 = {start, add, finish, TARE_NIST_HASH_OID("\x08"), 32, 136};
const tare_hash_algorithm tare_sha3_512 = {start, add, finish, TARE_NIST_HASH_OID("\x0a"), 64, 72};
