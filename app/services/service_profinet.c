/* A PROFINET DCP device on profinet.interface. It reports the interface's address, and never
 * changes it. */
#include "../service.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/encoding.h>
#include <tare/posix_ethernet.h>
#include <tare/profinet.h>

#define ADDRESS_PERIOD TARE_SECONDS(5)

#define NAME_MARK "tare-profinet-name 1"

typedef struct profinet_state {
    tare_task task;
    tare_timer timer;
    const char *interface, *allowed;
    tare_dcp_config config;
    tare_ethernet *link;
    tare_dcp_device *device;
    state_path name_file;
    state_line kept_name;
} profinet_state;

static const setting_rule rules[] = {
    {"profinet.interface", KIND_TEXT, NULL, 0, 0, "PROFINET DCP device on this Ethernet interface"},
    {"profinet.allow", KIND_TEXT, NULL, 0, 0, "Hardware addresses that may name it, or any"},
    {"profinet.name", KIND_TEXT, NULL, 0, 0, "A fixed name of station; else a tool may set one"},
    {"profinet.vendor", KIND_NUMBER, "0", 0, 65535, "The maker's number"},
    {"profinet.device", KIND_NUMBER, "0", 0, 65535, "The product's number"},
    {0},
};

/* Returns whether every item is valid, and sets `*found` if one stands for `peer`. */
static bool search_list(const char *list, const uint8_t peer[6], bool *found) {
    static const char separators[] = ",; ";
    for (size_t size; list && *(list += strspn(list, separators)); list += size) {
        uint8_t bytes[6];
        tare_writer address = tare_writer_of(bytes, sizeof bytes);
        tare_slice item = tare_slice_of(list, size = strcspn(list, separators));
        if (tare_slice_equal_caseless(item, TARE_TEXT("any"))) {
            *found = true;
            continue;
        }
        for (size_t at = 0; size == 17 && at < size; at += 3) {
            if (!at || list[at - 1] == ':' || list[at - 1] == '-') {
                tare_hex_decode(&address, tare_slice_of(list + at, 2));
            }
        }
        if (address.status != TARE_OK || address.size != sizeof bytes) {
            return false;
        }
        *found |= memcmp(bytes, peer, sizeof bytes) == 0;
    }
    return true;
}

static bool set(const tare_dcp_event *event, void *user) {
    const profinet_state *self = user;
    const tare_dcp_address *own = &self->config.address;
    bool allowed = false;
    if (!search_list(self->allowed, event->source, &allowed) || !allowed) {
        return false;
    }
    switch (event->type) {
    case TARE_DCP_SIGNAL:
        return !complain(EXIT_DONE, "profinet: a tool asks this device to flash its light");
    case TARE_DCP_ADDRESS:
        /* A controller sets the address that it expects, and may be right. */
        return memcmp(&event->address, own, sizeof own->address + sizeof own->mask) == 0;
    case TARE_DCP_NAME:
        return *self->name_file.text
                   ? state_line_write(&self->name_file, NAME_MARK,
                                      event->permanent ? event->name : TARE_TEXT(""))
                   : tare_slice_equal(event->name, self->config.name);
    default:
        return false;
    }
}

static void follow_address(tare_task *task) {
    profinet_state *self = TARE_CONTAINER(task, profinet_state, task);
    tare_dcp_address found = {0};
    struct ifaddrs *list;
    tare_timer_set(&self->timer, tare_task_now(task) + ADDRESS_PERIOD);
    if (getifaddrs(&list) != 0) {
        return;
    }
    for (const struct ifaddrs *each = list; each && !found.address[0]; each = each->ifa_next) {
        if (each->ifa_addr && each->ifa_netmask && each->ifa_addr->sa_family == AF_INET &&
            strcmp(each->ifa_name, self->interface) == 0) {
            size_t at = offsetof(struct sockaddr_in, sin_addr);
            memcpy(found.address, (const char *)each->ifa_addr + at, sizeof found.address);
            memcpy(found.mask, (const char *)each->ifa_netmask + at, sizeof found.mask);
        }
    }
    freeifaddrs(list);
    if (memcmp(&found, &self->config.address, sizeof found) != 0) {
        self->config.address = found;
        tare_dcp_report_address(self->device, &found);
    }
}

