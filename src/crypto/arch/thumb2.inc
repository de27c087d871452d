/* The start of every assembly file for the Cortex-M4; on other cores such a file is empty. */
#if defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED) && \
    defined(__ARMEL__) && defined(__ELF__)
#define TARE_THUMB2 1
    .syntax unified
    .thumb

    /* Saves r4 to r11 and takes `frame` bytes of stack, which is 4 more than a multiple of 8. */
    .macro begin name, frame
    .section .text.\name, "ax", %progbits
    .global \name
    .type \name, %function
    .balign 4
\name:
    push {r4-r11, lr}
    sub sp, #\frame
    .endm

    /* Wipes the first `secret` bytes of the frame, a multiple of 8, and returns. */
    .macro finish name, frame, secret
    movs r0, #0
    movs r1, #0
    .set wiped, 0
    .rept \secret / 8
    strd r0, r1, [sp, #wiped]
    .set wiped, wiped + 8
    .endr
    add sp, #\frame
    pop {r4-r11, pc}
    .ltorg
    .size \name, . - \name
    .endm
#else
#define TARE_THUMB2 0
#endif

#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
