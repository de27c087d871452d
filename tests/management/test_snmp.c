#include "snmp_site.h"
#include "testing.h"

#define NAME(...) \
    ((tare_snmp_oid){(const uint32_t[]){__VA_ARGS__}, COUNT(((const uint32_t[]){__VA_ARGS__}))})
#define ODD(...) NAME(1, 3, 6, 1, 4, 1, 4294967295, 16384, __VA_ARGS__)
#define POINT(...) NAME(1, 3, 6, 1, 4, 1, 9, 1, 1, 1, __VA_ARGS__)
#define UNSET             \
    {                     \
        TARE_SNMP_NULL, { \
            0             \
        }                 \
    }

static int version;
static const char *community;
static snmp_pdu reply;
static tare_slice whole;

static int set_up(void **state) {
    (void)state;
    site_start();
    version = SNMP_V2C;
    community = "touch";
    return 0;
}

static tare_slice compose(unsigned type, int32_t id, int first, uint32_t second,
                          const tare_snmp_variable *variables, size_t count) {
    static uint8_t bytes[1500];
    snmp_output output = {.writer = tare_writer_of(bytes, sizeof bytes)};
    tare_snmp_begin_community(&output, version, tare_text(community));
    tare_snmp_begin_pdu(&output, type, id, first, second);
    for (size_t i = 0; i < count; i++) {
        tare_snmp_write_binding(&output.writer, variables[i].name, &variables[i].value);
    }
    tare_snmp_close(&output, 0);
    assert_ok(output.writer.status);
    return tare_written(&output.writer);
}

/* Returns the error. The strict reader sees to it that the outermost length is the shortest. */
static int take(tare_slice message) {
    tare_reader outer = tare_reader_of(whole = message);
    tare_reader fields = tare_der_enter(&outer, TARE_DER_SEQUENCE);
    tare_ber_read_integer(&fields, TARE_DER_INTEGER, version, version);
    assert_text(tare_ber_read(&fields, TARE_DER_OCTET_STRING), community);
    tare_snmp_read_pdu(&fields, &reply);
    tare_der_leave(&outer, &fields);
    assert_ok(tare_reader_finish(&outer));
    return reply.error;
}

static int ask(unsigned type, tare_snmp_oid name) {
    return take(site_ask(compose(type, 1, 0, 0, &(tare_snmp_variable){name, UNSET}, 1)));
}

static snmp_binding binding(size_t index, tare_snmp_oid expected) {
    tare_reader list = tare_reader_of(reply.bindings);
    snmp_binding found;
    snmp_name name;
    do {
        found = tare_snmp_read_binding(&list);
    } while (index--);
    assert_true(tare_snmp_decode_name(found.name, &name));
    assert_int_equal(tare_snmp_compare(snmp_oid_of(&name), expected), 0);
    return found;
}

TEST(a_reply_has_the_bytes_that_the_rules_give) {
    /* The request has long forms of short lengths, as some managers send. */
    assert_slice(site_ask(test_hex("3082002d02010104046c6f6f6ba081210202ff7f020100020100"
                                   "30153013060f2b060104018fffffff7f818000020105"
                                   "00")),
                 test_hex("303502010104046c6f6f6ba22a0202ff7f020100020100"
                          "301e301c060f2b060104018fffffff7f8180000201460900ffffffffffffffff"));
}

TEST(replies_of_every_size_are_well_formed_up_to_the_limit) {
    uint32_t size = 1;
    size_t largest = 0;
    for (; ask(SNMP_GET, ODD(1, size)) == 0; size++) {
        assert_int_equal(binding(0, ODD(1, size)).value.size, size);
        largest = whole.size;
    }
    assert_int_equal(largest, 1472);
    assert_int_equal(reply.error, SNMP_TOO_BIG);
    assert_int_equal(reply.count, 0);
}

