#ifndef TARE_CRYPTO_ENTROPY_H
#define TARE_CRYPTO_ENTROPY_H

#include <tare/random.h>

/* Draws at least 16 secret bytes. A source that fails, or that gives one word over and over as dead
 * hardware does, leaves zeros and gives TARE_ERROR_ENTROPY. */
TARE_MUST_USE tare_status tare_draw_secret(tare_random *random, void *secret, size_t size);

#endif
