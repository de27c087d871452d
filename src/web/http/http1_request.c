/* The request line, and the rules of framing that only HTTP/1 has. */
#include "http1_codec.h"
#include "http_scan.h"
#include <tare/memory.h>

#define LONGEST_METHOD 32

enum { START, START_LINE_FEED, METHOD, TARGET, VERSION, FIELDS, COMPLETE };

_Static_assert(sizeof(tare_http_parser) + TARE_ALIGNMENT <= TARE_HTTP_PARSER_SIZE,
               "TARE_HTTP_PARSER_SIZE covers a parser");

static const char version_pattern[] = "HTTP/1.1\r\n";
#define VERSION_SIZE (sizeof version_pattern - 1)

void tare_http1_parser_init(tare_http_parser *parser, tare_span store, const tare_http_kept *kept,
                            uint32_t limit) {
    parser->head.request = (tare_http_request){0};
    tare_http_fields_init(&parser->head.fields, store, kept);
    parser->head.trailers = NULL;
    parser->head.cause = NULL;
    parser->head.refusal = 0;
    parser->allowance = limit;
    parser->state = START;
    parser->matched = 0;
    parser->lines.state = 0;
    parser->lines.name_size = 0;
}

tare_http_parser *tare_http_parser_start(tare_span memory, const tare_http_kept *kept,
                                         uint32_t limit) {
    static const tare_http_kept nothing = {NULL, NULL};
    tare_memory whole = {memory.data, memory.size, 0, 0};
    tare_http_parser *parser = tare_memory_take(&whole, TARE_HTTP_PARSER_SIZE);
    if (parser) {
        tare_span store = {memory.data + whole.used,
                           tare_min(memory.size - whole.used, UINT16_MAX)};
        tare_http1_parser_init(parser, store, kept ? kept : &nothing, limit);
    }
    return parser;
}

static tare_status malformed(tare_http_parser *parser) {
    return tare_http_refuse(&parser->head, 400, "malformed request line");
}

/* Stores a run of `class` as `*word`, up to the single space that ends it. */
TARE_INLINE_FOR_SPEED tare_status read_word(tare_http_parser *parser, tare_slice *input,
                                            unsigned class, tare_slice *word) {
    tare_writer *store = &parser->head.fields.store;
    size_t size =
        class == TARE_HTTP_TARGET ? tare_http_scan_target(*input) : tare_http_scan(*input, class);
    tare_write_bytes(store, tare_slice_of(input->data, size));
    word->size += size;
    if (TARE_UNLIKELY(class == TARE_HTTP_TOKEN && word->size > LONGEST_METHOD)) {
        return tare_http_refuse(&parser->head, 501, "method too long");
    }
    if (TARE_UNLIKELY(store->status != TARE_OK)) {
        return tare_http_refuse(&parser->head, 414, "target too long");
    }
    if (size == input->size) {
        *input = tare_slice_after(*input, size);
        return TARE_AGAIN;
    }
    if (input->data[size] != ' ' || word->size == 0) {
        return malformed(parser);
    }
    word->data = store->data + (store->size - word->size);
    *input = tare_slice_after(*input, size + 1);
    parser->state++;
    return TARE_OK;
}

static tare_status read_version(tare_http_parser *parser, tare_slice *input) {
    uint8_t *version = &parser->head.request.version;
    if (TARE_FAST_PATHS && parser->matched == 0 && input->size >= VERSION_SIZE &&
        memcmp(input->data, version_pattern, VERSION_SIZE) == 0) {
        *version = 11;
        *input = tare_slice_after(*input, VERSION_SIZE);
        return TARE_OK;
    }
    for (; parser->matched < VERSION_SIZE; parser->matched++) {
        if (input->size == 0) {
            return TARE_AGAIN;
        }
        unsigned digit = (unsigned)input->data[0] - '0';
        if (version_pattern[parser->matched] == '1' && digit < 10) {
            *version = (uint8_t)(*version * 10U + digit);
        } else if (input->data[0] != (uint8_t)version_pattern[parser->matched]) {
            return malformed(parser);
        }
        *input = tare_slice_after(*input, 1);
    }
    if (*version / 10 != 1) {
        return tare_http_refuse(&parser->head, 505, "only HTTP/1.0 and 1.1 have this form");
    }
    *version = *version == 10 ? 10 : 11;
    return TARE_OK;
}

