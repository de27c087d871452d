#include "smb_ntlm.h"

#include "../../codec/ber.h"
#include "smb_wire.h"
#include <tare/legacy_crypto.h>

/* Unicode, a target, signing, NTLM, extended security, a version and 128 bits. With no key exchange
 * there is no RC4, and the session's key is the base key. */
#define OFFERED_FLAGS UINT32_C(0x22088215)
#define NEEDED_FLAGS UINT32_C(0x00080001)
#define VERSION "\0\0\0\0\0\0\0\x0f"
#define OFFER \
    TARE_TEXT("NTLMSSP\0\1\0\0\0\x15\x82\x08\x22\0\0\0\0\x28\0\0\0\0\0\0\0\x28\0\0\0" VERSION)
#define MECHANISMS TARE_TEXT("\x30\x0c\x06\x0a\x2b\x06\x01\x04\x01\x82\x37\x02\x02\x0a")

enum { PAIR_END = 0, PAIR_FLAGS = 6, PAIR_TIME = 7, FLAG_HAS_MIC = 2 };
/* Places in the AUTHENTICATE message, section 2.2.1.3. */
enum { AT_LM = 12, AT_NT = 20, AT_DOMAIN = 28, AT_USER = 36, AT_HOST = 44, AT_KEY = 52 };
enum { AT_MIC = 72, KEY_SIZE = 16 };

typedef struct challenge {
    tare_slice whole, nonce, pairs;
    uint32_t flags, pair_flags;
    uint64_t time;
} challenge;

static void write_tagged(tare_writer *writer, unsigned number, tare_slice octets) {
    size_t mark = tare_der_open(writer, TARE_DER_EXPLICIT + number);
    tare_der_write(writer, TARE_DER_OCTET_STRING, octets);
    tare_der_close(writer, mark);
}

void tare_ntlm_write_offer(tare_writer *writer) {
    size_t token = tare_der_open(writer, 0x60);
    tare_der_write(writer, TARE_DER_OID, TARE_TEXT("\x2b\x06\x01\x05\x05\x02"));
    size_t choice = tare_der_open(writer, TARE_DER_EXPLICIT);
    size_t fields = tare_der_open(writer, TARE_DER_SEQUENCE);
    tare_der_write(writer, TARE_DER_EXPLICIT, MECHANISMS);
    write_tagged(writer, 2, OFFER);
    tare_der_close(writer, fields);
    tare_der_close(writer, choice);
    tare_der_close(writer, token);
}

/* The responseToken of a NegTokenResp, or nothing. */
static tare_slice unwrap(tare_slice token) {
    tare_reader outer = tare_reader_of(token);
    tare_reader choice = tare_ber_enter(&outer, TARE_DER_EXPLICIT + 1);
    tare_reader fields = tare_ber_enter(&choice, TARE_DER_SEQUENCE);
    for (unsigned tag = TARE_DER_EXPLICIT; tag < TARE_DER_EXPLICIT + 2; tag++) {
        if (tare_der_next_is(&fields, tag)) {
            tare_ber_read(&fields, tag);
        }
    }
    tare_reader response = tare_ber_enter(&fields, TARE_DER_EXPLICIT + 2);
    return tare_ber_read(&response, TARE_DER_OCTET_STRING);
}

static uint32_t next_pair(tare_reader *pairs, tare_reader *value) {
    uint32_t kind = tare_read_le(pairs, 2);
    *value = tare_reader_of(tare_read_bytes(pairs, tare_read_le(pairs, 2)));
    return kind;
}

static tare_status read_challenge(challenge *self) {
    tare_reader reader = tare_reader_of(self->whole);
    tare_read_expect(&reader, TARE_TEXT("NTLMSSP\0\2\0\0\0"));
    tare_read_bytes(&reader, 8);
    self->flags = tare_read_le(&reader, 4);
    self->nonce = tare_read_bytes(&reader, 8);
    tare_read_bytes(&reader, 8);
    size_t size = tare_read_le(&reader, 4) & 0xffff;
    size_t offset = tare_read_le(&reader, 4);
    self->pairs = tare_smb_part(&reader, self->whole, offset, size);
    tare_reader pairs = tare_reader_of(self->pairs);
    tare_reader value;
    for (uint32_t kind; (kind = next_pair(&pairs, &value)) != PAIR_END;) {
        if (kind == PAIR_TIME) {
            self->time = tare_read_le64(&value);
        } else if (kind == PAIR_FLAGS) {
            self->pair_flags = tare_read_le(&value, 4);
        }
        tare_reader_fail(&pairs, value.status);
    }
    if (reader.status == TARE_OK && (self->flags & NEEDED_FLAGS) != NEEDED_FLAGS) {
        return TARE_ERROR_UNSUPPORTED;
    }
    return reader.status || pairs.status ? TARE_ERROR_PROTOCOL : TARE_OK;
}

/* Section 2.2.2.7, with the server's pairs and a flag that the message has a MIC. */
static void write_blob(tare_writer *writer, const challenge *asked, const uint8_t nonce[8]) {
    tare_write_le64(writer, 0x0101);
    tare_write_le64(writer, asked->time);
    tare_write_bytes(writer, tare_slice_of(nonce, 8));
    tare_smb_write_zeros(writer, 4);
    tare_reader pairs = tare_reader_of(asked->pairs);
    tare_reader value;
    for (uint32_t kind; (kind = next_pair(&pairs, &value)) != PAIR_END;) {
        if (kind != PAIR_FLAGS) {
            tare_write_le(writer, kind | (uint32_t)value.rest.size << 16, 4);
            tare_write_bytes(writer, value.rest);
        }
    }
    tare_write_le(writer, PAIR_FLAGS | 4 << 16, 4);
    tare_write_le(writer, asked->pair_flags | FLAG_HAS_MIC, 4);
    tare_smb_write_zeros(writer, 8);
}

