#include "mms_values.h"

#include <tare/goose.h>

extern const decoder goose_decoder;

static void decode_frame(decoding *line, tare_slice payload) {
    tare_goose_message message;
    tare_status status = tare_goose_parse(payload, &message);
    put_line(line, &goose_decoder);
    if (status == TARE_ERROR_UNSUPPORTED) {
        put_bool(line, "management", true);
        return;
    }
    if (!put_status(line, status)) {
        return;
    }
    put_unsigned(line, "appid", message.appid);
    put_text(line, "control_block", message.control_block);
    put_unsigned(line, "lifetime_ms", message.lifetime_ms);
    put_text(line, "data_set", message.data_set);
    put_text(line, "id", message.id);
    put_time(line, "changed", message.time);
    put_unsigned(line, "state", message.state);
    put_unsigned(line, "sequence", message.sequence);
    put_bool(line, "simulated", message.simulated);
    put_unsigned(line, "revision", message.revision);
    put_bool(line, "needs_commissioning", message.needs_commissioning);
    put_mms_values(line, "values", message.data);
}

const decoder goose_decoder = {
    .name = "goose", .ethernet_type = TARE_GOOSE_ETHERTYPE, .decode = decode_frame};
