/* mqtt.url: each change of a point goes to TOPIC/NAME as JSON, through an outbox on the disk. */
#include "../broker.h"
#include "service_points.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/encoding.h>
#include <tare/mqtt_points.h>
#include <tare/posix_storage.h>
#include <unistd.h>

#define LONGEST_PREFIX 256
#define LONGEST_TOPIC TARE_MQTT_POINTS_TOPIC_SIZE(LONGEST_PREFIX)
#define LONGEST_JSON TARE_POINT_JSON_SIZE(TARE_POINT_TEXT_LIMIT)
#define TIME_TO_STORE TARE_SECONDS(5)

typedef struct uplink {
    bool on;
    reach network;
    broker broker;
    state_line stored_id;
    char cause[300]; /* Why it is offline, once that has been said. */
    bool owes_status;

    state_path path;
    tare_posix_disk *disk;
    tare_queue_config queue_config;
    tare_queue *queue;
    bool mounted;
    tare_mqtt_points_config feed_config;
    tare_mqtt_points *feed;
} uplink;

static const tare_mqtt_outbox_config outbox_config = {.head_size = LONGEST_TOPIC};

static bool send_status(uplink *self, tare_slice text) {
    tare_mqtt_message status = self->broker.config.will;
    status.payload = text;
    return status.topic.size == 0 ||
           tare_mqtt_publish(self->broker.client, &status, 0) != TARE_AGAIN;
}

static tare_status handle(const tare_mqtt_event *event, void *user) {
    uplink *self = user;
    if (event->type == TARE_MQTT_DISCONNECTED && !event->final &&
        strcmp(self->cause, broker_cause(event)) != 0) {
        snprintf(self->cause, sizeof self->cause, "%s", broker_cause(event));
        complain(EXIT_FAILED, "mqtt: %s: %s; changes wait in the outbox", self->broker.place,
                 self->cause);
    }
    if (event->type == TARE_MQTT_UNDELIVERED) {
        complain(EXIT_FAILED, "mqtt: %s: the message to %.*s %s: %s", self->broker.place,
                 (int)event->message.topic.size, (const char *)event->message.topic.data,
                 event->final ? "was dropped" : "is kept, and holds up the rest",
                 broker_cause(event));
    }
    if (event->type == TARE_MQTT_PUBLISHED && event->status != TARE_OK) {
        complain(EXIT_FAILED, "mqtt: %s: mqtt.status_topic was not set: %s", self->broker.place,
                 broker_cause(event));
    }
    if (event->type == TARE_MQTT_CONNECTED && *self->cause) {
        *self->cause = '\0';
        complain(EXIT_DONE, "mqtt: %s: connected", self->broker.place);
    }
    if (event->type == TARE_MQTT_CONNECTED ||
        (event->type == TARE_MQTT_READY && self->owes_status)) {
        self->owes_status = !send_status(self, TARE_TEXT("online"));
    }
    return TARE_OK;
}

static tare_slice text_of(gateway *all, const char *name) {
    return tare_text(gateway_setting(all, name)->text);
}

