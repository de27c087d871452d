/** @file
 * A streaming reader of `multipart/form-data` (RFC 7578). Input may be split anywhere, and parts of
 * any size pass through without being stored.
 * @ingroup codec
 */
#ifndef TARE_MULTIPART_H
#define TARE_MULTIPART_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

enum { TARE_MULTIPART_BEGIN = 1, TARE_MULTIPART_DATA, TARE_MULTIPART_END };

typedef struct tare_multipart_event {
    int type;
    /** The current part's, until its end. They are the sender's text: a file name may be a path. */
    tare_slice name, file_name, content_type;
    bool has_file_name;
    tare_slice data; /**< For `TARE_MULTIPART_DATA`; valid for as long as the input is. */
} tare_multipart_event;

/** The fields are private. */
typedef struct tare_multipart {
    /** @privatesection */
    tare_multipart_event part;
    tare_writer headers;
    tare_status status;
    uint8_t delimiter[74];
    uint8_t delimiter_size, matched, state;
} tare_multipart;

/** `content_type` is the header's value. `memory` holds one part's headers, so it sets their limit.
 * Fails with `TARE_ERROR_UNSUPPORTED` for another type, or `TARE_ERROR_SYNTAX` with no boundary. */
TARE_MUST_USE tare_status tare_multipart_start(tare_multipart *parser, tare_slice content_type,
                                               tare_span memory);

/** Takes bytes off `*input` up to the next event. Gives `TARE_AGAIN` when it needs more, and
 * `TARE_END` from the closing boundary on; a body that ends before that was cut. Failures stick:
 * `TARE_ERROR_SYNTAX`, or `TARE_ERROR_LIMIT` for headers that do not fit. */
TARE_MUST_USE tare_status tare_multipart_next(tare_multipart *parser, tare_slice *input,
                                              tare_multipart_event *event);

TARE_END_DECLARATIONS
#endif
