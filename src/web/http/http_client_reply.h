/* The head of an HTTP/1.1 reply, and what it says about the body (RFC 9112 sections 4 and 6.3). */
#ifndef TARE_HTTP_CLIENT_REPLY_H
#define TARE_HTTP_CLIENT_REPLY_H

#include "http1_codec.h"

/* Those that the client needs, besides the ones that are always kept. More may follow. */
#define TARE_HTTP_REPLY_HEADERS "date,etag,last-modified,location,"

enum { TARE_REPLY_COUNTED, TARE_REPLY_CHUNKED, TARE_REPLY_UNTIL_CLOSE };

typedef struct tare_http_reply_head {
    tare_http_fields fields;
    tare_http1_lines lines;
    const char *cause; /* After a failure. */
    uint64_t length;   /* As declared, or unknown. */
    uint16_t code;
    uint8_t matched, minor_version, framing;
    bool persistent;
} tare_http_reply_head;

void tare_http_reply_head_init(tare_http_reply_head *head, tare_span store,
                               const tare_http_kept *kept);

/* Takes bytes off `*input`, split anywhere, up to the end of one head. */
TARE_MUST_USE tare_status tare_http_read_reply_head(tare_http_reply_head *head, tare_slice *input);

/* Empty if it is absent. */
tare_slice tare_http_reply_field(const tare_http_reply_head *head, const char *name);

/* What If-Range may carry, or empty. */
tare_slice tare_http_reply_validator(const tare_http_reply_head *head);

typedef struct tare_http_reply_range {
    uint64_t first, size, total;
} tare_http_reply_range;

/* Whether Content-Range is there, and agrees with itself and with the length. */
bool tare_http_reply_range_of(const tare_http_reply_head *head, tare_http_reply_range *range);

#endif