static void mac(tare_writer *writer, const uint8_t *key, const tare_slice *parts, size_t count,
                uint8_t *tag) {
    tare_hmac hmac;
    tare_hmac_start(&hmac, &tare_md5, tare_slice_of(key, KEY_SIZE));
    for (size_t i = 0; i < count; i++) {
        tare_hmac_add(&hmac, parts[i]);
    }
    tare_writer_fail(writer, tare_hmac_finish(&hmac, tag));
}

static void drop_scratch(tare_writer *writer, size_t mark) {
    tare_wipe(writer->data + mark, writer->size - mark);
    writer->size = mark;
}

/* NTOWFv2, section 3.3.2. The writer's free room is the scratch. */
static void derive_user_key(tare_writer *writer, const tare_smb_config *config, uint8_t *key) {
    size_t mark = writer->size;
    tare_smb_write_wide(writer, config->password, SMB_AS_IS);
    tare_slice text = tare_slice_after(tare_written(writer), mark);
    tare_writer_fail(writer, tare_hash_compute(&tare_md4, text, key));
    drop_scratch(writer, mark);
    tare_smb_write_wide(writer, config->user_name, SMB_CAPITALS);
    tare_smb_write_wide(writer, config->domain, SMB_AS_IS);
    text = tare_slice_after(tare_written(writer), mark);
    mac(writer, key, &text, 1, key);
    drop_scratch(writer, mark);
}

/* Points the field at what was written from `start` on, and returns the next start. */
static size_t close_field(tare_writer *message, size_t field, size_t start) {
    tare_smb_patch(message, field, message->size - start, 2);
    tare_smb_patch(message, field + 2, message->size - start, 2);
    tare_smb_patch(message, field + 4, start, 4);
    return message->size;
}

static void write_message(tare_writer *message, const tare_ntlm_login *login,
                          const challenge *asked, uint8_t *key) {
    derive_user_key(message, login->config, key);
    tare_write_bytes(message, TARE_TEXT("NTLMSSP\0\3\0\0\0"));
    tare_smb_write_zeros(message, 48);
    tare_write_le(message, asked->flags & OFFERED_FLAGS, 4);
    tare_write_bytes(message, TARE_TEXT(VERSION));
    tare_smb_write_zeros(message, KEY_SIZE);
    size_t start = message->size;
    tare_smb_write_wide(message, login->config->domain, SMB_AS_IS);
    start = close_field(message, AT_DOMAIN, start);
    tare_smb_write_wide(message, login->config->user_name, SMB_AS_IS);
    start = close_field(message, AT_USER, start);
    close_field(message, AT_HOST, start);
    tare_smb_write_zeros(message, 24);
    start = close_field(message, AT_LM, start);
    tare_smb_write_zeros(message, KEY_SIZE);
    write_blob(message, asked, login->nonce);
    close_field(message, AT_KEY, close_field(message, AT_NT, start));
    if (message->status == TARE_OK) {
        uint8_t *proof = message->data + start;
        tare_slice blob = tare_slice_after(tare_written(message), start + KEY_SIZE);
        mac(message, key, (tare_slice[]){asked->nonce, blob}, 2, proof);
        mac(message, key, (tare_slice[]){{proof, KEY_SIZE}}, 1, key);
        mac(message, key, (tare_slice[]){OFFER, asked->whole, tare_written(message)}, 3,
            message->data + AT_MIC);
    }
}

/* The mechListMIC: the first signature of section 3.4.4.2. */
static void sign_mechanisms(tare_writer *writer, const uint8_t *session_key) {
    uint8_t key[KEY_SIZE];
    uint8_t signature[4 + KEY_SIZE] = {1};
    size_t mark = writer->size;
    tare_write_bytes(writer, tare_slice_of(session_key, KEY_SIZE));
    tare_write_bytes(writer,
                     TARE_TEXT("session key to client-to-server signing key magic constant\0"));
    tare_writer_fail(
        writer, tare_hash_compute(&tare_md5, tare_slice_after(tare_written(writer), mark), key));
    drop_scratch(writer, mark);
    mac(writer, key, (tare_slice[]){TARE_TEXT("\0\0\0\0"), MECHANISMS}, 2, signature + 4);
    tare_wipe(key, sizeof key);
    tare_wipe(signature + 12, 8);
    write_tagged(writer, 3, tare_slice_of(signature, 16));
}

void tare_ntlm_write_answer(tare_writer *writer, const tare_ntlm_login *login,
                            uint8_t session_key[16]) {
    challenge asked = {.whole = unwrap(login->token), .time = login->time};
    tare_writer_fail(writer, read_challenge(&asked));
    size_t choice = tare_der_open(writer, TARE_DER_EXPLICIT + 1);
    size_t fields = tare_der_open(writer, TARE_DER_SEQUENCE);
    size_t response = tare_der_open(writer, TARE_DER_EXPLICIT + 2);
    size_t octets = tare_der_open(writer, TARE_DER_OCTET_STRING);
    if (writer->status != TARE_OK) {
        return;
    }
    tare_writer message =
        tare_writer_of(writer->data + writer->size, writer->capacity - writer->size);
    write_message(&message, login, &asked, session_key);
    tare_write_space(writer, message.size);
    tare_writer_fail(writer, message.status);
    tare_der_close(writer, octets);
    tare_der_close(writer, response);
    sign_mechanisms(writer, session_key);
    tare_der_close(writer, fields);
    tare_der_close(writer, choice);
}
