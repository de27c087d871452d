/* Requests, and their replies as one document or as an endless series of parts. */
#include "mtconnect_document.h"

#include "../../core/list.h"
#include <tare/number.h>
#include <tare/url.h>

/* No document has a line that begins with a dash: in a text, line ends are escaped. */
#define BOUNDARY "tare-mtconnect"
#define DEFAULT_COUNT 100
#define DEFAULT_HEARTBEAT_MS 10000
/* What a piece counts for in the work budget, beside its bytes. */
#define PIECE_COST 64
/* Pieces go to the stream together until they make this many bytes. */
#define GATHERED 384

enum { WRITING, MEASURING, RESTING, FINISHING };

typedef struct reply {
    mtconnect_viewer viewer;
    tare_timer timer;
    tare_time last_part;
    tare_http_exchange exchange;
    tare_slice unsent;
    uint64_t length;
    uint32_t count, interval_ms, heartbeat_ms;
    uint8_t stage;
    bool streaming;
    mtconnect_document document;
    uint8_t piece[];
} reply;

_Static_assert(sizeof(reply) + GATHERED + MTCONNECT_PIECE_SIZE(0) <=
                   TARE_MTCONNECT_EXCHANGE_SIZE(0),
               "TARE_MTCONNECT_EXCHANGE_SIZE");

/* Returns the reply's status code. */
static unsigned refuse(reply *self, unsigned status, const char *code, const char *complaint) {
    self->document.kind = MTCONNECT_ERROR;
    self->document.code = code;
    self->document.complaint = complaint;
    return status;
}

static unsigned out_of_range(reply *self, const char *complaint) {
    return refuse(self, 404, "OUT_OF_RANGE", complaint);
}

/* Whether it is given. `*good` is cleared if it is no number from `minimum` up. */
static bool read_number(tare_slice query, const char *name, int64_t minimum, int64_t *number,
                        bool *good) {
    uint8_t bytes[24];
    tare_writer text = tare_writer_of(bytes, sizeof bytes);
    tare_status status = query.size ? tare_form_value(query, name, &text) : TARE_ERROR_NOT_FOUND;
    if (status == TARE_ERROR_NOT_FOUND) {
        return false;
    }
    tare_reader digits = tare_reader_of(tare_written(&text));
    *number = tare_read_signed(&digits, INT64_MIN + 1, INT64_MAX);
    *good =
        *good && status == TARE_OK && tare_reader_finish(&digits) == TARE_OK && *number >= minimum;
    return true;
}

static void stamp(const tare_mtconnect *agent, mtconnect_document *document) {
    document->first = agent->first;
    document->last = agent->next - 1;
    document->time = tare_points_now(agent->config.points);
}

/* A negative count goes back from `from`, or from the newest. */
static unsigned choose_sample(const tare_mtconnect *agent, reply *self, uint64_t from,
                              int64_t count) {
    uint64_t size = (uint64_t)(count < 0 ? -count : count);
    if (from && (from < agent->first || from > agent->next)) {
        return out_of_range(self, "'from' is not between firstSequence and nextSequence");
    }
    if (!size || size > agent->config.observations) {
        return out_of_range(self, "'count' is zero or beyond bufferSize");
    }
    self->count = (uint32_t)size;
    mtconnect_document *document = &self->document;
    if (count < 0) {
        document->next = from && from < agent->next ? from + 1 : agent->next;
        document->from =
            document->next - agent->first > size ? document->next - size : agent->first;
    } else {
        document->from = from ? from : agent->first;
        document->next = agent->next - document->from > size ? document->from + size : agent->next;
    }
    return 200;
}

