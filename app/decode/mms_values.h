/* The data that MMS and GOOSE have in common. */
#ifndef APP_MMS_VALUES_H
#define APP_MMS_VALUES_H

#include "decoder.h"

/* Adds an array with an object for each, such as {"boolean":true} or {"structure":[...]}. Returns
 * false after adding an error. */
bool put_mms_values(decoding *line, const char *key, tare_slice values);

#endif
