/* What every board gives a program. Each folder of firmware/boards implements it, together with
 * runtime.c. No board takes interrupts: they only end `board_sleep`. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int main(void);

/* Where a board's reset code goes once there is a stack. */
_Noreturn void board_run(void);
void board_init(void);
/* Ends the emulator. A real board stops. */
_Noreturn void board_exit(int status);
_Noreturn void board_fail(const char *cause);

void board_put(char character);
void board_print(const char *text);
void board_print_number(uint32_t value);

/* Counts instructions under the emulator, and cycles on a real board. */
void board_count_start(void);
/* The count since the start, or BOARD_COUNT_WRAPPED if the counter could not hold it. */
uint32_t board_count_stop(void);
#define BOARD_COUNT_WRAPPED UINT32_MAX

static inline __attribute__((always_inline)) uint32_t *board_stack_pointer(void) {
    uint32_t *pointer;
#ifdef __riscv
    __asm__ volatile("mv %0, sp" : "=r"(pointer));
#else
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
#endif
    return pointer;
}

/* Fills the stack below the caller with a pattern. Start-up does it once. */
void board_stack_paint(void);
/* The most stack in use since it was painted, in bytes from its top. */
uint32_t board_stack_used(void);

/* Set by a call to a compiler helper that this board does not have. Its result was wrong. */
extern bool board_lacked_helper;

/* From the linker script. */
extern uint32_t board_stack_bottom[], board_stack_top[];

#define BOARD_REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))

#endif
