/* A CoAP server with one resource, which can be observed.
 *
 *   coap_clock [PORT]
 *   coap-client -s 10 coap://127.0.0.1/seconds
 */
#include <stdio.h>
#include <stdlib.h>
#include <tare/coap.h>
#include <tare/number.h>
#include <tare/posix.h>

static tare_coap_server *server;
static tare_timer timer;
static uint32_t seconds;

static uint8_t tell_seconds(const tare_coap_request *request, tare_coap_reply *reply) {
    if (request->message.code != TARE_COAP_GET) {
        return TARE_COAP_BAD_METHOD;
    }
    tare_write_decimal(&reply->body, seconds);
    reply->format = TARE_COAP_TEXT;
    reply->topic = 0;
    return TARE_COAP_CONTENT;
}

static void tick(tare_task *task) {
    seconds++;
    tare_coap_notify(server, NULL, 0);
    tare_timer_set(&timer, tare_task_now(task) + TARE_SECONDS(1));
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_COAP_SIZE(0, 0, 0, 0, 0)];
    static const tare_coap_route routes[] = {
        {.path = "/seconds", .handler = tell_seconds, .attributes = ";ct=0;obs"}};
    tare_memory memory = TARE_MEMORY(bytes);
    tare_coap_config config = {.routes = routes, .route_count = 1};
    tare_address address = {
        {127, 0, 0, 1}, 0, count > 1 ? (uint16_t)strtoul(words[1], NULL, 10) : 5683, TARE_IPV4};
    tare_loop *loop;
    tare_endpoint *endpoint;
    tare_task task;
    tare_status status;

    if ((status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_endpoint_open(loop, &address, NULL, &endpoint)) ||
        (status = tare_coap_start(loop, &config, endpoint, &memory, &server))) {
        return fprintf(stderr, "coap_clock: %s\n", tare_status_text(status)), 1;
    }
    tare_task_init(&task, tare_loop_scheduler(loop), tick);
    tare_timer_init(&timer, &task);
    tare_task_wake(&task);
    printf("Listening on port %d\n", endpoint->address.port);
    fflush(stdout);
    tare_loop_run(loop);
}
