/* An SMB server in memory, for benchmarks, unit tests and fuzzing. It signs as 2.1 or 3.1.1, knows
 * the user "a" with no password, and has one file, whose byte i is i modulo 251. */
#ifndef SMB_PEER_H
#define SMB_PEER_H

#include "memory_port.h"
#include <tare/legacy_crypto.h>
#include <tare/smb.h>
#include <tare/writer.h>

typedef struct smb_peer {
    memory_port port;
    tare_task user;
    tare_smb_client *client;
    tare_time now;
    uint16_t dialect;
    uint32_t file_size, moved, replies, entries;
    bool wrong;   /* A byte that was moved was not the file's. */
    bool replays; /* Answers from the tape of the last transfer, which costs next to nothing. */
    /* Optional: changes a reply before it is signed, and its frame afterwards. */
    void (*edit)(struct smb_peer *self, tare_writer *reply);
    void (*deliver)(struct smb_peer *self, tare_writer *frame);
    size_t heard, taped;
    tare_writer listing;
    uint8_t transcript[64], key[32], request[4400], tape[24000], lines[512];
    uint8_t bytes[TARE_SMB_SIZE(0)];
} smb_peer;

static inline uint32_t smb_peer_field(const uint8_t *at, size_t width) {
    uint32_t value = 0;
    while (width--) {
        value = value << 8 | at[width];
    }
    return value;
}

static inline void smb_peer_put(tare_writer *reply, size_t at, uint32_t value, size_t width) {
    tare_writer field = tare_writer_of(reply->data + at, width);
    tare_write_le(&field, value, width);
    reply->size = at + width > reply->size ? at + width : reply->size;
}

static inline void smb_peer_record(smb_peer *self, tare_slice message) {
    tare_hash hash;
    tare_hash_start(&hash, &tare_sha512);
    tare_hash_add(&hash, tare_slice_of(self->transcript, 64));
    tare_hash_add(&hash, message);
    self->wrong |= tare_hash_finish(&hash, self->transcript) != TARE_OK;
}

static inline void smb_peer_log_in(smb_peer *self, const uint8_t *token) {
    while (memcmp(token, "NTLMSSP", 8) != 0) {
        token++;
    }
    tare_slice key = tare_slice_of(self->key, 16);
    tare_slice proof = tare_slice_of(token + smb_peer_field(token + 24, 4), 16);
    uint8_t label[87] = "\0\0\0\1SMBSigningKey";
    memcpy(label + 19, self->transcript, 64);
    label[86] = 128;
    self->wrong |= tare_hash_compute(&tare_md4, TARE_TEXT(""), self->key) ||
                   tare_hmac_compute(&tare_md5, key, TARE_TEXT("A\0"), self->key) ||
                   tare_hmac_compute(&tare_md5, key, proof, self->key) ||
                   (self->dialect == 0x311 &&
                    tare_hmac_compute(&tare_sha256, key, tare_slice_of(label, 87), self->key));
}

static inline void smb_peer_sign(smb_peer *self, tare_writer *reply) {
    tare_slice key = tare_slice_of(self->key, 16);
    uint8_t tag[32] = {0};
    tare_aes aes;
    tare_cmac cmac;
    memset(reply->data + 48, 0, 16);
    if (self->dialect != 0x311) {
        self->wrong |= tare_hmac_compute(&tare_sha256, key, tare_written(reply), tag) != TARE_OK;
    } else if (tare_aes_init(&aes, key) == TARE_OK) {
        tare_cmac_start(&cmac, &aes);
        tare_cmac_add(&cmac, tare_written(reply));
        tare_cmac_finish(&cmac, tag);
    }
    memcpy(reply->data + 48, tag, 16);
}

