/* tare read for IEC 61850. */
#include "command.h"
#include "decode/mms_text.h"
#include "field.h"
#include "remote_url.h"
#include "url_options.h"

#include <stdio.h>
#include <string.h>
#include <tare/date.h>
#include <tare/encoding.h>
#include <tare/iso_transport.h>
#include <tare/mms_client.h>

enum { PDU_SIZE = 65000, SELECTOR_SIZE = 16, MOST_NAMES = 10000000 };

typedef struct session {
    field_job *job;
    remote_url url;
    tare_mms_client_config config;
    tare_mms_client *client;
    tare_mms_reply reply;
    tare_slice device, constraint;
    bool of_sets;
    char name[TARE_MMS_NAME_LIMIT + 1];
    uint8_t selectors[3][SELECTOR_SIZE];
} session;

static int fail(const session *self, const char *cause) {
    return complain(EXIT_FAILED, "%s:%u%.*s: %s", self->url.host, self->config.port,
                    (int)self->url.path.size, self->url.path.data, cause);
}

static tare_status ask(session *self, int what) {
    tare_status status =
        tare_mms_ask(self->client, what, self->device, tare_text(self->name), NULL);
    if (status == TARE_OK) {
        while ((status = tare_mms_result(self->client, &self->reply)) == TARE_AGAIN) {
            tare_loop_poll(self->job->network.loop, TARE_NEVER);
        }
    }
    return status;
}

static int explain(const session *self, tare_status status) {
    const tare_mms_reply *reply = &self->reply;
    const char *cause = mms_cause_name(reply->pdu, reply->cause);
    const char *code = mms_code_name(reply->pdu, reply->cause, reply->code);
    char refusal[120];
    snprintf(refusal, sizeof refusal, "%s error %u%s%s", cause ? cause : "unknown", reply->code,
             code ? ", " : "", code ? code : "");
    return fail(self, status == TARE_ERROR_REJECTED ? refusal
                      : status == TARE_ERROR_DENIED
                          ? "the server refused the association; see tsel, ssel and psel"
                      : status == TARE_ERROR_PROTOCOL
                          ? "the reply is not an MMS answer to the request"
                      : status == TARE_ERROR_LIMIT ? "the reply is larger than was agreed"
                                                   : tare_status_text(status));
}

static int list_names(session *self) {
    int what = !self->device.size ? TARE_MMS_ASK_DEVICES
               : self->of_sets    ? TARE_MMS_ASK_DATA_SETS
                                  : TARE_MMS_ASK_VARIABLES;
    for (size_t count = 0; count < MOST_NAMES;) {
        tare_status status = ask(self, what);
        if (status != TARE_OK) {
            return explain(self, status);
        }
        tare_slice last = {0};
        for (tare_reader names = tare_reader_of(self->reply.body); names.rest.size; count++) {
            last = tare_mms_read_element(&names).content;
            if (names.status != TARE_OK) {
                return explain(self, TARE_ERROR_PROTOCOL);
            }
            field_print_value(tare_value_text(last));
        }
        if (!self->reply.more || !last.size) {
            return EXIT_DONE;
        }
        if (last.size >= sizeof self->name || tare_slice_equal(last, tare_text(self->name))) {
            break;
        }
        snprintf(self->name, sizeof self->name, "%.*s", (int)last.size, last.data);
    }
    return fail(self, "the server's list of names does not move on, or does not end");
}

/* What is not a number, a truth or a text. */
static tare_slice as_text(const tare_mms_data *data) {
    static char buffer[2 * PDU_SIZE + 1024];
    tare_writer text = tare_writer_of(buffer, sizeof buffer);
    if (data->type == TARE_MMS_BITS) {
        return mms_bits_text(data);
    }
    if (data->type == TARE_MMS_UTC_TIME || data->type == TARE_MMS_BINARY_TIME) {
        tare_write_timestamp(&text, data->time);
    } else {
        tare_hex_encode(&text, data->bytes);
    }
    return tare_written(&text);
}

