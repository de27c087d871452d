#include "sim_client.h"

#include "testing.h"

void world_start(world *self, uint64_t seed, uint32_t window) {
    tare_sim_config config = {.seed = seed, .connections = 24, .window = window};
    size_t size = tare_sim_size(&config) + (1U << 20);
    self->memory = (tare_memory){memset(malloc(size), 0xa5, size), size, 0, 0};
    assert_ok(tare_sim_start(&config, &self->memory, &self->sim));
    self->loop = tare_sim_loop(self->sim, 0);
    self->client_loop = tare_sim_loop(self->sim, 1);
}

void world_end(world *self) {
    free(self->memory.data);
    self->memory.data = NULL;
}

static void pump(tare_task *task) {
    sim_client *client = TARE_CONTAINER(task, sim_client, task);
    tare_status status = tare_stream_write(client->stream, &client->unsent);
    if (status != TARE_OK && status != TARE_AGAIN) {
        client->unsent.size = 0;
    }
    if (status == TARE_OK && client->finishes) {
        client->finishes = false;
        tare_stream_finish(client->stream);
    }
    status = tare_stream_read(client->stream, &client->received, client->read_limit);
    client->outcome = status == TARE_OK ? TARE_AGAIN : status;
    client->text[client->received.size] = '\0';
}

void client_open(sim_client *client, world *place, uint16_t port, tare_layer *layer) {
    tare_address address = tare_sim_address(0, port);
    client->world = place;
    client->unsent = tare_text(NULL);
    client->read_limit = sizeof client->text - 1;
    client->finishes = false;
    client->outcome = TARE_AGAIN;
    client->received = tare_writer_of(client->text, client->read_limit);
    client->text[0] = '\0';
    tare_task_init(&client->task, tare_loop_scheduler(place->client_loop), pump);
    assert_ok(tare_connect(place->client_loop, &address, &client->task, &client->stream));
    if (layer) {
        assert_ok(layer->wrap(layer, client->stream, TARE_TEXT("device.test"), &client->stream));
    }
}

void client_queue(sim_client *client, tare_slice bytes) {
    assert_int_equal(client->unsent.size, 0);
    client->unsent = bytes;
    tare_task_wake(&client->task);
}

const char *client_ask(sim_client *client, const char *text) {
    size_t before = client->received.size;
    client_queue(client, tare_text(text));
    tare_sim_run(client->world->sim, TARE_MILLISECONDS(10));
    return client->text + before;
}

void client_read_up_to(sim_client *client, size_t limit) {
    client->read_limit = limit < sizeof client->text ? limit : sizeof client->text - 1;
    tare_task_wake(&client->task);
}

void client_close(sim_client *client, bool abort) {
    client->stream->operations->close(client->stream, abort);
    tare_task_cancel(&client->task);
}
