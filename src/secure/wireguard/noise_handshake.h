/* The Noise framework over X25519, ChaCha20-Poly1305 and BLAKE2s, as a job that works through a
 * list of tokens. A slice is a piece of one X25519, or the hashing of one token. */
#ifndef TARE_WIREGUARD_NOISE_HANDSHAKE_H
#define TARE_WIREGUARD_NOISE_HANDSHAKE_H

#include <tare/aead.h>
#include <tare/key_exchange.h>

#define TARE_NOISE_SIZE 32
#define TARE_NOISE_TAG 16

/* A list is a string of these. In an agreement, our key is named first. */
#define TARE_NOISE_WRITE_E "E"
#define TARE_NOISE_READ_E "e"
#define TARE_NOISE_WRITE_S "S"
#define TARE_NOISE_READ_S "s"
#define TARE_NOISE_WRITE_PAYLOAD "P"
#define TARE_NOISE_READ_PAYLOAD "p"
#define TARE_NOISE_E_WITH_E "1"
#define TARE_NOISE_E_WITH_S "2"
#define TARE_NOISE_S_WITH_E "3"
#define TARE_NOISE_S_WITH_S "4"
#define TARE_NOISE_PSK "k"
/* Leaves the initiator's sending key in `state.chain`, and the responder's in `key`. */
#define TARE_NOISE_SPLIT "x"

/* What an initiator keeps between the two messages. */
typedef struct tare_noise_state {
    uint8_t chain[TARE_NOISE_SIZE], hash[TARE_NOISE_SIZE], ephemeral[TARE_NOISE_SIZE];
} tare_noise_state;

typedef struct tare_noise {
    tare_job job;
    const char *tokens;
    tare_random *random;
    const uint8_t *own_secret, *own_public;
    const uint8_t *psk;     /* NULL in a pattern without one. */
    uint8_t *static_shared; /* Keeps the agreement of the static keys. Zeros until it is known. */
    uint8_t *message;       /* The next token's bytes. */
    tare_span payload;
    bool agreeing, agreed;
    tare_noise_state state;
    uint8_t key[TARE_NOISE_SIZE], shared[TARE_NOISE_SIZE];
    uint8_t remote_static[TARE_NOISE_SIZE], remote_ephemeral[TARE_NOISE_SIZE];
    uint64_t workspace[TARE_X25519_WORKSPACE_SIZE / 8];
} tare_noise;

/* BLAKE2s of two pieces. `digest` may overlap either. */
void tare_noise_hash(tare_slice first, tare_slice second, uint8_t digest[TARE_NOISE_SIZE]);

/* `name` is longer than a digest. */
void tare_noise_begin(tare_noise_state *state, tare_slice name, tare_slice prologue,
                      const uint8_t responder[TARE_NOISE_SIZE]);

/* Makes `noise->job` work through `tokens`. The message has room for them all. */
void tare_noise_run(tare_noise *noise, const char *tokens);

#endif