static inline void smb_peer_answer_session(smb_peer *self, tare_writer *reply, uint32_t command) {
    if (command == 0) {
        smb_peer_put(reply, 68, self->dialect | 1U << 16, 4);
        for (size_t at = 92; at <= 100; at += 4) {
            smb_peer_put(reply, at, 65536, 4);
        }
        smb_peer_put(reply, 124, 128, 4);
        tare_write_bytes(reply, TARE_TEXT("\1\0\6\0\0\0\0\0\1\0\0\0\1\0"));
    } else if (command == 1 && self->replies == 1) {
        smb_peer_put(reply, 8, 0xc0000016, 4);
        smb_peer_put(reply, 68, 72 | 72U << 16, 4);
        tare_write_bytes(reply, TARE_TEXT("\xa1\x46\x30\x44\xa2\x42\4\x40NTLMSSP\0\2\0\0\0"
                                          "\0\0\0\0\0\0\0\0\x15\x82\x88\x22nonce678\0\0\0\0\0\0\0\0"
                                          "\x10\0\x10\0\x30\0\0\0\7\0\x08\0time5678\0\0\0\0"));
    } else if (command == 1) {
        smb_peer_log_in(self, self->request + 4 + 88);
    } else if (command == 3) {
        smb_peer_put(reply, 66, 1, 1);
    } else {
        smb_peer_put(reply, 96, 112, 4);
        smb_peer_put(reply, 100, 24, 4);
        smb_peer_put(reply, 134, self->dialect, 2);
    }
}

static inline void smb_peer_answer_file(smb_peer *self, tare_writer *reply, uint32_t command) {
    const uint8_t *request = self->request + 4;
    uint32_t size = smb_peer_field(request + 68, 4);
    uint32_t offset = smb_peer_field(request + 72, 4);
    if (command == 5) {
        smb_peer_put(reply, 112, self->file_size, 4);
    } else if (command == 8) {
        smb_peer_put(reply, 66, 80, 1);
        smb_peer_put(reply, 68, size, 4);
        for (uint32_t i = 0; i < size; i++) {
            tare_write_u8(reply, (uint8_t)((offset + i) % 251));
        }
    } else if (command == 9) {
        smb_peer_put(reply, 68, size, 4);
        for (uint32_t i = 0; i < size; i++, self->moved++) {
            self->wrong |= request[112 + i] != (offset + i) % 251;
        }
    } else if (command == 14 && !self->entries) {
        smb_peer_put(reply, 8, 0x80000006, 4);
    } else if (command == 14) {
        self->entries--;
        smb_peer_put(reply, 66, 72, 2);
        smb_peer_put(reply, 68, 74, 4);
        smb_peer_put(reply, 112, 5, 4);
        smb_peer_put(reply, 132, 10, 4);
        tare_write_bytes(reply, TARE_TEXT("a\0\n\0\x34\xd8\x1e\xdd\x00\xd8"));
    }
}

static inline void smb_peer_answer(smb_peer *self, tare_writer *frame) {
    static const uint8_t sizes[15] = {65, 9, 0, 16, 0, 89, 60, 4, 17, 17, 0, 49, 0, 0, 9};
    tare_slice request = tare_slice_of(self->request + 4, self->heard - 4);
    uint32_t command = request.data[12];
    tare_writer reply = tare_writer_of(frame->data + 4, frame->capacity - 4);
    memset(reply.data, 0, 256);
    tare_write_bytes(&reply, tare_slice_first(request, 48));
    smb_peer_put(&reply, 16, self->replies < 2 ? 1 : 9, 4);
    smb_peer_put(&reply, 64, sizes[command], 2);
    reply.size = 64 + (sizes[command] & 0xfeU);
    if (self->replies <= 2) {
        smb_peer_record(self, request);
    }
    if (command <= 3 || command == 11) {
        smb_peer_answer_session(self, &reply, command);
    } else {
        smb_peer_answer_file(self, &reply, command);
    }
    if (self->edit) {
        self->edit(self, &reply);
    }
    if (self->replies < 2) {
        smb_peer_record(self, tare_written(&reply));
    } else {
        smb_peer_sign(self, &reply);
    }
    tare_write_be(frame, (uint32_t)reply.size, 4);
    frame->size += reply.size;
    if (self->deliver) {
        self->deliver(self, frame);
    }
}

static inline size_t smb_peer_frame_size(const uint8_t *frame) {
    return 4 + ((size_t)frame[2] << 8 | frame[3]);
}

static inline tare_status smb_peer_reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    smb_peer *self = TARE_CONTAINER(stream, smb_peer, port.stream);
    *space = tare_span_of(self->request + self->heard, sizeof self->request - self->heard);
    return minimum <= space->size ? TARE_OK : TARE_ERROR_SPACE;
}

