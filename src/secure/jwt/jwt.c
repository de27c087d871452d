/* The compact form of RFC 7515, and the claims of RFC 7519. */
#include "../../core/compiler.h"
#include <string.h>
#include <tare/encoding.h>
#include <tare/json.h>
#include <tare/jwt.h>

enum { EXPIRES, SUBJECT, ROLE, ISSUER, AUDIENCE, NOT_BEFORE, OTHER_CLAIM };

/* What the claims say, before it is judged. */
typedef struct findings {
    unsigned seen, matched;
    int64_t not_before;
} findings;

static tare_status open_object(const tare_jwt_check *check, tare_slice encoded,
                               tare_json_reader *json) {
    tare_writer text = tare_writer_of(check->scratch.data, check->scratch.size);
    tare_json_token token;
    tare_base64url_decode(&text, encoded);
    if (text.status != TARE_OK) {
        return text.status == TARE_ERROR_SPACE ? TARE_ERROR_LIMIT : TARE_ERROR_SYNTAX;
    }
    *json = tare_json_reader_of(tare_written(&text));
    return tare_json_next(json, &token) == TARE_OK && token.type == TARE_JSON_OBJECT
               ? TARE_OK
               : TARE_ERROR_SYNTAX;
}

/* Gives TARE_END after the last member, if nothing follows the object. */
static tare_status next_member(tare_json_reader *json, tare_json_token *name,
                               tare_json_token *value) {
    if (tare_json_next(json, name) != TARE_OK) {
        return TARE_ERROR_SYNTAX;
    }
    tare_status status = tare_json_next(json, value);
    return status == (name->type == TARE_JSON_END ? TARE_END : TARE_OK) ? status
                                                                        : TARE_ERROR_SYNTAX;
}

static bool is_text(const tare_json_token *value, const char *text) {
    return text && value->type == TARE_JSON_STRING && tare_json_is(value, tare_text(text));
}

static tare_status read_header(const tare_jwt_check *check, tare_slice encoded,
                               const char *algorithm) {
    tare_json_reader json;
    tare_json_token name, value;
    bool named = false, ours = true;
    tare_status status = open_object(check, encoded, &json);
    while (status == TARE_OK && (status = next_member(&json, &name, &value)) == TARE_OK) {
        if (tare_json_is(&name, TARE_TEXT("alg"))) {
            named = true;
            ours = ours && is_text(&value, algorithm);
        } else if (check->key->id && tare_json_is(&name, TARE_TEXT("kid"))) {
            ours = ours && is_text(&value, check->key->id);
        } else if (tare_json_is(&name, TARE_TEXT("crit"))) {
            /* RFC 7515 section 4.1.11: no extension is understood here. */
            return TARE_ERROR_UNSUPPORTED;
        }
        status = tare_json_skip(&json, &value) == TARE_OK ? TARE_OK : TARE_ERROR_SYNTAX;
    }
    return status != TARE_END ? status : named && ours ? TARE_OK : TARE_ERROR_KEY_MISMATCH;
}

/* A fraction of a second is dropped. That needs no floating point, and an exponent is refused. */
static tare_status read_time(const tare_json_token *value, int64_t *seconds) {
    tare_json_token whole = *value;
    tare_slice fraction = value->text;
    whole.text = tare_slice_split(&fraction, '.');
    for (size_t i = 0; i < fraction.size; i++) {
        if (fraction.data[i] > '9') {
            return TARE_ERROR_SYNTAX;
        }
    }
    return tare_json_to_integer(&whole, INT64_MIN / 2, INT64_MAX / 2, seconds) == TARE_OK
               ? TARE_OK
               : TARE_ERROR_SYNTAX;
}

