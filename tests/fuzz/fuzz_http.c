/* The parser gives one result however its input is split, and the server returns what it took. */
#include "fuzzing.h"

#include "http_site.c" /* NOLINT(bugprone-suspicious-include): fuzz targets link only the library. */
#include <tare/sim.h>

static void summarise(tare_slice input, size_t step, tare_writer *summary) {
    static const tare_http_kept kept = {"X-Key", "login"};
    uint8_t memory[TARE_HTTP_PARSER_SIZE + 200];
    tare_http_parser *parser =
        tare_http_parser_start(tare_span_of(memory, sizeof memory), &kept, 600);
    const tare_http_request *request = NULL;
    tare_status status = TARE_AGAIN;
    for (; status == TARE_AGAIN && input.size; input = tare_slice_after(input, step)) {
        tare_slice piece = tare_slice_first(input, step);
        status = tare_http_parse(parser, &piece, &request);
    }
    tare_write_u8(summary, (uint8_t)status);
    if (status == TARE_OK) {
        tare_slice parts[5] = {request->method, request->path, request->query};
        tare_write_u8(summary, (uint8_t)tare_http_header(request, "x-key", &parts[3]));
        tare_write_u8(summary, (uint8_t)tare_http_cookie(request, "login", &parts[4]));
        tare_write_be64(summary, request->length);
        for (size_t i = 0; i < 5; i++) {
            tare_write_prefixed(summary, parts[i], 2);
        }
        static const char *const known[] = {"host", "range", "connection", "content-type"};
        for (size_t i = 0; i < sizeof known / sizeof known[0]; i++) {
            tare_write_u8(summary, (uint8_t)tare_http_header(request, known[i], &parts[0]));
            tare_write_prefixed(summary, parts[0], 2);
        }
        for (tare_slice rest = request->path; rest.size;) {
            require(!tare_slice_equal(tare_slice_split(&rest, '/'), TARE_TEXT("..")));
        }
    }
}

static tare_stream *stream;
static tare_slice unsent;

static void converse(tare_task *task) {
    (void)task;
    tare_slice input;
    if (unsent.size && tare_stream_write(stream, &unsent) == TARE_OK) {
        tare_stream_finish(stream);
    }
    while (tare_stream_peek(stream, &input) == TARE_OK) {
        tare_stream_consume(stream, input.size);
    }
}

static void serve(tare_slice input) {
    static uint8_t bytes[TARE_SIM_SIZE(0, 2, 300) + TARE_HTTP_SIZE(1, 1, 512)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_http_config *config = site_reset();
    tare_address address = tare_sim_address(0, 80);
    tare_http_server *server;
    tare_sim *sim;
    tare_task task;
    config->connections = config->exchanges = 1;
    config->exchange_size = 512;
    require(tare_sim_start(&(tare_sim_config){input.size, 0, 2, 300}, &memory, &sim) == TARE_OK);
    tare_sim_network(sim)->segment = (uint32_t)input.size % 64;
    tare_task_init(&task, tare_loop_scheduler(tare_sim_loop(sim, 1)), converse);
    require(tare_http_start(tare_sim_loop(sim, 0), config, &memory, &server) == TARE_OK &&
            tare_http_listen_at(server, &address, NULL) == TARE_OK &&
            tare_connect(tare_sim_loop(sim, 1), &address, &task, &stream) == TARE_OK);
    unsent = input;
    tare_sim_run(sim, TARE_SECONDS(100));
    tare_http_stop(server);
    require(site.open == 0 && tare_http_count(server)->exchanges.used == 0 &&
            tare_sim_open_count(sim, 0) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t bytes[2][512];
    tare_writer whole = tare_writer_of(bytes[0], sizeof bytes[0]);
    tare_writer split = tare_writer_of(bytes[1], sizeof bytes[1]);
    summarise(tare_slice_of(data, size), SIZE_MAX, &whole);
    summarise(tare_slice_of(data, size), 1 + size % 19, &split);
    require(tare_slice_equal(tare_written(&whole), tare_written(&split)));
    serve(tare_slice_of(data, size));
    return 0;
}
