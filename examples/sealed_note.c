/* A sensor signs a reading and boxes it for a gateway, which opens it and checks the signature. */
#include <stdio.h>
#include <string.h>
#include <tare/box.h>
#include <tare/posix.h>
#include <tare/signature.h>

#define READING "21.5 degrees"

typedef struct note {
    uint8_t reading[sizeof READING - 1];
    uint8_t signature[TARE_ED25519_SIGNATURE_SIZE];
} note;

typedef struct packet {
    uint8_t share[TARE_X25519_SIZE];
    uint8_t nonce[TARE_BOX_NONCE_SIZE];
    uint8_t sealed[TARE_BOX_TAG_SIZE + sizeof(note)];
} packet;

/* One workspace serves every operation in turn. */
static uint64_t workspace[TARE_ED25519_VERIFY_WORKSPACE_SIZE / 8];

static tare_status seal_note(const tare_signing_key *identity, tare_slice gateway_share,
                             tare_random *random, packet *out) {
    note plain;
    tare_signed_message message = {.bytes = TARE_TEXT(READING)};
    uint8_t shared[TARE_X25519_SIZE];
    tare_aead box;
    tare_status status;
    memcpy(plain.reading, READING, sizeof plain.reading);
    if ((status = tare_sign(identity, workspace, random, &message, plain.signature)) ||
        (status = tare_random_fill(random, out->nonce, sizeof out->nonce)) ||
        (status = tare_key_exchange_respond(&tare_x25519_exchange, workspace, random, gateway_share,
                                            out->share, shared))) {
        return status;
    }
    tare_box_init_shared(&box, shared);
    tare_wipe(shared, sizeof shared);
    status = tare_box_seal(&box, out->nonce, tare_slice_of(&plain, sizeof plain),
                           tare_span_of(out->sealed, sizeof out->sealed));
    tare_aead_discard(&box);
    return status;
}

static tare_status open_note(const uint8_t *secret, tare_slice sensor_key, const packet *in) {
    note plain;
    tare_signed_message message = {.bytes = tare_slice_of(plain.reading, sizeof plain.reading)};
    tare_aead box;
    tare_status status = tare_box_init(&box, secret, in->share);
    if (!status) {
        status = tare_box_open(&box, in->nonce, tare_slice_of(in->sealed, sizeof in->sealed),
                               tare_span_of(&plain, sizeof plain));
    }
    tare_aead_discard(&box);
    if (status || (status = tare_ed25519_verifier.start(
                       &tare_ed25519_verifier, workspace, sensor_key, &message,
                       tare_slice_of(plain.signature, sizeof plain.signature)))) {
        return status;
    }
    /* On a loop, tare_task_run_job takes these steps between the other tasks. */
    int slices = 1;
    while ((status = tare_job_step((tare_job *)workspace)) == TARE_AGAIN) {
        slices++;
    }
    if (!status) {
        printf("\"%.*s\" verified in %d slices\n", (int)sizeof plain.reading, plain.reading,
               slices);
    }
    return status;
}

int main(void) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop;
    tare_ed25519_key sensor;
    uint8_t seed[TARE_ED25519_SEED_SIZE], secret[TARE_X25519_SIZE], share[TARE_X25519_SIZE];
    packet sent;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_random_fill(tare_loop_random(loop), seed, sizeof seed))) {
        return fprintf(stderr, "sealed_note: %s\n", tare_status_text(status)), 1;
    }
    tare_random *random = tare_loop_random(loop);
    tare_ed25519_key_init(&sensor, seed);
    tare_wipe(seed, sizeof seed);
    if ((status =
             tare_key_exchange_initiate(&tare_x25519_exchange, workspace, random, secret, share)) ||
        (status = seal_note(&sensor.key, tare_slice_of(share, sizeof share), random, &sent)) ||
        (status = open_note(secret, sensor.key.public_key, &sent))) {
        fprintf(stderr, "sealed_note: %s\n", tare_status_text(status));
    } else {
        sent.sealed[20] ^= 1;
        printf("with one bit changed: %s\n",
               tare_status_text(open_note(secret, sensor.key.public_key, &sent)));
    }
    tare_key_exchange_discard(&tare_x25519_exchange, secret);
    tare_wipe(&sensor, sizeof sensor);
    return status != TARE_OK;
}
