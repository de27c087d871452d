#include <tare/multipart.h>

enum { PREAMBLE, CONTENT, AFTER_DELIMITER, SECOND_DASH, PADDING, LINE_FEED, HEADERS };

/* Takes one `; name=value` off `*rest`. A quoted value keeps its backslashes. Browsers send those
 * raw, even last in a name, so one protects a quote only where the value could not end. */
static tare_slice next_parameter(tare_slice *rest, tare_slice *value) {
    size_t equals = tare_slice_find(tare_slice_first(*rest, tare_slice_find(*rest, ';')), '=');
    tare_slice name = tare_slice_trim(tare_slice_first(*rest, equals));
    *rest = tare_slice_after(*rest, equals);
    if (rest->size && rest->data[0] == '=') {
        *rest = tare_slice_trim(tare_slice_after(*rest, 1));
    }
    if (rest->size == 0 || rest->data[0] != '"') {
        *value = tare_slice_trim(tare_slice_split(rest, ';'));
        return name;
    }
    size_t end = 1;
    for (; end < rest->size && rest->data[end] != '"'; end++) {
        bool last =
            end + 2 >= rest->size || (rest->data[end + 1] == '"' && rest->data[end + 2] == ';');
        end += rest->data[end] == '\\' && !last;
    }
    *value = tare_slice_after(tare_slice_first(*rest, end), 1);
    *rest = tare_slice_after(*rest, end);
    tare_slice_split(rest, ';');
    return name;
}

/* In place; `text` lies in the parser's own memory. */
static tare_slice unescape(tare_multipart *parser, tare_slice text) {
    if (text.size == 0) {
        return text;
    }
    tare_writer plain =
        tare_writer_of(parser->headers.data + (text.data - parser->headers.data), text.size);
    for (size_t i = 0; i < text.size; i++) {
        i += text.data[i] == '\\' && i + 1 < text.size &&
             (text.data[i + 1] == '"' || text.data[i + 1] == '\\');
        tare_write_u8(&plain, text.data[i]);
    }
    return tare_written(&plain);
}

static bool is(tare_slice text, const char *word) {
    return tare_slice_equal_caseless(text, tare_text(word));
}

tare_status tare_multipart_start(tare_multipart *parser, tare_slice content_type,
                                 tare_span memory) {
    /* The first boundary needs no line break before it. */
    *parser = (tare_multipart){.headers = tare_writer_of(memory.data, memory.size),
                               .status = TARE_ERROR_SYNTAX,
                               .matched = 2};
    if (!is(tare_slice_first(tare_slice_split(&content_type, ';'), 10), "multipart/")) {
        return parser->status = TARE_ERROR_UNSUPPORTED;
    }
    while (content_type.size && parser->delimiter_size == 0) {
        tare_slice value;
        if (is(next_parameter(&content_type, &value), "boundary") && value.size &&
            tare_slice_find(value, '\r') == value.size) {
            tare_writer delimiter = tare_writer_of(parser->delimiter, sizeof parser->delimiter);
            tare_write_text(&delimiter, "\r\n--");
            tare_write_bytes(&delimiter, value);
            parser->delimiter_size = (uint8_t)delimiter.size;
            parser->status = delimiter.status == TARE_OK ? TARE_OK : TARE_ERROR_SYNTAX;
        }
    }
    return parser->status;
}

static tare_status read_headers(tare_multipart *parser) {
    tare_multipart_event *part = &parser->part;
    *part = (tare_multipart_event){0};
    for (tare_slice rest = tare_written(&parser->headers); rest.size > 2;) {
        tare_slice line = tare_slice_split(&rest, '\n');
        line = tare_slice_split(&line, '\r');
        if (tare_slice_find(line, ':') == line.size) {
            return TARE_ERROR_SYNTAX;
        }
        tare_slice header = tare_slice_split(&line, ':');
        if (is(header, "content-type")) {
            part->content_type = tare_slice_trim(line);
        }
        while (is(header, "content-disposition") && line.size) {
            tare_slice value;
            tare_slice name = next_parameter(&line, &value);
            if (is(name, "name")) {
                part->name = unescape(parser, value);
            } else if (is(name, "filename")) {
                part->file_name = unescape(parser, value);
                part->has_file_name = true;
            }
        }
    }
    return TARE_OK;
}

