/** @file
 * An IEC 61850 server over MMS, with a constant data model that is bound to points.
 * @ingroup industrial/iec61850
 */
#ifndef TARE_MMS_SERVER_H
#define TARE_MMS_SERVER_H

#include <tare/mms.h>
#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

/** The most structures around a variable, which is the number of dollar signs in its name. */
#define TARE_MMS_DEPTH_LIMIT 10

/** A leaf of the model. The names make the tree: `Plant/MMXU1$MX$TotW$mag$f` is in the logical
 * device `Plant`, and in the structures `MMXU1`, `MMXU1$MX` and so on. Their parts are of letters,
 * digits and underscores. The members of a structure are adjacent, in the order that is sent. */
typedef struct tare_mms_variable {
    const char *name;
    tare_mms_attribute attribute;
    const char *text; /**< Of a `TARE_MMS_LABEL`: at most 255 bytes. */
} tare_mms_variable;

#define TARE_MMS_LEAF(name, point, kind, type) \
    { name, {point, kind, type}, NULL }

/** The leaves of a status, as in `Plant/GGIO1$ST$Ind1`. */
#define TARE_MMS_STATUS_OBJECT(name, point)                   \
    TARE_MMS_LEAF(name "$stVal", point, TARE_MMS_VALUE, 0),   \
        TARE_MMS_LEAF(name "$q", point, TARE_MMS_QUALITY, 0), \
        TARE_MMS_LEAF(name "$t", point, TARE_MMS_TIME, 0)

/** Those of a measured value, as in `Plant/MMXU1$MX$TotW`. */
#define TARE_MMS_MEASURED_OBJECT(name, point)                             \
    TARE_MMS_LEAF(name "$mag$f", point, TARE_MMS_VALUE, TARE_TYPE_F32),   \
        TARE_MMS_LEAF(name "$q", point, TARE_MMS_QUALITY, TARE_TYPE_F32), \
        TARE_MMS_LEAF(name "$t", point, TARE_MMS_TIME, 0)

/** Those of a direct control, as in `Plant/GGIO1$CO$SPCSO1`. */
#define TARE_MMS_CONTROL_OBJECT(name, point)                                 \
    TARE_MMS_LEAF(name "$Oper$ctlVal", point, TARE_MMS_SETTING, 0),          \
        TARE_MMS_LEAF(name "$Oper$origin$orCat", 0, TARE_MMS_OR_CAT, 0),     \
        TARE_MMS_LEAF(name "$Oper$origin$orIdent", 0, TARE_MMS_OR_IDENT, 0), \
        TARE_MMS_LEAF(name "$Oper$ctlNum", 0, TARE_MMS_CTL_NUM, 0),          \
        TARE_MMS_LEAF(name "$Oper$T", 0, TARE_MMS_CTL_TIME, 0),              \
        TARE_MMS_LEAF(name "$Oper$Test", 0, TARE_MMS_TEST, 0),               \
        TARE_MMS_LEAF(name "$Oper$Check", 0, TARE_MMS_CHECK, 0)

/** A named variable list, such as `Plant/LLN0$Events`, of leaves or structures by full name. */
typedef struct tare_mms_data_set {
    const char *name;
    const char *const *members;
    uint32_t count;
} tare_mms_data_set;

/** Zero means the default. What it points to is not copied. */
typedef struct tare_mms_server_config {
    tare_points *points;
    const tare_mms_variable *variables;
    uint32_t count;
    const tare_mms_data_set *data_sets; /**< By rising name. */
    uint32_t data_set_count;
    const char *allowed; /**< As in `tare/allow_list.h`: by default loopback alone. */
    const char *vendor, *model, *revision; /**< For Identify, in ASCII. Default empty. */
    /** Default 2. One more peer waits, and takes the place of one that has been idle for 30 s. */
    uint32_t connections;
    /** The largest request and reply: from 256 to 65,000, and by default 4,096. The type of a
     * logical node, which a browsing master asks for, takes about 15 bytes for each name in it. */
    uint32_t pdu_size;
    uint32_t idle_timeout_ms; /**< Default 600,000. A peer has 10 s to associate. */
    uint32_t *culprit;        /**< Optional: gets the index of a variable that is refused. */
} tare_mms_server_config;

typedef struct tare_mms_server tare_mms_server;

#define TARE_MMS_SERVER_SIZE(count, connections, pdu_size)          \
    TARE_TAKE_SIZE(88 + 28 * sizeof(void *) + 4 * (size_t)(count) + \
                   TARE_DEFAULT(connections, 2) *                   \
                       (640 + 40 * sizeof(void *) + 2 * TARE_DEFAULT(pdu_size, 4096)))
size_t tare_mms_server_size(const tare_mms_server_config *config);

/** `config` is copied, and `*address` gets the real port. Fails as `tare_listen` does, with
 * `TARE_ERROR_MEMORY`, with `TARE_ERROR_ADDRESS` for the allow-list, with `TARE_ERROR_EXISTS` for a
 * name that is repeated or a structure that is not in one piece, with `TARE_ERROR_NOT_FOUND` for a
 * member of a data set, or with `TARE_ERROR_ARGUMENT`.
 */
TARE_MUST_USE tare_status tare_mms_server_start(tare_loop *loop,
                                                const tare_mms_server_config *config,
                                                tare_address *address, tare_memory *memory,
                                                tare_mms_server **server);

/** Closes every connection and cancels its write. The memory may then be reused. */
void tare_mms_server_stop(tare_mms_server *server);

typedef struct tare_mms_server_counters {
    tare_usage connections;
    uint32_t denied;    /**< Connections that the allow-list does not have. */
    uint32_t malformed; /**< Connections that broke the protocol, or did not ask for MMS. */
    uint32_t dropped;   /**< Connections that timed out or made way. */
    uint32_t requests;  /**< Of confirmed services. */
    uint32_t rejected;  /**< Requests, and variables within them, that got a negative reply. */
} tare_mms_server_counters;

/** Live counters. */
const tare_mms_server_counters *tare_mms_server_count(const tare_mms_server *server);

TARE_END_DECLARATIONS
#endif