static unsigned read_query(const tare_mtconnect *agent, reply *self, tare_slice query) {
    bool sampling = self->document.kind == MTCONNECT_SAMPLE;
    uint32_t size = agent->config.observations;
    int64_t from = 0, count = size < DEFAULT_COUNT ? size : DEFAULT_COUNT;
    int64_t interval = 0, heartbeat = DEFAULT_HEARTBEAT_MS;
    bool good = true;
    if (read_number(query, "path", 0, &from, &good) || read_number(query, "to", 0, &from, &good)) {
        return refuse(self, 400, "UNSUPPORTED", "'path' and 'to' are not supported");
    }
    bool placed = read_number(query, sampling ? "from" : "at", 0, &from, &good);
    bool repeats = read_number(query, "interval", !sampling, &interval, &good);
    read_number(query, "count", INT64_MIN, &count, &good);
    read_number(query, "heartbeat", 1, &heartbeat, &good);
    if (!good || interval > INT32_MAX || heartbeat > INT32_MAX) {
        return refuse(self, 400, "INVALID_REQUEST",
                      "A parameter is not a whole number in its range");
    }
    if (repeats && (sampling ? count < 0 : placed)) {
        return refuse(self, 400, "INVALID_REQUEST", "'interval' takes no 'at' or negative 'count'");
    }
    if (repeats && agent->streams == agent->config.streams) {
        return refuse(self, 503, "TOO_MANY", "There are too many requests with an interval");
    }
    if (!sampling && placed && ((uint64_t)from < agent->first || (uint64_t)from >= agent->next)) {
        return out_of_range(self, "'at' is not between firstSequence and lastSequence");
    }
    self->document.next = placed ? (uint64_t)from + 1 : agent->next;
    self->interval_ms = (uint32_t)interval;
    self->heartbeat_ms = (uint32_t)heartbeat;
    unsigned code = sampling ? choose_sample(agent, self, (uint64_t)from, count) : 200;
    self->streaming = repeats && code == 200;
    return code;
}

static void wake_exchange(tare_task *task) {
    (void)!tare_http_wake(TARE_CONTAINER(task, reply, viewer.task)->exchange);
}

static tare_status begin(tare_mtconnect *agent, reply *self, const tare_http_event *event) {
    tare_slice path = event->request->path;
    tare_slice last = path;
    while (path.size) {
        last = tare_slice_split(&path, '/');
    }
    unsigned code = 200;
    self->document.kind = tare_slice_equal(last, TARE_TEXT("sample"))    ? MTCONNECT_SAMPLE
                          : tare_slice_equal(last, TARE_TEXT("current")) ? MTCONNECT_CURRENT
                                                                         : MTCONNECT_PROBE;
    if (self->document.kind != MTCONNECT_PROBE) {
        code = read_query(agent, self, event->request->query);
    } else if (!tare_slice_equal(last, TARE_TEXT("probe"))) {
        code = refuse(self, 404, "INVALID_URI", "The requests are probe, current and sample");
    }
    stamp(agent, &self->document);
    self->exchange = event->exchange;
    tare_task_init(&self->viewer.task, agent->task.scheduler, wake_exchange);
    if (self->streaming) {
        agent->streams++;
        self->stage = MEASURING;
        tare_timer_init(&self->timer, &self->viewer.task);
        tare_list_append(&agent->viewers, &self->viewer.link);
    }
    return tare_http_begin(event->exchange, code,
                           self->streaming ? "multipart/x-mixed-replace;boundary=" BOUNDARY
                                           : "application/xml",
                           TARE_HTTP_UNKNOWN_LENGTH);
}

static void start_measuring(reply *self) {
    mtconnect_document fresh = {0};
    self->document.place = fresh.place;
    self->length = 0;
    self->stage = MEASURING;
}

static void lose_place(reply *self) {
    out_of_range(self, "The next observation has left the buffer");
    start_measuring(self);
}

