/* tare_chacha20_thumb2(state, input, output, blocks). Every address comes from an argument or the
 * stack pointer.
 *
 * Rows a, b and d are r0-r3, r4-r7 and r10-r12 with lr. Row c takes turns, two words at a time, in
 * r8 and r9. Rotations are left to the instruction that next reads the word, so between quarter
 * rounds b still has to turn right by 25, and d by 24. */
#include "thumb2.inc"
#if TARE_THUMB2

#define START 0 /* A copy of the state. */
#define ROW_C 64
#define SPARE 80
#define INPUT 88
#define ROUNDS 96
#define BLOCKS 100
#define STATE 104

    .macro quarter a, b, c, d
    add \a, \a, \b, ror #25
    eor \d, \a, \d, ror #24
    add \c, \c, \d, ror #16
    eor \b, \c, \b, ror #25
    add \a, \a, \b, ror #20
    eor \d, \a, \d, ror #16
    add \c, \c, \d, ror #24
    eor \b, \c, \b, ror #20
    .endm

    /* Two words of output, from r0 to r1. */
    .macro emit index, first, second, turn=0
    ldrd r8, r9, [sp, #START + 4 * \index]
    .if \turn
    add \first, r8, \first, ror #\turn
    add \second, r9, \second, ror #\turn
    .else
    add \first, r8
    add \second, r9
    .endif
    ldr r8, [r0, #4 * \index]
    ldr r9, [r0, #4 * \index + 4]
    eor \first, r8
    eor \second, r9
    str \first, [r1, #4 * \index]
    str \second, [r1, #4 * \index + 4]
    .endm

    begin tare_chacha20_thumb2, 108
    strd r1, r2, [sp, #INPUT]
    strd r3, r0, [sp, #BLOCKS]
    mov r1, sp
    .rept 2
    ldm r0!, {r4-r11}
    stm r1!, {r4-r11}
    .endr
.Lblock:
    movs r0, #10
    str r0, [sp, #ROUNDS]
    ldm sp, {r0-r11}
    strd r10, r11, [sp, #ROW_C + 8]
    ldrd r10, r11, [sp, #START + 48]
    ldrd r12, lr, [sp, #START + 56]
    .irp b, r4, r5, r6, r7
    ror \b, \b, #7
    .endr
    .irp d, r10, r11, r12, lr
    ror \d, \d, #8
    .endr
1:  quarter r0, r4, r8, r10
    quarter r1, r5, r9, r11
    strd r8, r9, [sp, #ROW_C]
    ldr r8, [sp, #ROUNDS]
    subs r8, #1
    str r8, [sp, #ROUNDS]
    ldrd r8, r9, [sp, #ROW_C + 8]
    quarter r2, r6, r8, r12
    quarter r3, r7, r9, lr
    quarter r0, r5, r8, lr
    quarter r1, r6, r9, r10
    strd r8, r9, [sp, #ROW_C + 8]
    ldrd r8, r9, [sp, #ROW_C]
    quarter r2, r7, r8, r11
    quarter r3, r4, r9, r12
    bne 1b

    strd r8, r9, [sp, #ROW_C]
    strd r0, r1, [sp, #SPARE]
    ldrd r0, r1, [sp, #INPUT]
    emit 2, r2, r3
    ldrd r2, r3, [sp, #SPARE]
    emit 0, r2, r3
    emit 4, r4, r5, 25
    emit 6, r6, r7, 25
    ldrd r2, r3, [sp, #ROW_C]
    emit 8, r2, r3
    ldrd r2, r3, [sp, #ROW_C + 8]
    emit 10, r2, r3
    emit 12, r10, r11, 24
    emit 14, r12, lr, 24
    adds r0, #64
    adds r1, #64
    strd r0, r1, [sp, #INPUT]
    ldr r0, [sp, #START + 48]
    adds r0, #1
    str r0, [sp, #START + 48]
    ldrd r1, r2, [sp, #BLOCKS]
    subs r1, #1
    str r1, [sp, #BLOCKS]
    bne .Lblock
    str r0, [r2, #48]
    finish tare_chacha20_thumb2, 108, 88
#endif
