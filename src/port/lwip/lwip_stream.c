/* The stream contract over a TCP pcb. Input stays in the pbufs that it came in. Output is written
 * into a buffer of the port and copied to lwIP from there, because tcp_write can fail and a commit
 * cannot. */
#include "lwip_port.h"
#ifdef TARE_HAS_LWIP

#include "../../core/scheduler.h"
#include "../../core/usage.h"

/* A reset can destroy a last reply before the peer reads it (RFC 9112 section 9.6), so a closed
 * stream drains its input for a while. */
#define LINGER TARE_SECONDS(5)
#define FLUSH_PATIENCE TARE_SECONDS(30)
#define STALL_GRACE TARE_SECONDS(3)
#define RECLAIM_INTERVAL TARE_MILLISECONDS(100)

static tare_lwip_stream *self_of(tare_stream *stream) {
    return TARE_CONTAINER(stream, tare_lwip_stream, stream);
}

static tare_lwip_stream *listed(tare_link *link) {
    return TARE_CONTAINER(link, tare_lwip_stream, link);
}

static bool all_acknowledged(const struct tcp_pcb *pcb) {
    return pcb->snd_buf >= TCP_SND_BUF;
}

static void starve(tare_lwip_stream *self) {
    tare_lwip *port = self->port;
    if (!tare_list_linked(&self->starved)) {
        tare_list_append(&port->starved, &self->starved);
    }
    if (port->reclaim_timer.deadline == TARE_NEVER) {
        tare_timer_set(&port->reclaim_timer, tare_task_now(&self->task) + RECLAIM_INTERVAL);
    }
}

static void wake_starved(tare_lwip *port) {
    while (!tare_list_empty(&port->starved)) {
        tare_task_wake(&TARE_CONTAINER(port->starved.next, tare_lwip_stream, starved)->task);
        tare_list_remove(port->starved.next);
    }
}

/* Half of the pbufs are for accepted streams that have none, so that those that are not being read
 * cannot shut out the rest. A stream that discards its input keeps none. */
static bool may_receive(const tare_lwip_stream *self) {
    const tare_usage *kept = &self->port->input;
    bool second_rank = self->input || tare_list_linked(&self->queued);
    return self->released || kept->used < (second_rank ? (kept->limit + 1) / 2 : kept->limit);
}

/* The windows together promise more than the pool holds, and lwIP cannot be told to forget a
 * segment that it has delivered. With no window it drops data but still takes acknowledgements.
 * What it has announced stays as it was, so to the peer this is a loss. */
static void shut_windows(tare_lwip *port) {
    for (tare_link *link = port->streams.next; link != &port->streams; link = link->next) {
        tare_lwip_stream *each = listed(link);
        if (each->pcb && each->pcb->rcv_wnd && !each->connecting && !may_receive(each)) {
            each->window_owed += each->pcb->rcv_wnd;
            each->pcb->rcv_wnd = 0;
            port->input.refusals++;
            port->windows_shut = true;
        }
    }
}

static void open_window(tare_lwip_stream *self) {
    while (self->pcb && self->window_owed) {
        if (!may_receive(self)) {
            self->port->windows_shut = true;
            return;
        }
        u16_t size = (u16_t)tare_min(self->window_owed, UINT16_MAX);
        self->window_owed -= size;
        /* A shut window may have dropped a reset. An acknowledgement draws another. */
        if (self->pcb->rcv_wnd == 0) {
            tcp_set_flags(self->pcb, TF_ACK_DELAY);
        }
        tcp_recved(self->pcb, size);
    }
}

static void drop_first_input(tare_lwip_stream *self) {
    struct pbuf *first = self->input;
    self->input = first->next;
    self->input_start = 0;
    first->next = NULL;
    pbuf_free(first);
    self->port->input.used--;
    tare_task_wake(self->port->windows_shut ? &self->port->reclaim : NULL);
}

static void discard_input(tare_lwip_stream *self) {
    while (self->input) {
        self->window_owed += (uint32_t)(self->input->len - self->input_start);
        drop_first_input(self);
    }
}

static void return_buffer(tare_lwip_stream *self) {
    if (self->output) {
        tare_quota_give(&self->port->buffers, self->output);
        self->output = NULL;
        self->output_start = self->output_end = 0;
        wake_starved(self->port);
    }
}

