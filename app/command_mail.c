#include "command.h"
#include "mail_server.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_FILES 16
#define RUNNING (-1)

typedef struct session {
    tare_task task;
    reach network;
    mail_server server;
    tare_smtp_client *client;
    tare_stream *stream;
    /* The first is standard input, for the text. */
    const char *names[1 + MOST_FILES];
    int files[1 + MOST_FILES];
    size_t count, current;
    bool announced;
    int exit_status;
} session;

static void help(void) {
    puts(
        "Usage: tare mail URL --from ADDRESS --to ADDRESS [OPTION]...\n\n"
        "Sends standard input as a mail. smtp://USER@HOST:587 uses STARTTLS, and smtps:// has TLS\n"
        "from the start. The password may be in the URL or in TARE_SMTP_PASSWORD.\n\n"
        "  --to ADDRESS             Again, or with commas, for more recipients\n"
        "  --subject TEXT\n"
        "  --attach FILE            Again for more files\n"
        "  --allow-plain            Go on without TLS if another host offers none\n" REACH_HELP
        "\nExample:\n  echo 'The pump has stopped.' | tare mail smtp://localhost:2525 \\\n"
        "      --from pump@example.com --to ops@example.com --subject Alarm");
}

static bool attach(session *self, const char *path) {
    struct stat facts;
    if (!path || self->count == 1 + MOST_FILES) {
        return !complain(EXIT_USAGE, "--attach takes a file, at most %d times", MOST_FILES);
    }
    int file = open(path, O_RDONLY);
    if (file < 0) {
        return !complain(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
    }
    self->names[self->count] = path;
    self->files[self->count++] = file;
    self->server.mail.has_attachments = true;
    return fstat(file, &facts) != 0 || !S_ISDIR(facts.st_mode) ||
           !complain(EXIT_USAGE, "cannot read %s: %s", path, strerror(EISDIR));
}

static bool read_options(session *self, char **arguments) {
    tare_mail *mail = &self->server.mail;
    bool good = true;
    for (; good && *arguments; arguments++) {
        const char *value;
        const char *fault;
        if (**arguments != '-' && !self->server.config.host.size) {
            good = !(fault = mail_server_read(&self->server, *arguments)) ||
                   !complain(EXIT_USAGE, "the URL %s", fault);
        } else if (option_is(&arguments, "--from", &value)) {
            good = tare_smtp_is_address(mail->from = tare_text(value)) ||
                   !complain(EXIT_USAGE, "--from takes a bare address, such as pump@example.com");
        } else if (option_is(&arguments, "--to", &value)) {
            good = !(fault = mail_add_recipients(&self->server, value ? value : "-")) ||
                   !complain(EXIT_USAGE, "--to %s", fault);
        } else if (option_is(&arguments, "--subject", &value)) {
            mail->subject = tare_text(value);
            good = value || !complain(EXIT_USAGE, "--subject takes a text");
        } else if (option_is(&arguments, "--attach", &value)) {
            good = attach(self, value);
        } else if (strcmp(*arguments, "--allow-plain") == 0) {
            self->server.config.allow_plain = true;
        } else if (!reach_option(&self->network, &arguments, &good)) {
            good = !complain(EXIT_USAGE, "unexpected \"%s\"; try \"tare mail --help\"", *arguments);
        }
    }
    const char *lacking = !self->server.config.host.size ? "URL"
                          : !mail->from.size             ? "--from"
                          : !mail->to_count              ? "--to"
                                                         : NULL;
    return good &&
           (!lacking || !complain(EXIT_USAGE, "no %s given; try \"tare mail --help\"", lacking));
}

/* A failure of the stream's is left for the peek. */
static int write_parts(session *self) {
    tare_span space;
    while (self->current < self->count) {
        const char *name = self->names[self->current];
        if (self->current && !self->announced) {
            const char *slash = strrchr(name, '/');
            tare_status status =
                tare_smtp_attach(self->client, tare_text(slash ? slash + 1 : name));
            if (status == TARE_ERROR_ARGUMENT) {
                return complain(EXIT_USAGE, "the name of %s is not plain UTF-8", name);
            }
            self->announced = status == TARE_OK;
        }
        if ((self->current && !self->announced) ||
            tare_stream_reserve(self->stream, 1, &space) != TARE_OK) {
            return RUNNING;
        }
        ssize_t size = read(self->files[self->current], space.data, space.size);
        if (size < 0) {
            return complain(EXIT_FAILED, "cannot read %s: %s", name, strerror(errno));
        }
        tare_stream_commit(self->stream, (size_t)size);
        self->current += size == 0;
        self->announced = self->announced && size;
    }
    tare_stream_finish(self->stream);
    return RUNNING;
}

static void advance(tare_task *task) {
    session *self = TARE_CONTAINER(task, session, task);
    const char *host = self->server.url.host;
    tare_slice nothing;
    tare_status status = tare_stream_peek(self->stream, &nothing);
    size_t refused = tare_smtp_refused(self->client);
    if (status == TARE_AGAIN) {
        self->exit_status = self->current < self->count ? write_parts(self) : RUNNING;
    } else if (self->network.complained) {
        self->exit_status = EXIT_USAGE;
    } else if (status != TARE_END) {
        self->exit_status = complain(EXIT_FAILED, "%s: %s", host, tare_smtp_cause(self->client));
    } else {
        self->exit_status = refused ? complain(EXIT_FAILED, "%s: sent to all but %zu: %s", host,
                                               refused, tare_smtp_cause(self->client))
                                    : EXIT_DONE;
    }
}

static int send_mail(session *self) {
    reach *network = &self->network;
    tare_task_init(&self->task, tare_loop_scheduler(network->loop), advance);
    if (mail_server_start(&self->server, network, &network->memory, &self->client) != TARE_OK) {
        return complain(EXIT_USAGE, "the user or password is too long or has a control character");
    }
    if (tare_smtp_send(self->client, &self->server.mail, &self->task, &self->stream) != TARE_OK) {
        return complain(EXIT_USAGE, "--subject takes one line of UTF-8, of at most %d bytes",
                        TARE_SMTP_SUBJECT_LIMIT);
    }
    while (self->exit_status == RUNNING) {
        tare_loop_poll(network->loop, TARE_NEVER);
    }
    tare_stream_close(self->stream);
    tare_task_cancel(&self->task);
    return self->exit_status;
}

static int run(char **arguments) {
    session self = {
        .names = {"standard input"}, .files = {STDIN_FILENO}, .count = 1, .exit_status = RUNNING};
    int exit_status = read_options(&self, arguments) && reach_start(&self.network)
                          ? send_mail(&self)
                          : EXIT_USAGE;
    while (--self.count) {
        close(self.files[self.count]);
    }
    reach_stop(&self.network);
    tare_wipe(&self.server, sizeof self.server);
    return exit_status;
}

extern const command mail_command;
const command mail_command = {"mail", "Send a mail", help, run};
