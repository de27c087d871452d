/* A gateway on host 0 of the simulator, with pools that are too small for its users. It polls a
 * controller, serves points over HTTP, HTTPS and CoAP, keeps files, and has an outbox. */
#ifndef SIM_GATEWAY_H
#define SIM_GATEWAY_H

#include "testing.h"
#include "tls_pair.h"
#include <tare/coap_points.h>
#include <tare/modbus_points.h>
#include <tare/mqtt_points.h>
#include <tare/points_http.h>
#include <tare/sim_device.h>
#include <tare/stored_files.h>
#include <tare/webdav.h>

enum { GATEWAY_HOST, USERS_HOST, PLANT_HOST, HOSTS };
enum { READING, SETPOINT, POINTS };
enum { PART_SIZE = 128 * 1024, MOST_RECORDS = 2048 };

static struct {
    tare_loop *loop;
    tare_memory memory;
    tare_block_part parts[2];
    tare_points *points;
    tare_modbus_poller_config field;
    tare_modbus_poller *poller;
    tare_kv *kv;
    tare_stored_files *files;
    tare_queue *queue;
    tare_mqtt *mqtt;
    tare_mqtt_outbox *outbox;
    tare_mqtt_points *feed;
    tare_points_site site;
    tare_http_route routes[3];
    tare_http_server *http;
    tare_tls *tls;
    tare_coap_points binding;
    tare_coap_route coap_route;
    tare_coap_server *coap;
    tare_task recorder;
    tare_timer timer;
    tare_waiter waiter;
    bool syncing;
} gateway;

/* The numbered records that the gateway has put in its outbox, over all its lives. */
static struct {
    unsigned next, end;
    bool durable[MOST_RECORDS];
} records;

static void record(tare_task *task) {
    char text[16];
    tare_wal *wal = tare_queue_wal(gateway.queue);
    if (!gateway.syncing && records.next < records.end && tare_timer_expired(&gateway.timer)) {
        snprintf(text, sizeof text, "%u", records.next);
        tare_mqtt_message message = {.topic = TARE_TEXT("record"), .payload = tare_text(text)};
        tare_status status = tare_mqtt_outbox_publish(gateway.outbox, &message, &gateway.waiter);
        if (status == TARE_AGAIN) {
            return;
        }
        assert_status(status == TARE_ERROR_FULL ? TARE_OK : status, TARE_OK);
        records.next++;
        gateway.syncing = status == TARE_OK;
        tare_timer_set(&gateway.timer, tare_task_now(task) + TARE_MILLISECONDS(700));
    }
    if (gateway.syncing && tare_wal_sync(wal, tare_wal_accepted(wal), &gateway.waiter) == TARE_OK) {
        records.durable[records.next - 1] = true;
        gateway.syncing = false;
        tare_task_wake(task);
    }
}

static void start_field(void) {
    static const tare_point_definition definitions[POINTS] = {
        {.name = "reading", .type = TARE_TYPE_U16},
        {.name = "setpoint", .type = TARE_TYPE_U16, .writable = true}};
    static const tare_modbus_source sources[POINTS] = {
        {.point = READING, .unit = 1, .place = {.table = TARE_MODBUS_HOLDING, .address = READING}},
        {.point = SETPOINT,
         .unit = 1,
         .place = {.table = TARE_MODBUS_HOLDING, .address = SETPOINT}}};
    tare_points_config table = {.definitions = definitions, .count = POINTS, .changes = 8};
    assert_ok(tare_points_start(gateway.loop, &table, &gateway.memory, &gateway.points));
    gateway.field =
        (tare_modbus_poller_config){.points = gateway.points, .sources = sources, .count = POINTS};
    tare_modbus_client_config link = {.host = TARE_TEXT("10.0.0.3")};
    assert_ok(
        tare_modbus_client_start_tcp(gateway.loop, &link, &gateway.memory, &gateway.field.client));
    assert_ok(
        tare_modbus_poller_start(gateway.loop, &gateway.field, &gateway.memory, &gateway.poller));
}

static void start_uplink(tare_block *device) {
    tare_mqtt_config client = {TARE_TEXT("mqtt://10.0.0.3"), .version = TARE_MQTT_5,
                               .client_id = TARE_TEXT("gateway"), .queue_size = 512,
                               .in_flight = 3};
    assert_ok(tare_queue_start(gateway.loop, &(tare_queue_config){.wal.device = device},
                               &gateway.memory, &gateway.queue));
    assert_ok(tare_mqtt_start(gateway.loop, &client, &gateway.memory, &gateway.mqtt));
    assert_ok(tare_mqtt_outbox_start(gateway.mqtt,
                                     &(tare_mqtt_outbox_config){.queue = gateway.queue},
                                     &gateway.memory, &gateway.outbox));
    tare_mqtt_points_config feed = {gateway.points, gateway.outbox, TARE_TEXT("plant"), false, 0};
    assert_ok(tare_mqtt_points_start(gateway.loop, &feed, &gateway.memory, &gateway.feed));
    tare_task_init(&gateway.recorder, tare_loop_scheduler(gateway.loop), record);
    tare_timer_init(&gateway.timer, &gateway.recorder);
    tare_timer_set(&gateway.timer, tare_task_now(&gateway.recorder));
    gateway.waiter.task = &gateway.recorder;
}

