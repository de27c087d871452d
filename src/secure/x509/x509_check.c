/* Building and judging a path (RFC 5280 section 6). It is a depth-first search from the peer's
 * certificate that tries anchors before the peer's others, so a needless or expired cross-signature
 * further up does no harm. Only DER views are kept, and are parsed again as they are needed. */
#include "x509_private.h"

#include <tare/memory.h>

/* Room for an ECDSA signature out of its DER, after the verifier's own workspace. */
#define PAIR_SIZE TARE_P384_SIGNATURE_SIZE

/* Each candidate costs a parse of its child, so their number must not grow with the message. */
#define MOST_OFFERED 32

enum { FROM_ANCHORS, FROM_LOOKUP, FROM_PEER };

typedef struct level {
    tare_slice der;
    /* The search for its issuer: the offset in a list, or the index of a lookup. */
    uint32_t position;
    uint8_t source;
} level;

typedef struct check {
    tare_job job;
    const tare_trust *trust;
    tare_x509_question question;
    level path[TARE_X509_DEPTH]; /* The candidate issuer is at `depth` + 1. */
    tare_status cause;
    uint8_t depth, attempts;
    tare_certificate child, issuer;
} check;

#define CHECK_SIZE TARE_ALIGN(sizeof(check))
_Static_assert(offsetof(check, child) + 3584 + PAIR_SIZE + 8 <= TARE_X509_WORKSPACE_SIZE,
               "TARE_X509_WORKSPACE_SIZE covers RSA");

/* The two parsed certificates are not needed while a signature is verified, so it takes their
 * place. */
static void *inner_workspace(check *self) {
    return (uint8_t *)self + TARE_ALIGN(offsetof(check, child));
}

size_t tare_x509_workspace_size(const tare_x509_algorithms *algorithms) {
    size_t size = CHECK_SIZE;
    for (const tare_verifier *const *each = algorithms->verifiers; *each; each++) {
        size_t needed = TARE_ALIGN(offsetof(check, child)) + (*each)->workspace_size + PAIR_SIZE;
        size = needed > size ? needed : size;
    }
    return size;
}

static const tare_hash_algorithm *hash_of_size(const tare_x509_algorithms *algorithms,
                                               size_t size) {
    const tare_hash_algorithm *const *each = algorithms->hashes;
    while (*each && (*each)->size != size) {
        each++;
    }
    return *each;
}

tare_status tare_x509_start_verify(void *workspace, const tare_x509_algorithms *algorithms,
                                   uint8_t key_kind, tare_slice public_key, size_t hash_size,
                                   const tare_signed_message *message, tare_slice signature) {
    const tare_verifier *const *each = algorithms->verifiers;
    while (*each && (*each)->kind != key_kind) {
        each++;
    }
    const tare_verifier *verifier = *each;
    tare_signed_message full = *message;
    full.hash = hash_of_size(algorithms, hash_size);
    if (!verifier || (!full.hash && key_kind != TARE_KEY_ED25519)) {
        return TARE_ERROR_CERTIFICATE_ALGORITHM;
    }
    if (key_kind == TARE_KEY_P256 || key_kind == TARE_KEY_P384) {
        tare_span pair = {(uint8_t *)workspace + verifier->workspace_size,
                          key_kind == TARE_KEY_P256 ? TARE_P256_SIGNATURE_SIZE : PAIR_SIZE};
        if (tare_der_read_pair(signature, pair) != TARE_OK) {
            return TARE_ERROR_SIGNATURE;
        }
        signature = tare_slice_of(pair.data, pair.size);
    }
    return verifier->start(verifier, workspace, public_key, &full, signature);
}

/* The digest size for the last arc of SHA-256, SHA-384 and SHA-512, given that of the first. */
static size_t read_hash_arc(tare_reader *reader, unsigned first) {
    unsigned index = tare_read_u8(reader) - first;
    return index < 3 ? 32 + 16 * index : 0;
}

static size_t read_pss_hash(tare_reader *reader) {
    tare_reader algorithm = tare_der_enter(reader, TARE_DER_SEQUENCE);
    tare_read_expect(&algorithm, TARE_TEXT("\x06\x09" OID_NIST_HASH));
    size_t size = read_hash_arc(&algorithm, 1);
    tare_read_if(&algorithm, TARE_TEXT("\x05\x00"));
    tare_der_leave(reader, &algorithm);
    return size;
}

/* RFC 4055 section 3.1, with one hash throughout and a salt of its size. */
static size_t read_pss_parameters(tare_reader *reader) {
    tare_reader fields = tare_der_enter(reader, TARE_DER_SEQUENCE);
    tare_reader hash = tare_der_enter(&fields, TARE_DER_EXPLICIT);
    tare_reader wrapper = tare_der_enter(&fields, TARE_DER_EXPLICIT + 1);
    tare_reader mask = tare_der_enter(&wrapper, TARE_DER_SEQUENCE);
    size_t size = read_pss_hash(&hash);
    tare_read_expect(&mask, TARE_TEXT("\x06\x09" OID_PKCS1 "\x08"));
    tare_read_expect(&fields, TARE_TEXT("\xa2\x03\x02\x01"));
    bool same = read_pss_hash(&mask) == size && tare_read_u8(&fields) == size;
    tare_der_leave(&fields, &hash);
    tare_der_leave(&fields, &mask);
    tare_der_leave(reader, &fields);
    return same ? size : 0;
}

