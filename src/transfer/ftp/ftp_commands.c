/* The control connection: from the greeting to the server's last word on the transfer. */
#include "ftp_client.h"

#include <tare/number.h>

static void ask(tare_ftp_client *self, uint8_t step, const char *verb, tare_slice argument) {
    self->step = step;
    tare_dialogue_say(&self->dialogue, verb, argument);
}

static void ask_plainly(tare_ftp_client *self, uint8_t step, const char *command) {
    ask(self, step, command, TARE_TEXT(""));
}

static void ask_for_action(tare_ftp_client *self) {
    static const char *const verbs[] = {"RETR ", "STOR ", "APPE ", "LIST ", "NLST "};
    const tare_ftp_request *request = &self->request;
    if (request->path.size) {
        ask(self, FTP_ACTION, verbs[request->action], request->path);
    } else {
        ask_plainly(self, FTP_ACTION, request->action == TARE_FTP_LIST ? "LIST" : "NLST");
    }
}

static void log_in(tare_ftp_client *self) {
    tare_slice user = self->config.user_name;
    ask(self, FTP_USER, "USER ", user.size ? user : TARE_TEXT("anonymous"));
}

static bool hear_login(tare_ftp_client *self, unsigned code) {
    const tare_ftp_config *config = &self->config;
    if (self->step == FTP_USER && code == 331) {
        self->dialogue.secret = true;
        ask(self, FTP_PASS, "PASS ",
            config->user_name.size ? config->password : TARE_TEXT("tare@"));
    } else if (code / 100 != 2) {
        return false;
    } else if (config->secure) {
        ask_plainly(self, FTP_PBSZ, "PBSZ 0");
    } else {
        ask_plainly(self, FTP_TYPE, "TYPE I");
    }
    return true;
}

/* RFC 2428 section 3 has "(|||port|)". RFC 1123 section 4.1.2.6 says to scan PASV's reply for the
 * six numbers. Zero if there is no port. */
static uint16_t read_port(tare_slice text, bool extended) {
    tare_reader reader = tare_reader_of(text);
    uint64_t port = 0;
    if (extended) {
        tare_slice_split(&reader.rest, '(');
        tare_slice mark = tare_read_bytes(&reader, 1);
        tare_read_expect(&reader, mark);
        tare_read_expect(&reader, mark);
        port = tare_read_decimal(&reader, UINT16_MAX);
        tare_read_expect(&reader, mark);
    } else {
        while (reader.rest.size && (unsigned)(reader.rest.data[0] - '0') > 9) {
            tare_read_u8(&reader);
        }
        for (size_t i = 0; i < 6; i++) {
            tare_read_expect(&reader, tare_text(i ? "," : ""));
            port = port << 8 | tare_read_decimal(&reader, UINT8_MAX);
        }
    }
    return (uint16_t)(reader.status == TARE_OK ? port : 0);
}

/* The address in PASV's reply is passed over. Behind NAT it is wrong, and it could send the client
 * to any third host. */
static void connect_data(tare_ftp_client *self) {
    tare_dialogue *dialogue = &self->dialogue;
    tare_layer *layer = self->config.secure;
    tare_stream_info info;
    tare_stream_describe(dialogue->stream, &info);
    if (!(info.peer.port = read_port(dialogue->reply.text, self->step == FTP_EPSV))) {
        tare_dialogue_refused(dialogue, TARE_ERROR_PROTOCOL, "the server names no data port");
        return;
    }
    tare_status status = tare_connect(dialogue->loop, &info.peer, &dialogue->task, &self->data);
    if (status == TARE_OK && layer) {
        status = layer->wrap(layer, self->data, tare_dialer_name(&dialogue->dialer), &self->data);
    }
    if (status != TARE_OK) {
        tare_dialogue_fail(dialogue, status, "the data connection",
                           tare_text(tare_status_text(status)));
    } else if (self->request.offset && self->request.action == TARE_FTP_RETRIEVE) {
        uint8_t digits[20];
        tare_writer offset = tare_writer_of(digits, sizeof digits);
        tare_write_decimal(&offset, self->request.offset);
        ask(self, FTP_REST, "REST ", tare_written(&offset));
    } else {
        ask_for_action(self);
    }
}

