/* The connection, the link layer, and the cutting of fragments into frames. */
#include "dnp3_outstation.h"

#include "../../core/compiler.h"
#include <string.h>

enum { FROM_MASTER = 0x80, PRIMARY = 0x40, FRAME_COUNT = 0x20, FUNCTION = 0x0f };
enum { RESET_LINK = 0, TEST_LINK = 2, CONFIRMED_DATA, UNCONFIRMED_DATA, REQUEST_STATUS = 9 };
enum { ACK = 0, NACK = 1, LINK_STATUS = 11, NOT_SUPPORTED = 15 };
enum { FINAL_SEGMENT = 0x80, FIRST_SEGMENT = 0x40, SEGMENT_NUMBER = 0x3f };

#define FIRST_RESERVED 0xfff0
#define SMALLEST_FRAGMENT 249

_Static_assert(TARE_ALIGN(sizeof(tare_dnp3_outstation)) + 24 + 1 + TARE_ALIGNMENT <=
                       TARE_DNP3_SIZE(0, 0, 1, 1) &&
                   sizeof(dnp3_event) <= 24 && sizeof(dnp3_reported) <= 16,
               "TARE_DNP3_SIZE");

static void put_frame(tare_dnp3_outstation *self, tare_dnp3_frame *frame, unsigned control) {
    tare_writer output = tare_writer_of(self->session.output, sizeof self->session.output);
    frame->control = (uint8_t)control;
    frame->destination = self->config.master;
    frame->source = self->config.address;
    tare_dnp3_write(&output, frame);
    self->session.unsent = tare_written(&output);
}

static void put_segment(tare_dnp3_outstation *self, tare_dnp3_frame *frame) {
    dnp3_session *session = &self->session;
    tare_slice piece = tare_slice_first(session->fragment, TARE_DNP3_DATA_LIMIT - 1);
    session->fragment = tare_slice_after(session->fragment, piece.size);
    frame->data[0] = (uint8_t)((session->fragment_begins ? FIRST_SEGMENT : 0) |
                               (session->fragment.size ? 0 : FINAL_SEGMENT) |
                               (session->segment_out++ & SEGMENT_NUMBER));
    session->fragment_begins = false;
    memcpy(frame->data + 1, piece.data, piece.size);
    frame->size = (uint8_t)(1 + piece.size);
    put_frame(self, frame, PRIMARY | UNCONFIRMED_DATA);
}

static void take_segment(tare_dnp3_outstation *self, const tare_dnp3_frame *frame) {
    dnp3_session *session = &self->session;
    unsigned header = frame->size ? frame->data[0] : 0;
    tare_writer request = tare_writer_of(session->request, sizeof session->request);
    request.size = header & FIRST_SEGMENT ? 0 : session->request_size;
    tare_write_bytes(&request, tare_slice_after(tare_slice_of(frame->data, frame->size), 1));
    bool good = frame->size && request.status == TARE_OK &&
                ((header & FIRST_SEGMENT) ||
                 (session->assembling && ((header - session->segment_in) & SEGMENT_NUMBER) == 1));
    self->counters.malformed += !good;
    session->assembling = good && !(header & FINAL_SEGMENT);
    session->segment_in = (uint8_t)header;
    session->request_size = request.size;
    if (good && (header & FINAL_SEGMENT)) {
        tare_dnp3_take(self, tare_written(&request), frame->destination);
    }
}

