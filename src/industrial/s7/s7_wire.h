/* The numbers on the wire, and the requests that carry out a call. */
#ifndef TARE_S7_WIRE_H
#define TARE_S7_WIRE_H

#include <tare/s7_client.h>

enum { S7_PROTOCOL = 0x32, S7_JOB_HEADER = 10, S7_ACK_HEADER = 12 };
enum { S7_POINTER_SIZE = 12, S7_SPECIFICATION = 0x12, S7_ANY_SYNTAX = 0x10 };
enum { S7_ELEMENT_BIT = 1, S7_ELEMENT_BYTE = 2 };
/* The kinds of data whose length is in bits. */
enum { S7_DATA_BIT = 3, S7_DATA_BYTES = 4, S7_DATA_INTEGER = 5 };
/* Controllers refuse more, whatever their PDU size. */
#define S7_MOST_ITEMS 20
#define S7_LEAST_PDU 64

bool tare_s7_range_is_valid(const tare_s7_range *range);

void tare_s7_write_setup(tare_writer *pdu, uint16_t reference, uint16_t pdu_size);
/* The agreed size, or zero if this is no answer to a set-up. */
uint16_t tare_s7_read_setup(const tare_s7_message *reply);

/* The request for as much as fits of what the call has left. */
void tare_s7_write_request(tare_writer *pdu, uint16_t reference, const tare_s7_call *call,
                           size_t pdu_size);
/* Moves the call past what that request asked for, and counts the items that were refused. Fails
 * with `TARE_ERROR_PROTOCOL`. */
tare_status tare_s7_take_reply(const tare_s7_message *reply, tare_s7_call *call, size_t pdu_size,
                               uint32_t *refused);

#endif
