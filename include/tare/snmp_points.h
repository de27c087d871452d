/** @file
 * SNMP and points: the table and the notification of `docs/TARE-MIB.txt`.
 * @ingroup management/snmp
 */
#ifndef TARE_SNMP_POINTS_H
#define TARE_SNMP_POINTS_H

#include <tare/points.h>
#include <tare/snmp.h>

TARE_BEGIN_DECLARATIONS

/** The enterprise number that RFC 5612 sets aside for examples. A product has its maker's. */
#define TARE_SNMP_EXAMPLE_ENTERPRISE 32473

/** The caller owns it, and it must not move. Its fields are private. */
typedef struct tare_snmp_points {
    /** @privatesection */
    tare_points *points;
    tare_snmp_notifier *notifier;
    const bool *watched;
    tare_point_command command;
    tare_points_cursor cursor;
    tare_task task;
    uint32_t entry[10];
    uint8_t text[32];
} tare_snmp_points;

/** Returns the table, for the agent's configuration. Row `i` is point `i - 1`. */
tare_snmp_table tare_snmp_points_init(tare_snmp_points *self, tare_points *points,
                                      uint32_t enterprise);

/** Notifies of each change to the points for which `watched` is true, or with NULL to any. The
 * array is not copied. The notifier must have no other use from now on, but one notification
 * without a task may be under way. After falling behind the log, it sends every watched point's
 * current value. */
void tare_snmp_points_watch(tare_snmp_points *self, tare_loop *loop, tare_snmp_notifier *notifier,
                            const bool *watched);

/** After the notifier has stopped. */
void tare_snmp_points_unwatch(tare_snmp_points *self);

TARE_END_DECLARATIONS
#endif
