#include "scripted_fetch.h"

#include <stdlib.h>
#include <string.h>

static void drop_accepted(scripted *self) {
    tare_stream_close(self->accepted);
    self->accepted = NULL;
    self->replying = false;
    tare_task_wake(&self->server_task);
}

static bool step_is_due(const scripted *self) {
    const char *end = self->steps->after ? self->steps->after : "\r\n\r\n";
    return self->requests.size >= self->step_start + strlen(end) &&
           strcmp(self->request_text + self->requests.size - strlen(end), end) == 0;
}

static void play(tare_task *task) {
    scripted *self = TARE_CONTAINER(task, scripted, server_task);
    if (!self->accepted) {
        if (tare_listener_accept(self->listener, task, &self->accepted) != TARE_OK) {
            return;
        }
        self->connections++;
    }
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        if (self->replying) {
            status = tare_stream_write(self->accepted, &self->unsent);
            self->replying = status != TARE_OK;
            status = status == TARE_OK && self->steps[-1].hang_up ? TARE_END : status;
        } else if (self->steps_left && step_is_due(self)) {
            self->unsent = self->steps++->reply;
            self->steps_left--;
            self->step_start = self->requests.size;
            self->replying = true;
        } else {
            status = tare_stream_read(self->accepted, &self->requests, self->requests.size + 1);
        }
    }
    if (status != TARE_AGAIN) {
        drop_accepted(self);
    }
}

static void own_fetch(tare_task *task) {
    scripted *self = TARE_CONTAINER(task, scripted, owner);
    if (self->outcome != TARE_AGAIN) {
        return;
    }
    tare_span space;
    while (tare_stream_reserve(self->stream, 1, &space) == TARE_OK) {
        tare_slice rest =
            tare_slice_after(self->upload, (size_t)tare_http_client_sent(self->client));
        tare_writer piece = tare_writer_of(space.data, space.size);
        tare_write_bytes(&piece, tare_slice_first(rest, space.size));
        tare_stream_commit(self->stream, piece.size);
        if (piece.size == 0) {
            tare_stream_finish(self->stream);
        }
    }
    self->outcome = tare_stream_read(self->stream, &self->body, self->body.capacity);
}

void scripted_start(scripted *self, uint32_t segment, const script_step *steps, size_t count) {
    memset(self, 0, sizeof *self);
    memset(self->memory, 0xa5, sizeof self->memory);
    tare_memory memory = TARE_MEMORY(self->memory);
    tare_address address = tare_sim_address(0, 80);
    self->steps = steps;
    self->steps_left = count;
    self->requests = tare_writer_of(self->request_text, sizeof self->request_text - 1);
    if (tare_sim_start(&(tare_sim_config){segment, 0, 0, 300}, &memory, &self->sim) != TARE_OK) {
        abort();
    }
    tare_sim_network(self->sim)->segment = segment;
    tare_loop *server = tare_sim_loop(self->sim, 0);
    tare_loop *client = tare_sim_loop(self->sim, 1);
    tare_http_client_config config = {.headers = "X-Kept", .head_limit = 4096};
    tare_task_init(&self->server_task, tare_loop_scheduler(server), play);
    tare_task_init(&self->owner, tare_loop_scheduler(client), own_fetch);
    if (tare_listen(server, &address, &self->server_task, &self->listener) != TARE_OK ||
        tare_http_client_start(client, &config, &memory, &self->client) != TARE_OK) {
        abort();
    }
}

tare_status scripted_fetch(scripted *self, const tare_http_fetch_config *config) {
    memset(self->body_text, 0, sizeof self->body_text);
    self->body = tare_writer_of(self->body_text, sizeof self->body_text - 1);
    tare_status status = tare_http_fetch(self->client, config, &self->owner, &self->stream);
    if (status != TARE_OK) {
        return status;
    }
    self->outcome = TARE_AGAIN;
    for (size_t seconds = 0; seconds < 400 && self->outcome == TARE_AGAIN; seconds++) {
        tare_sim_run(self->sim, TARE_SECONDS(1));
    }
    tare_stream_close(self->stream);
    return self->outcome;
}

uint32_t scripted_stop(scripted *self) {
    tare_http_client_stop(self->client);
    tare_sim_run(self->sim, TARE_SECONDS(100));
    return tare_sim_open_count(self->sim, 1);
}
