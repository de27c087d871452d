/* Routes for trying the stack out. They are off unless the settings ask for them. */
#ifndef APP_DIAGNOSTICS_H
#define APP_DIAGNOSTICS_H

#include <tare/http.h>

tare_http_handler diagnostics_hello, diagnostics_echo, diagnostics_parts, diagnostics_x25519;

#endif
