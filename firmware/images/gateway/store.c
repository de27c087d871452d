/* What the board keeps: its identity, the password's hash, and its settings. */
#include "board_gateway.h"

#include <string.h>
#include <tare/encoding.h>
#include <tare/x509_files.h>

#define SETTINGS "setting/"
#define SETTING_NAMES "modbus.device,modbus.port,mqtt.url,mqtt.topic,mqtt.ca,ssh.keys,update.key"
#define DAY 86400
#define LIFETIME (824 * DAY)

#define AWAIT(self, status, call)               \
    while (((status) = (call)) == TARE_AGAIN) { \
        tare_loop_poll((self)->loop, 0);        \
    }

static tare_slice load(board_gateway *self, tare_slice key, tare_span room) {
    tare_status status;
    tare_slice value;
    AWAIT(self, status, tare_kv_get(self->kv, key, &value, NULL))
    require(status == TARE_ERROR_NOT_FOUND ? TARE_OK : status);
    tare_writer copy = tare_writer_of(room.data, room.size);
    if (status == TARE_OK) {
        tare_write_bytes(&copy, value);
    }
    return tare_written(&copy);
}

static void save(board_gateway *self, tare_slice key, tare_slice value) {
    tare_status status;
    tare_wal *wal = tare_kv_wal(self->kv);
    AWAIT(self, status, tare_kv_put(self->kv, key, value, NULL))
    require(status);
    AWAIT(self, status, tare_wal_sync(wal, tare_wal_accepted(wal), NULL))
    require(status);
}

static tare_slice setting_key(uint8_t bytes[32], tare_slice name) {
    tare_writer key = tare_writer_of(bytes, 32);
    tare_write_text(&key, SETTINGS);
    tare_write_bytes(&key, name);
    return tare_written(&key);
}

tare_slice gateway_setting(board_gateway *self, const char *name, tare_span room) {
    uint8_t bytes[32];
    tare_slice key = setting_key(bytes, tare_text(name)), value = load(self, key, room);
    if (value.size == 0 && tare_kv_get(self->kv, key, NULL, NULL) == TARE_OK) {
        gateway_refuse_setting(name);
    }
    return value;
}

void gateway_refuse_setting(const char *name) {
    board_print(name);
    board_print(" is not valid, and is not used\n");
}

typedef struct change {
    tare_waiter waiter;
    tare_wal_position position;
} change;

static tare_status store_setting(const tare_http_event *event, tare_kv *kv, change *state) {
    uint8_t bytes[32];
    tare_slice name = tare_http_parameter(event, "name"), known = TARE_TEXT(SETTING_NAMES);
    while (!tare_slice_equal(tare_slice_split(&known, ','), name)) {
        if (known.size == 0) {
            return TARE_ERROR_NOT_FOUND;
        }
    }
    tare_kv_change entry = {setting_key(bytes, name), {0}, false};
    tare_status status = tare_http_read_body(event->exchange, &entry.value);
    entry.deletes = entry.value.size == 0;
    status = status == TARE_OK ? tare_kv_apply(kv, &entry, 1, &state->waiter) : status;
    state->position = status == TARE_OK ? tare_wal_accepted(tare_kv_wal(kv)) : 0;
    return status;
}

tare_status gateway_change_setting(const tare_http_event *event, void *gateway) {
    tare_kv *kv = ((board_gateway *)gateway)->kv;
    change *state = tare_http_state(event, event->type == TARE_HTTP_DONE ? 0 : sizeof *state);
    if (event->type == TARE_HTTP_DONE || !state) {
        if (state) {
            tare_waiter_cancel(&state->waiter);
        }
        return event->type == TARE_HTTP_DONE ? TARE_OK : TARE_ERROR_EXHAUSTED;
    }
    state->waiter.task = event->body->owner;
    tare_status status = state->position ? TARE_OK : store_setting(event, kv, state);
    status = status == TARE_OK ? tare_wal_sync(tare_kv_wal(kv), state->position, &state->waiter)
                               : status;
    return status == TARE_OK
               ? tare_http_reply_borrowed(event->exchange, 200, "text/plain",
                                          TARE_TEXT("stored; it counts from the next start\n"))
               : status;
}

