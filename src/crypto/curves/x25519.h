/* What the X25519 descriptors are made of. */
#ifndef TARE_CRYPTO_X25519_H
#define TARE_CRYPTO_X25519_H

#include "curve25519.h"
#include <tare/key_exchange.h>

typedef struct tare_ladder {
    tare_job job;
    tare_job_phase *then;
    const tare_field *field;
    unsigned position;
    uint32_t last_bit;
    uint32_t x[2][8], z[2][8];
    uint32_t sum[2][8], difference[2][8];
    uint32_t u[8];
} tare_ladder;

typedef struct tare_x25519_job {
    union {
        tare_ladder ladder;
        tare_edwards edwards;
    } as;
    uint32_t scalar[8];
    const struct tare_x25519_method *method;
    uint8_t *share; /* NULL where there is none to make. */
    uint8_t *shared;
} tare_x25519_job;

/* The `context` of a descriptor. */
typedef struct tare_x25519_method {
    tare_field_source *field;
    /* Makes the job compute its share, and end with tare_x25519_share_made. */
    void (*start_share)(tare_x25519_job *work);
} tare_x25519_method;

/* Makes the job multiply `u` by its scalar, into x[0] / z[0], and go on with `then`. */
void tare_x25519_start_ladder(tare_x25519_job *work, const tare_field *field, const uint8_t u[32],
                              tare_job_phase *then);

/* Sets up a job but for its first step. False if the secret is all zeros. */
bool tare_x25519_take_secret(tare_x25519_job *work, const tare_key_exchange *exchange,
                             const uint8_t *secret, uint8_t *share);

void tare_x25519_share_by_ladder(tare_x25519_job *work);

/* The share is x / z. */
tare_status tare_x25519_share_made(tare_x25519_job *work, uint32_t x[8], uint32_t z[8]);

tare_status tare_x25519_start_initiate(const tare_key_exchange *exchange, void *workspace,
                                       tare_random *random, uint8_t *secret, uint8_t *share);
tare_status tare_x25519_start_respond(const tare_key_exchange *exchange, void *workspace,
                                      tare_random *random, tare_slice peer_share, uint8_t *share,
                                      uint8_t *shared);
tare_status tare_x25519_start_finish(const tare_key_exchange *exchange, void *workspace,
                                     const uint8_t *secret, tare_slice peer_share, uint8_t *shared);

#define X25519_EXCHANGE(name, method)                                                              \
    {                                                                                              \
        name, TARE_GROUP_X25519, 32, 32, 32, 32, TARE_X25519_WORKSPACE_SIZE,                       \
            tare_x25519_start_initiate, tare_x25519_start_respond, tare_x25519_start_finish, NULL, \
            method                                                                                 \
    }

#endif