static int plan_broker(gateway *all, uplink *self) {
    broker *link = &self->broker;
    tare_mqtt_config *config = &link->config;
    reach *network = &self->network;
    const char *fault = broker_read(link, gateway_setting(all, "mqtt.url")->text, NULL);
    if (fault || (!link->over_websocket && strlen(link->rest) > 1)) {
        return gateway_refuse(all, "mqtt.url",
                              fault ? fault : "has a path; the topic is mqtt.topic");
    }
    if (!broker_read_version(link, gateway_setting(all, "mqtt.version")->text)) {
        return gateway_refuse(all, "mqtt.version", "takes 3.1.1 or 5");
    }
    config->user_name =
        text_of(all, "mqtt.user").size ? text_of(all, "mqtt.user") : config->user_name;
    config->password =
        text_of(all, "mqtt.password").size ? text_of(all, "mqtt.password") : config->password;
    config->client_id = text_of(all, "mqtt.client_id");
    config->will = (tare_mqtt_message){text_of(all, "mqtt.status_topic"), TARE_TEXT("offline"), 1,
                                       .retain = true};
    if (config->will.topic.size &&
        (!tare_mqtt_is_topic(config->will.topic) || config->will.topic.size > LONGEST_TOPIC)) {
        return gateway_refuse(all, "mqtt.status_topic", "takes a short text without + or #");
    }
    config->handler = handle;
    config->user = self;
    config->keep_alive_s = (uint16_t)gateway_setting(all, "mqtt.keep_alive")->number;
    config->dialer.backoff_ms = (uint32_t)gateway_setting(all, "mqtt.retry_ms")->number;
    config->staggered = gateway_setting(all, "mqtt.stagger")->number;
    config->buffer_size = 4096;
    config->queue_size = 32768;
    config->in_flight = 100;
    network->ca = gateway_setting(all, "mqtt.ca")->text;
    network->certificate = gateway_setting(all, "mqtt.cert")->text;
    network->key = gateway_setting(all, "mqtt.key")->text;
    if (network->key && !network->certificate) {
        return gateway_refuse(all, "mqtt.key", "needs mqtt.cert");
    }
    if ((network->ca || network->certificate) && !link->secure) {
        return gateway_refuse(all, network->ca ? "mqtt.ca" : "mqtt.cert",
                              "needs mqtts:// or wss://");
    }
    return reach_load(network) &&
                   (!link->secure || network->ca || load_anchors(NULL, &network->anchors))
               ? EXIT_DONE
               : EXIT_USAGE;
}

static int plan(gateway *all, void *state) {
    uplink *self = state;
    self->on = gateway_setting(all, "mqtt.url")->text != NULL;
    if (!self->on) {
        return EXIT_DONE;
    }
    self->feed_config.prefix = text_of(all, "mqtt.topic");
    self->feed_config.prefix.size -=
        self->feed_config.prefix.size &&
        self->feed_config.prefix.data[self->feed_config.prefix.size - 1] == '/';
    if (!tare_mqtt_is_topic(self->feed_config.prefix) ||
        self->feed_config.prefix.size > LONGEST_PREFIX) {
        return gateway_refuse(all, "mqtt.topic",
                              "takes from 1 to 256 bytes of text without + or #");
    }
    tare_slice rule = text_of(all, "mqtt.when_full");
    if (!tare_list_has(TARE_TEXT("drop_oldest,keep_oldest"), rule)) {
        return gateway_refuse(all, "mqtt.when_full", "takes drop_oldest or keep_oldest");
    }
    self->feed_config.text_size = TARE_POINT_TEXT_LIMIT;
    self->feed_config.retain = gateway_setting(all, "mqtt.retain")->number;
    self->queue_config = (tare_queue_config){
        .wal = {.record_limit = TARE_MQTT_OUTBOX_OVERHEAD + LONGEST_TOPIC + LONGEST_JSON,
                .write_size = 16384},
        .drop_oldest = tare_slice_equal_caseless(rule, TARE_TEXT("drop_oldest"))};
    int exit_status = plan_broker(all, self);
    if (exit_status == EXIT_DONE) {
        gateway_budget(all, "mqtt",
                       reach_size(&self->network) + broker_size(&self->broker) +
                           tare_mqtt_outbox_size(&outbox_config) +
                           tare_queue_size(&self->queue_config) + TARE_POSIX_DISK_SIZE +
                           TARE_MQTT_POINTS_SIZE(LONGEST_PREFIX, TARE_POINT_TEXT_LIMIT),
                       "a client, its resolver and TLS, and the outbox's buffers");
        gateway_budget_sockets(all, 4);
    }
    return exit_status;
}

/* Copies of one configuration must not share an id, and a restart must keep it: the broker then
 * ends the old connection, and sends its will, before the new one says that it is online. */
static bool take_own_id(gateway *all, uplink *self) {
    state_path path;
    static const char mark[] = "tare-mqtt-client-id 1";
    state_line *stored = &self->stored_id;
    if (!gateway_state_path(all, "mqtt-client-id", &path) ||
        !state_line_read(&path, mark, stored)) {
        return false;
    }
    if (stored->exists) {
        self->broker.config.client_id = stored->reader.rest;
        return (stored->reader.status == TARE_OK && stored->reader.rest.size) ||
               !complain(EXIT_FAILED, "%s is damaged or of a newer version; remove it for a new id",
                         path.text);
    }
    uint8_t random[9];
    tare_writer id = tare_writer_of(stored->text, sizeof stored->text);
    if (tare_random_fill(tare_loop_random(gateway_loop(all)), random, sizeof random)) {
        return !complain(EXIT_FAILED, "mqtt: no entropy for a client id");
    }
    tare_write_text(&id, "tare");
    tare_hex_encode(&id, tare_slice_of(random, sizeof random));
    self->broker.config.client_id = tare_written(&id);
    return state_line_write(&path, mark, tare_written(&id));
}

