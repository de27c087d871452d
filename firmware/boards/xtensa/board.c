/* QEMU's Xtensa simulator with the lx106 core of the ESP8266. It has no devices. */
#include "board.h"

enum { SIMULATOR_EXIT = 1, SIMULATOR_WRITE = 4, TIMER_INTERRUPT = 1 << 6 };

__asm__(".section .vector, \"ax\"\n"
        "    j board_reset\n"
        ".align 4\n"
        ".Lstack: .word board_stack_top\n"
        ".Lrun: .word board_run\n"
        ".global board_reset\n"
        "board_reset: l32r a1, .Lstack\n"
        "    l32r a0, .Lrun\n"
        "    jx a0\n"
        ".previous");

static void ask_simulator(uint32_t request, uint32_t first, const void *second, uint32_t third) {
    register uint32_t a2 __asm__("a2") = request;
    register uint32_t a3 __asm__("a3") = first;
    register const void *a4 __asm__("a4") = second;
    register uint32_t a5 __asm__("a5") = third;
    /* SIMCALL, which this core's assembler does not know. */
    __asm__ volatile(".byte 0x00, 0x51, 0x00" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
}

void board_init(void) {}

void board_put(char character) {
    ask_simulator(SIMULATOR_WRITE, 1, &character, 1);
}

void board_exit(int status) {
    for (;;) {
        ask_simulator(SIMULATOR_EXIT, (uint32_t)status, NULL, 0);
    }
}

static uint32_t started;

/* The comparator flags the moment when the counter is about to come round again. */
void board_count_start(void) {
    __asm__ volatile("rsr.ccount %0" : "=r"(started));
    __asm__ volatile("wsr.ccompare0 %0\n esync" : : "r"(started - 1));
}

/* The emulator gives an instruction 128 ns, and a tick is 25 ns. */
uint32_t board_count_stop(void) {
    uint32_t now, pending;
    __asm__ volatile("rsr.ccount %0\n rsr.interrupt %1" : "=r"(now), "=r"(pending));
    uint32_t ticks = now - started;
    uint32_t count = BOARD_HARDWARE ? ticks : (ticks >> 7) * 25 + (((ticks & 127) * 25 + 64) >> 7);
    return pending & TIMER_INTERRUPT ? BOARD_COUNT_WRAPPED : count;
}
