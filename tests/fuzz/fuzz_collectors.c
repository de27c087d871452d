/* Any text, in each place that takes one: it stays one record, with its fields where they were. */
#include "fuzzing.h"

#include <string.h>
#include <tare/statsd.h>
#include <tare/syslog.h>

static size_t count(const tare_writer *line, uint8_t lowest, uint8_t highest) {
    size_t found = 0;
    for (size_t i = 0; i < line->size; i++) {
        found += line->data[i] >= lowest && line->data[i] <= highest;
    }
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char text[257] = "";
    uint8_t bytes[4096];
    tare_slice input = tare_slice_first(tare_slice_of(data, size), 256);
    memcpy(text, data, input.size);
    tare_syslog_parameter parameter = {"a", size & 1 ? text : "b", input};
    tare_writer line = tare_writer_of(bytes, sizeof bytes);
    tare_syslog_write(&line, &(tare_syslog_sender){.host = size & 2 ? text : NULL},
                      &(tare_syslog_message){6, NULL, input, &parameter, 1, (int64_t)size << 46});
    require((line.status == TARE_OK || size & 3) && (line.status || count(&line, 0, 31) == 0));

    line = tare_writer_of(bytes, sizeof bytes);
    tare_statsd_write(
        &line, text, &(tare_statsd_metric){text, TARE_STATSD_SET, tare_value_text(input), 0, text});
    require(!*text || (!line.status && count(&line, 0, ' ') == 0 && count(&line, '|', '|') == 2));
    return 0;
}
