/* tare read and tare write for EtherNet/IP. */
#include "command.h"
#include "field.h"
#include "remote_url.h"
#include "url_options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/encoding.h>
#include <tare/enip_client.h>
#include <tare/reader.h>
#include <tare/value.h>

#define MOST_TYPES 128
#define BACKPLANE 1

/* The first are those of points. */
enum { HEX = 0, SHORT_STRING = TARE_TYPE_TEXT, STRING, U8, I8, TYPES };
static const char *const type_names[TYPES] = {
    "hex",      "bool",      "u16,uint,word",     "i16,int", "u32,udint,dword", "i32,dint",
    "f32,real", "f64,lreal", "text,short_string", "string",  "u8,usint,byte",   "i8,sint"};
/* For a text, that of its length. */
static const uint8_t widths[TYPES] = {0, 1, 2, 2, 4, 4, 4, 8, 1, 2, 1, 1};

typedef struct target {
    remote_url url;
    tare_cip_request request;
    bool identifies, has_service;
    uint8_t types[MOST_TYPES], route[2], data[TARE_CIP_MESSAGE_LIMIT];
    uint32_t type_count, offset, count, timeout_ms;
} target;

/* Manuals give these numbers in hex as often as in decimal. */
static bool read_number(tare_slice text, uint32_t maximum, uint32_t *number) {
    char digits[16];
    char *end;
    snprintf(digits, sizeof digits, "%.*s", (int)text.size,
             text.size ? (const char *)text.data : "");
    bool is_hex = digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x';
    unsigned long long value = strtoull(digits, &end, is_hex ? 16 : 10);
    *number = (uint32_t)value;
    return isdigit((unsigned char)digits[0]) && (size_t)(end - digits) == text.size &&
           value <= maximum;
}

static void take_option(url_option *given, void *user) {
    target *self = user;
    uint32_t number;
    if (url_option_is(given, "type")) {
        tare_slice rest = given->value;
        do {
            given->value = tare_slice_split(&rest, ',');
            self->types[self->type_count++] =
                url_option_word(given, type_names, TYPES,
                                "bool, u8, i8, u16, i16, u32, i32, f32, f64, text, string or hex");
        } while (rest.size && self->type_count < MOST_TYPES);
        given->wanted = rest.size ? "a list of at most 128" : given->wanted;
    } else if (url_option_is(given, "service")) {
        self->has_service = read_number(given->value, 0x7f, &number);
        self->request.service = (uint8_t)number;
        given->wanted = self->has_service ? NULL : "a number up to 0x7f";
    } else if (url_option_is(given, "slot")) {
        self->route[0] = BACKPLANE;
        self->route[1] = (uint8_t)url_option_number(given, 0, UINT8_MAX);
    } else if (url_option_is(given, "offset")) {
        self->offset = url_option_number(given, 0, TARE_CIP_MESSAGE_LIMIT);
    } else if (url_option_is(given, "count")) {
        self->count = url_option_number(given, 1, TARE_CIP_MESSAGE_LIMIT);
    } else {
        self->timeout_ms = url_option_number(given, 1, 3600000);
    }
}

static const char *read_target(target *self, const char *text, bool writes) {
    const char *wrong = remote_url_read(&self->url, text, NULL);
    if (wrong ||
        (wrong = url_options_read(self->url.query, "type,count,offset,slot,service,timeout_ms",
                                  take_option, self))) {
        return wrong;
    }
    tare_slice path = tare_slice_after(self->url.path, 1);
    uint32_t class_id = TARE_CIP_IDENTITY;
    uint32_t attribute = 0;
    self->request.instance = 1;
    self->identifies = tare_slice_equal_caseless(path, TARE_TEXT("identity"));
    if (!self->identifies &&
        (!read_number(tare_slice_split(&path, '/'), UINT16_MAX, &class_id) ||
         !read_number(tare_slice_split(&path, '/'), UINT32_MAX, &self->request.instance) ||
         (path.size && (!read_number(path, UINT16_MAX, &attribute) || !attribute)))) {
        return "does not end with /CLASS/INSTANCE/ATTRIBUTE, as in /4/100/3, or with /identity";
    }
    self->request.class_id = (uint16_t)class_id;
    self->request.attribute = (uint16_t)attribute;
    self->type_count += !self->type_count;
    if (!self->has_service) {
        self->request.service = writes ? TARE_CIP_SET : attribute ? TARE_CIP_GET : TARE_CIP_GET_ALL;
    }
    return self->url.user.size            ? "has a user, and EtherNet/IP has no login"
           : !writes && self->has_service ? "names a service, which is for tare write"
           : writes && self->offset       ? "has an offset, but an attribute is written whole"
           : writes && !attribute && !self->has_service ? "names no attribute to write"
                                                        : NULL;
}

