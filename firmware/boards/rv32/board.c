/* QEMU's virt machine, running RV32IMC code in machine mode. */
#include "board.h"

#include "semihosting.h"

#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define UART_STATE (*(volatile uint8_t *)0x10000005)
#define UART_EMPTY 0x20

#if BOARD_HARDWARE
#define COUNTER "mcycle"
#else
#define COUNTER "minstret"
#endif

__asm__(".section .reset, \"ax\"\n"
        ".global board_reset\n"
        "board_reset: la sp, board_stack_top\n"
        "    j board_run\n"
        ".type board_reset, @function\n"
        ".size board_reset, . - board_reset\n"
        ".previous");

__attribute__((aligned(4))) static void fault(void) {
    __asm__ volatile("la sp, board_stack_top");
    board_fail("the processor faulted");
}

void board_init(void) {
    __asm__ volatile("csrw mtvec, %0" : : "r"(fault));
}

void board_put(char character) {
    while (!(UART_STATE & UART_EMPTY)) {
    }
    UART_DATA = (uint8_t)character;
}

/* The three instructions must be uncompressed and on one page. */
int32_t board_semihost(uint32_t operation, const void *arguments) {
    register uint32_t result __asm__("a0") = operation;
    register const void *block __asm__("a1") = arguments;
    __asm__ volatile(".balign 16\n .option push\n .option norvc\n"
                     "slli x0, x0, 0x1f\n ebreak\n srai x0, x0, 7\n .option pop"
                     : "+r"(result)
                     : "r"(block)
                     : "memory");
    return (int32_t)result;
}

void board_exit(int status) {
    const uint32_t reason[] = {SEMIHOSTING_APPLICATION_EXIT, (uint32_t)status};
    for (;;) {
        if (!BOARD_HARDWARE) {
            board_semihost(SEMIHOSTING_EXIT_EXTENDED, reason);
        }
    }
}

static uint64_t started;

/* A carry between the reads is mended without a branch, so the reading always costs the same. */
static inline __attribute__((always_inline)) uint64_t read_counter(void) {
    uint32_t before, low, after;
    __asm__ volatile("csrr %0, " COUNTER "h\n csrr %1, " COUNTER "\n csrr %2, " COUNTER "h"
                     : "=r"(before), "=r"(low), "=r"(after));
    return (uint64_t)(after - ((after - before) & low >> 31)) << 32 | low;
}

void board_count_start(void) {
    started = read_counter();
}

uint32_t board_count_stop(void) {
    uint64_t count = read_counter() - started;
    return count >> 32 ? BOARD_COUNT_WRAPPED : (uint32_t)count;
}
