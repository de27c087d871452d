#include <tare/iso_transport.h>
#include <tare/reader.h>

#define VERSION 3
enum { TPDU_SIZE = 0xc0, CALLING = 0xc1, CALLED = 0xc2 };
/* The TPDU size is sent as a power of two (X.224 section 13.3.4). */
enum { LEAST_POWER = 7, MOST_POWER = 13 };

static bool connects(uint8_t type) {
    return type == TARE_ISO_CONNECT || type == TARE_ISO_CONFIRM;
}

static bool read_control(tare_slice header, tare_iso_tpdu *tpdu) {
    tare_reader reader = tare_reader_of(header);
    uint8_t type = tare_read_u8(&reader) & 0xf0; /* The rest is credit, which class 0 ignores. */
    *tpdu = (tare_iso_tpdu){.type = type, .destination = (uint16_t)tare_read_be(&reader, 2)};
    tpdu->source = (uint16_t)(type == TARE_ISO_ERROR ? 0 : tare_read_be(&reader, 2));
    tpdu->reason = tare_read_u8(&reader);
    if (!connects(type)) {
        return reader.status == TARE_OK && (type == TARE_ISO_DISCONNECT || type == TARE_ISO_ERROR);
    }
    /* A CR may prefer another class, and the CC then chooses 0. */
    bool valid = type == TARE_ISO_CONNECT || tpdu->reason >> 4 == 0;
    tpdu->reason = 0;
    while (valid && reader.rest.size) {
        uint8_t code = tare_read_u8(&reader);
        tare_slice value = tare_read_prefixed(&reader, 1);
        if (code == CALLING) {
            tpdu->calling = value;
        } else if (code == CALLED) {
            tpdu->called = value;
        } else if (code == TPDU_SIZE) {
            valid = value.size == 1 && value.data[0] >= LEAST_POWER && value.data[0] <= MOST_POWER;
            tpdu->size = (uint16_t)(valid ? 1U << value.data[0] : 0);
        }
    }
    return valid && reader.status == TARE_OK;
}

tare_status tare_iso_next(tare_slice *input, tare_iso_tpdu *tpdu) {
    const uint8_t *bytes = input->data;
    if (input->size < 4) {
        return input->size && bytes[0] != VERSION ? TARE_ERROR_PROTOCOL : TARE_AGAIN;
    }
    size_t size = tare_iso_packet_size(*input);
    if (bytes[0] != VERSION || size < TARE_ISO_DATA_HEADER) {
        return TARE_ERROR_PROTOCOL;
    }
    if (input->size < size) {
        return TARE_AGAIN;
    }
    size_t header = 5U + bytes[4];
    if (header == TARE_ISO_DATA_HEADER && bytes[5] == TARE_ISO_DATA) {
        tpdu->type = TARE_ISO_DATA;
        tpdu->last = bytes[6] >> 7;
    } else if (header > size || !read_control(tare_slice_of(bytes + 5, bytes[4]), tpdu)) {
        return TARE_ERROR_PROTOCOL;
    }
    tpdu->data = tare_slice_of(bytes + header, size - header);
    *input = tare_slice_of(bytes + size, input->size - size);
    return TARE_OK;
}

static void write_parameter(tare_writer *writer, uint8_t code, tare_slice value) {
    if (value.size) {
        tare_write_u8(writer, code);
        tare_write_prefixed(writer, value, 1);
    }
}

static void write_control(tare_writer *writer, const tare_iso_tpdu *tpdu) {
    tare_write_be(writer, tpdu->destination, 2);
    if (tpdu->type != TARE_ISO_ERROR) {
        tare_write_be(writer, tpdu->source, 2);
    }
    tare_write_u8(writer, connects(tpdu->type) ? 0 : tpdu->reason);
    if (!connects(tpdu->type)) {
        return;
    }
    uint8_t power = LEAST_POWER;
    while (power < MOST_POWER && 1U << power < tpdu->size) {
        power++;
    }
    if (tpdu->size && 1U << power != tpdu->size) {
        tare_writer_fail(writer, TARE_ERROR_RANGE);
    }
    write_parameter(writer, TPDU_SIZE, tare_slice_of(&power, tpdu->size != 0));
    write_parameter(writer, CALLING, tpdu->calling);
    write_parameter(writer, CALLED, tpdu->called);
}

void tare_iso_write(tare_writer *writer, const tare_iso_tpdu *tpdu) {
    size_t start = writer->size;
    tare_write_be(writer, (uint32_t)VERSION << 24, 4);
    size_t header = tare_write_open(writer, 1);
    tare_write_u8(writer, tpdu->type);
    if (tpdu->type == TARE_ISO_DATA) {
        tare_write_u8(writer, tpdu->last ? 0x80 : 0);
    } else {
        write_control(writer, tpdu);
    }
    tare_write_close(writer, header, 1);
    tare_write_bytes(writer, tpdu->data);
    size_t size = writer->size - start;
    tare_writer_fail(writer, size > UINT16_MAX ? TARE_ERROR_RANGE : TARE_OK);
    if (writer->status == TARE_OK) {
        writer->data[start + 2] = (uint8_t)(size >> 8);
        writer->data[start + 3] = (uint8_t)size;
    }
}
