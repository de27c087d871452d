/* Prints the body at a URL: fetch http://localhost:8000/ [DNS-SERVER] */
#include <stdio.h>
#include <tare/http_client.h>
#include <tare/posix.h>

static tare_stream *body;
static tare_status outcome = TARE_AGAIN;

static void print_body(tare_task *task) {
    (void)task;
    tare_slice input;
    while ((outcome = tare_stream_peek(body, &input)) == TARE_OK) {
        fwrite(input.data, 1, input.size, stdout);
        tare_stream_consume(body, input.size);
    }
}

int main(int count, char **words) {
    static uint8_t
        bytes[TARE_SOCKETS_SIZE(4, 0, 0) + TARE_RESOLVER_SIZE(0, 0) + TARE_HTTP_CLIENT_SIZE(0, 0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_address server;
    tare_resolver_config names = {.servers = &server, .server_count = count > 2};
    tare_http_client_config config = {0};
    tare_http_fetch_config fetch = {.url =
                                        tare_text(count > 1 ? words[1] : "http://localhost:8000")};
    tare_loop *loop;
    tare_http_client *client;
    tare_task task;
    tare_status status;
    if ((count > 2 && (status = tare_address_parse(tare_text(words[2]), 53, &server))) ||
        (status = tare_posix_start(&(tare_sockets_config){.sockets = 4}, &memory, &loop)) ||
        (status = tare_resolver_start(&names, &memory, &config.dialer.resolver)) ||
        (status = tare_http_client_start(loop, &config, &memory, &client))) {
        return fprintf(stderr, "fetch: %s\n", tare_status_text(status)), 1;
    }
    tare_task_init(&task, tare_loop_scheduler(loop), print_body);
    status = tare_http_fetch(client, &fetch, &task, &body);
    while (status == TARE_OK && outcome == TARE_AGAIN) {
        tare_loop_poll(loop, TARE_NEVER);
    }
    const tare_http_response *response;
    if (outcome != TARE_END || tare_http_client_response(client, &response) != TARE_OK) {
        return fprintf(stderr, "fetch: %s\n", tare_http_client_cause(client)), 1;
    }
    tare_stream_close(body);
    tare_http_client_stop(client);
    return response->code / 100 != 2;
}