static inline void smb_peer_commit(tare_stream *stream, size_t size) {
    smb_peer *self = TARE_CONTAINER(stream, smb_peer, port.stream);
    self->heard += size;
    if (self->heard < 4 || self->heard < smb_peer_frame_size(self->request)) {
        return;
    }
    self->taped = self->taped + 5000 > sizeof self->tape ? 0 : self->taped;
    tare_writer frame = tare_writer_of(self->tape + self->taped, 5000);
    if (self->replays) {
        frame.size = smb_peer_frame_size(frame.data);
    } else {
        smb_peer_answer(self, &frame);
    }
    self->port.unread = tare_written(&frame);
    self->taped += frame.size;
    self->replies++;
    self->heard = 0;
}

static inline tare_status smb_peer_connect(tare_loop *loop, const tare_address *address,
                                           tare_task *owner, tare_stream **stream) {
    static const tare_stream_operations operations = {
        memory_peek, memory_consume, smb_peer_reserve, smb_peer_commit, NULL, memory_close, NULL};
    tare_status status = memory_connect(loop, address, owner, stream);
    (*stream)->operations = &operations;
    return status;
}

static inline tare_time smb_peer_now(tare_loop *loop) {
    return TARE_CONTAINER(loop, smb_peer, port.loop)->now += TARE_MILLISECONDS(100);
}

static inline void smb_peer_rest(tare_task *task) {
    (void)task;
}

static inline tare_status smb_peer_start(smb_peer *self, uint16_t dialect, uint32_t file_size) {
    static const tare_port port = {.now = smb_peer_now,
                                   .wait = memory_wait,
                                   .entropy = memory_entropy,
                                   .connect = smb_peer_connect};
    memset(self, 0, sizeof *self);
    self->dialect = dialect;
    self->file_size = file_size;
    tare_loop_init(&self->port.loop, &port, 4096);
    tare_task_init(&self->user, &self->port.loop.scheduler, smb_peer_rest);
    tare_memory memory = TARE_MEMORY(self->bytes);
    tare_smb_config config = {.host = TARE_TEXT("localhost"),
                              .share = TARE_TEXT("s"),
                              .user_name = TARE_TEXT("a"),
                              .list_limit = 9};
    return tare_smb_start(&self->port.loop, &config, &memory, &self->client);
}

static inline void smb_peer_take(smb_peer *self, const tare_smb_request *request,
                                 tare_slice input) {
    if (request->action == TARE_SMB_LIST) {
        tare_write_bytes(&self->listing, input);
    }
    for (size_t i = 0; i < input.size && !self->replays && request->action == TARE_SMB_READ; i++) {
        self->wrong |= input.data[i] != (request->offset + self->moved + i) % 251;
    }
    self->moved += (uint32_t)input.size;
}

/* Runs a transfer to its result. A write sends `file_size` bytes. */
static inline tare_status smb_peer_transfer(smb_peer *self, tare_smb_request request) {
    tare_stream *stream;
    tare_slice input;
    tare_span space;
    self->heard = self->taped = self->replies = self->moved = 0;
    self->port.unread = TARE_TEXT("");
    self->listing = tare_writer_of(self->lines, sizeof self->lines);
    memset(self->transcript, 0, sizeof self->transcript);
    request.path = TARE_TEXT("f");
    tare_status status = tare_smb_open(self->client, &request, &self->user, &stream);
    if (status != TARE_OK) {
        return status;
    }
    for (uint32_t sent = 0; status < TARE_END && self->replies < 40;) {
        memory_turn(&self->port, 1);
        while (tare_stream_reserve(stream, 1, &space) == TARE_OK) {
            space.data[0] = (uint8_t)(sent % 251);
            tare_stream_commit(stream, sent < self->file_size);
            if (sent++ == self->file_size) {
                tare_stream_finish(stream);
            }
        }
        if ((status = tare_stream_peek(stream, &input)) == TARE_OK) {
            smb_peer_take(self, &request, input);
            tare_stream_consume(stream, input.size);
        }
    }
    tare_stream_close(stream);
    return status;
}

#endif
