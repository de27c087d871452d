/* An SNMP agent on loopback, with a table of two fans: snmp_agent COMMUNITY [PORT], then
 * snmpwalk -v2c -c COMMUNITY 127.0.0.1:1161 .1.3.6.1.4.1 */
#include <stdio.h>
#include <stdlib.h>
#include <tare/posix.h>
#include <tare/snmp.h>

static int describe_fan(tare_snmp_event *event, void *user) {
    static const char *const names[] = {"intake", "exhaust"};
    const uint32_t *speeds = user;
    if (event->type == TARE_SNMP_NEXT_ROW) {
        return tare_snmp_next_numbered(event, 2);
    }
    uint32_t row = tare_snmp_row(event, 2);
    if (!row) {
        return TARE_SNMP_ABSENT;
    }
    event->value = event->column == 1 ? tare_snmp_string(tare_text(names[row - 1]))
                                      : tare_snmp_number(TARE_SNMP_GAUGE, speeds[row - 1]);
    return TARE_SNMP_DONE;
}

int main(int count, char **words) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(0, 0, 0) + TARE_SNMP_SIZE(1, 0)];
    static const uint32_t fan_entry[] = {1, 3, 6, 1, 4, 1, 32473, 2, 1};
    static uint32_t speeds[] = {1200, 1450};
    tare_memory memory = TARE_MEMORY(bytes);
    tare_snmp_table fans = {TARE_SNMP_OID(fan_entry), 2, .handler = describe_fan, .user = speeds};
    tare_snmp_config config = {.tables = &fans,
                               .table_count = 1,
                               .community = count > 1 ? words[1] : NULL,
                               .description = "A cabinet with two fans"};
    uint16_t port = count > 2 ? (uint16_t)strtoul(words[2], NULL, 10) : 1161;
    tare_address address;
    tare_loop *loop;
    tare_snmp_agent *agent;
    tare_status status;
    if ((status = tare_address_parse(TARE_TEXT("127.0.0.1"), port, &address)) ||
        (status = tare_posix_start(NULL, &memory, &loop)) ||
        (status = tare_snmp_start(loop, &config, &address, &memory, &agent))) {
        return fprintf(stderr, "snmp_agent COMMUNITY [PORT]: %s\n", tare_status_text(status)), 1;
    }
    tare_loop_run(loop);
    return 0;
}
