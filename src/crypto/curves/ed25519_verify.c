/* RFC 8032 section 5.1.7, as the check that S B - k A encodes to R. Nothing here is secret. */
#include "../hot.h"

#include "../../core/compiler.h"
#include "curve25519.h"
#include <string.h>
#include <tare/signature.h>

typedef struct multiple {
    uint32_t sum[8], difference[8], product[8], z[8];
} multiple;

typedef struct verifying {
    tare_edwards point;
    const uint8_t *public_key, *signature;
    tare_slice rest;
    int8_t digits[257];
    union {
        tare_hash hash;
        multiple multiples[8]; /* A, 3 A, and so on. */
    } as;
} verifying;

_Static_assert(sizeof(verifying) <= TARE_ED25519_VERIFY_WORKSPACE_SIZE,
               "the workspace is too small");

/* Loads the y coordinate of a point. False if it is not reduced or the point has low order. */
static bool load_y(uint32_t y[8], const uint8_t bytes[32]) {
    tare_words_load_le(y, bytes);
    y[7] &= 0x7fffffffU;
    for (size_t i = 0; i < TARE_COUNT(tare_25519_low_order); i++) {
        if (memcmp(y, tare_25519_low_order[i], 32) == 0) {
            return false;
        }
    }
    return tare_residue_is_reduced(y, &tare_25519_prime);
}

/* r = a^(2^count) b, where r is not b. */
static void shift_in(const tare_field *field, uint32_t *r, const uint32_t *a, int count,
                     const uint32_t *b) {
    for (; count--; a = r) {
        field->square(r, a);
    }
    field->multiply(r, r, b);
}

/* r = a^(2^252 - 3), by way of runs of 2, 4, 5, 10, 20, 40, 50, 100, 200 and 250 one bits. */
static void raise_for_root(tare_edwards *point, uint32_t *r, const uint32_t *a) {
    const tare_field *field = point->field;
    uint32_t *kept = point->entry[0], *other = point->entry[1];
    shift_in(field, r, a, 1, a);
    shift_in(field, other, r, 2, r);
    shift_in(field, r, other, 1, a);
    shift_in(field, kept, r, 5, r);
    shift_in(field, r, kept, 10, kept);
    shift_in(field, other, r, 20, r);
    shift_in(field, r, other, 10, kept);
    shift_in(field, kept, r, 50, r);
    shift_in(field, other, kept, 100, kept);
    shift_in(field, kept, other, 50, r);
    shift_in(field, r, kept, 2, a);
}

static bool is_zero(uint32_t a[8]) {
    tare_field25519_reduce(a);
    return tare_words_are_zero(a, 8);
}

/* Section 5.1.3, with the shorter root x = u (u v)^((p - 5) / 8). An x of 0 has low order. */
static bool recover_x(tare_edwards *point, uint32_t sign) {
    const tare_field *field = point->field;
    uint32_t *x = point->x, *u = point->scratch, *v = u + 8, *check = v + 8;
    field->square(u, point->y);
    field->multiply(v, u, tare_25519_d);
    field->subtract(u, u, tare_words_one);
    field->add(v, v, tare_words_one);
    field->multiply(check, u, v);
    raise_for_root(point, x, check);
    field->multiply(x, x, u);
    field->square(check, x);
    field->multiply(v, v, check);
    field->subtract(check, v, u);
    if (!is_zero(check)) {
        field->add(check, v, u);
        if (!is_zero(check)) {
            return false;
        }
        field->multiply(x, x, tare_25519_root_of_minus_one);
    }
    tare_field25519_reduce(x);
    if ((x[0] & 1) != sign) {
        field->subtract(x, tare_words_zero, x);
    }
    field->multiply(point->t, x, point->y);
    return true;
}

static void keep(multiple *kept, const tare_edwards *point) {
    const tare_field *field = point->field;
    field->add(kept->sum, point->y, point->x);
    field->subtract(kept->difference, point->y, point->x);
    field->multiply(kept->product, point->t, tare_25519_d);
    field->add(kept->product, kept->product, kept->product);
    field->add(kept->z, point->z, point->z);
}

static void add_multiple(tare_edwards *point, const multiple *kept, bool negative, bool with_t) {
    tare_edwards_add(point, kept->sum, kept->difference, kept->product, kept->z, negative, with_t);
}

static tare_status compare(tare_job *job) {
    verifying *work = (verifying *)job;
    uint8_t found[32];
    tare_edwards_encode(&work->point, found);
    bool same = memcmp(found, work->signature, sizeof found) == 0;
    return tare_job_end(job, sizeof *job, same ? TARE_OK : TARE_ERROR_SIGNATURE);
}

