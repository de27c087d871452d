/** @file
 * The seam between stores and a storage device, and devices in RAM.
 *
 * A request is submitted, and completes then or later. A device carries out its requests in order,
 * but a write may reach the medium late, in part or out of order until a flush has completed.
 * tare/posix_storage.h has a device in a file, and tare/sim_device.h simulates NOR flash and SD.
 * @ingroup store
 */
#ifndef TARE_BLOCK_H
#define TARE_BLOCK_H

#include <tare/task.h>

TARE_BEGIN_DECLARATIONS

enum { TARE_BLOCK_READ = 1, TARE_BLOCK_WRITE, TARE_BLOCK_ERASE, TARE_BLOCK_FLUSH };

/** The caller's. It and its data must stay untouched while `status` is `TARE_AGAIN`. */
typedef struct tare_block_request {
    int operation;
    tare_status status;
    uint64_t offset;
    void *data;
    size_t size;
    tare_task *task;                 /**< Woken if the request completes after the call. */
    struct tare_block_request *next; /**< For the device. */
} tare_block_request;

typedef struct tare_block_geometry {
    uint64_t size;
    /** Reads and writes are whole multiples of it, at such offsets. A power of two. A cut write
     * must spoil nothing outside its own range. */
    uint32_t unit;
    /** Zero if writes replace what is there. Otherwise a power of two: an erase sets that many
     * bytes to 0xff, and a write only clears bits. */
    uint32_t erase_size;
    /** What a cut operation left may read one way now and another later, as on raw flash. */
    bool unstable;
} tare_block_geometry;

typedef struct tare_block {
    /** For drivers: gets a checked request, and returns its result, or `TARE_AGAIN` if it will call
     * `tare_block_complete`. */
    tare_status (*submit)(struct tare_block *device, tare_block_request *request);
    tare_block_geometry geometry;
} tare_block;

/** Sets `request->status`. A range that is unaligned or outside the device, or an erase on a device
 * that has none, fails with `TARE_ERROR_ARGUMENT`. A flush has no range. */
void tare_block_submit(tare_block *device, tare_block_request *request);

/** For drivers, on the loop's thread. */
static inline void tare_block_complete(tare_block_request *request, tare_status status) {
    request->status = status;
    tare_task_wake(request->task);
}

/** The fields are private. */
typedef struct tare_ram_block {
    /** @privatesection */
    tare_block device;
    uint8_t *bytes;
} tare_ram_block;

/** A device over `bytes`, which keep their content. Its unit is one byte. */
tare_block *tare_ram_block_init(tare_ram_block *ram, tare_span bytes);

/** The fields are private. */
typedef struct tare_block_part {
    /** @privatesection */
    tare_block device;
    tare_block *whole;
    uint64_t start;
} tare_block_part;

/** A range of `whole` as a device of its own, so that several stores can share a chip. Returns NULL
 * if the range is outside it, or is not whole units and erase blocks. Submitting to a part adds its
 * start to the request's `offset`. */
tare_block *tare_block_part_init(tare_block_part *part, tare_block *whole, uint64_t start,
                                 uint64_t size);

TARE_END_DECLARATIONS
#endif