/* A sample waits for news, up to the heartbeat. */
static tare_status rest(const tare_mtconnect *agent, reply *self) {
    mtconnect_document *document = &self->document;
    bool sampling = document->kind == MTCONNECT_SAMPLE;
    bool quiet = sampling && document->next == agent->next;
    tare_time due =
        self->last_part + TARE_MILLISECONDS(quiet ? self->heartbeat_ms : self->interval_ms);
    if (tare_task_now(&agent->task) < due) {
        tare_timer_set(&self->timer, due);
        return tare_http_peer_closed(self->exchange) ? TARE_ERROR_RESET : TARE_AGAIN;
    }
    stamp(agent, document);
    start_measuring(self);
    if (!sampling) {
        document->next = agent->next;
    } else if (choose_sample(agent, self, document->next, self->count) != 200) {
        lose_place(self);
    }
    return TARE_OK;
}

/* Each part states its length, so its document is made twice. */
static tare_status measure(const tare_mtconnect *agent, reply *self, tare_writer *piece) {
    tare_status status = tare_mtconnect_write(agent, &self->document, piece);
    uint64_t length = self->length += piece->size;
    tare_task_spend(&self->viewer.task, piece->size);
    piece->size = 0;
    if (status == TARE_END) {
        tare_write_text(piece, "--" BOUNDARY "\r\nContent-type: text/xml\r\nContent-length: ");
        tare_write_decimal(piece, length);
        tare_write_text(piece, "\r\n\r\n");
        start_measuring(self);
        self->stage = WRITING;
    } else if (status != TARE_OK) {
        lose_place(self);
    }
    return TARE_OK;
}

static tare_status write_piece(const tare_mtconnect *agent, reply *self, tare_writer *piece) {
    tare_status status;
    do {
        status = tare_mtconnect_write(agent, &self->document, piece);
    } while (status == TARE_OK && piece->size && piece->size < GATHERED);
    if (status != TARE_END) {
        return status;
    }
    bool goes_on = self->streaming && self->document.kind != MTCONNECT_ERROR;
    if (self->streaming) {
        tare_write_text(piece, goes_on ? "\r\n" : "\r\n--" BOUNDARY "--\r\n");
    }
    self->stage = goes_on ? RESTING : FINISHING;
    self->last_part = tare_task_now(&agent->task);
    return TARE_OK;
}

static tare_status send_reply(const tare_mtconnect *agent, reply *self, tare_stream *body) {
    tare_status status;
    while ((status = tare_stream_write(body, &self->unsent)) == TARE_OK) {
        tare_writer piece =
            tare_writer_of(self->piece, GATHERED + MTCONNECT_PIECE_SIZE(agent->text_size));
        if (self->stage == FINISHING) {
            tare_stream_finish(body);
            break;
        }
        if (tare_task_yields(&self->viewer.task)) {
            return TARE_AGAIN;
        }
        tare_task_spend(&self->viewer.task, PIECE_COST);
        status = self->stage == RESTING     ? rest(agent, self)
                 : self->stage == MEASURING ? measure(agent, self, &piece)
                                            : write_piece(agent, self, &piece);
        if (status != TARE_OK || (status = piece.status) != TARE_OK) {
            break;
        }
        self->unsent = tare_written(&piece);
    }
    return status;
}

tare_status tare_mtconnect_serve(const tare_http_event *event, void *agent) {
    tare_mtconnect *owner = agent;
    size_t size = sizeof(reply) + GATHERED + MTCONNECT_PIECE_SIZE(owner->text_size);
    reply *self = tare_http_state(event, event->type == TARE_HTTP_REQUEST ? size : 0);
    if (!self) {
        return TARE_ERROR_SPACE;
    }
    if (event->type != TARE_HTTP_DONE) {
        return event->type == TARE_HTTP_REQUEST ? begin(owner, self, event)
                                                : send_reply(owner, self, event->body);
    }
    if (self->streaming) {
        owner->streams--;
        tare_list_remove(&self->viewer.link);
        tare_timer_set(&self->timer, TARE_NEVER);
    }
    tare_task_cancel(&self->viewer.task);
    return TARE_OK;
}
