#include <tare/coap_points.h>

#include <string.h>
#include <tare/url.h>

_Static_assert(sizeof(tare_point_command) <= TARE_COAP_STATE_SIZE,
               "a request's state holds a command");

static uint8_t fail(tare_coap_reply *reply, uint8_t code, const char *cause) {
    tare_write_text(&reply->body, cause);
    return code;
}

static uint8_t get(const tare_points *points, uint32_t point, const tare_coap_request *request,
                   tare_coap_reply *reply) {
    tare_sample sample;
    tare_points_get(points, point, &sample);
    reply->max_age = 0;
    reply->topic = point;
    if (request->accept == TARE_COAP_JSON) {
        tare_json_writer json = tare_json_writer_of(&reply->body);
        tare_json_point(&json, points, &sample);
        reply->format = TARE_COAP_JSON;
        return TARE_COAP_CONTENT;
    }
    if (!sample.has_value || sample.quality == TARE_QUALITY_BAD) {
        return fail(reply, TARE_COAP_UNAVAILABLE,
                    sample.has_value ? "the point is bad" : "the point has no value");
    }
    tare_write_value(&reply->body, sample.value);
    reply->format = TARE_COAP_TEXT;
    return TARE_COAP_CONTENT;
}

/* A text stays in the request's body, which lasts as long as the command does. */
static tare_status read_value(const tare_coap_request *request, int type, tare_writer scratch,
                              tare_value *value) {
    tare_slice body = tare_slice_of(request->body.data, request->body.size);
    if (request->format == TARE_COAP_JSON) {
        tare_status status = tare_value_from_json(body, &scratch, value);
        if (status == TARE_OK && value->type == TARE_TYPE_TEXT) {
            value->as.text.data = memcpy(request->body.data, scratch.data, scratch.size);
        }
        return status;
    }
    while (type != TARE_TYPE_TEXT && body.size &&
           (body.data[body.size - 1] == '\n' || body.data[body.size - 1] == '\r')) {
        body.size--;
    }
    body = tare_slice_after(body, tare_slice_starts_with(body, TARE_TEXT("\xef\xbb\xbf")) ? 3 : 0);
    return tare_value_parse(type == TARE_TYPE_TEXT ? body : tare_slice_trim(body), type, value);
}

static uint8_t outcome(tare_status result, tare_coap_reply *reply) {
    return result == TARE_OK      ? TARE_COAP_CHANGED
           : result == TARE_AGAIN ? TARE_COAP_LATER
                                  : fail(reply,
                                         result == TARE_ERROR_TIMEOUT ? TARE_COAP_GATEWAY_TIMEOUT
                                                                      : TARE_COAP_BAD_GATEWAY,
                                         tare_status_text(result));
}

static uint8_t put(const tare_coap_points *binding, uint32_t point,
                   const tare_coap_request *request, tare_coap_reply *reply) {
    const tare_point_definition *definition = tare_points_definition(binding->points, point);
    tare_value value;
    if (!definition->writable) {
        return fail(reply, TARE_COAP_BAD_METHOD, "the point is read-only");
    }
    if (!binding->writes) {
        return fail(reply, TARE_COAP_BAD_METHOD, "this port is read-only");
    }
    if (request->format != TARE_COAP_NONE && request->format != TARE_COAP_TEXT &&
        request->format != TARE_COAP_JSON) {
        return fail(reply, TARE_COAP_BAD_FORMAT, "send text or JSON");
    }
    tare_status status = read_value(request, definition->type, reply->body, &value);
    status = status != TARE_OK ? status : tare_points_check(binding->points, point, &value);
    if (status != TARE_OK) {
        return fail(reply, TARE_COAP_BAD_REQUEST, tare_status_text(status));
    }
    return outcome(tare_points_write(binding->points, request->state, point, value, request->task),
                   reply);
}

static uint8_t handler(const tare_coap_request *request, tare_coap_reply *reply) {
    const tare_coap_points *binding = request->user;
    uint32_t point;
    if (request->cancelled) {
        tare_point_command_cancel(request->state);
    }
    if (request->repeated) {
        return outcome(tare_point_command_result(request->state), reply);
    }
    if (tare_points_find(binding->points, request->path, &point) != TARE_OK) {
        return fail(reply, TARE_COAP_NOT_FOUND, "no such point");
    }
    return request->message.code == TARE_COAP_GET   ? get(binding->points, point, request, reply)
           : request->message.code == TARE_COAP_PUT ? put(binding, point, request, reply)
                                                    : TARE_COAP_BAD_METHOD;
}

static bool write_link(void *user, uint32_t index, tare_writer *link) {
    const tare_coap_points *binding = user;
    if (index >= tare_points_total(binding->points)) {
        return false;
    }
    tare_write_text(link, "</points/");
    tare_url_encode(link, tare_text(tare_points_definition(binding->points, index)->name), "");
    tare_write_text(link, ">;ct=\"0 50\";obs");
    return true;
}

tare_coap_route tare_coap_points_route(tare_coap_points *binding) {
    return (tare_coap_route){
        .path = "/points/", .handler = handler, .user = binding, .link = write_link};
}

static void pass_changes_on(tare_task *task) {
    tare_coap_points *binding = TARE_CONTAINER(task, tare_coap_points, task);
    tare_sample change;
    tare_status status;
    while ((status = tare_points_peek(&binding->cursor, &change)) != TARE_AGAIN) {
        if (status == TARE_OK) {
            tare_coap_notify(binding->server, binding, change.point);
        }
        tare_points_consume(&binding->cursor);
    }
}

void tare_coap_points_follow(tare_coap_points *binding, tare_loop *loop, tare_coap_server *server) {
    binding->server = server;
    tare_task_init(&binding->task, tare_loop_scheduler(loop), pass_changes_on);
    tare_points_follow(binding->points, &binding->cursor, TARE_POINTS_NEW, &binding->task);
}

void tare_coap_points_unfollow(tare_coap_points *binding) {
    if (binding->server) {
        tare_points_unfollow(&binding->cursor);
        tare_task_cancel(&binding->task);
        binding->server = NULL;
    }
}
