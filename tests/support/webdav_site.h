/* WebDAV at /dav/ on port 1000, over the store's files, for the tests and the fuzz target. */
#ifndef WEBDAV_SITE_H
#define WEBDAV_SITE_H

#include <tare/stored_files.h>
#include <tare/webdav.h>

#define WEBDAV_SITE_EXCHANGE (TARE_WEBDAV_STATE_SIZE(0) + 1024)
#define WEBDAV_SITE_SIZE                                                                      \
    (TARE_KV_SIZE(0, 0, 0) + TARE_STORED_FILES_SIZE(0, 0, 0) + TARE_WEBDAV_SIZE(0, 0, 0, 0) + \
     TARE_HTTP_SIZE(8, 4, WEBDAV_SITE_EXCHANGE))

/* The first two fields may be filled in before the start. X-User names the user. */
typedef struct webdav_site {
    tare_webdav_config config;
    uint32_t exchanges;
    tare_http_route route;
    tare_stored_files *files;
    tare_http_server *server;
} webdav_site;

static inline tare_slice webdav_site_principal(const tare_http_event *event, void *user) {
    tare_slice name;
    (void)user;
    return tare_http_header(event->request, "x-user", &name) == TARE_OK ? name : tare_text(NULL);
}

static inline bool webdav_site_start(webdav_site *site, tare_loop *loop, tare_block *device,
                                     tare_memory *memory) {
    tare_stored_files_config stored = {0};
    tare_webdav *webdav;
    if (tare_kv_start(loop, &(tare_kv_config){.wal.device = device}, memory, &stored.kv) ||
        tare_stored_files_start(loop, &stored, memory, &site->files)) {
        return false;
    }
    site->config.files = tare_stored_files_seam(site->files);
    site->config.principal = webdav_site_principal;
    if (tare_webdav_start(loop, &site->config, memory, &webdav)) {
        return false;
    }
    site->route = (tare_http_route){NULL, "/dav/*", tare_webdav_serve, webdav};
    tare_http_config http = {.routes = &site->route,
                             .route_count = 1,
                             .kept = {TARE_WEBDAV_HEADERS ", X-User", NULL},
                             .connections = 8,
                             .exchanges = site->exchanges ? site->exchanges : 4,
                             .exchange_size = WEBDAV_SITE_EXCHANGE};
    return tare_http_start(loop, &http, memory, &site->server) == TARE_OK &&
           tare_http_listen(site->server, "http://0.0.0.0:1000", NULL) == TARE_OK;
}

#endif
