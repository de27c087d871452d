/* As much of an SSH client as it takes to drive the server, from bytes to bytes: X25519, alone or
 * with ML-KEM, and ChaCha20-Poly1305. It checks no host key. Faults go to the writer. */
#ifndef SSH_PEER_H
#define SSH_PEER_H

#include <string.h>
#include <tare/encoding.h>
#include <tare/mlkem.h>
#include <tare/reader.h>
#include <tare/ssh.h>
#include <tare/ssh_keys.h>

#define PEER_VERSION "SSH-2.0-peer"

enum { PEER_OUT, PEER_IN };

typedef struct ssh_peer {
    tare_writer out;
    tare_random *random;
    bool hybrid, lax; /* `lax` leaves out the strict key exchange. */
    bool greeted, has_session, offered;
    uint32_t sequence[2];
    tare_aead keys[2], next_key;
    tare_hash transcript;
    uint8_t session[32], secret[32], share[TARE_MLKEM768_PUBLIC_KEY_SIZE + 32];
    uint8_t quantum_secret[TARE_MLKEM768_SECRET_SIZE];
    _Alignas(8) uint8_t workspace[TARE_MLKEM768_WORKSPACE_SIZE];
} ssh_peer;

static inline void peer_string(tare_writer *out, const char *text) {
    tare_write_prefixed(out, tare_text(text), 4);
}

static inline void peer_mpint(tare_writer *out, const uint8_t number[32]) {
    tare_slice rest = tare_slice_of(number, 32);
    while (rest.size > 1 && rest.data[0] == 0) {
        rest = tare_slice_after(rest, 1);
    }
    size_t mark = tare_write_open(out, 4);
    tare_write_bytes(out, tare_slice_of("", rest.data[0] >> 7));
    tare_write_bytes(out, rest);
    tare_write_close(out, mark, 4);
}

static inline void peer_hash(ssh_peer *peer, tare_slice string) {
    uint8_t size[4] = {0, 0, (uint8_t)(string.size >> 8), (uint8_t)string.size};
    tare_hash_add(&peer->transcript, tare_slice_of(size, 4));
    tare_hash_add(&peer->transcript, string);
}

static inline void peer_nonce(const ssh_peer *peer, int way, uint8_t nonce[8]) {
    tare_writer writer = tare_writer_of(nonce, 8);
    tare_write_be64(&writer, peer->sequence[way]);
}

/* Write the rest of the payload to `out`, and then hand the result to `peer_end`. */
static inline size_t peer_begin(ssh_peer *peer, uint8_t type) {
    size_t start = peer->out.size;
    tare_write_bytes(&peer->out, TARE_TEXT("\0\0\0\0\0"));
    tare_write_u8(&peer->out, type);
    return start;
}

static inline void peer_end(ssh_peer *peer, size_t start) {
    const tare_aead *key = peer->keys[PEER_OUT].algorithm ? &peer->keys[PEER_OUT] : NULL;
    size_t padding = 4 + (0 - (peer->out.size - start + (key ? 0 : 4))) % 8;
    size_t size = peer->out.size - start + padding;
    uint8_t *tail = tare_write_space(&peer->out, padding + (key ? 16 : 0)), nonce[8];
    if (!tail) {
        return;
    }
    uint8_t *packet = peer->out.data + start;
    tare_writer head = tare_writer_of(packet, 5);
    tare_write_be(&head, (uint32_t)size - 4, 4);
    tare_write_u8(&head, (uint8_t)padding);
    memset(tail, 0, padding);
    if (key) {
        peer_nonce(peer, PEER_OUT, nonce);
        tare_openssh_crypt_length(key, nonce, packet, packet);
        tare_writer_fail(&peer->out, tare_aead_seal(key, nonce, tare_slice_of(packet, 4),
                                                    tare_slice_of(packet + 4, size - 4), packet + 4,
                                                    packet + size));
    }
    peer->sequence[PEER_OUT]++;
}

static inline void peer_send(ssh_peer *peer, tare_slice payload) {
    size_t start = peer_begin(peer, payload.data[0]);
    tare_write_bytes(&peer->out, tare_slice_after(payload, 1));
    peer_end(peer, start);
}