static bool add_value(int type, tare_slice text, tare_writer *data) {
    tare_value value;
    uint64_t bits;
    if (type == HEX) {
        tare_hex_decode(data, text);
        return data->status == TARE_OK || data->status == TARE_ERROR_SPACE;
    }
    if (type == SHORT_STRING || type == STRING) {
        tare_write_le(data, (uint32_t)text.size, widths[type]);
        tare_write_bytes(data, text);
        return data->status != TARE_ERROR_RANGE;
    }
    if (tare_value_parse(text, type >= U8 ? TARE_TYPE_I16 : type, &value) != TARE_OK ||
        (type >= U8 && (uint64_t)(value.as.integer + (type == I8 ? 128 : 0)) > UINT8_MAX)) {
        return false;
    }
    memcpy(&bits, &value.as, sizeof bits);
    if (type == TARE_TYPE_F32) {
        uint32_t narrow;
        memcpy(&narrow, &value.as, sizeof narrow);
        bits = narrow;
    }
    for (size_t i = 0; i < widths[type]; i++) {
        tare_write_u8(data, (uint8_t)(bits >> 8 * i));
    }
    return true;
}

static bool prepare_write(target *self, char **words) {
    tare_writer data = tare_writer_of(self->data, sizeof self->data);
    uint32_t count = 0;
    for (; words[count]; count++) {
        int type = self->types[count % self->type_count];
        if (!add_value(type, tare_text(words[count]), &data)) {
            return !complain(EXIT_USAGE, "\"%s\" does not fit the type %.*s%s", words[count],
                             (int)strcspn(type_names[type], ","), type_names[type],
                             type == HEX ? "; name another in the URL, as in ?type=u16" : "");
        }
    }
    if (self->count ? count != self->count : count % self->type_count) {
        return !complain(EXIT_USAGE, "the URL calls for %u values, but there are %u",
                         self->count ? self->count : self->type_count, count);
    }
    self->request.data = tare_written(&data);
    uint8_t bytes[TARE_CIP_MESSAGE_LIMIT];
    tare_writer message = tare_writer_of(bytes, sizeof bytes);
    tare_cip_write_request(&message, &self->request);
    return (data.status == TARE_OK && message.status == TARE_OK) ||
           !complain(EXIT_USAGE, "that is too much for one message of 504 bytes");
}

static tare_value read_value(int type, tare_reader *data) {
    if (type == HEX || type == SHORT_STRING || type == STRING) {
        return tare_value_text(tare_read_bytes(
            data, type == HEX ? data->rest.size : tare_read_le(data, widths[type])));
    }
    uint64_t bits = type == TARE_TYPE_F64 ? tare_read_le64(data) : tare_read_le(data, widths[type]);
    uint32_t narrow = (uint32_t)bits;
    tare_value value = {.type = (uint8_t)type};
    if (type == TARE_TYPE_F64) {
        memcpy(&value.as.f64, &bits, sizeof bits);
    } else if (type == TARE_TYPE_F32) {
        memcpy(&value.as.f32, &narrow, sizeof narrow);
    } else {
        bool is_signed = type == I8 || type == TARE_TYPE_I16 || type == TARE_TYPE_I32;
        int64_t sign = is_signed ? narrow & 1U << (8 * widths[type] - 1) : 0;
        value = tare_value_integer(type == TARE_TYPE_BOOL ? narrow != 0 : narrow - 2 * sign);
    }
    return value;
}

static void print_hex(tare_slice bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        printf("%02x", bytes.data[i]);
    }
    putchar('\n');
}

/* Returns whether the bytes hold all the values. */
static bool walk_values(const target *self, tare_slice bytes, bool prints) {
    tare_reader data = tare_reader_of(bytes);
    tare_read_bytes(&data, self->offset);
    for (uint32_t i = 0;
         self->count ? i < self->count : data.rest.size || i % self->type_count || !i; i++) {
        int type = self->types[i % self->type_count];
        if (type == HEX && self->count > 1 && !data.rest.size) {
            return false; /* One value in hex is all that is left. */
        }
        tare_value value = read_value(type, &data);
        if (prints) {
            type == HEX ? print_hex(value.as.text) : field_print_value(value);
        }
    }
    return data.status == TARE_OK;
}

