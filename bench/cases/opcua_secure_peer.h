/* A client's request for a channel under Basic256Sha256. One published key is both sides'. */
#ifndef OPCUA_SECURE_PEER_H
#define OPCUA_SECURE_PEER_H

#include "opcua_peer.h"
#include "sample_rsa_key.h"
#include <tare/opcua_security.h>
#include <tare/x509_files.h>

enum { OPCUA_RSA_BLOCK = 256, OPCUA_RSA_ROOM = 214 };

typedef struct opcua_identity {
    _Alignas(8) uint8_t workspace[TARE_RSA_PUBLIC_WORKSPACE_SIZE];
    tare_rsa_key key;
    tare_random random;
    tare_opcua_security_config config; /* For a server that has this identity, and trusts it. */
    uint8_t certificate[896];
} opcua_identity;

static inline bool opcua_identity_make(opcua_identity *self) {
    tare_writer der = tare_writer_of(self->certificate, sizeof self->certificate);
    tare_certificate_plan plan = {
        "a", "", 0, 4000000000, &self->key.key, &tare_sha256, self->workspace, &self->random};
    self->random.fill = opcua_sevens;
    if (tare_rsa_key_init(&self->key, tare_slice_of(sample_rsa_key, sizeof sample_rsa_key))) {
        return false;
    }
    tare_x509_write_application_certificate(&der, &plan, "urn:a");
    self->config = (tare_opcua_security_config){
        tare_written(&der), &self->key,
        .trust = {.anchors = tare_written(&der), .ignore_dates = true}};
    return der.status == TARE_OK;
}

/* With its signature, the request takes two blocks. */
static inline bool opcua_open_secure(opcua_peer *peer, opcua_identity *self, unsigned mode) {
    static const tare_rsa_oaep oaep = {.hash = &tare_sha1};
    tare_writer *out = &peer->out;
    uint8_t thumbprint[TARE_SHA1_SIZE];
    uint8_t plain[2 * OPCUA_RSA_ROOM];
    bool good = tare_hash_compute(&tare_sha1, self->config.certificate, thumbprint) == TARE_OK;
    peer->chunk = out->size;
    tare_write_text(out, "OPNF");
    opcua_put(peer, "zzs", "http://opcfoundation.org/UA/SecurityPolicy#Basic256Sha256");
    tare_opcua_write(out, TARE_OPCUA_BYTE_STRING, &self->config.certificate);
    tare_opcua_write(out, TARE_OPCUA_BYTE_STRING, &(tare_slice){thumbprint, sizeof thumbprint});
    size_t start = out->size;
    size_t end = start + sizeof plain - OPCUA_RSA_BLOCK;
    opcua_put(peer, "uu", ++peer->sequence, 1);
    opcua_header(peer, 446);
    opcua_put(peer, "zzusu", mode, "a nonce that has thirty-two byte", 600000);
    memset(out->data + out->size, (int)(end - out->size - 1), end - out->size);
    out->size = start + (size_t)2 * OPCUA_RSA_BLOCK;
    opcua_put(peer, "");
    tare_signed_message message = {&tare_sha256,
                                   .bytes = {out->data + peer->chunk, end - peer->chunk}};
    good &= !tare_sign(&self->key.key, self->workspace, &self->random, &message, out->data + end);
    memcpy(plain, out->data + start, sizeof plain);
    for (size_t i = 0; good && i < 2; i++) {
        tare_span block = {out->data + start + i * OPCUA_RSA_BLOCK, OPCUA_RSA_BLOCK};
        good = !tare_rsa_start_encrypt(
                   self->workspace, &self->random, NULL, self->key.key.public_key, &oaep,
                   tare_slice_of(plain + i * OPCUA_RSA_ROOM, OPCUA_RSA_ROOM), &block) &&
               !tare_job_finish((tare_job *)(void *)self->workspace);
    }
    return good;
}

#endif
