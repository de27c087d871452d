/* The points as an SNMP agent on snmp.port, and notifications to snmp.trap. */
#include "service_points.h"

#include "../reach.h"
#include "../remote_url.h"
#include "../snmp_engine.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/snmp_points.h>
#include <tare/snmp_usm.h>

#define COLUMN "snmp"

typedef struct snmp_state {
    bool on;
    tare_address address;
    tare_snmp_config config;
    tare_snmp_notifier_config target;
    tare_snmp_user user;
    tare_snmp_points points;
    tare_snmp_table table;
    uint32_t object_id[8];
    bool *watched;
    remote_url manager;
    reach network;
    tare_snmp_agent *agent;
    tare_snmp_notifier *notifier;
} snmp_state;

static const setting_rule rules[] = {
    {"snmp.port", KIND_UDP_PORT, NULL, 0, 65535, "SNMP agent; it needs a community or a user"},
    {"snmp.community", KIND_TEXT, NULL, 0, 0, "Lets versions 1 and 2c read"},
    {"snmp.write_community", KIND_TEXT, NULL, 0, 0, "Lets versions 1 and 2c read and write"},
    {"snmp.user", KIND_TEXT, NULL, 0, 0, "The version 3 user"},
    {"snmp.password", KIND_TEXT, NULL, 0, 0, "The user's, for authentication"},
    {"snmp.privacy_password", KIND_TEXT, NULL, 0, 0, "The user's, for AES; by default the same"},
    {"snmp.hash", KIND_TEXT, "SHA-256", 0, 0, "SHA-256, SHA-384, SHA-512 or SHA-1"},
    {"snmp.user_writes", KIND_SWITCH, "off", 0, 0, "Let the user write"},
    {"snmp.contact", KIND_TEXT, NULL, 0, 0, "sysContact"},
    {"snmp.name", KIND_TEXT, NULL, 0, 0, "sysName"},
    {"snmp.location", KIND_TEXT, NULL, 0, 0, "sysLocation"},
    {"snmp.enterprise", KIND_NUMBER, "32473", 1, UINT32_MAX, "The number that TARE-MIB is under"},
    {"snmp.bulk_factor", KIND_NUMBER, "8", 1, 100, "How much larger a GETBULK reply may be"},
    {"snmp.trap", KIND_TEXT, NULL, 0, 0, "The manager to notify, as HOST or HOST:PORT"},
    {"snmp.trap_community", KIND_TEXT, NULL, 0, 0, "Notify in version 2c; else as snmp.user"},
    {"snmp.inform", KIND_SWITCH, "off", 0, 0, "Repeat each notification until it is confirmed"},
    {0},
};

static const char *text_of(gateway *all, const char *name) {
    const char *text = gateway_setting(all, name)->text;
    return text && *text ? text : NULL;
}

static const tare_hash_algorithm *hash_named(tare_slice name) {
    return tare_list_has(TARE_TEXT("SHA-256,SHA256"), name)   ? &tare_sha256
           : tare_list_has(TARE_TEXT("SHA-384,SHA384"), name) ? &tare_sha384
           : tare_list_has(TARE_TEXT("SHA-512,SHA512"), name) ? &tare_sha512
           : tare_list_has(TARE_TEXT("SHA-1,SHA1,SHA"), name) ? &tare_sha1
                                                              : NULL;
}

static int make_key(gateway *all, const char *name, const tare_hash_algorithm *hash, uint8_t *key) {
    tare_snmp_key_job job;
    return tare_snmp_key_start(&job, hash, tare_text(text_of(all, name)), key) == TARE_OK &&
                   tare_job_finish(&job.job) == TARE_OK
               ? EXIT_DONE
               : gateway_refuse(all, name, "needs at least 8 characters for snmp.user");
}

