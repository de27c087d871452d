/* The handshake job against the Cacophony vectors, in both roles. */
#include "testing.h"

#include "secure/wireguard/noise_handshake.h"

typedef struct party {
    tare_noise noise;
    tare_random random;
    const uint8_t *ephemeral;
    uint8_t public_key[32], static_shared[32];
} party;

/* The next string after the name, from `*text` on. */
static tare_slice field(const char **text, const char *name) {
    char hex[512] = "";
    *text = strstr(*text, name);
    assert_non_null(*text);
    *text = strchr(*text + strlen(name) + 1, '"') + 1;
    memcpy(hex, *text, strcspn(*text, "\"") % sizeof hex);
    return test_hex(hex);
}

static const uint8_t *key_of(const char *text, const char *name) {
    return field(&text, name).data;
}

static tare_status give_ephemeral(tare_random *random, uint8_t *output, size_t size) {
    memcpy(output, TARE_CONTAINER(random, party, random)->ephemeral, size);
    return TARE_OK;
}

static void exchange(party *writer, party *reader, const char **text, const char *written,
                     const char *read) {
    tare_slice payload = field(text, "payload"), expected = field(text, "ciphertext");
    uint8_t message[256], opened[64];
    writer->noise.message = reader->noise.message = message;
    writer->noise.payload = tare_span_of((void *)payload.data, payload.size);
    reader->noise.payload = tare_span_of(opened, payload.size);
    tare_noise_run(&writer->noise, written);
    assert_ok(tare_job_finish(&writer->noise.job));
    assert_slice(tare_slice_of(message, (size_t)(writer->noise.message - message)), expected);
    tare_noise_run(&reader->noise, read);
    assert_ok(tare_job_finish(&reader->noise.job));
    assert_slice(tare_slice_of(opened, payload.size), payload);
}

static void check_transport(const tare_noise *noise, const char *text) {
    for (uint8_t i = 0; i < 4; i++) {
        tare_slice payload = field(&text, "payload"), expected = field(&text, "ciphertext");
        uint8_t nonce[12] = {[4] = i / 2}, sealed[64];
        tare_aead aead;
        assert_ok(tare_aead_init(&aead, &tare_chacha20_poly1305,
                                 tare_slice_of(i % 2 ? noise->key : noise->state.chain, 32)));
        assert_ok(
            tare_aead_seal(&aead, nonce, TARE_TEXT(""), payload, sealed, sealed + payload.size));
        assert_slice(tare_slice_of(sealed, payload.size + 16), expected);
    }
}

/* The tokens of the first message, written and read, and those of the second. */
static void check(const char *name, const char *const tokens[4]) {
    test_need_vectors();
    const char *text =
        strstr((const char *)test_file(TEST_VECTORS "/noise/cacophony.json").data, name);
    party parties[2] = {0};
    for (size_t i = 2; i--;) {
        party *self = &parties[i];
        const char *rest = text;
        self->random.fill = give_ephemeral;
        self->ephemeral = key_of(text, i ? "resp_ephemeral" : "init_ephemeral");
        self->noise = (tare_noise){.random = &self->random,
                                   .own_secret = key_of(text, i ? "resp_static" : "init_static"),
                                   .own_public = self->public_key,
                                   .psk = strstr(name, "psk") ? key_of(text, "init_psks") : NULL,
                                   .static_shared = self->static_shared};
        assert_ok(tare_x25519_public_key(self->public_key, self->noise.own_secret));
        tare_noise_begin(&self->noise.state, tare_text(name), field(&rest, "init_prologue"),
                         parties[1].public_key);
    }
    memcpy(parties[0].noise.remote_static, parties[1].public_key, 32);
    const uint8_t *hash = key_of(text, "handshake_hash");
    exchange(&parties[0], &parties[1], &text, tokens[0], tokens[1]);
    exchange(&parties[1], &parties[0], &text, tokens[2], tokens[3]);
    for (size_t i = 0; i < 2; i++) {
        assert_memory_equal(parties[i].noise.state.hash, hash, 32);
        check_transport(&parties[i].noise, text);
    }
}

TEST(ik) {
    check("Noise_IK_25519_ChaChaPoly_BLAKE2s",
          (const char *[]){"E2S4P", "e3s4p", "E12Px", "e13px"});
}

TEST(ik_psk1) {
    check("Noise_IKpsk1_25519_ChaChaPoly_BLAKE2s",
          (const char *[]){"E2S4kP", "e3s4kp", "E12Px", "e13px"});
}

TEST(ik_psk2) {
    check("Noise_IKpsk2_25519_ChaChaPoly_BLAKE2s",
          (const char *[]){"E2S4P", "e3s4p", "E12kPx", "e13kpx"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ik),
        cmocka_unit_test(ik_psk1),
        cmocka_unit_test(ik_psk2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
