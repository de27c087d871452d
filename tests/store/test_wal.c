#include "sim_client.h"
#include "storage_rig.h"
#include <tare/http.h>
#include <tare/queue.h>

static const tare_sim_device_config devices[] = {
    {.seed = 1, .kind = TARE_SIM_NOR, .size = 32768},
    {.seed = 2, .kind = TARE_SIM_NOR, .size = 65536, .unit = 32, .erase_size = 8192},
    {.seed = 3, .kind = TARE_SIM_SD, .size = 131072},
};

static storage_rig rig;

static tare_wal *start(tare_wal_config config) {
    tare_wal *wal;
    config.device = rig.block;
    rig_restart(&rig);
    assert_ok(tare_wal_start(rig.loop, &config, &rig.memory, &wal));
    return wal;
}

static tare_wal *start_ready(void) {
    tare_wal *wal = start((tare_wal_config){0});
    RIG_OK(&rig, tare_wal_ready(wal, &rig.waiter));
    return wal;
}

static tare_slice numbered(uint32_t number) {
    static uint32_t words[64];
    for (size_t i = 0; i < COUNT(words); i++) {
        words[i] = number;
    }
    return tare_slice_of(words, 4 + number * 37 % 200);
}

static void append(tare_wal *wal, uint32_t from, uint32_t to, uint32_t group) {
    for (uint32_t i = from; i < to; i++) {
        RIG_OK(&rig, tare_wal_append(wal, numbered(i), &rig.waiter));
        if (i % group == 0) {
            RIG_SYNC(&rig, wal);
        }
    }
}

/* Reads records that count up from `*next`, and returns what stopped it. */
static tare_status read_on(tare_wal *wal, tare_wal_cursor *cursor, uint32_t *next) {
    for (;; ++*next) {
        tare_status status;
        tare_slice record;
        RIG_CALL(&rig, status, tare_wal_read(wal, cursor, &record, &rig.waiter));
        if (status != TARE_OK) {
            return status;
        }
        assert_slice(record, numbered(*next));
    }
}

static uint32_t operations(void) {
    return tare_sim_device_count(rig.device)->operations;
}

TEST(accepted_is_not_yet_durable_and_records_share_a_flush) {
    rig_start(&rig, devices[2]);
    tare_wal *wal = start((tare_wal_config){.write_size = 8192, .delay_ms = 50});
    RIG_OK(&rig, tare_wal_ready(wal, &rig.waiter));
    uint32_t flushes = tare_wal_count(wal)->flushes, next = 0;
    tare_wal_cursor cursor = {0};
    for (uint32_t i = 0; i < 40; i++) {
        assert_ok(tare_wal_append(wal, numbered(i), NULL));
        tare_sim_run(rig.sim, 1000);
    }
    assert_status(read_on(wal, &cursor, &next), TARE_END);
    assert_int_equal(next, 0);
    assert_true(rig_wait(&rig));
    assert_ok(tare_wal_sync(wal, tare_wal_accepted(wal), NULL));
    assert_int_equal(tare_wal_count(wal)->flushes, flushes + 1);
    assert_status(read_on(wal, &cursor, &next), TARE_END);
    assert_int_equal(next, 40);
    rig_end(&rig);
}

/* Where the mark of a clean stop begins, or zero. */
static size_t closing_mark(tare_span bytes) {
    for (size_t at = 0; at + 4 <= bytes.size; at++) {
        if (memcmp(bytes.data + at, "\xa4\x0c\0\0", 4) == 0) {
            return at;
        }
    }
    return 0;
}

/* Whichever byte is hit, every record is still read or the damage is reported. Only a run over both
 * the last seal and the closing mark passes for a cut, and that costs the last commit alone. */
