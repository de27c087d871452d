#include "mms_wire.h"

#include <tare/goose.h>

#define HEADER 8
#define SIMULATED 0x8000
enum { MANAGEMENT = 0x60, MANAGEMENT_TOO = 0xa0, PDU = 0x61 };
enum {
    CONTROL_BLOCK = 0x80,
    LIFETIME,
    DATA_SET,
    ID,
    TIME,
    STATE,
    SEQUENCE,
    SIMULATION,
    REVISION,
    COMMISSIONING,
    COUNT,
    DATA = 0xab
};

static uint32_t read_number(tare_reader *pdu, unsigned tag) {
    return tare_mms_number(pdu, tare_ber_read(pdu, tag));
}

static bool read_flag(tare_reader *pdu, unsigned tag) {
    return tare_der_next_is(pdu, tag) && read_number(pdu, tag);
}

tare_status tare_goose_parse(tare_slice payload, tare_goose_message *message) {
    tare_reader frame = tare_reader_of(payload);
    message->appid = (uint16_t)tare_read_be(&frame, 2);
    size_t size = tare_read_be(&frame, 2);
    bool marked = tare_read_be(&frame, 4) >> 16 & SIMULATED;
    tare_der_require(&frame, size >= HEADER);
    /* Padding may follow the length, and a signature may follow the PDU or its data. */
    frame.rest = tare_read_bytes(&frame, size - HEADER);
    if (tare_der_next_is(&frame, MANAGEMENT) || tare_der_next_is(&frame, MANAGEMENT_TOO)) {
        return TARE_ERROR_UNSUPPORTED;
    }
    tare_reader pdu = tare_mms_enter(&frame, PDU);
    message->control_block = tare_ber_read(&pdu, CONTROL_BLOCK);
    message->lifetime_ms = read_number(&pdu, LIFETIME);
    message->data_set = tare_ber_read(&pdu, DATA_SET);
    message->id = tare_mms_enter(&pdu, ID).rest;
    tare_slice time = tare_ber_read(&pdu, TIME);
    message->time = tare_mms_time(&pdu, time);
    message->time_quality = pdu.status == TARE_OK ? time.data[7] : 0;
    message->state = read_number(&pdu, STATE);
    message->sequence = read_number(&pdu, SEQUENCE);
    message->simulated = read_flag(&pdu, SIMULATION) || marked;
    message->revision = read_number(&pdu, REVISION);
    message->needs_commissioning = read_flag(&pdu, COMMISSIONING);
    message->count = read_number(&pdu, COUNT);
    message->data = tare_mms_expect(&pdu, DATA);
    tare_reader data = tare_reader_of(message->data);
    uint32_t count = 0;
    for (; data.rest.size; count++) {
        tare_mms_read_element(&data);
    }
    tare_reader_fail(&frame, pdu.status);
    tare_der_leave(&frame, &data);
    /* A data set that is too large to send is announced with no data. */
    tare_der_require(&frame, count == message->count || message->needs_commissioning);
    message->count = count;
    return frame.status;
}

void tare_goose_write(tare_writer *writer, const tare_goose_message *message) {
    size_t start = writer->size;
    tare_write_be(writer, (uint32_t)message->appid << 16, 4);
    tare_write_be(writer, message->simulated ? (uint32_t)SIMULATED << 16 : 0, 4);
    size_t mark = tare_der_open(writer, PDU);
    tare_der_write(writer, CONTROL_BLOCK, message->control_block);
    tare_ber_write_integer(writer, LIFETIME, message->lifetime_ms);
    tare_der_write(writer, DATA_SET, message->data_set);
    tare_der_write(writer, ID, message->id);
    tare_mms_write_time(writer, TIME, message->time, message->time_quality);
    tare_ber_write_integer(writer, STATE, message->state);
    tare_ber_write_integer(writer, SEQUENCE, message->sequence);
    tare_ber_write_integer(writer, SIMULATION, message->simulated);
    tare_ber_write_integer(writer, REVISION, message->revision);
    tare_ber_write_integer(writer, COMMISSIONING, message->needs_commissioning);
    tare_ber_write_integer(writer, COUNT, message->count);
    tare_der_write(writer, DATA, message->data);
    tare_der_close(writer, mark);
    if (writer->status == TARE_OK) {
        tare_writer length = tare_writer_of(writer->data + start + 2, 2);
        tare_write_be(&length, (uint32_t)(writer->size - start), 2);
        tare_writer_fail(writer, length.status);
    }
}
