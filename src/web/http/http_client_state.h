/* The client's task dials, sends the head and reads the reply's head. The bodies move in the
 * owner's own calls, straight through to the connection. */
#ifndef TARE_HTTP_CLIENT_STATE_H
#define TARE_HTTP_CLIENT_STATE_H

#include "http_client_reply.h"
#include <tare/http_client.h>

enum {
    TARE_FETCH_NONE,
    TARE_FETCH_DIALING,
    TARE_FETCH_SENDING_HEAD,
    TARE_FETCH_AWAITING,
    TARE_FETCH_BODY,
    TARE_FETCH_TRAILERS,
    TARE_FETCH_ENDED,
    TARE_FETCH_FAILED
};

/* The request's body. */
enum { TARE_UPLOAD_HELD, TARE_UPLOAD_OPEN, TARE_UPLOAD_SENT, TARE_UPLOAD_REFUSED };

typedef struct tare_http_origin {
    uint16_t port;
    bool secure;
    uint8_t host_size, host[254];
} tare_http_origin;

struct tare_http_client {
    tare_task task;
    tare_timer timer;
    tare_stream stream;
    tare_stream *connection;
    tare_layer *layer; /* That of the connection. */
    tare_http_client_config config;
    tare_http_fetch_config fetch; /* As redirects and retries have left it. */
    tare_http_response response;
    tare_http_kept kept;
    tare_http_reply_head head;
    tare_http1_chunks chunks;
    tare_span store; /* The request's head, then the reply's kept fields. */
    tare_slice unsent;
    uint8_t *url, *chunk;
    const char *cause;
    uint64_t sent, received;
    tare_status failure;
    uint32_t allowance, redirects;
    uint8_t phase, upload;
    bool answered;  /* `response` is set. */
    bool finishing; /* The owner has written all. */
    bool elsewhere; /* A redirect has left the first origin. */
    bool reused;    /* The connection served an earlier request, and has not spoken since. */
    tare_http_origin origin;
    tare_dialer dialer;
};

extern const tare_stream_operations tare_http_fetch_operations;

/* Records why, for a status that is about to fail the fetch. */
static inline tare_status tare_http_client_blame(tare_http_client *client, tare_status status,
                                                 const char *cause) {
    client->cause = cause;
    return status;
}

static inline bool tare_http_client_method_is(const tare_http_client *client, const char *method) {
    return tare_slice_equal(tare_text(client->fetch.method), tare_text(method));
}

/* Fails the fetch and returns `status`, or starts it again and returns TARE_AGAIN. */
tare_status tare_http_client_fail(tare_http_client *client, tare_status status);

/* For a wait on the peer: TARE_AGAIN, or TARE_ERROR_TIMEOUT once nothing has moved for too long. */
TARE_MUST_USE tare_status tare_http_client_wait(tare_http_client *client);

static inline void tare_http_client_moved(tare_http_client *client) {
    tare_timer_set(&client->timer, TARE_NEVER);
}

/* Keeps the connection if both messages are whole, and otherwise drops it. */
void tare_http_client_release(tare_http_client *client);

/* Sends a body that is in memory, and the end of a chunked one. */
TARE_MUST_USE tare_status tare_http_client_upload(tare_http_client *client);

/* Resolves `reference` against the current URL, and makes that the current one. `*moved` tells
 * whether the origin changed. */
TARE_MUST_USE tare_status tare_http_client_go_to(tare_http_client *client, tare_slice reference,
                                                 bool *moved);

/* Into `unsent`. */
TARE_MUST_USE tare_status tare_http_client_write_head(tare_http_client *client);

bool tare_http_client_gives(const tare_http_client *client, const char *header);

#endif
