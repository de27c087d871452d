/** @file
 * A simulated network of hosts in virtual time, for testing whole systems.
 *
 * Each host has a loop that services start on as on any port. Host `i` has the address
 * 10.0.0.`i + 1`. A run depends on the seed alone; so does the entropy, which is therefore no
 * secret. Turn the loops only through `tare_sim_run`.
 * @ingroup port
 */
#ifndef TARE_SIM_H
#define TARE_SIM_H

#include <tare/loop.h>
#include <tare/memory.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_sim tare_sim;

/** Zero means the default. */
typedef struct tare_sim_config {
    uint64_t seed;
    uint32_t hosts;       /**< Default 2; at most 254. */
    uint32_t connections; /**< Default 16. There are as many listeners, endpoints and datagrams. */
    /** The bytes in flight in each direction of a connection, and the largest datagram.
     * Default 2,048; at least `TARE_PORT_PIECE`. */
    uint32_t window;
} tare_sim_config;

/** How the network behaves. Zero is a perfect one. Chances are in thousandths. */
typedef struct tare_sim_faults {
    tare_time latency;
    tare_time jitter;    /**< Up to this much more, at random. It reorders datagrams. */
    tare_time stall;     /**< How long a stall lasts. */
    uint32_t stalls;     /**< The chance that a delivery stalls. */
    uint32_t loss;       /**< The chance that a datagram is lost, or a segment is resent. */
    uint32_t duplicates; /**< The chance that a datagram arrives twice. */
    uint32_t segment;    /**< Streams deliver from 1 to this many bytes at a time. */
    int64_t wall_clock;  /**< Microseconds since 1970 at the start. Zero leaves clocks unset. */
} tare_sim_faults;

#define TARE_SIM_SIZE(hosts, connections, window)                        \
    TARE_TAKE_SIZE(256 + 16 * sizeof(void *) +                           \
                   TARE_DEFAULT(hosts, 2) * (48 + 16 * sizeof(void *)) + \
                   TARE_DEFAULT(connections, 16) *                       \
                       (448 + 56 * sizeof(void *) + 3 * TARE_DEFAULT(window, 2048)))
size_t tare_sim_size(const tare_sim_config *config);

/** `config` may be NULL, and is copied. There is nothing to stop. */
TARE_MUST_USE tare_status tare_sim_start(const tare_sim_config *config, tare_memory *memory,
                                         tare_sim **sim);

tare_loop *tare_sim_loop(tare_sim *sim, uint32_t host);
tare_address tare_sim_address(uint32_t host, uint16_t port);

/** The faults in force. Change them at any time. */
tare_sim_faults *tare_sim_network(tare_sim *sim);

/** Runs all hosts for `duration`, skipping the time in which nothing happens.
 * Each turn takes a microsecond, so a task that never rests cannot stop the clock. */
void tare_sim_run(tare_sim *sim, tare_time duration);

/** The host forgets its tasks, timers and sockets, and tells nobody: a peer finds out when it next
 * sends. Start the host's services afresh. Not from one of its own tasks. */
void tare_sim_cut_power(tare_sim *sim, uint32_t host);

/** The streams, listeners and endpoints that the host has not closed. */
uint32_t tare_sim_open_count(tare_sim *sim, uint32_t host);

/** Whether the host holds itself awake. */
bool tare_sim_awake(tare_sim *sim, uint32_t host);

TARE_END_DECLARATIONS
#endif