static void take_frame(tare_dnp3_outstation *self, tare_dnp3_frame *frame) {
    dnp3_session *session = &self->session;
    unsigned function = frame->control & FUNCTION;
    unsigned reply = ACK;
    bool broadcast = frame->destination >= DNP3_FIRST_BROADCAST;
    if (!(frame->control & FROM_MASTER) || frame->source != self->config.master ||
        (frame->destination != self->config.address && !broadcast)) {
        self->counters.strangers++;
        return;
    }
    session->heard = tare_task_now(&self->task);
    session->probing = false;
    if (!(frame->control & PRIMARY)) {
        return;
    }
    if (function == UNCONFIRMED_DATA || broadcast) {
        if (function == UNCONFIRMED_DATA) {
            take_segment(self, frame);
        }
        return;
    }
    if (function == RESET_LINK) {
        session->link_reset = true;
        session->frame_count = FRAME_COUNT;
    } else if (function != TEST_LINK && function != CONFIRMED_DATA) {
        reply = function == REQUEST_STATUS ? LINK_STATUS : NOT_SUPPORTED;
    } else if (!session->link_reset) {
        reply = NACK;
    } else if ((frame->control & FRAME_COUNT) == session->frame_count) {
        /* With the other count it is a repeat, which is only acknowledged. */
        session->frame_count ^= FRAME_COUNT;
        if (function == CONFIRMED_DATA) {
            take_segment(self, frame);
        }
    }
    frame->size = 0;
    put_frame(self, frame, reply);
}

static tare_status receive(tare_dnp3_outstation *self, tare_dnp3_frame *frame) {
    dnp3_session *session = &self->session;
    tare_slice held = tare_slice_of(session->input, session->input_size);
    tare_status status = tare_dnp3_next(&held, frame);
    if (status == TARE_AGAIN) {
        tare_writer input = tare_writer_of(session->input, sizeof session->input);
        input.size = held.size;
        status = tare_stream_read(self->master.stream, &input, input.capacity);
        session->input_size = input.size;
        return input.size > held.size ? TARE_OK : status;
    }
    session->input_size = held.size;
    memmove(session->input, held.data, held.size);
    self->counters.malformed += status != TARE_OK;
    if (status == TARE_OK) {
        take_frame(self, frame);
    }
    return TARE_OK;
}

/* Gives `TARE_OK` if it has put a frame. */
static tare_status watch_link(tare_dnp3_outstation *self, tare_dnp3_frame *frame) {
    dnp3_session *session = &self->session;
    tare_time now = tare_task_now(&self->task);
    tare_time quiet = session->heard + TARE_MILLISECONDS(self->config.keep_alive_ms);
    bool can_send = !session->unsent.size && !session->fragment.size;
    if (!session->probing && (self->master.doubted || now >= quiet)) {
        self->master.doubted = false;
        session->probing = true;
        session->probed = now;
        if (can_send) {
            frame->size = 0;
            put_frame(self, frame, PRIMARY | REQUEST_STATUS);
            return TARE_OK;
        }
    }
    tare_time due =
        session->probing ? session->probed + TARE_MILLISECONDS(self->config.timeout_ms) : quiet;
    tare_timer_set(&self->timer, session->confirm_by > now && session->confirm_by < due
                                     ? session->confirm_by
                                     : due);
    return now < due ? TARE_AGAIN : TARE_ERROR_TIMEOUT;
}

static tare_status converse(tare_dnp3_outstation *self) {
    dnp3_session *session = &self->session;
    tare_dnp3_frame frame;
    tare_status status = TARE_OK;
    while (status == TARE_OK) {
        if ((status = tare_stream_write(self->master.stream, &session->unsent)) == TARE_OK) {
            if (!session->fragment.size && !tare_dnp3_advance(self)) {
                /* The device answers within a bounded time, and the master is not heard meanwhile.
                 */
                session->heard = tare_task_now(&self->task);
                return TARE_AGAIN;
            }
            if (session->fragment.size) {
                put_segment(self, &frame);
            } else {
                status = receive(self, &frame);
            }
        }
        status = status == TARE_AGAIN ? watch_link(self, &frame) : status;
    }
    return status;
}

static void hang_up(tare_dnp3_outstation *self, bool abort) {
    tare_sole_peer_drop(&self->master, abort);
    tare_point_command_cancel(&self->write);
    tare_dnp3_settle_events(self, false);
    tare_timer_set(&self->timer, TARE_NEVER);
}

