/** @file
 * ISO transport on TCP: the TPKT of RFC 1006 and the class 0 TPDUs of X.224. MMS and S7 run on it.
 * @ingroup industrial/iec61850
 */
#ifndef TARE_ISO_TRANSPORT_H
#define TARE_ISO_TRANSPORT_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

#define TARE_ISO_PORT 102
/** What precedes the data of a DT: four bytes of TPKT, and three that count in the TPDU size. */
#define TARE_ISO_DATA_HEADER 7

enum {
    TARE_ISO_ERROR = 0x70,      /**< ER */
    TARE_ISO_DISCONNECT = 0x80, /**< DR */
    TARE_ISO_CONFIRM = 0xd0,    /**< CC */
    TARE_ISO_CONNECT = 0xe0,    /**< CR */
    TARE_ISO_DATA = 0xf0        /**< DT */
};

/** Reading a DT sets only the first three fields. */
typedef struct tare_iso_tpdu {
    uint8_t type;
    bool last; /**< Of a DT: it ends the message. */
    tare_slice data;
    uint16_t destination, source; /**< The references. An ER has no source. */
    uint8_t reason;               /**< Of a DR or ER. */
    /** Of a CR or CC: the largest TPDU, a power of two from 128 to 8,192, or 0 if not named. */
    uint16_t size;
    tare_slice calling, called; /**< Of a CR or CC: the TSAPs, or empty. */
} tare_iso_tpdu;

/** The size of the packet that `input` starts with, or 4 until that many bytes are there. */
static inline size_t tare_iso_packet_size(tare_slice input) {
    return input.size < 4 ? 4 : (size_t)input.data[2] << 8 | input.data[3];
}

/** Takes one packet off `*input`. Gives `TARE_AGAIN` if it is not all there, or fails with
 * `TARE_ERROR_PROTOCOL`; neither takes anything. */
TARE_MUST_USE tare_status tare_iso_next(tare_slice *input, tare_iso_tpdu *tpdu);

/** The data may already lie in the writer's memory, `TARE_ISO_DATA_HEADER` bytes or more ahead.
 * Fails the writer with `TARE_ERROR_RANGE` for a size that the packet cannot state. */
void tare_iso_write(tare_writer *writer, const tare_iso_tpdu *tpdu);

TARE_END_DECLARATIONS
#endif
