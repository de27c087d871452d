/* What the device says of itself, and what a Set does to that. */
#include "dcp_device.h"

#include "../../core/compiler.h"
#include <string.h>

enum { START_TRANSACTION = 0x501, END_TRANSACTION = 0x502, FACTORY_RESET = 0x505 };
enum { DONE, NO_OPTION, NO_SUBOPTION, NOT_SET, NO_RESOURCE, REFUSED };
/* The modes of a reset that take in the name and the address. */
enum { RESET_COMMUNICATION = 2, RESET_STORED_DATA = 4, RESET_DEVICE = 8 };

#define ROLE_IO_DEVICE 1
#define FLASH_ONCE "\1\0"
#define RESULT_SIZE 8
#define LONGEST_BLOCK (6 + TARE_DCP_NAME_LIMIT)

/* An answer to Identify has the first six. */
static const uint16_t supported[] = {TARE_DCP_NAME,      TARE_DCP_OPTIONS,  TARE_DCP_MODEL,
                                     TARE_DCP_DEVICE_ID, TARE_DCP_ROLE,     TARE_DCP_ADDRESS,
                                     TARE_DCP_MAC,       START_TRANSACTION, END_TRANSACTION,
                                     TARE_DCP_SIGNAL,    FACTORY_RESET,     TARE_DCP_RESET};
#define IDENTITY_BLOCKS 6

_Static_assert(sizeof(tare_dcp_address) == 12, "it is copied to and from the wire");

static bool write_value(const tare_dcp_device *device, uint16_t option, tare_writer *value) {
    const tare_dcp_config *config = &device->config;
    switch (option) {
    case TARE_DCP_MAC:
        tare_write_bytes(value, tare_slice_of(device->link->address, 6));
        return true;
    case TARE_DCP_ADDRESS:
        tare_write_bytes(value, tare_slice_of(&config->address, sizeof config->address));
        return true;
    case TARE_DCP_MODEL:
        tare_write_bytes(value, tare_text(config->model));
        return true;
    case TARE_DCP_NAME:
        tare_write_bytes(value, config->name);
        return true;
    case TARE_DCP_DEVICE_ID:
        tare_write_be(value, (uint32_t)config->vendor << 16 | config->device, 4);
        return true;
    case TARE_DCP_ROLE:
        tare_write_le(value, ROLE_IO_DEVICE, 2);
        return true;
    case TARE_DCP_OPTIONS:
        for (size_t i = 0; i < TARE_COUNT(supported); i++) {
            tare_write_be(value, supported[i], 2);
        }
        return true;
    default:
        return false;
    }
}

bool tare_dcp_matches(tare_dcp_device *device, tare_dcp_frame frame) {
    bool matches = frame.blocks.size;
    for (tare_dcp_block filter; matches && tare_dcp_next_block(&frame, &filter) == TARE_OK;) {
        tare_writer own = tare_writer_of(device->output, sizeof device->output);
        matches = filter.option == TARE_DCP_ALL ||
                  (write_value(device, filter.option, &own) &&
                   (filter.option == TARE_DCP_NAME
                        ? tare_slice_equal_caseless(filter.value, tare_written(&own))
                        : tare_slice_equal(filter.value, tare_written(&own))));
    }
    return matches;
}

static bool write_block(const tare_dcp_device *device, uint16_t option, tare_writer *reply) {
    size_t start = reply->size;
    tare_write_be(reply, option, 2);
    size_t mark = tare_write_open(reply, 2);
    tare_write_be(reply, option == TARE_DCP_ADDRESS && device->config.address.address[0], 2);
    if (!write_value(device, option, reply)) {
        reply->size = start;
        return false;
    }
    tare_write_close(reply, mark, 2);
    tare_write_bytes(reply, tare_slice_of("", reply->size % 2));
    return true;
}