static inline void peer_offer(ssh_peer *peer) {
    tare_writer *out = &peer->out;
    size_t start = peer_begin(peer, 20);
    tare_write_text(out, "sixteen bytes...");
    size_t mark = tare_write_open(out, 4);
    tare_write_text(out, peer->hybrid ? "mlkem768x25519-sha256" : "curve25519-sha256");
    tare_write_text(out, peer->lax ? "" : ",kex-strict-c-v00@openssh.com");
    tare_write_close(out, mark, 4);
    peer_string(out, "ssh-ed25519,ecdsa-sha2-nistp256");
    for (int i = 0; i < 8; i++) {
        peer_string(out, i < 2 ? "chacha20-poly1305@openssh.com" : i == 4 || i == 5 ? "none" : "");
    }
    tare_write_bytes(out, TARE_TEXT("\0\0\0\0\0"));
    tare_hash_start(&peer->transcript, &tare_sha256);
    peer_hash(peer, TARE_TEXT(PEER_VERSION));
    peer_hash(peer, TARE_TEXT("SSH-2.0-Tare"));
    peer_hash(peer, tare_slice_after(tare_written(out), start + 5));
    peer_end(peer, start);
    peer->offered = true;
}

static inline tare_slice peer_own_share(const ssh_peer *peer) {
    return tare_slice_after(tare_slice_of(peer->share, sizeof peer->share),
                            peer->hybrid ? 0 : TARE_MLKEM768_PUBLIC_KEY_SIZE);
}

static inline void peer_share(ssh_peer *peer) {
    if (peer->hybrid) {
        tare_writer_fail(&peer->out, tare_key_exchange_initiate(&tare_mlkem768_exchange,
                                                                peer->workspace, peer->random,
                                                                peer->quantum_secret, peer->share));
    }
    tare_writer_fail(&peer->out, tare_key_exchange_initiate(
                                     &tare_x25519_exchange, peer->workspace, peer->random,
                                     peer->secret, peer->share + TARE_MLKEM768_PUBLIC_KEY_SIZE));
    size_t start = peer_begin(peer, 30);
    tare_write_prefixed(&peer->out, peer_own_share(peer), 4);
    peer_end(peer, start);
}

static inline void peer_derive(ssh_peer *peer, const char *letter, tare_aead *aead) {
    uint8_t key[64];
    tare_hash first = peer->transcript, second = first;
    tare_hash_add(&first, tare_text(letter));
    tare_hash_add(&first, tare_slice_of(peer->session, 32));
    tare_writer_fail(&peer->out, tare_hash_finish(&first, key));
    tare_hash_add(&second, tare_slice_of(key, 32));
    tare_writer_fail(&peer->out, tare_hash_finish(&second, key + 32));
    tare_writer_fail(&peer->out, tare_aead_init(aead, &tare_chacha20_poly1305_openssh,
                                                tare_slice_of(key, sizeof key)));
}

/* Takes the server's reply, and sends NEWKEYS. */
static inline void peer_finish(ssh_peer *peer, tare_slice reply) {
    uint8_t shared[64], encoded[40], digest[32];
    tare_reader fields = tare_reader_of(tare_slice_after(reply, 1));
    tare_writer secret = tare_writer_of(encoded, sizeof encoded), *out = &peer->out;
    peer_hash(peer, tare_read_prefixed(&fields, 4));
    peer_hash(peer, peer_own_share(peer));
    tare_slice share = tare_read_prefixed(&fields, 4);
    size_t split = peer->hybrid ? TARE_MLKEM768_CIPHERTEXT_SIZE : 0;
    peer_hash(peer, share);
    tare_writer_fail(out,
                     tare_key_exchange_finish(&tare_x25519_exchange, peer->workspace, peer->secret,
                                              tare_slice_after(share, split), shared + 32));
    if (peer->hybrid) {
        tare_writer_fail(out, tare_key_exchange_finish(&tare_mlkem768_exchange, peer->workspace,
                                                       peer->quantum_secret,
                                                       tare_slice_first(share, split), shared));
        tare_writer_fail(out, tare_hash_compute(&tare_sha256, tare_slice_of(shared, 64), digest));
        tare_write_prefixed(&secret, tare_slice_of(digest, 32), 4);
    } else {
        peer_mpint(&secret, shared + 32);
    }
    tare_hash_add(&peer->transcript, tare_written(&secret));
    tare_writer_fail(out, tare_hash_finish(&peer->transcript, digest));
    if (!peer->has_session) {
        memcpy(peer->session, digest, 32);
    }
    tare_hash_start(&peer->transcript, &tare_sha256);
    tare_hash_add(&peer->transcript, tare_written(&secret));
    tare_hash_add(&peer->transcript, tare_slice_of(digest, 32));
    peer_send(peer, TARE_TEXT("\x15"));
    peer_derive(peer, "C", &peer->keys[PEER_OUT]);
    peer_derive(peer, "D", &peer->next_key);
    peer->sequence[PEER_OUT] *= peer->lax;
    peer->has_session = true;
    peer->offered = false;
}

