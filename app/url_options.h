/* The options in a URL's query, as in ?baud=9600&parity=none. */
#ifndef APP_URL_OPTIONS_H
#define APP_URL_OPTIONS_H

#include <tare/serial.h>

typedef struct url_option {
    tare_slice key, value;
    const char *wanted; /* Set if the value is wrong, as in "on or off". */
    char range[48];
} url_option;

/* Hands each option to `take`. `keys` has commas between them. Returns NULL, or what is wrong as
 * the rest of a sentence about the URL, which lasts until the next call. */
const char *url_options_read(tare_slice query, const char *keys,
                             void (*take)(url_option *given, void *user), void *user);

bool url_option_is(const url_option *given, const char *key);
uint32_t url_option_number(url_option *given, uint32_t minimum, uint32_t maximum);
/* A number that is not negative, and may have a fraction. */
float url_option_amount(url_option *given);
bool url_option_switch(url_option *given);
/* The index of the entry that lists the value; each has its spellings between commas. */
uint8_t url_option_word(url_option *given, const char *const *entries, int count,
                        const char *wanted);
/* Takes type, scale and offset. */
void url_option_form(url_option *given, uint8_t *type, double *scale, double *offset);
/* Takes baud, parity, stop and bits. */
void url_option_serial(url_option *given, tare_serial_config *serial);

/* Why `tare_posix_serial_open` failed. */
const char *serial_fault(tare_status status);

#endif
