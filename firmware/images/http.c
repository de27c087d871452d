/* An HTTP/1.1 server for eight connections, with a page, an echo and a stream of any length. */
/* Serves: http 80 */
/* Options: -DLWIP_UDP=0 -DSO_REUSE=0 -DTCP_CALCULATE_EFF_SEND_MSS=0 -DNETWORK_PASSIVE */
#include "network.h"
#include "site.h"

int main(void) {
    static uint8_t
        bytes[TARE_LWIP_SIZE(0, 0, 0) + TARE_HTTP_SIZE(CONNECTIONS, EXCHANGES, EXCHANGE_SIZE)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop = network_start(&(tare_lwip_config){0}, &memory);
    tare_http_server *server = NULL;
    require(tare_http_start(loop, &config, &memory, &server));
    require(tare_http_listen_at(server, &ANY_ADDRESS(80), NULL));
    board_print("ready\n");
    tare_loop_run(loop);
    return 0;
}
