/* /api/firmware: signed images into two slots in the state folder's file "firmware". */
#include "login.h"

#include "../public_key.h"
#include <stdio.h>
#include <tare/posix_storage.h>
#include <tare/update.h>

#define BLOCK 4096
#define BUFFER_SIZE 65536

typedef struct updater {
    tare_update_config config;
    state_path path;
    bool has_key;
    tare_posix_disk *disk;
    tare_update *update;
} updater;

static tare_status handle(const tare_http_event *event, void *state) {
    const updater *self = state;
    if (self->update) {
        return tare_update_serve(event, self->update);
    }
    return event->type != TARE_HTTP_REQUEST
               ? TARE_OK
               : tare_http_reply(event->exchange, 403, "text/plain",
                                 TARE_TEXT("updates are refused, since update.key is not set\n"));
}

static int plan(gateway *all, void *state) {
    updater *self = state;
    const char *key = gateway_setting(all, "update.key")->text;
    const setting *product = gateway_setting(all, "update.product");
    self->config = (tare_update_config){.product = product->text,
                                        .running_slot = TARE_SLOT_NEITHER,
                                        .buffer_size = BUFFER_SIZE,
                                        .checkpoint_size = 1U << 20};
    if (tare_text(product->text).size > TARE_IMAGE_PRODUCT_LIMIT) {
        return complain(EXIT_USAGE, "%s: update.product has at most %d bytes", product->origin,
                        TARE_IMAGE_PRODUCT_LIMIT);
    }
    tare_writer point = tare_writer_of(self->config.public_key, sizeof self->config.public_key);
    if (key && !load_public_key(key, TARE_KEY_ED25519, &point)) {
        return EXIT_USAGE;
    }
    self->has_key = key && gateway_serves_http(all);
    gateway_add_admin_route(all,
                            (tare_http_route){"GET, PUT, POST", "/api/firmware", handle, self});
    if (self->has_key) {
        gateway_budget(all, "update", TARE_POSIX_DISK_SIZE + TARE_UPDATE_SIZE(BUFFER_SIZE),
                       "a buffer of %u", BUFFER_SIZE);
    }
    return EXIT_DONE;
}

static int start(gateway *all, void *state) {
    updater *self = state;
    if (!self->has_key) {
        return EXIT_DONE;
    }
    if (!gateway_state_path(all, "firmware", &self->path)) {
        return EXIT_FAILED;
    }
    uint64_t blocks = (gateway_setting(all, "update.slot_size")->number + BLOCK - 1) / BLOCK;
    tare_posix_disk_config file = {.path = self->path.text, .size = 2 * (blocks + 1) * BLOCK};
    tare_posix_disk *disk;
    tare_status status = tare_posix_disk_open(gateway_loop(all), &file, gateway_memory(all), &disk);
    if (status == TARE_OK) {
        self->disk = disk;
        self->config.device = tare_posix_disk_block(disk);
        status =
            tare_update_start(gateway_loop(all), &self->config, gateway_memory(all), &self->update);
    }
    return status == TARE_OK ? EXIT_DONE
                             : complain(EXIT_FAILED, "cannot use %s: %s", self->path.text,
                                        tare_status_text(status));
}

static void describe(gateway *all, void *state, bool checking) {
    const updater *self = state;
    (void)all;
    if (self->has_key) {
        printf("updates: into %s, at /api/firmware\n",
               checking ? "firmware in the state folder" : self->path.text);
    }
}

static void end(gateway *all, void *state) {
    const updater *self = state;
    while (self->update && tare_update_stop(self->update) == TARE_AGAIN) {
        tare_loop_poll(gateway_loop(all), TARE_MILLISECONDS(100));
    }
    if (self->disk) {
        tare_posix_disk_close(self->disk);
    }
}

static const setting_rule rules[] = {
    {"update.key", KIND_PATH, NULL, 0, 0, "The public key's file; without it, updates are refused"},
    {"update.product", KIND_TEXT, NULL, 0, 0, "The product that an image must name"},
    {"update.slot_size", KIND_NUMBER, "67108864", BLOCK, 1U << 31,
     "Bytes, when the slots are made"},
    {0},
};

const service update_service = {.name = "update",
                                .order = ORDER_PROTOCOL,
                                .rules = rules,
                                .state_size = sizeof(updater),
                                .plan = plan,
                                .start = start,
                                .describe = describe,
                                .end = end};
