/* Routes that use every feature of the CoAP server, for its tests and its fuzz target. */
#ifndef COAP_SITE_H
#define COAP_SITE_H

#include <string.h>
#include <tare/coap_points.h>
#include <tare/number.h>

#define SITE_POINTS 40
#define SITE_LONG_SIZE 5000

static struct {
    tare_point_definition definitions[SITE_POINTS];
    char names[SITE_POINTS][8];
    tare_coap_points binding;
    tare_coap_route routes[5];
    tare_task *waiting;
    bool ready;
    uint32_t runs, cancels, streamed, version;
} site;

static inline uint8_t site_byte(size_t index) {
    return (uint8_t)(index * 7 + index / 256);
}

static inline uint8_t site_slow(const tare_coap_request *request, tare_coap_reply *reply) {
    site.runs += !request->repeated;
    site.cancels += request->cancelled;
    site.waiting = site.ready || request->cancelled ? NULL : request->task;
    tare_write_text(&reply->body, "done");
    return site.ready ? TARE_COAP_CONTENT : TARE_COAP_LATER;
}

static inline uint8_t site_echo(const tare_coap_request *request, tare_coap_reply *reply) {
    site.runs++;
    tare_write_bytes(&reply->body, tare_slice_of(request->body.data, request->body.size));
    tare_write_bytes(&reply->body, request->identity);
    return TARE_COAP_CHANGED;
}

static inline uint8_t site_long(const tare_coap_request *request, tare_coap_reply *reply) {
    (void)request;
    reply->start = reply->wanted;
    reply->etag = 1 + site.version;
    reply->topic = 0;
    for (size_t at = reply->wanted; at < SITE_LONG_SIZE && reply->body.size <= reply->wanted_size;
         at++) {
        tare_write_u8(&reply->body, site_byte(at));
    }
    return TARE_COAP_CONTENT;
}

static inline uint8_t site_sink(const tare_coap_request *request, tare_coap_reply *reply) {
    (void)reply;
    for (size_t i = 0; i < request->body.size; i++) {
        if (request->body.data[i] != site_byte(request->body_offset + i)) {
            return TARE_COAP_BAD_REQUEST;
        }
    }
    site.streamed += (uint32_t)request->body.size;
    return request->more ? TARE_COAP_CONTINUE : TARE_COAP_CHANGED;
}

/* The points are p0, p1 and so on. The first is a text, and the last is read-only. */
static inline tare_status site_prepare(tare_loop *loop, tare_memory *memory,
                                       tare_coap_config *config) {
    memset(&site, 0, sizeof site);
    for (size_t i = 0; i < SITE_POINTS; i++) {
        tare_writer name = tare_writer_of(site.names[i], sizeof site.names[i]);
        tare_write_u8(&name, 'p');
        tare_write_decimal(&name, i);
        site.definitions[i] = (tare_point_definition){.name = site.names[i],
                                                      .type = i ? TARE_TYPE_I16 : TARE_TYPE_TEXT,
                                                      .writable = i + 1 < SITE_POINTS};
    }
    site.routes[0] =
        (tare_coap_route){.path = "/slow", .handler = site_slow, .attributes = ";rt=\"a bc\""};
    site.routes[1] = (tare_coap_route){.path = "/echo", .handler = site_echo};
    site.routes[2] = (tare_coap_route){.path = "/long", .handler = site_long};
    site.routes[3] = (tare_coap_route){.path = "/sink", .handler = site_sink, .streams = true};
    site.binding.writes = true;
    site.routes[4] = tare_coap_points_route(&site.binding);
    config->routes = site.routes;
    config->route_count = 5;
    return tare_points_start(
        loop, &(tare_points_config){.definitions = site.definitions, .count = SITE_POINTS}, memory,
        &site.binding.points);
}

#endif
