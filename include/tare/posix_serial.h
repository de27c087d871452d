/** @file
 * A serial device on a loop of tare/posix.h. It takes one of the loop's sockets.
 * @ingroup port
 */
#ifndef TARE_POSIX_SERIAL_H
#define TARE_POSIX_SERIAL_H

#include <tare/loop.h>
#include <tare/serial.h>

TARE_BEGIN_DECLARATIONS

/** Hand `&device.line` to a protocol; the other fields are private. It must not move. */
typedef struct tare_posix_serial {
    tare_serial line;
    /** @privatesection */
    tare_task task;
    tare_timer retry;
    tare_loop *loop;
    const char *path;
    tare_serial_config config;
    struct tare_socket *socket;
    tare_status failure;
} tare_posix_serial;

/** Opens and locks the device, without flow control. `path` is not copied. Fails with
 * `TARE_ERROR_NOT_FOUND`, `TARE_ERROR_DENIED`, `TARE_ERROR_LOCKED`, `TARE_ERROR_FOREIGN` for what
 * is no serial device, or `TARE_ERROR_UNSUPPORTED` for settings that it does not take.
 *
 * Close the line whatever the result. Until then, a device that is missing or gets unplugged is
 * opened again every second. `line.latency_us` starts at 20,000, which suits USB adapters. */
TARE_MUST_USE tare_status tare_posix_serial_open(tare_posix_serial *device, tare_loop *loop,
                                                 const char *path,
                                                 const tare_serial_config *config);

TARE_END_DECLARATIONS
#endif
