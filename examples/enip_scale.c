/* An EtherNet/IP adapter on loopback: assembly 100 is a weight, and 150 takes the weight of the
 * empty container. enip_scale [PORT] */
#include <stdio.h>
#include <stdlib.h>
#include <tare/enip_adapter.h>
#include <tare/posix.h>

enum { WEIGHT, CONTAINER };

int main(int count, char **words) {
    static const tare_point_definition definitions[] = {
        {.name = "weight", .type = TARE_TYPE_F32},
        {.name = "container", .type = TARE_TYPE_F32, .writable = true, .maximum = 50}};
    static const tare_enip_member members[] = {{WEIGHT, .assembly = 100},
                                               {CONTAINER, .assembly = 150}};
    static uint8_t
        bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_POINTS_SIZE(2, 0, 0) + TARE_ENIP_SIZE(0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_points_config table = {.definitions = definitions, .count = 2};
    tare_enip_config config = {.members = members, .count = 2, .identity.name = TARE_TEXT("Scale")};
    uint16_t port = count > 1 ? (uint16_t)strtoul(words[1], NULL, 10) : TARE_ENIP_PORT;
    tare_address address = {{127, 0, 0, 1}, .port = port, .family = TARE_IPV4};
    tare_loop *loop;
    tare_enip_adapter *adapter;
    tare_status status = tare_posix_start(NULL, &memory, &loop);
    if (status || (status = tare_points_start(loop, &table, &memory, &config.points)) ||
        (status = tare_enip_start(loop, &config, &address, &memory, &adapter))) {
        return fprintf(stderr, "enip_scale: %s\n", tare_status_text(status)), 1;
    }
    for (tare_sample container; status == TARE_OK; tare_loop_poll(loop, TARE_NEVER)) {
        tare_points_get(config.points, CONTAINER, &container);
        /* A load cell would give the 80. */
        status = tare_points_set(config.points, WEIGHT, tare_value_f32(80 - container.value.as.f32),
                                 TARE_QUALITY_GOOD, 0);
    }
    return 1;
}
