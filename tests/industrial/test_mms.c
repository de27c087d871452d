#include "testing.h"

#include "contract.h"
#include "substation_site.h"
#include <tare/mms_client.h>

#define CONFIRMED "0300001611d00001000100c0010dc1020001c2020001"
#define ACCEPTED                                                                                 \
    "0300008e02f0800e8505061301001601021402000234020001c1733171a003800101a26a830400000001a51230" \
    "0780010081025101300780010081025101614e304c020101a0476145a107060528ca220203a203020100a305a1" \
    "03020100be2e282c020103a027a925"
#define ABORTED "0300000c02f0801903110105"

static world place;
static tare_points *points;
static tare_mms_server *server;
static sim_client master;

/* Hex, in which 'text' stands for its bytes and (...) for a length in BER and what it counts. */
static tare_slice ber(const char *notation) {
    static uint8_t bytes[1 << 16];
    static size_t used;
    size_t start = used, marks[16], depth = 0;
    for (const char *at = notation; *at; at++) {
        if (*at == '(') {
            marks[depth++] = ++used;
        } else if (*at == ')') {
            size_t mark = marks[--depth], size = used - mark;
            assert_true(size < 256);
            if (size > 127) {
                memmove(bytes + mark + 1, bytes + mark, size);
                bytes[mark++ - 1] = 0x81;
                used++;
            }
            bytes[mark - 1] = (uint8_t)size;
        } else if (*at == '\'') {
            while (*++at != '\'') {
                bytes[used++] = (uint8_t)*at;
            }
        } else if (*at != ' ') {
            bytes[used++] = (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16);
            at++;
        }
        assert_true(used < sizeof bytes - 256);
    }
    return tare_slice_of(bytes + start, used - start);
}

static tare_slice packet(const char *pdu) {
    char notation[1024];
    snprintf(notation, sizeof notation, "0300000002f080 01000100 61(30(020103 a0(%s)))", pdu);
    tare_slice whole = ber(notation);
    ((uint8_t *)(uintptr_t)whole.data)[3] = (uint8_t)whole.size;
    return whole;
}

static tare_slice exchange(tare_slice request) {
    master.received.size = 0;
    client_queue(&master, request);
    tare_sim_run(place.sim, TARE_MILLISECONDS(10));
    return tare_written(&master.received);
}

static void ask(const char *request, const char *reply) {
    assert_slice(exchange(packet(request)), packet(reply));
}

#define NAME(device, name) "a1(1a('" device "') 1a('" name "'))"
#define VARIABLE(name) "30(a0(" NAME("D", name) "))"
#define REQUEST(service) "a0(020107" service ")"
#define RESPONSE(service) "a1(020107" service ")"
#define READ(variables) REQUEST("a4(a1(a0(" variables ")))")
#define WRITE(variables, data) REQUEST("a5(a0(" variables ") a0(" data "))")
#define OPERATE(test)              \
    WRITE(VARIABLE("G$CO$B$Oper"), \
          "a2(8301ff a2(850102 89('me')) 860101 9108 0000000000000000" test "84020600)")

static tare_layer *start(world *in, bool scarce) {
    points = substation_points(in->loop, &in->memory);
    server = substation_server(in->loop, &in->memory, points, tare_sim_address(0, CONTRACT_PORT),
                               scarce ? 1 : 2);
    return NULL;
}

static void associate(sim_client *client) {
    client_open(client, &place, CONTRACT_PORT, NULL);
    client_queue(client, test_hex(MMS_CONNECT_HEX MMS_ASSOCIATE_HEX));
    tare_sim_run(place.sim, TARE_MILLISECONDS(10));
}

static int set_up(void **state) {
    (void)state;
    world_end(&place);
    world_start(&place, 1, 0);
    start(&place, false);
    associate(&master);
    return 0;
}

static tare_value value_of(uint32_t point) {
    tare_sample sample;
    tare_points_get(points, point, &sample);
    return sample.value;
}