/* The comb of S B shares the last doublings of k A. */
static tare_status step_sum(tare_job *job) {
    verifying *work = (verifying *)job;
    tare_edwards *point = &work->point;
    for (int left = point->field->slice; left > 0 && point->position; left -= 7) {
        unsigned position = --point->position;
        int digit = (int)work->digits[position];
        unsigned tables = position < EDWARDS_SPACING ? EDWARDS_TABLES : 0;
        tare_edwards_double(point, digit || tables);
        if (digit) {
            add_multiple(point, &work->as.multiples[(digit < 0 ? -digit : digit) / 2], digit > 0,
                         tables);
            left -= 9;
        }
        for (unsigned i = 0; i < tables; i++, left -= 8) {
            tare_digit term =
                tare_scalar_digit(&point->bits, i * EDWARDS_TEETH * EDWARDS_SPACING + position,
                                  EDWARDS_TEETH, EDWARDS_SPACING);
            tare_edwards_add(point, tare_25519_comb[i][0][term.index],
                             tare_25519_comb[i][1][term.index], tare_25519_comb[i][2][term.index],
                             NULL, term.negative, i + 1 < tables);
        }
    }
    if (!point->position) {
        job->step = compare;
    }
    return TARE_AGAIN;
}

static tare_status make_multiples(tare_job *job) {
    verifying *work = (verifying *)job;
    tare_edwards *point = &work->point;
    multiple *multiples = work->as.multiples, *twice = &multiples[7];
    keep(&multiples[0], point);
    tare_edwards_double(point, true);
    keep(twice, point);
    for (size_t i = 1; i < 8; i++) {
        add_multiple(point, i == 1 ? &multiples[0] : twice, false, true);
        keep(&multiples[i], point);
    }
    tare_edwards_clear(point);
    point->position = 254; /* The order has 253 bits, and the digits one more. */
    job->step = step_sum;
    return TARE_AGAIN;
}

static tare_status decode_key(tare_job *job) {
    verifying *work = (verifying *)job;
    if (!recover_x(&work->point, work->public_key[31] >> 7)) {
        return tare_job_end(job, sizeof *job, TARE_ERROR_PUBLIC_KEY);
    }
    job->step = make_multiples;
    return TARE_AGAIN;
}

static tare_status hash_message(tare_job *job) {
    verifying *work = (verifying *)job;
    if (tare_job_hash(&work->as.hash, &work->rest)) {
        uint32_t *challenge = work->point.scratch;
        tare_status status = tare_ed25519_finish_hash(&work->as.hash, challenge);
        if (status) {
            return tare_job_end(job, sizeof *job, status);
        }
        tare_scalar_sparse_digits(work->digits, challenge, 8);
        job->step = decode_key;
    }
    return TARE_AGAIN;
}

static tare_status start(const tare_verifier *verifier, void *workspace, tare_slice public_key,
                         const tare_signed_message *message, tare_slice signature) {
    verifying *work = workspace;
    tare_edwards *point = &work->point;
    uint32_t *s = point->scratch;
    (void)verifier;
    if (message->is_digest) {
        return TARE_ERROR_UNSUPPORTED;
    }
    tare_edwards_clear(point);
    if (public_key.size != TARE_ED25519_PUBLIC_KEY_SIZE || !load_y(point->y, public_key.data)) {
        return TARE_ERROR_PUBLIC_KEY;
    }
    if (signature.size != TARE_ED25519_SIGNATURE_SIZE || !load_y(s, signature.data)) {
        return TARE_ERROR_SIGNATURE;
    }
    tare_words_load_le(s, signature.data + 32);
    if (!tare_residue_is_reduced(s, &tare_25519_order)) {
        return TARE_ERROR_SIGNATURE;
    }
    tare_scalar_recode(&point->bits, s, &tare_25519_order);
    tare_hash_start(&work->as.hash, &tare_sha512);
    tare_hash_add(&work->as.hash, tare_slice_first(signature, 32));
    tare_hash_add(&work->as.hash, public_key);
    work->public_key = public_key.data;
    work->signature = signature.data;
    work->rest = message->bytes;
    point->field = tare_field25519_fastest();
    point->job.step = hash_message;
    return TARE_OK;
}

const tare_verifier tare_ed25519_verifier = {"ed25519", TARE_KEY_ED25519,
                                             TARE_ED25519_VERIFY_WORKSPACE_SIZE, start, NULL};
