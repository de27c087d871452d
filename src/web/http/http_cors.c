#include "http_server.h"

#include <tare/http_handlers.h>
#include <tare/number.h>

/* Adds a header unless its value is empty or an earlier one failed. */
static void add(tare_status *status, const tare_http_event *event, const char *name,
                tare_slice value) {
    if (*status == TARE_OK && value.size) {
        *status = tare_http_add_header(event->exchange, name, value);
    }
}

tare_status tare_http_cors(const tare_http_event *event, void *user) {
    const tare_http_cors_config *config = user;
    if (event->type != TARE_HTTP_REQUEST) {
        return TARE_OK;
    }
    const tare_http_fields *fields = &tare_http_head_of(event->request)->fields;
    tare_slice origins = tare_text(config->origins);
    tare_slice origin = tare_http_field(fields, TARE_FIELD_ORIGIN);
    tare_slice method = tare_http_field(fields, TARE_FIELD_REQUEST_METHOD);
    tare_slice methods = tare_text(config->methods ? config->methods : "GET, HEAD, POST");
    bool anyone = tare_slice_equal(origins, TARE_TEXT("*"));
    if (anyone && config->credentials) {
        /* Every site could act as the logged-in user. */
        return TARE_ERROR_ARGUMENT;
    }
    bool listed = anyone || (origin.size && tare_list_has(origins, origin));
    bool preflight = origin.size && method.size &&
                     tare_slice_equal(event->request->method, TARE_TEXT("OPTIONS"));
    if (preflight && (!listed || !tare_list_has(methods, method))) {
        return TARE_ERROR_DENIED;
    }
    tare_status status = TARE_OK;
    add(&status, event, "Vary", tare_text(anyone ? NULL : "Origin"));
    if (!listed) {
        return status;
    }
    add(&status, event, "Access-Control-Allow-Origin", anyone ? origins : origin);
    add(&status, event, "Access-Control-Allow-Credentials",
        tare_text(config->credentials ? "true" : NULL));
    if (!preflight) {
        add(&status, event, "Access-Control-Expose-Headers", tare_text(config->exposed));
        return status;
    }
    char digits[10];
    tare_writer age = tare_writer_of(digits, config->max_age_s ? sizeof digits : 0);
    tare_write_decimal(&age, config->max_age_s);
    add(&status, event, "Access-Control-Allow-Methods", methods);
    add(&status, event, "Access-Control-Allow-Headers",
        tare_text(config->headers ? config->headers : "Content-Type"));
    add(&status, event, "Access-Control-Max-Age", tare_written(&age));
    return status != TARE_OK ? status
                             : tare_http_reply(event->exchange, 204, NULL, tare_text(NULL));
}
