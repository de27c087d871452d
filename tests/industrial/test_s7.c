/* The S7 codec, and the client and the poller against a simulated controller that can misbehave. */
#include "testing.h"

#include "sim_client.h"
#include <tare/iso_transport.h>
#include <tare/s7_client.h>

static world place;
static tare_s7_client *client;
static tare_s7_call call;

static struct {
    tare_task task;
    tare_listener *listener;
    tare_stream *stream;
    tare_writer input, output;
    tare_slice unsent;
    uint8_t memory[4000], input_bytes[1024], output_bytes[4096];
    uint16_t pdu_size;
    size_t segment;    /* The most data in one TPDU, unless zero. */
    size_t requests;   /* Reads and writes. */
    size_t hang_up_at; /* The request that it takes without an answer. */
    const char *fault; /* In hex: sent in place of the next answer to one. */
} plc;

static void answer_items(const tare_s7_message *job, tare_writer *data) {
    tare_slice pointers = tare_slice_after(job->parameters, 2), values = job->data, bytes;
    for (size_t i = 0; i < job->parameters.data[1]; i++) {
        tare_s7_pointer at;
        uint8_t code;
        assert_ok(tare_s7_next_pointer(&pointers, &at));
        bool exists = at.position / 8 + at.count <= sizeof plc.memory;
        tare_write_bytes(data, tare_slice_of("", data->size % 2 && !job->data.size));
        tare_write_u8(data, exists ? TARE_S7_SUCCESS : 5);
        if (job->data.size) {
            assert_ok(tare_s7_next_data(&values, &code, &bytes));
            assert_int_equal(bytes.size, at.count);
            memcpy(plc.memory + at.position / 8 * exists, bytes.data, bytes.size * exists);
        } else {
            tare_write_be(data, exists ? 0x40000U + at.count * 8U : 4, 3);
            tare_write_bytes(
                data, tare_slice_of(plc.memory + at.position / 8 * exists, at.count * exists));
        }
    }
}

static void answer_job(tare_slice request) {
    uint8_t reply_bytes[1024], data_bytes[1024];
    tare_writer reply = tare_writer_of(reply_bytes, plc.pdu_size);
    tare_writer data = tare_writer_of(data_bytes, sizeof data_bytes);
    tare_s7_message job;
    assert_true(request.size <= plc.pdu_size);
    assert_ok(tare_s7_parse(request, &job));
    bool is_setup = job.parameters.data[0] == TARE_S7_SETUP;
    if (!is_setup && ++plc.requests == plc.hang_up_at) {
        tare_stream_close(plc.stream);
        plc.stream = NULL;
        return;
    }
    if (!is_setup && plc.fault) {
        tare_write_bytes(&plc.output, test_hex(plc.fault));
        plc.fault = NULL;
        return;
    }
    if (!is_setup) {
        answer_items(&job, &data);
    }
    tare_write_be(&reply, 0x32030000, 4);
    tare_write_be(&reply, (uint32_t)job.reference << 16 | (is_setup ? 8 : 2), 4);
    tare_write_be(&reply, (uint32_t)data.size << 16, 4);
    tare_write_bytes(&reply, tare_slice_first(job.parameters, is_setup ? 6 : 2));
    if (is_setup) {
        tare_write_be(&reply, plc.pdu_size, 2);
    }
    tare_write_bytes(&reply, tare_written(&data));
    assert_ok(reply.status);
    for (tare_slice rest = tare_written(&reply); rest.size;) {
        tare_slice piece = tare_slice_first(rest, TARE_DEFAULT(plc.segment, 1024));
        rest = tare_slice_after(rest, piece.size);
        tare_iso_write(&plc.output, &(tare_iso_tpdu){TARE_ISO_DATA, !rest.size, .data = piece});
    }
}

static void run_plc(tare_task *task) {
    tare_stream *fresh;
    while (tare_listener_accept(plc.listener, task, &fresh) == TARE_OK) {
        if (plc.stream) {
            tare_stream_abort(plc.stream);
        }
        plc.stream = fresh;
        plc.input = tare_writer_of(plc.input_bytes, sizeof plc.input_bytes);
        plc.unsent.size = 0;
    }
    while (plc.stream && tare_stream_write(plc.stream, &plc.unsent) == TARE_OK) {
        tare_iso_tpdu tpdu;
        (void)!tare_stream_read(plc.stream, &plc.input, plc.input.capacity);
        tare_slice input = tare_written(&plc.input);
        if (tare_iso_next(&input, &tpdu) != TARE_OK) {
            return;
        }
        plc.output = tare_writer_of(plc.output_bytes, sizeof plc.output_bytes);
        if (tpdu.type == TARE_ISO_CONNECT) {
            tare_iso_write(&plc.output, &(tare_iso_tpdu){TARE_ISO_CONFIRM, .size = 1024});
        } else {
            answer_job(tpdu.data);
        }
        plc.input.size = 0;
        plc.unsent = tare_written(&plc.output);
    }
}

