/* The layout that all boards share. A board's memory.ld names the regions `code`, `constants` and
 * `ram`; the link command gives board_stack_size. */
ENTRY(board_reset)
SECTIONS {
    .text : {
        KEEP(*(.reset))
        *(.literal .literal.* .text .text.*)
    } > code
    .rodata : {
        *(.rodata .rodata.* .srodata .srodata.*)
        . = ALIGN(8);
    } > constants

    /* First in RAM, so that an overflow runs off its edge and not into the data. */
    .stack (NOLOAD) : ALIGN(16) {
        board_stack_bottom = .;
        . += board_stack_size;
        board_stack_top = .;
    } > ram
    .data : ALIGN(8) {
        board_data_start = .;
        *(.data .data.* .sdata .sdata.*)
        board_data_end = .;
    } > ram AT > constants
    board_data_image = LOADADDR(.data);
    .bss (NOLOAD) : {
        board_zero_start = .;
        *(.sbss .sbss.* .bss .bss.* COMMON)
        board_zero_end = .;
    } > ram

    /* For peer libraries under measurement. An image that links an allocator fails to build. */
    PROVIDE(__heap_start = ALIGN(16));
    PROVIDE(__heap_end = ORIGIN(ram) + LENGTH(ram));

    /DISCARD/ : { *(.ARM.exidx* .eh_frame*) }
}
