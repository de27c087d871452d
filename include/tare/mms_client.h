/** @file
 * A client that reads from one IEC 61850 server over MMS, a request at a time.
 * @ingroup industrial/iec61850
 */
#ifndef TARE_MMS_CLIENT_H
#define TARE_MMS_CLIENT_H

#include <tare/dialer.h>
#include <tare/mms.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_mms_client tare_mms_client;

/** Zero means the default. What it points to is not copied. */
typedef struct tare_mms_client_config {
    tare_slice host;           /**< As in a URL. */
    uint16_t port;             /**< Default 102. */
    uint32_t timeout_ms;       /**< For each reply. Default 10,000. */
    uint32_t pdu_size;         /**< The largest reply: from 256 to 65,000. Default 4,096. */
    tare_dialer_config dialer; /**< Its `timeout_ms` is by default the one above. */
    /** The server's, of up to 16 bytes each. Default 0001, 0001 and 00000001 in hex. */
    tare_slice transport_selector, session_selector, presentation_selector;
} tare_mms_client_config;

#define TARE_MMS_CLIENT_SIZE(pdu_size) \
    TARE_TAKE_SIZE(sizeof(tare_dialer) + 920 + 48 * sizeof(void *) + TARE_DEFAULT(pdu_size, 4096))
size_t tare_mms_client_size(const tare_mms_client_config *config);

/** `config` is copied. The client associates when there is a request, and again after a loss.
 * Fails with `TARE_ERROR_ARGUMENT` or `TARE_ERROR_MEMORY`. */
TARE_MUST_USE tare_status tare_mms_client_start(tare_loop *loop,
                                                const tare_mms_client_config *config,
                                                tare_memory *memory, tare_mms_client **client);

/** Closes the connection as it is. A request that is under way ends with `TARE_ERROR_CANCELLED`. */
void tare_mms_client_stop(tare_mms_client *client);

/** What to ask for, and what the reply's `body` then is. */
enum {
    TARE_MMS_ASK_VALUE,     /**< A variable: one result, for `tare_mms_read_data`. */
    TARE_MMS_ASK_DATA_SET,  /**< A result for each member. */
    TARE_MMS_ASK_TYPE,      /**< A variable's TypeSpecification. */
    TARE_MMS_ASK_DEVICES,   /**< Visible strings: the names that follow `name`, or the first. */
    TARE_MMS_ASK_VARIABLES, /**< The same within `device`. */
    TARE_MMS_ASK_DATA_SETS, /**< The same. */
    TARE_MMS_ASK_RELEASE    /**< Concludes the association, if there is one. No body. */
};

/** Copies the request, and wakes `task` when there is a result. Fails with `TARE_ERROR_STATE` while
 * another is under way, and with `TARE_ERROR_LIMIT` for a name beyond `TARE_MMS_NAME_LIMIT`. */
TARE_MUST_USE tare_status tare_mms_ask(tare_mms_client *client, int what, tare_slice device,
                                       tare_slice name, tare_task *task);

typedef struct tare_mms_reply {
    tare_slice body;      /**< Lasts until the next request. */
    bool more;            /**< More names follow. */
    uint8_t pdu;          /**< Of a refusal: `TARE_MMS_ERROR` or `TARE_MMS_REJECT`. */
    uint32_t cause, code; /**< Of a refusal: `service` and `code` of its message. */
} tare_mms_reply;

/** `TARE_AGAIN`, and then the result. Fails with `TARE_ERROR_REJECTED` for a refused request,
 * `TARE_ERROR_DENIED` for a refused association, `TARE_ERROR_LIMIT` for a reply beyond `pdu_size`,
 * `TARE_ERROR_TIMEOUT`, `TARE_ERROR_PROTOCOL`, or the cause that the dialer or the stream gave. */
TARE_MUST_USE tare_status tare_mms_result(const tare_mms_client *client, tare_mms_reply *reply);

TARE_END_DECLARATIONS
#endif
