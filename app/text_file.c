#include "text_file.h"

#include "command.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/encoding.h>
#include <tare/reader.h>

static void convert_utf16(tare_reader *input, bool big_endian, tare_writer *text) {
    uint32_t (*read_unit)(tare_reader *, size_t) = big_endian ? tare_read_be : tare_read_le;
    while (input->rest.size) {
        uint32_t unit = read_unit(input, 2);
        uint32_t low = unit >> 10 == 0x36 ? read_unit(input, 2) : 0;
        tare_write_utf8(text, low >> 10 == 0x37 ? 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff))
                                                : unit);
    }
    tare_writer_fail(text, input->status);
}

/* Without a byte order mark, UTF-16 shows by the zero half of its first character. */
static void convert(tare_slice bytes, tare_writer *text) {
    tare_reader input = tare_reader_of(bytes);
    if (tare_read_if(&input, TARE_TEXT("\xff\xfe")) || (bytes.size > 1 && bytes.data[1] == 0)) {
        convert_utf16(&input, false, text);
    } else if (tare_read_if(&input, TARE_TEXT("\xfe\xff")) || (bytes.size && bytes.data[0] == 0)) {
        convert_utf16(&input, true, text);
    } else {
        tare_read_if(&input, TARE_TEXT("\xef\xbb\xbf"));
        tare_write_bytes(text, input.rest);
    }
}

static void unify_line_ends(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (in[0] != '\r' || in[1] != '\n') {
            *out++ = (char)(*in == '\r' ? '\n' : *in);
        }
    }
    *out = '\0';
}

char *read_text_file(const char *path, size_t limit) {
    FILE *file = fopen(path, "rb");
    uint8_t *bytes = file ? malloc(limit + 1) : NULL;
    size_t size = bytes ? fread(bytes, 1, limit + 1, file) : 0;
    char *text = bytes && !ferror(file) ? calloc(1, 2 * size + 1) : NULL;
    const char *fault = text ? NULL : strerror(errno);
    if (text) {
        tare_writer writer = tare_writer_of(text, 2 * size);
        convert(tare_slice_of(bytes, size), &writer);
        if (size > limit) {
            fault = "the file is too large";
        } else if (writer.status != TARE_OK || strlen(text) != writer.size) {
            fault = "it is not text";
        }
        unify_line_ends(text);
    }
    if (fault) {
        complain(EXIT_USAGE, "cannot read %s: %s", path, fault);
        free(text);
        text = NULL;
    }
    free(bytes);
    if (file) {
        fclose(file);
    }
    return text;
}
