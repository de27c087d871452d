/* The services that the settings ask for. Each call that returns an exit status has complained. */
#ifndef APP_GATEWAY_H
#define APP_GATEWAY_H

#include "gateway_tls.h"
#include "settings.h"
#include <tare/http2.h>
#include <tare/http_handlers.h>
#include <tare/posix.h>

typedef struct gateway {
    settings settings;
    tare_sockets_config port_config;
    tare_http_config http_config;
    tare_http2_config http2_config;
    tare_http_route routes[8], middleware[2];
    tare_http_cors_config cors;
    tare_http_files_config pages, files;
    tare_rom rom;
    tare_posix_folder root;
    tare_memory memory;
    tare_loop *loop;
    tare_http_server *http;
    gateway_tls tls;
    tare_address http_address, https_address; /* With no family if that listener is off. */
} gateway;

/* Reads the settings and checks all that can be checked without listening. */
int gateway_plan(gateway *self, char **arguments);
int gateway_start(gateway *self);
/* Undoes as much as was done. */
void gateway_end(gateway *self);

void gateway_print_urls(const gateway *self);
void gateway_print_budget(const gateway *self);

#endif
