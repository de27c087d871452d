#include "modbus_codec.h"
#include <tare/modbus_server.h>

static int serve_bits(const tare_modbus_event *event, const tare_modbus_arrays *arrays) {
    bool is_coil = event->table == TARE_MODBUS_COILS;
    if ((uint32_t)event->address + event->count >
        (is_coil ? arrays->coil_count : arrays->discrete_count)) {
        return TARE_MODBUS_ILLEGAL_ADDRESS;
    }
    for (size_t i = 0; i < event->count; i++) {
        if (event->type == TARE_MODBUS_WRITE) {
            modbus_set_bit(arrays->coils, event->address + i, modbus_bit(event->input, i));
        } else {
            modbus_set_bit(
                event->output, i,
                modbus_bit(is_coil ? arrays->coils : arrays->discrete, event->address + i));
        }
    }
    return 0;
}

int tare_modbus_serve_arrays(tare_modbus_event *event, void *arrays) {
    const tare_modbus_arrays *self = arrays;
    bool is_holding = event->table == TARE_MODBUS_HOLDING;
    size_t count = event->count;
    if (event->type == TARE_MODBUS_WRITE && !self->writable) {
        return TARE_MODBUS_ILLEGAL_ADDRESS;
    }
    if (modbus_has_bits(event->table)) {
        return serve_bits(event, self);
    }
    if (event->address + count > (is_holding ? self->holding_count : self->input_count)) {
        return TARE_MODBUS_ILLEGAL_ADDRESS;
    }
    if (event->type == TARE_MODBUS_WRITE) {
        for (size_t i = 0; i < count; i++) {
            self->holding[event->address + i] = tare_load_be16(event->input + 2 * i);
        }
        return 0;
    }
    const uint16_t *registers = (is_holding ? self->holding : self->input) + event->address;
    uint8_t *output = event->output;
    for (size_t i = 0; i < count; i++) {
        tare_store_be16(output + 2 * i, registers[i]);
    }
    return 0;
}
