#include "snmp_engine.h"

#include "command.h"
#include <tare/encoding.h>
#include <tare/number.h>
#include <unistd.h>

#define MARK "tare-snmp-engine 1"

/* RFC 3411 section 5: the enterprise with its top bit set, 5 for "octets", and those. */
static bool make_id(uint32_t enterprise, stored_engine *engine) {
    tare_writer id = tare_writer_of(engine->id, sizeof engine->id);
    tare_write_be(&id, enterprise | 0x80000000U, 4);
    tare_write_u8(&id, 5);
    bool made = getentropy(tare_write_space(&id, 12), 12) == 0;
    engine->id_size = id.size;
    return made || complain(0, "cannot make an SNMP engine id: no entropy");
}

static bool read_engine(const char *path, tare_reader *line, stored_engine *engine) {
    tare_writer id = tare_writer_of(engine->id, sizeof engine->id);
    tare_hex_decode(&id, tare_slice_split(&line->rest, ' '));
    engine->id_size = id.size;
    engine->boots = (uint32_t)tare_read_decimal(line, INT32_MAX - 2);
    return (tare_reader_finish(line) == TARE_OK && id.status == TARE_OK && id.size >= 5) ||
           complain(0, "%s is damaged or of a newer version; remove it for a new engine id", path);
}

bool snmp_engine_boot(const state_path *path, uint32_t enterprise, stored_engine *engine) {
    char text[128];
    state_line stored;
    *engine = (stored_engine){0};
    if (!state_line_read(path, MARK, &stored) ||
        !(stored.exists ? read_engine(path->text, &stored.reader, engine)
                        : make_id(enterprise, engine))) {
        return false;
    }
    tare_writer line = tare_writer_of(text, sizeof text);
    tare_hex_encode(&line, tare_slice_of(engine->id, engine->id_size));
    tare_write_u8(&line, ' ');
    tare_write_decimal(&line, ++engine->boots);
    return state_line_write(path, MARK, tare_written(&line));
}
