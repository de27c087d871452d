/* lwIP on the host, in virtual time, with one interface whose packets come back to it as a driver
 * would bring them: in pbufs of the pool. It is 127.0.0.1/8 and ::1. */
#ifndef WIRE_H
#define WIRE_H

#include <tare/lwip.h>

typedef struct wire_state {
    uint64_t seed;
    unsigned loss_percent;
    size_t refused; /* Packets that found the pbuf pool empty. */
    tare_time now;
} wire_state;

extern wire_state wire;

/* Fills in the clock and the wait. */
tare_status wire_start(tare_lwip_config config, tare_memory *memory, tare_loop **loop);

/* Lets every timer run out, then checks that each of lwIP's pools and the port's is full again. */
void wire_finish(tare_loop *loop);

#endif
