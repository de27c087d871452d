/* The machine timer keeps the time and ends a sleep, and so does any virtio interrupt. */
#include "devices.h"

#define TIME_LOW BOARD_REGISTER(0x0200bff8)
#define TIME_HIGH BOARD_REGISTER(0x0200bffc)
#define ALARM_LOW BOARD_REGISTER(0x02004000)
#define ALARM_HIGH BOARD_REGISTER(0x02004004)
#define PLIC_PRIORITY(source) BOARD_REGISTER(0x0c000000 + 4 * (source))
#define PLIC_ENABLE BOARD_REGISTER(0x0c002000)
#define PLIC_CLAIM BOARD_REGISTER(0x0c200004)

enum {
    TICKS_PER_MICROSECOND = 10,
    LONGEST_SLEEP = 500000,
    VIRTIO_SOURCES = 8,
    TIMER_AND_EXTERNAL_INTERRUPTS = 0x880
};

static uint64_t uptime;
static uint32_t ticks_counted;

void board_clock_init(void) {
    for (uint32_t source = 1; source <= VIRTIO_SOURCES; source++) {
        PLIC_PRIORITY(source) = 1;
        PLIC_ENABLE |= 1U << source;
    }
    __asm__ volatile("csrw mie, %0" : : "r"(TIMER_AND_EXTERNAL_INTERRUPTS));
}

uint64_t board_microseconds(void) {
    uint32_t passed = (TIME_LOW - ticks_counted) / TICKS_PER_MICROSECOND;
    ticks_counted += passed * TICKS_PER_MICROSECOND;
    return uptime += passed;
}

/* The high word is read first, so a carry between the reads only makes the alarm early. */
void board_sleep(uint32_t microseconds) {
    uint64_t alarm = (uint64_t)TIME_HIGH << 32;
    alarm += TIME_LOW;
    alarm += (microseconds < LONGEST_SLEEP ? microseconds : LONGEST_SLEEP) * TICKS_PER_MICROSECOND;
    ALARM_HIGH = (uint32_t)(alarm >> 32);
    ALARM_LOW = (uint32_t)alarm;
    uint32_t source = PLIC_CLAIM;
    if (source) {
        PLIC_CLAIM = source;
    }
    if (!board_ethernet_waiting()) {
        __asm__ volatile("wfi");
    }
}
