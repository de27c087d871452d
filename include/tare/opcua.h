/** @file
 * An OPC UA server on `opc.tcp`: discovery, sessions, browsing, Read, Write, Call and
 * subscriptions.
 *
 * Points appear under Objects as `ns=1;s=NAME`, and the application's nodes as `ns=2;s=ID`.
 * Security is in tare/opcua_security.h, and a program that does not start it links none of it.
 * @ingroup industrial/opcua
 */
#ifndef TARE_OPCUA_H
#define TARE_OPCUA_H

#include <tare/opcua_types.h>
#include <tare/points.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_opcua_server tare_opcua_server;
typedef struct tare_opcua_security tare_opcua_security;

/** The classes of node that an application may add. */
enum { TARE_OPCUA_OBJECT = 1, TARE_OPCUA_VARIABLE = 2, TARE_OPCUA_METHOD = 4 };

enum { TARE_OPCUA_READ = 1, TARE_OPCUA_WRITE, TARE_OPCUA_CALL };

/** Lasts for the call, as does all that it points to. */
typedef struct tare_opcua_event {
    int type;
    const struct tare_opcua_node *node;
    /** For a write one variant, and for a call one for each input. Their types are checked. */
    tare_reader input;
    /** For a read one variant, and for a call one for each output. */
    tare_writer *output;
    /** A read may set the source time, in microseconds since 1970. */
    int64_t time;
} tare_opcua_event;

typedef struct tare_opcua_argument {
    const char *name; /**< NULL ends a list. */
    uint8_t type;     /**< `TARE_OPCUA_VARIANT` stands for any value, array or not. */
    bool is_array;
} tare_opcua_argument;

/** May be in ROM. Finding a node takes a pass over the table. */
typedef struct tare_opcua_node {
    /** Unique. What follows its last dot is the name that clients show. */
    const char *id;
    uint8_t node_class;
    uint8_t type; /**< Of a variable, as for an argument. */
    bool writable;
    /** Makes a variable an array: of this many elements at `value`, or of any size by `handler`. */
    uint32_t count;
    const struct tare_opcua_node *parent; /**< Earlier in the table, or NULL for Objects. */
    /** A variable without a handler is this memory, in the C form of its type. Only one whose C
     * form is no slice may be writable, and its memory must then be so too. */
    const void *value;
    /** Answers at once. A result that is bad drops what it wrote to `output`. */
    tare_opcua_status (*handler)(tare_opcua_event *event, void *user);
    const tare_opcua_argument *inputs, *outputs; /**< Of a method; may be NULL. */
    const char *description;                     /**< May be NULL. */
} tare_opcua_node;

/** What a session without a user may do. To write includes to call. */
enum { TARE_OPCUA_ANONYMOUS_READS, TARE_OPCUA_ANONYMOUS_WRITES, TARE_OPCUA_ANONYMOUS_REFUSED };

/** Zero means the default. Nothing that it points to is copied. */
typedef struct tare_opcua_config {
    tare_points *points; /**< May be NULL. */
    const tare_opcua_node *nodes;
    uint32_t node_count;
    void *user;

    /** One of these two is needed. A channel without security otherwise serves discovery alone. */
    tare_opcua_security *security;
    bool allow_none;
    uint8_t anonymous;

    const char *name;    /**< Default "Tare". */
    const char *uri;     /**< Default "urn:tare:server"; with security, the certificate's. */
    const char *version; /**< Of the application; may be NULL. */

    /** Default 2, and at most 1,000. There is one connection more than sessions. A session that
     * is not activated, or has lost its connection, gives way to a new one. */
    uint32_t sessions;
    /** Of a request or a response, over all its chunks. Default 12,288; 8,192 to 16 MiB. */
    uint32_t message_size;
    /** Monitored items in each session. Default 100, and at most 30,000. Each keeps its newest
     * value, and they share as many places again for older ones. */
    uint32_t items;
} tare_opcua_config;

#define TARE_OPCUA_SUBSCRIPTIONS 8     /**< In a session. */
#define TARE_OPCUA_PUBLISH_REQUESTS 12 /**< Waiting on a connection. */
#define TARE_OPCUA_MONITORED_SIZE 1536 /**< The largest encoding of a monitored value. */

#define TARE_OPCUA_CONNECTION_SIZE(message_size) \
    (896 + 48 * sizeof(void *) + 2 * TARE_ALIGN(TARE_DEFAULT(message_size, 12288) + 128))
#define TARE_OPCUA_SESSION_SIZE(items) \
    (768 + 32 * sizeof(void *) + TARE_OPCUA_MONITORED_SIZE + 144 * TARE_DEFAULT(items, 100))
#define TARE_OPCUA_SIZE(sessions, message_size, items)                                          \
    TARE_TAKE_SIZE(192 + 32 * sizeof(void *) + TARE_OPCUA_MONITORED_SIZE +                      \
                   (TARE_DEFAULT(sessions, 2) + 1) * TARE_OPCUA_CONNECTION_SIZE(message_size) + \
                   TARE_DEFAULT(sessions, 2) * TARE_OPCUA_SESSION_SIZE(items))
size_t tare_opcua_size(const tare_opcua_config *config);

/** Listens, and puts the real port in `address`. Fails as `tare_listen` does, with
 * `TARE_ERROR_EXISTS` for a node's id that is repeated, `TARE_ERROR_LIMIT` for a size out of range
 * or too small for the certificate, and `TARE_ERROR_ARGUMENT` for any other fault in `config`. */
TARE_MUST_USE tare_status tare_opcua_start(tare_loop *loop, const tare_opcua_config *config,
                                           tare_address *address, tare_memory *memory,
                                           tare_opcua_server **server);

/** Drops every client and wipes its keys. Not from a handler. */
void tare_opcua_stop(tare_opcua_server *server);

typedef struct tare_opcua_counters {
    tare_usage connections, sessions, items;
    uint32_t requests;
    uint32_t faults;    /**< Requests that failed as a whole. */
    uint32_t errors;    /**< Connections that ended with an Error message. */
    uint32_t renewals;  /**< Of a channel's token. */
    uint32_t overflows; /**< Values that a full queue dropped. */
} tare_opcua_counters;

/** They wrap. */
const tare_opcua_counters *tare_opcua_count(const tare_opcua_server *server);

TARE_END_DECLARATIONS
#endif
