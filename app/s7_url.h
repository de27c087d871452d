/* S7 as text: s7://HOST/DB1.DBW0?rack=0&slot=2. */
#ifndef APP_S7_URL_H
#define APP_S7_URL_H

#include <tare/s7_client.h>

typedef struct s7_target {
    char host[256];
    tare_s7_client_config client; /* Without its host. */
    tare_s7_place place;
    uint32_t count;  /* Zero if it is not given, like `length`. */
    uint32_t length; /* Of a text. */
} s7_target;

/* `point` is the definition whose type is the default, or NULL. Returns NULL, or what is wrong as
 * the rest of a sentence about the URL. */
const char *s7_parse_url(tare_slice url, const tare_point_definition *point, s7_target *target);

/* Why a call failed; `error` is that of an item. */
const char *s7_fault(tare_status status, uint16_t error);

#endif
