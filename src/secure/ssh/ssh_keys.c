/* OpenSSH's PROTOCOL.key: a header, the public key, and a section with the private one. */
#include "ssh_wire.h"

#include "../../codec/der.h"
#include <tare/encoding.h>
#include <tare/ssh_keys.h>

#define LABEL "OPENSSH PRIVATE KEY"
#define MAGIC "openssh-key-v1\0"
#define BLOB_SIZE (TARE_RSA_MAX_PUBLIC_KEY_SIZE + 32)
#define LONGEST_PRIME (TARE_RSA_MAX_SIZE / 2)

/* exponent mod (prime - 1), a bit at a time and without a branch on either. */
static void write_reduced(tare_writer *der, tare_slice exponent, tare_slice prime) {
    uint8_t rest[LONGEST_PRIME] = {0}, less[LONGEST_PRIME];
    for (size_t bit = 0; bit < 8 * exponent.size; bit++) {
        uint32_t carry = (uint32_t)exponent.data[bit / 8] >> (7 - bit % 8) & 1, borrow = 0;
        for (size_t i = prime.size; i-- > 0;) {
            carry |= (uint32_t)rest[i] << 1;
            rest[i] = (uint8_t)carry;
            carry >>= 8;
            borrow = (uint32_t)rest[i] - (prime.data[i] & (i + 1 == prime.size ? 0xfeU : 0xffU)) -
                     borrow;
            less[i] = (uint8_t)borrow;
            borrow >>= 31;
        }
        uint32_t subtracts = tare_barrier32(0U - (carry | (borrow ^ 1)));
        for (size_t i = 0; i < prime.size; i++) {
            rest[i] = (uint8_t)(rest[i] ^ ((rest[i] ^ less[i]) & subtracts));
        }
    }
    tare_der_write_unsigned(der, tare_slice_of(rest, prime.size));
    tare_wipe(rest, sizeof rest);
    tare_wipe(less, sizeof less);
}

static tare_status load_rsa(tare_rsa_key *key, tare_reader *fields, tare_writer *der) {
    enum { MODULUS, PUBLIC, PRIVATE, COEFFICIENT, FIRST, SECOND, NUMBERS };
    tare_slice numbers[NUMBERS];
    for (size_t i = 0; i < NUMBERS; i++) {
        numbers[i] = tare_ssh_read_mpint(fields);
        if (numbers[i].size == 0 ||
            numbers[i].size > (i < FIRST ? TARE_RSA_MAX_SIZE : LONGEST_PRIME)) {
            return numbers[i].size ? TARE_ERROR_KEY_SIZE : TARE_ERROR_PRIVATE_KEY;
        }
    }
    size_t start = der->size, mark = tare_der_open(der, TARE_DER_SEQUENCE);
    tare_der_write(der, TARE_DER_INTEGER, TARE_TEXT("\0"));
    for (size_t i = 0; i < NUMBERS; i++) {
        if (i != COEFFICIENT) {
            tare_der_write_unsigned(der, numbers[i]);
        }
    }
    write_reduced(der, numbers[PRIVATE], numbers[FIRST]);
    write_reduced(der, numbers[PRIVATE], numbers[SECOND]);
    tare_der_write_unsigned(der, numbers[COEFFICIENT]);
    tare_der_close(der, mark);
    SSH_TRY(der->status);
    return tare_rsa_key_init(key, tare_slice_after(tare_written(der), start));
}

/* `room` holds the decoded file, and is written on. */
static tare_status load_decoded(tare_private_key *key, tare_writer *room) {
    tare_reader file = tare_reader_of(tare_written(room));
    tare_read_expect(&file, TARE_TEXT(MAGIC));
    tare_slice cipher = tare_ssh_read_string(&file);
    tare_ssh_read_string(&file);
    tare_ssh_read_string(&file);
    uint32_t count = tare_ssh_read_number(&file);
    tare_slice blob = tare_ssh_read_string(&file);
    tare_reader fields = tare_reader_of(tare_ssh_read_string(&file));
    if (file.status != TARE_OK || count != 1 || !tare_ssh_is(cipher, "none")) {
        return file.status == TARE_OK && count == 1 ? TARE_ERROR_KEY_ENCRYPTED
                                                    : TARE_ERROR_PRIVATE_KEY;
    }
    tare_read_bytes(&fields, 8);
    int kind = tare_ssh_key_kind(tare_ssh_read_string(&fields));
    size_t start = room->size;
    if (kind == TARE_KEY_RSA) {
        SSH_TRY(load_rsa(&key->rsa, &fields, room));
    } else if (kind == TARE_KEY_P256) {
        tare_ssh_read_string(&fields);
        tare_ssh_read_string(&fields);
        tare_ssh_write_padded(room, tare_ssh_read_mpint(&fields), TARE_P256_PRIVATE_KEY_SIZE);
        SSH_TRY(room->status == TARE_ERROR_RANGE ? TARE_ERROR_PRIVATE_KEY : room->status);
        SSH_TRY(tare_p256_key_init(&key->p256, room->data + start));
    } else if (kind == TARE_KEY_ED25519) {
        tare_ssh_read_string(&fields);
        tare_slice pair = tare_ssh_read_string(&fields);
        SSH_TRY(pair.size == 64 ? TARE_OK : TARE_ERROR_PRIVATE_KEY);
        tare_ed25519_key_init(&key->ed25519, pair.data);
    } else {
        return TARE_ERROR_KEY_TYPE;
    }
    start = room->size;
    tare_ssh_write_key_blob(room, &key->key);
    SSH_TRY(room->status);
    return tare_slice_equal(tare_slice_after(tare_written(room), start), blob)
               ? TARE_OK
               : TARE_ERROR_PRIVATE_KEY;
}

