/* Stores that version 1 of the format wrote must open for good, so the samples in version_1/ are
 * never replaced. Each is a raw deflate stream. `test_version_1 FOLDER` writes such a set. */
#include "storage_rig.h"
#include <tare/deflate.h>
#include <tare/documents.h>
#include <tare/posix.h>
#include <tare/posix_storage.h>
#include <tare/queue.h>
#include <tare/stored_files.h>
#include <unistd.h>

#define FLASH_SIZE 32768
#define DISK_SIZE 131072
#define MESSAGES 400
#define FILE_SIZE 2500

static storage_rig rig;
static tare_waiter *const waiter = &rig.waiter;
static tare_posix_disk *disk;
static char disk_path[32];
static uint8_t image[DISK_SIZE + 4096], packed[sizeof image];

#define CALL(call)                                                          \
    while ((status = (call)) == TARE_AGAIN) {                               \
        disk ? tare_loop_poll(rig.loop, TARE_NEVER) : (void)rig_wait(&rig); \
    }
#define EXPECT(call, expected)           \
    do {                                 \
        tare_status status;              \
        CALL(call)                       \
        assert_status(status, expected); \
    } while (0)
#define MUST(call) EXPECT(call, TARE_OK)

static size_t read_file(const char *path, uint8_t bytes[sizeof image]) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof image, file);
    fclose(file);
    return size;
}

static void write_file(const char *path, tare_slice bytes) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    assert_int_equal(fclose(file), 0);
}

static void do_nothing(tare_task *task) {
    (void)task;
}

/* A device with the first `size` bytes of `image`, or a blank one. */
static void open_device(bool in_file, size_t size) {
    rig_start(&rig, (tare_sim_device_config){.kind = TARE_SIM_NOR, .size = FLASH_SIZE});
    if (!in_file) {
        memcpy(tare_sim_device_bytes(rig.device).data, image, size);
        return;
    }
    close(mkstemp(strcpy(disk_path, "/tmp/tare-sample-XXXXXX")));
    write_file(disk_path, tare_slice_of(image, size));
    tare_sockets_config port = {.sockets = 1, .buffers = 2, .buffer_size = 256};
    tare_posix_disk_config config = {.path = disk_path, .size = DISK_SIZE};
    assert_ok(tare_posix_start(&port, &rig.memory, &rig.loop));
    assert_ok(tare_posix_disk_open(rig.loop, &config, &rig.memory, &disk));
    tare_task_init(&rig.task, tare_loop_scheduler(rig.loop), do_nothing);
    rig.block = tare_posix_disk_block(disk);
}

/* Leaves the content in `image`. */
static tare_slice close_device(void) {
    size_t size = FLASH_SIZE;
    memcpy(image, tare_sim_device_bytes(rig.device).data, size);
    if (disk) {
        tare_posix_disk_close(disk);
        tare_sockets_stop(rig.loop);
        size = read_file(disk_path, image);
        unlink(disk_path);
        disk = NULL;
    }
    rig_end(&rig);
    return tare_slice_of(image, size);
}

static tare_slice text_of(uint32_t number, size_t size) {
    static uint8_t bytes[FILE_SIZE];
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (uint8_t)(i < 2 ? number >> 8 * i : 'a' + i % 23);
    }
    return tare_slice_of(bytes, size);
}

static tare_kv *start_keys(tare_stored_files **files) {
    tare_kv *kv;
    assert_ok(
        tare_kv_start(rig.loop, &(tare_kv_config){.wal.device = rig.block}, &rig.memory, &kv));
    assert_ok(tare_stored_files_start(rig.loop, &(tare_stored_files_config){.kv = kv}, &rig.memory,
                                      files));
    return kv;
}

#define DOCUMENT TARE_TEXT("{\"site\": {\"city\": \"Leeds\"}}")

/* Two lives, and enough changes for the ring to wrap. */
static void write_keys(void) {
    for (uint32_t life = 0; life < 2; life++) {
        tare_stored_files *files;
        tare_kv *kv = start_keys(&files);
        tare_file file = {0};
        if (life == 0) {
            tare_files *seam = tare_stored_files_seam(files);
            MUST(tare_document_put(kv, TARE_TEXT("users/ada"), DOCUMENT, waiter));
            MUST(tare_files_make_folder(&file, seam, TARE_TEXT("notes"), &rig.task));
            MUST(tare_file_create(&file, seam, TARE_TEXT("notes/a.txt"), &rig.task));
            for (size_t size; file.size < FILE_SIZE;) {
                tare_slice rest = tare_slice_after(text_of(1, FILE_SIZE), (size_t)file.size);
                MUST(tare_file_write(&file, file.size, rest, &size));
            }
            file.modified = 1700000000;
            MUST(tare_file_commit(&file, TARE_TEXT("notes/a.txt")));
            tare_file_close(&file);
        }
        for (uint32_t i = 0; i <= (life ? 2 : 300); i++) {
            MUST(tare_kv_put(kv, TARE_TEXT("churn"), text_of(i, 500), waiter));
        }
        MUST(life ? tare_kv_delete(kv, TARE_TEXT("gone"), waiter)
                  : tare_kv_put(kv, TARE_TEXT("gone"), TARE_TEXT("soon"), waiter));
        tare_stored_files_stop(files);
        MUST(tare_kv_stop(kv, waiter));
    }
}

