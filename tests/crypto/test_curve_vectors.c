/* The curves against NIST's and Botan's known answers. */
#include "curve_testing.h"

#include "known_answers.h"

static answers file;

/* Calls `check` for each case that sets `mark`, and expects it to take `expected` of them. */
static void each_case(const char *name, const char *mark, bool (*check)(void), int expected) {
    int count = 0;
    for (file = answers_open(name); answers_next(&file, mark);) {
        count += check();
    }
    assert_int_equal(count, expected);
}

static tare_slice bytes(const char *name) {
    return answers_decode(
        tare_slice_after(answers_text(&file, name), answers_is(&file, name, "0x") ? 2 : 0));
}

static tare_slice joined(const char *prefix, const char *first, const char *second) {
    tare_slice a = answers_text(&file, first), b = answers_text(&file, second);
    char hex[256];
    snprintf(hex, sizeof hex, "%s%.*s%.*s", prefix, (int)a.size, a.data, (int)b.size, b.data);
    return test_hex(hex);
}

/* Each format spells the name in its own way, but all end it with the number. */
static const tare_hash_algorithm *hash_named(tare_slice name) {
    const uint8_t *dash = memrchr(name.data, '-', name.size);
    long number = strtol((const char *)dash + 1, NULL, 10);
    return number == 1     ? &tare_sha1
           : number == 256 ? &tare_sha256
           : number == 384 ? &tare_sha384
           : number == 512 ? &tare_sha512
                           : NULL;
}

static void check_exchange(const tare_key_exchange *exchange, tare_slice secret, tare_slice peer,
                           tare_slice share, tare_slice shared) {
    uint8_t our_share[97], our_shared[48];
    assert_int_equal(secret.size, exchange->secret_size);
    assert_ok(respond(exchange, secret.data, peer, our_share, our_shared));
    assert_slice(tare_slice_of(our_share, exchange->responder_share_size), share);
    assert_slice(tare_slice_of(our_shared, exchange->shared_size), shared);
}

static bool acvp_x25519(void) {
    const tare_key_exchange *exchange = &tare_x25519_exchange;
    for (size_t i = 0; exchange; exchange = tare_x25519_kernel(i++)) {
        check_exchange(exchange, bytes("privateIut"), bytes("publicServer"), bytes("publicIut"),
                       bytes("z"));
    }
    return true;
}

static bool cavp_ecdh(void) {
    bool small = bytes("dIUT").size == 32;
    for (int i = 0; i <= small; i++) {
        check_exchange(!small ? &tare_p384_exchange
                       : i    ? &tare_p256_compact_exchange
                              : &tare_p256_exchange,
                       bytes("dIUT"), joined("04", "QCAVSx", "QCAVSy"),
                       joined("04", "QIUTx", "QIUTy"), bytes("ZIUT"));
    }
    return true;
}

TEST(key_agreement) {
    each_case("nist-acvp/XECDH-SSC-RFC7748.json", "z", acvp_x25519, 17);
    each_case("nist-cavp/KAS_ECC_CDH_PrimitiveTest.txt", "ZIUT", cavp_ecdh, 34);
}

static bool check_ed25519(tare_slice seed, tare_slice public_key, tare_slice message,
                          tare_slice expected) {
    tare_ed25519_key key;
    uint8_t signature[64];
    tare_ed25519_key_init(&key, seed.data);
    assert_slice(key.key.public_key, public_key);
    assert_ok(sign(&key.key, hashed(NULL, message), signature));
    assert_slice(BYTES(signature), expected);
    assert_ok(verify(&tare_ed25519_verifier, public_key, hashed(NULL, message), expected));
    return true;
}

static bool acvp_ed25519_sign(void) {
    return check_ed25519(bytes("d"), bytes("q"), bytes("message"), bytes("signature"));
}

static bool botan_ed25519(void) {
    return check_ed25519(bytes("Privkey"), bytes("Pubkey"), bytes("Msg"), bytes("Signature"));
}

static bool acvp_ed25519_verify(void) {
    tare_status status = verify(&tare_ed25519_verifier, bytes("q"), hashed(NULL, bytes("message")),
                                bytes("signature"));
    assert_int_equal(status == TARE_OK, answers_is(&file, "testPassed", "true"));
    return true;
}

TEST(ed25519) {
    each_case("nist-acvp/EDDSA-SigGen-1.0.json", "signature", acvp_ed25519_sign, 28);
    each_case("nist-acvp/EDDSA-SigVer-1.0.json", "signature", acvp_ed25519_verify, 4);
    each_case("botan/ed25519.vec", "Signature", botan_ed25519, 101);
}

static bool check_ecdsa(tare_slice key, tare_signed_message message, tare_slice signature,
                        bool good) {
    const tare_verifier *verifiers[] = {&tare_p256_verifier, &tare_p256_compact_verifier,
                                        &tare_p384_verifier};
    for (size_t i = 0; i < COUNT(verifiers); i++) {
        assert_int_equal(verify(verifiers[i], key, message, signature) == TARE_OK,
                         good && (key.size == 97) == (i == 2));
    }
    return true;
}

/* P-384 has no signing, so there the signature is only verified. */
static bool check_deterministic(tare_slice secret, tare_signed_message message,
                                tare_slice expected) {
    uint8_t signature[64], copy[48], public_key[97];
    tare_p256_key key;
    if (secret.size == 48) {
        assert_ok(initiate(&tare_p384_exchange, secret.data, copy, public_key));
        return check_ecdsa(BYTES(public_key), message, expected, true);
    }
    for (int i = 0; i < 2; i++) {
        assert_ok((i ? tare_p256_compact_key_init : tare_p256_key_init)(&key, secret.data));
        assert_ok(sign(&key.key, message, signature));
        assert_slice(BYTES(signature), expected);
    }
    return check_ecdsa(key.key.public_key, message, expected, true);
}

static bool acvp_ecdsa_sign(void) {
    return check_deterministic(bytes("d"),
                               hashed(hash_named(answers_text(&file, "hashAlg")), bytes("message")),
                               joined("", "r", "s"));
}

static bool botan_ecdsa(void) {
    const tare_hash_algorithm *hash = hash_named(answers_text(&file, "Hash"));
    return hash && check_deterministic(bytes("X"), hashed(hash, bytes("Msg")), bytes("Signature"));
}

static bool acvp_ecdsa_verify(void) {
    return check_ecdsa(joined("04", "qx", "qy"),
                       hashed(hash_named(answers_text(&file, "hashAlg")), bytes("message")),
                       joined("", "r", "s"), answers_is(&file, "testPassed", "true"));
}

static bool cavp_ecdsa_verify(void) {
    return check_ecdsa(joined("04", "Qx", "Qy"), hashed(hash_named(file.section), bytes("Msg")),
                       joined("", "R", "S"), answers_is(&file, "Result", "P"));
}

TEST(ecdsa) {
    each_case("nist-acvp/DetECDSA-SigGen-FIPS186-5.json", "s", acvp_ecdsa_sign, 44);
    each_case("nist-acvp/ECDSA-SigVer-FIPS186-5.json", "s", acvp_ecdsa_verify, 19);
    each_case("nist-cavp/ECDSA_SigVer.rsp", "Result", cavp_ecdsa_verify, 60);
    each_case("botan/ecdsa_rfc6979.vec", "Signature", botan_ecdsa, 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(key_agreement), cmocka_unit_test(ed25519),
                                       cmocka_unit_test(ecdsa)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
