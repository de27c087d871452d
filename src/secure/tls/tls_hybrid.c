/* X25519MLKEM768. In each share and in the shared secret, ML-KEM's part comes first. */
#include <tare/mlkem.h>
#include <tare/tls.h>

enum { INITIATE, RESPOND, FINISH };

typedef struct hybrid {
    tare_job job;
    tare_random *random;
    tare_slice peer_share;
    uint8_t *secret, *share, *shared;
    uint8_t operation, halves_started;
} hybrid;

#define HYBRID_SIZE 64
_Static_assert(sizeof(hybrid) <= HYBRID_SIZE, "the inner workspace follows");

static void *inner(hybrid *self) {
    return (uint8_t *)self + HYBRID_SIZE;
}

static tare_status start_half(hybrid *self) {
    size_t second = self->halves_started++;
    const tare_key_exchange *half = second ? &tare_x25519_exchange : &tare_mlkem768_exchange;
    size_t split = self->peer_share.size - TARE_X25519_SIZE;
    tare_slice peer_share = second ? tare_slice_after(self->peer_share, split)
                                   : tare_slice_first(self->peer_share, split);
    size_t secret = second * TARE_MLKEM768_SECRET_SIZE;
    size_t shared = second * TARE_MLKEM768_SHARED_SIZE;
    if (self->operation == INITIATE) {
        return half->start_initiate(half, inner(self), self->random, self->secret + secret,
                                    self->share + second * TARE_MLKEM768_PUBLIC_KEY_SIZE);
    }
    if (self->operation == RESPOND) {
        return half->start_respond(half, inner(self), self->random, peer_share,
                                   self->share + second * TARE_MLKEM768_CIPHERTEXT_SIZE,
                                   self->shared + shared);
    }
    return half->start_finish(half, inner(self), self->secret + secret, peer_share,
                              self->shared + shared);
}

static tare_status step(tare_job *job) {
    hybrid *self = (hybrid *)(void *)job;
    tare_status status = tare_job_step(inner(self));
    if (status == TARE_OK && self->halves_started == 1) {
        status = start_half(self);
        return status == TARE_OK ? TARE_AGAIN : status;
    }
    return status;
}

static tare_status start(void *workspace, hybrid plan, size_t peer_share_size) {
    hybrid *self = workspace;
    *self = plan;
    self->job.step = step;
    return plan.peer_share.size == peer_share_size ? start_half(self) : TARE_ERROR_PUBLIC_KEY;
}

static tare_status start_initiate(const tare_key_exchange *exchange, void *workspace,
                                  tare_random *random, uint8_t *secret, uint8_t *share) {
    (void)exchange;
    return start(
        workspace,
        (hybrid){.random = random, .secret = secret, .share = share, .operation = INITIATE}, 0);
}

static tare_status start_respond(const tare_key_exchange *exchange, void *workspace,
                                 tare_random *random, tare_slice peer_share, uint8_t *share,
                                 uint8_t *shared) {
    return start(workspace,
                 (hybrid){.random = random,
                          .peer_share = peer_share,
                          .share = share,
                          .shared = shared,
                          .operation = RESPOND},
                 exchange->initiator_share_size);
}

static tare_status start_finish(const tare_key_exchange *exchange, void *workspace,
                                const uint8_t *secret, tare_slice peer_share, uint8_t *shared) {
    return start(workspace,
                 (hybrid){.peer_share = peer_share,
                          .secret = (uint8_t *)secret,
                          .shared = shared,
                          .operation = FINISH},
                 exchange->responder_share_size);
}

const tare_key_exchange tare_x25519_mlkem768_exchange = {
    .name = "X25519MLKEM768",
    .group = TARE_GROUP_X25519_MLKEM768,
    .secret_size = TARE_MLKEM768_SECRET_SIZE + TARE_X25519_SIZE,
    .initiator_share_size = TARE_MLKEM768_PUBLIC_KEY_SIZE + TARE_X25519_SIZE,
    .responder_share_size = TARE_MLKEM768_CIPHERTEXT_SIZE + TARE_X25519_SIZE,
    .shared_size = TARE_MLKEM768_SHARED_SIZE + TARE_X25519_SIZE,
    .workspace_size = HYBRID_SIZE + TARE_MLKEM768_WORKSPACE_SIZE,
    .start_initiate = start_initiate,
    .start_respond = start_respond,
    .start_finish = start_finish,
};