TEST(damage_is_not_taken_for_the_end) {
    for (size_t kind = 0; kind < COUNT(devices); kind++) {
        rig_start(&rig, devices[kind]);
        tare_wal *wal = start((tare_wal_config){0});
        uint32_t total = kind ? 150 : 80, reported = 0;
        append(wal, 0, total, 9);
        RIG_OK(&rig, tare_wal_stop(wal, &rig.waiter));
        size_t first = tare_wal_count(wal)->segment_size, stride = test_rounds(61, 1);
        tare_span bytes = tare_sim_device_bytes(rig.device);
        size_t closed = devices[kind].kind == TARE_SIM_NOR ? closing_mark(bytes) : 0;
        uint32_t before_last_commit = (total - 1) / 9 * 9 + 1;
        for (size_t at = first, step = 0; at < first * 4; at += step) {
            step = at + 128 > closed && at < closed + 32 ? 1 : at % first < 160 ? 3 : stride;
            /* One bit, or a run of zeros or of ones. */
            uint8_t saved[24];
            memcpy(saved, bytes.data + at, sizeof saved);
            memset(bytes.data + at, at % 4 == 1 ? 0 : 0xff, at % 2 ? sizeof saved : 0);
            bytes.data[at] ^= (uint8_t)(at % 2 ? 0 : 1 << at / 2 % 8);
            uint32_t next = 0;
            tare_status status = read_on(start((tare_wal_config){.mode = TARE_WAL_READ_ONLY}),
                                         &(tare_wal_cursor){0}, &next);
            bool as_cut =
                at % 2 && at < closed && at + sizeof saved > closed && next == before_last_commit;
            if (status != TARE_ERROR_CORRUPT &&
                (status != TARE_END || (next != total && !as_cut))) {
                fail_msg("device %zu, byte %zu: %s after %u", kind, at, tare_status_text(status),
                         next);
            }
            reported += status == TARE_ERROR_CORRUPT;
            memcpy(bytes.data + at, saved, sizeof saved);
        }
        assert_true(reported > 100);
        rig_end(&rig);
    }
}

TEST(a_reader_goes_on_after_a_damaged_segment) {
    rig_start(&rig, devices[0]);
    tare_wal *wal = start((tare_wal_config){0});
    append(wal, 0, 100, 99);
    tare_sim_device_bytes(rig.device).data[4096 + 1000] ^= 1;
    tare_wal_cursor cursor = {0};
    tare_slice record;
    uint32_t next = 0;
    assert_status(read_on(wal, &cursor, &next), TARE_ERROR_CORRUPT);
    RIG_OK(&rig, tare_wal_read(wal, &cursor, &record, &rig.waiter));
    memcpy(&next, record.data, 4);
    assert_in_range(next++, 20, 50);
    assert_status(read_on(wal, &cursor, &next), TARE_END);
    assert_int_equal(next, 100);
    rig_end(&rig);
}

/* Two cuts can leave one life's first sector before another's second, each of them valid. */
TEST(a_commit_covers_only_the_records_of_its_own_life) {
    static uint8_t before[131072], first_sector[512];
    rig_start(&rig, devices[2]);
    start_ready();
    uint8_t *bytes = tare_sim_device_bytes(rig.device).data;
    size_t end = (size_t)tare_wal_accepted(start_ready());
    memcpy(before, bytes, sizeof before);
    for (uint8_t life = 0; life < 2; life++) {
        memcpy(first_sector, bytes + end, sizeof first_sector);
        memcpy(bytes, before, sizeof before);
        tare_wal *wal = start((tare_wal_config){0});
        for (int i = 0; i < 2; i++) {
            RIG_OK(&rig,
                   tare_wal_append(wal, tare_slice_of((uint8_t[504]){life}, 504), &rig.waiter));
        }
        RIG_SYNC(&rig, wal);
    }
    memcpy(bytes + end, first_sector, sizeof first_sector);
    assert_int_equal(tare_wal_accepted(start_ready()), end);
    rig_end(&rig);
}

static void expect_refusal(tare_wal_config config, tare_status expected) {
    tare_span bytes = tare_sim_device_bytes(rig.device);
    void *before = memcpy(malloc(bytes.size), bytes.data, bytes.size);
    tare_wal *wal = start(config);
    RIG_EXPECT(&rig, tare_wal_append(wal, numbered(0), &rig.waiter), expected);
    RIG_EXPECT(&rig, tare_wal_stop(wal, &rig.waiter), expected);
    assert_memory_equal(before, bytes.data, bytes.size);
    free(before);
}

