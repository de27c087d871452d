#include "collector.h"

#include <string.h>
#include <tare/url.h>
#include <unistd.h>

bool collector_read(collector *self, const char *text, const char *protocol) {
    tare_url url;
    if (tare_url_parse(tare_text(text), &url) != TARE_OK || !url.host.size || url.user.size ||
        url.query.size || (url.has_port && !url.port)) {
        return false;
    }
    tare_slice way = url.scheme;
    tare_slice name = tare_slice_split(&way, '+');
    self->secure = tare_slice_equal_caseless(way, TARE_TEXT("tls"));
    self->path = tare_slice_after(url.path, 1);
    self->to = (tare_destination){url.host, url.port,
                                  .over_tcp = tare_slice_equal_caseless(way, TARE_TEXT("tcp")),
                                  .queue_size = 1 << 16};
    return tare_slice_equal_caseless(name, tare_text(protocol)) &&
           (!way.size || tare_list_has(TARE_TEXT("udp,tcp,tls"), way));
}

void collector_join(collector *self, reach *network) {
    self->to.dialer = network->dialer;
    self->to.layer = self->secure ? &network->secure : NULL;
}

tare_status collector_drain(tare_loop *loop, const tare_delivery *delivery, tare_time longest) {
    const tare_scheduler *clock = tare_loop_scheduler(loop);
    tare_time deadline = clock->now + longest;
    while (delivery->queue.used && delivery->failure == TARE_OK && clock->now < deadline) {
        tare_loop_poll(loop, deadline - clock->now);
    }
    return !delivery->queue.used ? TARE_OK
           : delivery->failure   ? delivery->failure
                                 : TARE_ERROR_TIMEOUT;
}

const char *collector_host_name(void) {
    static char name[256];
    uint8_t bytes[300];
    tare_writer trial = tare_writer_of(bytes, sizeof bytes);
    if (gethostname(name, sizeof name - 1) != 0) {
        return NULL;
    }
    tare_syslog_write(&trial, &(tare_syslog_sender){.host = name}, &(tare_syslog_message){0});
    return trial.status == TARE_OK ? name : NULL;
}
