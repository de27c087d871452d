/* Timer 1 keeps the time, and SysTick ends a sleep. */
#include "devices.h"

#define TIMER_CONTROL BOARD_REGISTER(0x40001000)
#define TIMER_VALUE BOARD_REGISTER(0x40001004)
#define TIMER_RELOAD BOARD_REGISTER(0x40001008)
#define SYSTICK_CONTROL BOARD_REGISTER(0xe000e010)
#define SYSTICK_RELOAD BOARD_REGISTER(0xe000e014)
#define SYSTICK_VALUE BOARD_REGISTER(0xe000e018)
#define INTERRUPT_ENABLE BOARD_REGISTER(0xe000e100)
#define INTERRUPT_CLEAR BOARD_REGISTER(0xe000e280)
#define INTERRUPT_STATE BOARD_REGISTER(0xe000ed04)

enum {
    TICKS_PER_MICROSECOND = 25,
    LONGEST_SLEEP = 500000, /* SysTick has 24 bits. */
    SYSTICK_RUN_AND_INTERRUPT = 7,
    SYSTICK_CLEAR = 1 << 25,
    ETHERNET_INTERRUPT = 1 << 13
};

static uint64_t uptime;
static uint32_t ticks_counted;

void board_clock_init(void) {
    TIMER_RELOAD = UINT32_MAX;
    TIMER_VALUE = UINT32_MAX;
    TIMER_CONTROL = 1;
    INTERRUPT_ENABLE = ETHERNET_INTERRUPT;
}

uint64_t board_microseconds(void) {
    uint32_t passed = (~TIMER_VALUE - ticks_counted) / TICKS_PER_MICROSECOND;
    ticks_counted += passed * TICKS_PER_MICROSECOND;
    return uptime += passed;
}

/* A pending interrupt ends WFI even while it is masked, so one that comes early is not missed. */
void board_sleep(uint32_t microseconds) {
    SYSTICK_RELOAD =
        (microseconds < LONGEST_SLEEP ? microseconds + 1 : LONGEST_SLEEP) * TICKS_PER_MICROSECOND;
    SYSTICK_VALUE = 0;
    SYSTICK_CONTROL = SYSTICK_RUN_AND_INTERRUPT;
    INTERRUPT_CLEAR = ETHERNET_INTERRUPT;
    if (!board_ethernet_waiting()) {
        __asm__ volatile("dsb\n wfi");
    }
    SYSTICK_CONTROL = 0;
    INTERRUPT_STATE = SYSTICK_CLEAR;
}