TEST(foreign_and_newer_data_is_refused_untouched) {
    for (size_t kind = 0; kind < COUNT(devices); kind++) {
        rig_start(&rig, devices[kind]);
        uint8_t *bytes = tare_sim_device_bytes(rig.device).data;
        bytes[510] = 0x55; /* All that an empty partition table has. */
        expect_refusal((tare_wal_config){0}, TARE_ERROR_FOREIGN);
        tare_wal *wal = start((tare_wal_config){.mode = TARE_WAL_WIPE});
        append(wal, 0, 10, 1);
        size_t header = tare_wal_count(wal)->segment_size;
        expect_refusal((tare_wal_config){.record_limit = 100}, TARE_ERROR_LIMIT);
        tare_queue *queue;
        rig_restart(&rig);
        assert_ok(tare_queue_start(rig.loop, &(tare_queue_config){.wal.device = rig.block},
                                   &rig.memory, &queue));
        RIG_EXPECT(&rig, tare_wal_ready(tare_queue_wal(queue), &rig.waiter), TARE_ERROR_FOREIGN);
        memcpy(bytes + header + 4, "\x02\x00\xfd\xff", 4);
        expect_refusal((tare_wal_config){0}, TARE_ERROR_NEWER);
        RIG_OK(&rig, tare_wal_stop(wal = start((tare_wal_config){0}), &rig.waiter));
        wal = start((tare_wal_config){.mode = TARE_WAL_WIPE});
        append(wal, 7, 8, 1);
        uint32_t next = 7;
        assert_status(read_on(start((tare_wal_config){0}), &(tare_wal_cursor){0}, &next), TARE_END);
        assert_int_equal(next, 8);
        rig_end(&rig);
    }
}

TEST(a_full_log_keeps_everything_and_wear_is_even_until_the_flash_fails) {
    tare_sim_device_config device = devices[0];
    device.endurance = 20;
    rig_start(&rig, device);
    tare_wal *wal = start((tare_wal_config){0});
    tare_wal_cursor cursor = {0};
    uint32_t written = 0, read = 0, durable = 0;
    tare_status status;
    do {
        RIG_CALL(&rig, status, tare_wal_append(wal, numbered(written), &rig.waiter));
        written += status == TARE_OK;
        if (status == TARE_ERROR_FULL) {
            RIG_SYNC(&rig, wal);
            assert_status(read_on(wal, &cursor, &read), TARE_END);
            assert_int_equal(durable = read, written);
            status = tare_wal_checkpoint(wal, cursor.position, (uint8_t[TARE_WAL_STATE_SIZE]){42});
        }
    } while (status == TARE_OK);
    assert_status(status, TARE_ERROR_IO);
    assert_int_equal(tare_sim_device_count(rig.device)->least_wear, 20);
    wal = start((tare_wal_config){0});
    assert_status(read_on(wal, &(tare_wal_cursor){0}, &durable), TARE_END);
    assert_int_equal(durable, written);
    assert_int_equal(tare_wal_state(wal)[0], 42);
    rig_end(&rig);
}

/* A sensor that wakes, logs one reading and sleeps. */
TEST(a_clean_stop_costs_no_erase_and_reading_writes_nothing) {
    rig_start(&rig, devices[0]);
    for (uint32_t i = 0; i < 40; i++) {
        tare_wal *wal = start((tare_wal_config){0});
        append(wal, i, i + 1, 99);
        RIG_OK(&rig, tare_wal_stop(wal, &rig.waiter));
    }
    assert_int_equal(tare_sim_device_count(rig.device)->most_wear, 1);
    uint32_t before = operations(), next = 0;
    tare_wal *wal = start((tare_wal_config){0});
    assert_status(read_on(wal, &(tare_wal_cursor){0}, &next), TARE_END);
    RIG_OK(&rig, tare_wal_stop(wal, &rig.waiter));
    assert_int_equal(next, 40);
    assert_int_equal(operations(), before + 1);
    rig_end(&rig);
}

