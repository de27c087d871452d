/** @file
 * NaCl's box: X25519, XSalsa20 and Poly1305, as libsodium's `crypto_box_easy` has them.
 *
 * The shared key is made once, into a `tare_aead`, and serves any number of messages either way.
 * A nonce must never repeat under one key; it is long enough to draw at random. For slices, or a
 * tag kept apart, use the key with the calls of aead.h. End with `tare_aead_discard`.
 * @ingroup crypto
 */
#ifndef TARE_BOX_H
#define TARE_BOX_H

#include <tare/aead.h>
#include <tare/key_exchange.h>

TARE_BEGIN_DECLARATIONS

#define TARE_BOX_NONCE_SIZE 24
#define TARE_BOX_TAG_SIZE 16

/** The `kind` of the descriptor below. */
enum { TARE_AEAD_XSALSA20_POLY1305 = 6 };

/** NaCl's secretbox, with a 32-byte key. Associated data gives `TARE_ERROR_UNSUPPORTED`. */
extern const tare_aead_algorithm tare_xsalsa20_poly1305;

/** Makes the shared key in one call. It fails as `tare_x25519` does, and the key then gives
 * `TARE_ERROR_STATE`. */
TARE_MUST_USE tare_status tare_box_init(tare_aead *box, const uint8_t secret[TARE_X25519_SIZE],
                                        const uint8_t peer_public_key[TARE_X25519_SIZE]);

/** The same from the result of an X25519 job, which may be sliced or a provider's. */
void tare_box_init_shared(tare_aead *box, const uint8_t shared[TARE_X25519_SIZE]);

/** Writes the tag and then the ciphertext: `TARE_BOX_TAG_SIZE` more bytes than the plaintext has,
 * or `TARE_ERROR_SPACE`. To work in place, put the plaintext that far into `output`. */
TARE_MUST_USE tare_status tare_box_seal(const tare_aead *box,
                                        const uint8_t nonce[TARE_BOX_NONCE_SIZE],
                                        tare_slice plaintext, tare_span output);

/** Writes `TARE_BOX_TAG_SIZE` fewer bytes than `sealed` has. To work in place, start `output` that
 * far into `sealed`. Nothing is written after `TARE_ERROR_TRUNCATED`, `TARE_ERROR_SPACE` or
 * `TARE_ERROR_AUTHENTICATION`. */
TARE_MUST_USE tare_status tare_box_open(const tare_aead *box,
                                        const uint8_t nonce[TARE_BOX_NONCE_SIZE], tare_slice sealed,
                                        tare_span output);

TARE_END_DECLARATIONS
#endif
