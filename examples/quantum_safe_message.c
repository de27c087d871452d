/* Agrees on a secret with ML-KEM-768, derives a key from it, and sends one encrypted message. Both
 * sides are in this program. A real protocol also proves who is who, and adds X25519. */
#include <stdio.h>
#include <tare/aead.h>
#include <tare/drbg.h>
#include <tare/hash.h>
#include <tare/mlkem.h>
#include <tare/posix.h>

static uint64_t workspace[TARE_MLKEM768_WORKSPACE_SIZE / 8];
static uint8_t secret[TARE_MLKEM768_SECRET_SIZE], offer[TARE_MLKEM768_PUBLIC_KEY_SIZE];
static uint8_t reply[TARE_MLKEM768_CIPHERTEXT_SIZE];
/* Each key seals one message, so its nonce can be fixed. */
static const uint8_t nonce[12] = {0};

/* Wipes `shared`. */
static tare_status derive_key(tare_aead *aead, uint8_t shared[TARE_MLKEM768_SHARED_SIZE]) {
    tare_status status = tare_hkdf_expand(&tare_sha256, tare_slice_of(shared, 32),
                                          TARE_TEXT("example key"), tare_span_of(shared, 32));
    if (!status) {
        status = tare_aead_init(aead, &tare_chacha20_poly1305, tare_slice_of(shared, 32));
    }
    tare_wipe(shared, 32);
    return status;
}

static tare_status agree(tare_random *random, tare_aead *sender, tare_aead *receiver) {
    const tare_key_exchange *mlkem = &tare_mlkem768_exchange;
    uint8_t shared[TARE_MLKEM768_SHARED_SIZE];
    tare_status status = tare_key_exchange_initiate(mlkem, workspace, random, secret, offer);
    if (!status) {
        status = tare_key_exchange_respond(mlkem, workspace, random,
                                           tare_slice_of(offer, sizeof offer), reply, shared);
    }
    if (!status && !(status = derive_key(sender, shared))) {
        status = tare_key_exchange_finish(mlkem, workspace, secret,
                                          tare_slice_of(reply, sizeof reply), shared);
    }
    tare_key_exchange_discard(mlkem, secret);
    return status ? status : derive_key(receiver, shared);
}

int main(void) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop;
    tare_drbg drbg;
    tare_aead sender = {0}, receiver = {0};
    uint8_t message[] = "open valve 3", tag[TARE_AEAD_MAX_TAG_SIZE];
    tare_slice header = TARE_TEXT("to: pump"), text = tare_slice_of(message, sizeof message - 1);
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_drbg_init(&drbg, tare_loop_random(loop), TARE_TEXT("example"))) ||
        (status = agree(&drbg.random, &sender, &receiver)) ||
        (status = tare_aead_seal(&sender, nonce, header, text, message, tag))) {
        fprintf(stderr, "quantum_safe_message: %s\n", tare_status_text(status));
    } else {
        status = tare_aead_open(&receiver, nonce, TARE_TEXT("to: oven"), text, message, tag);
        printf("with another header: %s\n", tare_status_text(status));
        status = tare_aead_open(&receiver, nonce, header, text, message, tag);
        printf("as sent: %s\n", status ? tare_status_text(status) : (const char *)message);
    }
    tare_aead_discard(&sender);
    tare_aead_discard(&receiver);
    tare_wipe(&drbg, sizeof drbg);
    return status != TARE_OK;
}
