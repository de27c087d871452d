/* ML-KEM-768 (FIPS 203). The matrix is never held: each entry is sampled, used and dropped. A step
 * does at most five permutations of Keccak and the arithmetic of one polynomial. */
#include "../core/compiler.h"
#include "declassify.h"
#include "entropy.h"
#include "keccak.h"
#include "mlkem_polynomial.h"
#include <string.h>
#include <tare/mlkem.h>

#define RANK 3
#define POLYNOMIAL_SIZE 384
#define VECTOR_SIZE (RANK * POLYNOMIAL_SIZE)
#define U_BITS 10
#define V_BITS 4
#define U_SIZE (32 * U_BITS)
#define PUBLIC_SIZE TARE_MLKEM768_PUBLIC_KEY_SIZE
#define CIPHERTEXT_SIZE TARE_MLKEM768_CIPHERTEXT_SIZE
/* The secret is s, the public key, its hash, and z. */
#define SECRET_HASH (VECTOR_SIZE + PUBLIC_SIZE)
#define SECRET_Z (SECRET_HASH + 32)

typedef struct work work;
/* Does part `index` of a stage. */
typedef tare_status stage_function(work *w, size_t index);
typedef struct stage {
    stage_function *run;
    uint8_t parts;
} stage;

struct work {
    tare_job job;
    const stage *stage;
    uint8_t index;
    uint8_t difference; /* Between the ciphertext given and the one made again. */
    const uint8_t *public_key, *secret, *ciphertext;
    uint8_t *new_secret, *share, *shared;
    uint8_t message[64]; /* Then the public key's hash. */
    uint8_t seeds[64];   /* The shared secret or rho, then the seed of the noise. */
    tare_shake sponge;
    tare_polynomial vector[RANK], scratch;
    tare_polynomial_sum sum;
};

_Static_assert(sizeof(work) <= TARE_MLKEM768_WORKSPACE_SIZE, "the workspace is too small");

static tare_status step(tare_job *job) {
    work *w = (work *)job;
    if (!w->stage) {
        return TARE_ERROR_STATE;
    }
    tare_status status = w->stage->run(w, w->index);
    if (++w->index == w->stage->parts) {
        w->index = 0;
        w->stage++;
    }
    if (!status && w->stage->run) {
        return TARE_AGAIN;
    }
    tare_wipe(&w->stage, sizeof *w - offsetof(work, stage));
    return status;
}

static work *begin(void *workspace, const stage *stages) {
    work *w = memset(workspace, 0, sizeof(work));
    w->job.step = step;
    w->stage = stages;
    return w;
}

/* The function G, on the first `size` bytes of the message. */
static void make_seeds(work *w, size_t size) {
    tare_sponge_start(&w->sponge, TARE_SHA3_512);
    tare_shake_add(&w->sponge, tare_slice_of(w->message, size));
    tare_shake_read(&w->sponge, tare_span_of(w->seeds, 64));
}

/* The function H, in two parts. */
static tare_status hash_public_key(work *w, size_t half) {
    if (half == 0) {
        tare_sponge_start(&w->sponge, TARE_SHA3_256);
    }
    tare_shake_add(&w->sponge,
                   tare_slice_of(w->public_key + half * PUBLIC_SIZE / 2, PUBLIC_SIZE / 2));
    if (half == 1) {
        tare_shake_read(&w->sponge, tare_span_of(w->message + 32, 32));
    }
    return TARE_OK;
}

static void add_noise(work *w, tare_polynomial result, size_t number) {
    uint8_t bytes[128] = {(uint8_t)number};
    tare_shake256_start(&w->sponge);
    tare_shake_add(&w->sponge, tare_slice_of(w->seeds + 32, 32));
    tare_shake_add(&w->sponge, tare_slice_of(bytes, 1));
    tare_shake_read(&w->sponge, tare_span_of(bytes, sizeof bytes));
    tare_mlkem_add_noise(result, bytes);
    tare_wipe(bytes, sizeof bytes);
}

static void make_transformed_noise(work *w, tare_polynomial result, size_t number) {
    memset(result, 0, sizeof(tare_polynomial));
    add_noise(w, result, number);
    tare_mlkem_transform(result);
}

static tare_status make_vector(work *w, size_t index) {
    make_transformed_noise(w, w->vector[index], index);
    return TARE_OK;
}

