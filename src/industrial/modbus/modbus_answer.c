/* From a request to its reply, by way of the device's handler. */
#include "modbus_codec.h"
#include <string.h>
#include <tare/modbus_server.h>

enum { FIRST_READ, WRITE, SECOND_READ };
enum { BASIC_OBJECTS = 3, READ_BASIC = 1, READ_ONE = 4, LONGEST_OBJECT = 244 };

TARE_INLINE_FOR_SPEED int ask(const tare_modbus_device *device, tare_modbus_event *event,
                              uint8_t action, uint8_t table, uint16_t address, uint16_t count) {
    event->type = action;
    event->table = table;
    event->address = address;
    event->count = count;
    int result = device->handler(event, device->user);
    event->repeated = result == TARE_MODBUS_LATER;
    return result;
}

TARE_INLINE_FOR_SPEED int read_into(const tare_modbus_device *device, tare_modbus_event *event,
                                    uint8_t table, const tare_modbus_request *request,
                                    uint8_t *reply, size_t *size) {
    reply[1] = (uint8_t)modbus_bytes_for(table, request->count);
    *size = 2U + reply[1];
    event->output = reply + 2;
    if (modbus_has_bits(table) && !event->repeated) {
        memset(event->output, 0, reply[1]);
    }
    return ask(device, event, TARE_MODBUS_READ, table, request->address, request->count);
}

/* Section 6.21. Objects that do not fit are left for the next request. */
static int identify(const tare_modbus_device *device, const tare_modbus_request *request,
                    uint8_t *reply, size_t *size) {
    const char *const *objects = device->identity;
    size_t end = request->count == READ_BASIC ? BASIC_OBJECTS : TARE_COUNT(device->identity);
    size_t id = request->address;
    bool regular = objects[3] || objects[4] || objects[5] || objects[6];
    if (!objects[0] || !objects[1] || !objects[2]) {
        return TARE_MODBUS_ILLEGAL_FUNCTION;
    }
    if (id >= end || !objects[id]) {
        if (request->count == READ_ONE) {
            return TARE_MODBUS_ILLEGAL_ADDRESS;
        }
        id = 0;
    }
    end = request->count == READ_ONE ? id + 1 : end;
    uint8_t head[] = {TARE_MODBUS_IDENTIFY,
                      MODBUS_IDENTIFY_TYPE,
                      (uint8_t)request->count,
                      regular ? 0x82 : 0x81,
                      0,
                      0,
                      0};
    tare_writer pdu = tare_writer_of(reply, TARE_MODBUS_PDU_LIMIT);
    tare_write_bytes(&pdu, tare_slice_of(head, sizeof head));
    for (; id < end && !reply[4]; id++) {
        tare_slice text = tare_text(objects[id]);
        if (text.size > LONGEST_OBJECT) {
            return TARE_MODBUS_DEVICE_FAILURE;
        }
        if (objects[id] && 2 + text.size > pdu.capacity - pdu.size) {
            reply[4] = 0xff;
            reply[5] = (uint8_t)id;
        } else if (objects[id]) {
            tare_write_u8(&pdu, (uint8_t)id);
            tare_write_prefixed(&pdu, text, 1);
            reply[6]++;
        }
    }
    *size = pdu.size;
    return 0;
}

/* Sections 6.16 and 6.17. */
static int read_and_write(const tare_modbus_device *device, tare_modbus_exchange *exchange,
                          const tare_modbus_request *request, uint8_t *reply, size_t *size) {
    tare_modbus_event *event = &exchange->event;
    bool masks = request->function == TARE_MODBUS_MASK_REGISTER;
    int result;
    if (exchange->step == FIRST_READ) {
        if ((result = read_into(device, event, TARE_MODBUS_HOLDING, request, reply, size))) {
            return result;
        }
        for (size_t i = 0; masks && i < 2; i++) {
            uint8_t kept = request->data.data[i];
            exchange->masked[i] =
                (uint8_t)((reply[2 + i] & kept) | (request->data.data[2 + i] & ~kept));
        }
        exchange->step = WRITE;
    }
    if (exchange->step == WRITE) {
        event->input = masks ? exchange->masked : request->data.data;
        result = ask(device, event, TARE_MODBUS_WRITE, TARE_MODBUS_HOLDING,
                     masks ? request->address : request->write_address,
                     masks ? 1 : (uint16_t)(request->data.size / 2));
        if (result || masks) {
            return result;
        }
        exchange->step = SECOND_READ;
    }
    return read_into(device, event, TARE_MODBUS_HOLDING, request, reply, size);
}

TARE_NOINLINE static int answer_other(const tare_modbus_device *device,
                                      tare_modbus_exchange *exchange,
                                      const tare_modbus_request *request, const uint8_t *pdu,
                                      uint8_t *reply, size_t *size) {
    uint8_t function = request->function;
    int result;
    if (function == TARE_MODBUS_IDENTIFY) {
        return identify(device, request, reply, size);
    }
    if (function == TARE_MODBUS_MASK_REGISTER || function == TARE_MODBUS_WRITE_AND_READ) {
        result = read_and_write(device, exchange, request, reply, size);
        exchange->step = result == TARE_MODBUS_LATER ? exchange->step : FIRST_READ;
    } else {
        bool has_bits = function == TARE_MODBUS_WRITE_COIL || function == TARE_MODBUS_WRITE_COILS;
        exchange->event.input = request->data.data;
        result = ask(device, &exchange->event, TARE_MODBUS_WRITE,
                     has_bits ? TARE_MODBUS_COILS : TARE_MODBUS_HOLDING, request->address,
                     request->count);
    }
    if (result == 0 && modbus_only_writes(function)) {
        memcpy(reply, pdu, *size = function == TARE_MODBUS_MASK_REGISTER ? 7 : 5);
    }
    return result;
}

tare_status tare_modbus_answer(const tare_modbus_device *device, tare_modbus_exchange *exchange,
                               tare_slice request, uint8_t reply[TARE_MODBUS_PDU_LIMIT],
                               size_t *size) {
    tare_modbus_request parsed;
    tare_status status = tare_modbus_parse_request(request, &parsed);
    int result;
    reply[0] = parsed.function;
    if (status != TARE_OK) {
        result = status == TARE_ERROR_UNSUPPORTED ? TARE_MODBUS_ILLEGAL_FUNCTION
                 : status == TARE_ERROR_RANGE     ? TARE_MODBUS_ILLEGAL_ADDRESS
                                                  : TARE_MODBUS_ILLEGAL_VALUE;
    } else if (parsed.function <= TARE_MODBUS_INPUT) {
        result = read_into(device, &exchange->event, parsed.function, &parsed, reply, size);
    } else {
        result = answer_other(device, exchange, &parsed, request.data, reply, size);
    }
    if (result > 0) {
        reply[0] |= MODBUS_EXCEPTION_FLAG;
        reply[1] = (uint8_t)result;
        *size = 2;
    }
    return result == TARE_MODBUS_LATER ? TARE_AGAIN : TARE_OK;
}

void tare_modbus_give_up(const tare_modbus_device *device, tare_modbus_exchange *exchange) {
    if (exchange->event.repeated) {
        exchange->event.type = TARE_MODBUS_GIVE_UP;
        device->handler(&exchange->event, device->user);
    }
    exchange->event.repeated = false;
    exchange->step = FIRST_READ;
}
