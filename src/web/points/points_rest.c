/* Reading and writing points over HTTP. */
#include "item_reply.h"

#include <tare/points_http.h>
#include <tare/url.h>

#define JSON "application/json"

/* Writes what comes before the next element, or the end of the list and false. */
static bool continue_list(const tare_points *points, const item_place *place, tare_writer *item) {
    bool more = place->index < tare_points_total(points);
    tare_write_text(item, place->index == 0 ? "[" : more ? ",\n" : "");
    tare_write_text(item, more ? "" : "]\n");
    return more;
}

static void write_point(tare_writer *item, const tare_points *points, uint32_t point) {
    tare_json_writer json = tare_json_writer_of(item);
    tare_sample sample;
    tare_points_get(points, point, &sample);
    tare_json_point(&json, points, &sample);
}

static bool write_value(const tare_http_event *event, item_place *place, tare_writer *item,
                        const void *points) {
    (void)event;
    if (!continue_list(points, place, item)) {
        return false;
    }
    write_point(item, points, place->index++);
    return true;
}

static bool write_definition(const tare_http_event *event, item_place *place, tare_writer *item,
                             const void *points) {
    (void)event;
    if (!continue_list(points, place, item)) {
        return false;
    }
    const tare_point_definition *definition = tare_points_definition(points, place->index++);
    tare_json_writer json = tare_json_writer_of(item);
    tare_json_begin_object(&json);
    tare_json_key(&json, TARE_TEXT("name"));
    tare_json_string(&json, tare_text(definition->name));
    tare_json_key(&json, TARE_TEXT("type"));
    tare_json_string(&json, tare_text(tare_type_name(definition->type)));
    tare_json_key(&json, TARE_TEXT("unit"));
    tare_json_string(&json, tare_text(definition->unit));
    tare_json_key(&json, TARE_TEXT("writable"));
    tare_json_bool(&json, definition->writable);
    if (definition->minimum != 0 || definition->maximum != 0) {
        tare_json_key(&json, TARE_TEXT("minimum"));
        tare_json_double(&json, definition->minimum);
        tare_json_key(&json, TARE_TEXT("maximum"));
        tare_json_double(&json, definition->maximum);
    }
    tare_json_end(&json);
    return true;
}

tare_status tare_points_list(const tare_http_event *event, void *site) {
    const tare_points_site *self = site;
    return tare_item_reply(event, JSON, self->item_size, write_value, self->points);
}

tare_status tare_points_describe(const tare_http_event *event, void *site) {
    const tare_points_site *self = site;
    return tare_item_reply(event, JSON, self->item_size, write_definition, self->points);
}

/* The buffer holds a text on its way to the point, and then the reply. */
typedef struct access {
    tare_point_command command;
    uint32_t point;
    bool commanded;
    uint8_t buffer[];
} access;

static tare_status refuse(const tare_http_event *event, unsigned code, const char *cause) {
    return tare_http_reply(event->exchange, code, "text/plain", tare_text(cause));
}

static tare_status refuse_value(const tare_http_event *event, tare_status status) {
    switch (status) {
    case TARE_ERROR_READ_ONLY:
        return refuse(event, 403, "the point is read-only\n");
    case TARE_ERROR_TYPE:
        return refuse(event, 400, "the value is not of the point's type\n");
    case TARE_ERROR_RANGE:
        return refuse(event, 400, "the value is out of the point's range\n");
    case TARE_ERROR_LIMIT:
    case TARE_ERROR_SPACE:
        return refuse(event, 400, "the text is too long for the point\n");
    case TARE_ERROR_STATE:
        return refuse(event, 503, "the point's driver has stopped\n");
    default:
        return refuse(event, 400, "the body must be JSON such as {\"value\": 1}\n");
    }
}

static tare_status refuse_result(const tare_http_event *event, tare_status status) {
    switch (status) {
    case TARE_ERROR_TIMEOUT:
        return refuse(event, 504, "the device did not answer\n");
    case TARE_ERROR_REJECTED:
        return refuse(event, 502, "the device refused the value\n");
    case TARE_ERROR_RANGE:
        return refuse(event, 400, "the value is out of the device's range\n");
    case TARE_ERROR_DENIED:
    case TARE_ERROR_STATE:
        return refuse(event, 409, "the point cannot be written now\n");
    default:
        return refuse(event, 502, "the device could not be reached\n");
    }
}

/* TARE_OK once the point has the value, and TARE_END after a refusal. */
static tare_status put(const tare_http_event *event, const tare_points_site *site, access *self) {
    if (!self->commanded) {
        tare_slice body;
        tare_status status = tare_http_read_body(event->exchange, &body);
        if (status != TARE_OK) {
            return status;
        }
        tare_writer text = tare_writer_of(self->buffer, site->item_size);
        tare_value value;
        self->commanded = true;
        status = tare_value_from_json(body, &text, &value);
        if (status == TARE_OK) {
            status = tare_points_write(site->points, &self->command, self->point, value,
                                       event->body->owner);
        }
        if (status == TARE_OK || status == TARE_AGAIN) {
            return status;
        }
        return (status = refuse_value(event, status)) == TARE_OK ? TARE_END : status;
    }
    tare_status status = tare_point_command_result(&self->command);
    if (status == TARE_OK || status == TARE_AGAIN) {
        return status;
    }
    return (status = refuse_result(event, status)) == TARE_OK ? TARE_END : status;
}

/* Browsers and servers tidy a path, so that "a//b" or "x/../a/b" there would name another point. */
static bool find_point(const tare_http_event *event, const tare_points_site *site, access *self) {
    tare_slice name = tare_http_parameter(event, "");
    tare_writer decoded = tare_writer_of(self->buffer, site->item_size);
    if (name.size == 0 && tare_form_value(event->request->query, "name", &decoded) == TARE_OK) {
        name = tare_written(&decoded);
    }
    return tare_points_find(site->points, name, &self->point) == TARE_OK;
}

tare_status tare_points_one(const tare_http_event *event, void *site) {
    const tare_points_site *of = site;
    access *self =
        tare_http_state(event, event->type == TARE_HTTP_DONE ? 0 : sizeof *self + of->item_size);
    if (event->type == TARE_HTTP_DONE || !self) {
        if (self) {
            tare_point_command_cancel(&self->command);
        }
        return event->type == TARE_HTTP_DONE ? TARE_OK : TARE_ERROR_EXHAUSTED;
    }
    if (event->type == TARE_HTTP_REQUEST && !find_point(event, of, self)) {
        return refuse(event, 404, "no point has that name\n");
    }
    tare_status status = event->code ? TARE_END
                         : tare_slice_equal(event->request->method, TARE_TEXT("PUT"))
                             ? put(event, of, self)
                             : TARE_OK;
    if (status == TARE_OK) {
        status = tare_http_add_header(event->exchange, "Cache-Control", TARE_TEXT("no-store"));
    }
    if (status != TARE_OK) {
        return status;
    }
    tare_writer reply = tare_writer_of(self->buffer, of->item_size);
    write_point(&reply, of->points, self->point);
    tare_write_u8(&reply, '\n');
    return tare_http_reply_borrowed(event->exchange, 200, JSON, tare_written(&reply));
}