static const char *print_identity(tare_slice bytes) {
    tare_enip_identity identity;
    if (tare_enip_parse_identity(bytes, &identity) != TARE_OK) {
        return "the reply is too short for an identity";
    }
    printf("vendor: %u\ndevice_type: %u\nproduct_code: %u\nrevision: %u.%u\nstatus: 0x%04x\n"
           "serial: 0x%08x\nname: ",
           identity.vendor, identity.device_type, identity.product_code, identity.major,
           identity.minor, identity.status, identity.serial);
    field_print_value(tare_value_text(identity.name));
    return NULL;
}

static const char *explain(tare_status status, const tare_cip_reply *reply) {
    static char cause[120];
    if (status != TARE_ERROR_REJECTED) {
        return status == TARE_ERROR_PROTOCOL
                   ? "the reply is not an EtherNet/IP answer to the request"
                   : tare_status_text(status);
    }
    if (!reply->status) {
        snprintf(cause, sizeof cause, "encapsulation status 0x%02x", reply->extended);
    } else {
        snprintf(cause, sizeof cause,
                 reply->extended ? "status 0x%02x, %s, extended 0x%04x" : "status 0x%02x, %s",
                 reply->status, tare_cip_status_text(reply->status), reply->extended);
    }
    return cause;
}

/* Nothing is printed unless all is there. */
static const char *print_reply(const target *self, tare_slice data, bool writes) {
    static char fault[120];
    if (writes) {
        /* The types were those of the request. */
        if (data.size) {
            print_hex(data);
        }
        return NULL;
    }
    if (self->identifies) {
        return print_identity(data);
    }
    snprintf(fault, sizeof fault, "the reply's %zu bytes do not fit the type, offset and count",
             data.size);
    return walk_values(self, data, false) && walk_values(self, data, true) ? NULL : fault;
}

static int run(field_job *job) {
    target self = {0};
    const char *fault = read_target(&self, job->url, job->values);
    if (fault) {
        return complain(EXIT_USAGE, "\"%s\" %s", job->url, fault);
    }
    if ((job->values && !prepare_write(&self, job->values)) || !reach_start(&job->network)) {
        return EXIT_USAGE;
    }
    tare_enip_client_config config = {
        .timeout_ms = self.timeout_ms ? self.timeout_ms : (uint32_t)job->network.timeout_s * 1000,
        .host = tare_text(self.url.host),
        .port = self.url.port ? self.url.port : TARE_ENIP_PORT,
        .dialer = {.resolver = job->network.dialer.resolver},
        .route = {self.route, self.route[0] ? sizeof self.route : 0}};
    tare_enip_client *client;
    tare_enip_call call = {0};
    tare_cip_reply reply = {0};
    bool in_doubt = false;
    tare_status status =
        tare_enip_client_start(job->network.loop, &config, &job->network.memory, &client);
    if (status == TARE_OK) {
        status = tare_enip_send(client, &call, &self.request, NULL);
        if (status == TARE_OK) {
            while ((status = tare_enip_result(&call, &reply)) == TARE_AGAIN) {
                tare_loop_poll(job->network.loop, TARE_NEVER);
            }
        }
        in_doubt = job->values && status != TARE_ERROR_REJECTED &&
                   tare_enip_client_count(client)->requests;
        tare_enip_client_stop(client);
        tare_loop_poll(job->network.loop, 0);
    }
    fault = status ? explain(status, &reply) : print_reply(&self, reply.data, job->values);
    return fault ? complain(EXIT_FAILED, "%s:%u: %s%s", self.url.host, config.port, fault,
                            in_doubt ? "; the values may have been written" : "")
                 : EXIT_DONE;
}

const field_scheme enip_scheme = {
    .names = "enip",
    .help =
        "  enip://HOST[:PORT]/CLASS/INSTANCE[/ATTRIBUTE][?KEY=VALUE&...]\n"
        "  enip://HOST[:PORT]/identity\n\n"
        "Numbers may be in hex, as in 0xf5. An assembly's data is /4/INSTANCE/3. The keys:\n"
        "  type=TYPE,...       hex (default), bool, u8, i8, u16, i16, u32, i32, f32, f64,\n"
        "                      text or string; the list repeats\n"
        "  offset=N, count=N   Skip N bytes of the reply; print N values, not all\n"
        "  slot=N              Ask the module in this slot of the device's backplane\n"
        "  service=N           For write: send the values to this service, and print the reply\n"
        "  timeout_ms=N        For a reply; default 5000\n",
    .run = run};
