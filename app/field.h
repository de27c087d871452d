/* tare read and tare write, and the schemes of field devices, which a point's source may name too.
 * Each scheme's own part is in a file field_SCHEME.c. */
#ifndef APP_FIELD_H
#define APP_FIELD_H

#include "reach.h"
#include <tare/value.h>

typedef struct field_job {
    reach network; /* Not started yet, so that a wrong URL is refused first. */
    const char *url;
    char **values; /* For write: one or more, ending with NULL. NULL for read. */
} field_job;

typedef struct field_scheme {
    const char *names; /* Comma-separated. */
    const char *help;
    /* Runs the loop until it is done, and returns the exit status. */
    int (*run)(field_job *job);
} field_scheme;

extern const field_scheme modbus_scheme;
extern const field_scheme s7_scheme;
extern const field_scheme enip_scheme;
extern const field_scheme mms_scheme;

/* NULL if the URL has none of them. */
const field_scheme *field_scheme_of(tare_slice url);
/* For messages. */
#define FIELD_SCHEMES "modbus://, modbus+rtu://, s7://, enip:// or mms://"

/* On a line of its own, with a bool as 0 or 1, and control characters and broken UTF-8 escaped. */
void field_print_value(tare_value value);
/* Complains that the user's `text` is no value of the type, and returns false. */
bool field_refuse_value(tare_slice text, int type, bool is_byte);

void field_print_help(void);
int field_run(char **arguments, bool writes);

#endif
