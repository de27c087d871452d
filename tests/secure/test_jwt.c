#include "token_maker.h"

#include <tare/jwt.h>

#define SECRET TARE_TEXT("0123456789abcdef0123456789abcdef")
#define HS256 "{\"alg\":\"HS256\"}"

static tare_jwt_check check;

static tare_status verify(const tare_jwt_key *key, const char *token, int64_t now) {
    static uint8_t scratch[256];
    static uint64_t workspace[TARE_ECDSA_VERIFY_WORKSPACE_SIZE / 8];
    check = (tare_jwt_check){.key = key,
                             .token = tare_text(token),
                             .now = now,
                             .scratch = {scratch, sizeof scratch},
                             .workspace = workspace};
    tare_status status = tare_jwt_start(&check);
    return status != TARE_OK ? status : tare_job_finish(&check.job);
}

#define RFC_CLAIMS                                                                                 \
    "eyJpc3MiOiJqb2UiLA0KICJleHAiOjEzMDA4MTkzODAsDQogImh0dHA6Ly9leGFtcGxlLmNvbS9pc19yb290Ijp0cnVl" \
    "fQ"

TEST(the_examples_of_rfc_7515_pass_until_they_expire) {
    static const char *const tokens[] = {"eyJ0eXAiOiJKV1QiLA0KICJhbGciOiJIUzI1NiJ9." RFC_CLAIMS
                                         ".dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk",
                                         "eyJhbGciOiJFUzI1NiJ9." RFC_CLAIMS
                                         ".DtEhU3ljbEg8L38VWAfUAqOyKAM6-Xx-F4GawxaepmXFCgfTjDxw5"
                                         "djxLa8ISlSApmWQxfKTUJqPP3-Kg6NU1Q"};
    uint8_t bytes[65];
    tare_jwt_key keys[2];
    tare_writer material = tare_writer_of(bytes, sizeof bytes);
    tare_base64url_decode(&material, TARE_TEXT("AyM1SysPpbyDfgZld3umj1qzKObwVMkoqQ-EstJQLr_T-1qS0gZ"
                                               "H75aKtMN3Yj0iPS4hcgUuTwjAzZr1Z9CAow"));
    assert_ok(tare_jwt_key_hs256(&keys[0], tare_written(&material)));
    material.size = 0;
    tare_write_u8(&material, 4);
    tare_base64url_decode(&material, TARE_TEXT("f83OJ3D2xF1Bg8vub9tLe1gHMzV76e8Tus9uPHvRVEU"));
    tare_base64url_decode(&material, TARE_TEXT("x_FEzRu9m36HLN_tue659LNpXW6pCyStikYjKIWI5a0"));
    assert_ok(tare_jwt_key_es256(&keys[1], &tare_p256_verifier, tare_written(&material)));
    for (size_t i = 0; i < 2; i++) {
        keys[i].issuer = "joe";
        assert_ok(verify(&keys[i], tokens[i], 1300819379));
        assert_int_equal(check.expires, 1300819380);
        assert_true(tare_slice_starts_with(check.claims, TARE_TEXT("{\"iss\":\"joe\"")));
        assert_status(verify(&keys[i], tokens[i], 1300819380), TARE_ERROR_TOKEN_EXPIRED);
        assert_status(verify(&keys[i], tokens[i], 0), TARE_ERROR_CLOCK);
        assert_status(verify(&keys[i], tokens[1 - i], 1), TARE_ERROR_KEY_MISMATCH);
        for (size_t at = 0; at < strlen(tokens[i]); at += i ? 7 : 1) {
            char changed[256];
            snprintf(changed, sizeof changed, "%s", tokens[i]);
            changed[at] = changed[at] == 'A' ? 'B' : 'A';
            assert_int_not_equal(verify(&keys[i], changed, 1), TARE_OK);
            changed[at] = '\0';
            assert_int_not_equal(verify(&keys[i], changed, 1), TARE_OK);
        }
    }
    /* The public key is no HMAC secret. */
    assert_status(
        verify(&keys[1], make_token(HS256, "{\"exp\":9}", tare_written(&material), NULL), 1),
        TARE_ERROR_KEY_MISMATCH);
}

