/* Arm's MPS2 with the AN386 image: a Cortex-M4 at 25 MHz. */
#include "board.h"

#include "semihosting.h"

#define UART_DATA BOARD_REGISTER(0x40004000)
#define UART_STATE BOARD_REGISTER(0x40004004)
#define UART_CONTROL BOARD_REGISTER(0x40004008)
#define UART_DIVISOR BOARD_REGISTER(0x40004010)
#define TIMER_CONTROL BOARD_REGISTER(0x40000000)
#define TIMER_VALUE BOARD_REGISTER(0x40000004)
#define TIMER_RELOAD BOARD_REGISTER(0x40000008)
#define TIMER_EXPIRED BOARD_REGISTER(0x4000000c)
#define DEBUG_CONTROL BOARD_REGISTER(0xe000edfc)
#define DWT_CONTROL BOARD_REGISTER(0xe0001000)
#define DWT_CYCLES BOARD_REGISTER(0xe0001004)
#define COPROCESSOR_ACCESS BOARD_REGISTER(0xe000ed88)

enum { UART_FULL = 1, UART_SEND = 1, TIMER_RUN = 1, TIMER_FLAG_EXPIRY = 8 };

_Noreturn void board_reset(void);

void board_reset(void) {
    __asm__ volatile("cpsid i");
    COPROCESSOR_ACCESS = 0xfU << 20; /* The floating-point unit. */
    __asm__ volatile("dsb\n isb" ::: "memory");
    board_run();
}

static void fault(void) {
    board_fail("the processor faulted");
}

/* With interrupts masked, every other exception becomes a hard fault. */
__attribute__((section(".reset"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {board_stack_top, board_reset, fault, fault};

void board_init(void) {
    UART_DIVISOR = 25000000 / 115200;
    UART_CONTROL = UART_SEND;
}

void board_put(char character) {
    while (UART_STATE & UART_FULL) {
    }
    UART_DATA = (uint8_t)character;
}

int32_t board_semihost(uint32_t operation, const void *arguments) {
    register uint32_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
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

/* The timer runs at the core's clock, so its expiry also tells when the cycle counter wrapped. */
void board_count_start(void) {
    TIMER_CONTROL = 0;
    TIMER_EXPIRED = 1;
    TIMER_RELOAD = UINT32_MAX;
    TIMER_VALUE = UINT32_MAX;
    TIMER_CONTROL = TIMER_RUN | TIMER_FLAG_EXPIRY;
    if (BOARD_HARDWARE) {
        DEBUG_CONTROL |= 1U << 24;
        DWT_CYCLES = 0;
        DWT_CONTROL |= 1;
    }
}

/* The emulator gives an instruction 128 ns, and a tick is 40 ns. */
uint32_t board_count_stop(void) {
    uint32_t count =
        BOARD_HARDWARE ? DWT_CYCLES : (uint32_t)(((uint64_t)~TIMER_VALUE * 40 + 64) >> 7);
    return TIMER_EXPIRED ? BOARD_COUNT_WRAPPED : count;
}
