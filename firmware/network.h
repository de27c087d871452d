/* Brings up a board's network and gives an image its loop. */
#ifndef NETWORK_H
#define NETWORK_H

#include "board.h"
#include <tare/lwip.h>

/* The board is 10.0.2.15/24 behind 10.0.2.2, as QEMU's user network expects. `config` brings the
 * limits; the board's calls are filled in. Ends the program if anything fails. An image that
 * opens no connection has the option -DNETWORK_PASSIVE. */
tare_loop *network_start(tare_lwip_config *config, tare_memory *memory);

/* Ends the program with the cause, unless the status is TARE_OK. */
void require(tare_status status);

/* Every address of the board. */
#define ANY_ADDRESS(number) ((tare_address){.port = (number), .family = TARE_IPV4})

#endif
