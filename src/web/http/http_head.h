/* A request's head as every HTTP version builds it, and the one place where it is judged. */
#ifndef TARE_HTTP_HEAD_H
#define TARE_HTTP_HEAD_H

#include "http_fields.h"

typedef struct tare_http_head {
    tare_http_request request;
    /* Its store also holds the method and the target. */
    tare_http_fields fields;
    const tare_http_fields *trailers;
    const char *cause;
    uint16_t refusal; /* The status code that the request has earned, or zero. */
} tare_http_head;

static inline const tare_http_head *tare_http_head_of(const tare_http_request *request) {
    return (const tare_http_head *)(const void *)request;
}

/* Records the first refusal. Returns TARE_ERROR_PROTOCOL. */
tare_status tare_http_refuse(tare_http_head *head, unsigned code, const char *cause);

/* Call it with the method and version set, and `request.path` holding the target as it was sent,
 * inside the store, in bytes of the class TARE_HTTP_TARGET. Rewrites that in place, and sets the
 * rest of the request; the length is zero unless Content-Length gives one. */
TARE_MUST_USE tare_status tare_http_head_finish(tare_http_head *head);

#endif
