/* Firmware update on simulated NOR flash, with the power cut half-way. A device has its own driver
 * in that place, holds only the public key, and gets the bytes from `tare_update_serve`. */
#include <stdio.h>
#include <string.h>
#include <tare/sim.h>
#include <tare/sim_device.h>
#include <tare/update.h>

#define FLASH_SIZE (1024 * 1024)
#define CONTENT_SIZE 300000

static uint8_t image[TARE_IMAGE_HEADER_SIZE + CONTENT_SIZE];
static tare_update *update;
static tare_upload upload;
static tare_status outcome = TARE_AGAIN;

/* What `tare firmware sign` does. */
static tare_status sign(const tare_signing_key *key) {
    static uint64_t workspace[TARE_ED25519_SIGN_WORKSPACE_SIZE / 8];
    tare_image facts = {.version = TARE_IMAGE_VERSION(1, 1, 0), .size = CONTENT_SIZE};
    tare_writer header = tare_writer_of(image, TARE_IMAGE_SIGNED_SIZE);
    tare_slice content = tare_slice_of(image + TARE_IMAGE_HEADER_SIZE, CONTENT_SIZE);
    tare_status status = tare_hash_compute(&tare_sha256, content, facts.digest);
    tare_image_write(&header, &facts);
    tare_signed_message message = {.bytes = tare_written(&header)};
    return status ? status : tare_sign(key, workspace, NULL, &message, image + header.size);
}

static void send(tare_task *task) {
    (void)task;
    tare_slice rest = tare_slice_after(tare_slice_of(image, sizeof image), (size_t)upload.offset);
    outcome = rest.size ? tare_update_write(update, &upload, &rest) : TARE_OK;
    outcome = outcome == TARE_OK ? tare_update_finish(update, &upload) : outcome;
}

static tare_status report(tare_update_state *state) {
    tare_status status = tare_update_describe(update, state);
    if (status == TARE_OK) {
        printf("slot %c is active; %lu bytes of the next image are there\n",
               state->slot == TARE_SLOT_A ? 'A' : 'B', (unsigned long)state->received);
    }
    return status;
}

static tare_status boot_and_send(tare_sim *sim, const tare_update_config *config,
                                 tare_memory memory) {
    static tare_task sender;
    tare_update_state state;
    tare_status status = tare_update_start(tare_sim_loop(sim, 0), config, &memory, &update);
    tare_sim_run(sim, TARE_MILLISECONDS(1));
    if (status || (status = report(&state))) {
        return status;
    }
    upload = (tare_upload){.task = &sender, .offset = state.received};
    tare_task_init(&sender, tare_loop_scheduler(tare_sim_loop(sim, 0)), send);
    tare_task_wake(&sender);
    tare_sim_run(sim, TARE_SECONDS(60));
    return outcome == TARE_OK ? report(&state) : outcome;
}

int main(void) {
    static uint8_t
        bytes[TARE_SIM_SIZE(0, 0, 0) + TARE_SIM_DEVICE_SIZE(FLASH_SIZE) + TARE_UPDATE_SIZE(0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_sim_device_config chip = {.kind = TARE_SIM_NOR, .size = FLASH_SIZE};
    tare_update_config config = {.version = TARE_IMAGE_VERSION(1, 0, 0)};
    tare_ed25519_key key;
    tare_sim *sim = NULL;
    tare_sim_device *flash = NULL;
    tare_status status;
    tare_ed25519_key_init(&key, (const uint8_t *)"a seed for this example, no more");
    memcpy(config.public_key, key.key.public_key.data, sizeof config.public_key);
    if (!(status = sign(&key.key)) && !(status = tare_sim_start(NULL, &memory, &sim)) &&
        !(status = tare_sim_device_start(tare_sim_loop(sim, 0), &chip, &memory, &flash))) {
        config.device = tare_sim_device_block(flash);
        tare_sim_device_fail_after(flash, 200);
        status = boot_and_send(sim, &config, memory);
    }
    if (status == TARE_AGAIN) {
        puts("the power fails");
        tare_sim_cut_power(sim, 0);
        tare_sim_device_restart(flash);
        status = boot_and_send(sim, &config, memory);
    }
    return status ? fprintf(stderr, "update: %s\n", tare_status_text(status)), 1 : 0;
}