static int plan_user(gateway *all, tare_snmp_user *user) {
    const char *privacy = "snmp.privacy_password";
    if (!(user->name = text_of(all, "snmp.user"))) {
        return text_of(all, "snmp.password")
                   ? gateway_refuse(all, "snmp.password", "needs snmp.user")
                   : EXIT_DONE;
    }
    if (strlen(user->name) > 32) {
        return gateway_refuse(all, "snmp.user", "takes at most 32 bytes");
    }
    if (!(user->hash = hash_named(tare_text(text_of(all, "snmp.hash"))))) {
        return gateway_refuse(all, "snmp.hash", "takes SHA-256, SHA-384, SHA-512 or SHA-1");
    }
    user->writes = gateway_setting(all, "snmp.user_writes")->number;
    int exit_status = make_key(all, "snmp.password", user->hash, user->authentication_key);
    return exit_status ? exit_status
                       : make_key(all, text_of(all, privacy) ? privacy : "snmp.password",
                                  user->hash, user->privacy_key);
}

/* With no column, the bools are watched. */
static int plan_watched(gateway *all, snmp_state *self) {
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    if (!(self->watched = calloc(count + 1, sizeof *self->watched))) {
        return complain(EXIT_FAILED, "not enough memory for SNMP's notifications");
    }
    for (uint32_t point = 0; point < count; point++) {
        tare_slice cell = tare_text(gateway_point_cell(all, point, COLUMN));
        if (cell.size && !tare_slice_equal_caseless(cell, TARE_TEXT("trap"))) {
            return gateway_point_fault(all, point, COLUMN, "is not \"trap\" or empty");
        }
        self->watched[point] =
            gateway_points_have(all, COLUMN) ? cell.size : points[point].type == TARE_TYPE_BOOL;
    }
    return EXIT_DONE;
}

static int plan_target(gateway *all, snmp_state *self, const char *manager) {
    const char *fault = remote_place_read(&self->manager, manager);
    if (fault) {
        return gateway_refuse(all, "snmp.trap", fault);
    }
    self->target =
        (tare_snmp_notifier_config){.host = tare_text(self->manager.host),
                                    .port = self->manager.port,
                                    .community = text_of(all, "snmp.trap_community"),
                                    .informs = gateway_setting(all, "snmp.inform")->number};
    if (!self->target.community && !self->user.name) {
        return gateway_refuse(all, "snmp.trap", "needs snmp.trap_community or snmp.user");
    }
    self->target.user = self->target.community ? NULL : &self->user;
    gateway_budget(all, "snmp_trap", TARE_SNMP_NOTIFIER_SIZE(0) + reach_size(&self->network),
                   "a notifier and its resolver");
    gateway_budget_sockets(all, 1);
    return reach_load(&self->network) ? EXIT_DONE : EXIT_USAGE;
}

static int plan(gateway *all, void *state) {
    snmp_state *self = state;
    const char *manager = text_of(all, "snmp.trap");
    self->address = gateway_address(all, "snmp.port");
    if (!(self->on = self->address.family || manager)) {
        return EXIT_DONE;
    }
    uint32_t enterprise = (uint32_t)gateway_setting(all, "snmp.enterprise")->number;
    memcpy(self->object_id, (uint32_t[]){1, 3, 6, 1, 4, 1, enterprise, 1}, sizeof self->object_id);
    self->config = (tare_snmp_config){
        .tables = &self->table,
        .table_count = 1,
        .community = text_of(all, "snmp.community"),
        .write_community = text_of(all, "snmp.write_community"),
        .description = "Tare " TARE_VERSION,
        .contact = text_of(all, "snmp.contact"),
        .name = text_of(all, "snmp.name"),
        .location = text_of(all, "snmp.location"),
        .object_id = TARE_SNMP_OID(self->object_id),
        .bulk_factor = (uint16_t)gateway_setting(all, "snmp.bulk_factor")->number};
    int exit_status = plan_user(all, &self->user);
    if (!exit_status && self->address.family && !self->config.community &&
        !self->config.write_community && !self->user.name) {
        return gateway_refuse(all, "snmp.port", "needs snmp.community or snmp.user");
    }
    gateway_budget(all, "snmp",
                   tare_snmp_size(&self->config) + (self->user.name ? TARE_SNMP_USM_SIZE(1) : 0),
                   "an agent with its two messages");
    gateway_budget_sockets(all, 1);
    exit_status = exit_status ? exit_status : plan_watched(all, self);
    return exit_status || !manager ? exit_status : plan_target(all, self, manager);
}

