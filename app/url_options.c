#include "url_options.h"

#include <stdio.h>
#include <tare/reader.h>
#include <tare/value.h>

const char *url_options_read(tare_slice query, const char *keys,
                             void (*take)(url_option *given, void *user), void *user) {
    static char fault[400];
    char seen[256];
    tare_writer keys_seen = tare_writer_of(seen, sizeof seen);
    while (query.size) {
        url_option given = {.value = tare_slice_split(&query, '&')};
        given.key = tare_slice_split(&given.value, '=');
        int size = (int)tare_slice_first(given.key, 40).size;
        if (!tare_list_has(tare_text(keys), given.key)) {
            snprintf(fault, sizeof fault, "has the option \"%.*s\", which is not one of %s", size,
                     given.key.data, keys);
            return fault;
        }
        if (tare_list_has(tare_written(&keys_seen), given.key)) {
            snprintf(fault, sizeof fault, "has the option %.*s twice", size, given.key.data);
            return fault;
        }
        tare_write_bytes(&keys_seen, given.key);
        tare_write_u8(&keys_seen, ',');
        take(&given, user);
        if (given.wanted) {
            snprintf(fault, sizeof fault, "needs %.*s to be %s", size, given.key.data,
                     given.wanted);
            return fault;
        }
    }
    return NULL;
}

bool url_option_is(const url_option *given, const char *key) {
    return tare_slice_equal_caseless(given->key, tare_text(key));
}

uint32_t url_option_number(url_option *given, uint32_t minimum, uint32_t maximum) {
    tare_reader reader = tare_reader_of(given->value);
    uint32_t number = (uint32_t)tare_read_decimal(&reader, maximum);
    if (tare_reader_finish(&reader) == TARE_OK && number >= minimum) {
        return number;
    }
    snprintf(given->range, sizeof given->range, "a whole number from %u to %u", minimum, maximum);
    given->wanted = given->range;
    return minimum;
}

uint8_t url_option_word(url_option *given, const char *const *entries, int count,
                        const char *wanted) {
    for (int i = 0; i < count; i++) {
        if (tare_list_has(tare_text(entries[i]), given->value)) {
            return (uint8_t)i;
        }
    }
    given->wanted = wanted;
    return 0;
}

float url_option_amount(url_option *given) {
    tare_value amount;
    if (tare_value_parse(given->value, TARE_TYPE_F32, &amount) == TARE_OK && amount.as.f32 >= 0) {
        return amount.as.f32;
    }
    given->wanted = "a number such as 0.1, with a decimal point";
    return 0;
}

bool url_option_switch(url_option *given) {
    static const char *const switches[] = {"off,false,0", "on,true,1"};
    return url_option_word(given, switches, 2, "on or off");
}

static double real_of(url_option *given) {
    tare_value value = tare_value_f64(1);
    if (tare_value_parse(given->value, TARE_TYPE_F64, &value) != TARE_OK ||
        (value.as.f64 == 0 && url_option_is(given, "scale"))) {
        given->wanted = "a number such as 0.1, with a decimal point";
    }
    return value.as.f64;
}

void url_option_form(url_option *given, uint8_t *type, double *scale, double *offset) {
    static const char *const types[] = {"bool", "u16", "i16", "u32", "i32", "f32", "f64", "text"};
    if (url_option_is(given, "type")) {
        *type = (uint8_t)(TARE_TYPE_BOOL +
                          url_option_word(given, types, 8,
                                          "bool, u16, i16, u32, i32, f32, f64 or text"));
    } else if (url_option_is(given, "scale") || url_option_is(given, "offset")) {
        *(url_option_is(given, "scale") ? scale : offset) = real_of(given);
    }
}

void url_option_serial(url_option *given, tare_serial_config *serial) {
    static const char *const parities[] = {"even,e", "odd,o", "none,n"};
    if (url_option_is(given, "baud")) {
        serial->baud = url_option_number(given, 300, 921600);
    } else if (url_option_is(given, "parity")) {
        serial->parity = url_option_word(given, parities, 3, "even, odd or none");
    } else if (url_option_is(given, "stop")) {
        serial->stop_bits = (uint8_t)url_option_number(given, 1, 2);
    } else if (url_option_is(given, "bits")) {
        serial->data_bits = (uint8_t)url_option_number(given, 7, 8);
    }
}

const char *serial_fault(tare_status status) {
    return status == TARE_ERROR_UNSUPPORTED ? "the device does not take this baud rate or parity; "
                                              "a pseudo-terminal needs parity=none"
           : status == TARE_ERROR_FOREIGN   ? "it is not a serial device"
           : status == TARE_ERROR_NOT_FOUND ? "there is no such device"
                                            : tare_status_text(status);
}
