/* An agent on host 0 of the simulator, with points, a table of odd values and one user. */
#ifndef SNMP_SITE_H
#define SNMP_SITE_H

#include "management/snmp/snmp_message.h"
#include <stdlib.h>
#include <string.h>
#include <tare/sim.h>
#include <tare/snmp_points.h>
#include <tare/snmp_usm.h>

#define SITE_POINTS 300

static struct {
    tare_sim *sim;
    tare_memory memory;
    tare_points *points;
    tare_snmp_points served;
    tare_snmp_table tables[2];
    tare_snmp_agent *agent;
    tare_task task;
    tare_endpoint *manager;
    tare_datagram last;
    uint8_t reply[2048];
} site;

static const uint32_t odd_entry[] = {1, 3, 6, 1, 4, 1, 4294967295, 16384};
static const tare_snmp_user site_user = {"ada", &tare_sha256, {1}, {2}, false, true};

/* Column 1 is a string as long as the row's number, 2 a Counter64, 3 too wide for its type, and in
 * 4 the rows never advance. */
static int serve_odd(tare_snmp_event *event, void *user) {
    static const uint8_t filler[2000] = {0};
    uint32_t row = tare_snmp_row(event, sizeof filler);
    (void)user;
    if (event->type == TARE_SNMP_NEXT_ROW) {
        int result = tare_snmp_next_numbered(event, sizeof filler);
        event->next[0] = event->column == 4 ? 1 : event->next[0];
        return result;
    }
    event->value = event->column == 1 ? tare_snmp_string(tare_slice_of(filler, row))
                   : event->column == 2
                       ? (tare_snmp_value){TARE_SNMP_COUNTER64, .as.counter64 = UINT64_MAX}
                       : tare_snmp_number(TARE_SNMP_GAUGE, event->column == 3 ? -1 : 1);
    return row ? TARE_SNMP_DONE : TARE_SNMP_ABSENT;
}

static void site_idle(tare_task *task) {
    (void)task;
}

/* Point 0 is a writable i16 and 1 a writable text; of the rest only the last has a value. */
static void site_start(void) {
    static uint8_t bytes[TARE_SIM_SIZE(0, 0, 0) + TARE_POINTS_SIZE(SITE_POINTS, 64, 0) +
                         TARE_SNMP_SIZE(2, 0) + TARE_SNMP_USM_SIZE(1) + TARE_SNMP_NOTIFIER_SIZE(0)];
    static tare_point_definition definitions[SITE_POINTS];
    static char names[SITE_POINTS][3];
    for (size_t i = 0; i < SITE_POINTS; i++) {
        names[i][0] = (char)('a' + i / 26);
        names[i][1] = (char)('a' + i % 26);
        definitions[i] = (tare_point_definition){
            .name = names[i], .type = i == 1 ? TARE_TYPE_TEXT : TARE_TYPE_I16, .writable = i < 2};
    }
    memset(&site, 0, sizeof site);
    site.memory = (tare_memory)TARE_MEMORY(bytes);
    if (tare_sim_start(NULL, &site.memory, &site.sim)) {
        abort();
    }
    tare_loop *loop = tare_sim_loop(site.sim, 0);
    tare_points_config table = {.definitions = definitions, .count = SITE_POINTS};
    tare_snmp_usm_config security = {TARE_TEXT("engine"), 1, &site_user, 1};
    tare_snmp_config config = {
        .tables = site.tables, .table_count = 2, .community = "look", .write_community = "touch"};
    tare_address agent = tare_sim_address(0, 161);
    tare_address manager = tare_sim_address(1, 162);
    tare_task_init(&site.task, tare_loop_scheduler(tare_sim_loop(site.sim, 1)), site_idle);
    if (tare_points_start(loop, &table, &site.memory, &site.points) ||
        tare_points_set(site.points, SITE_POINTS - 1, tare_value_integer(-7), TARE_QUALITY_GOOD,
                        0)) {
        abort();
    }
    site.tables[0] = (tare_snmp_table){TARE_SNMP_OID(odd_entry), 4, .handler = serve_odd};
    site.tables[1] = tare_snmp_points_init(&site.served, site.points, 9);
    if (tare_snmp_usm_start(loop, &security, &site.memory, &config.usm) ||
        tare_snmp_start(loop, &config, &agent, &site.memory, &site.agent) ||
        tare_endpoint_open(tare_sim_loop(site.sim, 1), &manager, &site.task, &site.manager)) {
        abort();
    }
}

/* The next datagram to the manager within the time, or nothing. */
static tare_slice site_await(uint32_t milliseconds) {
    tare_sim_run(site.sim, TARE_MILLISECONDS(milliseconds));
    tare_span buffer = tare_span_of(site.reply, sizeof site.reply);
    return tare_endpoint_receive(site.manager, buffer, &site.last) == TARE_OK ? site.last.data
                                                                              : TARE_TEXT("");
}

static inline tare_slice site_ask(tare_slice request) {
    tare_datagram datagram = {.data = request, .peer = tare_sim_address(0, 161)};
    if (tare_endpoint_send(site.manager, &datagram) != TARE_OK) {
        abort();
    }
    return site_await(100);
}

#endif
