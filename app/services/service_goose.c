/* Points that are published as GOOSE, or taken from it, on goose.interface. */
#include "service_points.h"

#include "../goose_columns.h"
#include <stdio.h>
#include <stdlib.h>
#include <tare/posix_ethernet.h>

typedef struct goose_state {
    const char *interface;
    goose_columns columns;
    tare_goose_publisher_config config;
    tare_ethernet *links[2];
    tare_goose_publisher *publisher;
    tare_goose_subscriber *subscriber;
} goose_state;

static const setting_rule rules[] = {
    {"goose.interface", KIND_TEXT, NULL, 0, 0, "The Ethernet interface for GOOSE; it has no login"},
    {"goose.control_block", KIND_TEXT, "TareLD0/LLN0$GO$gcb1", 0, 0, "The publisher's gocbRef"},
    {"goose.data_set", KIND_TEXT, "TareLD0/LLN0$Events", 0, 0, "Its datSet"},
    {"goose.id", KIND_TEXT, NULL, 0, 0, "Its goID; else the control block"},
    {"goose.revision", KIND_NUMBER, "1", 1, UINT32_MAX, "Its confRev"},
    {"goose.appid", KIND_TEXT, "0x0001", 0, 0, "Its APPID, in decimal or after 0x"},
    {"goose.destination", KIND_TEXT, "01:0c:cd:01:00:00", 0, 0, "The group that it sends to"},
    {"goose.tag", KIND_SWITCH, "on", 0, 0, "Send a VLAN tag"},
    {"goose.vlan", KIND_NUMBER, "0", 0, 4094, "The tag's VLAN"},
    {"goose.priority", KIND_NUMBER, "4", 0, 7, "The tag's priority"},
    {"goose.min_ms", KIND_NUMBER, "4", 1, 60000, "The first pause before a change is repeated"},
    {"goose.max_ms", KIND_NUMBER, "1000", 1, 60000, "The longest pause"},
    {"goose.simulated", KIND_SWITCH, "off", 0, 0, "Mark the messages as simulated"},
    {0},
};

static int read_names(gateway *all, tare_goose_publisher_config *config) {
    static const char *const names[] = {"goose.control_block", "goose.data_set", "goose.id"};
    const char **texts[] = {&config->control_block, &config->data_set, &config->id};
    for (size_t i = 0; i < 3; i++) {
        *texts[i] = gateway_setting(all, names[i])->text;
        if ((*texts[i] || i < 2) && !goose_is_name(tare_text(*texts[i]))) {
            return gateway_refuse(all, names[i], "takes from 1 to 129 characters of ASCII");
        }
    }
    if (!goose_read_appid(tare_text(gateway_setting(all, "goose.appid")->text), &config->appid)) {
        return gateway_refuse(all, "goose.appid", "takes 0 to 65535, or 0x0 to 0xffff");
    }
    return goose_read_address(tare_text(gateway_setting(all, "goose.destination")->text),
                              config->destination)
               ? EXIT_DONE
               : gateway_refuse(all, "goose.destination",
                                "takes a hardware address such as 01:0c:cd:01:00:01");
}

static int plan_publisher(gateway *all, goose_state *self) {
    uint32_t count;
    tare_goose_publisher_config *config = &self->config;
    *config = (tare_goose_publisher_config){
        .members = self->columns.members,
        .count = self->columns.member_count,
        .revision = (uint32_t)gateway_setting(all, "goose.revision")->number,
        .tagged = gateway_setting(all, "goose.tag")->number,
        .priority = (uint8_t)gateway_setting(all, "goose.priority")->number,
        .vlan = (uint16_t)gateway_setting(all, "goose.vlan")->number,
        .min_ms = (uint32_t)gateway_setting(all, "goose.min_ms")->number,
        .max_ms = (uint32_t)gateway_setting(all, "goose.max_ms")->number,
        .simulated = gateway_setting(all, "goose.simulated")->number};
    int exit_status = read_names(all, config);
    if (exit_status) {
        return exit_status;
    }
    if (config->min_ms > config->max_ms) {
        return gateway_refuse(
            all, gateway_setting(all, "goose.min_ms")->origin ? "goose.min_ms" : "goose.max_ms",
            "makes the first pause longer than the longest");
    }
    if (config->vlan && !config->tagged) {
        return gateway_refuse(all, "goose.vlan", "needs goose.tag on");
    }
    size_t size = tare_goose_payload_size(config, gateway_point_definitions(all, &count));
    if (size > TARE_ETHERNET_PAYLOAD_LIMIT) {
        return gateway_point_fault(all, config->members[config->count - 1].point, "goose_publish",
                                   "ends a message of up to %zu bytes, and a frame holds %d", size,
                                   TARE_ETHERNET_PAYLOAD_LIMIT);
    }
    gateway_budget(all, "goose", TARE_GOOSE_PUBLISHER_SIZE, "a publisher of %u members",
                   config->count);
    return EXIT_DONE;
}

