/** @file
 * An SMB 2.1, 3.0, 3.0.2 and 3.1.1 client (MS-SMB2), which logs in by NTLMv2.
 *
 * Every message after the login is signed, or encrypted if the server can do that. Each transfer
 * logs in afresh, and is a stream. Input is shown only once it is verified. A peek gives `TARE_END`
 * only when the whole file has come, or the server has flushed and closed what was written.
 * @ingroup transfer/smb
 */
#ifndef TARE_SMB_H
#define TARE_SMB_H

#include <tare/dialer.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_smb_client tare_smb_client;

/** Zero means the default. What it points to is not copied. Text is UTF-8. */
typedef struct tare_smb_config {
    tare_dialer_config dialer;
    tare_slice host;
    uint16_t port; /**< Default 445. */
    tare_slice share;
    tare_slice user_name, password; /**< A user is needed, since a guest cannot sign. */
    tare_slice domain;              /**< Default none, which is the server's own. */
    bool needs_encryption;          /**< Refuses a server that can only sign. */
    /** The most that one request moves: 4,096 (the default) to 8 MiB. One is under way at a time.
     */
    uint32_t block_size;
    uint32_t timeout_ms; /**< For a request and all of its reply. Default 60,000. */
    uint32_t list_limit; /**< The most entries of a folder. Default 1,000,000. */
} tare_smb_config;

/** The most bytes of a host, a share, a user, a domain or a password. */
#define TARE_SMB_NAME_LIMIT 256
#define TARE_SMB_PATH_LIMIT 1024
#define TARE_SMB_SIZE(block_size) \
    TARE_TAKE_SIZE(3024 + 93 * sizeof(void *) + TARE_DEFAULT(block_size, 4096))

/** It holds nothing between transfers, so there is nothing to stop. Fails with
 * `TARE_ERROR_ARGUMENT` for text that is missing, too long, not UTF-8 or has a control character.
 */
TARE_MUST_USE tare_status tare_smb_start(tare_loop *loop, const tare_smb_config *config,
                                         tare_memory *memory, tare_smb_client **client);

enum {
    TARE_SMB_READ,
    TARE_SMB_WRITE,    /**< Makes the file, or empties it first. */
    TARE_SMB_CONTINUE, /**< Writes, from the end of what the server has. */
    /** A line for each entry of a folder: the time of its last write in UTC, its size and its name,
     * between tabs. A folder's name ends with a slash. A control character becomes U+FFFD. */
    TARE_SMB_LIST
};

typedef struct tare_smb_request {
    uint8_t action;
    /** Within the share, with slashes. It must last until the stream is closed, like `version`. */
    tare_slice path;
    /** To resume a read: the bytes in hand, and the `version` that they came with. If the file has
     * changed, it starts again at zero. */
    uint64_t offset;
    tare_slice version;
} tare_smb_request;

/** Starts a transfer. Read the stream, or write and finish it, and peek until there is a result;
 * then close it. Closing it earlier cuts the transfer off. Fails with `TARE_ERROR_STATE` while the
 * last stream is open, and with `TARE_ERROR_ARGUMENT` for a path as for a user, or with any of
 * `"*:<>?|`.
 *
 * Beyond the dialer's causes, the stream may fail with `TARE_ERROR_LOGIN`, `TARE_ERROR_NOT_FOUND`,
 * `TARE_ERROR_DENIED`, `TARE_ERROR_LOCKED`, `TARE_ERROR_FULL`, `TARE_ERROR_REJECTED` for other
 * refusals, `TARE_ERROR_AUTHENTICATION` for a reply that is not the server's,
 * `TARE_ERROR_UNSUPPORTED`, `TARE_ERROR_TRUNCATED`, `TARE_ERROR_PROTOCOL` or `TARE_ERROR_LIMIT`. */
TARE_MUST_USE tare_status tare_smb_open(tare_smb_client *client, const tare_smb_request *request,
                                        tare_task *owner, tare_stream **stream);

typedef struct tare_smb_transfer {
    uint64_t offset; /**< Where in the file the stream starts. */
    /** The size that a file which is read had on opening, and so its end; or `UINT64_MAX`. */
    uint64_t total;
    tare_slice version; /**< Its time and size, as text; empty unless it is read. */
    uint16_t dialect;   /**< 0x210, 0x300, 0x302 or 0x311. */
    bool encrypted;
} tare_smb_transfer;

/** `TARE_AGAIN` until the server has opened the file, or the stream's failure. */
TARE_MUST_USE tare_status tare_smb_describe(const tare_smb_client *client,
                                            tare_smb_transfer *transfer);

/** Why the last transfer failed, in printable ASCII, with the server's status code. */
const char *tare_smb_cause(const tare_smb_client *client);

TARE_END_DECLARATIONS
#endif
