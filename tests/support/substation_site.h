/* A few points behind an MMS server, with messages for it. */
#ifndef SUBSTATION_SITE_H
#define SUBSTATION_SITE_H

#include <stdlib.h>
#include <tare/goose.h>
#include <tare/mms_server.h>

enum { BREAKER, POWER, NOTE, LOCK, TAP, SUBSTATION_POINTS };

#define SUBSTATION_SIZE \
    (TARE_POINTS_SIZE(SUBSTATION_POINTS, 8, 0) + TARE_MMS_SERVER_SIZE(32, 2, 512))

/* A transport connection and an association, as a captured master makes them. */
#define MMS_CONNECT_HEX "0300001611e00000000100c0010dc2020001c1020001"
#define MMS_ASSOCIATE_HEX                                                                        \
    "030000bb02f0800db20506130100160102140200023302000134020001c19c318199a003800101a28191810400" \
    "000001820400000001a423300f0201010604520100013004060251013010020103060528ca2202013004060251" \
    "01615e305c020101a0576055a107060528ca220203a20706052901876701a30302010ca606060429018767a703" \
    "02010cbe2f282d020103a028a826800300fde881010582010583010aa416800101810305f100820c03ee1c0000" \
    "0408000079ef18"

static inline tare_points *substation_points(tare_loop *loop, tare_memory *memory) {
    static const tare_point_definition definitions[] = {
        {.name = "breaker", .type = TARE_TYPE_BOOL, .writable = true},
        {.name = "power", .type = TARE_TYPE_F64},
        {.name = "note", .type = TARE_TYPE_TEXT, .writable = true, .text_size = 8},
        {.name = "lock", .type = TARE_TYPE_BOOL},
        {.name = "tap", .type = TARE_TYPE_I16, .writable = true, .maximum = 9}};
    tare_points *points;
    if (tare_points_start(
            loop, &(tare_points_config){.definitions = definitions, .count = SUBSTATION_POINTS},
            memory, &points)) {
        abort();
    }
    return points;
}

static inline tare_mms_server *substation_server(tare_loop *loop, tare_memory *memory,
                                                 tare_points *points, tare_address address,
                                                 uint32_t connections) {
    static const tare_mms_variable variables[] = {
        TARE_MMS_MEASURED_OBJECT("D/G$MX$W", POWER),
        TARE_MMS_STATUS_OBJECT("D/G$ST$B", BREAKER),
        TARE_MMS_CONTROL_OBJECT("D/G$CO$B", BREAKER),
        TARE_MMS_LEAF("D/G$SP$Tap", TAP, TARE_MMS_SETTING, 0),
        TARE_MMS_LEAF("D/G$SP$Note", NOTE, TARE_MMS_SETTING, 0),
        TARE_MMS_LEAF("D/G$SP$Lock", LOCK, TARE_MMS_SETTING, 0),
        TARE_MMS_LEAF("D1/Pos", BREAKER, TARE_MMS_POSITION, 0),
        {"C/Maker", {0, TARE_MMS_LABEL, 0}, "Tare"}};
    static const char *const members[] = {"D/G$MX$W$mag", "C/Maker"};
    static const tare_mms_data_set set = {"D/G$Set", members, 2};
    tare_mms_server_config config = {.points = points,
                                     .variables = variables,
                                     .count = sizeof variables / sizeof *variables,
                                     .data_sets = &set,
                                     .data_set_count = 1,
                                     .allowed = "10.0.0.2",
                                     .vendor = "V",
                                     .connections = connections,
                                     .pdu_size = 512};
    tare_mms_server *server;
    if (tare_mms_server_start(loop, &config, &address, memory, &server)) {
        abort();
    }
    return server;
}

#endif