static tare_status open_queue(gateway *all, uplink *self) {
    tare_loop *loop = gateway_loop(all);
    tare_posix_disk_config disk = {self->path.text,
                                   .size = gateway_setting(all, "mqtt.outbox_mb")->number << 20};
    tare_status status = tare_posix_disk_open(loop, &disk, gateway_memory(all), &self->disk);
    if (status != TARE_OK) {
        return status;
    }
    self->queue_config.wal.device = tare_posix_disk_block(self->disk);
    return tare_queue_start(loop, &self->queue_config, gateway_memory(all), &self->queue);
}

/* Turns the loop until the queue's call has its result. */
static tare_status wait_for(gateway *all, uplink *self,
                            tare_status (*call)(tare_wal *wal, tare_waiter *waiter)) {
    tare_task idle;
    tare_waiter waiter = {.task = &idle};
    tare_status status;
    tare_task_init(&idle, tare_loop_scheduler(gateway_loop(all)), tare_task_cancel);
    while ((status = call(tare_queue_wal(self->queue), &waiter)) == TARE_AGAIN) {
        tare_loop_poll(gateway_loop(all), TARE_MILLISECONDS(100));
    }
    tare_waiter_cancel(&waiter);
    tare_task_cancel(&idle);
    return status;
}

static int complain_of_outbox(const uplink *self, const char *verb, tare_status status) {
    return status == TARE_OK ? EXIT_DONE
                             : complain(EXIT_FAILED, "mqtt: cannot %s the outbox %s: %s", verb,
                                        self->path.text, tare_status_text(status));
}

/* Points may change while the outbox mounts, so they are followed before the loop first turns. */
static int start(gateway *all, void *state) {
    uplink *self = state;
    if (!self->on) {
        return EXIT_DONE;
    }
    if (!gateway_state_path(all, "mqtt-outbox", &self->path) ||
        complain_of_outbox(self, "open", open_queue(all, self)) ||
        (self->broker.config.client_id.size == 0 && !take_own_id(all, self))) {
        return EXIT_FAILED;
    }
    tare_loop *loop = gateway_loop(all);
    tare_memory *memory = gateway_memory(all);
    tare_mqtt_outbox_config config = outbox_config;
    tare_mqtt_points_config *feed = &self->feed_config;
    config.queue = self->queue;
    feed->points = gateway_points(all);
    tare_status status;
    if ((status = reach_join(&self->network, loop, memory)) ||
        (status = broker_start(&self->broker, &self->network, memory)) ||
        (status = tare_mqtt_outbox_start(self->broker.client, &config, memory, &feed->outbox)) ||
        (status = tare_mqtt_points_start(loop, feed, memory, &self->feed))) {
        return complain(EXIT_FAILED, "cannot start MQTT: %s", tare_status_text(status));
    }
    status = wait_for(all, self, tare_wal_ready);
    self->mounted = status == TARE_OK;
    return complain_of_outbox(self, "open", status);
}

