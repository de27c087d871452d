/* The input as a PDU, as a TCP peer's bytes and as a serial line's. Whatever the server says to a
 * valid request the client accepts, and every call of the client ends. */
#include "fuzzing.h"

#include <tare/modbus_points.h>
#include <tare/sim.h>
#include <tare/sim_serial.h>

static const tare_point_definition definitions[] = {
    {"a", TARE_TYPE_F32, .writable = true, .maximum = 100},
    {"b", TARE_TYPE_I32, .writable = true},
    {"c", TARE_TYPE_TEXT, .writable = true, .text_size = 5},
    {"d", TARE_TYPE_BOOL, .writable = true},
    {"e", TARE_TYPE_F64, .writable = true}};
static const tare_modbus_mapping mappings[] = {
    {3, .place = {.table = TARE_MODBUS_COILS}},
    {0, .place = {TARE_MODBUS_HOLDING, 0, TARE_TYPE_I16, .scale = 0.1}},
    {1, .place = {TARE_MODBUS_HOLDING, 1, TARE_TYPE_F32, .order = 3}},
    {2, .place = {TARE_MODBUS_HOLDING, 3, TARE_TYPE_TEXT, .registers = 3}},
    {4, .place = {TARE_MODBUS_HOLDING, 6, .type = TARE_TYPE_F64}}};
static const tare_modbus_source sources[] = {
    {0, 1, .place = {TARE_MODBUS_HOLDING, 0, TARE_TYPE_F32, .scale = 3}},
    {2, 1, .place = {TARE_MODBUS_HOLDING, 2, TARE_TYPE_TEXT, .registers = 3}}};

static void as_pdu(const tare_modbus_device *device, tare_slice pdu) {
    uint8_t *reply = malloc(TARE_MODBUS_PDU_LIMIT);
    tare_modbus_exchange exchange = {0};
    tare_modbus_reply parsed;
    size_t size;
    require(tare_modbus_answer(device, &exchange, pdu, reply, &size) == TARE_OK);
    require(tare_modbus_parse_reply(pdu, tare_slice_of(reply, size), &parsed) !=
            TARE_ERROR_PROTOCOL);
    if (tare_modbus_parse_reply(TARE_TEXT("\x2b\x0e\1\0"), pdu, &parsed) == TARE_OK) {
        tare_status status;
        tare_slice value;
        while ((status = tare_modbus_next_object(&parsed.data, reply, &value)) == TARE_OK) {
        }
        require(status == TARE_END);
    }
    free(reply);
}

/* Pieces of a counted length. The top bit of a length asks for a CRC and a pause after it. */
static void on_bus(tare_sim *sim, tare_serial *line, tare_reader input) {
    while (input.rest.size) {
        uint8_t head = tare_read_u8(&input);
        tare_slice piece = tare_read_bytes(&input, head & 0x7f);
        uint16_t crc = tare_modbus_crc(piece);
        uint8_t tail[] = {(uint8_t)crc, (uint8_t)(crc >> 8)};
        require(tare_serial_send(line, &piece) == TARE_OK &&
                tare_serial_send(line, &(tare_slice){tail, head & 0x80 ? 2 : 0}) == TARE_OK);
        tare_sim_run(sim, head & 0x80 ? 20000 : 100);
    }
}

static void do_nothing(tare_task *task) {
    (void)task;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t bytes[65536];
    static tare_sim_tap taps[3];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_slice input = tare_slice_first(tare_slice_after(tare_slice_of(data, size), 1), 1000);
    uint8_t mode = size ? data[0] : 0;
    tare_modbus_map map = {.mappings = mappings, .count = 5};
    tare_modbus_server_config served = {{tare_modbus_serve_points, &map, {"a", "b", "c"}},
                                        .line = {.echo = mode & 4, .leading_zero = mode & 8}};
    tare_modbus_client_config asking = {.host = TARE_TEXT("10.0.0.2"), .line = served.line};
    tare_sim_bus bus = {.config.baud = 115200};
    tare_address address = tare_sim_address(mode & 1, TARE_MODBUS_PORT);
    tare_sim *sim;
    tare_modbus_server *server;
    tare_modbus_poller_config polling = {.sources = sources, .count = 2};
    tare_modbus_poller *poller;
    tare_listener *listener;
    tare_stream *stream;
    require(tare_sim_start(&(tare_sim_config){.connections = 2}, &memory, &sim) == TARE_OK);
    tare_loop *loop = tare_sim_loop(sim, 0);
    tare_loop *other = tare_sim_loop(sim, 1);
    require(tare_points_start(loop, &(tare_points_config){definitions, .count = 5}, &memory,
                              &map.points) == TARE_OK);
    tare_task peer;
    tare_task_init(&peer, tare_loop_scheduler(other), do_nothing);
    as_pdu(&served.device, input);
    tare_sim_tap_open(&taps[0], &bus, loop);
    tare_sim_tap_open(&taps[1], &bus, other);
    if (mode & 1) {
        polling.points = map.points;
        require(tare_listen(other, &address, &peer, &listener) == TARE_OK);
        require((mode & 2 ? tare_modbus_client_start_rtu(loop, &asking, &taps[0].line, &memory,
                                                         &polling.client)
                          : tare_modbus_client_start_tcp(loop, &asking, &memory,
                                                         &polling.client)) == TARE_OK);
        require(tare_modbus_poller_start(loop, &polling, &memory, &poller) == TARE_OK);
    } else {
        require((mode & 2
                     ? tare_modbus_server_start_rtu(loop, &served, &taps[0].line, &memory, &server)
                     : tare_modbus_server_start_tcp(loop, &served, &address, &memory, &server)) ==
                TARE_OK);
        require(mode & 2 || tare_connect(other, &address, &peer, &stream) == TARE_OK);
    }
    tare_sim_run(sim, 10000);
    if (mode & 2) {
        on_bus(sim, &taps[1].line, tare_reader_of(input));
    } else {
        require(!(mode & 1) || tare_listener_accept(listener, &peer, &stream) == TARE_OK);
        require(tare_stream_write(stream, &input) == TARE_OK);
    }
    tare_sim_run(sim, TARE_SECONDS(5));
    require(!(mode & 1) || tare_modbus_poller_count(poller)->bad_sources == 2);
    return 0;
}