TEST(the_next_name_is_found_from_anywhere) {
    assert_int_equal(ask(SNMP_GET_NEXT, NAME(0, 0)), 0);
    binding(0, NAME(1, 3, 6, 1, 2, 1, 1, 1, 0));
    ask(SNMP_GET_NEXT, POINT(0, 5));
    binding(0, POINT(2, 1));
    ask(SNMP_GET_NEXT, POINT(2, 127, 4294967295));
    binding(0, POINT(2, 128));
    ask(SNMP_GET_NEXT, POINT(2, 4294967295));
    binding(0, POINT(3, 1));
    ask(SNMP_GET_NEXT, POINT(7));
    assert_text(binding(0, POINT(7, SITE_POINTS)).value, "-7");
    ask(SNMP_GET_NEXT, POINT(4294967295));
    binding(0, ODD(1, 1));
    ask(SNMP_GET_NEXT, NAME(2, 999));
    assert_int_equal(binding(0, NAME(2, 999)).type, SNMP_END_OF_VIEW);
}

TEST(what_is_missing_is_told_apart_and_version_1_gets_its_own_errors) {
    ask(SNMP_GET, POINT(7, 1));
    assert_int_equal(binding(0, POINT(7, 1)).type, SNMP_NO_SUCH_INSTANCE);
    ask(SNMP_GET, POINT(10, 1));
    assert_int_equal(binding(0, POINT(10, 1)).type, SNMP_NO_SUCH_OBJECT);
    version = SNMP_V1;
    assert_int_equal(ask(SNMP_GET, POINT(7, 1)), SNMP_NO_SUCH_NAME);
    assert_int_equal(ask(SNMP_GET, ODD(2, 1)), SNMP_NO_SUCH_NAME);
    assert_int_equal(ask(SNMP_SET, POINT(7, 1)), SNMP_BAD_VALUE);
    assert_int_equal(ask(SNMP_GET, ODD(1, 2000)), SNMP_TOO_BIG);
    assert_int_equal(reply.count, 1);
    assert_int_equal(site_ask(compose(SNMP_GET_BULK, 1, 0, 5, NULL, 0)).size, 0);
}

TEST(a_faulty_handler_gives_an_error_and_no_endless_walk) {
    assert_int_equal(ask(SNMP_GET, ODD(3, 1)), TARE_SNMP_FAILED);
    assert_int_equal(ask(SNMP_GET_NEXT, ODD(4, 1)), TARE_SNMP_FAILED);
    assert_int_equal(reply.index, 1);
}

TEST(bulk_repeats_each_column_and_stays_within_the_factor) {
    const tare_snmp_variable asked[] = {
        {POINT(4), UNSET}, {POINT(2), UNSET}, {NAME(1, 3, 6, 1, 6, 3, 15, 1, 1, 5, 0), UNSET}};
    take(site_ask(compose(SNMP_GET_BULK, 1, 1, 3, asked, 3)));
    assert_int_equal(reply.count, 7);
    binding(0, POINT(4, 1));
    binding(5, POINT(2, 3));
    assert_int_equal(binding(6, NAME(1, 3, 6, 1, 6, 3, 15, 1, 1, 6, 0)).type, SNMP_END_OF_VIEW);
    take(site_ask(compose(SNMP_GET_BULK, 1, -5, INT32_MAX, asked + 2, 1)));
    assert_int_equal(reply.count, 2);
    take(site_ask(compose(SNMP_GET_BULK, 1, 9, 9, asked, 3)));
    assert_int_equal(reply.count, 3);
    tare_slice request = compose(SNMP_GET_BULK, 1, 0, INT32_MAX, asked + 1, 1);
    take(site_ask(request));
    assert_in_range(whole.size, 7 * request.size, 8 * request.size);
}

TEST(a_set_changes_nothing_unless_every_variable_passes) {
    tare_snmp_variable values[] = {{POINT(7, 2), tare_snmp_string(TARE_TEXT("open"))},
                                   {POINT(8, 1), tare_snmp_number(TARE_SNMP_INTEGER, 40000)}};
    tare_sample sample;
    assert_int_equal(take(site_ask(compose(SNMP_SET, 1, 0, 0, values, 2))), TARE_SNMP_WRONG_VALUE);
    assert_int_equal(reply.index, 2);
    values[1].value.as.integer = -300;
    community = "look";
    assert_int_equal(take(site_ask(compose(SNMP_SET, 1, 0, 0, values, 2))), SNMP_NO_ACCESS);
    tare_points_get(site.points, 1, &sample);
    assert_false(sample.has_value);
    community = "touch";
    assert_int_equal(take(site_ask(compose(SNMP_SET, 1, 0, 0, values, 2))), 0);
    tare_points_get(site.points, 0, &sample);
    assert_true(sample.value.as.integer == -300);
    assert_int_equal(ask(SNMP_SET, POINT(8, 3)), TARE_SNMP_NOT_WRITABLE);
    assert_int_equal(ask(SNMP_SET, POINT(8, 1)), TARE_SNMP_WRONG_TYPE);
    values[1].name = POINT(8, 999);
    assert_int_equal(take(site_ask(compose(SNMP_SET, 1, 0, 0, values, 2))), SNMP_NO_CREATION);
}