static tare_status start_signature(check *self) {
    tare_reader reader = tare_reader_of(self->child.algorithm);
    tare_signed_message message = {.bytes = self->child.signed_part};
    uint8_t kind = self->issuer.key_kind;
    size_t hash_size = 0;
    bool fits;
    if (tare_read_if(&reader, TARE_TEXT("\x06\x08" OID_ECDSA_SHA2))) {
        fits = kind == TARE_KEY_P256 || kind == TARE_KEY_P384;
        hash_size = read_hash_arc(&reader, 2);
    } else if (tare_read_if(&reader, TARE_TEXT("\x06\x09" OID_PKCS1))) {
        fits = kind == TARE_KEY_RSA;
        message.pss = tare_read_if(&reader, TARE_TEXT("\x0a"));
        hash_size = message.pss ? read_pss_parameters(&reader) : read_hash_arc(&reader, 11);
        tare_read_if(&reader, TARE_TEXT("\x05\x00"));
    } else {
        fits = kind == TARE_KEY_ED25519;
        tare_read_expect(&reader, TARE_TEXT(ALGORITHM_ED25519));
    }
    if (tare_reader_finish(&reader) != TARE_OK || kind == 0) {
        return TARE_ERROR_CERTIFICATE_ALGORITHM;
    }
    return fits ? tare_x509_start_verify(inner_workspace(self), self->trust->algorithms, kind,
                                         self->issuer.public_key, hash_size, &message,
                                         self->child.signature)
                : TARE_ERROR_SIGNATURE;
}

static tare_status parse(tare_slice der, tare_certificate *certificate) {
    return tare_certificate_next(&der, certificate) == TARE_OK ? TARE_OK : TARE_ERROR_CERTIFICATE;
}

/* What every certificate on the path must meet. */
static tare_status judge(const check *self, const tare_certificate *certificate) {
    const tare_x509_question *question = &self->question;
    if (!self->trust->ignore_dates) {
        if (question->now == 0) {
            return TARE_ERROR_CLOCK;
        }
        if (question->now < certificate->not_before) {
            return TARE_ERROR_CERTIFICATE_NOT_YET_VALID;
        }
        if (question->now > certificate->not_after) {
            return TARE_ERROR_CERTIFICATE_EXPIRED;
        }
    }
    if (certificate->has_unknown_extension) {
        return TARE_ERROR_CERTIFICATE_EXTENSION;
    }
    return question->purpose & ~certificate->purposes ? TARE_ERROR_CERTIFICATE_USAGE : TARE_OK;
}

/* Leaves `child` as the certificate at `depth`. Only a root may be of version 1. */
static tare_status judge_issuer(check *self, bool is_anchor) {
    const tare_certificate *issuer = &self->issuer;
    tare_status status = judge(self, issuer);
    if (status != TARE_OK) {
        return status;
    }
    bool is_old_root =
        is_anchor && issuer->version == 1 && tare_slice_equal(issuer->subject, issuer->issuer);
    if (!(issuer->is_authority || is_old_root) || !(issuer->key_usage & TARE_USAGE_CERTIFY)) {
        return TARE_ERROR_CERTIFICATE_USAGE;
    }
    unsigned authorities = 0;
    for (size_t i = 0; i <= self->depth && parse(self->path[i].der, &self->child) == TARE_OK; i++) {
        if (i && tare_x509_name_has(self->child.subject, self->child.issuer, true)) {
            continue;
        }
        authorities += i != 0;
        if (authorities > issuer->path_limit ||
            (issuer->constraints.size &&
             !tare_x509_within(issuer->constraints, &self->child,
                               i ? tare_text(NULL) : self->question.host))) {
            return TARE_ERROR_CERTIFICATE_CONSTRAINT;
        }
    }
    return TARE_OK;
}

/* Whether any of the first `count` keys of the path is pinned. */
static tare_status judge_pins(check *self, size_t count) {
    const tare_hash_algorithm *sha256 = hash_of_size(self->trust->algorithms, TARE_SHA256_SIZE);
    uint8_t pin[TARE_SHA256_SIZE];
    for (size_t i = 0; self->trust->pins.size && sha256 && i < count; i++) {
        bool hashed = parse(self->path[i].der, &self->child) == TARE_OK &&
                      tare_hash_compute(sha256, self->child.key_info, pin) == TARE_OK;
        for (tare_slice pins = self->trust->pins; hashed && pins.size;
             pins = tare_slice_after(pins, sizeof pin)) {
            if (tare_slice_starts_with(pins, tare_slice_of(pin, sizeof pin))) {
                return TARE_OK;
            }
        }
    }
    return self->trust->pins.size ? TARE_ERROR_CERTIFICATE_PIN : TARE_OK;
}

