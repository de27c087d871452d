/** @file
 * The numbered replies of FTP and SMTP (RFC 959 section 4.2), a line at a time.
 * @ingroup codec
 */
#ifndef TARE_REPLY_H
#define TARE_REPLY_H

#include <tare/bytes.h>

TARE_BEGIN_DECLARATIONS

/** The most bytes in all the lines of one reply. */
#define TARE_REPLY_LIMIT 65536

/** Zero before its first use. */
typedef struct tare_reply {
    uint16_t code;
    bool more; /**< Further lines of this reply follow. */
    /** Without the code and the line end. It lasts as long as the input, and until the next call.
     * Of a line beyond RFC 5321's 512 bytes, it has the start. */
    tare_slice text;
    /** @privatesection */
    uint32_t total;
    uint16_t size;
    uint8_t line[512];
} tare_reply;

/** Takes the next line off `*input`, or takes all and gives `TARE_AGAIN`. Fails with
 * `TARE_ERROR_PROTOCOL` if a reply does not begin with a code, or with `TARE_ERROR_LIMIT`. */
TARE_MUST_USE tare_status tare_reply_next(tare_reply *reply, tare_slice *input);

TARE_END_DECLARATIONS
#endif
