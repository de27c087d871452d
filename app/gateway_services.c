/* What the gateway offers its services, and the calls that it makes on them. */
#include "gateway.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/allow_list.h>

const setting *gateway_setting(const gateway *all, const char *name) {
    setting_key key = settings_find(name);
    assert(key != NO_SETTING);
    return &all->settings.of[key];
}

int gateway_refuse(const gateway *all, const char *name, const char *fault) {
    const char *origin = gateway_setting(all, name)->origin;
    return complain(EXIT_USAGE, "%s%s%s %s", origin ? origin : "", origin ? ": " : "", name, fault);
}

int gateway_check_allow_list(const gateway *all, const char *name) {
    char fault[160];
    tare_slice item;
    if (tare_allow_list_check(gateway_setting(all, name)->text, &item) == TARE_OK) {
        return EXIT_DONE;
    }
    item = tare_slice_first(item, 64);
    snprintf(fault, sizeof fault,
             "takes addresses, networks such as 10.0.0.0/8, or any; not \"%.*s\"", (int)item.size,
             (const char *)item.data);
    return gateway_refuse(all, name, fault);
}

void gateway_print_url(const char *scheme, const tare_address *address) {
    char buffer[TARE_ADDRESS_TEXT_SIZE];
    tare_writer text = tare_writer_of(buffer, sizeof buffer);
    tare_write_address(&text, address);
    printf("%s://%.*s/\n", scheme, (int)text.size, buffer);
}

bool gateway_is_demo(const gateway *all) {
    return all->settings.demo;
}

tare_address gateway_address(const gateway *all, const char *port_name) {
    const setting *port = gateway_setting(all, port_name);
    tare_address address = all->settings.of[SERVER_BIND].address;
    address.port = (uint16_t)port->number;
    address.family = port->text ? address.family : 0;
    return address;
}

static bool covers(const tare_address *wide, const tare_address *other) {
    return tare_address_equal(wide, &(tare_address){.family = TARE_IPV6}) ||
           tare_address_equal(wide, &(tare_address){.family = other->family}) ||
           tare_address_equal(wide, other);
}

int gateway_check_udp_address(const gateway *all, const char *source, tare_address address) {
    const tare_address *own = &all->settings.of[SERVER_BIND].address;
    unsigned port = address.port;
    setting_key key = settings_listener(&all->settings, address.port, true);
    address.port = 0;
    if (key == NO_SETTING || (address.family && !covers(&address, own) && !covers(own, &address))) {
        return EXIT_DONE;
    }
    return complain(EXIT_USAGE, "%s and %s are both UDP port %u; give each its own",
                    setting_rule_of(key)->name, source, port);
}

int gateway_listened(const char *port_name, const tare_address *address, tare_status status) {
    return status == TARE_OK ? EXIT_DONE
                             : complain(EXIT_FAILED, "cannot listen on %s %u: %s", port_name,
                                        address->port, tare_status_text(status));
}

bool gateway_state_path(const gateway *all, const char *name, state_path *path) {
    return state_file_path(all->settings.of[SERVER_STATE].text, name, path);
}

void *gateway_state_of(gateway *all, const service *other) {
    for (size_t i = 0; i < all->part_count; i++) {
        if (all->parts[i].service == other) {
            return all->parts[i].state;
        }
    }
    return NULL;
}

void gateway_budget(gateway *all, const char *name, size_t bytes, const char *format, ...) {
    assert(all->budget_count < MOST_SERVICES);
    budget_line *line = &all->budget[all->budget_count++];
    *line = (budget_line){.name = name, .bytes = bytes};
    va_list values;
    va_start(values, format);
    vsnprintf(line->holds, sizeof line->holds, format, values);
    va_end(values);
    size_t total = all->memory.size + bytes;
    all->memory.size = total < bytes ? SIZE_MAX : total;
}

const budget_line *gateway_budget_lines(const gateway *all, size_t *count) {
    *count = all->budget_count;
    return all->budget;
}

void gateway_budget_buffers(gateway *all, uint32_t count) {
    all->port_config.buffers += count;
}

void gateway_budget_sockets(gateway *all, uint32_t count) {
    all->port_config.sockets += count;
}

bool gateway_serves_http(const gateway *all) {
    return all->http_address.family || all->https_address.family;
}

void gateway_add_route(gateway *all, tare_http_route route) {
    assert(all->http_config.route_count < MOST_ROUTES);
    all->routes[all->http_config.route_count++] = route;
}

void gateway_add_private_route(gateway *all, tare_http_route route) {
    gateway_add_route(all, route);
    all->private_routes[all->private_count++] = route;
}

const tare_http_route *gateway_private_routes(const gateway *all, size_t *count) {
    *count = all->private_count;
    return all->private_routes;
}

