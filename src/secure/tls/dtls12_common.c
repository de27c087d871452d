#include "dtls12.h"

#include "../../core/endian.h"

#define EXPLICIT_NONCE_SIZE 8
#define LONGEST_KEY 64
#define VERIFY_SIZE 12

static const tare_tls_suite certified_ccm8 = {0x1305, 0xc0ae, 0, &tare_aes128_ccm8, &tare_sha256};
static const tare_tls_suite key_gcm = {0x1301, 0x00a8, 0, &tare_aes128_gcm, &tare_sha256};
static const tare_tls_suite key_ccm8 = {0x1305, 0xc0a8, 0, &tare_aes128_ccm8, &tare_sha256};

const tare_tls_suite *const tare_dtls12_certified_suites[] = {&tare_tls_aes128_gcm, &certified_ccm8,
                                                              NULL};
const tare_tls_suite *const tare_dtls12_key_suites[] = {&key_gcm, &key_ccm8, NULL};

const tare_tls_suite *tare_dtls12_key_suite(const tare_tls_handshake *handshake) {
    const tare_tls_suite *const *each = tare_dtls12_key_suites;
    while (*each && !tare_tls_lists(handshake->suites, (*each)->ecdsa_id)) {
        each++;
    }
    return *each;
}

tare_status tare_dtls12_take_hello(tare_tls_handshake *handshake, tare_tls_stage *stage,
                                   const tare_tls_suite *const *suites) {
    tare_tls_config *config = &handshake->context->config;
    const tare_tls_algorithms *configured = config->algorithms;
    tare_tls_algorithms algorithms = {suites, configured->groups, configured->sha256};
    handshake->session->send_limit -= TARE_DTLS_1_2_OVERHEAD - TARE_DTLS_OVERHEAD;
    config->algorithms = &algorithms;
    tare_status status = stage(handshake);
    config->algorithms = configured;
    return status;
}

/* RFC 4279 section 2. */
tare_status tare_dtls12_use_key(tare_tls_handshake *handshake, tare_slice identity,
                                tare_slice key) {
    static const uint8_t zeros[LONGEST_KEY];
    tare_tls_session *session = handshake->session;
    tare_writer premaster = tare_writer_of(handshake->content, sizeof handshake->content);
    if (key.size > LONGEST_KEY) {
        return TARE_ERROR_KEY_SIZE;
    }
    tare_write_prefixed(&premaster, tare_slice_of(zeros, key.size), 2);
    tare_write_prefixed(&premaster, key, 2);
    memcpy(session->peer, identity.data, identity.size);
    session->peer_size = (uint8_t)identity.size;
    session->authenticated = session->pre_shared = true;
    return tare_tls12_derive_master_from(handshake, tare_written(&premaster));
}

/* Section 4.2.6: a message is hashed with the header that it would have as one fragment. */
static void hash_some(tare_dtls_peer *peer) {
    tare_dtls_workspace *workspace = peer->workspace;
    tare_tls_handshake *core = &workspace->core;
    if (workspace->unhashed_body == 0) {
        uint8_t bytes[DTLS_FRAGMENT_HEADER_SIZE];
        tare_writer header = tare_writer_of(bytes, sizeof bytes);
        uint32_t head = tare_load_be32(core->unhashed.data);
        /* A client's hello is hashed only after it has been answered. */
        unsigned number = core->unhashed.data == core->message.data ? peer->receive_number - 1U
                          : head >> 24 == TLS_CLIENT_HELLO
                              ? peer->send_number - 1U
                              : (unsigned)peer->send_number + workspace->hashed_count++;
        workspace->unhashed_body = head & 0xffffff;
        tare_write_be(&header, head, 4);
        tare_write_be64(&header, (uint64_t)number << 48 | workspace->unhashed_body);
        tare_hash_add(&core->transcript, tare_written(&header));
        core->unhashed = tare_slice_after(core->unhashed, 4);
    }
    size_t before = core->unhashed.size;
    tare_tls_hash_some(core);
    workspace->unhashed_body -= (uint32_t)(before - core->unhashed.size);
}

static tare_status change_keys(tare_dtls_peer *peer, unsigned direction) {
    const tare_aead_algorithm *cipher = peer->session.suite->aead;
    tare_dtls_keys *keys = direction == TARE_TLS_READ ? &peer->read[0] : &peer->write;
    uint8_t key[TARE_AEAD_MAX_KEY_SIZE];
    if (direction == TARE_TLS_WRITE) {
        peer->workspace->early[0] = *keys;
    } else {
        peer->read_epoch = DTLS_HANDSHAKE_EPOCH;
    }
    keys->next = 0;
    tare_status status = tare_tls12_derive_keys(&peer->session, direction, key, keys->iv);
    status = status != TARE_OK
                 ? status
                 : tare_aead_init(&keys->aead, cipher, tare_slice_of(key, cipher->key_size));
    keys->epoch = status == TARE_OK ? DTLS_HANDSHAKE_EPOCH : 0;
    tare_wipe(key, sizeof key);
    return tare_tls_settled(status);
}

