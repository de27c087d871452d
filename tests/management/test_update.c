#include "testing.h"

#include <tare/encoding.h>
#include <tare/sim.h>
#include <tare/sim_device.h>
#include <tare/update.h>

#define BLOCK 4096
#define SLOT (4 * BLOCK)
#define CONTENT (2 * BLOCK + 1501)

typedef struct image {
    uint8_t bytes[TARE_IMAGE_HEADER_SIZE + SLOT + 1];
    tare_slice whole, content;
} image;

static tare_ed25519_key key;
static image images[4]; /* By major version. */
static tare_sim *sim;
static tare_sim_device *device;
static tare_update_config config;
static tare_update *update;
static tare_update_state state;
static tare_memory spare;

static void make_image(image *made, uint64_t major, uint32_t size, const char *product) {
    static uint64_t workspace[TARE_ED25519_SIGN_WORKSPACE_SIZE / 8];
    tare_image facts = {.version = TARE_IMAGE_VERSION(major, 0, 0), .size = size};
    tare_writer header = tare_writer_of(made->bytes, TARE_IMAGE_SIGNED_SIZE);
    snprintf(facts.product, sizeof facts.product, "%s", product);
    test_fill(&major, made->bytes + TARE_IMAGE_HEADER_SIZE, size);
    made->whole = tare_slice_of(made->bytes, TARE_IMAGE_HEADER_SIZE + size);
    made->content = tare_slice_after(made->whole, TARE_IMAGE_HEADER_SIZE);
    assert_ok(tare_hash_compute(&tare_sha256, made->content, facts.digest));
    tare_image_write(&header, &facts);
    assert_ok(tare_sign(&key.key, workspace, NULL,
                        &(tare_signed_message){.bytes = tare_written(&header)},
                        made->bytes + header.size));
}

static tare_status boot(void) {
    tare_memory memory = spare;
    tare_sim_cut_power(sim, 0);
    tare_sim_device_restart(device);
    assert_ok(tare_update_start(tare_sim_loop(sim, 0), &config, &memory, &update));
    tare_sim_run(sim, TARE_MILLISECONDS(10));
    return tare_update_describe(update, &state);
}

static void configure(tare_block *block) {
    config = (tare_update_config){.device = block,
                                  .product = "oven",
                                  .running_slot = TARE_SLOT_NEITHER,
                                  .buffer_size = 2048,
                                  .checkpoint_size = BLOCK};
    memcpy(config.public_key, key.key.public_key.data, sizeof config.public_key);
}

static void start(tare_sim_device_config chip) {
    static uint8_t bytes[TARE_SIM_SIZE(1, 1, 0) + TARE_SIM_DEVICE_SIZE(2 * (BLOCK + SLOT)) +
                         TARE_UPDATE_SIZE(2048)];
    spare = (tare_memory)TARE_MEMORY(bytes);
    chip.size = 2 * (BLOCK + SLOT);
    chip.kind = chip.kind ? chip.kind : TARE_SIM_NOR;
    assert_ok(tare_sim_start(&(tare_sim_config){.hosts = 1, .connections = 1}, &spare, &sim));
    assert_ok(tare_sim_device_start(tare_sim_loop(sim, 0), &chip, &spare, &device));
    configure(tare_sim_device_block(device));
    assert_ok(boot());
}

typedef struct sender {
    tare_task task;
    tare_upload upload;
    tare_slice rest;
    tare_status status;
    bool written, reverts;
} sender;

static void run_sender(tare_task *task) {
    sender *self = (sender *)task;
    self->status = self->written ? TARE_OK : tare_update_write(update, &self->upload, &self->rest);
    self->written = self->status == TARE_OK;
    if (self->written) {
        self->status =
            (self->reverts ? tare_update_revert : tare_update_finish)(update, &self->upload);
    }
}

static void begin(sender *self, tare_slice bytes, uint64_t offset) {
    *self = (sender){.upload = {.task = &self->task, .offset = offset},
                     .rest = tare_slice_after(bytes, (size_t)offset),
                     .reverts = !bytes.data};
    tare_task_init(&self->task, tare_loop_scheduler(tare_sim_loop(sim, 0)), run_sender);
    tare_task_wake(&self->task);
}

/* No bytes at all revert. */
static tare_status send(tare_slice bytes, uint64_t offset) {
    sender self;
    begin(&self, bytes, offset);
    tare_sim_run(sim, TARE_SECONDS(5));
    tare_update_leave(update, &self.upload);
    assert_ok(tare_update_describe(update, &state));
    return self.status;
}

/* The major version that is active, once its slot is seen to hold it. */
static unsigned active(void) {
    unsigned major = (unsigned)(state.active.version >> 32);
    assert_true(major < COUNT(images));
    if (major) {
        assert_slice(
            tare_slice_of(tare_sim_device_bytes(device).data + state.offset, state.active.size),
            images[major].content);
    }
    return major;
}

