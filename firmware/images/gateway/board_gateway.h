/* The parts of the gateway image. Each start call ends the program if it fails, but a bad setting
 * only turns its own part off. */
#ifndef BOARD_GATEWAY_H
#define BOARD_GATEWAY_H

#include "../../../app/demo_tank.h"
#include "network.h"
#include <tare/mlkem.h>
#include <tare/modbus_points.h>
#include <tare/mqtt_points.h>
#include <tare/points_http.h>
#include <tare/ssh.h>
#include <tare/stored_files.h>
#include <tare/tls.h>
#include <tare/update.h>
#include <tare/webdav.h>

/* Whether it has stored files, and WebDAV on them. */
#ifndef GATEWAY_FILES
#define GATEWAY_FILES 0
#endif

#define FIELD_POINTS 2
/* A peer whose segments found no room while it waited sends them again only after TCP's backoff. */
#define GRACE_MS 5000

typedef struct board_gateway {
    tare_memory memory;
    tare_loop *loop;
    tare_kv *kv;
    tare_stored_files *files;
    tare_points *points;
    tare_modbus_server *modbus;
    tare_mqtt *mqtt;
    tare_queue *outbox;
    tare_login *login;
    tare_ssh *ssh;
    const tare_metrics *metrics;
    tare_tls_identity identity;
    tare_tls *tls_client; /* It lends its large buffer and its handshake memory to the servers. */
    char password_hash[TARE_PASSWORD_HASH_SIZE];
    tare_metrics_figure budget[10];
    uint32_t budget_count;
} board_gateway;

/* Counts the memory taken since `used_before` as the service's budget. */
void gateway_note(board_gateway *self, const char *service, size_t used_before);

/* store.c: mounts, and on the first run makes the key, the certificate and the password. */
#define STORE_KEYS (GATEWAY_FILES ? 192 : 16)
#define STORE_RECORD_LIMIT (GATEWAY_FILES ? 1024 : 672)
#define STORE_SIZE TARE_KV_SIZE(STORE_KEYS, STORE_RECORD_LIMIT, 256)
void gateway_start_store(board_gateway *self, tare_block *device);
/* Copies a setting into `room`. Empty if it is not set or does not fit. It turns the loop. */
tare_slice gateway_setting(board_gateway *self, const char *name, tare_span room);
void gateway_refuse_setting(const char *name);
/* PUT and DELETE, for a path that ends in the setting's name. Its `user` is the gateway. */
tare_status gateway_change_setting(const tare_http_event *event, void *gateway);

/* field.c */
#define FIELD_SIZE \
    (TARE_MODBUS_CLIENT_SIZE + TARE_MODBUS_POLLER_SIZE(FIELD_POINTS) + TARE_MODBUS_SERVER_SIZE(1))
void gateway_start_field(board_gateway *self);

/* uplink.c */
#define MESSAGE_LIMIT 3072
#define UPLINK_PREFIX 32
#define UPLINK_SIZE                                                                        \
    (TARE_TLS_CLIENT_SIZE(1, 1, 1, MESSAGE_LIMIT, TARE_X509_WORKSPACE_SIZE) +              \
     TARE_MQTT_SIZE(256, 768, 8) + TARE_QUEUE_SIZE(512, 256) + TARE_MQTT_OUTBOX_SIZE(64) + \
     TARE_MQTT_POINTS_SIZE(UPLINK_PREFIX, TANK_TEXT_BYTES))
void gateway_start_uplink(board_gateway *self, tare_block *device);

/* web.c */
#define WEB_CONNECTIONS 6
#define WEB_EXCHANGES 3
#define WEB_PATH_LIMIT 128
#define WEB_EXCHANGE_SIZE (GATEWAY_FILES ? TARE_WEBDAV_STATE_SIZE(WEB_PATH_LIMIT) + 1280 : 1664)
#define WEB_SIZE                                                         \
    (TARE_TLS_BORROWER_SIZE(WEB_CONNECTIONS, 0) +                        \
     TARE_HTTP_SIZE(WEB_CONNECTIONS, WEB_EXCHANGES, WEB_EXCHANGE_SIZE) + \
     TARE_LOGIN_SIZE(1, 4, 64) + TARE_AUTH_SIZE(4, 1) +                  \
     TARE_WEBSOCKETS_SIZE(1, 576, TARE_POINTS_SOCKET_STATE_SIZE) +       \
     TARE_POINTS_SITE_SIZE(TANK_TEXT_BYTES) + TARE_UPDATE_SIZE(512) +    \
     GATEWAY_FILES *                                                     \
         (TARE_STORED_FILES_SIZE(6, 1, 0) + TARE_WEBDAV_SIZE(2, 512, WEB_PATH_LIMIT, 2)))
void gateway_start_web(board_gateway *self, tare_block *update_device);

/* shell.c */
#define SHELL_WINDOW 256
#define SHELL_SIZE \
    TARE_SSH_SIZE(1, TARE_SSH_CONNECTION_SIZE(1, 0, SHELL_WINDOW, 0), TARE_MLKEM768_WORKSPACE_SIZE)
void gateway_start_shell(board_gateway *self);

#endif
