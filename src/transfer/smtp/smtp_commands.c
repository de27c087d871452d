/* From the greeting to DATA, and the server's last word on the mail. */
#include "smtp_client.h"

#include <tare/encoding.h>

enum { OFFERS_TLS = 1, OFFERS_PLAIN = 2, OFFERS_LOGIN = 4 };

/* The longest command, with its line end (RFC 5321 section 4.5.3.1.4). */
#define COMMAND_LIMIT 512

static void ask(tare_smtp_client *self, uint8_t step, const char *rest) {
    self->step = step;
    tare_dialogue_say(&self->dialogue, rest, TARE_TEXT(""));
}

static void ask_with_address(tare_smtp_client *self, uint8_t step, const char *verb,
                             tare_slice address) {
    tare_write_text(&self->dialogue.output, verb);
    tare_write_bytes(&self->dialogue.output, address);
    ask(self, step, ">");
}

static void greet(tare_smtp_client *self, uint8_t step) {
    tare_writer *output = &self->dialogue.output;
    tare_write_text(output, step == SMTP_EHLO ? "EHLO " : "HELO ");
    if (self->config.name) {
        tare_write_text(output, self->config.name);
    } else {
        char bytes[TARE_ADDRESS_TEXT_SIZE];
        tare_writer text = tare_writer_of(bytes, sizeof bytes);
        tare_stream_info info;
        tare_stream_describe(self->dialogue.stream, &info);
        info.local.port = 0;
        tare_write_address(&text, &info.local);
        bool bracketed = info.local.family == TARE_IPV6;
        tare_write_text(output, bracketed ? "[IPv6:" : "[");
        tare_write_bytes(output, tare_slice_after(tare_written(&text), bracketed));
        tare_write_text(output, bracketed ? "" : "]");
    }
    self->offers = 0;
    ask(self, step, "");
}

/* Old servers write AUTH=LOGIN. */
static void note_offer(tare_smtp_client *self, tare_slice line) {
    if (tare_slice_equal_caseless(tare_slice_trim(line), TARE_TEXT("STARTTLS"))) {
        self->offers |= OFFERS_TLS;
    }
    if (line.size < 5 || (line.data[4] != ' ' && line.data[4] != '=') ||
        !tare_slice_equal_caseless(tare_slice_first(line, 4), TARE_TEXT("AUTH"))) {
        return;
    }
    for (line = tare_slice_after(line, 5); line.size;) {
        tare_slice word = tare_slice_split(&line, ' ');
        self->offers |= tare_slice_equal_caseless(word, TARE_TEXT("PLAIN"))   ? OFFERS_PLAIN
                        : tare_slice_equal_caseless(word, TARE_TEXT("LOGIN")) ? OFFERS_LOGIN
                                                                              : 0;
    }
}

/* RFC 4616. The text is put together at the far end of the output, and wiped there. */
static void give_plain(tare_smtp_client *self) {
    size_t size = self->config.user_name.size + self->config.password.size + 2;
    tare_writer text = tare_writer_of(self->output + sizeof self->output - size, size);
    tare_write_u8(&text, 0);
    tare_write_bytes(&text, self->config.user_name);
    tare_write_u8(&text, 0);
    tare_write_bytes(&text, self->config.password);
    tare_base64_encode(&self->dialogue.output, tare_written(&text));
    tare_wipe(text.data, size);
    self->dialogue.secret = true;
    ask(self, SMTP_PASSWORD_GIVEN, "");
}

_Static_assert((2 * SMTP_TEXT_LIMIT + 4) / 3 * 4 + 2 * SMTP_TEXT_LIMIT + 2 <= MAIL_OUTPUT,
               "the login and its encoding do not meet");

static void give(tare_smtp_client *self, uint8_t step, tare_slice text) {
    tare_base64_encode(&self->dialogue.output, text);
    self->dialogue.secret = true;
    ask(self, step, "");
}

static void ask_for_mail(tare_smtp_client *self) {
    ask_with_address(self, SMTP_MAIL, "MAIL FROM:<", self->mail.from);
}

