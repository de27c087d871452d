/* A network drive on 4 MiB of simulated NOR flash. A device puts its own driver in that place.
 *
 *     WEBDAV_PASSWORD=... build/examples/webdav &
 *     curl -u admin -T notes.txt http://localhost:8000/
 */
#include <stdio.h>
#include <stdlib.h>
#include <tare/auth.h>
#include <tare/posix.h>
#include <tare/sim_device.h>
#include <tare/stored_files.h>
#include <tare/webdav.h>

#define FLASH_SIZE (4 << 20)
#define KEYS 4096
#define EXCHANGE_SIZE (TARE_WEBDAV_STATE_SIZE(0) + 1536)

static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_SIM_DEVICE_SIZE(FLASH_SIZE) +
                     TARE_KV_SIZE(KEYS, 0, 0) + TARE_STORED_FILES_SIZE(16, 4, 0) +
                     TARE_WEBDAV_SIZE(0, 0, 0, 0) + TARE_LOGIN_SIZE(1, 0, 0) +
                     TARE_AUTH_SIZE(0, 0) + TARE_HTTP_SIZE(0, 4, EXCHANGE_SIZE)];
static tare_memory memory = TARE_MEMORY(bytes);

static tare_status start_drive(tare_loop *loop, tare_webdav **webdav) {
    tare_sim_device_config chip = {.kind = TARE_SIM_NOR, .size = FLASH_SIZE};
    tare_sim_device *flash;
    tare_stored_files *files;
    tare_stored_files_config on_store = {.handles = 16, .writers = 4};
    tare_status status = tare_sim_device_start(loop, &chip, &memory, &flash);
    if (status) {
        return status;
    }
    tare_kv_config store = {.wal.device = tare_sim_device_block(flash), .keys = KEYS};
    if ((status = tare_kv_start(loop, &store, &memory, &on_store.kv)) ||
        (status = tare_stored_files_start(loop, &on_store, &memory, &files))) {
        return status;
    }
    tare_webdav_config drive = {.files = tare_stored_files_seam(files)};
    return tare_webdav_start(loop, &drive, &memory, webdav);
}

static tare_status start_login(tare_loop *loop, tare_slice password, tare_auth **auth) {
    static tare_password_job hash;
    static const tare_user admin = {"admin", TARE_ROLE_ADMIN, hash.text, NULL};
    tare_login_config users = {.users = &admin, .user_count = 1};
    tare_auth_config web = {0};
    tare_status status;
    if ((status = tare_password_start(&hash, tare_loop_random(loop), password, 0)) ||
        (status = tare_job_finish(&hash.job)) ||
        (status = tare_login_start(loop, &users, &memory, &web.login))) {
        return status;
    }
    return tare_auth_start(loop, &web, &memory, auth);
}

int main(int count, char **words) {
    tare_slice password = tare_text(getenv("WEBDAV_PASSWORD"));
    if (password.size == 0) {
        return fputs("webdav: set WEBDAV_PASSWORD\n", stderr), 2;
    }
    tare_auth_rule rule = {0};
    tare_http_route guard = {NULL, NULL, tare_auth_guard, &rule};
    tare_http_route route = {NULL, "/*", tare_webdav_serve, NULL};
    tare_http_config config = {
        .routes = &route,
        .route_count = 1,
        .middleware = &guard,
        .middleware_count = 1,
        .kept = {TARE_WEBDAV_HEADERS ", " TARE_AUTH_HEADERS, TARE_AUTH_COOKIES},
        .exchanges = 4,
        .exchange_size = EXCHANGE_SIZE};
    tare_loop *loop;
    tare_webdav *webdav;
    tare_http_server *server;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = start_drive(loop, &webdav)) ||
        (status = start_login(loop, password, &rule.auth)) ||
        (status = tare_http_start(loop, &config, &memory, &server)) ||
        (status = tare_http_listen(server, count > 1 ? words[1] : "http://localhost:8000", NULL))) {
        return fprintf(stderr, "webdav: %s\n", tare_status_text(status)), 1;
    }
    route.user = webdav;
    tare_loop_run(loop);
}
