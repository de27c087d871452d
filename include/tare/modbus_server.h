/** @file
 * A Modbus server, over TCP or a serial line. A handler supplies its four tables; arrays and points
 * (tare/modbus_points.h) have one ready. Modbus has no login: whoever reaches it may use it.
 * @ingroup industrial/modbus
 */
#ifndef TARE_MODBUS_SERVER_H
#define TARE_MODBUS_SERVER_H

#include <tare/loop.h>
#include <tare/memory.h>
#include <tare/modbus.h>
#include <tare/pool.h>
#include <tare/serial.h>

TARE_BEGIN_DECLARATIONS

enum { TARE_MODBUS_READ = 1, TARE_MODBUS_WRITE, TARE_MODBUS_GIVE_UP };

/** As a handler's result: it will wake `task`, and is then to be called again with the same event.
 * If the peer goes first, it gets `TARE_MODBUS_GIVE_UP` instead. */
#define TARE_MODBUS_LATER (-1)

/** Function 22 is a read and a write. Function 23 is a read, to try its addresses, a write and a
 * read. */
typedef struct tare_modbus_event {
    uint8_t type, unit, table;
    bool repeated; /**< The last call gave `TARE_MODBUS_LATER`. */
    uint16_t address, count;
    uint8_t *output;      /**< For a read; bits start as zeros. */
    const uint8_t *input; /**< For a write. */
    tare_task *task;
    uint64_t state[12]; /**< The handler's own, from one call to its repeats. */
} tare_modbus_event;

typedef struct tare_modbus_device {
    /** Returns zero, an exception or `TARE_MODBUS_LATER`. */
    int (*handler)(tare_modbus_event *event, void *user);
    void *user;
    /** Objects 0 to 6: vendor, product code and revision, which function 43/14 needs, then URL,
     * product name, model and application. Each may be NULL, and has at most 244 bytes. */
    const char *identity[7];
} tare_modbus_device;

/** As `user` for the handler below. Bits are packed as on the wire. */
typedef struct tare_modbus_arrays {
    uint8_t *coils;
    const uint8_t *discrete;
    uint16_t *holding;
    const uint16_t *input;
    uint32_t coil_count, discrete_count, holding_count, input_count;
    bool writable;
} tare_modbus_arrays;

int tare_modbus_serve_arrays(tare_modbus_event *event, void *arrays);

/** One request being answered. Zero it, then set `event.task` and `event.unit`. */
typedef struct tare_modbus_exchange {
    tare_modbus_event event;
    /** @privatesection */
    uint8_t step, masked[2];
} tare_modbus_exchange;

/** For transports of the application's own: turns a request's PDU into the reply's, which may be an
 * exception. On `TARE_AGAIN`, repeat the call when the task is woken, with both buffers as they
 * are. */
TARE_MUST_USE tare_status tare_modbus_answer(const tare_modbus_device *device,
                                             tare_modbus_exchange *exchange, tare_slice request,
                                             uint8_t reply[TARE_MODBUS_PDU_LIMIT], size_t *size);
/** Instead of that repeat. Harmless otherwise. */
void tare_modbus_give_up(const tare_modbus_device *device, tare_modbus_exchange *exchange);

typedef struct tare_modbus_server tare_modbus_server;

/** Zero means the default. */
typedef struct tare_modbus_server_config {
    tare_modbus_device device;
    /** The one unit that it is. On TCP, 0 and 255 are answered too, and the default is to be every
     * unit. On a serial line the default is 1. */
    uint8_t unit;
    /** Default 4. When all are taken, one that has been idle for a second makes way for a new peer.
     */
    uint32_t connections;
    uint32_t idle_timeout_ms; /**< Default 600,000. */
    tare_modbus_line_config line;
} tare_modbus_server_config;

/** A serial line needs one connection. */
#define TARE_MODBUS_SERVER_SIZE(connections)   \
    TARE_TAKE_SIZE(384 + 32 * sizeof(void *) + \
                   TARE_DEFAULT(connections, 4) * (704 + 16 * sizeof(void *)))
size_t tare_modbus_server_size(const tare_modbus_server_config *config);

/** `config` is copied. `*address` gets the real port, if zero was asked for. Fails as
 * `tare_listen` does. */
TARE_MUST_USE tare_status tare_modbus_server_start_tcp(tare_loop *loop,
                                                       const tare_modbus_server_config *config,
                                                       tare_address *address, tare_memory *memory,
                                                       tare_modbus_server **server);

/** Takes `TARE_MODBUS_SERVER_SIZE(1)`. Writes to unit 0 are carried out and not answered. */
TARE_MUST_USE tare_status tare_modbus_server_start_rtu(tare_loop *loop,
                                                       const tare_modbus_server_config *config,
                                                       tare_serial *line, tare_memory *memory,
                                                       tare_modbus_server **server);

/** It leaves a serial line open. */
void tare_modbus_server_stop(tare_modbus_server *server);

typedef struct tare_modbus_server_counters {
    tare_usage connections;
    uint32_t requests, exceptions;
    uint32_t malformed; /**< A wrong CRC, or on TCP a wrong header, which ends the connection. */
} tare_modbus_server_counters;

/** Live counters. */
const tare_modbus_server_counters *tare_modbus_server_count(const tare_modbus_server *server);

TARE_END_DECLARATIONS
#endif
