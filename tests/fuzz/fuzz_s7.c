/* After its first byte, the input is an address, and also what a controller sends: its replies,
 * each after a byte with its length. The call ends, and its result agrees with its items. */
#include "fuzzing.h"

#include "../../bench/cases/memory_port.h"
#include <tare/s7_client.h>

static void converse(int function, tare_slice input, size_t step) {
    static const tare_port operations = {MEMORY_PORT};
    static uint8_t bytes[TARE_S7_CLIENT_SIZE(240)];
    uint8_t bit = 0, word[2] = {0}, run[300] = {0};
    tare_s7_item items[] = {{{TARE_S7_MARKERS, true, 3, .size = 1}, &bit, 0},
                            {{TARE_S7_INPUTS, .size = sizeof word}, word, 0},
                            {{TARE_S7_DATA_BLOCK, .block = 1, .size = sizeof run}, run, 0}};
    tare_s7_client_config config = {TARE_TEXT("192.0.2.1"), .pdu_size = 240};
    tare_memory memory = TARE_MEMORY(bytes);
    memory_port port = {0};
    tare_s7_client *client;
    tare_s7_call call = {0};
    tare_loop_init(&port.loop, &operations, 4096);
    require(tare_s7_client_start(&port.loop, &config, &memory, &client) == TARE_OK &&
            tare_s7_send(client, &call, function, items, 3, NULL) == TARE_OK);
    memory_turn(&port, 2);
    while (input.size && tare_s7_result(&call) == TARE_AGAIN) {
        tare_slice reply = tare_slice_first(tare_slice_after(input, 1), input.data[0]);
        input = tare_slice_after(input, 1 + reply.size);
        for (; reply.size && port.stream.owner; reply = tare_slice_after(reply, step)) {
            port.unread = tare_slice_first(reply, step);
            tare_task_wake(port.stream.owner);
            memory_turn(&port, 2);
            require(port.sent_size <= 247);
        }
    }
    tare_s7_client_stop(client);
    tare_status result = tare_s7_result(&call);
    bool has_error = items[0].error || items[1].error || items[2].error;
    require(!port.stream.owner && result != TARE_AGAIN &&
            result != (has_error ? TARE_OK : TARE_ERROR_REJECTED));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_slice input = tare_slice_after(tare_slice_of(data, size), 1);
    tare_s7_place place;
    require(tare_s7_parse_place(input, &place) != TARE_OK || tare_s7_place_is_valid(&place));
    if (size) {
        converse(TARE_S7_READ + data[0] % 2, input, data[0] < 2 ? SIZE_MAX : data[0] / 2U);
    }
    return 0;
}
