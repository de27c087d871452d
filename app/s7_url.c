#include "s7_url.h"

#include "url_options.h"
#include <ctype.h>
#include <string.h>
#include <tare/encoding.h>
#include <tare/iso_transport.h>
#include <tare/url.h>

#define S7_KEYS "rack,slot,count,type,length,scale,offset,local_tsap,remote_tsap,timeout_ms"

static uint16_t tsap_of(url_option *given) {
    uint8_t bytes[2] = {0};
    tare_writer writer = tare_writer_of(bytes, sizeof bytes);
    tare_hex_decode(&writer, given->value);
    if (writer.status != TARE_OK || writer.size != 2 || !(bytes[0] | bytes[1])) {
        given->wanted = "four hex digits, such as 0200";
    }
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static void take_s7_option(url_option *given, void *user) {
    s7_target *target = user;
    tare_s7_client_config *client = &target->client;
    url_option_form(given, &target->place.type, &target->place.scale, &target->place.offset);
    if (url_option_is(given, "rack")) {
        client->rack = (uint8_t)url_option_number(given, 0, 7);
    } else if (url_option_is(given, "slot")) {
        client->slot = (uint8_t)url_option_number(given, 0, 31);
    } else if (url_option_is(given, "count")) {
        target->count = url_option_number(given, 1, 65536);
    } else if (url_option_is(given, "length")) {
        target->length = url_option_number(given, 1, 254);
    } else if (url_option_is(given, "local_tsap")) {
        client->local_tsap = tsap_of(given);
    } else if (url_option_is(given, "remote_tsap")) {
        client->remote_tsap = tsap_of(given);
    } else if (url_option_is(given, "timeout_ms")) {
        client->timeout_ms = url_option_number(given, 1, 600000);
    }
}

static bool take_s7_host(tare_slice text, s7_target *target) {
    tare_writer host = tare_writer_of(target->host, sizeof target->host - 1);
    tare_url url;
    if (tare_url_parse(text, &url) != TARE_OK || url.user.size || (url.has_port && !url.port)) {
        return false;
    }
    tare_url_decode(&host, url.host);
    target->client.port = url.has_port ? url.port : TARE_ISO_PORT;
    for (char *letter = target->host; *letter && *letter != '%'; letter++) {
        *letter = (char)tolower((unsigned char)*letter);
    }
    return host.status == TARE_OK && host.size && strlen(target->host) == host.size;
}

/* An address cannot say that it has 8 bytes or a STRING, so those start at any whole byte. */
static bool take_type(s7_target *target, uint8_t type) {
    tare_s7_place place = target->place;
    place.type = type;
    if (type == TARE_TYPE_F64 || type == TARE_TYPE_TEXT) {
        place.range.size = (uint16_t)(type == TARE_TYPE_F64 ? 8 : 2 + target->length);
    }
    bool fits = tare_s7_place_is_valid(&place);
    target->place = fits ? place : target->place;
    return fits;
}

static const char *settle_type(s7_target *target, uint8_t type,
                               const tare_point_definition *point) {
    const tare_s7_place *place = &target->place;
    bool is_scaled = place->scale != 0 || place->offset != 0;
    bool is_text = (type || !point ? type : point->type) == TARE_TYPE_TEXT;
    if (point && is_text != (point->type == TARE_TYPE_TEXT)) {
        return "cannot turn text into a number, or the reverse";
    }
    if (is_text != (target->length != 0)) {
        return is_text ? "needs length=N, as in the block's STRING[N]"
                       : "has length=N, but is no text";
    }
    if (is_scaled && (is_text || place->range.is_bit)) {
        return "has a scale or an offset, but is no number";
    }
    if (type || is_text || !point) {
        return take_type(target, is_text ? TARE_TYPE_TEXT
                                 : type  ? type
                                         : place->type)
                   ? NULL
                   : "has a type that does not fit its address: a bit is bool, B and W are u16 or "
                     "i16, and D is u32, i32 or f32";
    }
    /* The point's type tells nothing where it has another size, and a guess could be wrong. */
    return place->range.is_bit ||
                   (!is_scaled && point->type != TARE_TYPE_F64 && take_type(target, point->type))
               ? NULL
               : "needs the type that is in the controller, such as type=i16";
}

const char *s7_parse_url(tare_slice url, const tare_point_definition *point, s7_target *target) {
    *target = (s7_target){.client.slot = 1};
    tare_slice path = tare_slice_split(&url, '?');
    size_t start = strlen("s7://");
    start += tare_slice_find(tare_slice_after(path, start), '/');
    if (start >= path.size || !take_s7_host(tare_slice_first(path, start), target)) {
        return "is not like s7://HOST/DB1.DBW0";
    }
    const char *wrong = url_options_read(url, S7_KEYS, take_s7_option, target);
    tare_s7_place given = target->place;
    tare_slice address = tare_slice_after(path, start + 1);
    address = tare_slice_after(address, tare_slice_starts_with(address, TARE_TEXT("%25")) ? 3 : 0);
    tare_status status = tare_s7_parse_place(address, &target->place);
    if (wrong || status != TARE_OK) {
        return wrong ? wrong
               : status == TARE_ERROR_RANGE
                   ? "has a block above 65535, a byte above 2097151 or a bit above 7"
                   : "needs an address such as DB1.DBX0.0, DB1.DBB0, DB1.DBW0, DB1.DBD0, MW0, I0.0 "
                     "or QB0";
    }
    target->place.scale = given.scale;
    target->place.offset = given.offset;
    return settle_type(target, given.type, point);
}

const char *s7_fault(tare_status status, uint16_t error) {
    switch (status) {
    case TARE_ERROR_REJECTED:
        return tare_s7_error_text(error);
    case TARE_ERROR_DENIED:
        return "the controller turned the connection down; check rack and slot, which is 2 on an "
               "S7-300";
    case TARE_ERROR_PROTOCOL:
        return "the reply is not an S7 answer to the request";
    default:
        return tare_status_text(status);
    }
}
