#include "http_conditions.h"

#include <tare/date.h>
#include <tare/reader.h>

/* Our tags hold no comma, so splitting a list at commas cannot hide or fake one. */
static bool lists_tag(tare_slice list, tare_slice tag, bool weakly) {
    while (list.size) {
        tare_reader item = tare_reader_of(tare_slice_trim(tare_slice_split(&list, ',')));
        bool weak = tare_read_if(&item, TARE_TEXT("W/"));
        if (tare_slice_equal(item.rest, TARE_TEXT("*")) ||
            ((weakly || !weak) && tare_slice_equal(item.rest, tag))) {
            return true;
        }
    }
    return false;
}

/* A date that cannot be read, or compared with anything, is ignored. */
static bool has_date(const tare_http_fields *fields, unsigned field,
                     const tare_http_selection *selection, int64_t *date) {
    return selection->modified && tare_http_has(fields, field) &&
           tare_http_date_parse(tare_http_field(fields, field), date) == TARE_OK;
}

/* A position too large to count is past the end of any file. */
static uint64_t read_position(tare_reader *reader) {
    size_t digits = 0;
    while (digits < reader->rest.size && (unsigned)reader->rest.data[digits] - '0' < 10U) {
        digits++;
    }
    tare_reader number = tare_reader_of(tare_read_bytes(reader, digits));
    uint64_t position = tare_read_decimal(&number, INT64_MAX);
    tare_reader_fail(reader, digits ? TARE_OK : TARE_ERROR_SYNTAX);
    return number.status == TARE_OK ? position : INT64_MAX;
}

/* Several ranges, or a malformed one, get the whole representation: section 14.2 allows that. */
static unsigned select_range(tare_slice text, tare_http_selection *selection) {
    uint64_t size = selection->size;
    if (!tare_slice_equal_caseless(tare_slice_split(&text, '='), TARE_TEXT("bytes"))) {
        return 200;
    }
    tare_reader reader = tare_reader_of(tare_slice_trim(text));
    uint64_t start;
    uint64_t last = INT64_MAX;
    if (tare_read_if(&reader, TARE_TEXT("-"))) {
        uint64_t suffix = read_position(&reader);
        start = suffix < size ? size - suffix : 0;
        tare_reader_fail(&reader, size == 0 && suffix ? TARE_ERROR_RANGE : TARE_OK);
    } else {
        start = read_position(&reader);
        tare_read_expect(&reader, TARE_TEXT("-"));
        last = reader.rest.size ? read_position(&reader) : last;
    }
    if (tare_reader_finish(&reader) != TARE_OK || last < start) {
        return 200;
    }
    if (start >= size) {
        return 416;
    }
    selection->start = start;
    selection->end = last < size ? last + 1 : size;
    return 206;
}

/* The order is that of section 13.2.2. */
unsigned tare_http_select(const tare_http_request *request, tare_http_selection *selection) {
    const tare_http_fields *fields = &tare_http_head_of(request)->fields;
    int64_t date;
    selection->start = 0;
    selection->end = selection->size;
    if (tare_http_has(fields, TARE_FIELD_IF_MATCH)
            ? !lists_tag(tare_http_field(fields, TARE_FIELD_IF_MATCH), selection->tag, false)
            : has_date(fields, TARE_FIELD_IF_UNMODIFIED_SINCE, selection, &date) &&
                  selection->modified > date) {
        return 412;
    }
    if (tare_http_has(fields, TARE_FIELD_IF_NONE_MATCH)
            ? lists_tag(tare_http_field(fields, TARE_FIELD_IF_NONE_MATCH), selection->tag, true)
            : has_date(fields, TARE_FIELD_IF_MODIFIED_SINCE, selection, &date) &&
                  selection->modified <= date) {
        return 304;
    }
    bool unchanged =
        !tare_http_has(fields, TARE_FIELD_IF_RANGE) ||
        tare_slice_equal(tare_http_field(fields, TARE_FIELD_IF_RANGE), selection->tag) ||
        (has_date(fields, TARE_FIELD_IF_RANGE, selection, &date) && selection->modified == date);
    if (!unchanged || !tare_slice_equal(request->method, TARE_TEXT("GET"))) {
        return 200;
    }
    return select_range(tare_http_field(fields, TARE_FIELD_RANGE), selection);
}

/* Section 12.5.3. A weight is zero unless it has another digit. */
bool tare_http_accepts_gzip(const tare_http_request *request) {
    tare_slice list =
        tare_http_field(&tare_http_head_of(request)->fields, TARE_FIELD_ACCEPT_ENCODING);
    bool by_wildcard = false;
    while (list.size) {
        tare_slice weight = tare_slice_split(&list, ',');
        tare_slice coding = tare_slice_trim(tare_slice_split(&weight, ';'));
        bool wanted = weight.size == 0;
        for (size_t i = 0; i < weight.size; i++) {
            wanted |= weight.data[i] >= '1' && weight.data[i] <= '9';
        }
        if (tare_slice_equal_caseless(coding, TARE_TEXT("gzip")) ||
            tare_slice_equal_caseless(coding, TARE_TEXT("x-gzip"))) {
            return wanted;
        }
        by_wildcard |= wanted && tare_slice_equal(coding, TARE_TEXT("*"));
    }
    return by_wildcard;
}
