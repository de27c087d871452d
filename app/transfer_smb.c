/* The smb scheme of tare get and tare put: smb://[DOMAIN;]USER@HOST/SHARE/PATH. */
#include "command.h"
#include "file_session.h"
#include <tare/smb.h>

#define BLOCK_SIZE (256 * 1024)

static const char *read_url(file_session *self, tare_smb_config *config) {
    remote_url *url = &self->url;
    const char *fault = remote_url_read(url, self->transfer->url, "TARE_SMB_PASSWORD");
    if (fault) {
        return fault;
    }
    tare_slice path = tare_slice_after(url->path, 1);
    config->share = tare_slice_split(&path, '/');
    config->host = tare_text(url->host);
    config->port = url->port;
    config->password = url->password;
    config->user_name = url->user;
    uint8_t mark = tare_slice_find(url->user, ';') < url->user.size ? ';' : '\\';
    if (tare_slice_find(url->user, mark) < url->user.size) {
        config->domain = tare_slice_split(&config->user_name, mark);
    }
    config->needs_encryption = tare_slice_equal_caseless(url->query, TARE_TEXT("encrypt=required"));
    if (url->query.size && !config->needs_encryption) {
        return "takes no option but ?encrypt=required";
    }
    if (!config->user_name.size || !config->share.size) {
        return "needs a user and a share, as in smb://USER@HOST/SHARE/FILE";
    }
    return file_session_choose(self, path);
}

static int start_client(file_session *self) {
    reach *network = &self->transfer->network;
    tare_smb_config config = {.dialer = network->dialer,
                              .block_size = BLOCK_SIZE,
                              .timeout_ms = network->dialer.timeout_ms};
    const char *fault = read_url(self, &config);
    if (fault) {
        return complain(EXIT_USAGE, "the URL %s", fault);
    }
    if (network->ca || network->certificate || self->transfer->header_count) {
        return complain(EXIT_USAGE, "--ca, --cert and --header are not for smb://");
    }
    tare_smb_client *client = NULL;
    tare_status status = tare_smb_start(network->loop, &config, &network->memory, &client);
    self->client = client;
    return status == TARE_OK ? FILE_SESSION_RUNNING
                             : complain(EXIT_USAGE, "the share, user or password is too long, is "
                                                    "not UTF-8, or has a control character");
}

static tare_status open_stream(file_session *self, uint64_t offset, tare_slice version) {
    uint8_t storing = self->transfer->resumes ? TARE_SMB_CONTINUE : TARE_SMB_WRITE;
    uint8_t fetching = self->lists ? TARE_SMB_LIST : TARE_SMB_READ;
    tare_smb_request request = {self->putting ? storing : fetching, self->path, offset, version};
    return tare_smb_open(self->client, &request, &self->task, &self->stream);
}

static tare_status describe(file_session *self) {
    tare_smb_transfer agreed = {0};
    tare_status status = tare_smb_describe(self->client, &agreed);
    self->offset = agreed.offset;
    self->total = agreed.total;
    self->version = agreed.version;
    return status;
}

static const char *cause(const file_session *self) {
    return tare_smb_cause(self->client);
}

static const file_scheme scheme = {
    start_client, open_stream, describe, cause,
    "the file's name is too long, is not UTF-8, or has a control character or one of \"*:<>?|"};

int smb_get(transfer *self) {
    return file_session_run(&scheme, self, false);
}

int smb_put(transfer *self) {
    return file_session_run(&scheme, self, true);
}