TEST(a_set_waits_for_the_device_and_reports_its_failure) {
    tare_point_driver driver;
    tare_snmp_variable values[] = {{POINT(7, 2), tare_snmp_string(TARE_TEXT("open"))},
                                   {POINT(8, 1), tare_snmp_number(TARE_SNMP_INTEGER, 4)}};
    const struct {
        size_t first;
        tare_status result;
        int error;
    } cases[] = {{1, TARE_OK, 0},
                 {1, TARE_ERROR_TIMEOUT, SNMP_COMMIT_FAILED},
                 {0, TARE_ERROR_TIMEOUT, SNMP_UNDO_FAILED}};
    uint32_t point;
    tare_value value;
    tare_point_driver_init(&driver, &site.task);
    assert_ok(tare_points_drive(site.points, 0, &driver));
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t first = cases[i].first;
        assert_int_equal(site_ask(compose(SNMP_SET, 1, 0, 0, values + first, 2 - first)).size, 0);
        assert_ok(tare_point_driver_take(&driver, &point, &value));
        tare_point_driver_finish(&driver, cases[i].result);
        assert_int_equal(take(site_await(10)), cases[i].error);
    }
    site_ask(compose(SNMP_SET, 1, 0, 0, values, 2));
    tare_snmp_stop(site.agent);
    assert_status(tare_point_driver_take(&driver, &point, &value), TARE_AGAIN);
    assert_int_equal(tare_sim_open_count(site.sim, 0), 0);
}

TEST(what_is_cut_nested_or_unknown_gets_no_reply_and_is_counted) {
    tare_slice request = compose(SNMP_GET, 1, 0, 0, &(tare_snmp_variable){POINT(2, 1), UNSET}, 1);
    uint8_t nested[1400];
    for (size_t size = 1; size < request.size; size++) {
        assert_int_equal(site_ask(tare_slice_first(request, size)).size, 0);
    }
    for (size_t i = 0; i < sizeof nested; i++) {
        nested[i] = i % 2 ? 0x80 : 0x30;
    }
    assert_int_equal(site_ask(tare_slice_of(nested, sizeof nested)).size, 0);
    assert_int_equal(tare_snmp_count(site.agent)->malformed, request.size);
    community = "public";
    assert_int_equal(site_ask(compose(SNMP_GET, 1, 0, 0, NULL, 0)).size, 0);
    version = 2;
    assert_int_equal(site_ask(compose(SNMP_GET, 1, 0, 0, NULL, 0)).size, 0);
    assert_int_equal(tare_snmp_count(site.agent)->bad_logins, 1);
    assert_int_equal(tare_snmp_count(site.agent)->bad_versions, 1);
}

TEST(an_inform_is_repeated_until_it_is_confirmed) {
    tare_snmp_notifier_config config = {
        .host = TARE_TEXT("10.0.0.2"), .community = community, .informs = true, .tries = 3};
    tare_snmp_notifier *notifier;
    assert_ok(tare_snmp_notifier_start(site.agent, &config, &site.memory, &notifier));
    assert_ok(tare_snmp_notify(notifier, ODD(0, 1), NULL, 0, NULL));
    assert_status(tare_snmp_notify(notifier, ODD(0, 1), NULL, 0, NULL), TARE_AGAIN);
    take(site_await(10));
    assert_int_equal(reply.type, SNMP_INFORM);
    for (int32_t wrong = 1; wrong >= 0; wrong--) {
        site.last.data = compose(SNMP_RESPONSE, reply.id ^ wrong, 0, 0, NULL, 0);
        assert_ok(tare_endpoint_send(site.manager, &site.last));
        assert_int_equal(site_await(1000).size != 0, wrong);
        assert_status(tare_snmp_notifier_result(notifier), wrong ? TARE_AGAIN : TARE_OK);
    }
    assert_ok(tare_snmp_notify(notifier, ODD(0, 1), NULL, 0, NULL));
    size_t sent = 0;
    while (site_await(60000).size) {
        sent++;
    }
    assert_int_equal(sent, 3);
    assert_status(tare_snmp_notifier_result(notifier), TARE_ERROR_TIMEOUT);
    assert_int_equal(tare_sim_open_count(site.sim, 0), 1);
}

