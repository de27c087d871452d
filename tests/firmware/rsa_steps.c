/* Makes an RSA key of BITS from the primes FIRST and SECOND, uses it in every way with the slowest
 * hash, and prints each job's longest step. */
#include "board.h"

#include <string.h>
#include <tare/rsa.h>

static uint64_t
    workspace[(TARE_RSA_PRIVATE_WORKSPACE_SIZE(BITS) + TARE_RSA_PUBLIC_WORKSPACE_SIZE) / 8];
static uint8_t der[TARE_RSA_MAX_PRIVATE_KEY_SIZE], text[1000], result[BITS / 8];
static tare_rsa_key key;

/* Key generation draws a candidate and then five witnesses, twice. */
static tare_status fill(tare_random *random, uint8_t *output, size_t size) {
    static const uint32_t primes[2][BITS / 64] = {{FIRST}, {SECOND}};
    static unsigned draws;
    (void)random;
    memset(output, (int)draws, size);
    output[0] ^= 1;
    if (draws == 0 || draws == 6) {
        memcpy(output, primes[draws / 6], size);
    }
    draws++;
    return TARE_OK;
}

/* The count began before the job's start, which holds up the loop too. */
static void report(const char *name, tare_status status) {
    uint32_t longest = board_count_stop();
    for (status = status ? status : TARE_AGAIN; status == TARE_AGAIN;) {
        board_count_start();
        status = tare_job_step((tare_job *)workspace);
        uint32_t count = board_count_stop();
        longest = count > longest ? count : longest;
    }
    if (status) {
        board_fail(name);
    }
    board_print(name);
    board_print(" ");
    board_print_number(longest);
    board_print("\n");
    board_count_start();
}

int main(void) {
    tare_random random = {fill};
    tare_span made = tare_span_of(der, sizeof der), span = tare_span_of(result, sizeof result);
    tare_slice whole = tare_slice_of(result, sizeof result);
    tare_signed_message message = {&tare_sha3_512, {text, sizeof text}, false, true};
    tare_rsa_oaep oaep = {&tare_sha3_512, {text, sizeof text}};
    board_count_start();
    report("generate", tare_rsa_start_generate(workspace, &random, NULL, BITS, &made));
    if (tare_rsa_key_init(&key, tare_slice_of(der, made.size))) {
        board_fail("the key was refused");
    }
    tare_slice public_key = key.key.public_key;
    board_count_start();
    report("sign", key.key.start(&key.key, workspace, &random, &message, result));
    report("verify",
           tare_rsa_verifier.start(&tare_rsa_verifier, workspace, public_key, &message, whole));
    report("encrypt", tare_rsa_start_encrypt(workspace, &random, NULL, public_key, &oaep,
                                             TARE_TEXT("text"), &span));
    report("decrypt", tare_rsa_start_decrypt(workspace, &random, &key, &oaep, whole, &span));
    report("pbkdf2", tare_pbkdf2_start((tare_pbkdf2 *)workspace, &tare_sha512, TARE_TEXT("a"),
                                       TARE_TEXT("b"), 9, tare_span_of(text, 64)));
    return !tare_slice_equal(tare_slice_of(span.data, span.size), TARE_TEXT("text"));
}
