/* A part of `tare serve`. Each file app/services/service_NAME.c defines `NAME_service`, and the
 * build lists them. Each call that returns an exit status other than zero has complained. */
#ifndef APP_SERVICE_H
#define APP_SERVICE_H

#include "command.h"
#include "settings.h"
#include "state_folder.h"
#include <tare/http.h>

typedef struct gateway gateway;

/* Services are planned and started in rising order, and ended in the reverse. Those of the first
 * order start before anything listens, since they make addresses. */
enum {
    ORDER_NETWORK = 5,
    ORDER_SOURCE = 10,
    ORDER_PROTOCOL = 20,
    ORDER_PAGES = 30,
    ORDER_GUARD = 40
};

/* Told the use of one limited resource, such as "exchanges". */
typedef void usage_report(const char *pool, const tare_usage *usage, void *user);

/* A figure for /metrics, named as in "tare_snmp_malformed_total". */
typedef struct service_counter {
    const char *name;
    uint64_t value;
} service_counter;
enum { MOST_COUNTERS = 16 };

/* `state` is `state_size` bytes of its own, zeroed at first. Any of the functions may be NULL. */
typedef struct service {
    const char *name;
    int order;
    const setting_rule *rules; /* Ends with a NULL name. */
    size_t state_size;
    /* Checks the settings and the user's files, adds routes and budgets memory. It makes no file
     * and opens no port, since `tare check` runs it too. */
    int (*plan)(gateway *all, void *state);
    /* The loop and the HTTP server are there by now. */
    int (*start)(gateway *all, void *state);
    /* Prints its URLs. `tare check` calls it without `start`, and sets `checking`. */
    void (*describe)(gateway *all, void *state, bool checking);
    void (*measure)(void *state, usage_report *report, void *user);
    /* Fills in its counters from the start of the zeroed array. */
    void (*count)(void *state, service_counter counters[MOST_COUNTERS]);
    /* Undoes as much as was done, after the HTTP server has stopped. It may turn the loop. */
    void (*end)(gateway *all, void *state);
} service;

extern const service *const services[]; /* Ends with NULL. */

/* Any service's setting, by its full name. */
const setting *gateway_setting(const gateway *all, const char *name);
/* Complains with the setting's origin and name, then the fault, which goes on the sentence: "needs
 * snmp.user". Returns the exit status. */
int gateway_refuse(const gateway *all, const char *name, const char *fault);
/* Checks a setting that is an allow-list, and returns the exit status. */
int gateway_check_allow_list(const gateway *all, const char *name);
/* For `describe`: prints SCHEME://ADDRESS/ on a line. */
void gateway_print_url(const char *scheme, const tare_address *address);
bool gateway_is_demo(const gateway *all);
/* server.bind with the port of a setting; with no family if that listener is off. */
tare_address gateway_address(const gateway *all, const char *port_name);
/* Refuses a UDP address that comes from `source`, and that a port setting takes too. One with no
 * family is every address. Returns the exit status. */
int gateway_check_udp_address(const gateway *all, const char *source, tare_address address);
/* The path of `name` in the state folder, which is made. */
bool gateway_state_path(const gateway *all, const char *name, state_path *path);
/* Another service's state. */
void *gateway_state_of(gateway *all, const service *other);

/* For `plan`. No string is copied. */

/* Counts memory for `start` to take, and says in a few words what it holds. */
void gateway_budget(gateway *all, const char *name, size_t bytes, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Counts sockets beyond those of HTTP's connections. */
void gateway_budget_sockets(gateway *all, uint32_t count);
/* Counts the output buffers that its slow peers may hold for long. */
void gateway_budget_buffers(gateway *all, uint32_t count);
/* Whether HTTP or HTTPS listens at all. */
bool gateway_serves_http(const gateway *all);
void gateway_add_route(gateway *all, tare_http_route route);
/* A route that needs a login. */
void gateway_add_private_route(gateway *all, tare_http_route route);
/* Those added so far, for the guard. */
const tare_http_route *gateway_private_routes(const gateway *all, size_t *count);
void gateway_add_middleware(gateway *all, tare_http_route route);
/* Comma-separated names for `tare_http_kept`; either may be NULL. */
void gateway_keep(gateway *all, const char *headers, const char *cookies);

/* From `start` on. */

tare_loop *gateway_loop(const gateway *all);
tare_memory *gateway_memory(gateway *all);
tare_http_server *gateway_http(const gateway *all);
/* The exit status for an attempt to listen on the port that this setting names. */
int gateway_listened(const char *port_name, const tare_address *address, tare_status status);

/* The loop's log callback, unless a service sets another. */
void gateway_print_log(const tare_log_event *event, void *user);

typedef struct budget_line {
    const char *name;
    size_t bytes;
    char holds[96];
} budget_line;

const budget_line *gateway_budget_lines(const gateway *all, size_t *count);

/* Reports every pool of every service. */
typedef void service_usage_report(const char *owner, const char *pool, const tare_usage *usage,
                                  void *user);
void gateway_measure(gateway *all, service_usage_report *report, void *user);

/* The services' counters, numbered from zero. False past the last. */
bool gateway_counter(gateway *all, size_t index, service_counter *counter);

#endif