TEST(headers_and_claims_are_judged) {
    static const struct {
        const char *header, *claims;
        tare_status expected;
    } rows[] = {
        {HS256, "{\"exp\":101}", TARE_OK},
        {HS256, "{\"exp\":101.5,\"nbf\":100,\"x\":{\"exp\":[1]}}", TARE_OK},
        {HS256, "{\"\\u0065xp\":101}", TARE_OK},
        {"{\"jwk\":{\"alg\":\"none\"},\"alg\":\"HS256\"}", "{\"exp\":101}", TARE_OK},
        {"{\"alg\":\"none\"}", "{\"exp\":101}", TARE_ERROR_KEY_MISMATCH},
        {"{\"alg\":\"hs256\"}", "{\"exp\":101}", TARE_ERROR_KEY_MISMATCH},
        {"{\"alg\":\"none\",\"alg\":\"HS256\"}", "{\"exp\":101}", TARE_ERROR_KEY_MISMATCH},
        {"{}", "{\"exp\":101}", TARE_ERROR_KEY_MISMATCH},
        {"{\"alg\":\"HS256\",\"crit\":[\"x\"]}", "{\"exp\":101}", TARE_ERROR_UNSUPPORTED},
        {HS256 "x", "{\"exp\":101}", TARE_ERROR_SYNTAX},
        {HS256, "{}", TARE_ERROR_TOKEN_EXPIRED},
        {HS256, "{\"exp\":100}", TARE_ERROR_TOKEN_EXPIRED},
        {HS256, "{\"exp\":-1}", TARE_ERROR_TOKEN_EXPIRED},
        {HS256, "{\"exp\":200,\"nbf\":101}", TARE_ERROR_TOKEN_EXPIRED},
        {HS256, "{\"exp\":\"200\"}", TARE_ERROR_SYNTAX},
        {HS256, "{\"exp\":null}", TARE_ERROR_SYNTAX},
        {HS256, "{\"exp\":200.0e-9}", TARE_ERROR_SYNTAX},
        {HS256, "{\"exp\":99999999999999999999}", TARE_ERROR_SYNTAX},
        {HS256, "{\"exp\":1,\"exp\":200}", TARE_ERROR_SYNTAX},
        {HS256, "[200]", TARE_ERROR_SYNTAX},
        {HS256, "{\"exp\":200,\"sub\":\"ada\\u0000x\"}", TARE_ERROR_SYNTAX},
        {HS256, "{\"exp\":200,\"role\":[\"admin\"]}", TARE_ERROR_SYNTAX},
        {HS256, "{\"exp\":200,\"aud\":\"other\"}", TARE_ERROR_DENIED},
    };
    tare_jwt_key key;
    assert_status(tare_jwt_key_hs256(&key, tare_slice_first(SECRET, 31)), TARE_ERROR_KEY_SIZE);
    assert_ok(tare_jwt_key_hs256(&key, SECRET));
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_status(verify(&key, make_token(rows[i].header, rows[i].claims, SECRET, NULL), 100),
                      rows[i].expected);
    }
}

TEST(the_key_names_its_issuer_audience_identifier_and_leeway) {
    static const struct {
        const char *header, *rest;
        tare_status expected;
    } rows[] = {
        {HS256, "\"iss\":\"us\",\"aud\":\"plant\"", TARE_OK},
        {"{\"alg\":\"HS256\",\"kid\":\"a\"}", "\"iss\":\"us\",\"aud\":[\"x\",\"plant\"]", TARE_OK},
        {"{\"alg\":\"HS256\",\"kid\":\"b\"}", "\"x\":1", TARE_ERROR_KEY_MISMATCH},
        {HS256, "\"iss\":\"us\",\"aud\":[]", TARE_ERROR_DENIED},
        {HS256, "\"iss\":\"us\",\"aud\":[[\"plant\"]]", TARE_ERROR_SYNTAX},
        {HS256, "\"iss\":\"us\"", TARE_ERROR_DENIED},
        {HS256, "\"iss\":\"them\",\"aud\":\"plant\"", TARE_ERROR_DENIED},
    };
    tare_jwt_key key;
    char claims[512];
    assert_ok(tare_jwt_key_hs256(&key, SECRET));
    key.id = "a";
    key.issuer = "us";
    key.audience = "plant";
    key.leeway_s = 5;
    for (size_t i = 0; i < COUNT(rows); i++) {
        snprintf(claims, sizeof claims, "{\"exp\":96,\"nbf\":105,%s}", rows[i].rest);
        assert_status(verify(&key, make_token(rows[i].header, claims, SECRET, NULL), 100),
                      rows[i].expected);
    }
    for (int size = 64; size < 400; size += 300) {
        snprintf(claims, sizeof claims, "{\"exp\":200,\"sub\":\"%0*d\"}", size, 0);
        assert_status(verify(&key, make_token(HS256, claims, SECRET, NULL), 100), TARE_ERROR_LIMIT);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_examples_of_rfc_7515_pass_until_they_expire),
        cmocka_unit_test(headers_and_claims_are_judged),
        cmocka_unit_test(the_key_names_its_issuer_audience_identifier_and_leeway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