static uint32_t operations(void) {
    return tare_sim_device_count(device)->operations;
}

TEST(a_refused_header_costs_no_write) {
    static image other;
    start((tare_sim_device_config){0});
    assert_ok(send(images[2].whole, 0));
    assert_status(send(tare_slice_first(images[3].whole, 5000), 0), TARE_ERROR_TRUNCATED);
    uint32_t before = operations();
    assert_status(send(images[2].whole, 0), TARE_ERROR_OLD_IMAGE);
    assert_status(send(images[1].whole, 0), TARE_ERROR_OLD_IMAGE);
    make_image(&other, 9, 10, "oven2");
    assert_status(send(other.whole, 0), TARE_ERROR_TYPE);
    make_image(&other, 9, SLOT + 1, "oven");
    assert_status(send(other.whole, 0), TARE_ERROR_LIMIT);
    make_image(&other, 9, 10, "oven");
    for (size_t i = 0; i < TARE_IMAGE_HEADER_SIZE; i++) {
        other.bytes[i] ^= 2;
        assert_status(send(other.whole, 0), i < 8    ? TARE_ERROR_FOREIGN
                                            : i < 12 ? TARE_ERROR_NEWER
                                                     : TARE_ERROR_SIGNATURE);
        other.bytes[i] ^= 2;
    }
    assert_status(send(images[3].whole, 5001), TARE_ERROR_RANGE);
    assert_status(send(images[3].whole, 10), TARE_ERROR_RANGE);
    assert_int_equal(operations(), before);
    assert_int_equal(state.received, 5000);
    assert_ok(send(images[3].whole, 4000));
    assert_int_equal(active(), 3);
    make_image(&other, 9, SLOT, "oven");
    assert_ok(send(other.whole, 0));
}

TEST(content_that_was_not_signed_never_becomes_active) {
    start((tare_sim_device_config){0});
    assert_ok(send(images[1].whole, 0));
    assert_status(send(tare_slice_of(images[2].bytes, images[2].whole.size + 1), 0),
                  TARE_ERROR_OVERFLOW);
    assert_status(send(tare_slice_first(images[2].whole, 5000), 0), TARE_ERROR_TRUNCATED);
    assert_status(send(images[3].whole, 5000), TARE_ERROR_CHECKSUM);
    assert_int_equal(state.received, 0);
    /* The slot is read back, so a bit that the flash lost counts too. */
    assert_status(send(tare_slice_first(images[2].whole, 5000), 0), TARE_ERROR_TRUNCATED);
    tare_sim_device_bytes(device).data[2 * BLOCK + 7] ^= 1;
    assert_status(send(images[2].whole, 5000), TARE_ERROR_CHECKSUM);
    /* A key that was replaced no longer vouches for an upload that it began. */
    assert_status(send(tare_slice_first(images[2].whole, 5000), 0), TARE_ERROR_TRUNCATED);
    config.public_key[0] ^= 1;
    assert_ok(boot());
    assert_status(send(images[2].whole, state.received), TARE_ERROR_SIGNATURE);
    assert_ok(boot());
    assert_int_equal(active(), 1);
}

TEST(the_running_slot_is_spared_and_the_previous_image_can_come_back) {
    start((tare_sim_device_config){0});
    config.running_slot = 0;
    config.version = TARE_IMAGE_VERSION(1, 0, 0);
    assert_ok(boot());
    assert_status(send(images[1].whole, 0), TARE_ERROR_OLD_IMAGE);
    assert_ok(send(images[2].whole, 0));
    assert_true(state.needs_restart && state.slot == TARE_SLOT_B);
    assert_status(send(images[3].whole, 0), TARE_ERROR_LOCKED);
    assert_status(send(tare_text(NULL), 0), TARE_ERROR_NOT_FOUND);
    assert_ok(boot());
    assert_ok(send(images[3].whole, 0));
    assert_ok(boot());
    assert_ok(send(tare_text(NULL), 0));
    assert_ok(boot());
    assert_int_equal(active(), 2);
    assert_status(send(tare_text(NULL), 0), TARE_ERROR_NOT_FOUND);
}

TEST(a_later_upload_takes_over_at_any_time) {
    for (tare_time delay = 1; delay < TARE_MILLISECONDS(600); delay += delay / 2 + 1) {
        sender first;
        start((tare_sim_device_config){0});
        begin(&first, images[1].whole, 0);
        tare_sim_run(sim, delay);
        assert_ok(send(images[2].whole, 0));
        assert_true(first.status == TARE_ERROR_CANCELLED || first.status == TARE_OK);
        assert_int_equal(active(), 2);
    }
}

TEST(worn_flash_fails_and_keeps_the_old_image) {
    start((tare_sim_device_config){.endurance = 3});
    assert_ok(send(images[1].whole, 0));
    assert_status(send(images[2].whole, 0), TARE_ERROR_IO);
    assert_ok(boot());
    assert_int_equal(active(), 1);
}

