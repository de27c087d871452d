/* AES-CMAC (RFC 4493). */
#include "aes.h"
#include "xor.h"

void tare_cmac_start(tare_cmac *cmac, const tare_aes *aes) {
    memset(cmac, 0, sizeof *cmac);
    cmac->aes = aes;
}

void tare_cmac_add(tare_cmac *cmac, tare_slice data) {
    while (data.size) {
        /* A full block waits, since the last one is treated apart. */
        if (cmac->used == 16) {
            tare_aes_encrypt(cmac->aes, cmac->block, cmac->block);
            cmac->used = 0;
        }
        size_t size = tare_min(data.size, 16U - cmac->used);
        tare_xor(cmac->block + cmac->used, cmac->block + cmac->used, data.data, size);
        cmac->used = (uint8_t)(cmac->used + size);
        data = tare_slice_after(data, size);
    }
}

void tare_cmac_double(uint8_t block[16]) {
    uint32_t carry = tare_barrier32(0U - (block[0] >> 7)) & 0x87U;
    for (size_t i = 16; i; i -= 4) {
        uint32_t word = tare_load_be32(block + i - 4);
        tare_store_be32(block + i - 4, word << 1 ^ carry);
        carry = word >> 31;
    }
}

void tare_cmac_subkey(const tare_aes *aes, uint8_t subkey[16]) {
    memset(subkey, 0, 16);
    tare_aes_encrypt(aes, subkey, subkey);
    tare_cmac_double(subkey);
}

void tare_cmac_finish_with(tare_cmac *cmac, const uint8_t subkey[16], uint8_t tag[16]) {
    memmove(tag, subkey, 16);
    if (cmac->used < 16) {
        cmac->block[cmac->used] ^= 0x80;
        tare_cmac_double(tag);
    }
    tare_xor(tag, tag, cmac->block, 16);
    tare_aes_encrypt(cmac->aes, tag, tag);
    tare_wipe(cmac, sizeof *cmac);
}

void tare_cmac_finish(tare_cmac *cmac, uint8_t tag[16]) {
    tare_cmac_subkey(cmac->aes, tag);
    tare_cmac_finish_with(cmac, tag, tag);
}
