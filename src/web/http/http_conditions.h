/* Conditional and range requests (RFC 9110 sections 13 and 14), and the choice of coding. */
#ifndef TARE_HTTP_CONDITIONS_H
#define TARE_HTTP_CONDITIONS_H

#include "http_head.h"

typedef struct tare_http_selection {
    tare_slice tag;   /* A strong entity tag, in its quotes. */
    int64_t modified; /* Zero if unknown. */
    uint64_t size;
    uint64_t start, end; /* Out: the bytes to send. */
} tare_http_selection;

/* The status code for a GET or HEAD of an existing representation: 200, 206, 304, 412 or 416. */
unsigned tare_http_select(const tare_http_request *request, tare_http_selection *selection);

bool tare_http_accepts_gzip(const tare_http_request *request);

#endif