/* Returns content, which is empty at a delimiter or the end of the input. A delimiter has its only
 * CR first, so bytes that began like one are content, and no other can start among them. */
static tare_slice take_content(tare_multipart *parser, tare_slice *input) {
    tare_slice delimiter = tare_slice_of(parser->delimiter, parser->delimiter_size);
    size_t size = 0;
    while (parser->matched == 0 && size < input->size) {
        size += tare_slice_find(tare_slice_after(*input, size), '\r');
        tare_slice candidate = tare_slice_first(tare_slice_after(*input, size), delimiter.size);
        if (tare_slice_starts_with(delimiter, candidate)) {
            break;
        }
        size++;
    }
    tare_slice content = tare_slice_first(*input, size);
    *input = tare_slice_after(*input, size);
    while (size == 0 && input->size && parser->matched < delimiter.size) {
        if (input->data[0] != delimiter.data[parser->matched]) {
            content = tare_slice_first(delimiter, parser->matched);
            parser->matched = 0;
            break;
        }
        parser->matched++;
        *input = tare_slice_after(*input, 1);
    }
    return content;
}

/* Everything between a delimiter and the next content, a byte at a time. */
static tare_status take_byte(tare_multipart *parser, uint8_t byte) {
    if (parser->state == HEADERS) {
        tare_write_u8(&parser->headers, byte);
        tare_slice lines = tare_written(&parser->headers);
        tare_slice end = lines.size < 4 ? TARE_TEXT("\r\n") : TARE_TEXT("\r\n\r\n");
        if (parser->headers.status != TARE_OK) {
            return TARE_ERROR_LIMIT;
        }
        if (byte == '\n' &&
            tare_slice_equal(lines.size < 4 ? lines : tare_slice_after(lines, lines.size - 4),
                             end)) {
            parser->state = CONTENT;
            return read_headers(parser);
        }
    } else if (parser->state == SECOND_DASH) {
        return byte == '-' ? TARE_END : TARE_ERROR_SYNTAX;
    } else if (parser->state == LINE_FEED) {
        parser->state = HEADERS;
        parser->headers.size = 0;
        return byte == '\n' ? TARE_OK : TARE_ERROR_SYNTAX;
    } else if (byte == '-' && parser->state == AFTER_DELIMITER) {
        parser->state = SECOND_DASH;
    } else {
        parser->state = byte == '\r' ? LINE_FEED : PADDING;
        return byte == '\r' || byte == ' ' || byte == '\t' ? TARE_OK : TARE_ERROR_SYNTAX;
    }
    return TARE_OK;
}

tare_status tare_multipart_next(tare_multipart *parser, tare_slice *input,
                                tare_multipart_event *event) {
    int type = 0;
    tare_slice content = {0};
    while (!type && parser->status == TARE_OK && input->size) {
        if (parser->state > CONTENT) {
            parser->status = take_byte(parser, input->data[0]);
            *input = tare_slice_after(*input, 1);
            type = parser->state == CONTENT ? TARE_MULTIPART_BEGIN : 0;
            continue;
        }
        bool in_part = parser->state == CONTENT;
        content = take_content(parser, input);
        type = in_part && content.size ? TARE_MULTIPART_DATA : 0;
        if (parser->matched == parser->delimiter_size) {
            parser->matched = 0;
            parser->state = AFTER_DELIMITER;
            type = in_part ? TARE_MULTIPART_END : 0;
        }
    }
    if (parser->status != TARE_OK) {
        *input = tare_slice_after(*input, parser->status == TARE_END ? input->size : 0);
        return parser->status;
    }
    *event = parser->part;
    event->type = type;
    event->data = tare_slice_first(content, type == TARE_MULTIPART_DATA ? content.size : 0);
    return type ? TARE_OK : TARE_AGAIN;
}
