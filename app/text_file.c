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

bool read_whole_file(const char *path, size_t limit, tare_span *content) {
    FILE *file = fopen(path, "rb");
    uint8_t *bytes = file ? malloc(limit + 1) : NULL;
    /* With no buffer of its own, the C library keeps no copy of a key. */
    size_t size =
        bytes && setvbuf(file, NULL, _IONBF, 0) == 0 ? fread(bytes, 1, limit + 1, file) : 0;
    const char *fault = !bytes || ferror(file) ? strerror(errno)
                        : size > limit         ? "the file is too large"
                                               : NULL;
    if (file) {
        fclose(file);
    }
    if (fault) {
        complain(EXIT_USAGE, "cannot read %s: %s", path, fault);
        free(bytes);
        return false;
    }
    *content = tare_span_of(bytes, size);
    return true;
}

char *decode_text(tare_slice bytes) {
    char *text = calloc(1, 2 * bytes.size + 1);
    tare_writer writer = tare_writer_of(text, 2 * bytes.size);
    convert(bytes, &writer);
    if (!text || writer.status != TARE_OK || strlen(text) != writer.size) {
        free(text);
        return NULL;
    }
    unify_line_ends(text);
    return text;
}

char *read_text_file(const char *path, size_t limit) {
    tare_span content;
    if (!read_whole_file(path, limit, &content)) {
        return NULL;
    }
    char *text = decode_text(tare_slice_of(content.data, content.size));
    tare_wipe(content.data, content.size);
    free(content.data);
    if (!text) {
        complain(EXIT_USAGE, "cannot read %s: it is not text", path);
    }
    return text;
}
