#include "compiler.h"
#include <string.h>
#include <tare/bytes.h>

tare_slice tare_text(const char *string) {
    return tare_slice_of(string, string ? strlen(string) : 0);
}

bool tare_slice_equal(tare_slice a, tare_slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

bool tare_slice_equal_caseless(tare_slice a, tare_slice b) {
    if (a.size != b.size) {
        return false;
    }
    for (size_t i = 0; i < a.size; i++) {
        if (a.data[i] != b.data[i] && tare_lower(a.data[i]) != tare_lower(b.data[i])) {
            return false;
        }
    }
    return true;
}

bool tare_slice_starts_with(tare_slice slice, tare_slice prefix) {
    return tare_slice_equal(tare_slice_first(slice, prefix.size), prefix);
}

size_t tare_slice_find(tare_slice slice, uint8_t byte) {
#if TARE_FAST_PATHS
    const uint8_t *found = slice.size ? memchr(slice.data, byte, slice.size) : NULL;
    return found ? (size_t)(found - slice.data) : slice.size;
#else
    size_t at = 0;
    while (at < slice.size && slice.data[at] != byte) {
        at++;
    }
    return at;
#endif
}

tare_slice tare_slice_split(tare_slice *rest, uint8_t separator) {
    tare_slice first = tare_slice_of(rest->data, tare_slice_find(*rest, separator));
    *rest = tare_slice_after(*rest, first.size + 1);
    return first;
}

static bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}

tare_slice tare_slice_trim(tare_slice slice) {
    while (slice.size && is_blank(slice.data[0])) {
        slice.data++;
        slice.size--;
    }
    while (slice.size && is_blank(slice.data[slice.size - 1])) {
        slice.size--;
    }
    return slice;
}

bool tare_list_has(tare_slice list, tare_slice item) {
    while (list.size) {
        if (tare_slice_equal_caseless(tare_slice_trim(tare_slice_split(&list, ',')), item)) {
            return true;
        }
    }
    return false;
}

bool tare_secret_equal(const void *a, const void *b, size_t size) {
    const uint8_t *left = a;
    const uint8_t *right = b;
    uint32_t difference = 0;
    for (size_t i = 0; i < size; i++) {
        difference = tare_barrier32(difference | (uint32_t)(left[i] ^ right[i]));
    }
    return ((difference - 1U) >> 31) != 0;
}

void tare_wipe(void *data, size_t size) {
#ifdef __GNUC__
    if (size) {
        memset(data, 0, size);
        __asm__ volatile("" : : "r"(data) : "memory");
    }
#else
    volatile uint8_t *bytes = data;
    for (size_t i = 0; i < size; i++) {
        bytes[i] = 0;
    }
#endif
}