/* The first cause is reported, but a wrong signature may only be a namesake's, so it gives way. */
static tare_status note(check *self, tare_status cause) {
    if (self->cause == TARE_ERROR_UNKNOWN_ISSUER ||
        self->cause == TARE_ERROR_CERTIFICATE_SIGNATURE) {
        self->cause = cause == TARE_ERROR_SIGNATURE    ? TARE_ERROR_CERTIFICATE_SIGNATURE
                      : cause == TARE_ERROR_KEY_SIZE   ? TARE_ERROR_CERTIFICATE_ALGORITHM
                      : cause == TARE_ERROR_PUBLIC_KEY ? TARE_ERROR_CERTIFICATE
                                                       : cause;
    }
    return TARE_AGAIN;
}

/* Empty when a source is used up. */
static tare_slice next_candidate(check *self, level *current) {
    const tare_trust *trust = self->trust;
    if (current->source == FROM_LOOKUP) {
        return trust->find_anchor
                   ? trust->find_anchor(self->child.issuer, current->position++, trust->user)
                   : tare_text(NULL);
    }
    tare_slice list = current->source == FROM_ANCHORS ? trust->anchors : self->question.chain;
    tare_reader reader = tare_reader_of(tare_slice_after(list, current->position));
    tare_slice der = tare_der_read_whole(&reader, TARE_DER_SEQUENCE);
    current->position += (uint32_t)der.size;
    return der;
}

static bool is_on_path(const check *self, tare_slice der) {
    for (size_t i = 0; i <= self->depth; i++) {
        if (tare_slice_equal(self->path[i].der, der)) {
            return true;
        }
    }
    return false;
}

static tare_status search(tare_job *job);

static tare_status verify(tare_job *job) {
    check *self = (check *)(void *)job;
    tare_status status = tare_job_step(inner_workspace(self));
    if (status == TARE_AGAIN) {
        return status;
    }
    job->step = search;
    if (status == TARE_OK && self->path[self->depth].source == FROM_PEER) {
        self->depth++;
        return TARE_AGAIN;
    }
    status = status != TARE_OK ? status : judge_pins(self, self->depth + 2U);
    return status == TARE_OK ? TARE_OK : note(self, status);
}

/* Looks at one candidate issuer. */
static tare_status search(tare_job *job) {
    check *self = (check *)(void *)job;
    level *current = &self->path[self->depth];
    if (current->source > FROM_PEER || self->depth + 1 == TARE_X509_DEPTH) {
        return self->depth-- ? TARE_AGAIN : self->cause;
    }
    tare_status status = parse(current->der, &self->child);
    tare_slice der = next_candidate(self, current);
    bool is_anchor = current->source != FROM_PEER;
    if (der.size == 0 || status != TARE_OK) {
        current->source++;
        current->position = 0;
        return TARE_AGAIN;
    }
    if (is_on_path(self, der)) {
        return is_anchor && self->depth == 0 ? judge_pins(self, 1) : TARE_AGAIN;
    }
    if (parse(der, &self->issuer) != TARE_OK ||
        !tare_x509_name_has(self->issuer.subject, self->child.issuer, true)) {
        return TARE_AGAIN;
    }
    if (self->attempts++ == TARE_X509_ATTEMPTS) {
        return self->cause;
    }
    current[1] = (level){.der = der};
    status = judge_issuer(self, is_anchor);
    status = status != TARE_OK ? status : start_signature(self);
    if (status != TARE_OK) {
        return note(self, status);
    }
    job->step = verify;
    return TARE_AGAIN;
}

static tare_status begin(tare_job *job) {
    check *self = (check *)(void *)job;
    const tare_trust *trust = self->trust;
    const tare_x509_question *question = &self->question;
    if (parse(question->chain, &self->child) != TARE_OK) {
        return TARE_ERROR_CERTIFICATE;
    }
    self->path[0].der = self->child.der;
    tare_reader offered = tare_reader_of(question->chain);
    for (size_t i = 0; i < MOST_OFFERED; i++) {
        tare_der_read(&offered, TARE_DER_SEQUENCE);
    }
    self->question.chain.size -= offered.rest.size;
    if (trust->pins.size && trust->anchors.size == 0 && !trust->find_anchor) {
        return judge_pins(self, 1);
    }
    tare_status status = judge(self, &self->child);
    if (status != TARE_OK) {
        return status;
    }
    if (question->purpose && !(self->child.key_usage & TARE_USAGE_SIGN)) {
        return TARE_ERROR_CERTIFICATE_USAGE;
    }
    if (question->host.size && !tare_certificate_names(&self->child, question->host)) {
        return TARE_ERROR_CERTIFICATE_NAME;
    }
    job->step = search;
    return TARE_AGAIN;
}

tare_job *tare_x509_start_check(void *workspace, const tare_trust *trust,
                                const tare_x509_question *question) {
    check *self = workspace;
    *self = (check){.job.step = begin,
                    .trust = trust,
                    .question = *question,
                    .cause = TARE_ERROR_UNKNOWN_ISSUER};
    return &self->job;
}
