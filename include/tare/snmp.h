/** @file
 * An SNMP agent for versions 1 and 2c (RFC 1157, 3416), and its traps and informs. Version 3 is
 * linked by `tare/snmp_usm.h`.
 * @ingroup management/snmp
 */
#ifndef TARE_SNMP_H
#define TARE_SNMP_H

#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/resolver.h>

TARE_BEGIN_DECLARATIONS

/** The most arcs of a name (RFC 2578 section 3.5). */
#define TARE_SNMP_ARC_LIMIT 128

/** A view of an object identifier, or of a part of one. */
typedef struct tare_snmp_oid {
    const uint32_t *arcs;
    size_t count;
} tare_snmp_oid;

/** Initialises a `tare_snmp_oid` from an array. */
#define TARE_SNMP_OID(array) \
    { (array), sizeof(array) / sizeof((array)[0]) }

enum {
    TARE_SNMP_INTEGER = 0x02,
    TARE_SNMP_STRING = 0x04,
    TARE_SNMP_NULL = 0x05,
    TARE_SNMP_IDENTIFIER = 0x06,
    TARE_SNMP_ADDRESS = 0x40,
    TARE_SNMP_COUNTER = 0x41,
    TARE_SNMP_GAUGE = 0x42,
    TARE_SNMP_TICKS = 0x43,
    TARE_SNMP_OPAQUE = 0x44,
    TARE_SNMP_COUNTER64 = 0x46
};

typedef struct tare_snmp_value {
    uint8_t type;
    union {
        int64_t integer; /**< 32 bits, which only `TARE_SNMP_INTEGER` has with a sign. */
        uint64_t counter64;
        tare_slice bytes; /**< A string, an opaque value, or the four bytes of an address. */
        tare_snmp_oid oid;
    } as;
} tare_snmp_value;

static inline tare_snmp_value tare_snmp_number(int type, int64_t number) {
    tare_snmp_value value = {(uint8_t)type, {number}};
    return value;
}

static inline tare_snmp_value tare_snmp_string(tare_slice bytes) {
    tare_snmp_value value = {TARE_SNMP_STRING, {0}};
    value.as.bytes = bytes;
    return value;
}

/** What a handler returns: these two, or an error of RFC 3416, which version 1 gets translated. */
enum {
    TARE_SNMP_ABSENT = -1, /**< There is no such row, or no value in this column of it. */
    TARE_SNMP_LATER = -2,  /**< For `TARE_SNMP_SET`: ask again once `task` has been woken. */
    TARE_SNMP_DONE = 0,
    TARE_SNMP_FAILED = 5,
    TARE_SNMP_WRONG_TYPE = 7,
    TARE_SNMP_WRONG_LENGTH = 8,
    TARE_SNMP_WRONG_VALUE = 10,
    TARE_SNMP_INCONSISTENT_VALUE = 12,
    TARE_SNMP_UNAVAILABLE = 13,
    TARE_SNMP_NOT_WRITABLE = 17
};

enum {
    /** Fill in `value`. What it points to must last until the handler is next called. */
    TARE_SNMP_GET,
    /** Put the lowest index above `index`, which may be empty or no valid one, in `next`. */
    TARE_SNMP_NEXT_ROW,
    /** Say whether `value` could be set. All of a request's variables pass before any is set. */
    TARE_SNMP_CHECK,
    /** Set it. Other requests wait meanwhile, so have a result within a bounded time. */
    TARE_SNMP_SET,
    /** The agent stops while a set is under way. */
    TARE_SNMP_CANCEL
};

typedef struct tare_snmp_event {
    uint8_t type;
    bool repeated; /**< This set has been answered with `TARE_SNMP_LATER`. */
    uint32_t column;
    tare_snmp_oid index;
    tare_snmp_value value;
    uint32_t *next;    /**< Room for the arcs that `TARE_SNMP_ARC_LIMIT` leaves. */
    size_t next_count; /**< How many the handler has put there. */
    tare_task *task;
} tare_snmp_event;

/** The variables `prefix`.COLUMN.INDEX, for the columns from 1 to `columns`. It may be in ROM. */
typedef struct tare_snmp_table {
    tare_snmp_oid prefix;
    uint32_t columns;
    bool scalars;  /**< A group: it has the index 0 alone, and the handler is asked for no rows. */
    bool writable; /**< Otherwise the handler is never asked to check or set. */
    int (*handler)(tare_snmp_event *event, void *user);
    void *user;
} tare_snmp_table;

/** `TARE_SNMP_NEXT_ROW` for a table whose rows are numbered from 1 to `rows`. */
int tare_snmp_next_numbered(tare_snmp_event *event, uint32_t rows);

/** The event's row in such a table, or zero if it names none. */
uint32_t tare_snmp_row(const tare_snmp_event *event, uint32_t rows);

typedef struct tare_snmp_agent tare_snmp_agent;
typedef struct tare_snmp_usm tare_snmp_usm;