static struct tcp_pcb *detach(tare_lwip_stream *self) {
    struct tcp_pcb *pcb = self->pcb;
    self->pcb = NULL;
    tcp_recv(pcb, NULL);
    tcp_sent(pcb, NULL);
    tcp_err(pcb, NULL);
    return pcb;
}

/* lwIP frees a pcb in TIME-WAIT without a word, so it is let go of before it can get there. It
 * ends the connection by itself from here. */
static void detach_if_done(tare_lwip_stream *self) {
    if (self->pcb && self->ended && self->finished && all_acknowledged(self->pcb)) {
        detach(self);
    }
}

/* The pcb is freed already. */
static void on_error(void *argument, err_t error) {
    tare_lwip_stream *self = argument;
    self->pcb = NULL;
    self->failure =
        self->connecting && error == ERR_RST ? TARE_ERROR_REFUSED : tare_lwip_error(error);
    tare_task_wake(&self->task);
    tare_task_wake(self->stream.owner);
}

static void fail(tare_lwip_stream *self, err_t error) {
    tcp_abort(detach(self));
    on_error(self, error);
}

/* The chain is joined by hand: its total may pass 16 bits, and is not used. */
static err_t on_receive(void *argument, struct tcp_pcb *pcb, struct pbuf *data, err_t error) {
    tare_lwip_stream *self = argument;
    (void)pcb;
    (void)error;
    if (!data) {
        self->ended = true;
        detach_if_done(self);
    } else if (self->released) {
        self->window_owed += data->tot_len;
        pbuf_free(data);
    } else {
        struct pbuf **tail = &self->input;
        while (*tail) {
            tail = &(*tail)->next;
        }
        for (*tail = data; data; data = data->next) {
            tare_usage_add(&self->port->input);
        }
        shut_windows(self->port);
    }
    tare_task_wake(self->released ? &self->task : self->stream.owner);
    return ERR_OK;
}

/* Those that starve are woken first, so that they get the memory that has just come free. */
static err_t on_sent(void *argument, struct tcp_pcb *pcb, u16_t size) {
    tare_lwip_stream *self = argument;
    (void)pcb;
    (void)size;
    self->progress = tare_task_now(&self->task);
    detach_if_done(self);
    wake_starved(self->port);
    tare_task_wake(&self->task);
    return ERR_OK;
}

static tare_status peek(tare_stream *stream, tare_slice *input) {
    tare_lwip_stream *self = self_of(stream);
    while (self->input && self->input->len == 0) {
        drop_first_input(self);
    }
    if (!self->input) {
        return self->failure != TARE_OK ? self->failure : self->ended ? TARE_END : TARE_AGAIN;
    }
    if (self->input_start == 0 && tare_task_yields(stream->owner)) {
        return TARE_AGAIN;
    }
    *input = tare_slice_of((uint8_t *)self->input->payload + self->input_start,
                           (size_t)self->input->len - self->input_start);
    return TARE_OK;
}

static void consume(tare_stream *stream, size_t size) {
    tare_lwip_stream *self = self_of(stream);
    if (size == 0) {
        return;
    }
    self->input_start = (uint16_t)(self->input_start + size);
    self->window_owed += (uint32_t)size;
    if (self->input_start == self->input->len) {
        drop_first_input(self);
    }
    tare_task_spend(&self->task, size);
    tare_task_wake_next(&self->task);
}

/* Returns whether all of the output went to lwIP. A write is all or nothing, so each is kept to
 * what lwIP puts in one segment, or a peer with a tiny window would make every one fail. */
static bool flush(tare_lwip_stream *self) {
    struct tcp_pcb *pcb = self->pcb;
    size_t segment = tare_min(tcp_mss(pcb), TARE_DEFAULT(pcb->snd_wnd_max / 2, TCP_MSS));
    while (self->output_start < self->output_end) {
        u16_t size = (u16_t)tare_min((size_t)self->output_end - self->output_start, segment);
        if (all_acknowledged(pcb)) {
            self->progress = tare_task_now(&self->task);
        }
        if (tcp_write(pcb, self->output + self->output_start, size, TCP_WRITE_FLAG_COPY) !=
            ERR_OK) {
            starve(self);
            return false;
        }
        self->output_start = (uint16_t)(self->output_start + size);
    }
    self->output_start = self->output_end = 0;
    return true;
}

