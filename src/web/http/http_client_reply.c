#include "http_client_reply.h"

#include <tare/date.h>
#include <tare/reader.h>

/* `#` is a digit. */
static const char status_pattern[] = "HTTP/1.# ###";
enum { VERSION_AT = 7, AFTER_CODE = sizeof status_pattern - 1, REASON, FIELDS };

void tare_http_reply_head_init(tare_http_reply_head *head, tare_span store,
                               const tare_http_kept *kept) {
    *head = (tare_http_reply_head){.length = TARE_HTTP_UNKNOWN_LENGTH};
    tare_http_fields_init(&head->fields, store, kept);
}

static tare_status refuse(tare_http_reply_head *head, tare_status status, const char *cause) {
    head->cause = cause;
    return status;
}

static bool take_status_byte(tare_http_reply_head *head, uint8_t byte) {
    unsigned at = head->matched++;
    unsigned digit = (unsigned)byte - '0';
    if (at == AFTER_CODE) {
        return (byte == ' ' || byte == '\r') && head->code >= 100;
    }
    if (status_pattern[at] != '#') {
        return byte == (uint8_t)status_pattern[at];
    }
    if (at == VERSION_AT) {
        head->minor_version = (uint8_t)digit;
    } else {
        head->code = (uint16_t)(head->code * 10U + digit);
    }
    return digit < 10;
}

/* RFC 9110 section 8.6: a list of one number, repeated, is that number. */
static bool read_length(tare_slice list, uint64_t *length) {
    do {
        tare_reader reader = tare_reader_of(tare_slice_trim(tare_slice_split(&list, ',')));
        uint64_t value = tare_read_decimal(&reader, INT64_MAX);
        if (tare_reader_finish(&reader) != TARE_OK ||
            (*length != TARE_HTTP_UNKNOWN_LENGTH && value != *length)) {
            return false;
        }
        *length = value;
    } while (list.size);
    return true;
}

static tare_status find_framing(tare_http_reply_head *head) {
    const tare_http_fields *fields = &head->fields;
    if (fields->store.status != TARE_OK) {
        return refuse(head, TARE_ERROR_LIMIT, "the reply's kept headers do not fit head_size");
    }
    tare_slice connection = tare_http_field(fields, TARE_FIELD_CONNECTION);
    bool counted = tare_http_has(fields, TARE_FIELD_CONTENT_LENGTH);
    head->persistent = head->minor_version && !tare_list_has(connection, TARE_TEXT("close"));
    head->framing = counted ? TARE_REPLY_COUNTED : TARE_REPLY_UNTIL_CLOSE;
    if (counted &&
        !read_length(tare_http_field(fields, TARE_FIELD_CONTENT_LENGTH), &head->length)) {
        return refuse(head, TARE_ERROR_PROTOCOL, "the reply's Content-Length is not one number");
    }
    if (!tare_http_has(fields, TARE_FIELD_TRANSFER_ENCODING)) {
        return TARE_OK;
    }
    if (counted || head->minor_version == 0) {
        return refuse(head, TARE_ERROR_PROTOCOL,
                      "the reply has Transfer-Encoding with Content-Length or HTTP/1.0");
    }
    head->framing = TARE_REPLY_CHUNKED;
    return tare_slice_equal_caseless(tare_http_field(fields, TARE_FIELD_TRANSFER_ENCODING),
                                     TARE_TEXT("chunked"))
               ? TARE_OK
               : refuse(head, TARE_ERROR_UNSUPPORTED, "the reply's transfer coding is not chunked");
}

tare_status tare_http_read_reply_head(tare_http_reply_head *head, tare_slice *input) {
    for (; head->matched < REASON && input->size; *input = tare_slice_after(*input, 1)) {
        if (!take_status_byte(head, input->data[0])) {
            return refuse(head, TARE_ERROR_PROTOCOL, "the reply is not HTTP/1");
        }
    }
    if (head->matched == REASON) {
        size_t end = tare_slice_find(*input, '\n');
        head->matched = end < input->size ? FIELDS : REASON;
        *input = tare_slice_after(*input, end + 1);
    }
    tare_status status = tare_http1_read_lines(&head->lines, &head->fields, input);
    if (status == TARE_ERROR_SYNTAX) {
        return refuse(head, TARE_ERROR_PROTOCOL, "the reply has a malformed header line");
    }
    return status == TARE_OK ? find_framing(head) : status;
}

tare_slice tare_http_reply_field(const tare_http_reply_head *head, const char *name) {
    tare_slice value;
    return tare_http_field_named(&head->fields, tare_text(name), &value) == TARE_OK
               ? value
               : tare_slice_of(NULL, 0);
}

/* RFC 9110 section 13.1.5: a strong tag; or, with no tag at all, a date that is strong because the
 * file could not have changed again within the same second (section 8.8.2.2). */
tare_slice tare_http_reply_validator(const tare_http_reply_head *head) {
    tare_slice tag = tare_http_reply_field(head, "etag");
    if (tag.size) {
        return tare_slice_first(tag, tag.data[0] == '"' ? tag.size : 0);
    }
    tare_slice date = tare_http_reply_field(head, "last-modified");
    int64_t modified;
    int64_t sent;
    bool strong = tare_http_date_parse(date, &modified) == TARE_OK &&
                  tare_http_date_parse(tare_http_reply_field(head, "date"), &sent) == TARE_OK &&
                  sent > modified;
    return tare_slice_first(date, strong ? date.size : 0);
}

bool tare_http_reply_range_of(const tare_http_reply_head *head, tare_http_reply_range *range) {
    tare_reader reader = tare_reader_of(tare_http_field(&head->fields, TARE_FIELD_CONTENT_RANGE));
    bool bytes = tare_slice_equal_caseless(tare_read_bytes(&reader, 6), TARE_TEXT("bytes "));
    range->first = tare_read_decimal(&reader, INT64_MAX);
    tare_read_expect(&reader, TARE_TEXT("-"));
    uint64_t last = tare_read_decimal(&reader, INT64_MAX);
    tare_read_expect(&reader, TARE_TEXT("/"));
    range->total = tare_read_if(&reader, TARE_TEXT("*")) ? TARE_HTTP_UNKNOWN_LENGTH
                                                         : tare_read_decimal(&reader, INT64_MAX);
    range->size = last - range->first + 1;
    return bytes && tare_reader_finish(&reader) == TARE_OK && range->first <= last &&
           last < range->total &&
           (head->length == TARE_HTTP_UNKNOWN_LENGTH || head->length == range->size);
}
