/* EtherNet/IP: encapsulation on TCP and UDP, the CIP messages in it, and datagrams of cyclic I/O.
 */
#include "decoder.h"

#include <tare/enip.h>
#include <tare/reader.h>

#define IO_PORT 2222
#define HEADER 24
#define UNCONNECTED_SEND 0x52

extern const decoder enip_decoder;

static const char *const commands[] = {[TARE_ENIP_NOP] = "nop",
                                       [TARE_ENIP_LIST_SERVICES] = "list_services",
                                       [TARE_ENIP_LIST_IDENTITY] = "list_identity",
                                       [TARE_ENIP_LIST_INTERFACES] = "list_interfaces",
                                       [TARE_ENIP_REGISTER_SESSION] = "register_session",
                                       [TARE_ENIP_UNREGISTER_SESSION] = "unregister_session",
                                       [TARE_ENIP_SEND_RR_DATA] = "send_rr_data",
                                       [TARE_ENIP_SEND_UNIT_DATA] = "send_unit_data"};

/* Those from 0x4b on mean something else to each class. */
static const char *const services[] = {[TARE_CIP_GET_ALL] = "get_attributes_all",
                                       [2] = "set_attributes_all",
                                       [TARE_CIP_GET_LIST] = "get_attribute_list",
                                       [4] = "set_attribute_list",
                                       [5] = "reset",
                                       [6] = "start",
                                       [7] = "stop",
                                       [TARE_CIP_MULTIPLE] = "multiple_service_packet",
                                       [TARE_CIP_GET] = "get_attribute_single",
                                       [TARE_CIP_SET] = "set_attribute_single"};

static size_t measure(tare_slice start) {
    tare_reader header = tare_reader_of(start);
    uint32_t command = tare_read_le(&header, 2);
    size_t size = HEADER + (size_t)tare_read_le(&header, 2);
    tare_read_bytes(&header, 4);
    uint32_t status = tare_read_le(&header, 4);
    tare_read_bytes(&header, 8);
    uint32_t options = tare_read_le(&header, 4);
    return command > UINT8_MAX || status > UINT8_MAX || options ? NO_MESSAGE
           : header.status != TARE_OK                           ? 0
                                                                : size;
}

/* Of a reply, `*fields` gets the service and the data. */
static bool put_message(decoding *line, tare_slice message, tare_cip_request *fields) {
    tare_cip_request request;
    tare_cip_reply reply;
    tare_status status = tare_cip_parse_request(message, &request);
    bool is_reply = tare_cip_parse_reply(message, &reply) == TARE_OK;
    if (is_reply) {
        request = (tare_cip_request){reply.service, .data = reply.data};
    } else if (status == TARE_ERROR_PROTOCOL) {
        put_error(line, "a CIP message is cut short");
        return false;
    }
    put_unsigned(line, "service_id", request.service);
    put_name(line, "service", NAME_IN(services, request.service));
    put_bool(line, "reply", is_reply);
    if (is_reply) {
        put_unsigned(line, "status", reply.status);
        put_name(line, "status_name", tare_cip_status_text(reply.status));
        if (reply.extended) {
            put_unsigned(line, "extended_status", reply.extended);
        }
    } else {
        put_hex(line, "path",
                tare_slice_after(tare_slice_first(message, message.size - request.data.size), 2));
    }
    if (status == TARE_OK) {
        put_unsigned(line, "class", request.class_id);
        put_unsigned(line, "instance", request.instance);
    }
    if (status == TARE_OK && request.attribute) {
        put_unsigned(line, "attribute", request.attribute);
    }
    *fields = request;
    return true;
}

/* Like the adapter, it goes into a Multiple Service Packet inside an Unconnected Send. */
static void put_cip(decoding *line, tare_slice message) {
    tare_cip_request outer;
    put_object(line, "cip");
    if (!put_message(line, message, &outer)) {
        return;
    }
    if (outer.service == UNCONNECTED_SEND && outer.class_id == TARE_CIP_CONNECTION_MANAGER) {
        tare_reader data = tare_reader_of(outer.data);
        message = tare_read_bytes(&data, tare_read_le(&data, 4) >> 16);
        put_hex(line, "route", tare_slice_after(data.rest, message.size % 2 + 2));
        put_object(line, "embedded");
        if (!put_message(line, message, &outer)) {
            return;
        }
    }
    if (outer.service != TARE_CIP_MULTIPLE || !outer.data.size) {
        put_hex(line, "data", outer.data);
        return;
    }
    tare_status status;
    put_array(line, "parts");
    for (size_t i = 0; (status = tare_cip_parse_part(outer.data, i, &message)) == TARE_OK; i++) {
        tare_cip_request part;
        put_object(line, NULL);
        if (!put_message(line, message, &part)) {
            return;
        }
        put_hex(line, "data", part.data);
        put_end(line);
    }
    put_status(line, status == TARE_END ? TARE_OK : status);
}

static void put_listing(decoding *line, tare_slice data) {
    tare_enip_identity identity;
    tare_address address;
    char text[TARE_ADDRESS_TEXT_SIZE];
    tare_writer host = tare_writer_of(text, sizeof text);
    if (put_status(line, tare_enip_parse_listing(data, &identity, &address))) {
        put_object(line, "identity");
        put_unsigned(line, "port", address.port);
        address.port = 0;
        tare_write_address(&host, &address);
        put_text(line, "address", tare_written(&host));
        put_unsigned(line, "vendor", identity.vendor);
        put_unsigned(line, "device_type", identity.device_type);
        put_unsigned(line, "product_code", identity.product_code);
        put_unsigned(line, "major", identity.major);
        put_unsigned(line, "minor", identity.minor);
        put_unsigned(line, "status", identity.status);
        put_unsigned(line, "serial", identity.serial);
        put_text(line, "name", identity.name);
    }
}

static bool put_items(decoding *line, tare_status status, const tare_enip_items *items) {
    if (status == TARE_OK && items->connected) {
        put_unsigned(line, "connection", items->connection);
        put_unsigned(line, "sequence", items->sequence);
    }
    return put_status(line, status);
}

static void decode(decoding *line, tare_slice message) {
    tare_enip_frame frame;
    tare_enip_items items;
    put_line(line, &enip_decoder);
    if (line->is_datagram && line->port == IO_PORT) {
        put_name(line, "service", "io");
        if (put_items(line, tare_enip_parse_io(message, &items), &items)) {
            put_hex(line, "data", items.message);
        }
        return;
    }
    if (tare_enip_next(&message, &frame) != TARE_OK) {
        put_status(line, TARE_ERROR_TRUNCATED);
        return;
    }
    put_unsigned(line, "command", frame.command);
    put_name(line, "service", NAME_IN(commands, frame.command));
    put_unsigned(line, "session", frame.session);
    put_unsigned(line, "status", frame.status);
    put_hex(line, "context", tare_slice_of(frame.context, sizeof frame.context));
    if (!frame.data.size) {
        return;
    }
    if (frame.command == TARE_ENIP_LIST_IDENTITY) {
        put_listing(line, frame.data);
    } else if (frame.command != TARE_ENIP_SEND_RR_DATA &&
               frame.command != TARE_ENIP_SEND_UNIT_DATA) {
        put_hex(line, "data", frame.data);
    } else if (put_items(line, tare_enip_parse_items(frame.data, &items), &items)) {
        put_cip(line, items.message);
    }
}

const decoder enip_decoder = {.name = "enip",
                              .udp_ports = {TARE_ENIP_PORT, IO_PORT},
                              .tcp_port = TARE_ENIP_PORT,
                              .measure = measure,
                              .decode = decode};
