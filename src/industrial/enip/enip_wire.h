/* What the adapter and the client share of the wire. */
#ifndef TARE_ENIP_WIRE_H
#define TARE_ENIP_WIRE_H

#include <tare/enip.h>
#include <tare/reader.h>
#include <tare/stream.h>

#define ENIP_HEADER 24
/* The longest message, inside an Unconnected Send with the longest route, and its items. */
#define ENIP_FRAME (ENIP_HEADER + 16 + 12 + TARE_CIP_MESSAGE_LIMIT + 48)
#define ENIP_VERSION 1

enum { ITEM_IDENTITY = 0x0c, ITEM_CONNECTION = 0xa1, ITEM_CONNECTED = 0xb1 };
enum { ITEM_UNCONNECTED = 0xb2, ITEM_SERVICE = 0x100, ITEM_SEQUENCED = 0x8002 };

#define CIP_REPLY 0x80
#define CIP_UNCONNECTED_SEND 0x52

/* Reads on into `frame`, which holds ENIP_FRAME bytes. `TARE_OK` once it is whole, and
 * `TARE_ERROR_LIMIT` with the header alone if it would not fit. */
tare_status tare_enip_receive(tare_stream *stream, tare_writer *frame);

/* Fills the first ENIP_HEADER of `size` bytes. The frame's data and options are not used. */
void tare_enip_seal(uint8_t *bytes, size_t size, const tare_enip_frame *frame);

/* What goes before a message of `items->message.size` bytes. */
void tare_enip_write_items(tare_writer *writer, const tare_enip_items *items);

/* Reads logical segments to the end of `path`. */
bool tare_cip_read_path(tare_reader *path, tare_cip_request *request);

#endif
