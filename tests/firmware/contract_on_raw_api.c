/* Puts the lwIP port in the place of the socket ports at link time, so that the contract tests of
 * tests/port/test_ports.c run on it as they are. */
#include "testing.h"

#include "wire.h"
#include <tare/posix.h>

/* That test waits for deaf peers to keep the port's own buffers, which here they do not.
 * lwip_faults.c has its counterpart. */
__attribute__((constructor)) static void choose_tests(void) {
    cmocka_set_skip_filter("deaf_peers_cannot_keep_every_buffer*");
}

size_t tare_sockets_size(const tare_sockets_config *config) {
    return TARE_LWIP_SIZE(config->sockets, config->buffers, 0);
}

tare_status tare_sockets_start(const tare_sockets_config *config, tare_memory *memory,
                               tare_loop **loop) {
    return wire_start((tare_lwip_config){.sockets = config->sockets, .buffers = config->buffers},
                      memory, loop);
}

tare_status tare_posix_start(const tare_sockets_config *config, tare_memory *memory,
                             tare_loop **loop) {
    return tare_sockets_start(config, memory, loop);
}

void tare_sockets_stop(tare_loop *loop) {
    wire_finish(loop);
}

const tare_usage *tare_sockets_usage(tare_loop *loop) {
    return tare_lwip_usage(loop);
}

const tare_usage *tare_sockets_buffer_usage(tare_loop *loop) {
    return tare_lwip_buffer_usage(loop);
}