TEST(structures_have_their_order_qualities_and_times) {
    ask(READ(VARIABLE("G$MX$W$q")), RESPONSE("a4(a1(8403034000))"));
    assert_ok(tare_points_set(points, POWER, tare_value_f64(1.5), TARE_QUALITY_GOOD, 16500000));
    ask(READ(VARIABLE("G$MX") VARIABLE("G$M") VARIABLE("G$MX$W$mag$f") "30(a1(800105))"),
        RESPONSE("a4(a1(a2(a2(a2(8705083fc00000) 8403030000 9108000000108000001f))"
                 "80010a 8705083fc00000 800109))"));
    assert_ok(tare_points_set(points, POWER, tare_value_f64(1e300), TARE_QUALITY_GOOD, 0));
    ask(READ(VARIABLE("G$MX$W$q")), RESPONSE("a4(a1(8403036000))"));
    ask(REQUEST("a4(800101 a1(a1(" NAME("D", "G$Set") ")))"),
        RESPONSE("a4(a0(a1(" NAME("D", "G$Set") ")) a1(a2(8705087f7fffff) 8a('Tare')))"));
    ask(REQUEST("a6(a0(" NAME("D", "G$SP") "))"),
        RESPONSE("a6(800100 a2(a2(a1(30(80('Tap') a1(850110)) 30(80('Note') a1(9001f8))"
                 "30(80('Lock') a1(8300))))))"));
}

TEST(only_whole_controls_and_writable_settings_are_written) {
    ask(OPERATE("830101"), RESPONSE("a5(800103)"));
    ask(OPERATE("830100 830100"), RESPONSE("a5(800107)"));
    ask(OPERATE(""), RESPONSE("a5(800107)"));
    ask(WRITE(VARIABLE("G$CO$B$Oper$ctlVal"), "8301ff"), RESPONSE("a5(800103)"));
    ask(WRITE(VARIABLE("G$ST$B$stVal"), "830101"), RESPONSE("a5(800103)"));
    ask(WRITE(VARIABLE("G$SP$Tap") VARIABLE("G$SP$Tap"), "850101"), "a4(800107 810104)");
    assert_int_equal(value_of(BREAKER).as.integer + value_of(TAP).as.integer, 0);
    ask(OPERATE("830100"), RESPONSE("a5(8100)"));
    assert_int_equal(value_of(BREAKER).as.integer, 1);
    ask(WRITE(VARIABLE("G$SP$Lock") VARIABLE("G$SP$Tap") VARIABLE("G$SP$Tap") VARIABLE("No")
                  VARIABLE("G$SP$Note") VARIABLE("G$SP$Note") VARIABLE("G$SP"),
              "830101 85010a 830101 830101 8a('ninebytes') 8a('hi') a2(850101 8a00 830100)"),
        RESPONSE("a5(800103 80010b 800107 80010a 80010b 8100 800103)"));
    assert_text(value_of(NOTE).as.text, "hi");
    assert_int_equal(value_of(LOCK).as.integer + value_of(TAP).as.integer, 0);
}

TEST(a_write_waits_for_its_driver) {
    static tare_point_driver driver;
    uint32_t point;
    tare_value value;
    tare_point_driver_init(&driver, &master.task);
    assert_ok(tare_points_drive(points, TAP, &driver));
    assert_text(exchange(packet(WRITE(VARIABLE("G$SP$Tap") VARIABLE("G$SP$Tap"), "850103 850104"))),
                "");
    for (int turn = 0; turn < 2; turn++) {
        assert_ok(tare_point_driver_take(&driver, &point, &value));
        assert_int_equal(value.as.integer, 3 + turn);
        tare_point_driver_finish(&driver, turn ? TARE_ERROR_TIMEOUT : TARE_OK);
        tare_sim_run(place.sim, TARE_MILLISECONDS(10));
    }
    assert_slice(tare_written(&master.received), packet(RESPONSE("a5(8100 800102)")));
    exchange(packet(WRITE(VARIABLE("G$SP$Tap"), "850105")));
    client_close(&master, true);
    tare_sim_run(place.sim, TARE_MILLISECONDS(10));
    assert_status(tare_point_driver_take(&driver, &point, &value), TARE_AGAIN);
}

