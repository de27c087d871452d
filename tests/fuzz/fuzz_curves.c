/* Shares, keys and signatures from a peer. The first byte chooses the algorithm. */
#include "fuzzing.h"

#include <tare/key_exchange.h>
#include <tare/signature.h>

static uint64_t workspace[TARE_ECDSA_VERIFY_WORKSPACE_SIZE / 8];

/* Two implementations reach the same verdict on a share, and the same secret. */
static void exchange_with(const tare_key_exchange *first, const tare_key_exchange *second,
                          tare_slice input) {
    uint8_t secret[TARE_P384_SECRET_SIZE] = {0}, shared[2][TARE_P384_SHARED_SIZE];
    tare_slice share = tare_slice_after(input, first->secret_size);
    memcpy(secret, input.data, input.size - share.size);
    tare_status status = tare_key_exchange_finish(first, workspace, secret, share, shared[0]);
    require(status == tare_key_exchange_finish(second, workspace, secret, share, shared[1]));
    require(status ? status == TARE_ERROR_PUBLIC_KEY || status == TARE_ERROR_PRIVATE_KEY
                   : memcmp(shared[0], shared[1], first->shared_size) == 0);
}

/* The input is a key, a signature and a message. A good signature is good for no other message. */
static void verify_with(const tare_verifier *verifier, size_t key_size, size_t signature_size,
                        tare_slice input) {
    tare_slice key = tare_slice_first(input, key_size), rest = tare_slice_after(input, key_size);
    tare_slice signature = tare_slice_first(rest, signature_size);
    tare_signed_message message = {.hash = signature_size == 64 ? &tare_sha256 : &tare_sha384,
                                   .bytes = tare_slice_after(rest, signature_size)};
    tare_status status = tare_verify(verifier, workspace, key, &message, signature);
    require(!status || status == TARE_ERROR_PUBLIC_KEY || status == TARE_ERROR_SIGNATURE);
    if (!status) {
        message.bytes = input;
        require(tare_verify(verifier, workspace, key, &message, signature) == TARE_ERROR_SIGNATURE);
    }
}

/* The input is a private key and a message. What it signs must verify. */
static void sign_with(bool edwards, tare_slice input) {
    tare_ed25519_key ed25519;
    tare_p256_key p256;
    uint8_t signature[64];
    tare_signed_message message = {.hash = &tare_sha256, .bytes = tare_slice_after(input, 32)};
    if (input.size < 32 || (!edwards && tare_p256_key_init(&p256, input.data))) {
        return;
    }
    if (edwards) {
        tare_ed25519_key_init(&ed25519, input.data);
    }
    const tare_signing_key *key = edwards ? &ed25519.key : &p256.key;
    require(!tare_sign(key, workspace, NULL, &message, signature));
    require(!tare_verify(edwards ? &tare_ed25519_verifier : &tare_p256_compact_verifier, workspace,
                         key->public_key, &message, tare_slice_of(signature, sizeof signature)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    switch (size ? data[0] % 8 : 8) {
    case 0:
        exchange_with(&tare_x25519_exchange, tare_x25519_kernel(0), input);
        break;
    case 1:
        exchange_with(&tare_p256_exchange, &tare_p256_compact_exchange, input);
        break;
    case 2:
        exchange_with(&tare_p384_exchange, &tare_p384_exchange, input);
        break;
    case 3:
        verify_with(&tare_ed25519_verifier, 32, 64, input);
        break;
    case 4:
        verify_with(&tare_p256_verifier, 65, 64, input);
        break;
    case 5:
        verify_with(&tare_p384_verifier, 97, 96, input);
        break;
    case 6:
    case 7:
        sign_with(data[0] % 2, input);
        break;
    default:
        break;
    }
    return 0;
}
