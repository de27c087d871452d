#ifndef MULTIPART_SUMMARY_H
#define MULTIPART_SUMMARY_H

#include <tare/multipart.h>

/* Parses `body`, whose boundary is "b b", as a first piece and then pieces of `step` bytes.
 * Writes "<name|file name|type>content</>" for each part, and returns the last status. */
static inline tare_status summarise_multipart(tare_slice body, size_t first, size_t step,
                                              tare_writer *summary) {
    uint8_t headers[160];
    tare_multipart parser;
    tare_multipart_event event;
    tare_status status =
        tare_multipart_start(&parser, TARE_TEXT("Multipart/Form-Data; charset=x; Boundary=\"b b\""),
                             tare_span_of(headers, sizeof headers));
    for (size_t size = first; body.size && status <= TARE_AGAIN; size = step) {
        tare_slice piece = tare_slice_first(body, size);
        body = tare_slice_after(body, size);
        while ((status = tare_multipart_next(&parser, &piece, &event)) == TARE_OK) {
            tare_slice fields[] = {event.name,
                                   event.has_file_name ? event.file_name : TARE_TEXT("-"),
                                   event.content_type};
            for (size_t i = 0; event.type == TARE_MULTIPART_BEGIN && i < 3; i++) {
                tare_write_text(summary, i ? "|" : "<");
                tare_write_bytes(summary, fields[i]);
            }
            tare_write_bytes(summary, event.data);
            tare_write_text(summary, event.type == TARE_MULTIPART_BEGIN ? ">"
                                     : event.type == TARE_MULTIPART_END ? "</>"
                                                                        : "");
        }
    }
    return status;
}

#endif
