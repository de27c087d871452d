#include "mail_server.h"

#include <string.h>

const char *mail_server_read(mail_server *self, const char *url) {
    const char *fault = remote_url_read(&self->url, url, "TARE_SMTP_PASSWORD");
    if (!strstr(url, "://") ||
        (!fault && !tare_list_has(TARE_TEXT("smtp,smtps"), self->url.scheme))) {
        return "must start with smtp:// or smtps://";
    }
    self->config.host = tare_text(self->url.host);
    self->config.port = self->url.port;
    self->config.user_name = self->url.user;
    self->config.password = self->url.password;
    self->config.implicit = self->url.scheme.size == strlen("smtps");
    return fault                                             ? fault
           : self->url.path.size > 1 || self->url.query.size ? "takes no path or query"
                                                             : NULL;
}

const char *mail_add_recipients(mail_server *self, const char *list) {
    self->mail.to = self->to;
    for (const char *at = list; *at; at += *at != '\0') {
        size_t size = strcspn(at, ",;");
        tare_slice address = tare_slice_trim(tare_slice_of(at, size));
        at += size;
        if (address.size && !tare_smtp_is_address(address)) {
            return "takes bare addresses in ASCII, such as ops@example.com";
        }
        if (address.size && self->mail.to_count == MOST_RECIPIENTS) {
            return "takes at most 100 addresses";
        }
        if (address.size) {
            self->to[self->mail.to_count++] = address;
        }
    }
    return NULL;
}

tare_status mail_server_start(mail_server *self, reach *network, tare_memory *memory,
                              tare_smtp_client **client) {
    self->config.dialer = network->dialer;
    self->config.secure = &network->secure;
    self->config.timeout_ms = network->dialer.timeout_ms;
    return tare_smtp_start(network->loop, &self->config, memory, client);
}
