/** @file
 * A syslog client: RFC 5424 with structured data, over UDP, TCP (RFC 6587) or TLS (RFC 5425).
 * @ingroup management/syslog
 */
#ifndef TARE_SYSLOG_H
#define TARE_SYSLOG_H

#include <tare/destination.h>

TARE_BEGIN_DECLARATIONS

/** Names here are printable ASCII without spaces. NULL is one that is not known. */
typedef struct tare_syslog_sender {
    const char *host;        /**< Up to 255 bytes. */
    const char *application; /**< Up to 48. */
    uint8_t facility;        /**< Up to 23. The default is 1, "user"; local0 is 16. */
} tare_syslog_sender;

/** Neighbours with one `element`, such as "point@32473", are written together. It and `name` have
 * up to 32 bytes, and no `=`, `]` or `"`. */
typedef struct tare_syslog_parameter {
    const char *element, *name;
    tare_slice value;
} tare_syslog_parameter;

typedef struct tare_syslog_message {
    uint8_t level;    /**< From 0 to 7, such as `TARE_LOG_INFO`. */
    const char *kind; /**< The MSGID, of up to 32 bytes. */
    tare_slice text;
    const tare_syslog_parameter *parameters;
    size_t parameter_count;
    int64_t time; /**< Microseconds since 1970. Zero is now, or unknown if no clock is set. */
} tare_syslog_message;

/** In the text and in values, a control character or a byte that is not UTF-8 becomes `#` and three
 * octal digits, so neither can start a second record. A bad name or number fails the writer with
 * `TARE_ERROR_ARGUMENT`. */
void tare_syslog_write(tare_writer *writer, const tare_syslog_sender *sender,
                       const tare_syslog_message *message);

typedef struct tare_syslog tare_syslog;

/** Zero means the default. What the fields point to is not copied. */
typedef struct tare_syslog_config {
    tare_destination to; /**< The port is 514, or 6,514 with a layer. */
    tare_syslog_sender sender;
    uint16_t message_size; /**< The longest, with its header; up to 65,000. Default 1,024. */
} tare_syslog_config;

#define TARE_SYSLOG_SIZE(queue_size, message_size) \
    TARE_TAKE_SIZE(TARE_DESTINATION_SIZE(queue_size) + TARE_DEFAULT(message_size, 1024))
size_t tare_syslog_size(const tare_syslog_config *config);

/** `config` is copied. `TARE_ERROR_ARGUMENT` for no host, a bad sender, or a queue that cannot hold
 * the longest message. */
TARE_MUST_USE tare_status tare_syslog_start(tare_loop *loop, const tare_syslog_config *config,
                                            tare_memory *memory, tare_syslog **client);

/** Copies the message into the queue. Fails with `TARE_ERROR_EXHAUSTED` while that is full, with
 * `TARE_ERROR_LIMIT` for one that is too long, or with `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_syslog_send(tare_syslog *client, const tare_syslog_message *message);

/** For `tare_loop_set_log`, with the client as `user`. Unset it before the client stops. */
void tare_syslog_log(const tare_log_event *event, void *client);

const tare_delivery *tare_syslog_count(const tare_syslog *client);

/** Drops what is queued. To lose nothing, first turn the loop until the queue's use is zero. */
void tare_syslog_stop(tare_syslog *client);

TARE_END_DECLARATIONS
#endif
