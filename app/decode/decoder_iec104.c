/* IEC 60870-5-104. */
#include "decoder.h"

#include <tare/iec104.h>

/* An object's parts, in order, are letters:
 *   s, d  a single or double point with its quality    S, D  the same as a command
 *   v     a step position     n  a normalized value    i     a scaled value
 *   f     a float             b  32 bits               c     a counter reading, w  16 bits
 *   q     a quality           Q  a qualifier           P     that of a set point
 *   t     CP24Time2a          T  CP56Time2a */
typedef struct asdu_type {
    const char *name, *parts;
} asdu_type;

static const asdu_type asdu_types[] = {
    [1] = {"M_SP_NA_1", "s"},    [2] = {"M_SP_TA_1", "st"},   [3] = {"M_DP_NA_1", "d"},
    [4] = {"M_DP_TA_1", "dt"},   [5] = {"M_ST_NA_1", "vq"},   [6] = {"M_ST_TA_1", "vqt"},
    [7] = {"M_BO_NA_1", "bq"},   [8] = {"M_BO_TA_1", "bqt"},  [9] = {"M_ME_NA_1", "nq"},
    [10] = {"M_ME_TA_1", "nqt"}, [11] = {"M_ME_NB_1", "iq"},  [12] = {"M_ME_TB_1", "iqt"},
    [13] = {"M_ME_NC_1", "fq"},  [14] = {"M_ME_TC_1", "fqt"}, [15] = {"M_IT_NA_1", "cq"},
    [16] = {"M_IT_TA_1", "cqt"}, [20] = {"M_PS_NA_1", "bq"},  [21] = {"M_ME_ND_1", "n"},
    [30] = {"M_SP_TB_1", "sT"},  [31] = {"M_DP_TB_1", "dT"},  [32] = {"M_ST_TB_1", "vqT"},
    [33] = {"M_BO_TB_1", "bqT"}, [34] = {"M_ME_TD_1", "nqT"}, [35] = {"M_ME_TE_1", "iqT"},
    [36] = {"M_ME_TF_1", "fqT"}, [37] = {"M_IT_TB_1", "cqT"}, [45] = {"C_SC_NA_1", "S"},
    [46] = {"C_DC_NA_1", "D"},   [47] = {"C_RC_NA_1", "D"},   [48] = {"C_SE_NA_1", "nP"},
    [49] = {"C_SE_NB_1", "iP"},  [50] = {"C_SE_NC_1", "fP"},  [51] = {"C_BO_NA_1", "b"},
    [58] = {"C_SC_TA_1", "ST"},  [59] = {"C_DC_TA_1", "DT"},  [60] = {"C_RC_TA_1", "DT"},
    [61] = {"C_SE_TA_1", "nPT"}, [62] = {"C_SE_TB_1", "iPT"}, [63] = {"C_SE_TC_1", "fPT"},
    [64] = {"C_BO_TA_1", "bT"},  [70] = {"M_EI_NA_1", "Q"},   [100] = {"C_IC_NA_1", "Q"},
    [101] = {"C_CI_NA_1", "Q"},  [102] = {"C_RD_NA_1", ""},   [103] = {"C_CS_NA_1", "T"},
    [105] = {"C_RP_NA_1", "Q"},  [107] = {"C_TS_TA_1", "wT"}, [110] = {"P_ME_NA_1", "nQ"},
    [111] = {"P_ME_NB_1", "iQ"}, [112] = {"P_ME_NC_1", "fQ"}, [113] = {"P_AC_NA_1", "Q"}};

static const char *const unnumbered[] = {
    [0x07] = "startdt_act", [0x0b] = "startdt_con", [0x13] = "stopdt_act",
    [0x23] = "stopdt_con",  [0x43] = "testfr_act",  [0x83] = "testfr_con"};

static size_t measure_iec104(tare_slice start) {
    tare_iec104_frame frame;
    tare_slice rest = start;
    tare_status status = tare_iec104_next(&rest, &frame);
    return status == TARE_OK ? start.size - rest.size : status == TARE_AGAIN ? 0 : NO_MESSAGE;
}

static void put_asdu_byte(decoding *line, char part, unsigned byte) {
    unsigned mask = part == 's' || part == 'S' ? 1 : 3;
    if (part == 'v') {
        put_signed(line, "value", (int)(byte & 0x3f) - (int)(byte & 0x40));
        put_bool(line, "transient", byte >> 7);
    } else if (part == 'q' || part == 'Q') {
        put_unsigned(line, part == 'q' ? "quality" : "qualifier", byte);
    } else if (part == 's' || part == 'd') {
        put_unsigned(line, "value", byte & mask);
        put_unsigned(line, "quality", byte & 0xf0);
    } else {
        if (part != 'P') {
            put_unsigned(line, "value", byte & mask);
        }
        put_unsigned(line, "qualifier", (byte & 0x7f) >> (part == 'P' ? 0 : 2));
        put_bool(line, "select", byte >> 7);
    }
}

