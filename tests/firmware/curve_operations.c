/* Runs the curves on a board, for tests/interop/test_curves_on_target.py to judge. A line is a
 * name, the instructions taken, and then the inputs and the output in hexadecimal. */
#include "board.h"

#include "../support/carry_operands.h"
#include "curve_values.h"
#include <string.h>
#include <tare/key_exchange.h>
#include <tare/signature.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static uint32_t seed = 1;
static uint64_t workspace[TARE_ECDSA_VERIFY_WORKSPACE_SIZE / 8];
static uint8_t secret[48];

static void print_bytes(const uint8_t *bytes, size_t size) {
    board_put(' ');
    for (size_t i = 0; i < 2 * size; i++) {
        board_put("0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15]);
    }
}

static void print_words(const uint32_t *words, size_t count) {
    uint8_t bytes[4 * RESIDUE_WORDS];
    tare_words_store_be(bytes, words, count);
    print_bytes(bytes, 4 * count);
}

/* Ends the count. */
static void begin_line(const char *subject, const char *operation) {
    uint32_t count = board_count_stop();
    board_print("\n");
    board_print(subject);
    board_print(" ");
    board_print(operation);
    board_print(" ");
    board_print_number(count);
}

typedef struct operands {
    const tare_modulus *modulus;
    uint32_t a[RESIDUE_WORDS], b[RESIDUE_WORDS], r[RESIDUE_WORDS];
} operands;

static void draw(operands *o, bool reduced) {
    carry_operand(&seed, o->a, o->modulus, reduced);
    carry_operand(&seed, o->b, o->modulus, reduced);
    memcpy(o->r, o->a, sizeof o->r);
    board_count_start();
}

static void report(const char *subject, const char *operation, const operands *o) {
    const uint32_t *numbers[] = {o->modulus->value, o->a, o->b, o->r};
    begin_line(subject, operation);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        print_words(numbers[i], o->modulus->words);
    }
}

/* So that each round runs the same instructions around the operation. */
#define ALONE __attribute__((noipa))

ALONE static void try_kernel(const kernel_under_test *kernel) {
    static const char *const names[] = {"multiply", "add", "subtract"};
    const tare_field *field = kernel->source();
    tare_field_binary *binary[] = {field->multiply, field->add, field->subtract};
    operands o = {.modulus = kernel->prime};
    bool reduced = kernel->prime != &tare_25519_prime;
    for (size_t i = 0; i < COUNT(binary); i++) {
        draw(&o, reduced);
        binary[i](o.r, o.r, o.b);
        report(kernel->name, names[i], &o);
    }
    draw(&o, reduced);
    field->square(o.r, o.r);
    report(kernel->name, "square", &o);
    if (field->add_scaled) {
        draw(&o, reduced);
        field->add_scaled(o.r, o.r, o.b, 121665);
        report(kernel->name, "add_scaled", &o);
    }
}

ALONE static void try_division(const tare_modulus *modulus) {
    operands o = {.modulus = modulus};
    draw(&o, true);
    tare_residue_divide(o.r, o.r, o.b, modulus);
    report(modulus->words == 8 ? "residue256" : "residue384", "divide", &o);
}

/* Far more operands than could be printed: the portable kernel, which Python judges, is the peer.
 */
static void compare_kernels(const tare_field *fast, const tare_field *plain,
                            const tare_modulus *prime) {
    operands o = {.modulus = prime};
    for (int round = 0; round < 100 * ROUNDS; round++) {
        uint32_t results[2][4][8];
        draw(&o, prime != &tare_25519_prime);
        for (size_t i = 0; i < 2; i++) {
            const tare_field *field = i ? fast : plain;
            field->multiply(results[i][0], o.a, o.b);
            field->square(results[i][1], o.a);
            field->add(results[i][2], o.a, o.b);
            field->subtract(results[i][3], o.a, o.b);
        }
        if (memcmp(results[0], results[1], sizeof results[0]) != 0) {
            board_fail("two kernels differ");
        }
    }
}

static tare_status give_secret(tare_random *random, uint8_t *output, size_t size) {
    (void)random;
    memcpy(output, secret, size);
    return TARE_OK;
}

static void expect_ok(tare_status status) {
    if (status) {
        board_fail(tare_status_text(status));
    }
}

ALONE static void try_exchange(const tare_key_exchange *exchange, const uint8_t *peer) {
    tare_random random = {give_secret};
    uint8_t share[97], shared[48];
    size_t size = exchange->initiator_share_size;
    board_count_start();
    expect_ok(tare_key_exchange_respond(exchange, workspace, &random, tare_slice_of(peer, size),
                                        share, shared));
    begin_line(exchange->name, "respond");
    print_bytes(secret, exchange->secret_size);
    print_bytes(peer, size);
    print_bytes(share, size);
    print_bytes(shared, exchange->shared_size);
}

/* The count covers the making of the key too. */
ALONE static void try_signing(const tare_verifier *verifier) {
    union {
        tare_signing_key any;
        tare_ed25519_key ed25519;
        tare_p256_key p256;
    } key;
    tare_signed_message message = {.hash = &tare_sha256, .bytes = TARE_TEXT("sample")};
    uint8_t signature[64];
    board_count_start();
    if (verifier == &tare_ed25519_verifier) {
        tare_ed25519_key_init(&key.ed25519, secret);
    } else if (verifier == &tare_p256_verifier) {
        expect_ok(tare_p256_key_init(&key.p256, secret));
    } else {
        expect_ok(tare_p256_compact_key_init(&key.p256, secret));
    }
    expect_ok(tare_sign(&key.any, workspace, NULL, &message, signature));
    begin_line(verifier->name, "sign");
    print_bytes(secret, 32);
    print_bytes(signature, sizeof signature);
    expect_ok(tare_verify(verifier, workspace, key.any.public_key, &message,
                          tare_slice_of(signature, sizeof signature)));
}

/* What the comparison of counts must catch. */
ALONE static void plant_leak(void) {
    board_count_start();
    for (volatile uint8_t i = 0; i < secret[5]; i++) {
    }
    begin_line("planted", "leak");
}

static void try_secret(int round) {
    for (size_t i = 0; i < sizeof secret; i++) {
        secret[i] = round == 0 ? i == 31 : round == 1 ? 0xfe : (uint8_t)next_word(&seed);
    }
    secret[31] |= 1; /* One word throughout would be refused as a dead source. */
    for (size_t i = 0; tare_x25519_kernel(i); i++) {
        try_exchange(tare_x25519_kernel(i), x25519_peer);
    }
    try_exchange(&tare_x25519_exchange, x25519_peer);
    try_exchange(&tare_x25519_compact_exchange, x25519_peer);
    try_exchange(&tare_p256_exchange, p256_public);
    try_exchange(&tare_p256_compact_exchange, p256_public);
    try_exchange(&tare_p384_exchange, p384_public);
    try_signing(&tare_ed25519_verifier);
    try_signing(&tare_p256_verifier);
    try_signing(&tare_p256_compact_verifier);
    plant_leak();
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT(kernels_under_test); i++) {
            if (kernels_under_test[i].source()) {
                try_kernel(&kernels_under_test[i]);
            }
        }
        try_division(moduli_under_test[(size_t)round % COUNT(moduli_under_test)]);
    }
    if (tare_field25519_assembly()) {
        compare_kernels(tare_field25519_assembly(), tare_field25519_portable32(),
                        &tare_25519_prime);
        compare_kernels(tare_field_p256_fastest(), tare_field_p256_portable(), &tare_p256_prime);
    }
    for (int round = 0; round < ROUNDS / 15; round++) {
        try_secret(round);
    }
    return 0;
}