/* A server keeps its last flight as the twelve bytes of its Finished, and needs no workspace. */
static void finish(tare_dtls_peer *peer) {
    tare_dtls_workspace *workspace = peer->workspace;
    if (peer->session.is_server) {
        memcpy(peer->session.finished,
               workspace->flight.data + workspace->flight.size - VERIFY_SIZE, VERIFY_SIZE);
        peer->clear_next = workspace->early[0].next;
        peer->acknowledge_at = 0;
        tare_dtls_forget_flight(peer);
    }
    tare_wipe(peer->session.master, sizeof peer->session.master);
    peer->read_epoch = peer->read[0].epoch = peer->write.epoch = DTLS_DATA_EPOCH;
    tare_dtls_supersede(peer);
}

tare_status tare_dtls12_step(tare_dtls_peer *peer) {
    tare_dtls_workspace *workspace = peer->workspace;
    tare_tls_handshake *core = &workspace->core;
    if (core->unhashed.size) {
        hash_some(peer);
        return TARE_OK;
    }
    if (core->change_cipher) {
        core->change_cipher = false;
        tare_write_be(&workspace->flight, (uint32_t)DTLS_CHANGE_CIPHER << 24, 4);
        return TARE_OK;
    }
    if (core->new_keys) {
        unsigned direction = core->new_keys >> TARE_TLS_WRITE;
        core->new_keys ^= (uint8_t)(1U << direction);
        return change_keys(peer, direction);
    }
    if (core->output.size || core->job || core->next || tare_dtls_is_open(peer)) {
        return TARE_AGAIN;
    }
    if (!core->expects) {
        finish(peer);
        return TARE_OK;
    }
    /* Each record names its epoch, so the peer's ChangeCipherSpec need not be waited for. */
    return core->expects->type == TLS_CHANGE_CIPHER ? tare_tls_accept(core, TLS_CHANGE_CIPHER)
                                                    : TARE_AGAIN;
}

/* RFC 5246 section 6.2.3.3, with the epoch in the sequence number. */
static void describe(const uint8_t *header, size_t size, const tare_dtls_keys *keys,
                     uint8_t associated[13], uint8_t nonce[12]) {
    memcpy(associated, header + 3, 8);
    memcpy(associated + 8, header, 3);
    associated[11] = (uint8_t)(size >> 8);
    associated[12] = (uint8_t)size;
    memcpy(nonce, keys->iv, 4);
    memcpy(nonce + 4, header + DTLS_CLEAR_HEADER_SIZE, EXPLICIT_NONCE_SIZE);
}

tare_status tare_dtls12_open(tare_dtls_keys *keys, tare_dtls_record *record, uint8_t *output) {
    uint8_t associated[13];
    uint8_t nonce[12];
    size_t tag_size = keys->aead.algorithm->tag_size;
    if (record->text.size < EXPLICIT_NONCE_SIZE + tag_size) {
        return TARE_ERROR_TRUNCATED;
    }
    tare_slice sealed = tare_slice_of(record->text.data + EXPLICIT_NONCE_SIZE,
                                      record->text.size - EXPLICIT_NONCE_SIZE - tag_size);
    describe(record->whole.data, sealed.size, keys, associated, nonce);
    output += output == record->text.data ? EXPLICIT_NONCE_SIZE : 0;
    record->type = record->whole.data[0];
    record->text = tare_slice_of(output, sealed.size);
    return tare_aead_open(&keys->aead, nonce, tare_slice_of(associated, sizeof associated), sealed,
                          output, sealed.data + sealed.size) == TARE_OK
               ? TARE_OK
               : TARE_ERROR_AUTHENTICATION;
}

void tare_dtls12_seal(tare_writer *out, tare_dtls_keys *keys, size_t mark, unsigned type) {
    uint8_t associated[13];
    uint8_t nonce[12];
    uint8_t *text = out->data + mark;
    size_t size = out->size - mark;
    uint8_t *tag = tare_write_space(out, keys->aead.algorithm->tag_size);
    if (!tag) {
        return;
    }
    uint8_t *header = text - EXPLICIT_NONCE_SIZE - DTLS_CLEAR_HEADER_SIZE;
    tare_dtls_write_clear_header(header, type, keys->next++,
                                 EXPLICIT_NONCE_SIZE + out->size - mark);
    header[4] = 1; /* The epoch. */
    memcpy(header + DTLS_CLEAR_HEADER_SIZE, header + 3, EXPLICIT_NONCE_SIZE);
    describe(header, size, keys, associated, nonce);
    tare_writer_fail(out, tare_aead_seal(&keys->aead, nonce,
                                         tare_slice_of(associated, sizeof associated),
                                         tare_slice_of(text, size), text, tag));
}