static void describe(gateway *all, void *state, bool checking) {
    const uplink *self = state;
    (void)all, (void)checking;
    if (self->on) {
        printf("mqtt: changes go to %.*s/NAME at %s\n", (int)self->feed_config.prefix.size,
               (const char *)self->feed_config.prefix.data, self->broker.place);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const uplink *self = state;
    if (self->feed) {
        const tare_mqtt_counters *counters = tare_mqtt_count(self->broker.client);
        tare_usage link = {1, counters->connected, counters->connections != 0, counters->failures};
        report("connection", &link, user);
        report("queue_bytes", &counters->queue, user);
        tare_usage segments = tare_wal_count(tare_queue_wal(self->queue))->segments;
        segments.refusals += tare_queue_drops(self->queue);
        report("outbox_segments", &segments, user);
        const tare_mqtt_outbox_counters *sent = tare_mqtt_outbox_count(self->feed_config.outbox);
        uint32_t refused = sent->holds + sent->refused;
        report("held_message", &(tare_usage){1, sent->held, sent->holds != 0, refused}, user);
    }
}

/* Changes go on while the client leaves, so the last of them are stored after that. */
static void end(gateway *all, void *state) {
    uplink *self = state;
    tare_loop *loop = gateway_loop(all);
    /* If there is no room to say so, the will does. */
    if (self->feed && !send_status(self, TARE_TEXT("offline"))) {
        tare_mqtt_stop(self->broker.client);
    }
    broker_stop(&self->broker, loop);
    if (self->feed) {
        const tare_scheduler *clock = tare_loop_scheduler(loop);
        tare_time deadline = clock->now + TIME_TO_STORE;
        tare_status stored;
        while ((stored = tare_mqtt_points_catch_up(self->feed)) == TARE_AGAIN &&
               clock->now < deadline) {
            tare_loop_poll(loop, TARE_MILLISECONDS(10));
        }
        if (stored != TARE_OK && self->mounted) {
            complain(EXIT_FAILED, "mqtt: the changes that waited in memory are lost: %s",
                     tare_status_text(stored == TARE_AGAIN ? TARE_ERROR_TIMEOUT : stored));
        }
        tare_mqtt_points_stop(self->feed);
    }
    if (self->feed_config.outbox) {
        tare_mqtt_outbox_stop(self->feed_config.outbox);
    }
    tare_status status = self->queue ? wait_for(all, self, tare_wal_stop) : TARE_OK;
    complain_of_outbox(self, "close", self->mounted ? status : TARE_OK);
    if (self->disk) {
        tare_posix_disk_close(self->disk);
    }
    reach_stop(&self->network);
}

static const setting_rule rules[] = {
    {"mqtt.url", KIND_TEXT, NULL, 0, 0, "The broker: mqtt://HOST, mqtts://, ws:// or wss://"},
    {"mqtt.topic", KIND_TEXT, "tare", 0, 0, "Each change goes to TOPIC/NAME as JSON"},
    {"mqtt.retain", KIND_SWITCH, "off", 0, 0, "The broker keeps each point's last value"},
    {"mqtt.status_topic", KIND_TEXT, NULL, 0, 0, "Holds online or offline, retained"},
    {"mqtt.version", KIND_TEXT, "3.1.1", 0, 0, "Or 5"},
    {"mqtt.user", KIND_TEXT, NULL, 0, 0, "The user name at the broker"},
    {"mqtt.password", KIND_TEXT, NULL, 0, 0, "Its password; better given as TARE_MQTT_PASSWORD"},
    {"mqtt.client_id", KIND_TEXT, NULL, 0, 0, "By default the first run makes one"},
    {"mqtt.ca", KIND_PATH, NULL, 0, 0, "Trust these certificates, not the system's roots"},
    {"mqtt.cert", KIND_PATH, NULL, 0, 0, "A client certificate"},
    {"mqtt.key", KIND_PATH, NULL, 0, 0, "Its key, unless that is in the same file"},
    {"mqtt.keep_alive", KIND_NUMBER, "60", 1, 65535, "Seconds of silence before a ping"},
    {"mqtt.retry_ms", KIND_NUMBER, "4000", 10, 60000,
     "The first pause before dialling again; it doubles up to a minute, less up to half"},
    {"mqtt.stagger", KIND_SWITCH, "off", 0, 0, "Pause before the first attempt too"},
    {"mqtt.outbox_mb", KIND_NUMBER, "16", 1, 4095, "MiB of the outbox file, when it is made"},
    {"mqtt.when_full", KIND_TEXT, "drop_oldest", 0, 0, "Or keep_oldest"},
    {0},
};

/* It turns the loop to start and to end, which is safe only while all the others are up. */
const service mqtt_service = {.name = "mqtt",
                              .order = ORDER_GUARD + 10,
                              .rules = rules,
                              .state_size = sizeof(uplink),
                              .plan = plan,
                              .start = start,
                              .describe = describe,
                              .measure = measure,
                              .end = end};
