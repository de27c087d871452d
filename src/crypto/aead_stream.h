/* Encrypt-then-MAC over a stream cipher, which GCM and the ChaCha20 constructions all are. Opening
 * checks the tag before it decrypts, so forged plaintext never exists. */
#ifndef TARE_CRYPTO_AEAD_STREAM_H
#define TARE_CRYPTO_AEAD_STREAM_H

#include <tare/aead.h>

/* What a slice holds when the work is cheap or nobody waits: it stays in cache between passes. */
#define TARE_AEAD_LONG_SLICE 16384U

/* The values of tare_aead_job.phase. Sealing encrypts while it authenticates. */
enum { TARE_PHASE_BEGIN, TARE_PHASE_ASSOCIATED, TARE_PHASE_AUTHENTICATE, TARE_PHASE_DECRYPT };

typedef struct tare_stream_mode {
    void (*begin)(tare_aead_job *job);
    /* Within the associated data, and within the text, only the last piece is not a multiple of 64
     * bytes. */
    void (*absorb)(tare_aead_job *job, const uint8_t *data, size_t size);
    /* The next `size` bytes of text, from `job->done`. */
    void (*crypt)(tare_aead_job *job, size_t size);
    void (*end)(tare_aead_job *job, uint8_t tag[16]);
    uint64_t longest_text;
} tare_stream_mode;

/* One step, which passes over at most `budget` bytes; sealing passes over each byte twice. */
tare_status tare_stream_step(tare_aead_job *job, const tare_stream_mode *mode, size_t budget);

#endif
