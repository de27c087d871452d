/* The part of start-up and of the console that is the same on every board. */
#include "board.h"

#include <string.h>

#define PAINT 0x5ca1ab1eU

extern uint8_t board_data_image[], board_data_start[], board_data_end[];
extern uint8_t board_zero_start[], board_zero_end[];

bool board_lacked_helper;

void board_run(void) {
    memmove(board_data_start, board_data_image, (size_t)(board_data_end - board_data_start));
    memset(board_zero_start, 0, (size_t)(board_zero_end - board_zero_start));
    board_stack_paint();
    board_init();
    board_exit(main());
}

void board_fail(const char *cause) {
    board_print("error: ");
    board_print(cause);
    board_print("\n");
    board_exit(1);
}

void board_print(const char *text) {
    for (; *text; text++) {
        board_put(*text);
    }
}

void board_print_number(uint32_t value) {
    uint32_t unit = 1;
    while (value / unit >= 10) {
        unit *= 10;
    }
    for (; unit; unit /= 10) {
        board_put((char)('0' + value / unit % 10));
    }
}

/* Volatile, so that the loop does not become a call to memset, whose frame it would paint over. */
__attribute__((noinline)) void board_stack_paint(void) {
    for (volatile uint32_t *word = board_stack_bottom; word < board_stack_pointer(); word++) {
        *word = PAINT;
    }
}

uint32_t board_stack_used(void) {
    const volatile uint32_t *word = board_stack_bottom;
    while (word < board_stack_top && *word == PAINT) {
        word++;
    }
    return (uint32_t)((uintptr_t)board_stack_top - (uintptr_t)word);
}
