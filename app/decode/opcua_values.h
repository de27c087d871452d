/* OPC UA's built-in types as JSON. */
#ifndef APP_OPCUA_VALUES_H
#define APP_OPCUA_VALUES_H

#include "decoder.h"

#include <tare/opcua_types.h>

/* Each takes a value off `body`, and prints it unless that fails. */

/* An extension object, and a value inside a variant that has no plain form, go in hex. */
void put_opcua(decoding *line, const char *key, int type, tare_reader *body);
/* These two add members to the object that is open: "type" and "value", then "status" and times. */
void put_variant(decoding *line, tare_reader *body);
void put_data_value(decoding *line, tare_reader *body);

/* Takes a NodeId. Any but a number in namespace 0 gives UINT32_MAX. */
uint32_t read_standard_id(tare_reader *body);

#endif