/* Decrypts the next packet in place and moves `*input` past it. Empty if it has not all come. */
static inline tare_slice peer_open(ssh_peer *peer, tare_span *input) {
    const tare_aead *key = peer->keys[PEER_IN].algorithm ? &peer->keys[PEER_IN] : NULL;
    size_t skipped = peer->greeted ? 0 : sizeof "SSH-2.0-Tare\r";
    uint8_t length[4], nonce[8];
    if (input->size < skipped + 4) {
        return tare_text(NULL);
    }
    uint8_t *packet = input->data + skipped;
    memcpy(length, packet, 4);
    peer_nonce(peer, PEER_IN, nonce);
    if (key) {
        tare_openssh_crypt_length(key, nonce, packet, length);
    }
    tare_reader head = tare_reader_of(tare_slice_of(length, 4));
    size_t size = tare_read_be(&head, 4), whole = skipped + 4 + size + (key ? 16 : 0);
    if (input->size < whole) {
        return tare_text(NULL);
    }
    if (key) {
        tare_writer_fail(&peer->out, tare_aead_open(key, nonce, tare_slice_of(packet, 4),
                                                    tare_slice_of(packet + 4, size), packet + 4,
                                                    packet + 4 + size));
    }
    *input = tare_span_of(input->data + whole, input->size - whole);
    peer->greeted = true;
    peer->sequence[PEER_IN]++;
    if (packet[5] == 21) {
        peer->keys[PEER_IN] = peer->next_key;
        peer->sequence[PEER_IN] *= peer->lax;
    }
    return tare_slice_of(packet + 5, size - 1 - packet[4]);
}

/* Plays the client's part if the message is of the key exchange, and says whether it was. */
static inline bool peer_exchange(ssh_peer *peer, tare_slice payload) {
    if (payload.data[0] == 20) {
        if (!peer->offered) {
            peer_offer(peer);
        }
        peer_hash(peer, payload);
        peer_share(peer);
    } else if (payload.data[0] == 31) {
        peer_finish(peer, payload);
    }
    return payload.data[0] == 20 || payload.data[0] == 21 || payload.data[0] == 31;
}

/* Shows `shown`, and signs with `signer`. Both are Ed25519, or both P-256. */
static inline void peer_log_in(ssh_peer *peer, const tare_signing_key *shown,
                               const tare_signing_key *signer) {
    uint8_t line[192], bytes[320], signature[64];
    tare_writer text = tare_writer_of(line, sizeof line),
                request = tare_writer_of(bytes, sizeof bytes);
    tare_ssh_write_public_key(&text, shown);
    tare_slice digits = tare_written(&text), type = tare_slice_split(&digits, ' ');
    tare_write_prefixed(&request, tare_slice_of(peer->session, 32), 4);
    tare_write_bytes(&request,
                     TARE_TEXT("\x32\0\0\0\5admin\0\0\0\x0essh-connection\0\0\0\x09publickey\1"));
    tare_write_prefixed(&request, type, 4);
    size_t mark = tare_write_open(&request, 4);
    tare_base64_decode(&request, digits);
    tare_write_close(&request, mark, 4);
    tare_signed_message message = {.hash = &tare_sha256, .bytes = tare_written(&request)};
    tare_writer *out = &peer->out;
    tare_writer_fail(out, tare_sign(signer, peer->workspace, NULL, &message, signature));
    size_t start = peer_begin(peer, 50);
    tare_write_bytes(out, tare_slice_after(message.bytes, 37));
    size_t whole = tare_write_open(out, 4);
    tare_write_prefixed(out, type, 4);
    mark = tare_write_open(out, 4);
    if (signer->kind == TARE_KEY_P256) {
        peer_mpint(out, signature);
        peer_mpint(out, signature + 32);
    } else {
        tare_write_bytes(out, tare_slice_of(signature, 64));
    }
    tare_write_close(out, mark, 4);
    tare_write_close(out, whole, 4);
    peer_end(peer, start);
}

#define PEER_SERVICE TARE_TEXT("\5\0\0\0\x0cssh-userauth")
/* The client's channel 7, with a window of 16 MiB and packets of 32 KiB. */
#define PEER_SESSION TARE_TEXT("\x5a\0\0\0\7session\0\0\0\7\1\0\0\0\0\0\x80\0")

/* For the server's channel 0, with a reply. `text` is NULL for a request that has none. */
static inline void peer_request(ssh_peer *peer, const char *type, const char *text) {
    size_t start = peer_begin(peer, 98);
    tare_write_be(&peer->out, 0, 4);
    peer_string(&peer->out, type);
    tare_write_u8(&peer->out, true);
    if (text) {
        peer_string(&peer->out, text);
    }
    peer_end(peer, start);
}

static inline void peer_data(ssh_peer *peer, tare_slice data) {
    size_t start = peer_begin(peer, 94);
    tare_write_be(&peer->out, 0, 4);
    tare_write_prefixed(&peer->out, data, 4);
    peer_end(peer, start);
}

#endif
