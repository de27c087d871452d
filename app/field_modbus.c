/* tare read and tare write for Modbus. */
#include "command.h"
#include "field.h"
#include "modbus_url.h"

#include <stdio.h>
#include <string.h>

typedef struct session {
    field_job *job;
    modbus_target target;
    tare_modbus_client *client;
    tare_modbus_call call;
    tare_modbus_reply reply;
    uint8_t data[246];
    tare_modbus_request write;
} session;

static int fail(const session *self, const char *cause) {
    const modbus_link *link = &self->target.link;
    char port[8];
    snprintf(port, sizeof port, ":%u", link->port);
    return complain(EXIT_FAILED, "%s%s, unit %u: %s", link->name, link->port ? port : "",
                    self->target.unit, cause);
}

static int exchange(session *self, const tare_modbus_request *request) {
    tare_status status =
        tare_modbus_send(self->client, &self->call, self->target.unit, request, NULL);
    if (status == TARE_OK) {
        while ((status = tare_modbus_result(&self->call, &self->reply)) == TARE_AGAIN) {
            tare_loop_poll(self->job->network.loop, TARE_NEVER);
        }
    }
    char cause[160];
    if (status == TARE_ERROR_REJECTED) {
        snprintf(cause, sizeof cause, "exception %u, %s", self->reply.exception,
                 tare_modbus_exception_text(self->reply.exception));
        return fail(self, cause);
    }
    bool in_doubt = self->job->values && tare_modbus_client_count(self->client)->requests;
    snprintf(cause, sizeof cause, "%s%s",
             status == TARE_ERROR_PROTOCOL ? "the reply is not a Modbus answer to the request"
                                           : tare_status_text(status),
             in_doubt ? "; the values may have been written" : "");
    return status == TARE_OK ? EXIT_DONE : fail(self, cause);
}

/* Some devices refuse a category above their own, so the basic one comes first and tells. */
static int identify(session *self) {
    static const char *const names[] = {"vendor",  "product_code", "revision",   "url",
                                        "product", "model",        "application"};
    tare_modbus_request request = {.function = TARE_MODBUS_IDENTIFY, .count = 1};
    for (int printed = -1;;) {
        int exit_status = exchange(self, &request);
        uint8_t id;
        tare_slice text;
        if (exit_status != EXIT_DONE) {
            return exit_status;
        }
        while (tare_modbus_next_object(&self->reply.data, &id, &text) == TARE_OK) {
            if (id > printed) {
                printed = id;
                (void)(id < 7 ? printf("%s: ", names[id]) : printf("%u: ", id));
                field_print_value(tare_value_text(text));
            }
        }
        if (self->reply.has_more && self->reply.next_object > request.address) {
            request.address = self->reply.next_object;
        } else if (request.count < self->reply.category && self->reply.category <= 3) {
            request = (tare_modbus_request){TARE_MODBUS_IDENTIFY, .count = self->reply.category};
        } else {
            return EXIT_DONE;
        }
    }
}

static int print_values(session *self, const tare_modbus_request *request) {
    tare_modbus_place place = self->target.place;
    uint16_t size = tare_modbus_place_size(&place);
    int exit_status = exchange(self, request);
    for (uint16_t done = 0; exit_status == EXIT_DONE && done < request->count; done += size) {
        char buffer[256];
        tare_writer text = tare_writer_of(buffer, sizeof buffer);
        tare_value value;
        place.address = request->address + done;
        if (tare_modbus_decode(&place, request->address, self->reply.data, &text, &value) !=
            TARE_OK) {
            return fail(self, "the reply is too short");
        }
        field_print_value(value);
    }
    return exit_status;
}

static int read_values(session *self) {
    const tare_modbus_place *place = &self->target.place;
    uint32_t size = tare_modbus_place_size(place);
    uint32_t most = (place->table <= TARE_MODBUS_DISCRETE ? 2000 : 125) / size * size;
    uint32_t end = place->address + size * (self->target.count ? self->target.count : 1);
    int exit_status = EXIT_DONE;
    for (uint32_t at = place->address; at < end && exit_status == EXIT_DONE; at += most) {
        tare_modbus_request request = {.function = place->table,
                                       .address = (uint16_t)at,
                                       .count = (uint16_t)(end - at < most ? end - at : most)};
        exit_status = print_values(self, &request);
    }
    return exit_status;
}

static bool add_value(session *self, tare_slice text, tare_writer *data) {
    const tare_modbus_place *place = &self->target.place;
    uint8_t type = place->type ? place->type : TARE_TYPE_BOOL;
    uint8_t buffer[246];
    tare_writer bytes = tare_writer_of(buffer, sizeof buffer);
    tare_modbus_request one;
    tare_value value;
    bool is_number = type != TARE_TYPE_TEXT && type != TARE_TYPE_BOOL;
    tare_status status = tare_value_parse(text, is_number ? TARE_TYPE_F64 : type, &value);
    if (status != TARE_OK ||
        tare_modbus_request_write(place, value, self->target.function, &bytes, &one) != TARE_OK) {
        return field_refuse_value(text, type, false);
    }
    size_t done = self->write.count;
    if (place->table != TARE_MODBUS_COILS || done % 8 == 0) {
        tare_write_bytes(data, one.data);
    } else {
        self->data[done / 8] |= (uint8_t)(buffer[0] << done % 8);
    }
    self->write.function = done == 0                           ? one.function
                           : place->table == TARE_MODBUS_COILS ? TARE_MODBUS_WRITE_COILS
                                                               : TARE_MODBUS_WRITE_REGISTERS;
    self->write.count += one.count;
    return (data->status == TARE_OK && (done == 0 || !place->mask)) ||
           !complain(EXIT_USAGE,
                     "one write takes at most 123 registers, 1968 coils or one bit of a register");
}

