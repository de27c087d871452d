/** @file
 * An authoritative DNS server over UDP and TCP. It answers from a table, and never recurses.
 * @ingroup management/dns
 */
#ifndef TARE_DNS_SERVER_H
#define TARE_DNS_SERVER_H

#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/pool.h>

TARE_BEGIN_DECLARATIONS

/** A name, without a final dot, and exactly one of the other fields. */
typedef struct tare_dns_record {
    const char *name;
    tare_address address; /**< A or AAAA. The first with an address also answers for its PTR. */
    const char *text;     /**< TXT, of any length. */
    const char *target;   /**< PTR. */
} tare_dns_record;

/** Zero means the default. What the fields point to is not copied, and may be in ROM. */
typedef struct tare_dns_zone {
    const tare_dns_record *records; /**< Searched from end to end for each query. */
    size_t count;
    /** Such as "plant.example". It gets an SOA and an NS record, and unknown names outside it are
     * refused. With none, every unknown name does not exist. */
    const char *origin;
    /** For a captive portal: the address of every unknown name, with a lifetime of zero. */
    tare_address captive;
    uint32_t lifetime_s; /**< Default 60. */
    /** A reply over UDP is at most this many times its query, or sends the client to TCP.
     * Default 4. */
    uint32_t amplification;
} tare_dns_zone;

/** `TARE_ERROR_ADDRESS` for a name that is not letters, digits, `-` and `_` in labels of up to 63
 * bytes and 253 in all; `TARE_ERROR_ARGUMENT` unless exactly one kind of data is set. */
TARE_MUST_USE tare_status tare_dns_record_check(const tare_dns_record *record);

/** Writes the reply to one message into the empty `reply`, which has room for 512 bytes or more.
 * The result says how it went: `TARE_OK`; `TARE_ERROR_SYNTAX` for a malformed message, which may
 * get no reply; `TARE_ERROR_REFUSED` for what is not served; `TARE_ERROR_LIMIT` if the answer did
 * not fit, which the reply says. The records must pass `tare_dns_record_check`. */
TARE_MUST_USE tare_status tare_dns_respond(const tare_dns_zone *zone, tare_slice query,
                                           bool over_udp, tare_writer *reply);

typedef struct tare_dns_server tare_dns_server;

/** Zero means the default. */
typedef struct tare_dns_server_config {
    tare_dns_zone zone;
    uint32_t connections; /**< Default 2. A new client displaces the longest idle. */
    uint32_t reply_size;  /**< From 512 to 65,535. Default 1,232. */
    uint32_t timeout_ms;  /**< For each query and its reply over TCP. Default 10,000. */
} tare_dns_server_config;

typedef struct tare_dns_server_counters {
    tare_usage connections;
    uint32_t queries, malformed, refused;
    uint32_t too_large; /**< Answers that did not fit. */
    uint32_t unsent;    /**< Replies that the port did not take. */
} tare_dns_server_counters;

/** The longest query. */
#define TARE_DNS_QUERY_LIMIT 512

#define TARE_DNS_SERVER_SIZE(connections, reply_size)         \
    TARE_TAKE_SIZE(320 + (TARE_DEFAULT(connections, 2) + 1) * \
                             (TARE_DNS_QUERY_LIMIT + 128 + TARE_DEFAULT(reply_size, 1232)))
size_t tare_dns_server_size(const tare_dns_server_config *config);

/** Listens on UDP and TCP, and `*address` gets the real port. `config` is copied. Fails as
 * `tare_dns_record_check` and `tare_listen` do. */
TARE_MUST_USE tare_status tare_dns_server_start(tare_loop *loop,
                                                const tare_dns_server_config *config,
                                                tare_address *address, tare_memory *memory,
                                                tare_dns_server **server);
const tare_dns_server_counters *tare_dns_server_count(const tare_dns_server *server);
void tare_dns_server_stop(tare_dns_server *server);

TARE_END_DECLARATIONS
#endif