static int plan(gateway *all, void *state) {
    profinet_state *self = state;
    bool found = false;
    if (!(self->interface = gateway_setting(all, "profinet.interface")->text)) {
        return EXIT_DONE;
    }
    self->allowed = gateway_setting(all, "profinet.allow")->text;
    self->config =
        (tare_dcp_config){.name = tare_text(gateway_setting(all, "profinet.name")->text),
                          .vendor = (uint16_t)gateway_setting(all, "profinet.vendor")->number,
                          .device = (uint16_t)gateway_setting(all, "profinet.device")->number,
                          .model = "Tare",
                          .set = set,
                          .user = self};
    if (!tare_dcp_is_name(self->config.name)) {
        return gateway_refuse(all, "profinet.name",
                              "takes lower-case letters, digits, inner hyphens and dots, as in "
                              "line-1.tank, and not the form of an IP address or of port-001");
    }
    if (!search_list(self->allowed, (const uint8_t[6]){0}, &found)) {
        return gateway_refuse(all, "profinet.allow",
                              "takes hardware addresses such as 02:00:00:00:00:01, or any");
    }
    gateway_budget(all, "profinet", TARE_DCP_SIZE(0), "a DCP device");
    gateway_budget_sockets(all, 1);
    return EXIT_DONE;
}

static int recall_name(gateway *all, profinet_state *self) {
    if (!gateway_state_path(all, "profinet-name", &self->name_file) ||
        !state_line_read(&self->name_file, NAME_MARK, &self->kept_name)) {
        return EXIT_FAILED;
    }
    self->config.name = self->kept_name.reader.rest;
    return self->kept_name.reader.status == TARE_OK && tare_dcp_is_name(self->config.name)
               ? EXIT_DONE
               : complain(EXIT_FAILED,
                          "%s is damaged or of a newer version; remove it to start without a name",
                          self->name_file.text);
}

static int start(gateway *all, void *state) {
    profinet_state *self = state;
    if (!self->interface) {
        return EXIT_DONE;
    }
    if (!self->config.name.size && recall_name(all, self) != EXIT_DONE) {
        return EXIT_FAILED;
    }
    tare_loop *loop = gateway_loop(all);
    tare_status status =
        tare_posix_ethernet_open(loop, self->interface, TARE_PROFINET_ETHERTYPE, &self->link);
    if (status || (status = tare_dcp_start(loop, &self->config, self->link, gateway_memory(all),
                                           &self->device))) {
        return complain(EXIT_FAILED, "cannot use profinet.interface %s: %s", self->interface,
                        status == TARE_ERROR_DENIED    ? "raw Ethernet needs CAP_NET_RAW"
                        : status == TARE_ERROR_FOREIGN ? "it is not Ethernet"
                                                       : tare_status_text(status));
    }
    tare_task_init(&self->task, tare_loop_scheduler(loop), follow_address);
    tare_timer_init(&self->timer, &self->task);
    follow_address(&self->task);
    return EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const profinet_state *self = state;
    (void)all, (void)checking;
    if (self->interface) {
        printf("profinet://%s/\n", self->interface);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const profinet_state *self = state;
    if (self->device) {
        const tare_dcp_counters *seen = tare_dcp_count(self->device);
        counters[0] = (service_counter){"tare_profinet_denied_total", seen->denied};
        counters[1] = (service_counter){"tare_profinet_malformed_total", seen->malformed};
    }
}

static void end(gateway *all, void *state) {
    profinet_state *self = state;
    (void)all;
    if (self->device) {
        tare_timer_set(&self->timer, TARE_NEVER);
        tare_task_cancel(&self->task);
        tare_dcp_stop(self->device);
    }
    if (self->link) {
        tare_ethernet_close(self->link);
    }
}

extern const service profinet_service;
const service profinet_service = {.name = "profinet",
                                  .order = ORDER_PROTOCOL,
                                  .rules = rules,
                                  .state_size = sizeof(profinet_state),
                                  .plan = plan,
                                  .start = start,
                                  .describe = describe,
                                  .count = count,
                                  .end = end};