/* Each cut is followed by a second, early in the next attempt, and by starts that do nothing, since
 * what the first left may read another way each time. */
static void cut_everywhere(tare_sim_device_config chip, unsigned from) {
    uint32_t cut = 0;
    for (bool done = false; !done; cut++) {
        chip.seed++;
        start(chip);
        for (unsigned major = 1; major <= from; major++) {
            assert_ok(send(images[major].whole, 0));
        }
        const image *next = &images[from + 1];
        tare_sim_device_fail_after(device, cut);
        done = send(next->whole, 0) == TARE_OK;
        for (uint32_t attempt = 0; attempt < 2; attempt++) {
            for (int i = 0; i < 4; i++) {
                assert_ok(boot());
                assert_in_range(active(), from + done, from + 1);
            }
            tare_sim_device_fail_after(device, attempt ? UINT32_MAX : (uint32_t)chip.seed % 9);
            if (active() == from) {
                tare_status status = send(next->whole, state.received);
                assert_true(status == TARE_OK || (status == TARE_AGAIN && !attempt));
            } else if (!attempt) {
                /* This goes for the old image's slot. */
                send(tare_slice_first(images[3].whole, 3000), 0);
            }
        }
        assert_int_equal(active(), from + 1);
        assert_int_equal(tare_sim_device_count(device)->overwrites, 0);
    }
    assert_true(cut > 15);
}

TEST(a_power_cut_at_any_operation_leaves_a_whole_image) {
    for (uint64_t round = 0; round < test_rounds(2, 400); round++) {
        for (unsigned from = 0; from < 2; from++) {
            cut_everywhere(
                (tare_sim_device_config){.seed = round * 1000, .unit = round % 2 ? 256 : 1}, from);
        }
        cut_everywhere((tare_sim_device_config){.seed = round * 1000, .kind = TARE_SIM_SD},
                       round % 2);
    }
}

/* The write that makes an image active is the last but one operation. */
TEST(a_record_that_reads_either_way_does_no_harm) {
    static image small[3];
    unsigned wavering = 0;
    for (unsigned i = 0; i < COUNT(small); i++) {
        small[i] = images[i + 1];
        make_image(&images[i + 1], i + 1, 100, "oven");
    }
    for (uint64_t seed = 0; seed < test_rounds(300, 20000); seed++) {
        start((tare_sim_device_config){.seed = seed});
        assert_ok(send(images[1].whole, 0));
        tare_sim_device_fail_after(device, operations() - 2);
        assert_status(send(images[2].whole, 0), TARE_AGAIN);
        unsigned seen = 0;
        for (int i = 0; i < 8; i++) {
            assert_ok(boot());
            seen |= 1U << active();
        }
        wavering += seen == 6;
        for (uint32_t cut = 0; seen == 6 && cut < 9; cut++) {
            tare_sim_device_fail_after(device, (uint32_t)(seed + cut) % 9);
            send(images[state.received ? 2 : 3].whole, state.received);
            for (int i = 0; i < 8; i++) {
                assert_ok(boot());
                assert_int_not_equal(active(), 0);
            }
        }
    }
    assert_true(wavering > 10);
    memcpy(images + 1, small, sizeof small);
}

TEST(a_newer_or_resized_device_is_left_alone) {
    tare_block_part part;
    start((tare_sim_device_config){0});
    assert_ok(send(images[1].whole, 0));
    uint32_t before = operations();
    config.device = tare_block_part_init(&part, config.device, 0, 2 * SLOT);
    assert_status(boot(), TARE_ERROR_FOREIGN);
    config.device = tare_sim_device_block(device);
    tare_writer label = tare_writer_of(tare_sim_device_bytes(device).data, 16);
    tare_write_text(&label, "TareSlot");
    tare_write_le(&label, 2, 4);
    tare_write_le(&label, tare_crc32(0, tare_written(&label)), 4);
    assert_status(boot(), TARE_ERROR_NEWER);
    sender self;
    begin(&self, images[2].whole, 0);
    tare_sim_run(sim, TARE_SECONDS(1));
    assert_status(self.status, TARE_ERROR_NEWER);
    assert_int_equal(operations(), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_header_costs_no_write),
        cmocka_unit_test(content_that_was_not_signed_never_becomes_active),
        cmocka_unit_test(the_running_slot_is_spared_and_the_previous_image_can_come_back),
        cmocka_unit_test(a_later_upload_takes_over_at_any_time),
        cmocka_unit_test(worn_flash_fails_and_keeps_the_old_image),
        cmocka_unit_test(a_power_cut_at_any_operation_leaves_a_whole_image),
        cmocka_unit_test(a_newer_or_resized_device_is_left_alone),
        cmocka_unit_test(a_record_that_reads_either_way_does_no_harm),
    };
    tare_ed25519_key_init(&key, (const uint8_t *)"0123456789abcdef0123456789abcdef");
    for (unsigned major = 1; major < COUNT(images); major++) {
        make_image(&images[major], major, CONTENT, "oven");
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
