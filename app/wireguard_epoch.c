#include "wireguard_epoch.h"

#include "command.h"
#include <stdio.h>
#include <time.h>

#define MARK "tare-wireguard-epoch 1"

bool wireguard_epoch_advance(const state_path *path, uint64_t *epoch) {
    state_line line;
    if (!state_line_read(path, MARK, &line)) {
        return false;
    }
    uint64_t last = line.exists ? tare_read_decimal(&line.reader, (uint64_t)1 << 61) : 0;
    if (tare_reader_finish(&line.reader) != TARE_OK) {
        return complain(0, "%s is damaged or of a newer version; remove it to go by the clock",
                        path->text);
    }
    time_t now = time(NULL);
    *epoch = now > 0 && (uint64_t)now > last ? (uint64_t)now : last + 1;
    snprintf(line.text, sizeof line.text, "%llu", (unsigned long long)*epoch);
    return state_line_write(path, MARK, tare_text(line.text));
}
