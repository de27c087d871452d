/** @file
 * A simulated two-wire bus between the hosts of tare/sim.h. Bytes take their time on it, every tap
 * hears all the others, and what two send at once is garbled.
 * @ingroup port
 */
#ifndef TARE_SIM_SERIAL_H
#define TARE_SIM_SERIAL_H

#include <tare/loop.h>
#include <tare/serial.h>

TARE_BEGIN_DECLARATIONS

#define TARE_SIM_TAP_BYTES 600

/** Zero is a sound bus with the default settings. The faults may be changed at any time. */
typedef struct tare_sim_bus {
    tare_serial_config config;
    bool echo;           /**< A tap hears itself too. */
    bool leading_zero;   /**< A driver that turns on makes a zero byte. */
    uint32_t damage;     /**< Every so many bytes, one has a bit flipped. */
    uint32_t collisions; /**< Readable. */
    /** @privatesection */
    uint32_t bytes;
    struct tare_sim_tap *taps;
} tare_sim_bus;

/** Hand `&tap.line` to a protocol; the other fields are private. It must not move. */
typedef struct tare_sim_tap {
    tare_serial line;
    /** @privatesection */
    tare_task task;
    tare_timer timer;
    tare_sim_bus *bus;
    struct tare_sim_tap *next;
    tare_time sends_until;
    uint32_t first, count;
    tare_time times[TARE_SIM_TAP_BYTES];
    uint8_t bytes[TARE_SIM_TAP_BYTES]; /* What does not fit is lost, as in an overrun. */
} tare_sim_tap;

/** Close the line before its host's power is cut. */
void tare_sim_tap_open(tare_sim_tap *tap, tare_sim_bus *bus, tare_loop *loop);

TARE_END_DECLARATIONS
#endif
