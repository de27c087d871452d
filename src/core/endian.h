/* Loads and stores at any alignment, in a stated byte order. Compilers turn these into single
 * instructions where the core has them. */
#ifndef TARE_CORE_ENDIAN_H
#define TARE_CORE_ENDIAN_H

#include "compiler.h"

TARE_INLINE uint16_t tare_load_be16(const uint8_t *p) {
    return (uint16_t)((unsigned)p[0] << 8 | p[1]);
}

TARE_INLINE uint16_t tare_load_le16(const uint8_t *p) {
    return (uint16_t)((unsigned)p[1] << 8 | p[0]);
}

TARE_INLINE uint32_t tare_load_be32(const uint8_t *p) {
    return (uint32_t)p[0] << 24 | (uint32_t)p[1] << 16 | (uint32_t)p[2] << 8 | p[3];
}

TARE_INLINE uint32_t tare_load_le32(const uint8_t *p) {
    return (uint32_t)p[3] << 24 | (uint32_t)p[2] << 16 | (uint32_t)p[1] << 8 | p[0];
}

TARE_INLINE uint64_t tare_load_be64(const uint8_t *p) {
    return (uint64_t)tare_load_be32(p) << 32 | tare_load_be32(p + 4);
}

TARE_INLINE uint64_t tare_load_le64(const uint8_t *p) {
    return (uint64_t)tare_load_le32(p + 4) << 32 | tare_load_le32(p);
}

TARE_INLINE void tare_store_be16(uint8_t *p, uint16_t value) {
    p[0] = (uint8_t)(value >> 8);
    p[1] = (uint8_t)value;
}

TARE_INLINE void tare_store_le16(uint8_t *p, uint16_t value) {
    p[0] = (uint8_t)value;
    p[1] = (uint8_t)(value >> 8);
}

TARE_INLINE void tare_store_be32(uint8_t *p, uint32_t value) {
    p[0] = (uint8_t)(value >> 24);
    p[1] = (uint8_t)(value >> 16);
    p[2] = (uint8_t)(value >> 8);
    p[3] = (uint8_t)value;
}

TARE_INLINE void tare_store_le32(uint8_t *p, uint32_t value) {
    p[0] = (uint8_t)value;
    p[1] = (uint8_t)(value >> 8);
    p[2] = (uint8_t)(value >> 16);
    p[3] = (uint8_t)(value >> 24);
}

TARE_INLINE void tare_store_be64(uint8_t *p, uint64_t value) {
    tare_store_be32(p, (uint32_t)(value >> 32));
    tare_store_be32(p + 4, (uint32_t)value);
}

TARE_INLINE void tare_store_le64(uint8_t *p, uint64_t value) {
    tare_store_le32(p, (uint32_t)value);
    tare_store_le32(p + 4, (uint32_t)(value >> 32));
}

#endif
