/* The lines that decoders print. */
#ifndef APP_OUTPUT_H
#define APP_OUTPUT_H

#include "decoder.h"
#include "packet.h"

#include <tare/json.h>

enum { OUTPUT_FLUSH_SIZE = 1 << 16 };

/* Set `file` and zero the rest. */
typedef struct output {
    FILE *file;
    const packet *origin;
    tare_writer text;
    tare_json_writer json;
    size_t depth;
    bool has_error;
    uint8_t bytes[2 * OUTPUT_FLUSH_SIZE + 8 * DECODE_MESSAGE_LIMIT]; /* A digit for each bit. */
} output;

/* Has `protocol` print `message`, with the frame, time and addresses of `origin`. */
void output_message(decoding *line, const decoder *protocol, const packet *origin,
                    tare_slice message);

#endif
