/* The input is a broker's. The client's events are the same however it is split, every piece lies
 * within its message, and properties that were read can be written again. */
#include "fuzzing.h"

#include "../../bench/cases/memory_port.h"
#include <tare/encoding.h>
#include <tare/mqtt.h>

enum { RECEIVE_MAXIMUM = 33 };

/* The second message then goes out only after an answer, so what is awaited depends on the split.
 */
static bool one_at_a_time;

static void check_properties(tare_slice rest) {
    tare_mqtt_property property, again;
    tare_status status;
    while ((status = tare_mqtt_next_property(&rest, &property)) == TARE_OK) {
        one_at_a_time |= property.id == RECEIVE_MAXIMUM && property.number == 1;
        uint8_t bytes[128];
        tare_writer writer = tare_writer_of(bytes, sizeof bytes);
        tare_mqtt_write_property(&writer, &property);
        tare_slice written = tare_written(&writer);
        require(tare_mqtt_next_property(&written, &again) == TARE_OK && written.size == 0 &&
                again.number == property.number && tare_slice_equal(again.value, property.value));
    }
    require(status == TARE_END);
}

static tare_status handle(const tare_mqtt_event *event, void *user) {
    uint32_t *crc = user;
    const tare_mqtt_message *message = &event->message;
    check_properties(message->properties);
    if (event->type == TARE_MQTT_MESSAGE) {
        require(event->offset + message->payload.size <= event->length &&
                tare_mqtt_matches(message->topic, message->topic));
        *crc = tare_crc32(tare_crc32(*crc, message->topic), message->payload);
    }
    return TARE_OK;
}

static uint32_t converse(bool modern, tare_slice input, size_t step) {
    static const tare_port operations = {MEMORY_PORT};
    static uint8_t bytes[TARE_MQTT_SIZE(128, 256, 3)];
    tare_memory memory = TARE_MEMORY(bytes);
    memory_port port = {0};
    uint32_t crc = 0;
    tare_mqtt_subscription wanted = {TARE_TEXT("#"), .qos = 2};
    tare_mqtt_config config = {TARE_TEXT("mqtt://192.0.2.1"),
                               .handler = handle,
                               .user = &crc,
                               .version = modern ? TARE_MQTT_5 : 0,
                               .client_id = TARE_TEXT("c"),
                               .session_expiry_s = 1,
                               .subscriptions = &wanted,
                               .subscription_count = 1,
                               .buffer_size = 128,
                               .queue_size = 256,
                               .in_flight = 3};
    tare_mqtt *client;
    tare_loop_init(&port.loop, &operations, 4096);
    require(tare_mqtt_start(&port.loop, &config, &memory, &client) == TARE_OK);
    for (uint8_t qos = 1; qos <= 2; qos++) {
        require(tare_mqtt_publish(client, &(tare_mqtt_message){TARE_TEXT("t"), .qos = qos}, 0) ==
                TARE_OK);
    }
    memory_turn(&port, 2);
    /* The greeting goes first by itself, so that the same requests are awaited after it. */
    for (size_t size = input.size > 1 ? 2U + input.data[1] : 1; input.size && port.stream.owner;
         size = step) {
        port.unread = tare_slice_first(input, size);
        input = tare_slice_after(input, size);
        while (port.unread.size && port.stream.owner) {
            tare_task_wake(port.stream.owner);
            memory_turn(&port, 2);
        }
    }
    memory_turn(&port, 2);
    tare_mqtt_stop(client);
    require(!port.stream.owner);
    return crc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    one_at_a_time = false;
    require(size == 0 ||
            converse(data[0] % 2, input, SIZE_MAX) ==
                converse(data[0] % 2, input, 1U + data[0] / 2) ||
            one_at_a_time);
    return 0;
}