static void start_web(tare_block *device, uint32_t seed) {
    tare_webdav *webdav;
    assert_ok(tare_kv_start(gateway.loop, &(tare_kv_config){.wal.device = device}, &gateway.memory,
                            &gateway.kv));
    tare_stored_files_config files = {.kv = gateway.kv, .writers = 1 + seed % 2};
    assert_ok(tare_stored_files_start(gateway.loop, &files, &gateway.memory, &gateway.files));
    tare_webdav_config drive = {.files = tare_stored_files_seam(gateway.files)};
    assert_ok(tare_webdav_start(gateway.loop, &drive, &gateway.memory, &webdav));
    assert_ok(tare_points_site_start(&gateway.site, gateway.loop, gateway.points, &gateway.memory));
    gateway.routes[0] = (tare_http_route){NULL, "/files/*", tare_webdav_serve, webdav};
    gateway.routes[1] = (tare_http_route){"GET, PUT", "/points/*", tare_points_one, &gateway.site};
    gateway.routes[2] = (tare_http_route){"GET", "/events", tare_sse_serve, &gateway.site.events};
    tare_http_config config = {.routes = gateway.routes,
                               .explain = tare_status_text,
                               .route_count = COUNT(gateway.routes),
                               .kept.headers = TARE_WEBDAV_HEADERS ", " TARE_SSE_HEADERS,
                               .connections = 2 + seed % 3,
                               .exchanges = 1 + seed / 3 % 3,
                               .exchange_size = TARE_WEBDAV_STATE_SIZE(0) + 1024};
    pair.server_config.connections = 1 + seed / 9 % 2;
    assert_ok(
        tare_tls_server_start(gateway.loop, &pair.server_config, &gateway.memory, &gateway.tls));
    assert_ok(tare_http_start(gateway.loop, &config, &gateway.memory, &gateway.http));
    assert_ok(tare_http_listen(gateway.http, "http://10.0.0.1", NULL));
    assert_ok(tare_http_listen(gateway.http, "https://10.0.0.1", tare_tls_layer(gateway.tls)));
}

static void start_coap(void) {
    tare_endpoint *endpoint;
    tare_address address = tare_sim_address(GATEWAY_HOST, 5683);
    gateway.binding.points = gateway.points;
    gateway.coap_route = tare_coap_points_route(&gateway.binding);
    tare_coap_config config = {
        .routes = &gateway.coap_route, .route_count = 1, .exchanges = 1, .observers = 2};
    assert_ok(tare_endpoint_open(gateway.loop, &address, NULL, &endpoint));
    assert_ok(tare_coap_start(gateway.loop, &config, endpoint, &gateway.memory, &gateway.coap));
    tare_coap_points_follow(&gateway.binding, gateway.loop, gateway.coap);
}

/* Its RAM starts as garbage. The seed picks the sizes of its pools. */
static void gateway_boot(tare_loop *loop, tare_block *device, uint32_t seed) {
    static uint8_t bytes[128 * 1024];
    memset(&gateway, 0, sizeof gateway);
    memset(bytes, 0xa5, sizeof bytes);
    gateway.loop = loop;
    gateway.memory = (tare_memory)TARE_MEMORY(bytes);
    start_field();
    start_uplink(tare_block_part_init(&gateway.parts[0], device, 0, PART_SIZE));
    start_web(tare_block_part_init(&gateway.parts[1], device, PART_SIZE, PART_SIZE), seed);
    start_coap();
}

static void gateway_assert_at_rest(void) {
    const tare_http_counters *http = tare_http_count(gateway.http);
    const tare_tls_counters *tls = tare_tls_count(gateway.tls);
    assert_int_equal(http->connections.used, 0);
    assert_int_equal(http->exchanges.used, 0);
    assert_int_equal(tls->connections.used, 0);
    assert_int_equal(tls->handshakes.used, 0);
    assert_int_equal(tls->large_buffers.used, 0);
    assert_int_equal(gateway.site.events.viewers.used, 0);
    assert_int_equal(tare_stored_files_usage(gateway.files)->used, 0);
    assert_int_equal(tare_mqtt_count(gateway.mqtt)->queue.used, 0);
    assert_int_equal(tare_coap_count(gateway.coap)->observers.used, 0);
}

static void gateway_stop(tare_sim *sim) {
    tare_timer_set(&gateway.timer, TARE_NEVER);
    tare_coap_points_unfollow(&gateway.binding);
    tare_coap_stop(gateway.coap);
    tare_http_stop(gateway.http);
    tare_tls_stop(gateway.tls);
    tare_stored_files_stop(gateway.files);
    tare_mqtt_points_stop(gateway.feed);
    tare_mqtt_outbox_stop(gateway.outbox);
    tare_mqtt_stop(gateway.mqtt);
    tare_modbus_poller_stop(gateway.poller);
    tare_modbus_client_stop(gateway.field.client);
    for (size_t i = 0; i < 2; i++) {
        tare_status status = TARE_AGAIN;
        for (size_t tries = 0; tries < 100 && status == TARE_AGAIN; tries++) {
            status = i ? tare_kv_stop(gateway.kv, NULL)
                       : tare_wal_stop(tare_queue_wal(gateway.queue), NULL);
            tare_sim_run(sim, TARE_SECONDS(1));
        }
        assert_ok(status);
    }
}

#endif