/** Zero means the default. What it points to is not copied. */
typedef struct tare_snmp_config {
    const tare_snmp_table
        *tables; /**< In any order; none may lie among the variables of another. */
    uint32_t table_count;
    /** For versions 1 and 2c, in which they travel in the clear. There is no default. */
    const char *community, *write_community;
    tare_snmp_usm *usm; /**< For version 3. It serves one agent. */
    /** The system group (RFC 3418), which is read-only. */
    const char *description, *contact, *name, *location;
    tare_snmp_oid object_id;
    uint16_t message_size; /**< Either way. Default 1,472; at least 484. */
    /** A reply to GETBULK is at most this many times the size of the request, or else has one
     * variable. Default 8. */
    uint16_t bulk_factor;
} tare_snmp_config;

#define TARE_SNMP_SIZE(table_count, message_size)                                              \
    TARE_TAKE_SIZE(1824 + 88 * sizeof(void *) + ((size_t)(table_count) + 4) * sizeof(void *) + \
                   2 * TARE_DEFAULT(message_size, 1472))
size_t tare_snmp_size(const tare_snmp_config *config);

/** `*address` gets the real port. Fails as `tare_endpoint_open` does, with `TARE_ERROR_EXISTS` for
 * tables that overlap, and with `TARE_ERROR_ARGUMENT` for one that is not valid, an empty
 * community, or no way to log in. With no `address` it takes no requests, and serves its notifiers
 * alone. */
TARE_MUST_USE tare_status tare_snmp_start(tare_loop *loop, const tare_snmp_config *config,
                                          tare_address *address, tare_memory *memory,
                                          tare_snmp_agent **agent);

/** After its notifiers. */
void tare_snmp_stop(tare_snmp_agent *agent);

/** Managers read these too, in the snmp group. */
typedef struct tare_snmp_counters {
    uint32_t received;
    uint32_t malformed; /**< Or larger than `message_size`. */
    uint32_t bad_versions;
    uint32_t bad_logins; /**< A wrong community, or anything that version 3 refuses. */
    uint32_t denied;     /**< Requests that the community or user has no right to. */
    uint32_t dropped;    /**< Not even an error fitted in a reply. */
} tare_snmp_counters;

/** Live counters. */
const tare_snmp_counters *tare_snmp_count(const tare_snmp_agent *agent);

typedef struct tare_snmp_notifier tare_snmp_notifier;
struct tare_snmp_user;

/** Zero means the default. What it points to is not copied, except for `user`. */
typedef struct tare_snmp_notifier_config {
    tare_slice host;
    uint16_t port;           /**< Default 162. */
    tare_resolver *resolver; /**< With none, `host` is an address. */
    const char *community;
    const struct tare_snmp_user *user; /**< For version 3, in place of `community`. */
    bool version_1;
    bool informs;        /**< Each is repeated until the manager confirms it. Not in version 1. */
    uint32_t timeout_ms; /**< The first wait for that; each is twice the last. Default 1,000. */
    uint32_t tries;      /**< Default 5. */
} tare_snmp_notifier_config;

/** `message_size` is the agent's. */
#define TARE_SNMP_NOTIFIER_SIZE(message_size) \
    TARE_TAKE_SIZE(1920 + 64 * sizeof(void *) + 2 * TARE_DEFAULT(message_size, 1472))

/** Fails with `TARE_ERROR_ARGUMENT` for choices that do not go together. */
TARE_MUST_USE tare_status tare_snmp_notifier_start(tare_snmp_agent *agent,
                                                   const tare_snmp_notifier_config *config,
                                                   tare_memory *memory,
                                                   tare_snmp_notifier **notifier);

/** Drops a notification that is under way, and wipes the keys. */
void tare_snmp_notifier_stop(tare_snmp_notifier *notifier);

typedef struct tare_snmp_variable {
    tare_snmp_oid name;
    tare_snmp_value value;
} tare_snmp_variable;

/** Copies the notification and starts to send it; `task`, which may be NULL, is woken when there is
 * a result. Gives `TARE_AGAIN` while an earlier one is under way, which wakes `task` too if it
 * had none. Fails with `TARE_ERROR_SPACE` if the variables take more than the message size less 300
 * bytes, and with `TARE_ERROR_RANGE` for a name or a value that SNMP cannot carry. */
TARE_MUST_USE tare_status tare_snmp_notify(tare_snmp_notifier *notifier, tare_snmp_oid kind,
                                           const tare_snmp_variable *variables, size_t count,
                                           tare_task *task);

/** `TARE_AGAIN`, and then `TARE_OK` once a trap has left or an inform is confirmed. Otherwise the
 * lookup's failure or the port's, `TARE_ERROR_TIMEOUT`, `TARE_ERROR_AUTHENTICATION` if the manager
 * said that it does not know the user or the key, or `TARE_ERROR_REJECTED`. Failures are logged. */
TARE_MUST_USE tare_status tare_snmp_notifier_result(const tare_snmp_notifier *notifier);

TARE_END_DECLARATIONS
#endif
