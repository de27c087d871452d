/* tare_poly1305_thumb2(poly, data, blocks, top), by the method of poly1305_portable.c. Every
 * address comes from an argument or the stack pointer. The sum is in r3 to r7. */
#include "thumb2.inc"
#if TARE_THUMB2

#define FACTOR 0 /* The sum plus the block: five words. */
#define TOP 24
#define POINT 20 /* Within tare_poly1305. */

    /* Adds r8 to r11, and five times what lies above bit 130. */
    .macro add_and_fold
    lsr r12, r7, #2
    and r7, r7, #3
    add r12, r12, r12, lsl #2
    mov lr, #1
    umaal r3, r12, r8, lr
    umaal r4, r12, r9, lr
    umaal r5, r12, r10, lr
    umaal r6, r12, r11, lr
    add r7, r12
    .endm

    /* Adds one word of the factor times four of the point, of which `a` has just wrapped around. */
    .macro row index, a, b, c, d
    ldr lr, [sp, #FACTOR + 4 * \index]
    add \a, \a, \a, lsr #2
    mov r12, #0
    umaal r3, r12, lr, \a
    umaal r4, r12, lr, \b
    umaal r5, r12, lr, \c
    umaal r6, r12, lr, \d
    add r7, r12
    .endm

    begin tare_poly1305_thumb2, 28
    str r3, [sp, #TOP]
    add r2, r1, r2, lsl #4
    ldm r0, {r3-r7}
    adds r0, #POINT
1:  ldr r8, [r1], #4
    ldr r9, [r1], #4
    ldr r10, [r1], #4
    ldr r11, [r1], #4
    add_and_fold
    ldr r12, [sp, #TOP]
    add r7, r12
    stm sp, {r3-r7}
    ldm r0, {r8-r11}
    mov lr, r3
    movs r5, #0
    movs r6, #0
    movs r7, #0
    umull r3, r4, lr, r8
    umlal r4, r5, lr, r9
    umlal r5, r6, lr, r10
    umlal r6, r7, lr, r11
    row 1, r11, r8, r9, r10
    row 2, r10, r11, r8, r9
    row 3, r9, r10, r11, r8
    ldr lr, [sp, #FACTOR + 16]
    mov r12, #0
    umaal r4, r12, lr, r9
    umaal r5, r12, lr, r10
    umaal r6, r12, lr, r11
    umaal r7, r12, lr, r8
    cmp r1, r2
    bne 1b
    .irp word, r8, r9, r10, r11
    mov \word, #0
    .endr
    add_and_fold
    stmdb r0, {r3-r7}
    finish tare_poly1305_thumb2, 28, 24
#endif
