/* The HTTP image over TLS 1.3 with one suite and compact kernels, making its key at boot. */
/* Serves: https 443 */
/* Options: -DLWIP_UDP=0 -DSO_REUSE=0 -DTCP_CALCULATE_EFF_SEND_MSS=0 -DNETWORK_PASSIVE */
/* Options: -DPBUF_POOL_SIZE=18 */
#include "network.h"
#include "site.h"
#include <tare/tls.h>
#include <tare/x509_files.h>

/* The pool above has room for the windows of the seven that may wait for the one large buffer. */

/* Enough for a browser's ClientHello with a post-quantum share, and for a P-256 signature. */
#define MESSAGE_LIMIT 4096
#define JOB_SIZE TARE_P256_SIGN_WORKSPACE_SIZE
#define DAY 86400

/* The console shows the certificate, so that a client can trust exactly this one. `scratch` is
 * memory that nothing has taken yet. */
static const tare_tls_identity *make_identity(tare_loop *loop, uint8_t *scratch) {
    static tare_p256_key key;
    static uint8_t certificate[480];
    static tare_tls_identity identity = {.key = &key.key};
    int64_t now;
    require(tare_loop_wall_clock(loop, &now));
    /* A shift and a small division, since dividing 64 bits would link a routine. */
    now = (int64_t)((uint32_t)(now >> 20) / 15625U) * 16384;
    require(tare_p256_generate(tare_loop_random(loop), scratch));
    require(tare_p256_compact_key_init(&key, scratch));
    tare_writer der = tare_writer_of(certificate, sizeof certificate);
    tare_write_self_signed(
        &der, &(tare_certificate_plan){"Tare", "localhost", now - DAY, now + 365 * DAY, &key.key,
                                       &tare_sha256_compact, scratch, tare_loop_random(loop)});
    tare_writer pem = tare_writer_of(scratch, JOB_SIZE);
    tare_write_pem(&pem, "CERTIFICATE", tare_written(&der));
    tare_write_u8(&pem, 0);
    require(der.status);
    board_print((const char *)scratch);
    identity.chain = tare_written(&der);
    return &identity;
}

int main(void) {
    static _Alignas(8) uint8_t
        bytes[TARE_LWIP_SIZE(0, 0, 0) + TARE_HTTP_SIZE(CONNECTIONS, EXCHANGES, EXCHANGE_SIZE) +
              TARE_TLS_SERVER_SIZE(CONNECTIONS, 1, 1, MESSAGE_LIMIT, JOB_SIZE)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop = network_start(&(tare_lwip_config){0}, &memory);
    tare_tls_config secure = {.algorithms = &tare_tls_compact_algorithms,
                              .identity = make_identity(loop, bytes + memory.used),
                              .connections = CONNECTIONS,
                              .message_limit = MESSAGE_LIMIT,
                              .job_size = JOB_SIZE,
                              .stall_timeout_ms = GRACE_MS};
    tare_tls *tls = NULL;
    tare_http_server *server = NULL;
    require(tare_tls_server_start(loop, &secure, &memory, &tls));
    require(tare_http_start(loop, &config, &memory, &server));
    require(tare_http_listen_at(server, &ANY_ADDRESS(443), tare_tls_layer(tls)));
    board_print("ready\n");
    tare_loop_run(loop);
    return 0;
}
