/* HPACK gives one result however its input is split. Whatever follows the preface, the server sends
 * well-formed frames and returns what it took. */
#include "fuzzing.h"

#include "../../src/web/http/hpack.h"
#include "http_site.c" /* NOLINT(bugprone-suspicious-include): fuzz targets link only the library. */
#include <tare/http2.h>
#include <tare/sim.h>

/* A hash of the fields that are whole before any fault. */
static uint32_t digest(tare_slice block, size_t step) {
    static tare_hpack_decoder decoder;
    uint32_t hash = 0;
    uint32_t whole = 0;
    tare_status status = TARE_AGAIN;
    tare_hpack_init(&decoder);
    for (; status == TARE_AGAIN && block.size; block = tare_slice_after(block, step)) {
        tare_slice input = tare_slice_first(block, step);
        tare_hpack_piece piece;
        while ((status = tare_hpack_next(&decoder, &input, &piece)) == TARE_OK) {
            for (size_t i = 0; i < piece.bytes.size; i++) {
                hash = hash * 31 + piece.bytes.data[i];
            }
            whole = piece.is_last ? ++hash : whole;
            require(decoder.used <= decoder.limit);
        }
    }
    return whole + (uint32_t)status;
}

typedef struct peer {
    tare_task task;
    tare_stream *stream;
    tare_slice preface, unsent;
    bool finishes, reads, in_block;
    uint8_t head[9];
    size_t at, length;
} peer;

static void check_byte(peer *self, uint8_t byte) {
    if (self->at < sizeof self->head) {
        self->head[self->at] = byte;
    }
    if (++self->at == sizeof self->head) {
        unsigned type = self->head[3];
        self->length = (size_t)self->head[0] << 16 | (size_t)self->head[1] << 8 | self->head[2];
        require(type <= 9 && self->length <= 16384 && (type == 9) == self->in_block);
        self->in_block = (type == 1 || type == 9) && !(self->head[4] & 4);
    }
    self->at = self->at == sizeof self->head + self->length ? 0 : self->at;
}

static void converse(tare_task *task) {
    peer *self = TARE_CONTAINER(task, peer, task);
    tare_slice input;
    if (tare_stream_write(self->stream, &self->preface) == TARE_OK && self->unsent.size &&
        tare_stream_write(self->stream, &self->unsent) == TARE_OK && self->finishes) {
        tare_stream_finish(self->stream);
    }
    while (self->reads && tare_stream_peek(self->stream, &input) == TARE_OK) {
        for (size_t i = 0; i < input.size; i++) {
            check_byte(self, input.data[i]);
        }
        tare_stream_consume(self->stream, input.size);
    }
}

/* The input's size chooses the network, and how the peer behaves. */
static void serve(tare_slice input) {
    static uint8_t
        bytes[TARE_SIM_SIZE(0, 2, 300) + TARE_HTTP_SIZE(1, 2, 512) + TARE_HTTP2_SIZE(1, 4, 1024)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_http_config *config = site_reset();
    tare_address address = tare_sim_address(0, 80);
    tare_http_server *server;
    tare_sim *sim;
    peer client = {.preface = TARE_TEXT("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"),
                   .unsent = input,
                   .finishes = input.size % 3 == 0,
                   .reads = input.size % 5 != 0};
    config->connections = 1;
    config->exchanges = 2;
    config->exchange_size = 512;
    require(tare_sim_start(&(tare_sim_config){input.size, 0, 2, 300}, &memory, &sim) == TARE_OK);
    tare_sim_network(sim)->segment = (uint32_t)input.size % 64;
    tare_task_init(&client.task, tare_loop_scheduler(tare_sim_loop(sim, 1)), converse);
    require(tare_http_start(tare_sim_loop(sim, 0), config, &memory, &server) == TARE_OK &&
            tare_http2_start(server, &(tare_http2_config){1, 4, 1024, 50}, &memory) == TARE_OK &&
            tare_http_listen_at(server, &address, NULL) == TARE_OK &&
            tare_connect(tare_sim_loop(sim, 1), &address, &client.task, &client.stream) == TARE_OK);
    tare_sim_run(sim, TARE_SECONDS(input.size % 2 ? 2 : 40));
    client.reads = true;
    tare_task_wake(&client.task);
    tare_sim_run(sim, TARE_SECONDS(100));
    tare_http_stop(server);
    require(site.open == 0 && tare_http_count(server)->exchanges.used == 0 &&
            tare_http2_count(server)->connections.used == 0 && tare_sim_open_count(sim, 0) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* The first frame's payload is the likeliest block. */
    tare_slice block = tare_slice_after(tare_slice_of(data, size), 9);
    require(digest(block, SIZE_MAX) == digest(block, 1 + size % 19));
    serve(tare_slice_of(data, size));
    return 0;
}
