/* dns.port: the names of a hosts file. mdns.name: the gateway itself, by multicast. */
#include "../service.h"
#include "../text_file.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/dns_server.h>
#include <tare/mdns.h>
#include <tare/sockets_group.h>

#define MOST_NAMES 4096
#define BLANKS " \t\v\f"

typedef struct dns_state {
    char *hosts;
    tare_dns_record *records;
    uint16_t slots[2 * MOST_NAMES]; /* For finding repeated lines. */
    tare_dns_server_config config;
    tare_address address;
    tare_dns_server *server;
    tare_mdns_service offers[3];
    tare_mdns_config multicast;
    tare_mdns *responder;
} dns_state;

static const setting_rule rules[] = {
    {"dns.port", KIND_TCP_AND_UDP_PORT, NULL, 0, 65535, "Authoritative DNS server, on UDP and TCP"},
    {"dns.hosts", KIND_PATH, NULL, 0, 0, "Its names, in the format of /etc/hosts"},
    {"dns.zone", KIND_TEXT, NULL, 0, 0, "Its domain; unknown names outside it are refused"},
    {"dns.captive", KIND_ADDRESS, NULL, 0, 0, "The address of every unknown name"},
    {"dns.ttl", KIND_NUMBER, "60", 1, 604800, "Seconds for which an answer may be kept"},
    {"mdns.name", KIND_TEXT, NULL, 0, 0, "Answer to NAME.local, and announce HTTP and Modbus"},
    {"mdns.address", KIND_ADDRESS, NULL, 0, 0,
     "The IPv4 address to announce; by default server.bind"},
    {0},
};

static char *without_final_dot(char *name) {
    size_t size = name ? strlen(name) : 0;
    if (size > 1 && name[size - 1] == '.') {
        name[size - 1] = '\0';
    }
    return name;
}

/* The slot that holds the record's number, or the empty one that it belongs in. */
static uint16_t *slot_of(dns_state *self, const tare_dns_record *record) {
    uint32_t hash = 0;
    for (const char *letter = record->name; *letter; letter++) {
        hash = (hash ^ ((uint8_t)*letter | 0x20U)) * 16777619U;
    }
    for (size_t i = 0; i < sizeof record->address.bytes; i++) {
        hash = (hash ^ record->address.bytes[i]) * 16777619U;
    }
    for (hash ^= hash >> 16;; hash++) {
        uint16_t *slot = &self->slots[hash % (2 * MOST_NAMES)];
        const tare_dns_record *other = *slot ? &self->records[*slot - 1] : NULL;
        if (!other ||
            (tare_address_equal(&other->address, &record->address) &&
             tare_slice_equal_caseless(tare_text(other->name), tare_text(record->name)))) {
            return slot;
        }
    }
}

static int read_line(dns_state *self, char *line, const char *path, unsigned number) {
    char *rest;
    line[strcspn(line, "#")] = '\0';
    char *first = strtok_r(line, BLANKS, &rest);
    tare_dns_record record = {0};
    if (!first) {
        return EXIT_DONE;
    }
    /* An interface, as in fe80::1%lo0, means nothing to another host. */
    first[strcspn(first, "%")] = '\0';
    if (!strpbrk(first, ".:") ||
        tare_address_parse(tare_text(first), 0, &record.address) != TARE_OK) {
        return complain(
            EXIT_USAGE,
            "%s line %u: \"%.80s\" is not an IP address; write ADDRESS NAME, with a space between",
            path, number, first);
    }
    for (char *name; (name = strtok_r(NULL, BLANKS, &rest));) {
        record.name = without_final_dot(name);
        if (tare_dns_record_check(&record) != TARE_OK) {
            return complain(EXIT_USAGE,
                            "%s line %u: \"%.80s\" is not a host name: letters, digits, - and _, "
                            "up to 63 between dots and 253 in all",
                            path, number, name);
        }
        uint16_t *slot = slot_of(self, &record);
        if (*slot) {
            continue;
        }
        if (self->config.zone.count == MOST_NAMES) {
            return complain(EXIT_USAGE, "%s line %u: more than %d names", path, number, MOST_NAMES);
        }
        self->records[self->config.zone.count++] = record;
        *slot = (uint16_t)self->config.zone.count;
    }
    return record.name ? EXIT_DONE
                       : complain(EXIT_USAGE, "%s line %u: %s has no name", path, number, first);
}

static int read_hosts(dns_state *self, const char *path) {
    if (!(self->hosts = read_text_file(path, 1 << 20))) {
        return EXIT_USAGE;
    }
    if (!(self->config.zone.records = self->records = calloc(MOST_NAMES, sizeof *self->records))) {
        return complain(EXIT_FAILED, "not enough memory for the names of %s", path);
    }
    int exit_status = EXIT_DONE;
    char *line = self->hosts;
    for (unsigned number = 1; line && exit_status == EXIT_DONE; number++) {
        char *next = strchr(line, '\n');
        if (next) {
            *next++ = '\0';
        }
        exit_status = read_line(self, line, path, number);
        line = next;
    }
    return exit_status || self->config.zone.count ? exit_status
                                                  : complain(EXIT_USAGE, "%s has no names", path);
}