static void run_ms(uint32_t milliseconds) {
    tare_sim_run(place.sim, TARE_MILLISECONDS(milliseconds));
}

static void begin(uint64_t seed, uint16_t pdu_size) {
    tare_address address = tare_sim_address(0, TARE_ISO_PORT);
    tare_s7_client_config config = {.host = TARE_TEXT("10.0.0.1")};
    world_start(&place, seed, 0);
    memset(&plc, 0, sizeof plc);
    call = (tare_s7_call){0};
    plc.pdu_size = pdu_size;
    test_fill(&seed, plc.memory, sizeof plc.memory);
    tare_task_init(&plc.task, tare_loop_scheduler(place.loop), run_plc);
    assert_ok(tare_listen(place.loop, &address, &plc.task, &plc.listener));
    assert_ok(tare_s7_client_start(place.client_loop, &config, &place.memory, &client));
}

static void end(void) {
    tare_s7_client_stop(client);
    assert_int_equal(tare_sim_open_count(place.sim, 1), 0);
    world_end(&place);
}

static tare_status exchange(int function, tare_s7_item *items, size_t count) {
    assert_ok(tare_s7_send(client, &call, function, items, count, NULL));
    run_ms(10000);
    return tare_s7_result(&call);
}

static tare_s7_item item_at(size_t start, size_t size, uint8_t *data) {
    return (tare_s7_item){
        {TARE_S7_MARKERS, .size = (uint16_t)size, .start = (uint32_t)start}, data, 0};
}

static tare_status exchange_word(int function) {
    static uint8_t word[2];
    static tare_s7_item item;
    item = item_at(0, 2, word);
    return exchange(function, &item, 1);
}

TEST(addresses_are_read_or_refused) {
    static const char *const wrong[] = {"",     "DB1",   "DB1.W0", "DB.DBW0", "MW0.1", "M0",
                                        "MW-1", "MW0 x", "T1",     "M0.",     "%%MW0", "DB1.DBX0"};
    static const char *const too_far[] = {"M0.8", "DB65536.DBB0", "MD2097149", "MB99999999999"};
    tare_s7_place found;
    assert_ok(tare_s7_parse_place(TARE_TEXT("%db65535.dbx2097151.7"), &found));
    assert_true(found.range.area == TARE_S7_DATA_BLOCK && found.range.block == 65535 &&
                found.range.start == 2097151 && found.range.bit == 7 && found.range.is_bit);
    for (size_t i = 0; i < COUNT(wrong); i++) {
        assert_status(tare_s7_parse_place(tare_text(wrong[i]), &found), TARE_ERROR_SYNTAX);
    }
    for (size_t i = 0; i < COUNT(too_far); i++) {
        assert_status(tare_s7_parse_place(tare_text(too_far[i]), &found), TARE_ERROR_RANGE);
    }
}

TEST(values_that_do_not_fit_are_refused) {
    tare_s7_place byte = {{TARE_S7_MARKERS, .size = 1}, .type = TARE_TYPE_I16};
    tare_s7_place text = {{TARE_S7_MARKERS, .size = 4}, .type = TARE_TYPE_TEXT};
    tare_s7_range written;
    tare_value value;
    uint8_t data[4];
    for (int number = -130; number < 130; number++) {
        assert_status(tare_s7_encode(&byte, tare_value_integer(number), data, &written),
                      number >= -128 && number < 128 ? TARE_OK : TARE_ERROR_RANGE);
    }
    assert_status(tare_s7_encode(&text, tare_value_text(TARE_TEXT("abc")), data, &written),
                  TARE_ERROR_LIMIT);
    assert_status(tare_s7_decode(&text, (const uint8_t *)"\11\3ab", &value), TARE_ERROR_RANGE);
    assert_status(tare_s7_decode(&text, (const uint8_t *)"\1\2ab", &value), TARE_ERROR_RANGE);
}

TEST(a_cut_message_is_refused) {
    tare_slice whole = test_hex("3203000000020002000600000401ff0400101234");
    tare_s7_message message;
    for (size_t size = 0; size <= whole.size; size++) {
        assert_status(tare_s7_parse(tare_slice_first(whole, size), &message),
                      size < whole.size ? TARE_ERROR_PROTOCOL : TARE_OK);
    }
}

