/** @file
 * A simulated Ethernet segment between the hosts of tare/sim.h. Its frames meet the latency, loss
 * and duplicates of the simulated network.
 * @ingroup port
 */
#ifndef TARE_SIM_ETHERNET_H
#define TARE_SIM_ETHERNET_H

#include <tare/ethernet.h>
#include <tare/loop.h>

TARE_BEGIN_DECLARATIONS

#define TARE_SIM_ETHERNET_FRAMES 8

/** Zero it. Its field is private. */
typedef struct tare_sim_segment {
    /** @privatesection */
    struct tare_sim_ethernet *links;
} tare_sim_segment;

/** Hand `&station.link` to a protocol; the other fields are private. It must not move. */
typedef struct tare_sim_ethernet {
    tare_ethernet link;
    /** @privatesection */
    tare_task task;
    tare_timer timer;
    tare_loop *loop;
    tare_sim_segment *segment;
    struct tare_sim_ethernet *next;
    uint32_t first, count;
    struct tare_sim_frame {
        tare_time arrival;
        size_t size;
        uint8_t bytes[TARE_ETHERNET_FRAME_LIMIT];
    } frames[TARE_SIM_ETHERNET_FRAMES]; /* What does not fit is lost. */
} tare_sim_ethernet;

/** Host `i` has the address 02:00:00:00:00:`i + 1`. Close the link before its power is cut. */
void tare_sim_ethernet_open(tare_sim_ethernet *station, tare_sim_segment *segment, tare_loop *loop,
                            uint16_t type);

TARE_END_DECLARATIONS
#endif
