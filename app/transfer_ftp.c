/* The ftp and ftps schemes of tare get and tare put. */
#include "command.h"
#include "file_session.h"
#include <tare/ftp.h>

static int start_client(file_session *self) {
    reach *network = &self->transfer->network;
    const char *fault = remote_url_read(&self->url, self->transfer->url, "TARE_FTP_PASSWORD");
    if (!fault && self->url.query.size) {
        fault = "has a ?, which is written %3F";
    }
    /* As RFC 1738 has it, the path starts from the user's own folder. */
    if (fault || (fault = file_session_choose(self, tare_slice_after(self->url.path, 1)))) {
        return complain(EXIT_USAGE, "the URL %s", fault);
    }
    bool secure = tare_slice_equal_caseless(self->url.scheme, TARE_TEXT("ftps"));
    if (!secure && (network->ca || network->certificate)) {
        return complain(EXIT_USAGE, "--ca and --cert need ftps://");
    }
    tare_ftp_config config = {.dialer = network->dialer,
                              .host = tare_text(self->url.host),
                              .port = self->url.port,
                              .user_name = self->url.user,
                              .password = self->url.password,
                              .secure = secure ? &network->secure : NULL,
                              .timeout_ms = network->dialer.timeout_ms};
    reach_keep_ticket(network);
    tare_ftp_client *client = NULL;
    tare_status status = tare_ftp_start(network->loop, &config, &network->memory, &client);
    self->client = client;
    return status == TARE_OK
               ? FILE_SESSION_RUNNING
               : complain(EXIT_USAGE,
                          "the user or password is too long or has a control character");
}

static tare_status open_stream(file_session *self, uint64_t offset, tare_slice version) {
    uint8_t storing = self->transfer->resumes ? TARE_FTP_CONTINUE : TARE_FTP_STORE;
    uint8_t fetching = self->lists ? TARE_FTP_LIST : TARE_FTP_RETRIEVE;
    tare_ftp_request request = {self->putting ? storing : fetching, self->path, offset, version};
    return tare_ftp_open(self->client, &request, &self->task, &self->stream);
}

static tare_status describe(file_session *self) {
    tare_ftp_transfer agreed = {0};
    tare_status status = tare_ftp_describe(self->client, &agreed);
    self->offset = agreed.offset;
    self->total = agreed.total;
    self->version = agreed.version;
    return status;
}

static const char *cause(const file_session *self) {
    return tare_ftp_cause(self->client);
}

static const file_scheme scheme = {start_client, open_stream, describe, cause,
                                   "the file's name is too long or has a control character"};

int ftp_get(transfer *self) {
    return file_session_run(&scheme, self, false);
}

int ftp_put(transfer *self) {
    return file_session_run(&scheme, self, true);
}