tare_status tare_ssh_key_load(tare_private_key *key, tare_slice file, tare_span scratch) {
    tare_reader text = tare_reader_of(file);
    while (text.status == TARE_OK && !tare_read_if(&text, TARE_TEXT("-----BEGIN " LABEL "-----"))) {
        tare_read_u8(&text);
    }
    if (text.status != TARE_OK) {
        return tare_private_key_load(key, file, scratch);
    }
    tare_writer room = tare_writer_of(scratch.data, scratch.size), digits = room;
    for (size_t i = 0; i < text.rest.size && text.rest.data[i] != '-'; i++) {
        tare_write_bytes(&digits, tare_slice_of(text.rest.data + i, text.rest.data[i] > ' '));
    }
    tare_base64_decode(&room, tare_written(&digits));
    tare_status status = digits.status != TARE_OK ? digits.status
                         : room.status != TARE_OK ? TARE_ERROR_PRIVATE_KEY
                                                  : load_decoded(key, &room);
    tare_wipe(scratch.data, scratch.size);
    if (status != TARE_OK) {
        tare_wipe(key, sizeof *key);
    }
    return status;
}

void tare_ssh_write_ed25519_key(tare_writer *writer, const uint8_t seed[TARE_ED25519_SEED_SIZE]) {
    uint8_t bytes[256];
    tare_writer file = tare_writer_of(bytes, sizeof bytes);
    tare_ed25519_key key;
    tare_ed25519_key_init(&key, seed);
    tare_write_bytes(&file, TARE_TEXT(MAGIC "\0\0\0\4none\0\0\0\4none\0\0\0\0\0\0\0\1"));
    size_t mark = tare_write_open(&file, 4);
    tare_ssh_write_key_blob(&file, &key.key);
    tare_write_close(&file, mark, 4);
    mark = tare_write_open(&file, 4);
    size_t start = file.size;
    /* Two equal numbers, which show that a passphrase was right. */
    tare_write_be64(&file, 0);
    tare_ssh_write_key_blob(&file, &key.key);
    tare_ssh_write_number(&file, 64);
    tare_write_bytes(&file, tare_slice_of(seed, TARE_ED25519_SEED_SIZE));
    tare_write_bytes(&file, key.key.public_key);
    tare_ssh_write_text(&file, "");
    for (uint8_t pad = 1; (file.size - start) % 8; pad++) {
        tare_write_u8(&file, pad);
    }
    tare_write_close(&file, mark, 4);
    tare_x509_write_pem(writer, LABEL, tare_written(&file));
    tare_wipe(bytes, sizeof bytes);
    tare_wipe(&key, sizeof key);
}

static tare_slice make_blob(tare_writer *writer, const tare_signing_key *key,
                            uint8_t bytes[BLOB_SIZE]) {
    tare_writer blob = tare_writer_of(bytes, BLOB_SIZE);
    tare_ssh_write_key_blob(&blob, key);
    tare_writer_fail(writer, tare_ssh_key_type(key->kind) ? blob.status : TARE_ERROR_KEY_TYPE);
    return tare_written(&blob);
}

void tare_ssh_write_public_key(tare_writer *writer, const tare_signing_key *key) {
    uint8_t bytes[BLOB_SIZE];
    tare_slice blob = make_blob(writer, key, bytes);
    tare_write_bytes(writer, tare_text(tare_ssh_key_type(key->kind)));
    tare_write_u8(writer, ' ');
    tare_base64_encode(writer, blob);
}

void tare_ssh_write_fingerprint(tare_writer *writer, const tare_signing_key *key,
                                const tare_hash_algorithm *sha256) {
    uint8_t bytes[BLOB_SIZE], digest[TARE_SHA256_SIZE];
    tare_writer_fail(writer, tare_hash_compute(sha256, make_blob(writer, key, bytes), digest));
    tare_writer digits = tare_writer_of(bytes, sizeof bytes);
    tare_base64_encode(&digits, tare_slice_of(digest, sizeof digest));
    tare_write_text(writer, "SHA256:");
    tare_write_bytes(writer, tare_slice_first(tare_written(&digits), 43));
}