static void write_leaf(tare_json_writer *json, const tare_mms_data *data) {
    if (data->type == TARE_MMS_FAILURE) {
        tare_json_begin_object(json);
        tare_json_key(json, TARE_TEXT("error"));
        tare_json_string(json, tare_text(tare_mms_failure_text(data->value.as.integer)));
        tare_json_end(json);
    } else if (data->value.type) {
        tare_json_value(json, data->value);
    } else {
        tare_json_string(json, as_text(data));
    }
}

typedef struct level {
    tare_reader data;
    tare_reader type; /* A structure's components, or an array's one type. */
    bool named;
} level;

/* With a type, a structure is an object with the names of its components. */
static level open_level(tare_json_writer *json, const tare_mms_data *data, tare_reader type) {
    tare_reader fields = tare_mms_enter(&type, 0xa0U + data->type);
    bool is_array = data->type == TARE_MMS_ARRAY;
    tare_mms_enter(&fields, 0x80);
    tare_mms_enter(&fields, 0x81);
    level inner = {tare_reader_of(data->bytes), tare_mms_enter(&fields, is_array ? 0xa2 : 0xa1),
                   false};
    inner.named = !is_array && inner.type.rest.size;
    (inner.named ? tare_json_begin_object : tare_json_begin_array)(json);
    return inner;
}

/* Returns whether it was well formed. */
static bool write_nested(tare_json_writer *json, const tare_mms_data *whole, tare_slice type) {
    level levels[MMS_DEEPEST] = {open_level(json, whole, tare_reader_of(type))};
    for (size_t depth = 1; depth;) {
        level *at = &levels[depth - 1];
        tare_reader member_type = at->type;
        tare_mms_data data;
        if (!at->data.rest.size) {
            tare_json_end(json);
            depth--;
            continue;
        }
        if (at->named) {
            tare_reader component = tare_mms_enter(&at->type, 0x30);
            tare_json_key(json, tare_mms_enter(&component, 0x80).rest);
            member_type = tare_mms_enter(&component, 0xa1);
        }
        tare_mms_read_data(&at->data, &data);
        bool nests = data.type == TARE_MMS_ARRAY || data.type == TARE_MMS_STRUCTURE;
        if (at->data.status != TARE_OK || (nests && depth == MMS_DEEPEST)) {
            return false;
        }
        if (nests) {
            levels[depth++] = open_level(json, &data, member_type);
        } else {
            write_leaf(json, &data);
        }
    }
    return true;
}

static int print_nested(session *self, const tare_mms_data *data, tare_slice type) {
    static char buffer[64 * PDU_SIZE];
    tare_writer text = tare_writer_of(buffer, sizeof buffer);
    tare_json_writer json = tare_json_writer_of(&text);
    if (!write_nested(&json, data, type) || text.status != TARE_OK) {
        return explain(self, TARE_ERROR_PROTOCOL);
    }
    printf("%.*s\n", (int)text.size, buffer);
    return EXIT_DONE;
}

static int read_values(session *self) {
    static uint8_t kept[PDU_SIZE + 1024];
    tare_status status = ask(self, self->of_sets ? TARE_MMS_ASK_DATA_SET : TARE_MMS_ASK_VALUE);
    tare_writer copy = tare_writer_of(kept, sizeof kept);
    int exit_status = status == TARE_OK ? EXIT_DONE : explain(self, status);
    tare_write_bytes(&copy, self->reply.body);
    tare_reader results = tare_reader_of(tare_written(&copy));
    for (bool awaited = !self->of_sets; !exit_status && (awaited || results.rest.size);
         awaited = false) {
        tare_mms_data data;
        tare_mms_read_data(&results, &data);
        if (results.status != TARE_OK) {
            exit_status = explain(self, TARE_ERROR_PROTOCOL);
        } else if (data.type == TARE_MMS_FAILURE) {
            exit_status = fail(self, tare_mms_failure_text(data.value.as.integer));
        } else if (data.type == TARE_MMS_ARRAY || data.type == TARE_MMS_STRUCTURE) {
            bool typed = awaited && ask(self, TARE_MMS_ASK_TYPE) == TARE_OK;
            exit_status = print_nested(self, &data, typed ? self->reply.body : TARE_TEXT(""));
        } else {
            field_print_value(data.value.type ? data.value : tare_value_text(as_text(&data)));
        }
    }
    return exit_status;
}

