/* TPKT and COTP print nothing of their own: they carry S7 and MMS, which share their port. */
#include "decoder.h"

#include <tare/iso_transport.h>

static size_t measure_packet(tare_slice start) {
    if (start.data[0] != 3 || (start.size > 1 && start.data[1] != 0)) {
        return NO_MESSAGE;
    }
    if (start.size < 5) {
        return 0;
    }
    size_t size = tare_iso_packet_size(start);
    return start.data[4] >= 2 && size >= 5U + start.data[4] ? size : NO_MESSAGE;
}

extern const decoder cotp_decoder;

static void decode_packet(decoding *line, tare_slice message) {
    tare_iso_tpdu tpdu;
    tare_slice data;
    if (tare_iso_next(&message, &tpdu) != TARE_OK) {
        put_line(line, &cotp_decoder);
        put_error(line, "not a TPDU of class 0");
    } else if (tpdu.type != TARE_ISO_DATA) {
        join_drop(line);
    } else if (join_piece(line, tpdu.data, tpdu.last, &data) && data.size) {
        const decoder *const *each = decoders;
        while (*each && !((*each)->claims_iso && (*each)->claims_iso(data))) {
            each++;
        }
        if (*each) {
            (*each)->decode(line, data);
        }
    }
}

const decoder cotp_decoder = {
    .name = "cotp", .tcp_port = TARE_ISO_PORT, .measure = measure_packet, .decode = decode_packet};
