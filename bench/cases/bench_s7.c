/* The headers of an S7 reply: TPKT, COTP and its own. */
#include "bench.h"

#include <tare/s7.h>

typedef struct context {
    tare_status status;
    tare_slice wire;
    tare_s7_message message;
} context;

static void read_s7(bench_state *state) {
    context *self = state->context;
    tare_slice input = self->wire;
    self->status = tare_s7_next(&input, &self->message);
}

static bool check_s7(bench_state *state) {
    context *self = state->context;
    self->wire = TARE_TEXT("\3\0\0\x1b\2\xf0\x80\x32\3\0\0\1\2\0\2\0\6\0\0\4\1\xff\4\0\x10\1\2");
    read_s7(state);
    return self->status == TARE_OK && self->message.reference == 0x102 &&
           self->message.parameters.size == 2 && self->message.data.size == 6;
}

static const bench_case cases[] = {{.name = "s7_header", .prepare = check_s7, .run = read_s7}};
BENCH_GROUP(s7, cases);
