/* WebDAV's response element, and XML. */
#include "bench.h"

#include <tare/webdav.h>
#include <tare/xml.h>

static const char response[] =
    "<D:response><D:href>/dav/logs/line%203.csv</D:href><D:propstat><D:prop><D:resourcetype/>"
    "<D:getcontentlength>48213</D:getcontentlength>"
    "<D:getlastmodified>Fri, 15 Jan 2027 08:00:00 GMT</D:getlastmodified>"
    "<D:getcontenttype>text/csv; charset=utf-8</D:getcontenttype>"
    "<D:getetag>\"1f3a9-bc55\"</D:getetag></D:prop><D:status>HTTP/1.1 200 OK</D:status>"
    "</D:propstat></D:response>";

static const char propfind[] = "<?xml version=\"1.0\"?><D:propfind xmlns:D=\"DAV:\"><D:prop>"
                               "<D:getlastmodified/><D:getcontentlength/><D:resourcetype/>"
                               "</D:prop></D:propfind>";

static void write_response(bench_state *state) {
    static const tare_file facts = {.size = 48213, .version = 0x1f3a9, .modified = 1800000000};
    tare_writer *output = state->context;
    *output = tare_writer_of(state->output, BENCH_OUTPUT_MARGIN);
    tare_webdav_write_response(output, TARE_TEXT("/dav/logs/line 3.csv"), &facts);
}

static bool prepare_response(bench_state *state) {
    write_response(state);
    return tare_slice_equal(tare_written(state->context), tare_text(response));
}

static void read_xml(bench_state *state) {
    size_t *count = state->context;
    tare_xml_reader xml = tare_xml_reader_of(tare_span_of(state->output, BENCH_OUTPUT_MARGIN));
    tare_slice input = tare_slice_of(propfind, sizeof propfind - 1);
    tare_xml_token token;
    for (*count = 0; tare_xml_next(&xml, &input, &token) == TARE_OK;) {
        *count += token.space.size;
    }
}

static bool prepare_read(bench_state *state) {
    read_xml(state);
    return *(size_t *)state->context == 10 * strlen("DAV:");
}

static void write_xml(bench_state *state) {
    tare_writer *output = state->context;
    *output = tare_writer_of(state->output, BENCH_OUTPUT_MARGIN);
    tare_xml_writer xml = tare_xml_writer_of(output);
    tare_xml_begin(&xml, TARE_TEXT("Message"));
    tare_xml_attribute(&xml, TARE_TEXT("id"), TARE_TEXT("oven"));
    tare_xml_text(&xml, TARE_TEXT("level < 5"));
    tare_xml_end(&xml, TARE_TEXT("Message"));
}

static bool prepare_write(bench_state *state) {
    write_xml(state);
    return tare_slice_equal(tare_written(state->context),
                            TARE_TEXT("<Message id=\"oven\">level &lt; 5</Message>"));
}

static const bench_case cases[] = {
    {"webdav_response", prepare_response, write_response, 0, false, NULL, NULL},
    {"xml_read", prepare_read, read_xml, sizeof propfind - 1, false, NULL, NULL},
    {"xml_write", prepare_write, write_xml, 0, false, NULL, NULL},
};

BENCH_GROUP(webdav, cases);
