/* Modbus TCP. */
#include "decoder.h"

#include <tare/modbus.h>

enum { HEADER_SIZE = 7, EXCEPTION_FLAG = 0x80, READ_QUEUE = 24, REMEMBERED = 16 };

/* A reply does not say what it holds, so the last reads are kept. */
typedef struct asked_read {
    uint16_t transaction, address, count;
    uint8_t function;
} asked_read;

_Static_assert(REMEMBERED * sizeof(asked_read) <= DECODE_NOTES_SIZE, "DECODE_NOTES_SIZE");

static const char *const functions[] = {[1] = "read_coils",
                                        [2] = "read_discrete_inputs",
                                        [3] = "read_holding_registers",
                                        [4] = "read_input_registers",
                                        [5] = "write_single_coil",
                                        [6] = "write_single_register",
                                        [7] = "read_exception_status",
                                        [8] = "diagnostics",
                                        [11] = "get_event_counter",
                                        [12] = "get_event_log",
                                        [15] = "write_multiple_coils",
                                        [16] = "write_multiple_registers",
                                        [17] = "report_server_id",
                                        [20] = "read_file_record",
                                        [21] = "write_file_record",
                                        [22] = "mask_write_register",
                                        [23] = "read_write_registers",
                                        [24] = "read_fifo_queue",
                                        [43] = "encapsulated_interface"};

static size_t measure_modbus(tare_slice start) {
    tare_reader header = tare_reader_of(tare_slice_after(start, 2));
    uint32_t protocol_and_length = tare_read_be(&header, 4);
    if (start.size <= HEADER_SIZE) {
        return 0;
    }
    bool is_sound = protocol_and_length >= 2 && protocol_and_length <= 1 + TARE_MODBUS_PDU_LIMIT &&
                    start.data[HEADER_SIZE] & ~EXCEPTION_FLAG;
    return is_sound ? 6 + protocol_and_length : NO_MESSAGE;
}

static void put_modbus_values(decoding *line, tare_slice data, size_t bits) {
    put_array(line, "values");
    for (size_t i = 0; i < bits; i++) {
        put_unsigned(line, NULL, (unsigned)data.data[i / 8] >> i % 8 & 1U);
    }
    for (tare_reader words = tare_reader_of(data); !bits && words.rest.size;) {
        put_unsigned(line, NULL, tare_read_be(&words, 2));
    }
    put_end(line);
}

static void put_modbus_request(decoding *line, const tare_modbus_request *request) {
    uint8_t function = request->function;
    tare_reader masks = tare_reader_of(request->data);
    bool identifies = function == TARE_MODBUS_IDENTIFY;
    put_unsigned(line, identifies ? "object" : "address", request->address);
    put_unsigned(line, identifies ? "read_code" : "count", request->count);
    if (function == TARE_MODBUS_WRITE_AND_READ) {
        put_unsigned(line, "write_address", request->write_address);
    }
    if (function == TARE_MODBUS_MASK_REGISTER) {
        put_unsigned(line, "and_mask", tare_read_be(&masks, 2));
        put_unsigned(line, "or_mask", tare_read_be(&masks, 2));
    } else if (request->data.size) {
        bool has_bits = function == TARE_MODBUS_WRITE_COIL || function == TARE_MODBUS_WRITE_COILS;
        put_modbus_values(line, request->data, has_bits ? request->count : 0);
    }
}

static tare_status put_identification(decoding *line, tare_slice pdu) {
    tare_modbus_reply reply;
    tare_slice text;
    uint8_t id;
    if (pdu.size < 2 || pdu.data[1] != 14) {
        return TARE_ERROR_UNSUPPORTED;
    }
    tare_status status = tare_modbus_parse_reply(TARE_TEXT("\x2b\x0e\1\0"), pdu, &reply);
    put_array(line, "objects");
    while (tare_modbus_next_object(&reply.data, &id, &text) == TARE_OK) {
        put_object(line, NULL);
        put_unsigned(line, "id", id);
        put_text(line, "value", text);
        put_end(line);
    }
    put_end(line);
    return status;
}