/* Commas part values only where count=N says how many there are: 1,5 may mean one and a half. */
static bool prepare_write(session *self) {
    const modbus_target *target = &self->target;
    bool reads_too = target->function == TARE_MODBUS_WRITE_AND_READ;
    bool has_list = target->count > 1 && !reads_too && target->place.type != TARE_TYPE_TEXT;
    tare_writer data = tare_writer_of(self->data, sizeof self->data);
    uint32_t count = 0;
    for (char **word = self->job->values; *word; word++) {
        tare_slice rest = tare_text(*word);
        do {
            tare_slice text = tare_slice_split(&rest, has_list ? ',' : '\0');
            if (count++, !add_value(self, text, &data)) {
                return false;
            }
        } while (rest.size);
    }
    self->write.address = target->place.address;
    self->write.data = tare_written(&data);
    if (reads_too) {
        uint32_t registers =
            tare_modbus_place_size(&target->place) * (target->count ? target->count : 1);
        self->write = (tare_modbus_request){
            TARE_MODBUS_WRITE_AND_READ, (uint16_t)target->read_address,
            (uint16_t)(registers > 125 ? 0 : registers), target->place.address, self->write.data};
    } else if (target->count && target->count != count) {
        return !complain(EXIT_USAGE, "the URL has count=%u, but there are %u values", target->count,
                         count);
    }
    uint8_t buffer[TARE_MODBUS_PDU_LIMIT];
    tare_writer pdu = tare_writer_of(buffer, sizeof buffer);
    tare_modbus_write_request(&pdu, &self->write);
    return pdu.status == TARE_OK ||
           !complain(EXIT_USAGE,
                     "that is too much for one request, or runs past the address 65535");
}

static const char *check_use(const modbus_target *target, bool writes) {
    const tare_modbus_place *place = &target->place;
    bool reads_too = target->function == TARE_MODBUS_WRITE_AND_READ;
    if ((!writes || reads_too) && !target->link.port && target->unit == 0) {
        return "names unit 0, a broadcast, which cannot be read";
    }
    if (writes) {
        return place->table != TARE_MODBUS_COILS && place->table != TARE_MODBUS_HOLDING
                   ? "is read-only; only coil and holding can be written"
               : reads_too && (place->table == TARE_MODBUS_COILS || place->mask)
                   ? "has read=ADDRESS, which is for whole holding registers"
                   : NULL;
    }
    return reads_too ? "has read=ADDRESS, which is for tare write"
           : place->address + tare_modbus_place_size(place) * target->count > 65536
               ? "runs past the address 65535"
               : NULL;
}

static int run(field_job *job) {
    session self = {.job = job};
    modbus_link *link = &self.target.link;
    tare_posix_serial device;
    const char *wrong = modbus_parse_url(tare_text(job->url), NULL, &self.target);
    if (wrong || (wrong = check_use(&self.target, job->values))) {
        return complain(EXIT_USAGE, "\"%s\" %s", job->url, wrong);
    }
    if ((job->values && !prepare_write(&self)) || !reach_start(&job->network)) {
        return EXIT_USAGE;
    }
    link->timeout_ms =
        link->timeout_ms ? link->timeout_ms : (uint32_t)job->network.timeout_s * 1000;
    tare_status status = modbus_start_client(job->network.loop, link, job->network.dialer.resolver,
                                             &device, &job->network.memory, &self.client);
    int exit_status = status != TARE_OK        ? fail(&self, serial_fault(status))
                      : self.target.identifies ? identify(&self)
                      : !job->values           ? read_values(&self)
                      : self.write.function == TARE_MODBUS_WRITE_AND_READ
                          ? print_values(&self, &self.write)
                          : exchange(&self, &self.write);
    if (self.client) {
        tare_modbus_client_stop(self.client);
    }
    if (!link->port) {
        tare_serial_close(&device.line);
    }
    return exit_status;
}

const field_scheme modbus_scheme = {
    "modbus,modbus+rtu,modbus-rtu",
    "  modbus://HOST[:PORT]/UNIT/TABLE/ADDRESS[?KEY=VALUE&...]\n"
    "  modbus+rtu:///dev/ttyUSB0/UNIT/TABLE/ADDRESS[?KEY=VALUE&...]\n"
    "  .../UNIT/identification\n\n"
    "TABLE is coil, discrete, holding or input. Addresses count from 0. The keys:\n"
    "  count=N             How many values; default 1\n"
    "  type=TYPE           bool, u16 (default), i16, u32, i32, f32, f64, or text with registers=N\n"
    "  order=ORDER         abcd (default), cdab (low word first), badc or dcba\n"
    "  scale=X, offset=X   The value is the register times scale, plus offset\n"
    "  bit=N               One bit of a register; written with function 22\n"
    "  function=16         Write one register with function 16, or one coil with 15\n"
    "  read=ADDRESS        Write, and read count values from there, with function 23\n"
    "  timeout_ms=N        For a reply; default 1000\n"
    "  baud=N, parity=P, stop=N   Default 19200, even and 1\n"
    "  echo=on, leading_zero=on   Drop the line's echo, or a zero byte before a frame\n"
    "  gap_us=N            The silence between frames; default 3.5 characters\n",
    run};