/* Sections 6.1 and 6.3. */
TARE_NOINLINE static tare_status read_transfer_encoding(tare_http_head *head) {
    if (tare_http_has(&head->fields, TARE_FIELD_CONTENT_LENGTH) || head->request.version == 10) {
        return tare_http_refuse(head, 400, "Transfer-Encoding with Content-Length or in HTTP/1.0");
    }
    tare_slice codings = tare_http_field(&head->fields, TARE_FIELD_TRANSFER_ENCODING);
    size_t last = codings.size;
    while (last && codings.data[last - 1] != ',') {
        last--;
    }
    if (!tare_list_has(tare_slice_after(codings, last), TARE_TEXT("chunked")) ||
        tare_list_has(tare_slice_first(codings, last), TARE_TEXT("chunked")) ||
        head->fields.repeated >> TARE_FIELD_TRANSFER_ENCODING & 1) {
        return tare_http_refuse(head, 400, "Transfer-Encoding does not end in one chunked");
    }
    head->request.length = TARE_HTTP_UNKNOWN_LENGTH;
    return last ? tare_http_refuse(head, 501, "unknown transfer coding") : TARE_OK;
}

/* Section 2.2: empty lines may come first. */
static tare_status skip_empty_lines(tare_http_parser *parser, tare_slice *input) {
    for (; input->size; *input = tare_slice_after(*input, 1)) {
        if (parser->state == START && input->data[0] != '\r') {
            parser->state = METHOD;
            return TARE_OK;
        }
        if (parser->state == START_LINE_FEED && input->data[0] != '\n') {
            return malformed(parser);
        }
        parser->state = parser->state == START ? START_LINE_FEED : START;
    }
    return TARE_AGAIN;
}

TARE_INLINE_FOR_SPEED tare_status read_head(tare_http_parser *parser, tare_slice *input) {
    tare_http_head *head = &parser->head;
    tare_status status = parser->state < METHOD ? skip_empty_lines(parser, input) : TARE_OK;
    if (parser->state == METHOD) {
        status = read_word(parser, input, TARE_HTTP_TOKEN, &head->request.method);
    }
    if (parser->state == TARGET) {
        status = read_word(parser, input, TARE_HTTP_TARGET, &head->request.path);
        head->fields.first = (uint16_t)head->fields.store.size;
    }
    if (parser->state == VERSION) {
        status = read_version(parser, input);
        parser->state = status == TARE_OK ? FIELDS : VERSION;
    }
    if (parser->state != FIELDS) {
        return status;
    }
    status = tare_http1_read_lines(&parser->lines, &head->fields, input);
    if (status != TARE_OK && head->fields.store.status == TARE_OK) {
        return status == TARE_AGAIN ? status : tare_http_refuse(head, 400, "malformed header line");
    }
    parser->state = COMPLETE;
    status = tare_http_head_finish(head);
    if (status == TARE_OK && tare_http_has(&head->fields, TARE_FIELD_TRANSFER_ENCODING)) {
        return read_transfer_encoding(head);
    }
    return status;
}

tare_status tare_http_parse(tare_http_parser *parser, tare_slice *input,
                            const tare_http_request **request) {
    if (parser->head.refusal) {
        return TARE_ERROR_PROTOCOL;
    }
    tare_slice allowed = tare_slice_first(*input, parser->allowance);
    size_t size = allowed.size;
    tare_status status = read_head(parser, &allowed);
    size -= allowed.size;
    parser->allowance -= (uint32_t)size;
    *input = tare_slice_after(*input, size);
    *request = &parser->head.request;
    if (status == TARE_AGAIN && parser->allowance == 0) {
        return tare_http_refuse(&parser->head, parser->state == TARGET ? 414 : 431,
                                "head too long");
    }
    return status;
}

unsigned tare_http_parser_refusal(const tare_http_parser *parser, const char **cause) {
    *cause = parser->head.cause;
    return parser->head.refusal;
}
