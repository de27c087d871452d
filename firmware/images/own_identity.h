/* A key and a certificate that an image makes at boot. */
#ifndef OWN_IDENTITY_H
#define OWN_IDENTITY_H

#include "network.h"
#include <tare/tls.h>
#include <tare/x509_files.h>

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
    tare_x509_write_self_signed(
        &der, &(tare_certificate_plan){"Tare", "localhost", now - DAY, now + 365 * DAY, &key.key,
                                       &tare_sha256_compact, scratch, tare_loop_random(loop)});
    tare_writer pem = tare_writer_of(scratch, JOB_SIZE);
    tare_x509_write_pem(&pem, "CERTIFICATE", tare_written(&der));
    tare_write_u8(&pem, 0);
    require(der.status);
    board_print((const char *)scratch);
    identity.chain = tare_written(&der);
    return &identity;
}

#endif