static tare_status read_text(const tare_json_token *value, char text[TARE_JWT_TEXT_LIMIT + 1]) {
    tare_writer writer = tare_writer_of(text, TARE_JWT_TEXT_LIMIT);
    tare_status status = tare_json_to_text(value, &writer);
    text[writer.size] = '\0';
    if (status == TARE_ERROR_SPACE) {
        return TARE_ERROR_LIMIT;
    }
    /* An escaped zero would make one name pass for a shorter one. */
    return status == TARE_OK && strlen(text) == writer.size ? TARE_OK : TARE_ERROR_SYNTAX;
}

/* RFC 7519 section 4.1.3: one string, or an array of them. */
static tare_status read_audience(tare_json_reader *json, tare_json_token value, const char *ours,
                                 bool *listed) {
    bool many = value.type == TARE_JSON_ARRAY;
    do {
        if (many && tare_json_next(json, &value) != TARE_OK) {
            return TARE_ERROR_SYNTAX;
        }
        *listed = *listed || is_text(&value, ours);
    } while (many && value.type == TARE_JSON_STRING);
    return value.type == (many ? TARE_JSON_END : TARE_JSON_STRING) ? TARE_OK : TARE_ERROR_SYNTAX;
}

static unsigned claim_named(const tare_json_token *name) {
    static const char names[OTHER_CLAIM][5] = {"exp", "sub", "role", "iss", "aud", "nbf"};
    bool plain = name->text.size < sizeof "\\u0000" - 1;
    for (unsigned claim = 0; claim < OTHER_CLAIM; claim++) {
        tare_slice known = tare_slice_of(names[claim], claim == ROLE ? 4 : 3);
        if (plain ? name->text.size == known.size && name->text.data[0] == known.data[0] &&
                        tare_slice_equal(name->text, known)
                  : tare_json_is(name, known)) {
            return claim;
        }
    }
    return OTHER_CLAIM;
}

static tare_status read_claim(tare_jwt_check *check, tare_json_reader *json, unsigned claim,
                              const tare_json_token *value, findings *found) {
    bool matches = false;
    tare_status status;
    if (claim == EXPIRES || claim == NOT_BEFORE) {
        status = read_time(value, claim == EXPIRES ? &check->expires : &found->not_before);
    } else if (claim == SUBJECT || claim == ROLE) {
        status = read_text(value, claim == SUBJECT ? check->subject : check->role);
    } else if (claim == AUDIENCE) {
        status = read_audience(json, *value, check->key->audience, &matches);
    } else {
        matches = claim == ISSUER && is_text(value, check->key->issuer);
        status = tare_json_skip(json, value) == TARE_OK ? TARE_OK : TARE_ERROR_SYNTAX;
    }
    if (claim != OTHER_CLAIM && found->seen >> claim & 1) {
        return TARE_ERROR_SYNTAX;
    }
    found->seen |= 1U << claim;
    found->matched |= (unsigned)matches << claim;
    return status;
}

static tare_status judge_claims(tare_jwt_check *check) {
    const tare_jwt_key *key = check->key;
    tare_json_reader json;
    tare_json_token name, value;
    findings found = {0};
    check->subject[0] = check->role[0] = '\0';
    tare_status status = open_object(check, check->encoded_claims, &json);
    while (status == TARE_OK && (status = next_member(&json, &name, &value)) == TARE_OK) {
        status = read_claim(check, &json, claim_named(&name), &value, &found);
    }
    if (status != TARE_END) {
        return status;
    }
    if (check->now <= 0) {
        return TARE_ERROR_CLOCK;
    }
    if (!(found.seen >> EXPIRES & 1) || check->now >= check->expires + key->leeway_s ||
        check->now < found.not_before - key->leeway_s) {
        return TARE_ERROR_TOKEN_EXPIRED;
    }
    unsigned needed = (key->issuer ? 1U << ISSUER : 0) | (key->audience ? 1U << AUDIENCE : 0) |
                      (found.seen & 1U << AUDIENCE);
    if (needed & ~found.matched) {
        return TARE_ERROR_DENIED;
    }
    check->has_role = found.seen >> ROLE & 1;
    check->claims = json.input;
    return TARE_OK;
}

