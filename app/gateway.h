/* The services that the settings ask for. Each call that returns an exit status has complained. */
#ifndef APP_GATEWAY_H
#define APP_GATEWAY_H

#include "gateway_tls.h"
#include "service.h"
#include <tare/http2.h>
#include <tare/http_handlers.h>
#include <tare/posix.h>

enum { MOST_SERVICES = 96, MOST_ROUTES = 64, KEPT_SIZE = 512 };

typedef struct gateway_part {
    const service *service;
    void *state;
} gateway_part;

struct gateway {
    settings settings;
    tare_sockets_config port_config;
    tare_http_config http_config;
    tare_http2_config http2_config;
    tare_http_route routes[MOST_ROUTES], private_routes[MOST_ROUTES], middleware[MOST_ROUTES];
    tare_http_cors_config cors;
    tare_memory memory;
    tare_loop *loop;
    tare_http_server *http;
    gateway_tls tls;
    tare_address http_address, https_address; /* With no family if that listener is off. */
    gateway_part parts[MOST_SERVICES];
    budget_line budget[MOST_SERVICES];
    size_t part_count, budget_count, private_count;
    char kept_headers[KEPT_SIZE], kept_cookies[KEPT_SIZE];
};

/* Reads the settings and checks all that can be checked without listening. */
int gateway_plan(gateway *self, char **arguments);
int gateway_start(gateway *self);
/* Undoes as much as was done. */
void gateway_end(gateway *self);

void gateway_print_urls(gateway *self);
void gateway_print_budget(const gateway *self);

/* Each makes the call of its name on every service. */
int services_plan(gateway *all);
/* Those of ORDER_NETWORK, or the others. */
int services_start(gateway *all, bool network);
void services_describe(gateway *all);
void services_end(gateway *all);
void services_free(gateway *all);

#endif
