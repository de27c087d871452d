/* A TLS server and a client that trusts it, on the two hosts of a simulated world. */
#ifndef TLS_PAIR_H
#define TLS_PAIR_H

#include "sim_client.h"
#include <tare/tls.h>

typedef struct tls_pair {
    tare_tls_config server_config, client_config;
    tare_tls *server, *client;
    tare_trust trust;
    /* For "device.test", valid in 2020 to 2039. The same every time. */
    tare_tls_identity identity;
} tls_pair;

extern tls_pair pair;

/* Sets up `pair` for changes, and sets the world's clock. */
void pair_prepare(world *place);
void pair_start(world *place);

/* The client's next hellos claim only TLS 1.2, as they would after an attacker's change. */
void pair_force_1_2(void);

#endif
