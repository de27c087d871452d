#include "http_scan.h"

#define ALPHANUMERIC(c) (((c) >= '0' && (c) <= '9') || (((c) | 32) >= 'a' && ((c) | 32) <= 'z'))
#define COMMON(c)                                                                                \
    (ALPHANUMERIC(c) || (c) == '!' || ((c) >= '$' && (c) <= '\'') || (c) == '*' || (c) == '+' || \
     (c) == '-' || (c) == '.' || (c) == '_' || (c) == '~')
#define TOKEN(c) (COMMON(c) || (c) == '#' || (c) == '^' || (c) == '`' || (c) == '|')
#define HOST(c)                                                                         \
    (COMMON(c) || (c) == '(' || (c) == ')' || (c) == ',' || (c) == ';' || (c) == '=' || \
     (c) == ':' || (c) == '[' || (c) == ']')
#define VALUE(c) (((c) >= ' ' && (c) != 0x7f) || (c) == '\t')
#define TARGET(c) ((c) > ' ' && (c) != 0x7f && (c) != '#')
#define PLAIN(c) (TARGET(c) && (c) != '%' && (c) != '?' && (c) != '.' && (c) != '/')
#define CLASS(c)                                                                              \
    (TOKEN(c) * TARE_HTTP_TOKEN | VALUE(c) * TARE_HTTP_VALUE | TARGET(c) * TARE_HTTP_TARGET | \
     PLAIN(c) * TARE_HTTP_PLAIN | HOST(c) * TARE_HTTP_HOST)

const uint8_t tare_http_classes[256] = {TARE_FOR_EACH_BYTE(CLASS)};

#ifdef TARE_HTTP_VECTORS
#include <immintrin.h>

/* Each passes over whole blocks that have no control character. */

__attribute__((target("avx2"))) static size_t pass_wide_blocks(tare_slice text, size_t size) {
    for (; text.size - size >= 32; size += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(const void *)(text.data + size));
        __m256i low = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(0x1f)), bytes);
        if (_mm256_movemask_epi8(
                _mm256_or_si256(low, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(0x7f))))) {
            break;
        }
    }
    return size;
}

static size_t pass_blocks(tare_slice text, size_t size) {
    if (text.size - size >= 64 && __builtin_cpu_supports("avx2")) {
        size = pass_wide_blocks(text, size);
    }
    while (text.size - size >= 16 && !tare_http_controls(text.data + size)) {
        size += 16;
    }
    return size;
}
#else
/* Loads are aligned, for the cores that have no other kind. */
static size_t pass_blocks(tare_slice text, size_t size) {
    const size_t ones = SIZE_MAX / 0xff;
    while (size < text.size && (uintptr_t)(text.data + size) % sizeof(size_t)) {
        if (!(tare_http_classes[text.data[size]] & TARE_HTTP_VALUE)) {
            return size;
        }
        size++;
    }
    for (; text.size - size >= sizeof(size_t); size += sizeof(size_t)) {
        size_t word;
        memcpy(&word, TARE_ASSUME_ALIGNED(text.data + size, sizeof(size_t)), sizeof word);
        /* A byte below 0x20 borrows into its top bit, and 0x7f carries into it. */
        if (((word - ones * 0x20) | (word + ones)) & ones * 0x80) {
            break;
        }
    }
    return size;
}
#endif

size_t tare_http_scan_value_from(tare_slice text, size_t size) {
    size = TARE_FAST_PATHS && text.size - size >= 16 ? pass_blocks(text, size) : size;
    return tare_http_scan_from(text, size, TARE_HTTP_VALUE);
}
