/* tare_montgomery_row_thumb2(sum, a, modulus, row), where `row` holds the word of b, the inverse
 * and the word count: one row of tare_montgomery_32. Every address comes from an argument. */
#include "thumb2.inc"
#if TARE_THUMB2

    /* r3 and r4 are the two factors, and r5 and r6 their carries. */
    .macro load_pair
    ldm r0, {r7, r8}
    ldm r1!, {r9, r10}
    ldm r2!, {r11, r12}
    umaal r7, r5, r9, r3
    umaal r8, r5, r10, r3
    .endm

    begin tare_montgomery_row_thumb2, 4
    ldm r3, {r3, r4, lr}
    add lr, r0, lr, lsl #2
    movs r5, #0
    movs r6, #0
    load_pair
    muls r4, r7
    umaal r7, r6, r11, r4
    umaal r8, r6, r12, r4
    str r8, [r0], #8
1:  load_pair
    umaal r7, r6, r11, r4
    umaal r8, r6, r12, r4
    str r7, [r0, #-4]
    str r8, [r0], #8
    cmp r0, lr
    bne 1b
    ldr r7, [r0]
    movs r3, #1
    umaal r5, r6, r7, r3
    strd r5, r6, [r0, #-4]
    finish tare_montgomery_row_thumb2, 4, 0
#endif
