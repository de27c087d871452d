/* Starts lwIP with its thread and its socket layer, for the contract tests of
 * tests/port/test_ports.c. The epoll port's turns go to the plain sockets port as well. */
/* First, to show that its macros `close`, `accept` and `send` leave Tare's headers alone. */
#include <lwip/sockets.h>

#include "testing.h"

#include <lwip/sys.h>
#include <lwip/tcpip.h>
#include <tare/posix.h>

static void on_started(void *started) {
    sys_sem_signal(started);
}

__attribute__((constructor)) static void start_lwip(void) {
    static sys_sem_t started;
    if (sys_sem_new(&started, 0) != ERR_OK) {
        abort();
    }
    tcpip_init(on_started, &started);
    sys_sem_wait(&started);
}

tare_status tare_posix_start(const tare_sockets_config *config, tare_memory *memory,
                             tare_loop **loop) {
    return tare_sockets_start(config, memory, loop);
}
