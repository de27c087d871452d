#include "modbus_url.h"

#include <stdio.h>
#include <string.h>
#include <tare/url.h>

#define PLACE_KEYS "type,order,scale,offset,registers"
#define SERIAL_KEYS "baud,parity,stop,echo,leading_zero,gap_us"
#define CLIENT_KEYS PLACE_KEYS ",bit,count,function,read,timeout_ms"

static const char *const tables[] = {"coil,coils", "discrete", "holding", "input"};

const char *modbus_table_name(uint8_t table) {
    return table == TARE_MODBUS_COILS ? "coil" : tables[table - 1];
}

static bool read_number(tare_slice text, uint32_t minimum, uint32_t maximum, uint32_t *number) {
    tare_reader reader = tare_reader_of(text);
    *number = (uint32_t)tare_read_decimal(&reader, maximum);
    return tare_reader_finish(&reader) == TARE_OK && *number >= minimum;
}

/* The index of the entry that lists `word`, or -1. */
static int choice_of(tare_slice word, const char *const *entries, int count) {
    while (count-- && !tare_list_has(tare_text(entries[count]), word)) {
    }
    return count;
}

static void take_place_option(url_option *given, modbus_target *target) {
    static const char *const orders[] = {"abcd", "cdab", "badc", "dcba"};
    tare_modbus_place *place = &target->place;
    url_option_form(given, &place->type, &place->scale, &place->offset);
    if (url_option_is(given, "order")) {
        place->order = url_option_word(given, orders, 4, "abcd, cdab, badc or dcba");
    } else if (url_option_is(given, "registers")) {
        place->registers = (uint8_t)url_option_number(given, 1, 123);
    } else if (url_option_is(given, "bit")) {
        place->mask = (uint16_t)(1U << url_option_number(given, 0, 15));
    } else if (url_option_is(given, "count")) {
        target->count = url_option_number(given, 1, 65536);
    } else if (url_option_is(given, "function")) {
        target->function = url_option_number(given, 15, 16);
    } else if (url_option_is(given, "read")) {
        target->function = TARE_MODBUS_WRITE_AND_READ;
        target->read_address = url_option_number(given, 0, 65535);
    }
}

static void take_option(url_option *given, void *user) {
    modbus_target *target = user;
    modbus_link *link = &target->link;
    take_place_option(given, target);
    url_option_serial(given, &link->serial);
    if (url_option_is(given, "timeout_ms")) {
        link->timeout_ms = url_option_number(given, 1, 600000);
    } else if (url_option_is(given, "echo") || url_option_is(given, "leading_zero")) {
        *(url_option_is(given, "echo") ? &link->line.echo : &link->line.leading_zero) =
            url_option_switch(given);
    } else if (url_option_is(given, "gap_us")) {
        link->line.gap_us = url_option_number(given, 1, 10000000);
    }
}

static const char *take_options(tare_slice query, const char *keys, modbus_target *target) {
    target->link.serial.baud = 19200;
    target->link.serial.stop_bits = 1;
    return url_options_read(query, keys, take_option, target);
}

static const char *check_place(const tare_modbus_place *place, const tare_point_definition *point) {
    bool is_text = place->type == TARE_TYPE_TEXT;
    if (point && is_text != (point->type == TARE_TYPE_TEXT)) {
        return "cannot turn text into a number, or the reverse";
    }
    if (is_text != (place->registers != 0)) {
        return is_text ? "needs registers=N, the length of its text"
                       : "has registers=N, but is no text";
    }
    if (tare_modbus_place_size(place)) {
        return NULL;
    }
    return place->table <= TARE_MODBUS_DISCRETE ? "is a single bit, and takes no type, bit or scale"
           : place->mask && place->type != TARE_TYPE_BOOL ? "has bit=N, so its type is bool"
           : (is_text || place->type == TARE_TYPE_BOOL) && (place->scale != 0 || place->offset != 0)
               ? "has a scale or an offset, but is no number"
               : "runs past the address 65535";
}

static const char *take_place(tare_slice table, tare_slice address,
                              const tare_point_definition *point, tare_modbus_place *place) {
    uint32_t number;
    place->table = (uint8_t)(1 + choice_of(table, tables, 4));
    if (!place->table) {
        return "needs a table: coil, discrete, holding or input; the register 40001 is holding 0";
    }
    if (!read_number(address, 0, 65535, &number)) {
        return "needs an address from 0 to 65535";
    }
    place->address = (uint16_t)number;
    if (!place->type && place->table > TARE_MODBUS_DISCRETE) {
        /* Nobody scales a float that is sent as one, but whether the register has a sign is open.
         */
        if (point && !place->mask && point->type >= TARE_TYPE_F32 &&
            point->type != TARE_TYPE_TEXT && (place->scale != 0 || place->offset != 0)) {
            return "is scaled, so it needs the type that is in the registers, such as type=i16";
        }
        place->type = place->mask ? TARE_TYPE_BOOL : point ? point->type : TARE_TYPE_U16;
    }
    return check_place(place, point);
}

