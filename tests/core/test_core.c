#include "testing.h"

#include "core/scheduler.h"
#include <tare/memory.h>
#include <tare/pool.h>
#include <tare/reader.h>
#include <tare/writer.h>

TEST(a_reader_failure_sticks) {
    tare_reader reader = tare_reader_of(test_hex("0102030405020a0b05ff"));
    assert_int_equal(tare_read_be(&reader, 3), 0x010203);
    assert_int_equal(tare_read_le(&reader, 2), 0x0504);
    assert_slice(tare_read_prefixed(&reader, 1), test_hex("0a0b"));
    assert_status(tare_reader_finish(&reader), TARE_ERROR_SYNTAX);
    assert_int_equal(tare_read_prefixed(&reader, 1).size, 0);
    assert_int_equal(tare_read_u8(&reader), 0);
    tare_reader_fail(&reader, TARE_ERROR_RANGE);
    assert_status(tare_reader_finish(&reader), TARE_ERROR_TRUNCATED);
}

TEST(a_writer_failure_sticks) {
    uint8_t bytes[300];
    tare_writer writer = tare_writer_of(bytes, 13);
    size_t mark = tare_write_open(&writer, 2);
    tare_write_le64(&writer, 0x0102030405060708);
    tare_write_prefixed(&writer, TARE_TEXT("a"), 1);
    tare_write_close(&writer, mark, 2);
    tare_write_text(&writer, "no");
    tare_write_u8(&writer, 1);
    assert_slice(tare_written(&writer), test_hex("000a08070605040302010161"));
    assert_status(writer.status, TARE_ERROR_SPACE);
    writer = tare_writer_of(bytes, sizeof bytes);
    mark = tare_write_open(&writer, 1);
    assert_non_null(tare_write_space(&writer, 256));
    tare_write_close(&writer, mark, 1);
    assert_status(writer.status, TARE_ERROR_RANGE);
}

TEST(a_writer_copies_any_size_over_any_overlap) {
    uint8_t bytes[128], expected[sizeof bytes];
    uint64_t seed = 1;
    for (size_t size = 0; size <= 40; size++) {
        for (size_t from = 0; from <= 82; from++) {
            test_fill(&seed, bytes, sizeof bytes);
            memmove((uint8_t *)memcpy(expected, bytes, sizeof bytes) + 41, bytes + from, size);
            tare_writer writer = tare_writer_of(bytes + 41, size);
            tare_write_bytes(&writer, tare_slice_of(bytes + from, size));
            assert_memory_equal(bytes, expected, sizeof bytes);
            const char *text = &"a text that is forty bytes long, exactly"[40 - size];
            writer = tare_writer_of(bytes, from);
            tare_write_text(&writer, text);
            assert_status(writer.status, size <= from ? TARE_OK : TARE_ERROR_SPACE);
            assert_text(tare_written(&writer), size <= from ? text : "");
        }
    }
}

TEST(secrets_differ_in_any_bit) {
    uint8_t a[5] = {0};
    uint8_t b[5] = {0};
    for (unsigned bit = 0; bit < 40; bit++) {
        b[bit / 8] = (uint8_t)(1U << bit % 8);
        assert_false(tare_secret_equal(a, b, 5));
        tare_wipe(b, 5);
        assert_true(tare_secret_equal(a, b, 5));
    }
}

TEST(memory_is_aligned_and_counted) {
    _Alignas(8) uint8_t bytes[64];
    tare_memory memory = {bytes + 1, 40, 0, 0};
    assert_ptr_equal(tare_memory_take(&memory, TARE_TAKE_SIZE(9)), bytes + 8);
    assert_null(tare_memory_take(&memory, TARE_TAKE_SIZE(9)));
    assert_int_equal(memory.needed, 48);
}

typedef struct probe {
    tare_task task;
    tare_timer timer;
    tare_lease lease;
    tare_time due;
    unsigned runs;
} probe;

static void count_run(tare_task *task) {
    TARE_CONTAINER(task, probe, task)->runs++;
}

