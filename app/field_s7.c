/* tare read and tare write for S7. */
#include "command.h"
#include "field.h"
#include "s7_url.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Numbers that follow each other share an item of up to this size. */
#define RUN_LIMIT 65528

typedef struct session {
    field_job *job;
    s7_target target;
    size_t stride; /* From one value to the next, in `data`. */
    uint8_t *data;
    tare_s7_item *items;
    size_t item_count;
} session;

/* In an array, bits go on into the next byte, and each STRING starts at an even byte. */
static tare_s7_place place_at(const session *self, size_t index) {
    tare_s7_place place = self->target.place;
    if (place.range.is_bit) {
        place.range.start += (uint32_t)((place.range.bit + index) / 8);
        place.range.bit = (place.range.bit + index) % 8;
    } else {
        place.range.start += (uint32_t)(index * self->stride);
    }
    return place;
}

static void add_item(session *self, tare_s7_range range, size_t index) {
    tare_s7_range *last = self->item_count ? &self->items[self->item_count - 1].range : NULL;
    if (last && !range.is_bit && self->target.place.type != TARE_TYPE_TEXT &&
        last->size < RUN_LIMIT) {
        last->size += range.size;
    } else {
        self->items[self->item_count++] =
            (tare_s7_item){range, self->data + index * self->stride, 0};
    }
}

static bool add_value(session *self, tare_slice text, size_t index) {
    tare_s7_place place = place_at(self, index);
    bool is_number = place.type != TARE_TYPE_TEXT && place.type != TARE_TYPE_BOOL;
    tare_s7_range written;
    tare_value value;
    tare_status status = tare_value_parse(text, is_number ? TARE_TYPE_F64 : place.type, &value);
    if (status == TARE_OK &&
        (status = tare_s7_encode(&place, value, self->data + index * self->stride, &written)) ==
            TARE_OK) {
        add_item(self, written, index);
        return true;
    }
    if (status == TARE_ERROR_LIMIT) {
        return !complain(EXIT_USAGE, "\"%.*s\" has more bytes than length=%u", (int)text.size,
                         text.data, self->target.length);
    }
    return field_refuse_value(text, place.type, is_number && place.range.size == 1);
}

static int fail(const session *self, const char *cause) {
    const tare_s7_client_config *client = &self->target.client;
    return complain(EXIT_FAILED, "%s:%u, rack %u, slot %u: %s", self->target.host, client->port,
                    client->rack, client->slot, cause);
}

static int exchange(session *self) {
    reach *network = &self->job->network;
    tare_s7_client_config config = self->target.client;
    tare_s7_client *client;
    tare_s7_call call = {0};
    config.host = tare_text(self->target.host);
    config.dialer.resolver = network->dialer.resolver;
    config.timeout_ms = config.timeout_ms ? config.timeout_ms : (uint32_t)network->timeout_s * 1000;
    tare_status status = tare_s7_client_start(network->loop, &config, &network->memory, &client);
    if (status != TARE_OK) {
        return fail(self, tare_status_text(status));
    }
    status = tare_s7_send(client, &call, self->job->values ? TARE_S7_WRITE : TARE_S7_READ,
                          self->items, self->item_count, NULL);
    if (status == TARE_OK) {
        while ((status = tare_s7_result(&call)) == TARE_AGAIN) {
            tare_loop_poll(network->loop, TARE_NEVER);
        }
    }
    /* Only a lone request that was refused is known to have done nothing. */
    bool is_partial = self->job->values &&
                      tare_s7_client_count(client)->requests > (status == TARE_ERROR_REJECTED);
    tare_s7_client_stop(client);
    uint16_t error = 0;
    for (size_t i = 0; i < self->item_count; i++) {
        error = error ? error : self->items[i].error;
        is_partial |= self->job->values && status == TARE_ERROR_REJECTED && !self->items[i].error;
    }
    char cause[200];
    char code[20];
    snprintf(code, sizeof code, "error 0x%02x, ", error);
    snprintf(cause, sizeof cause, "%s%s%s", status == TARE_ERROR_REJECTED ? code : "",
             s7_fault(status, error),
             is_partial ? "; some of the values may have been written" : "");
    return status == TARE_OK ? EXIT_DONE : fail(self, cause);
}

static int print_values(const session *self, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tare_value value;
        if (tare_s7_decode(&self->target.place, self->data + i * self->stride, &value) != TARE_OK) {
            return fail(self, "what is there is no STRING, or is longer than length=N");
        }
        field_print_value(value);
    }
    return EXIT_DONE;
}

static int transfer(session *self, size_t count) {
    char **words = self->job->values;
    tare_slice rest = {0};
    for (size_t i = 0; i < count; i++) {
        if (!words) {
            add_item(self, place_at(self, i).range, i);
            continue;
        }
        bool has_list = self->target.count > 1 && self->target.place.type != TARE_TYPE_TEXT;
        if (!rest.size && !*words) {
            return complain(EXIT_USAGE, "the URL has count=%zu, but there are %zu values", count,
                            i);
        }
        rest = rest.size ? rest : tare_text(*words++);
        if (!add_value(self, tare_slice_split(&rest, has_list ? ',' : '\0'), i)) {
            return EXIT_USAGE;
        }
    }
    if (words && (rest.size || *words)) {
        return complain(EXIT_USAGE, "the URL has count=%zu, but there are more values", count);
    }
    int exit_status = reach_start(&self->job->network) ? exchange(self) : EXIT_USAGE;
    return exit_status == EXIT_DONE && !words ? print_values(self, count) : exit_status;
}

static int run(field_job *job) {
    session self = {.job = job};
    const char *wrong = s7_parse_url(tare_text(job->url), NULL, &self.target);
    if (wrong) {
        return complain(EXIT_USAGE, "\"%s\" %s", job->url, wrong);
    }
    size_t count = self.target.count ? self.target.count : 1;
    while (!self.target.count && job->values && job->values[count]) {
        count++;
    }
    self.stride = self.target.place.range.size;
    self.stride += self.target.place.type == TARE_TYPE_TEXT && self.stride % 2;
    tare_s7_place last = place_at(&self, count - 1);
    if (!tare_s7_place_is_valid(&last)) {
        return complain(EXIT_USAGE, "\"%s\" runs past the byte 2097151", job->url);
    }
    self.data = calloc(count, self.stride);
    self.items = calloc(count, sizeof *self.items);
    int exit_status = self.data && self.items ? transfer(&self, count)
                                              : complain(EXIT_FAILED, "not enough memory");
    free(self.data);
    free(self.items);
    return exit_status;
}

const field_scheme s7_scheme = {
    "s7",
    "  s7://HOST[:PORT]/ADDRESS[?KEY=VALUE&...]\n\n"
    "ADDRESS is like DB1.DBX0.0, DB1.DBB0, DB1.DBW0, DB1.DBD0, MW0, I0.0 or QB0. The keys:\n"
    "  rack=N, slot=N      Of the CPU; default 0 and 1. An S7-300 is in slot 2\n"
    "  count=N             How many values; default 1\n"
    "  type=TYPE           i16, i32, f32, f64, or text with length=N; default unsigned\n"
    "  scale=X, offset=X   The value is what is stored times scale, plus offset\n"
    "  local_tsap=HEX, remote_tsap=HEX   In place of rack and slot, as for a LOGO!\n"
    "  timeout_ms=N        For a reply; default 2000\n",
    run};
