/* The number that dates the gateway's WireGuard handshakes. Its file is one line: the mark
 * "tare-wireguard-epoch", the format's version, and the last number that was used. */
#ifndef APP_WIREGUARD_EPOCH_H
#define APP_WIREGUARD_EPOCH_H

#include "state_folder.h"

/* Stores and gives one that is greater than the last, and no less than the seconds since 1970.
 * Complains and returns false on a failure. */
bool wireguard_epoch_advance(const state_path *path, uint64_t *epoch);

#endif
