/** @file
 * Calendar dates in UTC, for the years 1 to 9999. Seconds count from 1970 without leap seconds.
 * @ingroup codec
 */
#ifndef TARE_DATE_H
#define TARE_DATE_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

typedef struct tare_date {
    uint16_t year;
    uint8_t month, day; /**< From 1. */
    uint8_t hour, minute, second;
    uint8_t weekday; /**< Sunday is 0. Ignored on input. */
} tare_date;

/** Both fail with `TARE_ERROR_RANGE` for a date that does not exist or is out of range. */
TARE_MUST_USE tare_status tare_date_from_seconds(int64_t seconds, tare_date *date);
TARE_MUST_USE tare_status tare_date_to_seconds(const tare_date *date, int64_t *seconds);

#define TARE_HTTP_DATE_SIZE 29
#define TARE_TIMESTAMP_SIZE 24

/** As in `Sun, 06 Nov 1994 08:49:37 GMT`. */
void tare_write_http_date(tare_writer *writer, int64_t seconds);

/** RFC 3339 to the millisecond, as in `2030-01-02T03:04:05.678Z`. For a time before 1970 or after
 * 9999, it writes the start of 1970 and returns false. */
bool tare_write_timestamp(tare_writer *writer, int64_t microseconds);

/** Reads any of the three forms of RFC 9110 section 5.6.7. Two-digit years are 1970 to 2069. */
TARE_MUST_USE tare_status tare_http_date_parse(tare_slice text, int64_t *seconds);

TARE_END_DECLARATIONS
#endif