static int plan(gateway *all, void *state) {
    goose_state *self = state;
    const goose_columns *columns = &self->columns;
    if (!tare_text(gateway_setting(all, "goose.interface")->text).size) {
        return EXIT_DONE;
    }
    self->interface = gateway_setting(all, "goose.interface")->text;
    int exit_status = goose_columns_read(&self->columns, all);
    if (exit_status) {
        return exit_status;
    }
    if (!columns->member_count && !columns->subscription_count) {
        return gateway_refuse(
            all, "goose.interface",
            "needs a point with a cell in column goose_publish or goose_subscribe");
    }
    gateway_budget_sockets(all, 2);
    if (columns->subscription_count) {
        gateway_budget(all, "goose_in", TARE_GOOSE_SUBSCRIBER_SIZE(columns->subscription_count),
                       "a subscriber to %u control blocks", columns->subscription_count);
    }
    return columns->member_count ? plan_publisher(all, self) : EXIT_DONE;
}

static int start(gateway *all, void *state) {
    goose_state *self = state;
    tare_loop *loop = gateway_loop(all);
    tare_status status = TARE_OK;
    tare_goose_subscriber_config wanted = {gateway_points(all), self->columns.subscriptions,
                                           self->columns.subscription_count};
    self->config.points = wanted.points;
    if (self->config.count &&
        !(status = tare_posix_ethernet_open(loop, self->interface, TARE_GOOSE_ETHERTYPE,
                                            &self->links[0]))) {
        status = tare_goose_publisher_start(loop, &self->config, self->links[0],
                                            gateway_memory(all), &self->publisher);
    }
    if (!status && wanted.count &&
        !(status = tare_posix_ethernet_open(loop, self->interface, TARE_GOOSE_ETHERTYPE,
                                            &self->links[1]))) {
        status = tare_goose_subscriber_start(loop, &wanted, self->links[1], gateway_memory(all),
                                             &self->subscriber);
    }
    return status ? complain(EXIT_FAILED, "cannot open goose.interface \"%s\": %s", self->interface,
                             status == TARE_ERROR_NOT_FOUND ? "there is no such interface"
                             : status == TARE_ERROR_DENIED  ? "raw Ethernet needs CAP_NET_RAW"
                             : status == TARE_ERROR_FOREIGN ? "it is not Ethernet"
                                                            : tare_status_text(status))
                  : EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    static const char *const kinds[] = {"", " (position)", " (quality)", " (time)"};
    const goose_state *self = state;
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (self->config.count) {
        printf("goose: publishes %s\n", self->config.control_block);
    }
    for (uint32_t i = 0; checking && i < self->config.count; i++) {
        const tare_mms_attribute *member = &self->config.members[i];
        printf("  %u  %s%s\n", i + 1, points[member->point].name, kinds[member->kind]);
    }
    for (uint32_t i = 0; i < self->columns.subscription_count; i++) {
        const tare_goose_subscription *each = &self->columns.subscriptions[i];
        printf("goose: subscribes to %s\n", each->control_block);
        for (uint32_t j = 0; checking && j < each->count; j++) {
            printf("  %u  %s\n", each->inputs[j].value, points[each->inputs[j].point].name);
        }
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const goose_state *self = state;
    if (self->publisher) {
        const tare_goose_publisher_counters *sent = tare_goose_publisher_count(self->publisher);
        *counters++ = (service_counter){"tare_goose_states_total", sent->states};
        *counters++ = (service_counter){"tare_goose_frames_total", sent->frames};
        *counters++ = (service_counter){"tare_goose_failures_total", sent->failures};
        *counters++ = (service_counter){"tare_goose_overflows_total", sent->overflows};
    }
    if (self->subscriber) {
        const tare_goose_subscriber_counters *seen = tare_goose_subscriber_count(self->subscriber);
        *counters++ = (service_counter){"tare_goose_accepted_total", seen->accepted};
        *counters++ = (service_counter){"tare_goose_malformed_total", seen->malformed};
        *counters++ = (service_counter){"tare_goose_denied_total", seen->denied};
        *counters++ = (service_counter){"tare_goose_stale_total", seen->stale};
        *counters++ = (service_counter){"tare_goose_gaps_total", seen->gaps};
        *counters++ = (service_counter){"tare_goose_expired_total", seen->expired};
        *counters = (service_counter){"tare_goose_mismatched_total", seen->mismatched};
    }
}

static void end(gateway *all, void *state) {
    goose_state *self = state;
    (void)all;
    if (self->publisher) {
        tare_goose_publisher_stop(self->publisher);
    }
    if (self->subscriber) {
        tare_goose_subscriber_stop(self->subscriber);
    }
    for (size_t i = 0; i < 2; i++) {
        if (self->links[i]) {
            tare_ethernet_close(self->links[i]);
        }
    }
    free(self->columns.inputs);
}

extern const service goose_service;
const service goose_service = {.name = "goose",
                               .order = ORDER_PROTOCOL,
                               .rules = rules,
                               .state_size = sizeof(goose_state),
                               .plan = plan,
                               .start = start,
                               .describe = describe,
                               .count = count,
                               .end = end};
