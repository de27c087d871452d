#include "hash_blocks.h"

#include "../core/endian.h"
#include <string.h>

/* A block has 64 or 128 bytes, and shifts spare small cores a division. */
static unsigned block_shift(const tare_hash *hash) {
    return 6U + hash->algorithm->block_size / 128U;
}

void tare_blocks_start(tare_hash *hash, const void *initial, size_t size, tare_compress *compress) {
    memcpy(&hash->state.blocks.chain, initial, size);
    hash->state.blocks.count = 0;
    hash->state.blocks.compress = compress;
}

void tare_blocks_add(tare_hash *hash, const uint8_t *data, size_t size) {
    size_t block = hash->algorithm->block_size;
    size_t held = (size_t)hash->state.blocks.count & (block - 1);
    uint8_t *buffer = hash->state.blocks.buffer;
    hash->state.blocks.count += size;
    if (held) {
        size_t part = tare_min(size, block - held);
        memcpy(buffer + held, data, part);
        if (held + part < block) {
            return;
        }
        hash->state.blocks.compress(&hash->state.blocks.chain, buffer, 1);
        data += part;
        size -= part;
    }
    if (size >= block) {
        hash->state.blocks.compress(&hash->state.blocks.chain, data, size >> block_shift(hash));
    }
    memcpy(buffer, data + (size & ~(block - 1)), size & (block - 1));
}

void tare_blocks_pad(tare_hash *hash, const uint8_t bits[8]) {
    size_t block = hash->algorithm->block_size;
    size_t held = (size_t)hash->state.blocks.count & (block - 1);
    uint8_t *buffer = hash->state.blocks.buffer;
    buffer[held++] = 0x80;
    memset(buffer + held, 0, block - held);
    /* The size field is an eighth of a block. */
    if (held > block - block / 8) {
        hash->state.blocks.compress(&hash->state.blocks.chain, buffer, 1);
        memset(buffer, 0, block);
    }
    memcpy(buffer + block - 8, bits, 8);
    hash->state.blocks.compress(&hash->state.blocks.chain, buffer, 1);
}

tare_status tare_blocks_finish_be32(tare_hash *hash, uint8_t *digest) {
    uint8_t bits[8];
    tare_store_be64(bits, hash->state.blocks.count << 3);
    tare_blocks_pad(hash, bits);
    for (size_t i = 0; i < hash->algorithm->size / 4U; i++) {
        tare_store_be32(digest + 4 * i, hash->state.blocks.chain.narrow[i]);
    }
    return TARE_OK;
}
