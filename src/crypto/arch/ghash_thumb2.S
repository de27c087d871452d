/* tare_ghash_thumb2(sum, key, data, blocks), by the method of ghash_portable.c. Every address comes
 * from an argument or the stack pointer. */
#include "thumb2.inc"
#if TARE_THUMB2

#define KEY 0        /* Nine words, each split in four. */
#define TERMS 144    /* Nine words. */
#define PRODUCTS 184 /* The first eight; the last stays in registers. */
#define DATA 248
#define SUM 256

    .macro split term, a, b, c, d
    and \a, \term, #0x11111111
    and \b, \term, #0x22222222
    and \c, \term, #0x44444444
    and \d, \term, #0x88888888
    .endm

    /* Karatsuba's nine words, from r0 to r3. */
    .macro spread
    eor r4, r0, r1
    eor r5, r2, r3
    eor r6, r0, r2
    eor r7, r1, r3
    eor r8, r4, r5
    add r9, sp, #TERMS
    stm r9, {r0-r8}
    .endm

    /* Adds to low:high the product of a and b, and that of c and d if they are given. A column
     * reaches eight only in the middle of a product, so two whose middles differ can be summed. */
    .macro add_products low, high, a, b, c, d
    umull r12, lr, \a, \b
    .ifnb \c
    umlal r12, lr, \c, \d
    .endif
    eor \low, r12
    eor \high, lr
    .endm

    .macro keep mask
    and r10, r10, #\mask
    and r11, r11, #\mask
    orr r8, r10
    orr r9, r11
    .endm

    /* Product `index`, into r8:r9. */
    .macro multiply index
    ldr r3, [sp, #TERMS + 4 * \index]
    ldrd r4, r5, [sp, #KEY + 16 * \index]
    ldrd r6, r7, [sp, #KEY + 16 * \index + 8]
    split r3, r0, r1, r2, r3
    umull r8, r9, r0, r4
    umlal r8, r9, r1, r7
    add_products r8, r9, r2, r6
    add_products r8, r9, r3, r5
    and r8, r8, #0x11111111
    and r9, r9, #0x11111111
    umull r10, r11, r0, r5
    umlal r10, r11, r2, r7
    add_products r10, r11, r1, r4, r3, r6
    keep 0x22222222
    umull r10, r11, r0, r6
    umlal r10, r11, r3, r7
    add_products r10, r11, r1, r5
    add_products r10, r11, r2, r4
    keep 0x44444444
    umull r10, r11, r0, r7
    add_products r10, r11, r1, r6
    add_products r10, r11, r2, r5
    add_products r10, r11, r3, r4
    keep 0x88888888
    .endm

    /* Joins the products w0:w1 and w2:w3 with the third of their set, in m0:m1. */
    .macro gather w0, w1, w2, w3, m0, m1
    eor \w1, \w2
    eor \w2, \w1, \w3
    eor \w1, \w0
    eor \w1, \m0
    eor \w2, \m1
    .endm

    .macro reduce word, third, fourth
    eor \third, \third, \word, lsl #31
    eor \third, \third, \word, lsl #30
    eor \third, \third, \word, lsl #25
    eor \fourth, \word
    eor \fourth, \fourth, \word, lsr #1
    eor \fourth, \fourth, \word, lsr #2
    eor \fourth, \fourth, \word, lsr #7
    .endm

    begin tare_ghash_thumb2, 260
    strd r2, r3, [sp, #DATA]
    str r0, [sp, #SUM]
    mov r12, r0
    ldm r1, {r0-r3}
    spread
    mov r0, sp
    movs r1, #9
1:  ldr r7, [r9], #4
    split r7, r4, r5, r6, r7
    stm r0!, {r4-r7}
    subs r1, #1
    bne 1b
    ldm r12, {r4-r7}
    ldrd r8, r9, [sp, #DATA]

.Lblock:
    ldr r3, [r8], #4
    ldr r2, [r8], #4
    ldr r1, [r8], #4
    ldr r0, [r8], #4
    strd r8, r9, [sp, #DATA]
    .irp word, r0, r1, r2, r3
    rev \word, \word
    .endr
    eors r0, r4
    eors r1, r5
    eors r2, r6
    eors r3, r7
    spread
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    multiply \index
    strd r8, r9, [sp, #PRODUCTS + 8 * \index]
    .endr
    multiply 8

    ldrd r10, r11, [sp, #PRODUCTS + 48]
    ldrd r12, lr, [sp, #PRODUCTS + 56]
    gather r10, r11, r12, lr, r8, r9
    add r9, sp, #PRODUCTS
    ldm r9, {r0-r9}
    gather r0, r1, r2, r3, r8, r9
    ldrd r8, r9, [sp, #PRODUCTS + 40]
    gather r4, r5, r6, r7, r8, r9
    /* The same joining once more, on halves of 64 bits. */
    gather r0, r2, r4, r6, r10, r12
    gather r1, r3, r5, r7, r11, lr
    reduce r0, r3, r4
    reduce r1, r4, r5
    reduce r2, r5, r6
    reduce r3, r6, r7
    ldrd r8, r9, [sp, #DATA]
    subs r9, #1
    bne .Lblock
    ldr r0, [sp, #SUM]
    stm r0, {r4-r7}
    finish tare_ghash_thumb2, 260, 248
#endif
