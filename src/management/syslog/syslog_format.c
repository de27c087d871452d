/* RFC 5424 section 6. */
#include "../../core/compiler.h"
#include <tare/date.h>
#include <tare/encoding.h>
#include <tare/syslog.h>

#define LONGEST_START (sizeof "<191>1 2030-01-01T00:00:00.000000Z")

static uint8_t *put_two(uint8_t *at, uint32_t value, char after) {
    at[0] = (uint8_t)('0' + value / 10);
    at[1] = (uint8_t)('0' + value % 10);
    at[2] = (uint8_t)after;
    return at + 2 + (after != 0);
}

static void write_start(tare_writer *writer, uint32_t priority, int64_t time) {
    uint8_t spare[LONGEST_START];
    /* In place where there is room, which spares a copy. */
    uint8_t *text =
        writer->capacity - writer->size >= LONGEST_START ? writer->data + writer->size : spare;
    uint8_t *at = text;
    *at++ = '<';
    uint64_t seconds = (uint64_t)time;
    uint32_t micros = tare_divide(&seconds, 1000);
    micros += tare_divide(&seconds, 1000) * 1000;
    tare_date date;
    if (priority >= 100) {
        *at++ = '1';
    }
    if (priority >= 10) {
        *at++ = (uint8_t)('0' + priority / 10 % 10);
    }
    *at++ = (uint8_t)('0' + priority % 10);
    *at++ = '>';
    *at++ = '1';
    *at++ = ' ';
    if (time > 0 && tare_date_from_seconds((int64_t)seconds, &date) == TARE_OK) {
        at = put_two(put_two(at, date.year / 100U, 0), date.year % 100U, '-');
        at = put_two(put_two(at, date.month, '-'), date.day, 'T');
        at = put_two(put_two(put_two(at, date.hour, ':'), date.minute, ':'), date.second, '.');
        at = put_two(put_two(put_two(at, micros / 10000, 0), micros / 100 % 100, 0), micros % 100,
                     'Z');
    } else {
        *at++ = '-';
    }
    if (text == spare) {
        tare_write_bytes(writer, tare_slice_of(text, (size_t)(at - text)));
    } else {
        writer->size += (size_t)(at - text);
    }
}

TARE_INLINE void write_name(tare_writer *writer, char before, const char *name, size_t longest) {
    const uint8_t *text = (const uint8_t *)(name && *name ? name : "-");
    uint8_t *data = writer->data;
    size_t size = writer->size, capacity = writer->capacity;
    uint8_t byte = (uint8_t)before;
    do {
        if (size == capacity) {
            tare_writer_fail(writer, TARE_ERROR_SPACE);
            return;
        }
        data[size++] = byte;
        byte = *text++;
    } while ((unsigned)(byte - '!') <= '~' - '!');
    if (byte || size - writer->size > 1 + longest) {
        tare_writer_fail(writer, TARE_ERROR_ARGUMENT);
        return;
    }
    writer->size = size;
}

static void write_data_name(tare_writer *writer, char before, const char *name) {
    bool good = name && *name;
    for (const char *letter = name; good && *letter; letter++) {
        good = *letter != '=' && *letter != ']' && *letter != '"';
    }
    tare_writer_fail(writer, good ? TARE_OK : TARE_ERROR_ARGUMENT);
    write_name(writer, before, name, 32);
}

static bool needs_backslash(uint8_t byte) {
    return byte == '"' || byte == '\\' || byte == ']';
}

static size_t plain_size(tare_slice text, bool quoted) {
    size_t size = 0;
    while (size < text.size && (unsigned)(text.data[size] - ' ') <= '~' - ' ' &&
           !(quoted && needs_backslash(text.data[size]))) {
        size++;
    }
    return size;
}

static void write_escaped(tare_writer *writer, tare_slice text, bool quoted) {
    while (text.size && writer->status == TARE_OK) {
        uint8_t byte = text.data[0];
        size_t size = byte < 0x80 ? plain_size(text, quoted) : tare_utf8_size(text);
        /* U+0080 to U+009F are controls too, and one of them is a line end. */
        if (size && !(byte == 0xc2 && text.data[1] < 0xa0)) {
            tare_write_bytes(writer, tare_slice_first(text, size));
        } else if (needs_backslash(byte)) {
            tare_write_be(writer, '\\' << 8 | byte, 2);
            size = 1;
        } else {
            uint32_t octal = (byte & 0300U) << 10 | (byte & 070U) << 5 | (byte & 7U);
            tare_write_be(writer, 0x23303030U | octal, 4);
            size = 1;
        }
        text = tare_slice_after(text, size);
    }
}

static void write_data(tare_writer *writer, const tare_syslog_parameter *each, size_t count) {
    tare_write_u8(writer, ' ');
    for (size_t i = 0; i < count; i++) {
        if (i == 0 ||
            !tare_slice_equal(tare_text(each[i].element), tare_text(each[i - 1].element))) {
            tare_write_text(writer, i ? "]" : "");
            write_data_name(writer, '[', each[i].element);
        }
        write_data_name(writer, ' ', each[i].name);
        tare_write_be(writer, '=' << 8 | '"', 2);
        write_escaped(writer, each[i].value, true);
        tare_write_u8(writer, '"');
    }
    tare_write_u8(writer, ']');
}

/* Section 6.4: UTF-8 beyond ASCII is announced by a byte order mark. */
static void write_message(tare_writer *writer, tare_slice text) {
    size_t ascii = plain_size(text, false);
    tare_write_u8(writer, ' ');
    if (ascii == text.size) {
        tare_write_bytes(writer, text);
        return;
    }
    while (ascii < text.size && text.data[ascii] < 0x80) {
        ascii++;
    }
    tare_write_text(writer, ascii < text.size ? "\xef\xbb\xbf" : "");
    write_escaped(writer, text, false);
}

void tare_syslog_write(tare_writer *writer, const tare_syslog_sender *sender,
                       const tare_syslog_message *message) {
    if (sender->facility > 23 || message->level > 7) {
        tare_writer_fail(writer, TARE_ERROR_ARGUMENT);
    }
    write_start(writer, (sender->facility ? sender->facility : 1U) * 8 + message->level,
                message->time);
    write_name(writer, ' ', sender->host, 255);
    write_name(writer, ' ', sender->application, 48);
    write_name(writer, ' ', NULL, 1);
    write_name(writer, ' ', message->kind, 32);
    if (message->parameter_count) {
        write_data(writer, message->parameters, message->parameter_count);
    } else {
        write_name(writer, ' ', NULL, 1);
    }
    if (message->text.size) {
        write_message(writer, message->text);
    }
}
