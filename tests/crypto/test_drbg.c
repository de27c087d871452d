/* Links: crypto */
#include "known_answers.h"
#include "random_sources.h"

#include <openssl/evp.h>
#include <tare/drbg.h>

static uint8_t entropy[48], ours[70000], theirs[70000];

static EVP_RAND_CTX *new_peer(const char *name, EVP_RAND_CTX *parent) {
    EVP_RAND *kind = EVP_RAND_fetch(NULL, name, NULL);
    EVP_RAND_CTX *peer = EVP_RAND_CTX_new(kind, parent);
    EVP_RAND_free(kind);
    return peer;
}

TEST(output_matches_openssl) {
    uint64_t seed = 1;
    unsigned strength = 256;
    uint8_t extra[TARE_DRBG_INPUT_LIMIT];
    for (size_t round = 0; round < 40; round++) {
        test_fill(&seed, entropy, sizeof entropy);
        test_fill(&seed, extra, sizeof extra);
        OSSL_PARAM script[] = {OSSL_PARAM_uint("strength", &strength),
                               OSSL_PARAM_octet_string("test_entropy", entropy, 32),
                               OSSL_PARAM_octet_string("test_nonce", entropy + 32, 16),
                               OSSL_PARAM_END};
        OSSL_PARAM settings[] = {OSSL_PARAM_utf8_string("cipher", "AES-256-CTR", 11),
                                 OSSL_PARAM_END};
        EVP_RAND_CTX *parent = new_peer("TEST-RAND", NULL), *peer = new_peer("CTR-DRBG", parent);
        assert_true(EVP_RAND_instantiate(parent, 256, 0, NULL, 0, script) &&
                    EVP_RAND_instantiate(peer, 256, 0, extra, round, settings));
        scripted_source source = {{scripted_fill}, {entropy, sizeof entropy}};
        tare_drbg drbg;
        assert_ok(tare_drbg_init(&drbg, &source.random, tare_slice_of(extra, round)));
        for (size_t request = 0; request < 6; request++) {
            size_t size = round + request ? 1 + test_random(&seed) % 200 : sizeof ours;
            size_t added = request % 2 ? test_random(&seed) % (sizeof extra + 1) : 0;
            assert_true(EVP_RAND_generate(peer, theirs, size, 256, 0, extra, added));
            assert_ok(added ? tare_drbg_generate(&drbg, tare_slice_of(extra, added),
                                                 tare_span_of(ours, size))
                            : tare_random_fill(&drbg.random, ours, size));
            assert_memory_equal(ours, theirs, size);
        }
        EVP_RAND_CTX_free(peer);
        EVP_RAND_CTX_free(parent);
    }
}

TEST(without_entropy_it_gives_nothing) {
    scripted_source source = {{scripted_fill}, {entropy, 47}};
    tare_drbg drbg;
    assert_status(tare_drbg_init(&drbg, NULL, TARE_TEXT("")), TARE_ERROR_ENTROPY);
    assert_status(tare_drbg_init(&drbg, &source.random, TARE_TEXT("")), TARE_ERROR_ENTROPY);
    assert_status(tare_random_fill(&drbg.random, ours, 16), TARE_ERROR_ENTROPY);
    source.rest = tare_slice_of(memset(theirs, 0x55, 48), 48);
    assert_status(tare_drbg_init(&drbg, &source.random, TARE_TEXT("")), TARE_ERROR_ENTROPY);
    test_fill(&(uint64_t){2}, entropy, sizeof entropy);
    source.rest = tare_slice_of(entropy, 48);
    assert_status(tare_drbg_init(&drbg, &source.random, tare_slice_of(ours, 257)),
                  TARE_ERROR_RANGE);
    assert_status(tare_random_fill(&drbg.random, ours, 16), TARE_ERROR_ENTROPY);

    assert_ok(tare_drbg_init(&drbg, &source.random, TARE_TEXT("")));
    drbg.reseed_interval = 3;
    for (int i = 0; i < 3; i++) {
        assert_ok(tare_random_fill(&drbg.random, ours, 16));
    }
    assert_status(tare_random_fill(&drbg.random, ours, 16), TARE_ERROR_ENTROPY);
    assert_true(all_zero(ours, 16));
    source.rest = tare_slice_of(entropy, 48);
    assert_ok(tare_random_fill(&drbg.random, ours, 16));
    assert_int_equal(source.rest.size, 0);
    assert_status(tare_drbg_reseed(&drbg, TARE_TEXT("")), TARE_ERROR_ENTROPY);
    assert_status(tare_random_fill(&drbg.random, ours, 16), TARE_ERROR_ENTROPY);
}

/* One action of a case: reseeding, generating, or with prediction resistance both. */
static void act(tare_drbg *drbg, scripted_source *source, const answers *file) {
    tare_slice additional = answers_bytes(file, "additionalInput");
    source->rest = answers_bytes(file, "entropyInput");
    if (source->rest.size) {
        assert_ok(tare_drbg_reseed(drbg, additional));
        additional.size = 0;
    }
    if (answers_is(file, "intendedUse", "generate")) {
        assert_ok(tare_drbg_generate(drbg, additional, tare_span_of(ours, 512)));
    }
}

/* Cases nest here, so this goes line by line. */
TEST(nist_s_answers) {
    answers file = answers_open("nist-acvp/ctrDRBG-1.0.json");
    scripted_source source = {{scripted_fill}, {0}};
    tare_drbg drbg;
    bool running = false;
    size_t checked = 0;
    while (file.rest.size) {
        tare_slice line = tare_slice_trim(file.rest);
        bool closes = answers_read_line(&file);
        if (tare_slice_starts_with(line, TARE_TEXT("\"persoString\"")) &&
            answers_is(&file, "derFunc", "true")) {
            memcpy(theirs, answers_bytes(&file, "nonce").data, 48);
            memcpy(theirs + 48, answers_bytes(&file, "persoString").data, 48);
            source.rest = answers_bytes(&file, "entropyInput");
            assert_ok(tare_drbg_init(&drbg, &source.random, tare_slice_of(theirs, 96)));
            running = true;
        } else if (running && closes) {
            act(&drbg, &source, &file);
        } else if (running && tare_slice_starts_with(line, TARE_TEXT("\"returnedBits\""))) {
            assert_begins(ours, answers_bytes(&file, "returnedBits"));
            running = false;
            checked++;
        }
    }
    assert_true(checked > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_matches_openssl),
        cmocka_unit_test(without_entropy_it_gives_nothing),
        cmocka_unit_test(nist_s_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
