/** @file
 * Pointer-and-length views of text and bytes. A view owns nothing and has no terminator.
 * @ingroup core
 */
#ifndef TARE_BYTES_H
#define TARE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tare/status.h>

TARE_BEGIN_DECLARATIONS

/** Bytes to read. `data` may be NULL when `size` is zero. */
typedef struct tare_slice {
    const uint8_t *data;
    size_t size;
} tare_slice;

/** Bytes to fill. */
typedef struct tare_span {
    uint8_t *data;
    size_t size;
} tare_span;

static inline tare_slice tare_slice_of(const void *data, size_t size) {
    tare_slice slice = {(const uint8_t *)data, size};
    return slice;
}

static inline tare_span tare_span_of(void *data, size_t size) {
    tare_span span = {(uint8_t *)data, size};
    return span;
}

/** A view of a string literal. It is a call, so in C it cannot initialise a static object. */
#define TARE_TEXT(literal) tare_slice_of("" literal, sizeof(literal) - 1)

/** The struct of `type` whose field `member` is at `pointer`. */
#define TARE_CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/** A view of a terminated string; NULL gives the empty view. */
tare_slice tare_text(const char *string);

/** The first `size` bytes, or all if there are fewer. */
static inline tare_slice tare_slice_first(tare_slice slice, size_t size) {
    return tare_slice_of(slice.data, size < slice.size ? size : slice.size);
}

/** What follows the first `size` bytes; empty if there are fewer. */
static inline tare_slice tare_slice_after(tare_slice slice, size_t size) {
    size_t skipped = size < slice.size ? size : slice.size;
    return tare_slice_of(skipped ? slice.data + skipped : slice.data, slice.size - skipped);
}

/** These three stop at the first difference, so they are not for secrets. */
bool tare_slice_equal(tare_slice a, tare_slice b);
bool tare_slice_equal_caseless(tare_slice a, tare_slice b);
bool tare_slice_starts_with(tare_slice slice, tare_slice prefix);

/** The index of the first `byte`, or `slice.size`. */
size_t tare_slice_find(tare_slice slice, uint8_t byte);

/** Returns what precedes the first `separator` and leaves what follows it in `*rest`.
 * With no separator, returns everything. */
tare_slice tare_slice_split(tare_slice *rest, uint8_t separator);

/** Without leading and trailing spaces and tabs. */
tare_slice tare_slice_trim(tare_slice slice);

/** Whether a comma-separated `list` has `item`, ignoring case and surrounding space. */
bool tare_list_has(tare_slice list, tare_slice item);

/** Compares in time that depends on `size` alone. */
bool tare_secret_equal(const void *a, const void *b, size_t size);

/** Zeroes memory in a way that the compiler cannot drop. */
void tare_wipe(void *data, size_t size);

TARE_END_DECLARATIONS
#endif