static void run(tare_task *task) {
    tare_dnp3_outstation *self = TARE_CONTAINER(task, tare_dnp3_outstation, task);
    tare_dnp3_collect(self);
    tare_status status = self->master.stream ? converse(self) : TARE_AGAIN;
    if (status != TARE_AGAIN) {
        hang_up(self, status != TARE_END);
    }
    if (tare_sole_peer_accept(&self->master, &self->counters.denied)) {
        memset(&self->session, 0, sizeof self->session);
        self->session.heard = tare_task_now(task);
    }
}

static bool index_mappings(tare_dnp3_outstation *self, uint32_t point_count) {
    const tare_dnp3_config *config = &self->config;
    memset(self->mapping_of, 0xff, point_count * sizeof *self->mapping_of);
    for (uint32_t i = 0; i < config->count; i++) {
        const tare_dnp3_mapping *each = &config->mappings[i];
        tare_sample sample;
        if (each->point >= point_count || self->mapping_of[each->point] != UINT32_MAX ||
            each->kind > TARE_DNP3_ANALOG_OUTPUT || each->event_class > 3 ||
            !(each->deadband >= 0) ||
            (i && (each->kind << 16 | each->index) <= (each[-1].kind << 16 | each[-1].index)) ||
            tare_points_definition(config->points, each->point)->type == TARE_TYPE_TEXT) {
            return false;
        }
        self->mapping_of[each->point] = i;
        tare_points_get(config->points, each->point, &sample);
        tare_dnp3_note_value(self, &sample, true);
    }
    return true;
}

size_t tare_dnp3_size(const tare_dnp3_config *config) {
    uint32_t point_count = config->points ? tare_points_total(config->points) : 0;
    return tare_too_large(point_count, 4) || tare_too_large(config->count, 16)
               ? SIZE_MAX
               : TARE_DNP3_SIZE(point_count, config->count, config->events, config->fragment_size);
}

tare_status tare_dnp3_start(tare_loop *loop, const tare_dnp3_config *config, tare_address *address,
                            tare_memory *memory, tare_dnp3_outstation **outstation) {
    uint32_t point_count = config->points ? tare_points_total(config->points) : 0;
    if (!config->points || config->count > point_count || config->address >= FIRST_RESERVED ||
        config->master >= FIRST_RESERVED || config->fragment_size - 1U < SMALLEST_FRAGMENT - 1) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_dnp3_outstation *self = tare_memory_take(memory, tare_dnp3_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->config = *config;
    self->config.events = (uint16_t)TARE_DEFAULT(config->events, 100);
    self->config.fragment_size = (uint16_t)TARE_DEFAULT(config->fragment_size, 2048);
    self->config.timeout_ms = (uint32_t)TARE_DEFAULT(config->timeout_ms, 5000);
    self->config.keep_alive_ms = (uint32_t)TARE_DEFAULT(config->keep_alive_ms, 60000);
    self->indications = DNP3_RESTARTED;
    self->events = (dnp3_event *)(void *)(self + 1);
    self->reported = (dnp3_reported *)(void *)(self->events + self->config.events);
    self->mapping_of = (uint32_t *)(void *)(self->reported + config->count);
    self->fragment = (uint8_t *)(self->mapping_of + point_count);
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_status status =
        index_mappings(self, point_count)
            ? tare_sole_peer_listen(&self->master, loop, address, config->allowed, &self->task)
            : TARE_ERROR_ARGUMENT;
    if (status == TARE_OK) {
        tare_points_follow(config->points, &self->cursor, TARE_POINTS_NEW, &self->task);
        *outstation = self;
    }
    return status;
}

void tare_dnp3_stop(tare_dnp3_outstation *outstation) {
    hang_up(outstation, false);
    tare_sole_peer_stop(&outstation->master);
    tare_points_unfollow(&outstation->cursor);
    tare_task_cancel(&outstation->task);
}

const tare_dnp3_counters *tare_dnp3_count(const tare_dnp3_outstation *outstation) {
    return &outstation->counters;
}