/* Adds the matrix entry that these two bytes name, times one element of the vector. */
static void accumulate_entry(work *w, size_t first, size_t second, size_t element) {
    const uint8_t place[2] = {(uint8_t)first, (uint8_t)second};
    tare_shake128_start(&w->sponge);
    tare_shake_add(&w->sponge, tare_slice_of(w->public_key + VECTOR_SIZE, 32));
    tare_shake_add(&w->sponge, tare_slice_of(place, 2));
    tare_mlkem_sample(w->scratch, &w->sponge);
    tare_mlkem_accumulate(w->sum, w->scratch, w->vector[element]);
}

static bool decode(tare_polynomial result, const uint8_t *bytes, unsigned bits) {
    memset(result, 0, sizeof(tare_polynomial));
    return tare_mlkem_add_decoded(result, bytes, bits);
}

/* Algorithm 13. */

static tare_status seed_key(work *w, size_t index) {
    (void)index;
    memcpy(w->new_secret + SECRET_Z, w->message + 32, 32);
    w->message[32] = RANK;
    make_seeds(w, 33);
    memcpy(w->share + VECTOR_SIZE, w->seeds, 32);
    tare_declassify(w->share + VECTOR_SIZE, 32);
    return TARE_OK;
}

static tare_status make_key_row(work *w, size_t index) {
    size_t row = index / 4, column = index % 4;
    if (column < RANK) {
        accumulate_entry(w, column, row, column);
        return TARE_OK;
    }
    make_transformed_noise(w, w->scratch, RANK + row);
    tare_mlkem_add_sum(w->scratch, w->sum);
    tare_mlkem_encode(w->share + row * POLYNOMIAL_SIZE, w->scratch, 12);
    tare_mlkem_encode(w->new_secret + row * POLYNOMIAL_SIZE, w->vector[row], 12);
    return TARE_OK;
}

static tare_status store_key(work *w, size_t index) {
    (void)index;
    memcpy(w->new_secret + VECTOR_SIZE, w->share, PUBLIC_SIZE);
    memcpy(w->new_secret + SECRET_HASH, w->message + 32, 32);
    return TARE_OK;
}

/* Algorithm 14. */

static tare_status seed_encryption(work *w, size_t index) {
    (void)index;
    if (w->secret && memcmp(w->message + 32, w->secret + SECRET_HASH, 32) != 0) {
        return TARE_ERROR_PRIVATE_KEY;
    }
    make_seeds(w, 64);
    return TARE_OK;
}

/* Writes one part of the ciphertext or, when decapsulating, compares it. */
static void emit(work *w, size_t offset, unsigned bits) {
    uint8_t *bytes = w->share ? w->share + offset : (uint8_t *)w->sum;
    tare_mlkem_encode(bytes, w->scratch, bits);
    for (size_t i = 0; !w->share && i < 32 * bits; i++) {
        w->difference |= bytes[i] ^ w->ciphertext[offset + i];
        bytes[i] = 0;
    }
}

/* v comes first, so that a malformed key is refused before most of the work. */
static tare_status encrypt_v(work *w, size_t index) {
    if (index == 0) {
        for (size_t i = 0; i < RANK; i++) {
            if (!decode(w->scratch, w->public_key + i * POLYNOMIAL_SIZE, 12)) {
                return w->secret ? TARE_ERROR_PRIVATE_KEY : TARE_ERROR_PUBLIC_KEY;
            }
            tare_mlkem_accumulate(w->sum, w->scratch, w->vector[i]);
        }
        return TARE_OK;
    }
    tare_mlkem_untransform(w->scratch, w->sum);
    add_noise(w, w->scratch, 2 * RANK);
    tare_mlkem_add_decoded(w->scratch, w->message, 1);
    emit(w, RANK * U_SIZE, V_BITS);
    return TARE_OK;
}

static tare_status encrypt_u(work *w, size_t index) {
    size_t row = index / 4, column = index % 4;
    if (column < RANK) {
        accumulate_entry(w, row, column, column);
        return TARE_OK;
    }
    tare_mlkem_untransform(w->scratch, w->sum);
    add_noise(w, w->scratch, RANK + row);
    emit(w, row * U_SIZE, U_BITS);
    return TARE_OK;
}

static tare_status give_shared(work *w, size_t index) {
    (void)index;
    memcpy(w->shared, w->seeds, TARE_MLKEM768_SHARED_SIZE);
    return TARE_OK;
}

/* Algorithms 15 and 18. */