static void check_keys(void) {
    tare_stored_files *files;
    tare_kv *kv = start_keys(&files);
    tare_slice key, value;
    MUST(tare_kv_get(kv, TARE_TEXT("churn"), &value, waiter));
    assert_slice(value, text_of(2, 500));
    EXPECT(tare_kv_get(kv, TARE_TEXT("gone"), &value, waiter), TARE_ERROR_NOT_FOUND);
    assert_int_equal(tare_kv_count(kv)->keys.used, 7);
    tare_document_query query = {TARE_TEXT("users/"), TARE_TEXT("site.city"),
                                 TARE_TEXT("\"Leeds\""), 0};
    MUST(tare_document_find(kv, &query, &key, &value, waiter));
    assert_text(key, "users/ada");
    assert_slice(value, DOCUMENT);
    tare_file file = {0};
    uint8_t bytes[FILE_SIZE];
    MUST(tare_file_open(&file, tare_stored_files_seam(files), TARE_TEXT("notes/a.txt"), &rig.task));
    assert_int_equal(file.size, FILE_SIZE);
    assert_int_equal(file.modified, 1700000000);
    for (size_t done = 0, size; done < FILE_SIZE; done += size) {
        MUST(tare_file_read(&file, done, tare_span_of(bytes + done, FILE_SIZE - done), &size));
    }
    assert_slice(tare_slice_of(bytes, FILE_SIZE), text_of(1, FILE_SIZE));
    tare_file_close(&file);
    MUST(tare_kv_put(kv, TARE_TEXT("new"), TARE_TEXT("value"), waiter));
    tare_stored_files_stop(files);
    MUST(tare_kv_stop(kv, waiter));
}

static tare_queue *start_queue(void) {
    tare_queue *queue;
    tare_queue_config config = {{.device = rig.block}, 2, false};
    assert_ok(tare_queue_start(rig.loop, &config, &rig.memory, &queue));
    return queue;
}

/* Reads messages `from` to `to`, which is not included. */
static tare_wal_cursor consume(tare_queue *queue, uint32_t consumer, uint32_t from, uint32_t to) {
    tare_wal_cursor cursor;
    tare_slice message;
    MUST(tare_queue_rewind(queue, consumer, &cursor, waiter));
    for (uint32_t i = from; i < to; i++) {
        MUST(tare_queue_read(queue, &cursor, &message, waiter));
        assert_slice(message, text_of(i, 2 + i % 70));
    }
    return cursor;
}

static void write_queue(void) {
    tare_queue *queue = start_queue();
    for (uint32_t i = 0; i < MESSAGES; i++) {
        MUST(tare_queue_push(queue, text_of(i, 2 + i % 70), tare_text(NULL), waiter));
    }
    MUST(tare_wal_stop(tare_queue_wal(queue), waiter));
    queue = start_queue();
    for (uint32_t i = 0; i < 2; i++) {
        assert_ok(tare_queue_acknowledge(queue, i, consume(queue, i, 0, 100 + 150 * i).position));
    }
    MUST(tare_wal_stop(tare_queue_wal(queue), waiter));
}

static void check_queue(void) {
    tare_queue *queue = start_queue();
    for (uint32_t i = 0; i < 2; i++) {
        tare_wal_cursor cursor = consume(queue, i, 100 + 150 * i, MESSAGES);
        tare_slice message;
        EXPECT(tare_queue_read(queue, &cursor, &message, waiter), TARE_END);
    }
    MUST(tare_queue_push(queue, TARE_TEXT("new"), tare_text(NULL), waiter));
    MUST(tare_wal_stop(tare_queue_wal(queue), waiter));
}

static const struct {
    const char *name;
    bool in_file;
    void (*write)(void), (*check)(void);
} samples[] = {{"keys_in_file", true, write_keys, check_keys},
               {"keys_on_flash", false, write_keys, check_keys},
               {"queue_in_file", true, write_queue, check_queue},
               {"queue_on_flash", false, write_queue, check_queue}};

static const char *path_of(const char *folder, size_t sample) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s.deflate", folder, samples[sample].name);
    return path;
}

static void write_samples(const char *folder) {
    for (size_t i = 0; i < COUNT(samples); i++) {
        static uint8_t memory[TARE_DEFLATER_SIZE(15)];
        open_device(samples[i].in_file, 0);
        samples[i].write();
        tare_slice content = close_device();
        tare_deflater deflater;
        tare_writer output = tare_writer_of(packed, sizeof packed);
        tare_deflater_init(&deflater, memory, 15);
        tare_deflate(&deflater, &content, &output);
        tare_deflate_flush(&deflater, true, &output);
        write_file(path_of(folder, i), tare_written(&output));
    }
}

TEST(the_samples_open_whole_and_take_changes) {
    static const char folder[] = TEST_SAMPLES "/store/version_1";
    for (size_t i = 0; i < COUNT(samples); i++) {
        static uint8_t window[TARE_DEFLATE_WINDOW];
        tare_inflater inflater;
        tare_slice input = {packed, read_file(path_of(folder, i), packed)}, piece;
        tare_writer content = tare_writer_of(image, sizeof image);
        tare_inflater_init(&inflater, tare_span_of(window, sizeof window));
        while (tare_inflate(&inflater, &input, &piece) == TARE_OK) {
            tare_write_bytes(&content, piece);
        }
        assert_int_equal(content.size, samples[i].in_file ? sizeof image : FLASH_SIZE);
        open_device(samples[i].in_file, content.size);
        samples[i].check();
        close_device();
    }
}

int main(int count, char **words) {
    if (count == 2) {
        write_samples(words[1]);
        return 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_samples_open_whole_and_take_changes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