static void choose_next(tare_smtp_client *self) {
    tare_dialogue *dialogue = &self->dialogue;
    const tare_smtp_config *config = &self->config;
    tare_stream_info info;
    tare_stream_describe(dialogue->stream, &info);
    if (!dialogue->secure && config->secure && (self->offers & OFFERS_TLS)) {
        ask(self, SMTP_STARTTLS, "STARTTLS");
    } else if (!dialogue->secure && !config->allow_plain && !tare_address_is_loopback(&info.peer)) {
        tare_dialogue_fail(dialogue, TARE_ERROR_NOT_TLS, "the mail would go without TLS",
                           TARE_TEXT(""));
    } else if (!config->user_name.size) {
        ask_for_mail(self);
    } else if (!(self->offers & OFFERS_PLAIN)) {
        self->offers &OFFERS_LOGIN
            ? ask(self, SMTP_LOGIN_ASKED, "AUTH LOGIN")
            : tare_dialogue_fail(dialogue, TARE_ERROR_LOGIN,
                                 "the server offers neither AUTH PLAIN nor LOGIN", TARE_TEXT(""));
    } else if ((config->user_name.size + config->password.size + 4) / 3 * 4 + 13 > COMMAND_LIMIT) {
        ask(self, SMTP_PLAIN_ASKED, "AUTH PLAIN");
    } else {
        tare_write_text(&dialogue->output, "AUTH PLAIN ");
        give_plain(self);
    }
}

static void ask_for_recipient(tare_smtp_client *self) {
    if (self->recipient < self->mail.to_count) {
        ask_with_address(self, SMTP_RCPT, "RCPT TO:<", self->mail.to[self->recipient++]);
    } else {
        ask(self, SMTP_DATA, "DATA");
    }
}

static void hear_agreement(tare_smtp_client *self) {
    switch (self->step) {
    case SMTP_STARTTLS:
        tare_dialogue_secure(&self->dialogue, self->config.secure); /* fallthrough */
    case SMTP_GREETING:
        greet(self, SMTP_EHLO);
        break;
    case SMTP_EHLO:
    case SMTP_HELO:
        choose_next(self);
        break;
    case SMTP_PLAIN_ASKED:
        give_plain(self);
        break;
    case SMTP_LOGIN_ASKED:
        give(self, SMTP_USER_GIVEN, self->config.user_name);
        break;
    case SMTP_USER_GIVEN:
        give(self, SMTP_PASSWORD_GIVEN, self->config.password);
        break;
    case SMTP_PASSWORD_GIVEN:
        ask_for_mail(self);
        break;
    case SMTP_MAIL:
    case SMTP_RCPT:
        ask_for_recipient(self);
        break;
    case SMTP_DATA:
        self->step = SMTP_HEAD;
        tare_dialogue_wait(&self->dialogue, false);
        break;
    default:
        tare_dialogue_succeed(&self->dialogue);
    }
}

static void hear_refusal(tare_smtp_client *self, unsigned code) {
    tare_dialogue *dialogue = &self->dialogue;
    /* With a command still unsent, the refusal is not its answer. */
    bool goes_on = code >= 400 && code != 421 && !dialogue->output.size;
    if (goes_on && self->step == SMTP_EHLO && code >= 500 && !dialogue->secure) {
        greet(self, SMTP_HELO);
    } else if (goes_on && self->step == SMTP_RCPT && ++self->refused < self->mail.to_count) {
        tare_dialogue_explain(dialogue, "the server refuses ", self->mail.to[self->recipient - 1],
                              code, dialogue->reply.text);
        ask_for_recipient(self);
    } else if (self->step == SMTP_STARTTLS) {
        tare_dialogue_refused(dialogue, TARE_ERROR_NOT_TLS, "the server refuses TLS");
    } else if (self->step >= SMTP_PLAIN_ASKED && self->step <= SMTP_PASSWORD_GIVEN) {
        tare_dialogue_refused(dialogue, TARE_ERROR_LOGIN, "the server refuses the login");
    } else {
        tare_dialogue_refused(dialogue, TARE_ERROR_REJECTED,
                              self->step == SMTP_RCPT   ? "the server refuses every recipient"
                              : self->step == SMTP_MAIL ? "the server refuses the sender"
                                                        : "the server refuses");
    }
}

/* The first digit of the reply that lets the step go on; none does while the mail is written. */
static unsigned wanted(uint8_t step) {
    return step == SMTP_HEAD || step == SMTP_CONTENT                                    ? 0
           : step == SMTP_DATA || (step >= SMTP_PLAIN_ASKED && step <= SMTP_USER_GIVEN) ? 3
                                                                                        : 2;
}

void tare_smtp_hear(tare_dialogue *dialogue) {
    tare_smtp_client *self = TARE_CONTAINER(dialogue, tare_smtp_client, dialogue);
    const tare_reply *reply = &dialogue->reply;
    if (self->step == SMTP_EHLO && reply->code == 250) {
        note_offer(self, reply->text);
    }
    if (!reply->more) {
        reply->code / 100 == wanted(self->step) ? hear_agreement(self)
                                                : hear_refusal(self, reply->code);
    }
}