TEST(a_queue_may_drop_its_oldest_and_says_so) {
    rig_start(&rig, devices[0]);
    tare_queue *queue;
    tare_wal_cursor cursor;
    tare_slice message;
    assert_ok(tare_queue_start(rig.loop, &(tare_queue_config){{.device = rig.block}, 1, true},
                               &rig.memory, &queue));
    RIG_OK(&rig, tare_queue_rewind(queue, 0, &cursor, &rig.waiter));
    for (uint32_t i = 0; i < 500; i++) {
        RIG_OK(&rig, tare_queue_push(queue, numbered(i), tare_text(NULL), &rig.waiter));
    }
    RIG_SYNC(&rig, tare_queue_wal(queue));
    assert_true(tare_queue_drops(queue) > 5);
    assert_status(tare_queue_read(queue, &cursor, &message, NULL), TARE_ERROR_OVERFLOW);
    RIG_OK(&rig, tare_queue_read(queue, &cursor, &message, &rig.waiter));
    uint32_t next;
    memcpy(&next, message.data, 4);
    assert_in_range(next++, 280, 350);
    assert_status(read_on(tare_queue_wal(queue), &cursor, &next), TARE_END);
    assert_int_equal(next, 500);
    rig_end(&rig);
}

/* The log fills with checkpoints, which lie between the last message and the head. */
TEST(a_backlog_that_is_acknowledged_one_by_one_leaves_the_queue_empty) {
    for (size_t round = 0; round < 2 * COUNT(devices); round++) {
        rig_start(&rig, devices[round / 2]);
        tare_queue_config config = {{.device = rig.block}, 2, round % 2};
        tare_queue *queue;
        tare_wal_cursor cursors[2];
        tare_slice message;
        assert_ok(tare_queue_start(rig.loop, &config, &rig.memory, &queue));
        for (uint32_t i = 0; i < 300; i++) {
            RIG_OK(&rig,
                   tare_queue_push(queue, tare_slice_of(&i, 4), tare_text(NULL), &rig.waiter));
        }
        RIG_SYNC(&rig, tare_queue_wal(queue));
        for (uint32_t i = 0; i < 600; i++) {
            if (i < 2) {
                RIG_OK(&rig, tare_queue_rewind(queue, i, &cursors[i], &rig.waiter));
            }
            RIG_OK(&rig, tare_queue_read(queue, &cursors[i % 2], &message, &rig.waiter));
            assert_slice(message, tare_slice_of(&(uint32_t){i / 2}, 4));
            assert_ok(tare_queue_acknowledge(queue, i % 2, cursors[i % 2].position));
            tare_sim_run(rig.sim, i < 599 ? TARE_SECONDS(3) : 0);
        }
        if (round % 2) {
            RIG_OK(&rig, tare_wal_stop(tare_queue_wal(queue), &rig.waiter));
            rig_restart(&rig);
            assert_ok(tare_queue_start(rig.loop, &config, &rig.memory, &queue));
            RIG_OK(&rig, tare_queue_rewind(queue, 1, &cursors[1], &rig.waiter));
        }
        RIG_SYNC(&rig, tare_queue_wal(queue));
        RIG_OK(&rig, tare_queue_push(queue, numbered(7), tare_text(NULL), &rig.waiter));
        RIG_SYNC(&rig, tare_queue_wal(queue));
        RIG_OK(&rig, tare_queue_read(queue, &cursors[1], &message, &rig.waiter));
        assert_slice(message, numbered(7));
        assert_int_equal(tare_queue_drops(queue), 0);
        rig_end(&rig);
    }
}

TEST(the_simulated_card_has_the_measured_times) {
    static const uint32_t sizes[] = {512, 4096, 32768}, times[] = {4600, 9100, 31000};
    static uint8_t data[32768];
    rig_start(&rig, devices[2]);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        tare_block_request write = {.operation = TARE_BLOCK_WRITE, .data = data, .size = sizes[i]};
        tare_block_request flush = {.operation = TARE_BLOCK_FLUSH, .task = &rig.task};
        tare_time start_time = tare_task_now(&rig.task);
        tare_block_submit(rig.block, &write);
        tare_block_submit(rig.block, &flush);
        RIG_OK(&rig, flush.status);
        assert_in_range(tare_task_now(&rig.task) - start_time, times[i] - 5, times[i] + 5);
    }
    rig_end(&rig);
}

typedef struct producer {
    tare_task task;
    tare_waiter waiter;
    tare_wal *wal;
    size_t bytes;
} producer;

#define PRODUCED (3U << 20)

static void produce(tare_task *task) {
    static const uint8_t record[64];
    producer *self = TARE_CONTAINER(task, producer, task);
    while (self->bytes < PRODUCED && !tare_task_yields(task) &&
           tare_wal_append(self->wal, tare_slice_of(record, sizeof record), &self->waiter) ==
               TARE_OK) {
        self->bytes += sizeof record;
    }
}