static tare_status decrypt(work *w, size_t index) {
    int16_t *u = w->vector[0];
    if (index < RANK) {
        decode(u, w->ciphertext + index * U_SIZE, U_BITS);
        tare_mlkem_transform(u);
        decode(w->scratch, w->secret + index * POLYNOMIAL_SIZE, 12);
        tare_mlkem_accumulate(w->sum, w->scratch, u);
        return TARE_OK;
    }
    tare_mlkem_untransform(w->scratch, w->sum);
    for (size_t i = 0; i < 256; i++) {
        w->scratch[i] = (int16_t)-w->scratch[i];
    }
    tare_mlkem_add_decoded(w->scratch, w->ciphertext + RANK * U_SIZE, V_BITS);
    tare_mlkem_encode(w->message, w->scratch, 1);
    return TARE_OK;
}

/* The function J gives the secret that stands in when the ciphertext was not honestly made. */
static tare_status reject_implicitly(work *w, size_t half) {
    if (half == 0) {
        tare_shake256_start(&w->sponge);
        tare_shake_add(&w->sponge, tare_slice_of(w->secret + SECRET_Z, 32));
    }
    tare_shake_add(&w->sponge,
                   tare_slice_of(w->ciphertext + half * CIPHERTEXT_SIZE / 2, CIPHERTEXT_SIZE / 2));
    if (half == 1) {
        uint32_t forged = tare_barrier32(0 - ((0U - w->difference) >> 31));
        tare_shake_read(&w->sponge, tare_span_of(w->message, 32));
        for (size_t i = 0; i < 32; i++) {
            w->shared[i] = (uint8_t)(w->seeds[i] ^ ((w->seeds[i] ^ w->message[i]) & forged));
        }
    }
    return TARE_OK;
}

static tare_status draw(work *w, tare_random *random, size_t size) {
    if (tare_draw_secret(random, w->message, size)) {
        w->stage = NULL;
        return TARE_ERROR_ENTROPY;
    }
    return TARE_OK;
}

static tare_status start_initiate(const tare_key_exchange *exchange, void *workspace,
                                  tare_random *random, uint8_t *secret, uint8_t *share) {
    static const stage stages[] = {
        {seed_key, 1},        {make_vector, RANK}, {make_key_row, 4 * RANK},
        {hash_public_key, 2}, {store_key, 1},      {NULL, 0}};
    work *w = begin(workspace, stages);
    (void)exchange;
    w->new_secret = secret;
    w->public_key = w->share = share;
    return draw(w, random, 64);
}

static tare_status start_respond(const tare_key_exchange *exchange, void *workspace,
                                 tare_random *random, tare_slice peer_share, uint8_t *share,
                                 uint8_t *shared) {
    static const stage stages[] = {{hash_public_key, 2},
                                   {seed_encryption, 1},
                                   {make_vector, RANK},
                                   {encrypt_v, 2},
                                   {encrypt_u, 4 * RANK},
                                   {give_shared, 1},
                                   {NULL, 0}};
    if (peer_share.size != exchange->initiator_share_size) {
        return TARE_ERROR_PUBLIC_KEY;
    }
    work *w = begin(workspace, stages);
    w->public_key = peer_share.data;
    w->share = share;
    w->shared = shared;
    return draw(w, random, 32);
}

static tare_status start_finish(const tare_key_exchange *exchange, void *workspace,
                                const uint8_t *secret, tare_slice peer_share, uint8_t *shared) {
    static const stage stages[] = {
        {hash_public_key, 2}, {decrypt, RANK + 1},   {seed_encryption, 1},   {make_vector, RANK},
        {encrypt_v, 2},       {encrypt_u, 4 * RANK}, {reject_implicitly, 2}, {NULL, 0}};
    if (peer_share.size != exchange->responder_share_size) {
        return TARE_ERROR_PUBLIC_KEY;
    }
    work *w = begin(workspace, stages);
    w->secret = secret;
    w->public_key = secret + VECTOR_SIZE;
    w->ciphertext = peer_share.data;
    w->shared = shared;
    tare_declassify(w->public_key, PUBLIC_SIZE + 32);
    return TARE_OK;
}

const tare_key_exchange tare_mlkem768_exchange = {
    .name = "ML-KEM-768",
    .group = TARE_GROUP_MLKEM768,
    .secret_size = TARE_MLKEM768_SECRET_SIZE,
    .initiator_share_size = PUBLIC_SIZE,
    .responder_share_size = CIPHERTEXT_SIZE,
    .shared_size = TARE_MLKEM768_SHARED_SIZE,
    .workspace_size = TARE_MLKEM768_WORKSPACE_SIZE,
    .start_initiate = start_initiate,
    .start_respond = start_respond,
    .start_finish = start_finish,
};
