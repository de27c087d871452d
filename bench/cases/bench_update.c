/* A whole firmware update of 8 KiB in RAM: two signature checks, the copy and the hash. */
#include "bench.h"

#include <tare/sim.h>
#include <tare/update.h>

#define CONTENT_SIZE 8192

typedef struct context {
    tare_task task;
    tare_sim *sim;
    tare_update *update;
    tare_upload upload;
    tare_status status;
    tare_update_config config;
    tare_ram_block ram;
    tare_memory memory;
    tare_ed25519_key key;
    uint64_t workspace[TARE_ED25519_SIGN_WORKSPACE_SIZE / 8];
    uint8_t image[TARE_IMAGE_HEADER_SIZE + CONTENT_SIZE], medium[2 * (4096 + CONTENT_SIZE)];
    uint8_t bytes[TARE_SIM_SIZE(1, 1, 256) + TARE_UPDATE_SIZE(0)];
} context;

static void send_image(tare_task *task) {
    context *c = (context *)task;
    tare_slice rest =
        tare_slice_after(tare_slice_of(c->image, sizeof c->image), (size_t)c->upload.offset);
    c->status = rest.size ? tare_update_write(c->update, &c->upload, &rest) : TARE_OK;
    c->status = c->status == TARE_OK ? tare_update_finish(c->update, &c->upload) : c->status;
}

static void run(bench_state *state) {
    context *c = state->context;
    tare_memory memory = c->memory;
    /* Without their magic the records are void, so the image is new again. */
    c->medium[0] = c->medium[4096] = 0;
    c->upload = (tare_upload){.task = &c->task};
    c->status = tare_update_start(tare_sim_loop(c->sim, 0), &c->config, &memory, &c->update);
    tare_task_wake(c->status == TARE_OK ? &c->task : NULL);
    tare_sim_run(c->sim, TARE_SECONDS(1));
}

static bool prepare(bench_state *state) {
    context *c = state->context;
    uint8_t *content = c->image + TARE_IMAGE_HEADER_SIZE;
    tare_image facts = {.version = 1, .size = CONTENT_SIZE};
    tare_writer header = tare_writer_of(c->image, TARE_IMAGE_SIGNED_SIZE);
    tare_signed_message message = {.bytes = {c->image, TARE_IMAGE_SIGNED_SIZE}};
    memcpy(content, state->input, CONTENT_SIZE);
    tare_ed25519_key_init(&c->key, state->input);
    memcpy(c->config.public_key, c->key.key.public_key.data, sizeof c->config.public_key);
    c->config.device = tare_ram_block_init(&c->ram, tare_span_of(c->medium, sizeof c->medium));
    c->memory = (tare_memory)TARE_MEMORY(c->bytes);
    if (tare_hash_compute(&tare_sha256, tare_slice_of(content, CONTENT_SIZE), facts.digest) ||
        tare_sim_start(&(tare_sim_config){.hosts = 1, .connections = 1, .window = 256}, &c->memory,
                       &c->sim)) {
        return false;
    }
    tare_image_write(&header, &facts);
    tare_task_init(&c->task, tare_loop_scheduler(tare_sim_loop(c->sim, 0)), send_image);
    bool good =
        tare_sign(&c->key.key, c->workspace, NULL, &message, c->image + header.size) == TARE_OK;
    for (int i = 0; good && i < 2; i++) {
        run(state);
        good = c->status == TARE_OK;
    }
    return good && memcmp(c->medium + sizeof c->medium - CONTENT_SIZE, content, CONTENT_SIZE) == 0;
}

static const bench_case cases[] = {
    {"update_install", prepare, run, CONTENT_SIZE, false, NULL, NULL}};

BENCH_GROUP(update, cases);