static void take_option(url_option *given, void *user) {
    session *self = user;
    tare_slice *selectors[] = {&self->config.transport_selector, &self->config.session_selector,
                               &self->config.presentation_selector};
    if (url_option_is(given, "fc")) {
        self->constraint = given->value;
        given->wanted = given->value.size == 2 ? NULL : "two letters, such as ST or MX";
    } else if (url_option_is(given, "set")) {
        self->of_sets = !given->value.size || url_option_switch(given);
    } else {
        size_t layer = url_option_is(given, "tsel") ? 0 : url_option_is(given, "ssel") ? 1 : 2;
        tare_writer bytes = tare_writer_of(self->selectors[layer], SELECTOR_SIZE);
        tare_hex_decode(&bytes, given->value);
        *selectors[layer] = tare_written(&bytes);
        given->wanted = bytes.size && !bytes.status ? NULL : "1 to 16 bytes in hex, such as 0001";
    }
}

/* Dots stand for dollar signs, which a shell would take. */
static const char *read_name(session *self, tare_slice path) {
    tare_writer name = tare_writer_of(self->name, TARE_MMS_NAME_LIMIT);
    self->device = tare_slice_split(&path, '/');
    tare_slice constraint = self->constraint;
    for (size_t i = 0; i <= path.size && path.size; i++) {
        bool parts = i == path.size || path.data[i] == '.' || path.data[i] == '$';
        if (parts && constraint.size) {
            tare_write_u8(&name, '$');
            tare_write_u8(&name, constraint.data[0] & 0xdf);
            tare_write_u8(&name, constraint.data[1] & 0xdf);
            constraint.size = 0;
        }
        if (i < path.size) {
            tare_write_u8(&name, parts ? '$' : path.data[i]);
        }
    }
    return name.status != TARE_OK || self->device.size > TARE_MMS_NAME_LIMIT
               ? "has a name of more than 64 characters"
           : strlen(self->name) != name.size || (path.size && !self->device.size)
               ? "is not mms://HOST/DEVICE/NAME"
               : NULL;
}

static int run(field_job *job) {
    session self = {.job = job};
    const char *wrong = remote_url_read(&self.url, job->url, NULL);
    if (wrong ||
        (wrong = url_options_read(self.url.query, "fc,set,tsel,ssel,psel", take_option, &self)) ||
        (wrong = read_name(&self, tare_slice_after(self.url.path, 1))) ||
        (wrong = job->values ? "cannot be written: the MMS client only reads" : NULL)) {
        return complain(EXIT_USAGE, "\"%s\" %s", job->url, wrong);
    }
    if (self.url.user.size || self.url.password.size) {
        return complain(EXIT_USAGE, "the MMS client has no login, so its URL takes no user");
    }
    if (!reach_start(&job->network)) {
        return EXIT_USAGE;
    }
    self.config.host = tare_text(self.url.host);
    self.config.port = self.url.port ? self.url.port : TARE_ISO_PORT;
    self.config.timeout_ms = (uint32_t)job->network.timeout_s * 1000;
    self.config.pdu_size = PDU_SIZE;
    self.config.dialer.resolver = job->network.dialer.resolver;
    tare_status status =
        tare_mms_client_start(job->network.loop, &self.config, &job->network.memory, &self.client);
    if (status != TARE_OK) {
        return explain(&self, status);
    }
    int exit_status = *self.name ? read_values(&self) : list_names(&self);
    fflush(stdout);
    ask(&self, TARE_MMS_ASK_RELEASE);
    tare_mms_client_stop(self.client);
    return exit_status;
}

const field_scheme mms_scheme = {
    "mms",
    "  mms://HOST[:PORT]/DEVICE/NAME[?KEY=VALUE&...]   IEC 61850; read only\n\n"
    "NAME is such as MMXU1.MX.TotW.mag.f, with dots or dollar signs. A structure is printed as "
    "JSON.\n"
    "With no NAME the device's variables are listed, and with no DEVICE the devices. The keys:\n"
    "  fc=FC               The functional constraint, for a NAME such as MMXU1.TotW\n"
    "  set=on              NAME is a data set, such as LLN0.Events; or list the data sets\n"
    "  tsel=HEX, ssel=HEX, psel=HEX   The server's selectors; default 0001, 0001 and 00000001\n",
    run};