TEST(names_are_listed_in_order_from_any_name) {
    ask(REQUEST("a1(a0(800109) a1(8000))"), RESPONSE("a1(a0(1a('C') 1a('D') 1a('D1')) 810100)"));
    ask(REQUEST("a1(a0(800109) a1(8000) 82('D'))"), RESPONSE("a1(a0(1a('D1')) 810100)"));
    ask(REQUEST("a1(a0(800100) a1(81('D')) 82('G$SP$M'))"),
        RESPONSE("a1(a0(1a('G$SP$Note') 1a('G$SP$Tap') 1a('G$ST') 1a('G$ST$B') 1a('G$ST$B$q')"
                 "1a('G$ST$B$stVal') 1a('G$ST$B$t')) 810100)"));
    ask(REQUEST("a1(a0(800102) a1(81('D')))"), RESPONSE("a1(a0(1a('G$Set')) 810100)"));
    ask(REQUEST("a1(a0(800108) a1(81('D')))"), RESPONSE("a1(a000 810100)"));
    ask(REQUEST("a1(a0(800100) a1(81('E')))"), "a2(800107 a2(a0(870102)))");
}

TEST(the_rest_gets_its_negative_reply) {
    ask(REQUEST("bf4d00"), "a4(800107 810101)");
    ask(REQUEST("3000 8200"), "a4(800107 810102)");
    ask(REQUEST("a4(a1(a0(3005)))"), "a4(800107 810104)");
    ask("a0(020107)", "a4(800107 850101)");
    ask("a005", "a4(850101)");
    ask("b400", "a4(850100)");
    ask("850107", "a7(800107 a1(a0(8a0101)))");
    ask(READ(VARIABLE("G") VARIABLE("G") VARIABLE("G") VARIABLE("G") VARIABLE("G") VARIABLE("G")),
        "a2(800107 a2(a0(840103)))");
    assert_text(exchange(packet("a4(850101)")), "");
    ask("a080 020107 a480 a180 a080" VARIABLE("G$SP$Tap") "0000 0000 0000 0000",
        RESPONSE("a4(a1(850100))"));
    assert_int_equal(tare_mms_server_count(server)->rejected, 8);
    assert_slice(exchange(test_hex("0300ffff")), test_hex(ABORTED));
    assert_status(master.outcome, TARE_END);
    assert_int_equal(tare_mms_server_count(server)->malformed, 1);
}

TEST(the_quiet_make_way_and_time_out) {
    static sim_client second, third;
    associate(&second);
    associate(&third);
    tare_sim_run(place.sim, TARE_SECONDS(29));
    assert_int_equal(third.received.size, 0);
    ask("8b00", "8c00");
    tare_sim_run(place.sim, TARE_SECONDS(2));
    assert_status(second.outcome, TARE_ERROR_RESET);
    assert_int_not_equal(third.received.size, 0);
    tare_sim_run(place.sim, TARE_SECONDS(10));
    assert_status(master.outcome, TARE_ERROR_RESET);
    assert_status(third.outcome, TARE_AGAIN);
    tare_sim_run(place.sim, TARE_SECONDS(600));
    assert_status(third.outcome, TARE_ERROR_RESET);
    assert_int_equal(tare_mms_server_count(server)->dropped, 3);
}

TEST(a_model_with_a_fault_is_refused) {
    static const struct {
        const char *names[3];
        tare_status status;
    } rows[] = {{{"A/a$x", "A/b", "A/a$y"}, TARE_ERROR_EXISTS},
                {{"A/a$b$y", "A/a$c", "A/a$b$x"}, TARE_ERROR_EXISTS},
                {{"A/a", "A/a$x", "A/b"}, TARE_ERROR_EXISTS},
                {{"A/a", "A/b", "A/a"}, TARE_ERROR_EXISTS},
                {{"A/a", "A/b$", "A/c"}, TARE_ERROR_ARGUMENT},
                {{"A/a", "A$/b", "A/c"}, TARE_ERROR_ARGUMENT},
                {{"A/a", "b", "A/c"}, TARE_ERROR_ARGUMENT},
                {{"A/a", "A/b$1$2$3$4$5$6$7$8$9$10$11", "A/c"}, TARE_ERROR_ARGUMENT},
                {{"A/a", "A/b$1$2$3$4$5$6$7$8$9$10", "A/c"}, TARE_OK}};
    for (size_t row = 0; row < COUNT(rows); row++) {
        static tare_mms_variable variables[3];
        tare_address address = tare_sim_address(0, 0);
        tare_mms_server *other;
        for (size_t i = 0; i < 3; i++) {
            variables[i].name = rows[row].names[i];
        }
        tare_mms_server_config config = {.points = points, .variables = variables, .count = 3};
        assert_status(tare_mms_server_start(place.loop, &config, &address, &place.memory, &other),
                      rows[row].status);
    }
}

