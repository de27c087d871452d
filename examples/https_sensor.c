/* A sensor that serves its readings over HTTPS and publishes each change by MQTT over TLS. One
 * certificate serves both. Nothing is stored: mqtt_sensor.c has an outbox for that.
 *
 *   https_sensor FILE_WITH_KEY_AND_CERTIFICATE BROKER_CA mqtts://localhost [URL]
 *   curl --cacert ca.pem https://localhost:8443/readings/temperature
 *
 * Anyone who reaches the URL may read. login.c shows how to guard it.
 */
#include <stdio.h>
#include <tare/mqtt.h>
#include <tare/points_http.h>
#include <tare/posix.h>
#include <tare/tls.h>
#include <tare/x509_files.h>

enum { TEMPERATURE, SAMPLES, POINTS };

static const tare_point_definition definitions[POINTS] = {
    [TEMPERATURE] = {.name = "temperature", .type = TARE_TYPE_F32, .unit = "°C"},
    [SAMPLES] = {.name = "samples", .type = TARE_TYPE_U32},
};
static tare_points *points;
static tare_points_cursor cursor;
static tare_mqtt *client;
static tare_task sampler, publisher;
static tare_timer tick;

static void record(uint32_t point, tare_value value) {
    if (tare_points_set(points, point, value, TARE_QUALITY_GOOD, 0) != TARE_OK) {
        tare_points_mark(points, point, TARE_QUALITY_BAD);
    }
}

/* A sawtooth stands in for the probe. */
static void sample(tare_task *task) {
    static uint32_t samples;
    if (tare_timer_expired(&tick)) {
        record(TEMPERATURE, tare_value_f32(20 + (float)(samples % 8) / 4));
        record(SAMPLES, tare_value_integer(++samples));
        tare_timer_set(&tick, tare_task_now(task) + TARE_MILLISECONDS(250));
    }
}

static tare_status publish_change(const tare_sample *change) {
    uint8_t topic_bytes[sizeof "sensor/" + TARE_POINT_NAME_LIMIT], bytes[TARE_POINT_JSON_SIZE(0)];
    tare_writer topic = tare_writer_of(topic_bytes, sizeof topic_bytes);
    tare_writer payload = tare_writer_of(bytes, sizeof bytes);
    tare_json_writer json = tare_json_writer_of(&payload);
    tare_write_text(&topic, "sensor/");
    tare_write_text(&topic, definitions[change->point].name);
    tare_json_point(&json, points, change);
    tare_mqtt_message message = {tare_written(&topic), tare_written(&payload), .qos = 1};
    return tare_mqtt_publish(client, &message, 0);
}

/* While the client's queue is full, changes wait in the table's log. If that overflows, the cursor
 * goes on with the current values. */
static void publish(tare_task *task) {
    tare_sample change;
    tare_status status;
    (void)task;
    while ((status = tare_points_peek(&cursor, &change)) != TARE_AGAIN) {
        if (status == TARE_OK && (status = publish_change(&change)) == TARE_AGAIN) {
            return;
        }
        if (status != TARE_OK) {
            fprintf(stderr, "not published: %s\n", tare_status_text(status));
        }
        tare_points_consume(&cursor);
    }
}

static tare_status handle(const tare_mqtt_event *event, void *user) {
    (void)user;
    if (event->type == TARE_MQTT_READY) {
        tare_task_wake(&publisher);
    } else if (event->type == TARE_MQTT_DISCONNECTED) {
        fprintf(stderr, "offline: %s\n", tare_status_text(event->status));
    }
    return TARE_OK;
}

static uint8_t file[16384];

/* Empty if it cannot be read whole. */
static tare_slice read_file(const char *path) {
    FILE *opened = fopen(path, "rb");
    if (!opened) {
        return perror(path), TARE_TEXT("");
    }
    size_t size = fread(file, 1, sizeof file, opened);
    if (fgetc(opened) != EOF) {
        fprintf(stderr, "%s: longer than %zu bytes\n", path, sizeof file);
        size = 0;
    }
    fclose(opened);
    return tare_slice_of(file, size);
}

int main(int count, char **words) {
    static uint8_t chain[8192], roots[8192];
    static tare_private_key key;
    if (count < 4) {
        return fputs("usage: https_sensor IDENTITY BROKER_CA BROKER_URL [URL]\n", stderr), 2;
    }
    tare_tls_identity identity;
    tare_slice pem = read_file(words[1]);
    tare_status status =
        tare_tls_identity_load(&identity, &key, pem, pem, tare_span_of(chain, sizeof chain));
    tare_wipe(file, sizeof file);
    if (status) {
        return fprintf(stderr, "%s: %s\n", words[1], tare_status_text(status)), 1;
    }
    tare_writer anchors = tare_writer_of(roots, sizeof roots);
    if ((status = tare_certificates_load(&anchors, read_file(words[2])))) {
        return fprintf(stderr, "%s: %s\n", words[2], tare_status_text(status)), 1;
    }
    tare_trust trust = {.algorithms = &tare_x509_all_algorithms, .anchors = tare_written(&anchors)};

    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_POINTS_SIZE(POINTS, 0, 0) +
                         TARE_POINTS_SITE_SIZE(0) + TARE_TLS_CLIENT_SIZE(2, 0, 0, 0, 0) +
                         TARE_TLS_SERVER_SIZE(0, 0, 0, 0, 0) + TARE_HTTP_SIZE(8, 0, 0) +
                         TARE_MQTT_SIZE(0, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_points_config table = {.definitions = definitions, .count = POINTS};
    tare_points_site site;
    tare_http_route routes[] = {{"GET", "/readings", tare_points_list, &site},
                                {"GET", "/readings/*", tare_points_one, &site}};
    tare_http_config web = {.routes = routes, .route_count = 2, .connections = 8};
    tare_tls_config serving = {.algorithms = &tare_tls_default_algorithms, .identity = &identity};
    tare_tls_config dialling = serving;
    dialling.connections = 2; /* One may still be closing when the next is dialled. */
    tare_loop *loop;
    tare_tls *tls_server, *tls_client;
    tare_http_server *server;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_points_start(loop, &table, &memory, &points)) ||
        (status = tare_points_site_start(&site, loop, points, &memory)) ||
        (status = tare_tls_server_start(loop, &serving, &memory, &tls_server)) ||
        (status = tare_http_start(loop, &web, &memory, &server)) ||
        (status = tare_http_listen(server, count > 4 ? words[4] : "https://localhost:8443",
                                   tare_tls_layer(tls_server)))) {
        return fprintf(stderr, "HTTPS: %s\n", tare_status_text(status)), 1;
    }
    if ((status = tare_tls_client_start(loop, &dialling, &memory, &tls_client)) ||
        (status = tare_tls_use_trust(tls_client, &trust, false)) ||
        (status = tare_mqtt_start(loop,
                                  &(tare_mqtt_config){.url = tare_text(words[3]),
                                                      .layer = tare_tls_layer(tls_client),
                                                      .handler = handle,
                                                      .dialer.backoff_ms = 500},
                                  &memory, &client))) {
        return fprintf(stderr, "MQTT: %s\n", tare_status_text(status)), 1;
    }
    tare_task_init(&sampler, tare_loop_scheduler(loop), sample);
    tare_timer_init(&tick, &sampler);
    tare_timer_set(&tick, 0);
    tare_task_init(&publisher, tare_loop_scheduler(loop), publish);
    tare_points_follow(points, &cursor, TARE_POINTS_NEW, &publisher);
    tare_loop_run(loop);
}
