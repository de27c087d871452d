/* Sections are those of the Noise Protocol Framework, revision 34. */
#include "noise_handshake.h"

#include <string.h>
#include <tare/hash.h>

static tare_slice whole(const uint8_t *key) {
    return tare_slice_of(key, TARE_NOISE_SIZE);
}

/* Only a provider's hash can fail. */
static void sure(tare_status status) {
    (void)status;
}

void tare_noise_hash(tare_slice first, tare_slice second, uint8_t digest[TARE_NOISE_SIZE]) {
    tare_hash hash;
    tare_hash_start(&hash, &tare_blake2s_256);
    tare_hash_add(&hash, first);
    tare_hash_add(&hash, second);
    sure(tare_hash_finish(&hash, digest));
}

static void mix_hash(tare_noise_state *state, tare_slice data) {
    tare_noise_hash(whole(state->hash), data, state->hash);
}

void tare_noise_begin(tare_noise_state *state, tare_slice name, tare_slice prologue,
                      const uint8_t responder[TARE_NOISE_SIZE]) {
    tare_noise_hash(name, TARE_TEXT(""), state->chain);
    tare_noise_hash(whole(state->chain), prologue, state->hash);
    mix_hash(state, whole(responder));
}

/* 5.2: MixKey, or with `and_hash` MixKeyAndHash. */
static void mix_key(tare_noise *self, tare_slice input, bool and_hash) {
    uint8_t secret[TARE_NOISE_SIZE], outputs[3][TARE_NOISE_SIZE];
    sure(tare_hkdf_extract(&tare_blake2s_256, whole(self->state.chain), input, secret));
    sure(tare_hkdf_expand(&tare_blake2s_256, whole(secret), TARE_TEXT(""),
                          tare_span_of(outputs, (and_hash ? 3U : 2U) * sizeof *outputs)));
    memcpy(self->state.chain, outputs[0], TARE_NOISE_SIZE);
    memcpy(self->key, outputs[and_hash ? 2 : 1], TARE_NOISE_SIZE);
    if (and_hash) {
        mix_hash(&self->state, whole(outputs[1]));
    }
    tare_wipe(secret, sizeof secret);
    tare_wipe(outputs, sizeof outputs);
}

/* EncryptAndHash or DecryptAndHash. In IK no key is used twice, so the nonce is always zero. */
static tare_status crypt_and_hash(tare_noise *self, tare_span plain, bool writing) {
    static const uint8_t nonce[12] = {0};
    uint8_t *sealed = self->message, *tag = sealed + plain.size;
    tare_slice hash = whole(self->state.hash);
    tare_aead aead;
    tare_status status = tare_aead_init(&aead, &tare_chacha20_poly1305, whole(self->key));
    if (status == TARE_OK && writing) {
        status =
            tare_aead_seal(&aead, nonce, hash, tare_slice_of(plain.data, plain.size), sealed, tag);
    } else if (status == TARE_OK) {
        status =
            tare_aead_open(&aead, nonce, hash, tare_slice_of(sealed, plain.size), plain.data, tag);
    }
    tare_aead_discard(&aead);
    mix_hash(&self->state, tare_slice_of(sealed, plain.size + TARE_NOISE_TAG));
    self->message = tag + TARE_NOISE_TAG;
    return status;
}

/* 9.2: with a preshared key, an ephemeral key is mixed into the chain too. */
static void take_ephemeral(tare_noise *self) {
    mix_hash(&self->state, whole(self->message));
    if (self->psk) {
        mix_key(self, whole(self->message), false);
    }
    self->message += TARE_NOISE_SIZE;
}

static bool knows_static_shared(const tare_noise *self) {
    static const uint8_t zeros[TARE_NOISE_SIZE] = {0};
    return !tare_secret_equal(self->static_shared, zeros, sizeof zeros);
}

/* `TARE_END` if the token needs no X25519. */
static tare_status start_agreement(tare_noise *self, char token) {
    const tare_key_exchange *curve = &tare_x25519_exchange;
    if (token == *TARE_NOISE_WRITE_E) {
        return curve->start_initiate(curve, self->workspace, self->random, self->state.ephemeral,
                                     self->message);
    }
    if (token < *TARE_NOISE_E_WITH_E || token > *TARE_NOISE_S_WITH_S ||
        (token == *TARE_NOISE_S_WITH_S && knows_static_shared(self))) {
        return TARE_END;
    }
    bool own_static = token >= *TARE_NOISE_S_WITH_E;
    bool remote_static = token == *TARE_NOISE_E_WITH_S || token == *TARE_NOISE_S_WITH_S;
    return curve->start_finish(
        curve, self->workspace, own_static ? self->own_secret : self->state.ephemeral,
        whole(remote_static ? self->remote_static : self->remote_ephemeral), self->shared);
}

static tare_status apply(tare_noise *self, char token) {
    if (token == *TARE_NOISE_WRITE_S) {
        return crypt_and_hash(self, tare_span_of((void *)self->own_public, TARE_NOISE_SIZE), true);
    }
    if (token == *TARE_NOISE_READ_S) {
        return crypt_and_hash(self, tare_span_of(self->remote_static, TARE_NOISE_SIZE), false);
    }
    if (token == *TARE_NOISE_WRITE_PAYLOAD || token == *TARE_NOISE_READ_PAYLOAD) {
        return crypt_and_hash(self, self->payload, token == *TARE_NOISE_WRITE_PAYLOAD);
    }
    if (token == *TARE_NOISE_READ_E) {
        memcpy(self->remote_ephemeral, self->message, TARE_NOISE_SIZE);
    }
    if (token == *TARE_NOISE_S_WITH_S && self->agreed) {
        memcpy(self->static_shared, self->shared, TARE_NOISE_SIZE);
    }
    if (token == *TARE_NOISE_WRITE_E || token == *TARE_NOISE_READ_E) {
        take_ephemeral(self);
    } else {
        mix_key(self,
                token == *TARE_NOISE_SPLIT      ? TARE_TEXT("")
                : token == *TARE_NOISE_PSK      ? whole(self->psk)
                : token == *TARE_NOISE_S_WITH_S ? whole(self->static_shared)
                                                : whole(self->shared),
                token == *TARE_NOISE_PSK);
    }
    return TARE_OK;
}

static tare_status step(tare_job *job) {
    tare_noise *self = TARE_CONTAINER(job, tare_noise, job);
    tare_status status = self->agreeing ? TARE_OK
                         : self->agreed ? TARE_END
                                        : start_agreement(self, *self->tokens);
    if (status == TARE_OK) {
        status = tare_job_step((tare_job *)self->workspace);
        self->agreeing = status == TARE_AGAIN;
        self->agreed = status == TARE_OK;
        return self->agreed ? TARE_AGAIN : status;
    }
    if (status == TARE_END) {
        status = apply(self, *self->tokens++);
        self->agreed = false;
    }
    return status == TARE_OK && *self->tokens ? TARE_AGAIN : status;
}

void tare_noise_run(tare_noise *noise, const char *tokens) {
    noise->job.step = step;
    noise->tokens = tokens;
    noise->agreeing = noise->agreed = false;
}