/* RFC 3659. A server need have neither SIZE nor MDTM. */
static bool hear_size(tare_ftp_client *self, unsigned code, tare_slice text) {
    tare_reader digits = tare_reader_of(tare_slice_trim(text));
    uint64_t size = tare_read_decimal(&digits, INT64_MAX);
    bool known = code == 213 && tare_reader_finish(&digits) == TARE_OK;
    if (self->request.action == TARE_FTP_RETRIEVE) {
        self->total = known ? size : UINT64_MAX;
        ask(self, FTP_MDTM, "MDTM ", self->request.path);
        return true;
    }
    /* Without the size, appending could repeat what is there. */
    self->request.offset = known ? size : 0;
    self->request.action = known ? TARE_FTP_CONTINUE : TARE_FTP_STORE;
    ask_plainly(self, FTP_EPSV, "EPSV");
    return true;
}

static void hear_time(tare_ftp_client *self, unsigned code, tare_slice text) {
    tare_writer version = tare_writer_of(self->version, sizeof self->version);
    tare_write_bytes(&version, text);
    tare_write_u8(&version, '/');
    tare_write_decimal(&version, self->total);
    bool known = code == 213 && self->total != UINT64_MAX && version.status == TARE_OK &&
                 tare_dialogue_takes(text, SIZE_MAX);
    self->version_size = (uint8_t)(known ? version.size : 0);
    if (!known || !tare_slice_equal(self->request.version, tare_written(&version)) ||
        self->request.offset > self->total) {
        self->request.offset = 0;
    }
    ask_plainly(self, FTP_EPSV, "EPSV");
}

static bool hear_agreement(tare_ftp_client *self) {
    uint8_t action = self->request.action;
    switch (self->step) {
    case FTP_GREETING:
        self->config.secure ? ask_plainly(self, FTP_AUTH, "AUTH TLS") : log_in(self);
        break;
    case FTP_AUTH:
        tare_dialogue_secure(&self->dialogue, self->config.secure);
        log_in(self);
        break;
    case FTP_PBSZ:
        ask_plainly(self, FTP_PROT, "PROT P");
        break;
    case FTP_PROT:
        ask_plainly(self, FTP_TYPE, "TYPE I");
        break;
    case FTP_TYPE:
        if (action == TARE_FTP_RETRIEVE || action == TARE_FTP_CONTINUE) {
            ask(self, FTP_SIZE, "SIZE ", self->request.path);
        } else {
            ask_plainly(self, FTP_EPSV, "EPSV");
        }
        break;
    case FTP_EPSV:
    case FTP_PASV:
        connect_data(self);
        break;
    case FTP_ACTION:
    case FTP_MOVING:
        /* It cannot have all of what is not yet finished. */
        self->step = FTP_CONFIRMED;
        return !ftp_is_storing(self) || self->data_ended;
    default:
        return false;
    }
    return true;
}

/* Whether the transfer goes on. */
static bool hear_reply(tare_ftp_client *self, unsigned code, tare_slice text) {
    if (code < 200) {
        if (self->step == FTP_ACTION) {
            self->step = FTP_MOVING;
            tare_dialogue_wait(&self->dialogue, false);
        }
        return true;
    }
    switch (code == 421 ? FTP_CONFIRMED : self->step) {
    case FTP_USER:
    case FTP_PASS:
        return hear_login(self, code);
    case FTP_SIZE:
        return hear_size(self, code, text);
    case FTP_MDTM:
        hear_time(self, code, text);
        return true;
    case FTP_REST:
        self->request.offset = code == 350 ? self->request.offset : 0;
        ask_for_action(self);
        return true;
    case FTP_EPSV:
        if (code >= 500) {
            ask_plainly(self, FTP_PASV, "PASV");
            return true;
        }
        break;
    default:
        break;
    }
    return code < 300 && hear_agreement(self);
}

void tare_ftp_hear(tare_dialogue *dialogue) {
    tare_ftp_client *self = TARE_CONTAINER(dialogue, tare_ftp_client, dialogue);
    uint8_t step = self->step;
    if (dialogue->reply.more || hear_reply(self, dialogue->reply.code, dialogue->reply.text)) {
        return;
    }
    if (step == FTP_AUTH || step == FTP_PBSZ || step == FTP_PROT) {
        tare_dialogue_refused(dialogue, TARE_ERROR_NOT_TLS, "the server refuses TLS");
    } else if (step == FTP_PASS) {
        tare_dialogue_refused(dialogue, TARE_ERROR_LOGIN, "the server refuses the login");
    } else {
        tare_dialogue_refused(dialogue, TARE_ERROR_REJECTED,
                              step >= FTP_MOVING ? "the transfer was cut" : "the server refuses");
    }
}
