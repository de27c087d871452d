/** @file
 * DNC: feeds a G-code program to a machine tool, which holds the sender back with XON and XOFF.
 *
 * The program is written to a stream, as ASCII with any line ends; a byte order mark is dropped.
 * Finish it and peek: `TARE_END` means that all has gone out. No machine acknowledges, so that is
 * all that can be known.
 * @ingroup transfer/dnc
 */
#ifndef TARE_DNC_H
#define TARE_DNC_H

#include <tare/dialer.h>
#include <tare/serial.h>

TARE_BEGIN_DECLARATIONS

enum { TARE_DNC_LF = 0, TARE_DNC_CRLF, TARE_DNC_CR, TARE_DNC_LF_CR_CR };

/** Zero means the default. What it points to is not copied. */
typedef struct tare_dnc_config {
    tare_serial *line; /**< Or else the next four, for a serial server on TCP. */
    tare_dialer_config dialer;
    tare_slice host;
    uint16_t port;
    /** Of that server's line; default 9,600. Characters go no faster than a line carries them,
     * since whatever waits in a buffer on the way would still arrive after an XOFF. */
    uint32_t baud;
    uint8_t burst; /**< The most characters sent at once. Default 8; at most 64. */
    uint8_t line_end;
    bool unframed;            /**< Otherwise `%` goes first and last, unless it is there. */
    bool waits_for_xon;       /**< Before the first character. */
    uint16_t leader, trailer; /**< Zero bytes, as of blank tape. */
    uint32_t block_pause_ms;
    uint32_t hold_limit_ms; /**< How long the machine may hold the sender back. Default an hour. */
} tare_dnc_config;

/** What a program may hold: blank lines and a final Ctrl-Z are dropped, and the rest is sent. */
static inline bool tare_dnc_takes(uint8_t byte) {
    return (byte >= ' ' && byte <= '~') || byte == '\t' || byte == '\n' || byte == '\r' ||
           byte == 0x1a;
}

typedef struct tare_dnc tare_dnc;
#define TARE_DNC_SIZE TARE_TAKE_SIZE(832 + 56 * sizeof(void *))

/** It holds nothing between programs, so there is nothing to stop. Fails with
 * `TARE_ERROR_ARGUMENT`. */
TARE_MUST_USE tare_status tare_dnc_start(tare_loop *loop, const tare_dnc_config *config,
                                         tare_memory *memory, tare_dnc **sender);

/** Starts a program, or fails with `TARE_ERROR_STATE` while the last stream is open. The stream
 * fails with the link's cause, `TARE_ERROR_TIMEOUT` past the hold limit, or `TARE_ERROR_ENCODING`
 * at a byte that it does not take. Check the program first: by then the machine may be cutting. */
TARE_MUST_USE tare_status tare_dnc_send(tare_dnc *sender, tare_task *owner, tare_stream **stream);

/** The blocks, or lines, that have gone out. */
uint32_t tare_dnc_blocks(const tare_dnc *sender);

TARE_END_DECLARATIONS
#endif