void tare_dcp_write_identity(const tare_dcp_device *device, tare_writer *reply) {
    for (size_t i = 0; i < IDENTITY_BLOCKS; i++) {
        write_block(device, supported[i], reply);
    }
}

static void write_result(tare_writer *reply, uint16_t option, uint32_t result) {
    tare_write_be(reply, (uint32_t)TARE_DCP_RESULT << 16 | 3, 4);
    tare_write_be(reply, (uint32_t)option << 16 | result << 8, 4);
}

static uint32_t lacking(uint16_t option) {
    unsigned group = option >> 8;
    return group == 1 || group == 2 || group == 5 ? NO_SUBOPTION : NO_OPTION;
}

void tare_dcp_get(const tare_dcp_device *device, tare_dcp_frame frame, tare_writer *reply) {
    for (tare_dcp_block wanted; tare_dcp_next_block(&frame, &wanted) == TARE_OK;) {
        /* Those that follow keep room for a refusal. */
        if (reply->capacity - reply->size < LONGEST_BLOCK + frame.blocks.size / 2 * RESULT_SIZE) {
            write_result(reply, wanted.option, NO_RESOURCE);
        } else if (!write_block(device, wanted.option, reply)) {
            write_result(reply, wanted.option, lacking(wanted.option));
        }
    }
}

void tare_dcp_keep_name(tare_dcp_device *device, tare_slice name) {
    tare_writer own = tare_writer_of(device->name, sizeof device->name);
    tare_write_bytes(&own, name);
    device->config.name = tare_written(&own);
}

static uint32_t read_event(const tare_dcp_block *block, tare_dcp_event *event) {
    unsigned mode = block->qualifier >> 1;
    switch (block->option) {
    case TARE_DCP_NAME:
        event->name = block->value;
        return tare_dcp_is_name(event->name) ? DONE : NOT_SET;
    case TARE_DCP_ADDRESS:
        if (block->value.size != sizeof event->address) {
            return NOT_SET;
        }
        memcpy(&event->address, block->value.data, sizeof event->address);
        return tare_dcp_is_address(&event->address) ? DONE : NOT_SET;
    case TARE_DCP_SIGNAL:
        return tare_slice_equal(block->value, TARE_TEXT(FLASH_ONCE)) ? DONE : NOT_SET;
    case FACTORY_RESET:
    case TARE_DCP_RESET:
        event->type = TARE_DCP_RESET;
        event->permanent = true;
        return block->option == FACTORY_RESET || mode == RESET_COMMUNICATION ||
                       mode == RESET_STORED_DATA || mode == RESET_DEVICE
                   ? DONE
                   : NO_SUBOPTION;
    default:
        return lacking(block->option);
    }
}

static uint32_t set_one(tare_dcp_device *device, const tare_dcp_block *block,
                        const uint8_t source[6]) {
    tare_dcp_config *config = &device->config;
    tare_dcp_event event = {.type = block->option, .permanent = block->qualifier & 1};
    if (block->option == START_TRANSACTION || block->option == END_TRANSACTION) {
        return DONE;
    }
    uint32_t result = read_event(block, &event);
    memcpy(event.source, source, sizeof event.source);
    if (result != DONE || !config->set || !config->set(&event, config->user)) {
        return result != DONE ? result : REFUSED;
    }
    if (event.type == TARE_DCP_NAME || event.type == TARE_DCP_RESET) {
        tare_dcp_keep_name(device, event.name);
    }
    if (event.type == TARE_DCP_ADDRESS || event.type == TARE_DCP_RESET) {
        config->address = event.address;
    }
    return DONE;
}

void tare_dcp_set(tare_dcp_device *device, tare_dcp_frame frame, const uint8_t source[6],
                  tare_writer *reply) {
    for (tare_dcp_block block; tare_dcp_next_block(&frame, &block) == TARE_OK;) {
        uint32_t result = set_one(device, &block, source);
        device->counters.denied += result != DONE;
        write_result(reply, block.option, result);
    }
}