TEST(a_version_1_trap_splits_its_kind) {
    tare_snmp_notifier_config config = {
        .host = TARE_TEXT("10.0.0.2"), .community = "c", .version_1 = true};
    tare_snmp_notifier *notifier;
    assert_ok(tare_snmp_notifier_start(site.agent, &config, &site.memory, &notifier));
    assert_ok(tare_snmp_notify(notifier, NAME(1, 3, 6, 1, 4, 1, 9, 0, 200), NULL, 0, NULL));
    assert_slice(site_await(10), test_hex("3022020100040163a41a06062b0601040109400400000000"
                                          "020106020200c84301003000"));
}

/* RFC 3414 appendix A.3.2. */
TEST(a_password_gives_the_published_key) {
    tare_snmp_key_job job;
    uint8_t key[TARE_SHA1_SIZE];
    assert_status(tare_snmp_key_start(&job, &tare_sha1, TARE_TEXT("maple"), key),
                  TARE_ERROR_KEY_SIZE);
    assert_ok(tare_snmp_key_start(&job, &tare_sha1, TARE_TEXT("maplesyrup"), key));
    assert_ok(tare_job_finish(&job.job));
    assert_slice(tare_slice_of(key, sizeof key),
                 test_hex("9fb5cc0381497b3793528939ff788d5d79145211"));
}

TEST(an_agent_needs_a_login_and_tables_that_do_not_overlap) {
    static uint8_t bytes[TARE_SNMP_SIZE(1, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_snmp_table table = {NAME(1, 3, 6, 1, 2, 1, 1, 7), 1, .handler = serve_odd};
    tare_snmp_config config = {.tables = &table, .table_count = 1};
    tare_address address = tare_sim_address(0, 1161);
    tare_loop *loop = tare_sim_loop(site.sim, 0);
    tare_snmp_agent *agent;
    assert_status(tare_snmp_start(loop, &config, &address, &memory, &agent), TARE_ERROR_ARGUMENT);
    config.community = "c";
    assert_status(tare_snmp_start(loop, &config, &address, &memory, &agent), TARE_ERROR_EXISTS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_reply_has_the_bytes_that_the_rules_give, set_up),
        cmocka_unit_test_setup(replies_of_every_size_are_well_formed_up_to_the_limit, set_up),
        cmocka_unit_test_setup(the_next_name_is_found_from_anywhere, set_up),
        cmocka_unit_test_setup(what_is_missing_is_told_apart_and_version_1_gets_its_own_errors,
                               set_up),
        cmocka_unit_test_setup(a_faulty_handler_gives_an_error_and_no_endless_walk, set_up),
        cmocka_unit_test_setup(bulk_repeats_each_column_and_stays_within_the_factor, set_up),
        cmocka_unit_test_setup(a_set_changes_nothing_unless_every_variable_passes, set_up),
        cmocka_unit_test_setup(a_set_waits_for_the_device_and_reports_its_failure, set_up),
        cmocka_unit_test_setup(what_is_cut_nested_or_unknown_gets_no_reply_and_is_counted, set_up),
        cmocka_unit_test_setup(an_inform_is_repeated_until_it_is_confirmed, set_up),
        cmocka_unit_test_setup(a_version_1_trap_splits_its_kind, set_up),
        cmocka_unit_test_setup(a_password_gives_the_published_key, set_up),
        cmocka_unit_test_setup(an_agent_needs_a_login_and_tables_that_do_not_overlap, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