/* Reads the header and a signature of `size` bytes, and gives what that signs. */
static tare_status take_apart(tare_jwt_check *check, const char *algorithm, size_t size,
                              tare_slice *signed_part) {
    tare_slice rest = check->token;
    tare_slice header = tare_slice_split(&rest, '.');
    check->encoded_claims = tare_slice_split(&rest, '.');
    *signed_part = tare_slice_first(check->token, header.size + 1 + check->encoded_claims.size);
    if (signed_part->size == check->token.size) {
        return TARE_ERROR_SYNTAX;
    }
    if (check->encoded_claims.size / 4 * 3 > check->scratch.size) {
        return TARE_ERROR_LIMIT;
    }
    tare_status status = read_header(check, header, algorithm);
    if (status != TARE_OK) {
        return status;
    }
    /* Without padding, so that a token has one spelling. */
    tare_writer signature = tare_writer_of(check->signature, size);
    tare_base64url_decode(&signature, rest);
    return signature.size == size && signature.status == TARE_OK && rest.size == (size * 4 + 2) / 3
               ? TARE_OK
               : TARE_ERROR_SIGNATURE;
}

static tare_status step_hs256(tare_job *job) {
    return judge_claims(TARE_CONTAINER(job, tare_jwt_check, job));
}

TARE_NOINLINE static tare_status check_mac(const tare_jwt_check *check, tare_slice signed_part) {
    tare_hmac hmac = check->key->material.keyed;
    tare_hmac_add(&hmac, signed_part);
    tare_status status = tare_hmac_verify(&hmac, tare_slice_of(check->signature, TARE_SHA256_SIZE));
    return status == TARE_ERROR_AUTHENTICATION ? TARE_ERROR_SIGNATURE : status;
}

static tare_status start_hs256(tare_jwt_check *check) {
    tare_slice signed_part;
    tare_status status = take_apart(check, "HS256", TARE_SHA256_SIZE, &signed_part);
    status = status != TARE_OK ? status : check_mac(check, signed_part);
    check->job.step = status == TARE_OK ? step_hs256 : NULL;
    return status;
}

static tare_status step_es256(tare_job *job) {
    tare_jwt_check *check = TARE_CONTAINER(job, tare_jwt_check, job);
    tare_job *verification = check->workspace;
    tare_status status = verification->step(verification);
    return status != TARE_OK ? status : judge_claims(check);
}

static tare_status start_es256(tare_jwt_check *check) {
    const tare_jwt_key *key = check->key;
    tare_signed_message message = {.hash = &tare_sha256};
    tare_status status = take_apart(check, "ES256", sizeof check->signature, &message.bytes);
    if (status == TARE_OK) {
        status = key->verifier->start(
            key->verifier, check->workspace,
            tare_slice_of(key->material.public_key, sizeof key->material.public_key), &message,
            tare_slice_of(check->signature, sizeof check->signature));
    }
    check->job.step = status == TARE_OK ? step_es256 : NULL;
    return status;
}

tare_status tare_jwt_key_hs256(tare_jwt_key *key, tare_slice secret) {
    if (secret.size < TARE_SHA256_SIZE) {
        return TARE_ERROR_KEY_SIZE;
    }
    *key = (tare_jwt_key){.start = start_hs256};
    tare_hmac_start(&key->material.keyed, &tare_sha256, secret);
    return TARE_OK;
}

tare_status tare_jwt_key_es256(tare_jwt_key *key, const tare_verifier *verifier,
                               tare_slice public_key) {
    if (verifier->kind != TARE_KEY_P256 || public_key.size != TARE_P256_PUBLIC_KEY_SIZE ||
        public_key.data[0] != 4) {
        return TARE_ERROR_KEY_TYPE;
    }
    *key = (tare_jwt_key){.start = start_es256, .verifier = verifier};
    memcpy(key->material.public_key, public_key.data, public_key.size);
    return TARE_OK;
}
