/** @file
 * The memory that an application hands over at start-up.
 *
 * Each service has a `TARE_..._SIZE` macro, and most a size function too. Add up the macros,
 * declare one array, and start each service from it. Stopping one does not lower `used`.
 * @ingroup core
 */
#ifndef TARE_MEMORY_H
#define TARE_MEMORY_H

#include <tare/bytes.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_memory {
    uint8_t *data; /**< Any alignment; need not be zeroed; must outlive the services. */
    size_t size;
    size_t used;
    size_t needed; /**< After `TARE_ERROR_MEMORY`, the `size` at which that call would succeed. */
} tare_memory;

/** Initialises a `tare_memory` from an array. */
#define TARE_MEMORY(array) \
    { (uint8_t *)(array), sizeof(array), 0, 0 }

/** The alignment of what `tare_memory_take` and pools return. */
#define TARE_ALIGNMENT ((size_t)8)
#define TARE_ALIGN(size) (((size_t)(size) + TARE_ALIGNMENT - 1) / TARE_ALIGNMENT * TARE_ALIGNMENT)

/** What taking `size` bytes uses up, padding included. */
#define TARE_TAKE_SIZE(size) (TARE_ALIGN(size) + TARE_ALIGNMENT)

/** `value`, or `fallback` where it is zero: how size macros read a configuration field. */
#define TARE_DEFAULT(value, fallback) ((value) != 0 ? (size_t)(value) : (size_t)(fallback))

/** For writers of services: takes `total` bytes, a `TARE_TAKE_SIZE` figure, and returns their
 * aligned start. They are not cleared. Returns NULL and sets `needed` if they are not there. */
TARE_MUST_USE void *tare_memory_take(tare_memory *memory, size_t total);

TARE_END_DECLARATIONS
#endif
