/* The connection: sequence numbers, the windows k and w, the timers, and starting and stopping. */
#include "iec104_station.h"

#include <string.h>

enum { START = 0x07, STARTED = 0x0b, STOP = 0x13, STOPPED = 0x23, TEST = 0x43, TESTED = 0x83 };

#define NUMBERS 0x7fffU
#define CONTROL_SIZE 6

_Static_assert(sizeof(tare_iec104_station) + TARE_ALIGNMENT <= TARE_IEC104_SIZE,
               "TARE_IEC104_SIZE");

static unsigned outstanding(const iec104_session *session) {
    return (unsigned)(session->next - session->confirmed) & NUMBERS;
}

static bool take_confirmation(tare_iec104_station *station, uint16_t number) {
    iec104_session *session = &station->session;
    unsigned count = (unsigned)(number - session->confirmed) & NUMBERS;
    if (count > outstanding(session)) {
        return false;
    }
    if (count) {
        station->settled = session->unconfirmed[(number - 1U) % IEC104_WINDOW_LIMIT].change;
    }
    session->confirmed = number;
    return true;
}

static bool take_function(iec104_session *session, uint8_t function) {
    switch (function) {
    case START:
        session->started = true;
        session->stopping = false;
        session->answer = STARTED;
        break;
    case STOP:
        session->stopping = true;
        break;
    case TEST:
        session->answer = TESTED;
        break;
    case TESTED:
        session->testing = false;
        break;
    default:
        return false;
    }
    return true;
}

static tare_status take_frame(tare_iec104_station *station, const tare_iec104_frame *frame) {
    iec104_session *session = &station->session;
    session->heard = tare_task_now(&station->task);
    if (frame->format != TARE_IEC104_I) {
        bool good = frame->format == TARE_IEC104_S ? take_confirmation(station, frame->received)
                                                   : take_function(session, frame->function);
        return good ? TARE_OK : TARE_ERROR_PROTOCOL;
    }
    if (!session->started || frame->sent != session->expected ||
        !take_confirmation(station, frame->received)) {
        return TARE_ERROR_PROTOCOL;
    }
    session->expected = (session->expected + 1) & NUMBERS;
    session->owing_since = session->owed++ ? session->owing_since : session->heard;
    return tare_iec104_take(station, frame->asdu);
}

static tare_status receive(tare_iec104_station *station) {
    iec104_session *session = &station->session;
    tare_writer input = tare_writer_of(session->input, sizeof session->input);
    tare_iec104_frame frame;
    tare_status status;
    input.size = session->input_size;
    for (;;) {
        tare_slice held = tare_written(&input);
        if ((status = tare_iec104_next(&held, &frame)) != TARE_AGAIN) {
            session->input_size = 0;
            return status == TARE_OK ? take_frame(station, &frame) : status;
        }
        status = tare_stream_read(station->master.stream, &input,
                                  input.size < 2 ? 2 : 2U + session->input[1]);
        session->input_size = input.size;
        if (status != TARE_OK) {
            return status;
        }
    }
}

static bool put_frame(iec104_session *session, unsigned first, unsigned second, size_t size) {
    tare_writer control = tare_writer_of(session->output, CONTROL_SIZE);
    tare_write_u8(&control, 0x68);
    tare_write_u8(&control, (uint8_t)(4 + size));
    tare_write_le(&control, first, 2);
    tare_write_le(&control, second, 2);
    session->unsent = tare_slice_of(session->output, CONTROL_SIZE + size);
    return true;
}

static bool put_numbered(iec104_session *session, unsigned first, size_t size, bool confirms) {
    if (confirms) {
        session->owed = 0;
        session->admitted = session->expected;
    }
    return put_frame(session, first, (unsigned)session->admitted << 1, size);
}

/* Whether there is a frame to send. */
static bool compose(tare_iec104_station *station, tare_time now) {
    iec104_session *session = &station->session;
    const tare_iec104_config *config = &station->config;
    tare_writer asdu = tare_writer_of(session->output + CONTROL_SIZE, IEC104_ASDU_LIMIT);
    if (session->answer) {
        put_frame(session, session->answer, 0, 0);
        session->answer = 0;
        return true;
    }
    if (session->started && !session->stopping && outstanding(session) < config->k) {
        tare_iec104_report(station, &asdu);
    }
    bool keeps_up = session->replies_size <= IEC104_BACKLOG;
    if (asdu.size) {
        unsigned number = session->next;
        session->unconfirmed[number % IEC104_WINDOW_LIMIT].time = now;
        session->unconfirmed[number % IEC104_WINDOW_LIMIT].change = station->told;
        session->next = (number + 1) & NUMBERS;
        return put_numbered(session, number << 1, asdu.size, keeps_up);
    }
    if (session->owed && ((keeps_up && session->owed >= config->w) || session->stopping ||
                          now >= session->owing_since + TARE_MILLISECONDS(config->t2_ms))) {
        return put_numbered(session, 1, 0, true);
    }
    if (session->stopping && !outstanding(session)) {
        session->started = session->stopping = false;
        return put_frame(session, STOPPED, 0, 0);
    }
    if (!session->testing &&
        (station->master.doubted || now >= session->heard + TARE_MILLISECONDS(config->t3_ms))) {
        station->master.doubted = false;
        session->testing = true;
        session->tested = now;
        return put_frame(session, TEST, 0, 0);
    }
    return false;
}