TEST(the_short_way_agrees_with_the_long_one) {
    tare_slice usual = test_hex("0300001b02f0803203000001020002000600000401ff040010123403");
    size_t taken = 0;
    for (size_t at = 0; at < usual.size; at++) {
        for (unsigned value = 0; value < 256; value++) {
            uint8_t bytes[28];
            memcpy(bytes, usual.data, sizeof bytes);
            bytes[at] = (uint8_t)value;
            tare_slice fast = tare_slice_of(bytes, sizeof bytes), slow = fast;
            tare_s7_message found, expected = {0};
            tare_iso_tpdu tpdu;
            if (tare_iso_next(&slow, &tpdu) != TARE_OK || tpdu.type != TARE_ISO_DATA ||
                bytes[6] != 0x80 || tare_s7_parse(tpdu.data, &expected) != TARE_OK) {
                assert_status(tare_s7_next(&fast, &found), TARE_ERROR_UNSUPPORTED);
                assert_int_equal(fast.size, sizeof bytes);
                continue;
            }
            assert_ok(tare_s7_next(&fast, &found));
            assert_true(found.type == expected.type && found.reference == expected.reference &&
                        found.error == expected.error);
            assert_slice(found.parameters, expected.parameters);
            assert_slice(found.data, expected.data);
            assert_slice(fast, slow);
            taken++;
        }
    }
    assert_true(taken > 4000);
    for (size_t size = 0; size < usual.size - 1; size++) {
        tare_slice part = tare_slice_first(usual, size);
        assert_status(tare_s7_next(&part, &(tare_s7_message){0}), TARE_ERROR_UNSUPPORTED);
    }
}

/* The controller checks that no request and no reply is larger than the PDU size. */
TEST(any_items_arrive_at_any_pdu_size) {
    for (uint64_t round = 1; round <= test_rounds(150, 5000); round++) {
        uint64_t seed = round;
        uint8_t sent[sizeof plc.memory], back[sizeof sent] = {0};
        tare_s7_item writes[50], reads[50];
        size_t count = 0, used = 0;
        begin(round, (uint16_t)(64 + test_random(&seed) % 897));
        tare_sim_network(place.sim)->segment = (uint32_t)(round % 40);
        plc.segment = (size_t)(round % 3 * 31);
        test_fill(&seed, sent, sizeof sent);
        for (; count < COUNT(reads) && used < 2900; count++) {
            size_t most = test_random(&seed) % 8 ? 9 : 1100;
            size_t size = 1 + (size_t)(test_random(&seed) % most);
            writes[count] = item_at(used, size, sent + used);
            reads[count] = item_at(used, size, back + used);
            used += size;
        }
        assert_ok(exchange(TARE_S7_WRITE, writes, count));
        assert_memory_equal(plc.memory, sent, used);
        assert_ok(exchange(TARE_S7_READ, reads, count));
        assert_memory_equal(back, sent, used);
        end();
    }
}

TEST(a_refused_item_leaves_the_others_done) {
    uint8_t data[3][600];
    tare_s7_item items[] = {item_at(3700, 600, data[0]), item_at(3999, 2, data[1]),
                            item_at(7, 3, data[2])};
    begin(1, 240);
    assert_status(exchange(TARE_S7_READ, items, 3), TARE_ERROR_REJECTED);
    assert_true(items[0].error == 5 && items[1].error == 5 && items[2].error == 0);
    assert_memory_equal(data[2], plc.memory + 7, 3);
    end();
}

TEST(a_bad_reply_fails_its_call_and_no_other) {
    static const struct {
        const char *reply;
        tare_status result;
    } cases[] = {
        {"0300001b02f0803203000000020002000600000401ff0400101234", TARE_OK},
        {"0300001302f080320200000002000000008104", TARE_ERROR_REJECTED},
        {"0300001b02f0803203000000090002000600000401ff0400101234", TARE_ERROR_TIMEOUT},
        {"0300001b02f0803203000000020002000600000401ff04001012", TARE_ERROR_TIMEOUT},
        {"0300001b02f0803203000000020002000700000401ff0400101234", TARE_ERROR_PROTOCOL},
        {"0300001b02f0803203000000020002000600000401ff0400181234", TARE_ERROR_PROTOCOL},
        {"0300001b02f0803203000000020002000600000401ff0400081234", TARE_ERROR_PROTOCOL},
        {"0300001b02f0803203000000020002000600000402ff0400101234", TARE_ERROR_PROTOCOL},
        {"0300001b02f0803203000000020002000600000501ff0400101234", TARE_ERROR_PROTOCOL},
        {"0300001b02f0807203000000020002000600000401ff0400101234", TARE_ERROR_PROTOCOL},
        {"0300ffff02f080", TARE_ERROR_PROTOCOL},
        {"03000000", TARE_ERROR_PROTOCOL},
        {"0300000b06800001000100", TARE_ERROR_RESET},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        begin(1, 240);
        plc.fault = cases[i].reply;
        assert_status(exchange_word(TARE_S7_READ), cases[i].result);
        assert_ok(exchange_word(TARE_S7_READ));
        end();
    }
}

