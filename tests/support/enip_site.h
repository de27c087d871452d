/* An adapter named "Tank". Assembly 100 has the level and the pump's bit, 150 the speed and the
 * pump's byte, and 151 is 500 bytes that end with the level. */
#ifndef ENIP_SITE_H
#define ENIP_SITE_H

#include <stdlib.h>
#include <tare/enip_adapter.h>

enum { PUMP, SPEED, LEVEL };

#define ENIP_SITE_SIZE (TARE_POINTS_SIZE(3, 0, 0) + TARE_ENIP_SIZE(2, 2))

typedef struct enip_site {
    tare_points *points;
    tare_enip_adapter *adapter;
} enip_site;

static inline enip_site enip_site_start(tare_loop *loop, tare_memory *memory, tare_address address,
                                        uint16_t sessions) {
    static const tare_point_definition definitions[] = {
        {.name = "pump", .type = TARE_TYPE_BOOL, .writable = true},
        {.name = "speed", .type = TARE_TYPE_I16, .writable = true, .minimum = -9, .maximum = 900},
        {.name = "level", .type = TARE_TYPE_F32}};
    static const tare_enip_member members[] = {{LEVEL, 100, .offset = 0},
                                               {PUMP, 100, 5, .mask = 8},
                                               {SPEED, 150, .offset = 0},
                                               {PUMP, 150, .offset = 2},
                                               {LEVEL, 151, .offset = 496}};
    tare_enip_config config = {NULL,
                               members,
                               5,
                               "10.0.0.2",
                               {0x1234, 0x2b, 7, 2, 3, 0, 0x0a0b0c0d, TARE_TEXT("Tank")},
                               sessions,
                               .connections = 2};
    enip_site site;
    if (tare_points_start(loop, &(tare_points_config){.definitions = definitions, .count = 3},
                          memory, &config.points) ||
        tare_points_set(config.points, LEVEL, tare_value_f32(1.5F), TARE_QUALITY_GOOD, 0) ||
        tare_enip_start(loop, &config, &address, memory, &site.adapter)) {
        abort();
    }
    site.points = config.points;
    return site;
}

#endif