static tare_time earlier(tare_time a, tare_time b) {
    return a < b ? a : b;
}

/* Returns false if t1 has run out. */
static bool set_timer(tare_iec104_station *station, tare_time now) {
    const iec104_session *session = &station->session;
    const tare_iec104_config *config = &station->config;
    tare_time quiet = session->heard + TARE_MILLISECONDS(config->t3_ms);
    /* Output that is stuck keeps the test frame from going. */
    tare_time asked = session->testing ? session->tested : quiet;
    if (outstanding(session)) {
        asked = earlier(asked, session->unconfirmed[session->confirmed % IEC104_WINDOW_LIMIT].time);
    }
    tare_time limit = asked + TARE_MILLISECONDS(config->t1_ms);
    tare_time owing = session->owing_since + TARE_MILLISECONDS(config->t2_ms);
    tare_timer_set(&station->timer, earlier(earlier(limit, quiet > now ? quiet : TARE_NEVER),
                                            session->owed && owing > now ? owing : TARE_NEVER));
    return now < limit;
}

static tare_status converse(tare_iec104_station *station) {
    iec104_session *session = &station->session;
    tare_time now = tare_task_now(&station->task);
    tare_status status = tare_iec104_finish_command(station);
    while (status == TARE_OK &&
           (status = tare_stream_write(station->master.stream, &session->unsent)) == TARE_OK) {
        status = compose(station, now) ? TARE_OK : receive(station);
    }
    return status == TARE_AGAIN && !set_timer(station, now) ? TARE_ERROR_TIMEOUT : status;
}

static void hang_up(tare_iec104_station *station, bool abort) {
    tare_sole_peer_drop(&station->master, abort);
    tare_points_unfollow(&station->cursor);
    tare_point_command_cancel(&station->write);
    tare_timer_set(&station->timer, TARE_NEVER);
}

static void run(tare_task *task) {
    tare_iec104_station *station = TARE_CONTAINER(task, tare_iec104_station, task);
    tare_status status = station->master.stream ? converse(station) : TARE_AGAIN;
    if (status != TARE_AGAIN) {
        station->counters.dropped += status != TARE_END && status != TARE_ERROR_RESET;
        hang_up(station, status != TARE_END);
    }
    if (tare_sole_peer_accept(&station->master, &station->counters.denied)) {
        /* What the last connection did not confirm is sent again. */
        memset(&station->session, 0, sizeof station->session);
        station->session.heard = tare_task_now(task);
        station->told = station->settled;
        station->following = station->settled + 1;
        tare_points_follow(station->config.points, &station->cursor, station->settled, task);
    }
}

static bool is_valid(const tare_iec104_config *config) {
    bool good =
        config->points && config->k <= IEC104_WINDOW_LIMIT && config->common_address != 0xffff;
    for (uint32_t i = 0; good && i < config->count; i++) {
        const tare_iec104_mapping *each = &config->mappings[i];
        good = each->point < tare_points_total(config->points) &&
               (!i || each->point > each[-1].point) &&
               tare_points_definition(config->points, each->point)->type != TARE_TYPE_TEXT &&
               each->address && (each->address | each->command_address) >> 24 == 0 &&
               each->form <= TARE_IEC104_COUNTER;
    }
    return good;
}

size_t tare_iec104_size(const tare_iec104_config *config) {
    (void)config;
    return TARE_IEC104_SIZE;
}

tare_status tare_iec104_start(tare_loop *loop, const tare_iec104_config *config,
                              tare_address *address, tare_memory *memory,
                              tare_iec104_station **station) {
    if (!is_valid(config)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_iec104_station *self = tare_memory_take(memory, tare_iec104_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    self->config = *config;
    self->config.common_address = (uint16_t)TARE_DEFAULT(config->common_address, 1);
    self->config.k = (uint8_t)TARE_DEFAULT(config->k, 12);
    self->config.w = (uint8_t)TARE_DEFAULT(config->w, 8);
    self->config.t1_ms = (uint32_t)TARE_DEFAULT(config->t1_ms, 15000);
    self->config.t2_ms = (uint32_t)TARE_DEFAULT(config->t2_ms, 10000);
    self->config.t3_ms = (uint32_t)TARE_DEFAULT(config->t3_ms, 20000);
    self->config.command_timeout_ms = (uint32_t)TARE_DEFAULT(config->command_timeout_ms, 30000);
    if (config->count) {
        tare_sample newest;
        tare_points_get(config->points, 0, &newest);
        self->settled = newest.sequence;
    }
    tare_task_init(&self->task, tare_loop_scheduler(loop), run);
    tare_timer_init(&self->timer, &self->task);
    tare_status status =
        tare_sole_peer_listen(&self->master, loop, address, config->allowed, &self->task);
    if (status == TARE_OK) {
        *station = self;
    }
    return status;
}

void tare_iec104_stop(tare_iec104_station *station) {
    hang_up(station, false);
    tare_sole_peer_stop(&station->master);
    tare_task_cancel(&station->task);
}

const tare_iec104_counters *tare_iec104_count(const tare_iec104_station *station) {
    return &station->counters;
}
