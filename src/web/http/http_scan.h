/* Finds where a run of one class of bytes ends. Each function returns the length of the run. */
#ifndef TARE_HTTP_SCAN_H
#define TARE_HTTP_SCAN_H

#include "../../core/compiler.h"
#include <string.h>
#include <tare/bytes.h>

#if defined(__x86_64__) && defined(__GNUC__)
#define TARE_HTTP_VECTORS
#include <emmintrin.h>
#endif

enum {
    TARE_HTTP_TOKEN = 1,  /* RFC 9110 section 5.6.2 */
    TARE_HTTP_VALUE = 2,  /* Section 5.5: anything but control characters, tab aside. */
    TARE_HTTP_TARGET = 4, /* The same without space, tab and the fragment mark. */
    TARE_HTTP_PLAIN = 8,  /* In a path, and in need of no attention: not % ? or a dot or slash. */
    TARE_HTTP_HOST = 16   /* RFC 3986 section 3.2.2, with the port. */
};

extern const uint8_t tare_http_classes[256];

TARE_INLINE_FOR_SPEED size_t tare_http_scan_from(tare_slice text, size_t size, unsigned class) {
    while (size < text.size && tare_http_classes[text.data[size]] & class) {
        size++;
    }
    return size;
}

TARE_INLINE size_t tare_http_scan(tare_slice text, unsigned class) {
    return tare_http_scan_from(text, 0, class);
}

/* The rest of a value whose first `size` bytes are good. */
size_t tare_http_scan_value_from(tare_slice text, size_t size);

#ifdef TARE_HTTP_VECTORS
TARE_INLINE __m128i tare_http_load(const uint8_t *bytes) {
    return _mm_loadu_si128((const __m128i *)(const void *)bytes);
}

TARE_INLINE __m128i tare_http_at_most(__m128i bytes, char bound) {
    return _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(bound)), bytes);
}

TARE_INLINE __m128i tare_http_equal(__m128i bytes, char byte) {
    return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte));
}

/* A bit for each control character, tab included. */
TARE_INLINE unsigned tare_http_controls(const uint8_t *at) {
    __m128i bytes = tare_http_load(at);
    return (unsigned)_mm_movemask_epi8(
        _mm_or_si128(tare_http_at_most(bytes, 0x1f), tare_http_equal(bytes, 0x7f)));
}
#endif

TARE_INLINE size_t tare_http_scan_value(tare_slice text) {
    size_t size = 0;
#ifdef TARE_HTTP_VECTORS
    for (; size < 128 && text.size - size >= 16; size += 16) {
        unsigned controls = tare_http_controls(text.data + size);
        if (controls) {
            size += (unsigned)__builtin_ctz(controls);
            if (text.data[size] != '\t') {
                return size;
            }
            break;
        }
    }
#endif
    return tare_http_scan_value_from(text, size);
}

/* Nearly all names are letters and dashes, so the vector step knows only those. */
TARE_INLINE size_t tare_http_scan_name(tare_slice text) {
    size_t size = 0;
#ifdef TARE_HTTP_VECTORS
    if (text.size >= 16) {
        __m128i bytes = tare_http_load(text.data);
        __m128i letters =
            _mm_sub_epi8(_mm_or_si128(bytes, _mm_set1_epi8(0x20)), _mm_set1_epi8('a'));
        size = (unsigned)__builtin_ctz(~(unsigned)_mm_movemask_epi8(
            _mm_or_si128(tare_http_at_most(letters, 25), tare_http_equal(bytes, '-'))));
    }
#endif
    return tare_http_scan_from(text, size, TARE_HTTP_TOKEN);
}

TARE_INLINE size_t tare_http_scan_target(tare_slice text) {
    size_t size = 0;
#ifdef TARE_HTTP_VECTORS
    for (; text.size - size >= 16; size += 16) {
        __m128i bytes = tare_http_load(text.data + size);
        unsigned stops = (unsigned)_mm_movemask_epi8(
            _mm_or_si128(tare_http_at_most(bytes, ' '),
                         _mm_or_si128(tare_http_equal(bytes, '#'), tare_http_equal(bytes, 0x7f))));
        if (stops) {
            return size + (unsigned)__builtin_ctz(stops);
        }
    }
#endif
    return tare_http_scan_from(text, size, TARE_HTTP_TARGET);
}

/* The start of a target that is a path in its simplest spelling: up to a question mark, a percent
 * sign, or a dot or slash that follows a slash. The first byte is taken to be a slash. */
TARE_INLINE size_t tare_http_scan_path(tare_slice text) {
    size_t size = 1;
#ifdef TARE_HTTP_VECTORS
    for (; text.size - size >= 16; size += 16) {
        __m128i bytes = tare_http_load(text.data + size);
        __m128i after_slash = tare_http_equal(tare_http_load(text.data + size - 1), '/');
        __m128i dot_or_slash = tare_http_equal(_mm_or_si128(bytes, _mm_set1_epi8(1)), '/');
        unsigned stops = (unsigned)_mm_movemask_epi8(
            _mm_or_si128(_mm_and_si128(after_slash, dot_or_slash),
                         _mm_or_si128(tare_http_equal(bytes, '%'), tare_http_equal(bytes, '?'))));
        if (stops) {
            return size + (unsigned)__builtin_ctz(stops);
        }
    }
#endif
    for (;; size++) {
        size = tare_http_scan_from(text, size, TARE_HTTP_PLAIN);
        if (size == text.size || (text.data[size] | 1) != '/' || text.data[size - 1] == '/') {
            return size;
        }
    }
}

#endif
