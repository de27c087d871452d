/* PROFINET DCP. The other frames of its EtherType are passed over. */
#include "decoder.h"

#include <string.h>
#include <tare/profinet.h>
#include <tare/reader.h>

extern const decoder profinet_decoder;

static void put_addresses(decoding *line, tare_reader *value) {
    static const char *const keys[] = {"address", "mask", "gateway"};
    for (size_t i = 0; i < 3; i++) {
        char text[TARE_ADDRESS_TEXT_SIZE];
        tare_writer dotted = tare_writer_of(text, sizeof text);
        tare_address address = {.family = TARE_IPV4};
        memcpy(address.bytes, tare_read_bytes(value, 4).data, 4);
        tare_write_address(&dotted, &address);
        put_text(line, keys[i], tare_written(&dotted));
    }
}

static void put_value(decoding *line, const tare_dcp_block *block) {
    tare_reader value = tare_reader_of(block->value);
    size_t size = block->value.size;
    if (block->option == TARE_DCP_NAME || block->option == TARE_DCP_MODEL) {
        put_text(line, block->option == TARE_DCP_NAME ? "name" : "model", block->value);
    } else if (block->option == TARE_DCP_ADDRESS && size == sizeof(tare_dcp_address)) {
        put_addresses(line, &value);
    } else if (block->option == TARE_DCP_DEVICE_ID && size == 4) {
        put_unsigned(line, "vendor", tare_read_be(&value, 2));
        put_unsigned(line, "device", tare_read_be(&value, 2));
    } else if (block->option == TARE_DCP_ROLE && size == 2) {
        put_unsigned(line, "role", tare_read_u8(&value));
    } else if (block->option == TARE_DCP_RESULT && size == 3) {
        put_unsigned(line, "for_option", tare_read_u8(&value));
        put_unsigned(line, "for_suboption", tare_read_u8(&value));
        put_unsigned(line, "result", tare_read_u8(&value));
    } else {
        put_any_hex(line, "data", block->value);
    }
}

static void decode(decoding *line, tare_slice message) {
    static const char *const services[] = {[TARE_DCP_GET] = "get", "set", "identify", "hello"};
    static const char *const types[] = {"request",
                                        "response", [TARE_DCP_NOT_SUPPORTED] = "not_supported"};
    tare_dcp_frame frame;
    tare_dcp_block block;
    tare_status status = tare_dcp_parse(message, &frame);
    if (status == TARE_ERROR_FOREIGN) {
        return;
    }
    put_line(line, &profinet_decoder);
    if (!put_status(line, status)) {
        return;
    }
    bool asks = frame.type == TARE_DCP_REQUEST;
    put_unsigned(line, "frame_id", frame.id);
    put_unsigned(line, "service_id", frame.service);
    put_name(line, "service", NAME_IN(services, frame.service));
    put_unsigned(line, "type_id", frame.type);
    put_name(line, "type", NAME_IN(types, frame.type));
    put_unsigned(line, "xid", frame.xid);
    if (asks && frame.service == TARE_DCP_IDENTIFY) {
        put_unsigned(line, "delay", frame.delay);
    }
    put_array(line, "blocks");
    while ((status = tare_dcp_next_block(&frame, &block)) == TARE_OK) {
        put_object(line, NULL);
        put_unsigned(line, "option", block.option >> 8);
        put_unsigned(line, "suboption", block.option & UINT8_MAX);
        if (asks ? frame.service == TARE_DCP_SET : block.option != TARE_DCP_RESULT) {
            put_unsigned(line, asks ? "qualifier" : "info", block.qualifier);
        }
        if (!asks || frame.service != TARE_DCP_GET) {
            put_value(line, &block);
        }
        put_end(line);
    }
    put_status(line, status == TARE_END ? TARE_OK : status);
}

const decoder profinet_decoder = {
    .name = "profinet-dcp", .ethernet_type = TARE_PROFINET_ETHERTYPE, .decode = decode};
