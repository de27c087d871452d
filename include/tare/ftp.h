/** @file
 * An FTP client (RFC 959, 2428), passive and binary, with explicit TLS (RFC 4217).
 *
 * Each transfer logs in afresh, and is a stream. Its peek gives `TARE_END` only once the server has
 * confirmed the whole transfer; until then, nothing that was read or written is known to be whole.
 * @ingroup transfer/ftp
 */
#ifndef TARE_FTP_H
#define TARE_FTP_H

#include <tare/dialer.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_ftp_client tare_ftp_client;

/** Zero means the default. What it points to is not copied. */
typedef struct tare_ftp_config {
    tare_dialer_config dialer;
    tare_slice host;
    uint16_t port;                  /**< Default 21. */
    tare_slice user_name, password; /**< Default "anonymous". */
    /** Demands TLS for the login and the data: two connections of it. Some servers want the second
     * to resume the first, which takes `tare_tls_use_ticket_store`. */
    tare_layer *secure;
    uint32_t timeout_ms; /**< For a reply, or for data to move. Default 60,000. */
} tare_ftp_config;

/** The most bytes of a path, a user or a password. */
#define TARE_FTP_TEXT_LIMIT 500
#define TARE_FTP_SIZE TARE_TAKE_SIZE(1904 + 64 * sizeof(void *))

/** It holds nothing between transfers, so there is nothing to stop. Fails with
 * `TARE_ERROR_ARGUMENT` for a user or a password that is too long or has a control character. */
TARE_MUST_USE tare_status tare_ftp_start(tare_loop *loop, const tare_ftp_config *config,
                                         tare_memory *memory, tare_ftp_client **client);

enum {
    TARE_FTP_RETRIEVE,
    TARE_FTP_STORE,
    TARE_FTP_CONTINUE, /**< Stores, from the end of what the server has. */
    TARE_FTP_LIST,     /**< A folder, as the server prints it. */
    TARE_FTP_NAMES     /**< A folder's names, one a line. */
};

typedef struct tare_ftp_request {
    uint8_t action;
    tare_slice path; /**< It must last until the stream is closed, like `version`. */
    /** To resume a retrieval: the bytes in hand, and the `version` that they came with. If the file
     * has changed, or the server cannot tell or cannot resume, it starts again at zero. */
    uint64_t offset;
    tare_slice version;
} tare_ftp_request;

/** Starts a transfer. Read the stream, or write and finish it, and peek until there is a result;
 * then close it. Closing it earlier cuts the transfer off. Fails with `TARE_ERROR_STATE` while the
 * last stream is open, and with `TARE_ERROR_ARGUMENT` for a path as for a user.
 *
 * Beyond the dialer's causes, the stream may fail with `TARE_ERROR_LOGIN`, `TARE_ERROR_REJECTED`,
 * `TARE_ERROR_NOT_TLS`, `TARE_ERROR_TRUNCATED`, `TARE_ERROR_PROTOCOL` or `TARE_ERROR_LIMIT`. */
TARE_MUST_USE tare_status tare_ftp_open(tare_ftp_client *client, const tare_ftp_request *request,
                                        tare_task *owner, tare_stream **stream);

typedef struct tare_ftp_transfer {
    uint64_t offset;    /**< Where in the file the stream starts. */
    uint64_t total;     /**< The size of a file that is retrieved, or `UINT64_MAX`. */
    tare_slice version; /**< Its time and size, as text; empty if the server tells neither. */
} tare_ftp_transfer;

/** `TARE_AGAIN` until the server has agreed to the transfer, or the stream's failure. */
TARE_MUST_USE tare_status tare_ftp_describe(const tare_ftp_client *client,
                                            tare_ftp_transfer *transfer);

/** Why the last transfer failed, in printable ASCII, with the server's words. */
const char *tare_ftp_cause(const tare_ftp_client *client);

TARE_END_DECLARATIONS
#endif