static void put_asdu_part(decoding *line, char part, tare_reader *body) {
    int64_t time;
    switch (part) {
    case 'n':
        put_double(line, "value", (int16_t)tare_read_le(body, 2) / 32768.0);
        break;
    case 'i':
        put_signed(line, "value", (int16_t)tare_read_le(body, 2));
        break;
    case 'f':
        put_real(line, "value", tare_read_le(body, 4), 4);
        break;
    case 'b':
    case 'w':
        put_unsigned(line, "value", tare_read_le(body, part == 'b' ? 4 : 2));
        break;
    case 'c':
        put_signed(line, "value", (int32_t)tare_read_le(body, 4));
        break;
    case 't':
        put_unsigned(line, "millisecond", tare_read_le(body, 2));
        put_unsigned(line, "minute", tare_read_u8(body) & 0x3fU);
        break;
    case 'T':
        time = tare_iec104_read_time(body);
        put_time(line, "time", time ? time : INT64_MIN);
        break;
    default:
        put_asdu_byte(line, part, tare_read_u8(body));
    }
}

static size_t size_of_parts(const char *parts) {
    static const uint8_t more[128] = {
        ['n'] = 1, ['i'] = 1, ['w'] = 1, ['t'] = 2, ['f'] = 3, ['b'] = 3, ['c'] = 3, ['T'] = 6};
    size_t size = 0;
    for (; *parts; parts++) {
        size += 1U + more[(uint8_t)*parts];
    }
    return size;
}

static void put_asdu(decoding *line, tare_slice asdu) {
    if (asdu.size < 6) {
        put_error(line, "the ASDU is shorter than its header");
        return;
    }
    tare_reader body = tare_reader_of(asdu);
    unsigned type = tare_read_u8(&body);
    unsigned structure = tare_read_u8(&body);
    unsigned cause = tare_read_u8(&body);
    asdu_type known =
        type < sizeof asdu_types / sizeof *asdu_types ? asdu_types[type] : (asdu_type){0};
    size_t count = structure & 0x7f;
    bool is_sequence = structure >> 7;
    put_unsigned(line, "type_id", type);
    put_name(line, "service", known.name);
    put_unsigned(line, "cause", cause & 0x3f);
    put_bool(line, "negative", cause & 0x40);
    put_bool(line, "test", cause & 0x80);
    put_unsigned(line, "originator", tare_read_u8(&body));
    put_unsigned(line, "common_address", tare_read_le(&body, 2));
    put_unsigned(line, "count", count);
    size_t addresses = is_sequence && count ? 1 : count;
    if (!known.name || body.rest.size != 3 * addresses + count * size_of_parts(known.parts)) {
        put_any_hex(line, "data", body.rest);
        if (known.name) {
            put_error(line, "the objects do not have the ASDU's length");
        }
        return;
    }
    put_array(line, "objects");
    for (uint32_t i = 0, address = 0; i < count; i++) {
        address = i < addresses ? tare_read_le(&body, 3) : address + 1;
        put_object(line, NULL);
        put_unsigned(line, "address", address);
        for (const char *part = known.parts; *part; part++) {
            put_asdu_part(line, *part, &body);
        }
        put_end(line);
    }
}

extern const decoder iec104_decoder;

static void decode_iec104(decoding *line, tare_slice message) {
    tare_iec104_frame frame;
    put_line(line, &iec104_decoder);
    if (!put_status(line, tare_iec104_next(&message, &frame))) {
        return;
    }
    put_text(line, "type", tare_slice_of(&"ISU"[frame.format], 1));
    if (frame.format == TARE_IEC104_U) {
        put_unsigned(line, "function", frame.function >> 2);
        put_name(line, "service", NAME_IN(unnumbered, frame.function));
        return;
    }
    put_unsigned(line, "received", frame.received);
    if (frame.format == TARE_IEC104_I) {
        put_unsigned(line, "sent", frame.sent);
        put_asdu(line, frame.asdu);
    }
}

const decoder iec104_decoder = {
    .name = "iec104", .tcp_port = 2404, .measure = measure_iec104, .decode = decode_iec104};