static void init_probes(tare_scheduler *scheduler, probe *probes, size_t count) {
    tare_scheduler_init(scheduler, 0);
    for (size_t i = 0; i < count; i++) {
        probes[i] = (probe){.due = TARE_NEVER};
        tare_task_init(&probes[i].task, scheduler, count_run);
        tare_timer_init(&probes[i].timer, &probes[i].task);
        tare_lease_init(&probes[i].lease, &probes[i].task);
    }
}

TEST(timers_fire_as_a_plain_list_would) {
    tare_scheduler scheduler;
    probe probes[50];
    uint64_t seed = 1;
    init_probes(&scheduler, probes, COUNT(probes));
    for (tare_time now = 0; now < 20000; now++) {
        probe *chosen = &probes[test_random(&seed) % COUNT(probes)];
        chosen->due = now % 5 ? now + test_random(&seed) % 80 : TARE_NEVER;
        tare_timer_set(&chosen->timer, chosen->due);
        tare_scheduler_run(&scheduler, now, 1);
        tare_time first = TARE_NEVER;
        for (size_t i = 0; i < COUNT(probes); i++) {
            assert_int_equal(probes[i].runs, probes[i].due == now);
            assert_int_equal(tare_timer_expired(&probes[i].timer), probes[i].due <= now);
            first = probes[i].due > now && probes[i].due < first ? probes[i].due : first;
            probes[i].runs = 0;
        }
        assert_true(tare_scheduler_deadline(&scheduler) == first);
    }
}

static void run_for_ever(tare_task *task) {
    count_run(task);
    while (!tare_task_yields(task)) {
        tare_task_spend(task, 30);
    }
}

TEST(a_busy_task_gets_one_run_a_turn) {
    tare_scheduler scheduler;
    probe probes[2];
    init_probes(&scheduler, probes, 2);
    probes[0].task.run = run_for_ever;
    tare_task_wake(&probes[0].task);
    tare_task_wake(&probes[1].task);
    tare_task_wake(&probes[1].task);
    tare_scheduler_run(&scheduler, 1, 100);
    tare_scheduler_run(&scheduler, 2, 100);
    assert_int_equal(probes[0].runs, 2);
    assert_int_equal(probes[1].runs, 1);
}

TEST(a_flood_cannot_take_a_reserve_and_waiters_go_in_order) {
    tare_scheduler scheduler;
    probe probes[5];
    _Alignas(8) uint8_t blocks[3][8];
    tare_pool pool;
    tare_quota flood;
    tare_quota modest;
    init_probes(&scheduler, probes, 5);
    tare_pool_init(&pool, blocks, 8, 3);
    assert_status(tare_quota_init(&modest, &pool, 0, 4), TARE_ERROR_EXHAUSTED);
    assert_ok(tare_quota_init(&modest, &pool, 1, 1));
    assert_ok(tare_quota_init(&flood, &pool, 0, 0));
    for (size_t i = 0; i < 5; i++) {
        assert_int_equal(tare_lease_take(&probes[i].lease, &flood) != NULL, i < 2);
    }
    void *reserved = tare_quota_take(&modest);
    assert_non_null(reserved);
    assert_null(tare_quota_take(&modest));
    tare_quota_give(&modest, reserved);
    assert_null(probes[2].lease.block);
    tare_lease_end(&probes[2].lease, &flood);
    tare_lease_end(&probes[0].lease, &flood);
    tare_scheduler_run(&scheduler, 1, 1);
    assert_ptr_equal(probes[3].lease.block, blocks[0]);
    assert_int_equal(probes[3].runs, 1);
    assert_null(probes[4].lease.block);
    assert_int_equal(pool.usage.peak, 3);
    assert_int_equal(flood.usage.refusals, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_failure_sticks),
        cmocka_unit_test(a_writer_failure_sticks),
        cmocka_unit_test(a_writer_copies_any_size_over_any_overlap),
        cmocka_unit_test(secrets_differ_in_any_bit),
        cmocka_unit_test(memory_is_aligned_and_counted),
        cmocka_unit_test(timers_fire_as_a_plain_list_would),
        cmocka_unit_test(a_busy_task_gets_one_run_a_turn),
        cmocka_unit_test(a_flood_cannot_take_a_reserve_and_waiters_go_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