static bool copy_name(tare_slice text, modbus_link *link) {
    tare_writer name = tare_writer_of(link->name, sizeof link->name - 1);
    tare_url_decode(&name, text);
    return name.status == TARE_OK && name.size && strlen(link->name) == name.size;
}

static tare_slice take_last(tare_slice *path) {
    size_t start = path->size;
    while (start && path->data[start - 1] != '/') {
        start--;
    }
    tare_slice last = tare_slice_after(*path, start);
    path->size = start ? start - 1 : 0;
    return last;
}

static const char *take_host(tare_slice text, modbus_link *link) {
    tare_url url;
    if (tare_url_parse(text, &url) != TARE_OK || url.path.size || url.user.size ||
        (url.has_port && url.port == 0) || !copy_name(url.host, link)) {
        return "is not like modbus://HOST:PORT/UNIT/TABLE/ADDRESS";
    }
    link->port = url.has_port ? url.port : TARE_MODBUS_PORT;
    for (char *letter = link->name; *letter && *letter != '%'; letter++) {
        *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter | 0x20 : *letter);
    }
    return NULL;
}

const char *modbus_parse_url(tare_slice url, const tare_point_definition *point,
                             modbus_target *target) {
    memset(target, 0, sizeof *target);
    tare_slice path = tare_slice_split(&url, '?');
    size_t scheme_size = tare_slice_find(path, ':');
    bool is_serial = scheme_size > strlen("modbus");
    tare_slice address = take_last(&path);
    target->identifies = tare_slice_equal_caseless(address, TARE_TEXT("identification"));
    tare_slice table = target->identifies ? address : take_last(&path);
    uint32_t unit;
    if (!read_number(take_last(&path), 0, is_serial ? 247 : 255, &unit) ||
        path.size <= scheme_size + 3) {
        return is_serial
                   ? "is not like modbus+rtu:///DEVICE/UNIT/TABLE/ADDRESS, with a unit up to 247"
                   : "is not like modbus://HOST:PORT/UNIT/TABLE/ADDRESS, with a unit up to 255";
    }
    target->unit = (uint8_t)unit;
    const char *wrong =
        take_options(url, is_serial ? CLIENT_KEYS "," SERIAL_KEYS : CLIENT_KEYS, target);
    if (!wrong && !is_serial) {
        wrong = take_host(path, &target->link);
    } else if (!wrong && !copy_name(tare_slice_after(path, scheme_size + 3), &target->link)) {
        wrong = "has a device whose path is too long or has a bad % escape";
    }
    return wrong || target->identifies ? wrong : take_place(table, address, point, &target->place);
}

const char *modbus_parse_address(tare_slice text, const tare_point_definition *point,
                                 tare_modbus_place *place) {
    modbus_target target = {0};
    tare_slice address = tare_slice_split(&text, '?');
    tare_slice table = tare_slice_trim(tare_slice_split(&address, ':'));
    const char *wrong = take_options(text, PLACE_KEYS, &target);
    *place = target.place;
    if (point->type == TARE_TYPE_TEXT && !place->registers) {
        size_t registers = (TARE_DEFAULT(point->text_size, 64) + 1) / 2;
        place->registers = (uint8_t)(registers <= 123 ? registers : 0);
    }
    return wrong ? wrong : take_place(table, tare_slice_trim(address), point, place);
}

const char *modbus_parse_device(tare_slice text, modbus_link *link) {
    modbus_target target = {0};
    tare_slice path = tare_slice_split(&text, '?');
    const char *wrong = take_options(text, SERIAL_KEYS, &target);
    *link = target.link;
    return wrong || copy_name(path, link) ? wrong : "is not the path of a device";
}

tare_status modbus_start_client(tare_loop *loop, const modbus_link *link, tare_resolver *resolver,
                                tare_posix_serial *device, tare_memory *memory,
                                tare_modbus_client **client) {
    tare_modbus_client_config config = {.timeout_ms = link->timeout_ms,
                                        .host = tare_text(link->name),
                                        .port = link->port,
                                        .dialer.resolver = resolver,
                                        .line = link->line};
    if (link->port) {
        return tare_modbus_client_start_tcp(loop, &config, memory, client);
    }
    tare_status opened = tare_posix_serial_open(device, loop, link->name, &link->serial);
    tare_status status = tare_modbus_client_start_rtu(loop, &config, &device->line, memory, client);
    return status == TARE_OK ? opened : status;
}