TEST(a_lost_connection_repeats_a_read_but_no_write) {
    begin(1, 240);
    plc.hang_up_at = 2;
    assert_ok(exchange_word(TARE_S7_READ));
    assert_ok(exchange_word(TARE_S7_READ));
    plc.hang_up_at = 4;
    assert_status(exchange_word(TARE_S7_WRITE), TARE_ERROR_RESET);
    assert_int_equal(plc.requests, 4);
    end();
}

TEST(wrong_calls_and_cancelled_ones) {
    uint8_t data[1] = {0};
    tare_s7_item item = item_at(TARE_S7_AREA_LIMIT, 1, data);
    begin(1, 240);
    assert_status(tare_s7_send(client, &call, TARE_S7_READ, &item, 1, NULL), TARE_ERROR_ARGUMENT);
    assert_ok(exchange_word(TARE_S7_READ));
    plc.memory[item.range.start = 9] = 1;
    tare_sim_network(place.sim)->latency = TARE_MILLISECONDS(10);
    assert_ok(tare_s7_send(client, &call, TARE_S7_READ, &item, 1, NULL));
    assert_status(tare_s7_send(client, &call, TARE_S7_READ, &item, 1, NULL), TARE_ERROR_STATE);
    run_ms(15);
    tare_s7_cancel(&call);
    assert_ok(exchange_word(TARE_S7_READ));
    assert_true(data[0] == 0 && tare_s7_client_count(client)->stale == 1);
    end();
}

TEST(the_poller_merges_isolates_and_recovers) {
    enum { POINTS = 401 }; /* The last is past the end of the memory. */
    static char names[POINTS][8];
    static tare_point_definition definitions[POINTS];
    static tare_s7_source sources[POINTS];
    tare_points *points;
    tare_s7_poller *poller;
    tare_sample sample;
    begin(1, 960);
    for (uint32_t i = 0; i < POINTS; i++) {
        snprintf(names[i], sizeof names[i], "p%u", (unsigned)i);
        definitions[i] = (tare_point_definition){names[i], .type = TARE_TYPE_U16};
        sources[i] = (tare_s7_source){
            i, 1000, {item_at(3200 + 2 * i, 2, NULL).range, .type = TARE_TYPE_U16}};
    }
    assert_ok(tare_points_start(place.client_loop,
                                &(tare_points_config){definitions, .count = POINTS}, &place.memory,
                                &points));
    tare_s7_poller_config config = {client, points, sources, .count = POINTS};
    assert_ok(tare_s7_poller_start(place.client_loop, &config, &place.memory, &poller));
    run_ms(500);
    size_t before = plc.requests;
    run_ms(5000);
    assert_int_equal(plc.requests - before, 5);
    assert_int_equal(tare_s7_poller_count(poller)->bad_sources, 1);
    plc.fault = "";
    run_ms(2600);
    assert_int_equal(tare_s7_poller_count(poller)->bad_sources, POINTS);
    run_ms(1000);
    for (uint32_t i = 0; i < POINTS - 1; i++) {
        tare_points_get(points, i, &sample);
        assert_int_equal(sample.quality, TARE_QUALITY_GOOD);
        assert_int_equal(sample.value.as.integer,
                         plc.memory[3200 + 2 * i] << 8 | plc.memory[3201 + 2 * i]);
    }
    tare_s7_poller_stop(poller);
    end();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_read_or_refused),
        cmocka_unit_test(values_that_do_not_fit_are_refused),
        cmocka_unit_test(a_cut_message_is_refused),
        cmocka_unit_test(the_short_way_agrees_with_the_long_one),
        cmocka_unit_test(any_items_arrive_at_any_pdu_size),
        cmocka_unit_test(a_refused_item_leaves_the_others_done),
        cmocka_unit_test(a_bad_reply_fails_its_call_and_no_other),
        cmocka_unit_test(a_lost_connection_repeats_a_read_but_no_write),
        cmocka_unit_test(wrong_calls_and_cancelled_ones),
        cmocka_unit_test(the_poller_merges_isolates_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
