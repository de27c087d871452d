/* What the ECDH descriptors are made of. The `context` of each is its tare_curve. */
#ifndef TARE_CRYPTO_ECDH_H
#define TARE_CRYPTO_ECDH_H

#include <tare/key_exchange.h>

tare_status tare_ecdh_start_initiate(const tare_key_exchange *exchange, void *workspace,
                                     tare_random *random, uint8_t *secret, uint8_t *share);
tare_status tare_ecdh_start_respond(const tare_key_exchange *exchange, void *workspace,
                                    tare_random *random, tare_slice peer_share, uint8_t *share,
                                    uint8_t *shared);
tare_status tare_ecdh_start_finish(const tare_key_exchange *exchange, void *workspace,
                                   const uint8_t *secret, tare_slice peer_share, uint8_t *shared);

#define ECDH_EXCHANGE(name, group, size, curve)                                                    \
    {                                                                                              \
        name, group, size, 2 * (size) + 1, 2 * (size) + 1, size, TARE_ECDH_WORKSPACE_SIZE,         \
            tare_ecdh_start_initiate, tare_ecdh_start_respond, tare_ecdh_start_finish, NULL, curve \
    }

#endif
