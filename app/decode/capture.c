#include "capture.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tare/reader.h>

enum {
    SECTION_BLOCK = 0x0a0d0d0a,
    BYTE_ORDER_MAGIC = 0x1a2b3c4d,
    INTERFACE_BLOCK = 1,
    OLD_PACKET_BLOCK = 2,
    SIMPLE_PACKET_BLOCK = 3,
    PACKET_BLOCK = 6,
    JOURNAL_BLOCK = 9,
    CUSTOM_BLOCK = 0xbad,
    UNCOPIED_CUSTOM_BLOCK = 0x40000bad,
    RESOLUTION_OPTION = 9,
    OFFSET_OPTION = 14
};

static bool refuse(capture *reading, const char *cause) {
    reading->cause = cause;
    return false;
}

static uint32_t read_number(const capture *reading, tare_reader *input, size_t width) {
    return reading->is_big_endian ? tare_read_be(input, width) : tare_read_le(input, width);
}

static bool is_at_end(capture *reading) {
    int next = getc(reading->file);
    if (next == EOF && ferror(reading->file)) {
        reading->cause = strerror(errno);
    }
    return next == EOF || ungetc(next, reading->file) == EOF;
}

/* What an earlier call gave is gone after this one. */
static bool take(capture *reading, size_t size, tare_reader *input) {
    if (size > CAPTURE_RECORD_LIMIT) {
        return refuse(reading, "a record is larger than the limit of 16 MiB");
    }
    if (size >= reading->record.size) {
        free(reading->record.data);
        reading->record = tare_span_of(malloc(2 * size + 1), 2 * size + 1);
    }
    if (!reading->record.data) {
        return refuse(reading, "not enough memory");
    }
    if (fread(reading->record.data, 1, size, reading->file) != size) {
        return refuse(reading, ferror(reading->file) ? strerror(errno) : "the file is cut short");
    }
    *input = tare_reader_of(tare_slice_of(reading->record.data, size));
    return true;
}

static int64_t microseconds_of(const capture_interface *from, uint64_t ticks) {
    unsigned power = from->resolution & 0x7fU;
    if (from->resolution & 0x80) {
        for (; power > 40; power--) {
            ticks >>= 1;
        }
        uint64_t fraction = ticks & ((UINT64_C(1) << power) - 1);
        ticks = (ticks >> power) * 1000000 + (fraction * 1000000 >> power);
    } else {
        for (; power > 6; power--) {
            ticks /= 10;
        }
        for (; power < 6; power++) {
            ticks *= 10;
        }
    }
    return (int64_t)(ticks + from->offset_seconds * 1000000);
}

static bool next_record(capture *reading, captured *next) {
    const capture_interface *from = &reading->interfaces[0];
    tare_reader input;
    if (is_at_end(reading) || !take(reading, reading->record_header, &input)) {
        return false;
    }
    uint64_t seconds = read_number(reading, &input, 4);
    uint64_t ticks = seconds * (from->resolution == 9 ? 1000000000 : 1000000);
    ticks += read_number(reading, &input, 4);
    if (!take(reading, read_number(reading, &input, 4), &input)) {
        return false;
    }
    *next = (captured){{++reading->frames, microseconds_of(from, ticks)}, from->link, input.rest};
    return true;
}

/* Reads the rest of a block whose length is `total`, and gives its body. */
static bool take_block(capture *reading, uint32_t total, size_t taken, tare_reader *body) {
    if (total % 4 || total < taken + 4) {
        return refuse(reading, "a block has an impossible length");
    }
    tare_reader input;
    if (!take(reading, total - taken, &input)) {
        return false;
    }
    *body = tare_reader_of(tare_read_bytes(&input, total - taken - 4));
    return read_number(reading, &input, 4) == total ||
           refuse(reading, "the two lengths of a block differ");
}

static bool begin_section(capture *reading) {
    tare_reader input;
    if (!take(reading, 8, &input)) {
        return false;
    }
    tare_reader magic = tare_reader_of(tare_slice_after(input.rest, 4));
    reading->is_big_endian = magic.rest.data[0] == BYTE_ORDER_MAGIC >> 24;
    if (read_number(reading, &magic, 4) != BYTE_ORDER_MAGIC) {
        return refuse(reading, "a pcapng section has no byte order");
    }
    reading->interface_count = 0;
    return take_block(reading, read_number(reading, &input, 4), 12, &input) &&
           (read_number(reading, &input, 2) == 1 ||
            refuse(reading, "this version of pcapng is not supported"));
}

