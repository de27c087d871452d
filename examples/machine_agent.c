/* An MTConnect agent on loopback for a mill with one temperature: machine_agent [URL], then
 * curl http://127.0.0.1:5000/current */
#include <stdio.h>
#include <tare/mtconnect.h>
#include <tare/posix.h>

static const tare_point_definition heat = {.name = "spindle_heat", .type = TARE_TYPE_F32};
static const tare_mtconnect_type temperature = {"TEMPERATURE", "Temperature", NULL,
                                                TARE_MTCONNECT_SAMPLE};
static const tare_mtconnect_item item = {.point = 0, .type = &temperature, .units = "CELSIUS"};

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_HTTP_SIZE(0, 0, 3072) +
                         TARE_POINTS_SIZE(1, 0, 0) + TARE_MTCONNECT_SIZE(1, 0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_points_config table = {.definitions = &heat, .count = 1};
    tare_mtconnect_config config = {
        .name = "mill", .uuid = "mill-1", .items = &item, .item_count = 1};
    tare_http_route route = {"GET", NULL, tare_mtconnect_serve, NULL};
    tare_http_config web = {.routes = &route, .route_count = 1, .exchange_size = 3072};
    tare_loop *loop;
    tare_mtconnect *agent;
    tare_http_server *server;
    tare_status status;
    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_points_start(loop, &table, &memory, &config.points)) ||
        (status = tare_points_set(config.points, 0, tare_value_f32(41.5F), TARE_QUALITY_GOOD, 0)) ||
        (status = tare_mtconnect_start(loop, &config, &memory, &agent)) ||
        (status = tare_http_start(loop, &web, &memory, &server)) ||
        (status = tare_http_listen(server, count > 1 ? words[1] : "http://127.0.0.1:5000", NULL))) {
        return fprintf(stderr, "machine_agent: %s\n", tare_status_text(status)), 1;
    }
    route.user = agent;
    tare_loop_run(loop);
    return 0;
}
