/* The input is laid over an honest public key, secret key or ciphertext, or is a share of group 14.
 */
#include "fuzzing.h"

#include "../../bench/cases/known_value.h"
#include <tare/mlkem.h>
#include <tare/modular.h>

static uint64_t workspace[TARE_DH14_WORKSPACE_SIZE / 8];
static uint8_t secret[TARE_MLKEM768_SECRET_SIZE], offer[TARE_MLKEM768_PUBLIC_KEY_SIZE];
static uint8_t reply[TARE_MLKEM768_CIPHERTEXT_SIZE], sent[TARE_DH14_SIZE], received[32];

/* Returns whether anything changed. */
static bool overlay(uint8_t *target, size_t size, tare_slice changes) {
    bool changed = false;
    for (size_t i = 0; i < size && i < changes.size; i++) {
        target[size - 1 - i] ^= changes.data[i];
        changed = changed || changes.data[i];
    }
    return changed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const tare_key_exchange *mlkem = &tare_mlkem768_exchange;
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    tare_random source = {counting_fill};
    unsigned choice = size ? data[0] % 4U : 0;
    if (choice == 3) {
        tare_status status =
            tare_key_exchange_respond(&tare_dh14_exchange, workspace, &source, input, reply, sent);
        require(!status || status == TARE_ERROR_PUBLIC_KEY);
        return 0;
    }
    require(!tare_key_exchange_initiate(mlkem, workspace, &source, secret, offer));
    bool changed = choice == 0 && overlay(offer, sizeof offer, input);
    tare_status status = tare_key_exchange_respond(mlkem, workspace, &source,
                                                   tare_slice_of(offer, sizeof offer), reply, sent);
    if (status) {
        require(changed && status == TARE_ERROR_PUBLIC_KEY);
        return 0;
    }
    changed = changed || (choice == 1 && overlay(reply, sizeof reply, input));
    bool damaged = choice == 2 && overlay(secret, sizeof secret, input);
    status = tare_key_exchange_finish(mlkem, workspace, secret, tare_slice_of(reply, sizeof reply),
                                      received);
    require(!status || (damaged && status == TARE_ERROR_PRIVATE_KEY));
    require(damaged || (memcmp(sent, received, sizeof received) != 0) == changed);
    return 0;
}
