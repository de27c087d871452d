/* Whole messages over a stream of TPDUs, in both directions. */
#ifndef TARE_ISO_LINK_H
#define TARE_ISO_LINK_H

#include <tare/iso_transport.h>
#include <tare/stream.h>

typedef struct tare_iso_link {
    tare_stream *stream;
    tare_writer input; /* The data of the message so far, then the packet that is coming. */
    size_t joined;
    tare_slice unsent;  /* Of the packet that is going. */
    tare_span message;  /* What has not gone into a packet yet. */
    uint16_t tpdu_size; /* As agreed; zero if it was not named. */
} tare_iso_link;

/* Gives a TPDU that is no DT, or the DTs of a message as one. It lasts until the next call. Fails
 * with `TARE_ERROR_LIMIT` if `input` is too small, or as the stream and `tare_iso_next` do. */
TARE_MUST_USE tare_status tare_iso_receive(tare_iso_link *link, tare_iso_tpdu *tpdu);

/* Sends `unsent`, and then `message`, which needs `TARE_ISO_DATA_HEADER` bytes before it and is
 * written over. `TARE_OK` once all is out. */
TARE_MUST_USE tare_status tare_iso_flush(tare_iso_link *link);

#endif