/* No more is lent than the send buffer takes, so a slow peer keeps no buffer of the port. */
static size_t room(const tare_lwip_stream *self) {
    size_t waiting = (size_t)self->output_end - self->output_start;
    if (tcp_sndqueuelen(self->pcb) + 2 > TCP_SND_QUEUELEN) {
        return 0;
    }
    return tare_min(tcp_sndbuf(self->pcb) - waiting,
                    self->port->config.buffer_size - self->output_end);
}

static tare_status reserve(tare_stream *stream, size_t minimum, tare_span *space) {
    tare_lwip_stream *self = self_of(stream);
    if (self->failure != TARE_OK || self->finishing) {
        return self->failure != TARE_OK ? self->failure : TARE_ERROR_STATE;
    }
    self->wants_space = true;
    if (self->connecting || (room(self) < minimum && (tare_task_yields(stream->owner) ||
                                                      !flush(self) || room(self) < minimum))) {
        return TARE_AGAIN;
    }
    self->output = self->output ? self->output : tare_quota_take(&self->port->buffers);
    if (!self->output) {
        starve(self);
        return TARE_AGAIN;
    }
    self->wants_space = false;
    *space = tare_span_of(self->output + self->output_end, room(self));
    tare_task_wake_next(&self->task);
    return TARE_OK;
}

static void commit(tare_stream *stream, size_t size) {
    tare_lwip_stream *self = self_of(stream);
    self->output_end = (uint16_t)(self->output_end + size);
    tare_task_spend(&self->task, size);
}

static void finish(tare_stream *stream) {
    self_of(stream)->finishing = true;
    tare_task_wake_next(&self_of(stream)->task);
}

void tare_lwip_destroy(tare_lwip_stream *self) {
    if (self->pcb) {
        tcp_abort(detach(self));
    }
    discard_input(self);
    tare_list_remove(&self->link);
    tare_list_remove(&self->starved);
    tare_list_remove(&self->queued);
    return_buffer(self);
    tare_timer_set(&self->timer, TARE_NEVER);
    tare_task_cancel(&self->task);
    tare_quota_give(&self->port->slots, self);
}

static void close_stream(tare_stream *stream, bool abort) {
    tare_lwip_stream *self = self_of(stream);
    if (abort || self->connecting) {
        tare_lwip_destroy(self);
        return;
    }
    discard_input(self);
    self->released = true;
    stream->owner = NULL;
    tare_timer_set(&self->timer, tare_task_now(&self->task) + FLUSH_PATIENCE);
    finish(stream);
}

static void describe(tare_stream *stream, tare_stream_info *info) {
    const struct tcp_pcb *pcb = self_of(stream)->pcb;
    if (pcb) {
        info->peer = tare_lwip_address_to(&pcb->remote_ip, pcb->remote_port);
        info->local = tare_lwip_address_to(&pcb->local_ip, pcb->local_port);
    }
}

/* Data is queued before the window opens, so that one segment carries both. */
static void transmit(tare_lwip_stream *self) {
    bool flushed = flush(self);
    open_window(self);
    tcp_output(self->pcb);
    if (flushed) {
        return_buffer(self);
        /* The FIN waits for a segment of its own. When lwIP 2.2.1 splits a segment to fit a small
         * window, it leaves the FIN on both halves, and the peer loses the second. */
        if (self->finishing && !self->finished && !self->pcb->unsent) {
            tcp_shutdown(self->pcb, 0, 1); /* Without memory, lwIP's timer tries again. */
            self->finished = true;
        } else if (self->wants_space && room(self) >= TARE_PORT_PIECE) {
            self->wants_space = false;
            tare_task_wake(self->stream.owner);
        }
    }
    detach_if_done(self);
}

static void service(tare_task *task) {
    tare_lwip_stream *self = TARE_CONTAINER(task, tare_lwip_stream, task);
    if (self->pcb && !self->connecting) {
        transmit(self);
    }
    if (!self->pcb) {
        return_buffer(self);
    }
    if (!self->released && !tare_list_linked(&self->queued)) {
        return;
    }
    if (!self->pcb || tare_timer_expired(&self->timer)) {
        tare_lwip_destroy(self);
    } else if (self->finished && !self->lingering && all_acknowledged(self->pcb)) {
        /* From here a newcomer may take its slot, and lwIP its pcb. */
        self->lingering = true;
        tcp_setprio(self->pcb, TCP_PRIO_MIN);
        tare_timer_set(&self->timer, tare_task_now(task) + LINGER);
    }
}

