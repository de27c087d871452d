#include <tare/tls.h>

const tare_tls_suite tare_tls_chacha20_poly1305_compact = {
    0x1303, 0xcca9, 0xcca8, &tare_chacha20_poly1305, &tare_sha256_compact};

static const tare_tls_suite *const suites[] = {&tare_tls_chacha20_poly1305_compact, NULL};
static const tare_key_exchange *const groups[] = {&tare_x25519_compact_exchange, NULL};

const tare_tls_algorithms tare_tls_compact_algorithms = {suites, groups, &tare_sha256_compact};
