/* The columns "goose_publish" and "goose_subscribe" of the points file. */
#ifndef APP_GOOSE_COLUMNS_H
#define APP_GOOSE_COLUMNS_H

#include "service.h"
#include <tare/goose.h>

/* No frame has room for more than these many members. */
enum {
    GOOSE_MEMBERS = TARE_ETHERNET_PAYLOAD_LIMIT / 3,
    GOOSE_SUBSCRIPTIONS = 256,
    GOOSE_NAME = 129
};

/* Zero is its start. */
typedef struct goose_columns {
    tare_mms_attribute members[GOOSE_MEMBERS];
    tare_goose_subscription subscriptions[GOOSE_SUBSCRIPTIONS];
    char control_blocks[GOOSE_SUBSCRIPTIONS][GOOSE_NAME + 1];
    uint32_t member_count, subscription_count;
    tare_goose_input *inputs; /* To be freed. */
} goose_columns;

/* Returns the exit status. */
int goose_columns_read(goose_columns *self, gateway *all);

/* Printable ASCII, within the limit. */
bool goose_is_name(tare_slice name);
/* Decimal, or hex after 0x, up to 65,535. */
bool goose_read_appid(tare_slice text, uint16_t *appid);
/* Six pairs of hex digits, between colons or dashes. */
bool goose_read_address(tare_slice text, uint8_t address[6]);

#endif