static bool has_expired(tare_slice der, int64_t now) {
    tare_certificate own;
    return tare_certificate_next(&der, &own) != TARE_OK || own.not_after < now + 30 * DAY;
}

/* `scratch` is memory that nothing has taken yet. The console shows the certificate, so that a
 * client can trust exactly this one. */
static void find_identity(board_gateway *self, uint8_t *scratch) {
    static tare_p256_key key;
    static uint8_t certificate[512];
    tare_span secret = tare_span_of(scratch, TARE_P256_PRIVATE_KEY_SIZE);
    if (load(self, TARE_TEXT("tls.key"), secret).size == 0) {
        require(tare_p256_generate(tare_loop_random(self->loop), scratch));
        save(self, TARE_TEXT("tls.key"), tare_slice_of(scratch, secret.size));
    }
    require(tare_p256_compact_key_init(&key, scratch));
    tare_wipe(scratch, secret.size);
    int64_t now;
    require(tare_loop_wall_clock(self->loop, &now));
    now /= 1000000;
    tare_slice der =
        load(self, TARE_TEXT("tls.certificate"), tare_span_of(certificate, sizeof certificate));
    if (has_expired(der, now)) {
        tare_writer made = tare_writer_of(certificate, sizeof certificate);
        tare_x509_write_self_signed(
            &made, &(tare_certificate_plan){
                       "Tare gateway", "localhost,127.0.0.1,10.0.2.15", now - DAY, now + LIFETIME,
                       &key.key, &tare_sha256_compact, scratch, tare_loop_random(self->loop)});
        require(made.status);
        save(self, TARE_TEXT("tls.certificate"), der = tare_written(&made));
    }
    tare_writer pem = tare_writer_of(scratch, 2 * sizeof certificate);
    tare_x509_write_pem(&pem, "CERTIFICATE", der);
    tare_write_u8(&pem, 0);
    board_print((const char *)scratch);
    self->identity = (tare_tls_identity){der, &key.key};
}

/* With 96 random bits, the password needs no stretching. */
static void find_password(board_gateway *self, void *scratch) {
    tare_span hash = tare_span_of(self->password_hash, sizeof self->password_hash - 1);
    if (load(self, TARE_TEXT("password"), hash).size) {
        return;
    }
    struct {
        tare_password_job job;
        uint8_t bits[12], text[25];
    } *made = scratch;
    tare_writer text = tare_writer_of(made->text, sizeof made->text);
    require(tare_random_fill(tare_loop_random(self->loop), made->bits, sizeof made->bits));
    tare_hex_encode(&text, tare_slice_of(made->bits, sizeof made->bits));
    require(
        tare_password_start(&made->job, tare_loop_random(self->loop), tare_written(&text), 1000));
    require(tare_job_finish(&made->job.job));
    tare_write_u8(&text, 0);
    board_print("user: admin\npassword: ");
    board_print((const char *)made->text);
    board_print("\n  It is shown only this once.\n");
    memcpy(self->password_hash, made->job.text, sizeof self->password_hash);
    tare_wipe(made, sizeof *made);
    save(self, TARE_TEXT("password"), tare_text(self->password_hash));
}

void gateway_start_store(board_gateway *self, tare_block *device) {
    size_t used = self->memory.used;
    require(tare_kv_start(
        self->loop,
        &(tare_kv_config){{.device = device, .record_limit = STORE_RECORD_LIMIT, .write_size = 256},
                          STORE_KEYS},
        &self->memory, &self->kv));
    gateway_note(self, "store", used);
    find_identity(self, self->memory.data + self->memory.used);
    find_password(self, self->memory.data + self->memory.used);
}