static int plan_server(gateway *all, dns_state *self) {
    const setting *hosts = gateway_setting(all, "dns.hosts");
    const setting *zone = gateway_setting(all, "dns.zone");
    self->address = gateway_address(all, "dns.port");
    self->config = (tare_dns_server_config){
        .zone = {.origin = without_final_dot(zone->text),
                 .captive = gateway_setting(all, "dns.captive")->address,
                 .lifetime_s = (uint32_t)gateway_setting(all, "dns.ttl")->number},
        .connections = 8,
        .reply_size = 8192};
    if (zone->text &&
        tare_dns_record_check(&(tare_dns_record){zone->text, .text = ""}) != TARE_OK) {
        return complain(EXIT_USAGE, "%s: dns.zone \"%s\" is not a domain name", zone->origin,
                        zone->text);
    }
    const char *named = hosts->text ? "dns.hosts" : zone->text ? "dns.zone" : "dns.captive";
    if (gateway_setting(all, named)->text && !self->address.family) {
        return gateway_refuse(all, named, "needs dns.port");
    }
    if (self->address.family) {
        gateway_budget(all, "dns", tare_dns_server_size(&self->config), "UDP and %u connections",
                       self->config.connections);
        gateway_budget_sockets(all, self->config.connections + 3);
    }
    return hosts->text ? read_hosts(self, hosts->text) : EXIT_DONE;
}

static int plan_multicast(gateway *all, dns_state *self) {
    static const char *const kinds[][3] = {{"http.port", "_http._tcp", "path=/"},
                                           {"https.port", "_https._tcp", "path=/"},
                                           {"modbus.port", "_mbap._tcp", NULL}};
    const setting *name = gateway_setting(all, "mdns.name");
    const setting *own = gateway_setting(all, "mdns.address");
    tare_mdns_config *config = &self->multicast;
    if (!name->text) {
        return EXIT_DONE;
    }
    *config = (tare_mdns_config){name->text,
                                 (own->text ? own : gateway_setting(all, "server.bind"))->address,
                                 .services = self->offers};
    if (config->ipv4.family != TARE_IPV4 || config->ipv4.bytes[0] == 0) {
        return complain(EXIT_USAGE,
                        "%s: mdns.name needs one IPv4 address of this host in mdns.address",
                        name->origin);
    }
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        tare_address address = gateway_address(all, kinds[i][0]);
        if (address.family && address.port) {
            self->offers[config->service_count++] =
                (tare_mdns_service){kinds[i][1], address.port, kinds[i][2]};
        }
    }
    if (tare_mdns_check(config) != TARE_OK) {
        return complain(EXIT_USAGE,
                        "%s: mdns.name takes up to 56 letters, digits, - and _, without .local",
                        name->origin);
    }
    gateway_budget(all, "mdns", TARE_MDNS_SIZE, "a responder and its two packets");
    gateway_budget_sockets(all, 1);
    return EXIT_DONE;
}

static int plan(gateway *all, void *state) {
    int exit_status = plan_server(all, state);
    return exit_status == EXIT_DONE ? plan_multicast(all, state) : exit_status;
}

static int start(gateway *all, void *state) {
    static const tare_address group = TARE_MDNS_GROUP;
    dns_state *self = state;
    tare_loop *loop = gateway_loop(all);
    tare_endpoint *endpoint;
    tare_status status;
    if (self->address.family &&
        (status = tare_dns_server_start(loop, &self->config, &self->address, gateway_memory(all),
                                        &self->server))) {
        return gateway_listened("dns.port", &self->address, status);
    }
    if (self->multicast.name &&
        ((status = tare_sockets_open_group(loop, &group, &self->multicast.ipv4, &endpoint)) ||
         (status = tare_mdns_start(loop, &self->multicast, endpoint, gateway_memory(all),
                                   &self->responder)))) {
        return complain(EXIT_FAILED, "cannot start mDNS: %s", tare_status_text(status));
    }
    return EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const dns_state *self = state;
    char buffer[TARE_ADDRESS_TEXT_SIZE];
    tare_writer text = tare_writer_of(buffer, sizeof buffer);
    (void)all;
    if (self->address.family) {
        gateway_print_url("dns", &self->address);
    }
    for (size_t i = 0; checking && i < self->config.zone.count; i++) {
        text.size = 0;
        tare_write_address(&text, &self->records[i].address);
        printf("  %s  %.*s\n", self->records[i].name, (int)text.size, buffer);
    }
    if (self->multicast.name) {
        printf("mdns://%s.local/\n", self->multicast.name);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const dns_state *self = state;
    if (self->server) {
        report("connections", &tare_dns_server_count(self->server)->connections, user);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const dns_state *self = state;
    if (self->server) {
        const tare_dns_server_counters *served = tare_dns_server_count(self->server);
        *counters++ = (service_counter){"tare_dns_queries_total", served->queries};
        *counters++ = (service_counter){"tare_dns_malformed_total", served->malformed};
        *counters++ = (service_counter){"tare_dns_refused_total", served->refused};
    }
    if (self->responder) {
        const tare_mdns_counters *heard = tare_mdns_count(self->responder);
        *counters++ = (service_counter){"tare_mdns_malformed_total", heard->malformed};
        *counters = (service_counter){"tare_mdns_conflicts_total", heard->conflicts};
    }
}

static void end(gateway *all, void *state) {
    dns_state *self = state;
    (void)all;
    if (self->server) {
        tare_dns_server_stop(self->server);
    }
    if (self->responder) {
        tare_mdns_stop(self->responder);
    }
    free(self->records);
    free(self->hosts);
}

extern const service dns_service;
const service dns_service = {.name = "dns",
                             .order = ORDER_PROTOCOL,
                             .rules = rules,
                             .state_size = sizeof(dns_state),
                             .plan = plan,
                             .start = start,
                             .describe = describe,
                             .measure = measure,
                             .count = count,
                             .end = end};