static int start_security(gateway *all, snmp_state *self) {
    state_path path;
    stored_engine engine;
    if (!gateway_state_path(all, "snmp-engine", &path) ||
        !snmp_engine_boot(&path, self->object_id[6], &engine)) {
        return EXIT_FAILED;
    }
    tare_snmp_usm_config config = {{engine.id, engine.id_size}, engine.boots, &self->user, 1};
    tare_status status =
        tare_snmp_usm_start(gateway_loop(all), &config, gateway_memory(all), &self->config.usm);
    printf("snmp engine id: 0x");
    for (size_t i = 0; i < engine.id_size; i++) {
        printf("%02x%s", engine.id[i], i + 1 < engine.id_size ? "" : "\n");
    }
    return status ? complain(EXIT_FAILED, "cannot start SNMPv3: %s", tare_status_text(status))
                  : EXIT_DONE;
}

static tare_status start_notifier(gateway *all, snmp_state *self) {
    static const uint32_t cold_start[] = {1, 3, 6, 1, 6, 3, 1, 1, 5, 1};
    tare_status status = reach_join(&self->network, gateway_loop(all), gateway_memory(all));
    self->target.resolver = self->network.dialer.resolver;
    if (status || (status = tare_snmp_notifier_start(self->agent, &self->target,
                                                     gateway_memory(all), &self->notifier))) {
        return status;
    }
    tare_snmp_points_watch(&self->points, gateway_loop(all), self->notifier, self->watched);
    return tare_snmp_notify(self->notifier, (tare_snmp_oid)TARE_SNMP_OID(cold_start), NULL, 0,
                            NULL);
}

static int start(gateway *all, void *state) {
    snmp_state *self = state;
    if (!self->on) {
        return EXIT_DONE;
    }
    if (self->user.name && start_security(all, self) != EXIT_DONE) {
        return EXIT_FAILED;
    }
    self->table = tare_snmp_points_init(&self->points, gateway_points(all), self->object_id[6]);
    tare_status status = tare_snmp_start(gateway_loop(all), &self->config,
                                         self->address.family ? &self->address : NULL,
                                         gateway_memory(all), &self->agent);
    if (status != TARE_OK) {
        return gateway_listened("snmp.port", &self->address, status);
    }
    status = self->target.host.size ? start_notifier(all, self) : TARE_OK;
    tare_wipe(&self->user, sizeof self->user);
    return status ? complain(EXIT_FAILED, "cannot notify snmp.trap: %s", tare_status_text(status))
                  : EXIT_DONE;
}

static void describe(gateway *all, void *state, bool checking) {
    const snmp_state *self = state;
    (void)all;
    (void)checking;
    if (self->address.family) {
        gateway_print_url("snmp", &self->address);
    }
}

static void count(void *state, service_counter counters[MOST_COUNTERS]) {
    const snmp_state *self = state;
    if (self->agent) {
        const tare_snmp_counters *seen = tare_snmp_count(self->agent);
        counters[0] = (service_counter){"tare_snmp_received_total", seen->received};
        counters[1] = (service_counter){"tare_snmp_malformed_total", seen->malformed};
        counters[2] = (service_counter){"tare_snmp_bad_logins_total", seen->bad_logins};
    }
}

static void end(gateway *all, void *state) {
    snmp_state *self = state;
    (void)all;
    if (self->notifier) {
        tare_snmp_notifier_stop(self->notifier);
    }
    tare_snmp_points_unwatch(&self->points);
    if (self->agent) {
        tare_snmp_stop(self->agent);
    }
    reach_stop(&self->network);
    tare_wipe(&self->user, sizeof self->user);
    free(self->watched);
}

extern const service snmp_service;
const service snmp_service = {.name = "snmp",
                              .order = ORDER_PROTOCOL,
                              .rules = rules,
                              .state_size = sizeof(snmp_state),
                              .plan = plan,
                              .start = start,
                              .describe = describe,
                              .count = count,
                              .end = end};