static tare_status fetch(tare_mms_client *client, int what, const char *name,
                         tare_mms_reply *reply) {
    assert_ok(tare_mms_ask(client, what, TARE_TEXT("D"), tare_text(name), NULL));
    assert_status(tare_mms_ask(client, what, TARE_TEXT(""), TARE_TEXT(""), NULL), TARE_ERROR_STATE);
    tare_sim_run(place.sim, TARE_SECONDS(11));
    return tare_mms_result(client, reply);
}

TEST(the_client_continues_lists_and_comes_back_after_a_loss) {
    tare_mms_client *client;
    tare_mms_reply reply = {.more = true};
    tare_mms_client_config config = {
        .host = TARE_TEXT("10.0.0.1"), .port = CONTRACT_PORT, .pdu_size = 256};
    assert_ok(tare_mms_client_start(place.client_loop, &config, &place.memory, &client));
    char last[65] = "";
    size_t names = 0, replies = 0;
    for (; reply.more; replies++) {
        assert_ok(fetch(client, TARE_MMS_ASK_VARIABLES, last, &reply));
        for (tare_reader list = tare_reader_of(reply.body); list.rest.size; names++) {
            tare_slice name = tare_mms_read_element(&list).content;
            assert_true(strncmp((const char *)name.data, last, name.size) > 0);
            snprintf(last, sizeof last, "%.*s", (int)name.size, name.data);
        }
    }
    assert_true(names == 27 && replies == 2);
    assert_status(fetch(client, TARE_MMS_ASK_DATA_SET, "No", &reply), TARE_ERROR_REJECTED);
    assert_true(reply.pdu == TARE_MMS_ERROR && reply.cause == 7 && reply.code == 2);
    tare_sim_run(place.sim, TARE_SECONDS(700));
    assert_ok(fetch(client, TARE_MMS_ASK_VALUE, "G$SP$Tap", &reply));
    assert_slice(reply.body, test_hex("850100"));
    assert_ok(fetch(client, TARE_MMS_ASK_RELEASE, "", &reply));
    assert_int_equal(tare_mms_server_count(server)->connections.used, 0);
    assert_ok(fetch(client, TARE_MMS_ASK_TYPE, "G$SP$Tap", &reply));
    tare_sim_network(place.sim)->latency = TARE_SECONDS(20);
    assert_status(fetch(client, TARE_MMS_ASK_TYPE, "G", &reply), TARE_ERROR_TIMEOUT);
    tare_mms_client_stop(client);
}

static bool at_rest(void) {
    return tare_mms_server_count(server)->connections.used == 0;
}

static void stop(void) {
    tare_mms_server_stop(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(structures_have_their_order_qualities_and_times, set_up),
        cmocka_unit_test_setup(only_whole_controls_and_writable_settings_are_written, set_up),
        cmocka_unit_test_setup(a_write_waits_for_its_driver, set_up),
        cmocka_unit_test_setup(names_are_listed_in_order_from_any_name, set_up),
        cmocka_unit_test_setup(the_rest_gets_its_negative_reply, set_up),
        cmocka_unit_test_setup(the_quiet_make_way_and_time_out, set_up),
        cmocka_unit_test_setup(a_model_with_a_fault_is_refused, set_up),
        cmocka_unit_test_setup(the_client_continues_lists_and_comes_back_after_a_loss, set_up),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    world_end(&place);
    /* An Identify comes in three DTs, of which one is empty; then a Conclude and a release. */
    contract subject = {
        .start = start,
        .at_rest = at_rest,
        .stop = stop,
        .request = test_hex(MMS_CONNECT_HEX MMS_ASSOCIATE_HEX
                            "0300000d02f00001000100610e0300000702f000"
                            "0300001502f080300c020103a007a0050201018200"
                            "0300001602f0800100010061093007020103a0028b00"
                            "0300001902f0800910c10e610c300a020101a0056203800100"),
        .reply =
            test_hex(CONFIRMED ACCEPTED
                     "8002020081010582010583010aa416800101810305e100820c03ee08000000000000000018"
                     "0300002202f0800100010061153013020103a00ea10c020101a20780015681008200"
                     "0300001602f0800100010061093007020103a0028c00"
                     "0300001902f0800a10c10e610c300a020101a0056303800100"),
    };
    return failures + contract_run(&subject);
}