/* Gives back the windows that were shut. While streams starve, lets them try again, and takes
 * memory back from a peer that has stopped reading. */
void tare_lwip_reclaim(tare_task *task) {
    tare_lwip *port = TARE_CONTAINER(task, tare_lwip, reclaim);
    tare_lwip_stream *stalest = NULL;
    port->windows_shut = false;
    for (tare_link *link = port->streams.next; link != &port->streams; link = link->next) {
        tare_lwip_stream *each = listed(link);
        open_window(each);
        if (each->pcb && !all_acknowledged(each->pcb) &&
            (!stalest || each->progress < stalest->progress)) {
            stalest = each;
        }
    }
    if (tare_timer_expired(&port->reclaim_timer)) {
        tare_timer_set(&port->reclaim_timer, TARE_NEVER);
        bool another_starves = stalest && !tare_list_empty(&port->starved) &&
                               (port->starved.next != &stalest->starved ||
                                port->starved.previous != &stalest->starved);
        if (another_starves && stalest->progress + STALL_GRACE <= tare_task_now(task)) {
            fail(stalest, ERR_ABRT);
        }
        wake_starved(port);
    }
}

void *tare_lwip_take_slot(tare_lwip *port) {
    const tare_usage *slots = &port->slot_pool.usage;
    for (tare_link *link = port->streams.next;
         slots->used == slots->limit && link != &port->streams; link = link->next) {
        if (listed(link)->lingering) {
            tare_lwip_destroy(listed(link));
            break;
        }
    }
    void *slot = tare_quota_take(&port->slots);
    return slot ? memset(slot, 0, TARE_LWIP_SLOT_SIZE) : NULL;
}

tare_lwip_stream *tare_lwip_adopt(tare_lwip *port, struct tcp_pcb *pcb, tare_link *queue) {
    static const tare_stream_operations operations = {.peek = peek,
                                                      .consume = consume,
                                                      .reserve = reserve,
                                                      .commit = commit,
                                                      .finish = finish,
                                                      .close = close_stream,
                                                      .describe = describe};
    tare_lwip_stream *self = tare_lwip_take_slot(port);
    if (!self) {
        return NULL;
    }
    self->stream.operations = &operations;
    self->port = port;
    self->pcb = pcb;
    self->connecting = !queue;
    tare_list_append(&port->streams, &self->link);
    tare_list_init(&self->starved);
    tare_list_init(&self->queued);
    if (queue) {
        tare_list_append(queue, &self->queued);
    }
    tare_task_init(&self->task, &port->loop.scheduler, service);
    tare_timer_init(&self->timer, &self->task);
    tcp_arg(pcb, self);
    tcp_recv(pcb, on_receive);
    tcp_sent(pcb, on_sent);
    tcp_err(pcb, on_error);
    tcp_nagle_disable(pcb);
    shut_windows(port);
    return self;
}

static err_t on_connected(void *argument, struct tcp_pcb *pcb, err_t error) {
    tare_lwip_stream *self = argument;
    (void)pcb;
    (void)error;
    self->connecting = false;
    shut_windows(self->port);
    tare_task_wake(self->stream.owner);
    tare_task_wake(&self->task);
    return ERR_OK;
}

tare_status tare_lwip_connect(tare_loop *loop, const tare_address *peer, tare_task *owner,
                              tare_stream **stream) {
    ip_addr_t ip;
    tare_status status = tare_lwip_address_from(peer, &ip);
    if (status != TARE_OK) {
        return status;
    }
    struct tcp_pcb *pcb = tcp_new_ip_type(IP_GET_TYPE(&ip));
    tare_lwip_stream *self = pcb ? tare_lwip_adopt(tare_lwip_of(loop), pcb, NULL) : NULL;
    if (!self) {
        if (pcb) {
            tcp_close(pcb);
        }
        return TARE_ERROR_EXHAUSTED;
    }
    self->stream.owner = owner;
    err_t error = tcp_connect(pcb, &ip, peer->port, on_connected);
    if (error != ERR_OK) {
        fail(self, error);
    }
    *stream = &self->stream;
    return TARE_OK;
}

#endif
