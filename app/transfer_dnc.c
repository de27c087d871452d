/* The dnc scheme of tare put. */
#include "command.h"
#include "remote_url.h"
#include "transfer.h"
#include "url_options.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tare/dnc.h>
#include <tare/posix_serial.h>
#include <unistd.h>

#define KEYS "baud,eol,percent,leader,trailer,wait,pause_ms,burst,hold_s"
#define RUNNING (-1)

typedef struct session {
    tare_task task;
    transfer *transfer;
    tare_dnc_config config;
    tare_serial_config serial;
    tare_posix_serial device;
    remote_url url;
    tare_dnc *sender;
    tare_stream *stream;
    uint64_t sent;
    int exit_status;
} session;

static void take_option(url_option *given, void *user) {
    static const char *const ends[] = {"lf", "crlf", "cr", "lfcrcr"};
    session *self = user;
    tare_dnc_config *config = &self->config;
    url_option_serial(given, &self->serial);
    if (url_option_is(given, "eol")) {
        config->line_end = url_option_word(given, ends, 4, "lf, crlf, cr or lfcrcr");
    } else if (url_option_is(given, "percent")) {
        config->unframed = !url_option_switch(given);
    } else if (url_option_is(given, "leader") || url_option_is(given, "trailer")) {
        *(url_option_is(given, "leader") ? &config->leader : &config->trailer) =
            (uint16_t)url_option_number(given, 0, UINT16_MAX);
    } else if (url_option_is(given, "wait")) {
        config->waits_for_xon = url_option_switch(given);
    } else if (url_option_is(given, "pause_ms")) {
        config->block_pause_ms = url_option_number(given, 0, 60000);
    } else if (url_option_is(given, "burst")) {
        config->burst = (uint8_t)url_option_number(given, 1, 64);
    } else if (url_option_is(given, "hold_s")) {
        config->hold_limit_ms = 1000 * url_option_number(given, 1, 604800);
    }
}

static const char *read_url(session *self) {
    const char *rest = strstr(self->transfer->url, "://") + 3;
    self->serial.baud = 9600;
    if (*rest == '/') {
        tare_slice query = tare_text(rest);
        tare_slice path = tare_slice_split(&query, '?');
        snprintf(self->url.host, sizeof self->url.host, "%.*s", (int)path.size, rest);
        self->transfer->place = self->url.host;
        self->config.line = &self->device.line;
        self->serial.data_bits = 7;
        return url_options_read(query, KEYS ",parity,stop,bits", take_option, self);
    }
    const char *fault = remote_url_read(&self->url, self->transfer->url, NULL);
    if (fault || !self->url.port || self->url.path.size > 1) {
        return fault ? fault : "must be dnc://HOST:PORT or dnc:///DEVICE";
    }
    fault = url_options_read(self->url.query, KEYS, take_option, self);
    self->config.host = tare_text(self->url.host);
    self->config.port = self->url.port;
    self->config.baud = self->serial.baud;
    return fault;
}

/* Before the machine has begun to cut. A pipe cannot be looked through first. */
static int check_program(session *self) {
    const transfer *job = self->transfer;
    uint8_t bytes[4096];
    uint64_t line = 1;
    uint8_t last = 0;
    bool empty = true;
    if (job->source_size == TRANSFER_UNKNOWN_SIZE) {
        return RUNNING;
    }
    if (pread(job->source, bytes, 3, 0) == 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0) {
        self->sent = (uint64_t)lseek(job->source, 3, SEEK_SET);
    }
    ssize_t size;
    for (off_t at = (off_t)self->sent; (size = pread(job->source, bytes, sizeof bytes, at)) > 0;
         at += size) {
        for (ssize_t i = 0; i < size; i++) {
            if (!tare_dnc_takes(bytes[i])) {
                return complain(EXIT_USAGE,
                                "%s line %" PRIu64 ": the byte 0x%02x is not plain ASCII",
                                job->source_name, line, bytes[i]);
            }
            line += bytes[i] == '\r' || (bytes[i] == '\n' && last != '\r');
            last = bytes[i];
            empty = empty && bytes[i] <= ' ';
        }
    }
    return empty ? complain(EXIT_USAGE, "%s has no program", job->source_name) : RUNNING;
}

static void run(tare_task *task) {
    session *self = TARE_CONTAINER(task, session, task);
    transfer *job = self->transfer;
    tare_slice nothing;
    if (!transfer_feed(job, self->stream, &self->sent)) {
        self->exit_status = EXIT_FAILED;
        return;
    }
    tare_status status = tare_stream_peek(self->stream, &nothing);
    if (status == TARE_AGAIN) {
        return;
    }
    transfer_clear_progress(job);
    uint32_t blocks = tare_dnc_blocks(self->sender);
    if (status == TARE_END && !blocks) {
        self->exit_status = complain(EXIT_USAGE, "%s has no program", job->source_name);
        return;
    }
    const char *cause = status == TARE_ERROR_ENCODING  ? "the program is not plain ASCII"
                        : status == TARE_ERROR_TIMEOUT ? "timed out waiting for the machine"
                                                       : tare_status_text(status);
    self->exit_status = status == TARE_END ? EXIT_DONE
                                           : complain(EXIT_FAILED, "%s: %s, after %u blocks",
                                                      job->place, cause, blocks);
}

static int start_sending(session *self) {
    reach *network = &self->transfer->network;
    tare_status status;
    if (self->config.line && (status = tare_posix_serial_open(&self->device, network->loop,
                                                              self->url.host, &self->serial))) {
        return complain(EXIT_FAILED, "cannot open %s: %s", self->url.host, serial_fault(status));
    }
    self->config.dialer = network->dialer;
    if ((status = tare_dnc_start(network->loop, &self->config, &network->memory, &self->sender)) ||
        (status = tare_dnc_send(self->sender, &self->task, &self->stream))) {
        return complain(EXIT_FAILED, "cannot start sending: %s", tare_status_text(status));
    }
    return RUNNING;
}

int dnc_put(transfer *self) {
    session feed = {.transfer = self};
    const char *place = self->place;
    const char *fault = read_url(&feed);
    tare_task_init(&feed.task, tare_loop_scheduler(self->network.loop), run);
    feed.exit_status = fault ? complain(EXIT_USAGE, "the URL %s", fault) : check_program(&feed);
    feed.exit_status = feed.exit_status == RUNNING ? start_sending(&feed) : feed.exit_status;
    while (feed.exit_status == RUNNING) {
        tare_loop_poll(self->network.loop, TARE_NEVER);
    }
    if (feed.stream) {
        tare_stream_close(feed.stream);
    }
    if (feed.device.loop) {
        tare_serial_close(&feed.device.line);
    }
    tare_task_cancel(&feed.task);
    self->place = place;
    return feed.exit_status;
}