static tare_status hello(const tare_http_event *event, void *user) {
    return event->type == TARE_HTTP_REQUEST
               ? tare_http_reply(event->exchange, 200, "text/plain", tare_text(user))
               : TARE_OK;
}

/* The time is the simulator's, so the figure is exact. */
TEST(a_card_takes_a_megabyte_a_second_while_http_is_answered_during_stalls) {
    rig_start(&rig, (tare_sim_device_config){
                        .seed = 5, .kind = TARE_SIM_SD, .size = 8U << 20, .stalls = 20});
    producer source = {.wal = start((tare_wal_config){.write_size = 32768}),
                       .waiter.task = &source.task};
    tare_http_route route = {"GET", "/", hello, "hello"};
    tare_http_server *server;
    static sim_client client;
    world place = {rig.sim, rig.loop, tare_sim_loop(rig.sim, 1), {0}};
    assert_ok(tare_http_start(rig.loop, &(tare_http_config){.routes = &route, .route_count = 1},
                              &rig.memory, &server));
    assert_ok(tare_http_listen(server, "http://10.0.0.1:80", NULL));
    client_open(&client, &place, 80, NULL);
    RIG_OK(&rig, tare_wal_ready(source.wal, &rig.waiter));
    tare_task_init(&source.task, tare_loop_scheduler(rig.loop), produce);
    tare_task_wake(&source.task);
    tare_time start_time = tare_task_now(&rig.task);
    const tare_sim_device_counters *card = tare_sim_device_count(rig.device);
    uint32_t answered = 0;
    while (source.bytes < PRODUCED) {
        tare_sim_run(rig.sim, 1000);
        if (card->stalling) {
            assert_non_null(
                strstr(client_ask(&client, "GET / HTTP/1.1\r\nHost: a\r\n\r\n"), "hello"));
            answered += card->stalling;
        }
    }
    RIG_SYNC(&rig, source.wal);
    double rate = (double)source.bytes / (double)(tare_task_now(&rig.task) - start_time);
    print_message("%.3f MB/s of durable 64-byte records, with %u stalls\n", rate, card->stalls);
    assert_true(rate >= 1 && card->stalls >= 2 && answered >= 9 * card->stalls);
    rig_end(&rig);
}

TEST(parts_of_a_device_stay_within_their_range) {
    uint8_t bytes[64] = {0};
    tare_ram_block ram;
    tare_block_part outer, inner;
    tare_block *whole = tare_ram_block_init(&ram, tare_span_of(bytes, sizeof bytes));
    assert_null(tare_block_part_init(&outer, whole, 60, 5));
    tare_block *part =
        tare_block_part_init(&inner, tare_block_part_init(&outer, whole, 16, 32), 8, 4);
    tare_block_request request = {
        .operation = TARE_BLOCK_WRITE, .offset = 2, .data = "abc", .size = 3};
    tare_block_submit(part, &request);
    assert_status(request.status, TARE_ERROR_ARGUMENT);
    request.offset = 1;
    tare_block_submit(part, &request);
    assert_ok(request.status);
    assert_memory_equal(bytes + 24, "\0abc\0", 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accepted_is_not_yet_durable_and_records_share_a_flush),
        cmocka_unit_test(damage_is_not_taken_for_the_end),
        cmocka_unit_test(a_reader_goes_on_after_a_damaged_segment),
        cmocka_unit_test(a_commit_covers_only_the_records_of_its_own_life),
        cmocka_unit_test(foreign_and_newer_data_is_refused_untouched),
        cmocka_unit_test(a_full_log_keeps_everything_and_wear_is_even_until_the_flash_fails),
        cmocka_unit_test(a_clean_stop_costs_no_erase_and_reading_writes_nothing),
        cmocka_unit_test(a_queue_may_drop_its_oldest_and_says_so),
        cmocka_unit_test(a_backlog_that_is_acknowledged_one_by_one_leaves_the_queue_empty),
        cmocka_unit_test(the_simulated_card_has_the_measured_times),
        cmocka_unit_test(a_card_takes_a_megabyte_a_second_while_http_is_answered_during_stalls),
        cmocka_unit_test(parts_of_a_device_stay_within_their_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
