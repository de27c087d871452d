/* The frames of BACnet, DNP3 and IEC 104. */
#include "bench.h"

#include <tare/bacnet.h>
#include <tare/dnp3.h>
#include <tare/iec104.h>

typedef struct context {
    tare_status status;
    tare_slice wire;
    tare_dnp3_frame link;
    tare_iec104_frame frame;
    tare_bacnet_frame headers;
} context;

static void read_dnp3(bench_state *state) {
    context *self = state->context;
    tare_slice input = self->wire;
    self->status = tare_dnp3_next(&input, &self->link);
}

/* With 32 bytes of data. */
static bool check_dnp3(bench_state *state) {
    context *self = state->context;
    tare_writer wire = tare_writer_of(state->output, BENCH_OUTPUT_MARGIN);
    tare_dnp3_frame frame = {0xc4, 32, 10, 1, "The quick brown fox jumps over i"};
    tare_dnp3_write(&wire, &frame);
    self->wire = tare_written(&wire);
    read_dnp3(state);
    return self->status == TARE_OK && wire.size == 46 &&
           memcmp(self->link.data, frame.data, 32) == 0;
}

static void read_iec104(bench_state *state) {
    context *self = state->context;
    tare_slice input = TARE_TEXT("\x68\x0e\x0a\0\x06\0\x64\1\6\0\1\0\0\0\0\x14");
    self->status = tare_iec104_next(&input, &self->frame);
}

static bool check_iec104(bench_state *state) {
    const context *self = state->context;
    read_iec104(state);
    return self->status == TARE_OK && self->frame.sent == 5 && self->frame.received == 3 &&
           self->frame.asdu.size == 10;
}

static void read_bacnet(bench_state *state) {
    context *self = state->context;
    self->status = tare_bacnet_parse(TARE_TEXT("\x81\x0a\0\x11\1\4\0\5\1\x0c\x0c\0\0\0\1\x19\x55"),
                                     &self->headers);
}

static bool check_bacnet(bench_state *state) {
    const context *self = state->context;
    read_bacnet(state);
    return self->status == TARE_OK && self->headers.control == 4 &&
           self->headers.payload.size == 11;
}

static const bench_case cases[] = {
    {.name = "bacnet_header", .prepare = check_bacnet, .run = read_bacnet},
    {.name = "dnp3_frame", .prepare = check_dnp3, .run = read_dnp3},
    {.name = "iec104_header", .prepare = check_iec104, .run = read_iec104},
};
BENCH_GROUP(grid, cases);
