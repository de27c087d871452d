/* An IEC 61850 device on loopback, which can also publish GOOSE: feeder_bay [PORT [INTERFACE]] */
#include <stdio.h>
#include <stdlib.h>
#include <tare/goose.h>
#include <tare/mms_server.h>
#include <tare/posix.h>
#include <tare/posix_ethernet.h>

enum { BREAKER, POWER, POINTS };

static const tare_point_definition definitions[] = {
    {.name = "breaker", .type = TARE_TYPE_BOOL, .writable = true},
    {.name = "power", .type = TARE_TYPE_F32, .unit = "W"}};

static const tare_mms_variable model[] = {
    TARE_MMS_STATUS_OBJECT("Bay/GGIO1$ST$SPCSO1", BREAKER),
    TARE_MMS_CONTROL_OBJECT("Bay/GGIO1$CO$SPCSO1", BREAKER),
    /* 1 is direct control with normal security. */
    TARE_MMS_LEAF("Bay/GGIO1$CF$SPCSO1$ctlModel", 1, TARE_MMS_ENUMERATED, 0),
    TARE_MMS_MEASURED_OBJECT("Bay/MMXU1$MX$TotW", POWER)};
enum { LEAVES = sizeof model / sizeof *model };

static const tare_mms_attribute events[] = {{.point = BREAKER, .kind = TARE_MMS_VALUE},
                                            {.point = BREAKER, .kind = TARE_MMS_QUALITY}};

static tare_status publish(tare_loop *loop, tare_points *points, const char *interface,
                           tare_memory *memory) {
    tare_goose_publisher_config config = {.points = points,
                                          .members = events,
                                          .count = 2,
                                          .control_block = "Bay/LLN0$GO$gcb1",
                                          .data_set = "Bay/LLN0$Events",
                                          .tagged = true,
                                          .priority = 4};
    tare_ethernet *link;
    tare_goose_publisher *publisher;
    tare_status status = tare_posix_ethernet_open(loop, interface, TARE_GOOSE_ETHERTYPE, &link);
    return status ? status : tare_goose_publisher_start(loop, &config, link, memory, &publisher);
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_POINTS_SIZE(POINTS, 0, 0) +
                         TARE_MMS_SERVER_SIZE(LEAVES, 0, 0) + TARE_GOOSE_PUBLISHER_SIZE];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_address address = {{127, 0, 0, 1}, .family = TARE_IPV4};
    address.port = count > 1 ? (uint16_t)strtoul(words[1], NULL, 10) : 10102;
    tare_points_config table = {.definitions = definitions, .count = POINTS};
    tare_mms_server_config config = {
        .variables = model, .count = LEAVES, .vendor = "Tare", .model = "feeder_bay"};
    tare_loop *loop;
    tare_mms_server *server;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_points_start(loop, &table, &memory, &config.points)) ||
        (status = tare_points_set(config.points, BREAKER, tare_value_bool(false), TARE_QUALITY_GOOD,
                                  0)) ||
        (status =
             tare_points_set(config.points, POWER, tare_value_f32(1250), TARE_QUALITY_GOOD, 0)) ||
        (status = tare_mms_server_start(loop, &config, &address, &memory, &server)) ||
        (count > 2 && (status = publish(loop, config.points, words[2], &memory)))) {
        return fprintf(stderr, "feeder_bay: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
    return 0;
}
