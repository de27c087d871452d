#include <tare/tls.h>

const tare_tls_suite tare_tls_aes128_gcm = {0x1301, 0xc02b, 0xc02f, &tare_aes128_gcm, &tare_sha256};
const tare_tls_suite tare_tls_aes256_gcm = {0x1302, 0xc02c, 0xc030, &tare_aes256_gcm, &tare_sha384};
const tare_tls_suite tare_tls_chacha20_poly1305 = {0x1303, 0xcca9, 0xcca8, &tare_chacha20_poly1305,
                                                   &tare_sha256};

static const tare_tls_suite *const suites[] = {&tare_tls_aes128_gcm, &tare_tls_chacha20_poly1305,
                                               &tare_tls_aes256_gcm, NULL};
static const tare_key_exchange *const groups[] = {&tare_x25519_mlkem768_exchange,
                                                  &tare_x25519_exchange, &tare_p256_exchange, NULL};

const tare_tls_algorithms tare_tls_default_algorithms = {suites, groups, &tare_sha256};
