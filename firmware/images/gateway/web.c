/* HTTPS, with the routes of `tare serve` behind one login. */
#include "board_gateway.h"

#include "../../../app/dashboard_files.h"
#include <tare/encoding.h>
#include <tare/http_handlers.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static tare_tls *tls;
static tare_http_server *http;
static tare_websocket_route socket_route;
static tare_points_site site;
static tare_http_files_config pages;
static tare_auth_rule with_page, usual, for_admin;

static bool find_pool(uint32_t index, tare_metrics_pool *pool, void *gateway) {
    board_gateway *self = gateway;
    const tare_usage *usages[] = {
        tare_lwip_usage(self->loop),
        tare_lwip_buffer_usage(self->loop),
        tare_lwip_input_usage(self->loop),
        tare_points_log_usage(self->points),
        &tare_auth_count(site.auth)->sessions,
        &tare_tls_count(self->tls_client)->connections,
        &tare_tls_count(tls)->connections,
        &tare_tls_count(tls)->handshakes,
        &tare_tls_count(tls)->large_buffers,
        &tare_http_count(http)->connections,
        &tare_http_count(http)->exchanges,
        &site.events.viewers,
        &tare_websockets_count(socket_route.sockets)->connections,
        &tare_kv_count(self->kv)->keys,
        &tare_kv_count(self->kv)->bytes,
        GATEWAY_FILES ? tare_stored_files_usage(self->files) : NULL,
        self->ssh ? &tare_ssh_count(self->ssh)->connections : NULL,
        self->ssh ? &tare_ssh_count(self->ssh)->channels : NULL,
        self->modbus ? &tare_modbus_server_count(self->modbus)->connections : NULL,
        self->mqtt ? &tare_mqtt_count(self->mqtt)->queue : NULL,
        self->outbox ? &tare_wal_count(tare_queue_wal(self->outbox))->segments : NULL};
    static const char *const names[][2] = {
        {"network", "sockets"},    {"network", "buffers"},  {"network", "input"},
        {"points", "changes"},     {"login", "sessions"},   {"handshakes", "client_connections"},
        {"tls", "connections"},    {"tls", "handshakes"},   {"tls", "large_buffers"},
        {"http", "connections"},   {"http", "exchanges"},   {"http", "viewers"},
        {"http", "websockets"},    {"store", "keys"},       {"store", "bytes"},
        {"store", "open_files"},   {"ssh", "connections"},  {"ssh", "channels"},
        {"modbus", "connections"}, {"mqtt", "queue_bytes"}, {"mqtt", "outbox_segments"}};
    for (size_t i = 0; i < COUNT(names); i++) {
        if (usages[i] && index-- == 0) {
            *pool = (tare_metrics_pool){names[i][0], names[i][1], *usages[i]};
            return true;
        }
    }
    return false;
}

static bool find_figure(uint32_t index, tare_metrics_figure *figure, void *gateway) {
    const board_gateway *self = gateway;
    *figure = index < self->budget_count
                  ? (tare_metrics_figure){"tare_memory_budget_bytes", self->budget[index].service,
                                          self->budget[index].value}
                  : (tare_metrics_figure){"tare_http_requests_total", NULL,
                                          tare_http_count(http)->requests};
    return index <= self->budget_count;
}

static tare_status serve_page(const tare_http_event *event, void *files) {
    tare_status status = event->type != TARE_HTTP_REQUEST
                             ? TARE_OK
                             : tare_http_add_header(event->exchange, "Content-Security-Policy",
                                                    TARE_TEXT(DASHBOARD_POLICY));
    return status == TARE_OK ? tare_http_files(event, files) : status;
}

static tare_status refuse(const tare_http_event *event, void *user) {
    return event->type == TARE_HTTP_REQUEST
               ? tare_http_reply_borrowed(event->exchange, 403, "text/plain", tare_text(user))
               : TARE_OK;
}

static tare_http_route start_update(board_gateway *self, tare_block *device) {
    uint8_t hex[2 * TARE_ED25519_PUBLIC_KEY_SIZE];
    tare_update_config config = {.device = device, .buffer_size = 512};
    tare_writer key = tare_writer_of(config.public_key, sizeof config.public_key);
    tare_slice text = gateway_setting(self, "update.key", tare_span_of(hex, sizeof hex));
    tare_hex_decode(&key, text);
    tare_update *update;
    if (key.status == TARE_OK && key.size == sizeof config.public_key &&
        tare_update_start(self->loop, &config, &self->memory, &update) == TARE_OK) {
        return (tare_http_route){"GET, PUT, POST", "/api/firmware", tare_update_serve, update};
    }
    if (text.size) {
        gateway_refuse_setting("update.key");
    }
    return (tare_http_route){NULL, "/api/firmware", refuse,
                             "updates are off: there is no update.key\n"};
}

static tare_auth *start_login(board_gateway *self) {
    static tare_user admin = {.name = "admin", .rights = TARE_ROLE_ADMIN};
    tare_auth_config config = {.sessions = 4, .nonces = 1};
    tare_auth *auth = NULL;
    size_t used = self->memory.used;
    admin.password = self->password_hash;
    require(tare_login_start(
        self->loop,
        &(tare_login_config){.users = &admin, .user_count = 1, .token_size = 64, .peers = 4},
        &self->memory, &config.login));
    self->login = config.login;
    require(tare_auth_start(self->loop, &config, &self->memory, &auth));
    gateway_note(self, "login", used);
    usual = with_page = (tare_auth_rule){.auth = auth};
    for_admin = (tare_auth_rule){auth, TARE_MAY_ADMINISTER, TARE_MAY_ADMINISTER, {0}};
    with_page.page = dashboard_login_page();
    return auth;
}