/* Without its request, a reply is taken to answer one for as much as it has. */
static tare_status put_read_reply(decoding *line, tare_slice pdu, const asked_read *asked) {
    uint8_t function = pdu.data[0];
    bool has_bits = function <= TARE_MODBUS_DISCRETE;
    size_t size = tare_slice_after(pdu, 2).size;
    size_t count = asked ? asked->count : has_bits ? size * 8 : size / 2;
    tare_modbus_request request = {.function = function, .count = (uint16_t)count};
    if (function == TARE_MODBUS_WRITE_AND_READ) {
        request.data = TARE_TEXT("\0\0");
    }
    uint8_t buffer[16];
    tare_writer sent = tare_writer_of(buffer, sizeof buffer);
    tare_modbus_reply reply;
    tare_modbus_write_request(&sent, &request);
    if (tare_modbus_parse_reply(tare_written(&sent), pdu, &reply) != TARE_OK) {
        return TARE_ERROR_PROTOCOL;
    }
    if (asked) {
        put_unsigned(line, "address", asked->address);
    }
    put_unsigned(line, "count", count);
    put_modbus_values(line, reply.data, has_bits ? count : 0);
    return TARE_OK;
}

static tare_status put_modbus_queue(decoding *line, tare_reader body) {
    size_t first = tare_read_be(&body, 2);
    if (line->to_server) {
        put_unsigned(line, "address", first);
        return tare_reader_finish(&body);
    }
    size_t count = tare_read_be(&body, 2);
    if (body.status != TARE_OK || first != 2 + 2 * count || body.rest.size != 2 * count) {
        return TARE_ERROR_PROTOCOL;
    }
    put_unsigned(line, "count", count);
    put_modbus_values(line, body.rest, 0);
    return TARE_OK;
}

static tare_status put_modbus_pdu(decoding *line, tare_slice pdu, uint16_t transaction) {
    asked_read *asked = (asked_read *)line->notes + (transaction ^ transaction >> 8) % REMEMBERED;
    tare_reader body = tare_reader_of(pdu);
    uint8_t function = tare_read_u8(&body);
    tare_modbus_request request;
    if (function == READ_QUEUE) {
        return put_modbus_queue(line, body);
    }
    if (line->to_server || function == TARE_MODBUS_WRITE_COIL ||
        function == TARE_MODBUS_WRITE_REGISTER || function == TARE_MODBUS_MASK_REGISTER) {
        tare_status status = tare_modbus_parse_request(pdu, &request);
        if (status == TARE_OK) {
            put_modbus_request(line, &request);
            *asked = (asked_read){transaction, request.address, request.count, function};
        }
        return status;
    }
    if (function <= TARE_MODBUS_INPUT || function == TARE_MODBUS_WRITE_AND_READ) {
        bool is_known = asked->transaction == transaction && asked->function == function;
        return put_read_reply(line, pdu, is_known ? asked : NULL);
    }
    if (function & EXCEPTION_FLAG && pdu.size == 2) {
        put_unsigned(line, "exception", pdu.data[1]);
        put_name(line, "exception_text", tare_modbus_exception_text(pdu.data[1]));
    } else if ((function == TARE_MODBUS_WRITE_COILS || function == TARE_MODBUS_WRITE_REGISTERS) &&
               pdu.size == 5) {
        put_unsigned(line, "address", tare_read_be(&body, 2));
        put_unsigned(line, "count", tare_read_be(&body, 2));
    } else {
        return function == TARE_MODBUS_IDENTIFY ? put_identification(line, pdu)
                                                : TARE_ERROR_UNSUPPORTED;
    }
    return TARE_OK;
}

extern const decoder modbus_decoder;

static void decode_modbus(decoding *line, tare_slice message) {
    uint16_t transaction = (uint16_t)(message.data[0] << 8 | message.data[1]);
    tare_slice pdu = tare_slice_after(message, HEADER_SIZE);
    unsigned function = pdu.data[0] & (EXCEPTION_FLAG - 1U);
    put_line(line, &modbus_decoder);
    put_name(line, "type", line->to_server ? "request" : "response");
    put_unsigned(line, "transaction", transaction);
    put_unsigned(line, "unit", message.data[HEADER_SIZE - 1]);
    put_unsigned(line, "function", function);
    put_name(line, "service", NAME_IN(functions, function));
    tare_status status = put_modbus_pdu(line, pdu, transaction);
    if (status != TARE_OK) {
        put_any_hex(line, "data", tare_slice_after(pdu, 1));
    }
    if (status != TARE_OK && status != TARE_ERROR_UNSUPPORTED) {
        put_error(line, "a length, a count or a value is wrong for this function");
    }
}

const decoder modbus_decoder = {.name = "modbus",
                                .tcp_port = TARE_MODBUS_PORT,
                                .measure = measure_modbus,
                                .decode = decode_modbus};