void gateway_add_middleware(gateway *all, tare_http_route route) {
    assert(all->http_config.middleware_count < MOST_ROUTES);
    all->middleware[all->http_config.middleware_count++] = route;
}

static const char *add_names(char list[KEPT_SIZE], const char *names) {
    size_t size = strlen(list);
    if (names) {
        assert(size + 1 + strlen(names) < KEPT_SIZE);
        snprintf(list + size, KEPT_SIZE - size, "%s%s", size ? "," : "", names);
    }
    return *list ? list : NULL;
}

void gateway_keep(gateway *all, const char *headers, const char *cookies) {
    all->http_config.kept.headers = add_names(all->kept_headers, headers);
    all->http_config.kept.cookies = add_names(all->kept_cookies, cookies);
}

tare_loop *gateway_loop(const gateway *all) {
    return all->loop;
}

tare_memory *gateway_memory(gateway *all) {
    return &all->memory;
}

tare_http_server *gateway_http(const gateway *all) {
    return all->http;
}

typedef struct measuring {
    service_usage_report *report;
    void *user;
    const char *owner;
} measuring;

static void report_for_owner(const char *pool, const tare_usage *usage, void *user) {
    const measuring *self = user;
    self->report(self->owner, pool, usage, self->user);
}

bool gateway_counter(gateway *all, size_t index, service_counter *counter) {
    for (const gateway_part *part = all->parts; part < all->parts + all->part_count; part++) {
        service_counter counters[MOST_COUNTERS] = {{0}};
        if (part->service->count) {
            part->service->count(part->state, counters);
        }
        for (size_t i = 0; i < MOST_COUNTERS && counters[i].name; i++) {
            if (index-- == 0) {
                *counter = counters[i];
                return true;
            }
        }
    }
    return false;
}

void gateway_measure(gateway *all, service_usage_report *report, void *user) {
    report("network", "sockets", tare_sockets_usage(all->loop), user);
    report("network", "buffers", tare_sockets_buffer_usage(all->loop), user);
    const tare_http_counters *http = tare_http_count(all->http);
    report("http", "connections", &http->connections, user);
    report("http", "exchanges", &http->exchanges, user);
    if (all->tls.server) {
        const tare_tls_counters *tls = tare_tls_count(all->tls.server);
        report("tls", "connections", &tls->connections, user);
        report("tls", "handshakes", &tls->handshakes, user);
        report("tls", "large_buffers", &tls->large_buffers, user);
    }
    report("http2", "connections", &tare_http2_count(all->http)->connections, user);
    if (all->tls.http3) {
        report("http3", "connections", &tare_http3_count(all->tls.http3)->connections, user);
    }
    for (size_t i = 0; i < all->part_count; i++) {
        const gateway_part *part = &all->parts[i];
        if (part->service->measure) {
            part->service->measure(part->state, report_for_owner,
                                   &(measuring){report, user, part->service->name});
        }
    }
}

int services_plan(gateway *all) {
    for (const service *const *next = services; *next; next++) {
        assert(all->part_count < MOST_SERVICES);
        size_t place = all->part_count++;
        for (; place && all->parts[place - 1].service->order > (*next)->order; place--) {
            all->parts[place] = all->parts[place - 1];
        }
        all->parts[place] = (gateway_part){*next, calloc(1, (*next)->state_size + 1)};
        if (!all->parts[place].state) {
            return complain(EXIT_FAILED, "out of memory");
        }
    }
    int exit_status = EXIT_DONE;
    for (size_t i = 0; i < all->part_count && exit_status == EXIT_DONE; i++) {
        const gateway_part *part = &all->parts[i];
        exit_status = part->service->plan ? part->service->plan(all, part->state) : EXIT_DONE;
    }
    return exit_status;
}

int services_start(gateway *all, bool network) {
    int exit_status = EXIT_DONE;
    for (size_t i = 0; i < all->part_count && exit_status == EXIT_DONE; i++) {
        const gateway_part *part = &all->parts[i];
        if (part->service->start && network == (part->service->order == ORDER_NETWORK)) {
            exit_status = part->service->start(all, part->state);
        }
    }
    return exit_status;
}

void services_describe(gateway *all) {
    for (size_t i = 0; i < all->part_count; i++) {
        if (all->parts[i].service->describe) {
            all->parts[i].service->describe(all, all->parts[i].state, !all->loop);
        }
    }
}

void services_end(gateway *all) {
    for (size_t i = all->part_count; i-- > 0;) {
        if (all->parts[i].service->end && all->parts[i].state) {
            all->parts[i].service->end(all, all->parts[i].state);
        }
    }
}

void services_free(gateway *all) {
    while (all->part_count) {
        free(all->parts[--all->part_count].state);
    }
}