static void start_tls(board_gateway *self) {
    size_t used = self->memory.used;
    tare_tls_config secure = {.algorithms = &tare_tls_compact_algorithms,
                              .identity = &self->identity,
                              .connections = WEB_CONNECTIONS,
                              .message_limit = MESSAGE_LIMIT,
                              .job_size = TARE_P256_SIGN_WORKSPACE_SIZE,
                              .stall_timeout_ms = GRACE_MS,
                              .lender = self->tls_client};
    require(tare_tls_server_start(self->loop, &secure, &self->memory, &tls));
    gateway_note(self, "tls", used);
}

static void start_pages(board_gateway *self, tare_auth *auth) {
    static tare_rom rom;
    pages.files = tare_rom_files(&rom, dashboard_files);
    socket_route = (tare_websocket_route){.handler = tare_points_socket, .user = &site};
    require(tare_points_site_start(&site, self->loop, self->points, &self->memory));
    site.auth = auth;
    site.events.viewers.limit = WEB_EXCHANGES - 1;
    require(tare_websockets_start(
        self->loop,
        &(tare_websockets_config){
            .connections = 1, .buffer_size = 576, .state_size = TARE_POINTS_SOCKET_STATE_SIZE},
        &self->memory, &socket_route.sockets));
}

static tare_http_route start_files(board_gateway *self) {
    tare_webdav *webdav = NULL;
    if (!GATEWAY_FILES) {
        return (tare_http_route){NULL, "/dav/*", refuse, "this image has no files\n"};
    }
    require(tare_stored_files_start(self->loop, &(tare_stored_files_config){self->kv, 6, 1, 0},
                                    &self->memory, &self->files));
    require(tare_webdav_start(self->loop,
                              &(tare_webdav_config){.files = tare_stored_files_seam(self->files),
                                                    .locks = 2,
                                                    .property_bytes = 512,
                                                    .path_limit = WEB_PATH_LIMIT,
                                                    .copy_depth = 2},
                              &self->memory, &webdav));
    return (tare_http_route){NULL, "/dav/*", tare_webdav_serve, webdav};
}

void gateway_start_web(board_gateway *self, tare_block *update_device) {
    static tare_metrics metrics = {&site, find_pool, find_figure, NULL};
    static const tare_http_route guards[] = {{NULL, "/", tare_auth_guard, &with_page},
                                             {NULL, "/api/firmware", tare_auth_guard, &for_admin},
                                             {NULL, "/api/settings/*", tare_auth_guard, &for_admin},
                                             {"GET", "/api/login", tare_auth_guard, &usual},
                                             {NULL, "/api/points/*", tare_auth_guard, &usual},
                                             {NULL, "/api/definitions", tare_auth_guard, &usual},
                                             {NULL, "/events", tare_auth_guard, &usual},
                                             {NULL, "/ws/points", tare_auth_guard, &usual},
                                             {NULL, "/metrics", tare_auth_guard, &usual},
                                             {NULL, "/dav/*", tare_auth_guard, &usual}};
    enum { LOG_IN, LOG_OUT, WHO, SETTINGS, WEBDAV, UPDATE };
    static tare_http_route routes[] = {
        [LOG_IN] = {"POST", "/api/login", tare_auth_log_in, NULL},
        [LOG_OUT] = {"POST", "/api/logout", tare_auth_log_out, NULL},
        [WHO] = {"GET", "/api/login", tare_auth_who, NULL},
        [SETTINGS] = {"PUT, DELETE", "/api/settings/:name", gateway_change_setting, NULL},
        [WEBDAV] = {0},
        [UPDATE] = {0},
        {"GET", "/", serve_page, &pages},
        {"GET", "/ui/*", tare_http_files, &pages},
        {"GET", "/api/points", tare_points_list, &site},
        {"GET, PUT", "/api/points/*", tare_points_one, &site},
        {"GET", "/api/definitions", tare_points_describe, &site},
        {"GET", "/events", tare_sse_serve, &site.events},
        {"GET", "/ws/points", tare_websocket_accept, &socket_route},
        {"GET", "/metrics", tare_metrics_serve, &metrics}};
    tare_auth *auth = start_login(self);
    start_tls(self);
    size_t used = self->memory.used;
    self->metrics = &metrics;
    metrics.user = routes[SETTINGS].user = self;
    routes[LOG_IN].user = routes[LOG_OUT].user = routes[WHO].user = auth;
    start_pages(self, auth);
    routes[WEBDAV] = start_files(self);
    routes[UPDATE] = start_update(self, update_device);
    tare_http_config config = {.routes = routes,
                               .route_count = COUNT(routes),
                               .middleware = guards,
                               .middleware_count = COUNT(guards),
                               .kept = {TARE_AUTH_HEADERS "," TARE_SSE_HEADERS
                                                          "," TARE_WEBSOCKET_HEADERS
                                                          "," TARE_WEBDAV_HEADERS,
                                        TARE_AUTH_COOKIES},
                               .connections = WEB_CONNECTIONS,
                               .exchanges = WEB_EXCHANGES,
                               .exchange_size = WEB_EXCHANGE_SIZE,
                               .grace_ms = GRACE_MS};
    require(tare_http_start(self->loop, &config, &self->memory, &http));
    require(tare_http_listen_at(http, &ANY_ADDRESS(443), tare_tls_layer(tls)));
    gateway_note(self, "http", used);
}
