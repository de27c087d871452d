/* /dav/: the state folder's subfolder "files". */
#include "login.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <tare/posix_storage.h>
#include <tare/webdav.h>

typedef struct share {
    tare_webdav_config config;
    state_path path;
    bool wanted;
    tare_posix_files *folder;
    tare_webdav *webdav;
} share;

static tare_status handle(const tare_http_event *event, void *state) {
    return tare_webdav_serve(event, ((share *)state)->webdav);
}

static tare_slice principal(const tare_http_event *event, void *all) {
    return tare_text(tare_auth_identity(gateway_auth(all), event->exchange)->name);
}

static int plan(gateway *all, void *state) {
    share *self = state;
    self->wanted = gateway_serves_http(all) && gateway_setting(all, "dav.share")->number;
    if (!self->wanted) {
        return EXIT_DONE;
    }
    self->config = (tare_webdav_config){

        .locks = (uint32_t)gateway_setting(all, "dav.locks")->number,
        .property_bytes = (uint32_t)gateway_setting(all, "dav.property_bytes")->number,
        .path_limit = 1000,
        .copy_depth = 32,
        .principal = principal,
        .user = all};
    gateway_add_private_route(all, (tare_http_route){NULL, "/dav/*", handle, self});
    gateway_keep(all, TARE_WEBDAV_HEADERS, NULL);
    gateway_budget(all, "webdav", TARE_POSIX_FILES_SIZE + tare_webdav_size(&self->config),
                   "%u locks, %u bytes of properties", self->config.locks,
                   self->config.property_bytes);
    return EXIT_DONE;
}

static int start(gateway *all, void *state) {
    share *self = state;
    if (!self->wanted) {
        return EXIT_DONE;
    }
    if (!gateway_state_path(all, "files/", &self->path)) {
        return EXIT_FAILED;
    }
    if (tare_posix_files_open(gateway_loop(all), self->path.text, gateway_memory(all),
                              &self->folder) != TARE_OK) {
        self->folder = NULL;
        return complain(EXIT_FAILED, "cannot open the folder %s: %s", self->path.text,
                        strerror(errno));
    }
    self->config.files = tare_posix_files_seam(self->folder);
    tare_status status =
        tare_webdav_start(gateway_loop(all), &self->config, gateway_memory(all), &self->webdav);
    return status == TARE_OK
               ? EXIT_DONE
               : complain(EXIT_FAILED, "cannot start WebDAV: %s", tare_status_text(status));
}

static void describe(gateway *all, void *state, bool checking) {
    const share *self = state;
    (void)all;
    if (self->wanted) {
        printf("webdav: %s, at /dav/\n", checking ? "files/ in the state folder" : self->path.text);
    }
}

static void measure(void *state, usage_report *report, void *user) {
    const share *self = state;
    if (self->webdav) {
        const tare_webdav_counters *counters = tare_webdav_count(self->webdav);
        report("locks", &counters->locks, user);
        report("property_bytes", &counters->property_bytes, user);
    }
}

static void end(gateway *all, void *state) {
    share *self = state;
    (void)all;
    if (self->folder) {
        tare_posix_files_close(self->folder);
    }
}

static const setting_rule rules[] = {
    {"dav.share", KIND_SWITCH, "on", 0, 0, "Serves the state folder's files/ at /dav/"},
    {"dav.locks", KIND_NUMBER, "64", 1, 4096, "WebDAV locks held at once"},
    {"dav.property_bytes", KIND_NUMBER, "131072", 1, 16777216,
     "Memory for WebDAV's dead properties"},
    {0},
};

const service webdav_service = {.name = "webdav",
                                .order = ORDER_PROTOCOL,
                                .rules = rules,
                                .state_size = sizeof(share),
                                .plan = plan,
                                .start = start,
                                .describe = describe,
                                .measure = measure,
                                .end = end};
