/** @file
 * An SMTP client (RFC 5321) with STARTTLS, implicit TLS, and AUTH PLAIN and LOGIN.
 *
 * A mail is a stream, on a connection of its own. Write its text, then any attachments, finish it,
 * and peek: `TARE_END` means that the server has taken it. Closing it earlier sends nothing.
 * @ingroup transfer/smtp
 */
#ifndef TARE_SMTP_H
#define TARE_SMTP_H

#include <tare/dialer.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_smtp_client tare_smtp_client;

/** Zero means the default. What it points to is not copied. */
typedef struct tare_smtp_config {
    tare_dialer_config dialer;
    tare_slice host;
    uint16_t port; /**< Default 587, or 465 with `implicit`. */
    tare_slice user_name,
        password; /**< Of up to 255 bytes each. With no user, there is no login. */
    /** Used whenever the server offers STARTTLS. If that fails, so does the mail. */
    tare_layer *secure;
    bool implicit; /**< TLS from the first byte. */
    /** Lets mail and the password go in the clear to a server that is not on loopback. */
    bool allow_plain;
    const char *name; /**< For EHLO. By default the local address. */
    /** For a reply, or for data to move. Default 60,000. The last reply gets ten times as long. */
    uint32_t timeout_ms;
} tare_smtp_config;

#define TARE_SMTP_SIZE TARE_TAKE_SIZE(2944 + 72 * sizeof(void *))

/** It holds nothing between mails, so there is nothing to stop. Fails with `TARE_ERROR_ARGUMENT`.
 */
TARE_MUST_USE tare_status tare_smtp_start(tare_loop *loop, const tare_smtp_config *config,
                                          tare_memory *memory, tare_smtp_client **client);

#define TARE_SMTP_SUBJECT_LIMIT 500

/** What it points to must last until the stream is closed. */
typedef struct tare_mail {
    tare_slice from;
    const tare_slice *to;
    size_t to_count;
    tare_slice subject; /**< UTF-8 without control characters. */
    bool has_attachments;
} tare_mail;

/** Whether it is a bare `name@domain` in ASCII, as `from` and `to` must be. */
bool tare_smtp_is_address(tare_slice text);

/** Starts a mail. The text is UTF-8, with LF or CRLF, and its lines may have any length. Fails with
 * `TARE_ERROR_STATE` while the last stream is open, `TARE_ERROR_ADDRESS`, or `TARE_ERROR_ARGUMENT`
 * for the subject.
 *
 * Beyond the dialer's causes, the stream may fail with `TARE_ERROR_LOGIN`, `TARE_ERROR_REJECTED`,
 * `TARE_ERROR_NOT_TLS`, `TARE_ERROR_TRUNCATED`, `TARE_ERROR_PROTOCOL` or `TARE_ERROR_LIMIT`. */
TARE_MUST_USE tare_status tare_smtp_send(tare_smtp_client *client, const tare_mail *mail,
                                         tare_task *owner, tare_stream **stream);

/** What is written from now on is a file, whose media type follows from `name`: UTF-8 of up to 255
 * bytes. Gives `TARE_AGAIN` or fails as a reserve does, or with `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_smtp_attach(tare_smtp_client *client, tare_slice name);

/** How many recipients the server refused. The mail still goes to the others, if there are any. */
size_t tare_smtp_refused(const tare_smtp_client *client);

/** Why the last mail failed, or which recipient was refused last, in printable ASCII. */
const char *tare_smtp_cause(const tare_smtp_client *client);

TARE_END_DECLARATIONS
#endif