static bool add_interface(capture *reading, tare_reader body) {
    if (reading->interface_count == CAPTURE_INTERFACES) {
        return refuse(reading, "there are more interfaces than the limit of 1,024");
    }
    capture_interface added = {.link = (uint16_t)read_number(reading, &body, 2), .resolution = 6};
    tare_read_bytes(&body, 2);
    added.snap_length = read_number(reading, &body, 4);
    while (body.rest.size) {
        uint32_t option = read_number(reading, &body, 2);
        size_t size = read_number(reading, &body, 2);
        tare_reader value = tare_reader_of(tare_read_bytes(&body, (size + 3) / 4 * 4));
        if (option == RESOLUTION_OPTION) {
            added.resolution = tare_read_u8(&value);
        } else if (option == OFFSET_OPTION) {
            added.offset_seconds =
                reading->is_big_endian ? tare_read_be64(&value) : tare_read_le64(&value);
        }
    }
    reading->interfaces[reading->interface_count++] = added;
    return body.status == TARE_OK || refuse(reading, "an interface is longer than its block");
}

static bool read_packet(capture *reading, uint32_t type, tare_reader body, captured *next) {
    size_t index = 0;
    uint64_t ticks = 0;
    if (type != SIMPLE_PACKET_BLOCK) {
        index = read_number(reading, &body, type == PACKET_BLOCK ? 4 : 2);
        tare_read_bytes(&body, type == PACKET_BLOCK ? 0 : 2);
        ticks = (uint64_t)read_number(reading, &body, 4) << 32;
        ticks |= read_number(reading, &body, 4);
    }
    if (index >= reading->interface_count) {
        return refuse(reading, "a packet names an interface that the file does not describe");
    }
    const capture_interface *from = &reading->interfaces[index];
    uint32_t size = read_number(reading, &body, 4);
    if (type != SIMPLE_PACKET_BLOCK) {
        tare_read_bytes(&body, 4);
    } else if (from->snap_length && size > from->snap_length) {
        size = from->snap_length;
    }
    tare_slice bytes = tare_read_bytes(&body, size);
    if (body.status != TARE_OK) {
        return refuse(reading, "a packet is longer than its block");
    }
    *next = (captured){{++reading->frames, microseconds_of(from, ticks)}, from->link, bytes};
    return true;
}

static bool next_block(capture *reading, captured *next) {
    tare_reader input;
    while (!reading->cause && !is_at_end(reading) && take(reading, 4, &input)) {
        uint32_t type = read_number(reading, &input, 4);
        if (type == SECTION_BLOCK) {
            begin_section(reading);
        } else if (!take(reading, 4, &input) ||
                   !take_block(reading, read_number(reading, &input, 4), 8, &input)) {
            break;
        } else if (type == INTERFACE_BLOCK) {
            add_interface(reading, input);
        } else if (type == PACKET_BLOCK || type == OLD_PACKET_BLOCK ||
                   type == SIMPLE_PACKET_BLOCK) {
            return read_packet(reading, type, input, next);
        } else if (type == JOURNAL_BLOCK || type == CUSTOM_BLOCK || type == UNCOPIED_CUSTOM_BLOCK) {
            reading->frames++; /* Wireshark numbers these too. */
        }
    }
    return false;
}

static bool begin_file(capture *reading) {
    uint8_t start[4] = {0};
    if (is_at_end(reading)) {
        return refuse(reading, reading->cause ? reading->cause : "the file is empty");
    }
    tare_reader input = tare_reader_of(tare_slice_of(start, fread(start, 1, 4, reading->file)));
    reading->is_big_endian = start[0] == 0xa1;
    uint32_t magic = read_number(reading, &input, 4);
    reading->is_pcapng = magic == SECTION_BLOCK;
    if (reading->is_pcapng) {
        return begin_section(reading);
    }
    if (magic != 0xa1b2c3d4 && magic != 0xa1b23c4d && magic != 0xa1b2cd34) {
        bool is_packed = (magic & 0xffff) == 0x8b1f || magic == 0xfd2fb528 || magic == 0x04034b50;
        return refuse(reading, is_packed ? "the file is compressed; unpack it first"
                                         : "this is not a pcap or pcapng file");
    }
    if (!take(reading, 20, &input)) {
        return false;
    }
    uint32_t version = read_number(reading, &input, 2);
    tare_read_bytes(&input, 14);
    reading->interfaces[0].link = (uint16_t)read_number(reading, &input, 4);
    reading->interfaces[0].resolution = magic == 0xa1b23c4d ? 9 : 6;
    reading->record_header = magic == 0xa1b2cd34 ? 24 : 16;
    return version == 2 || refuse(reading, "this version of pcap is not supported");
}

bool capture_next(capture *reading, captured *next) {
    if (!reading->has_begun && !begin_file(reading)) {
        return false;
    }
    reading->has_begun = true;
    return reading->is_pcapng ? next_block(reading, next) : next_record(reading, next);
}

void capture_free(capture *reading) {
    free(reading->record.data);
}
