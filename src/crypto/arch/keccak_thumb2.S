/* tare_keccak_thumb2(lanes). Every address comes from the argument, the stack pointer or the round
 * number. A round reads NEXT, copies it to LAST while summing its columns, and writes NEXT anew. */
#include "thumb2.inc"
#if TARE_THUMB2

#define NEXT 0
#define LAST 200
#define EFFECT 400
#define LANES 440
#define CONSTANT 444
#define END 448

    /* Moves 200 bytes from r0 to r1. */
    .macro copy
    .rept 5
    ldm r0!, {r2-r11}
    stm r1!, {r2-r11}
    .endr
    .endm

    .macro parity x, low, high
    ldrd \low, \high, [sp, #NEXT + 8 * \x]
    strd \low, \high, [sp, #LAST + 8 * \x]
    .irp y, 1, 2, 3, 4
    ldrd r10, r11, [sp, #NEXT + 8 * \x + 40 * \y]
    strd r10, r11, [sp, #LAST + 8 * \x + 40 * \y]
    eor \low, r10
    eor \high, r11
    .endr
    .endm

    .macro effect x, left_low, left_high, right_low, right_high
    eor r10, \left_low, \right_low, lsl #1
    eor r11, \left_high, \right_high, lsl #1
    eor r10, r10, \right_high, lsr #31
    eor r11, r11, \right_low, lsr #31
    strd r10, r11, [sp, #EFFECT + 8 * \x]
    .endm

    .macro rotate low, high, from_low, from_high, count
    lsl \low, \from_low, #\count
    lsl \high, \from_high, #\count
    orr \low, \low, \from_high, lsr #32 - \count
    orr \high, \high, \from_low, lsr #32 - \count
    .endm

    /* Theta and rho on the lane that pi brings to column x of row y. */
    .macro gather x, y, count, low, high
    ldrd r10, r11, [sp, #LAST + 8 * ((\x + 3 * \y) % 5) + 40 * \x]
    ldrd r12, lr, [sp, #EFFECT + 8 * ((\x + 3 * \y) % 5)]
    .if \count == 0
    eor \low, r10, r12
    eor \high, r11, lr
    .else
    eor r10, r12
    eor r11, lr
    .if \count < 32
    rotate \low, \high, r10, r11, \count
    .else
    rotate \low, \high, r11, r10, (\count - 32)
    .endif
    .endif
    .endm

    .macro chi x, y, a_low, a_high, b_low, b_high, c_low, c_high
    bic r10, \c_low, \b_low
    bic r11, \c_high, \b_high
    eor r10, \a_low
    eor r11, \a_high
    strd r10, r11, [sp, #NEXT + 8 * \x + 40 * \y]
    .endm

    .macro row y, count0, count1, count2, count3, count4
    gather 0, \y, \count0, r0, r1
    gather 1, \y, \count1, r2, r3
    gather 2, \y, \count2, r4, r5
    gather 3, \y, \count3, r6, r7
    gather 4, \y, \count4, r8, r9
    chi 4, \y, r8, r9, r0, r1, r2, r3
    chi 3, \y, r6, r7, r8, r9, r0, r1
    chi 2, \y, r4, r5, r6, r7, r8, r9
    chi 1, \y, r2, r3, r4, r5, r6, r7
    chi 0, \y, r0, r1, r2, r3, r4, r5
    .endm

    begin tare_keccak_thumb2, 452
    ldr r2, =tare_keccak_rounds
    add r3, r2, #8 * 24
    str r0, [sp, #LANES]
    strd r2, r3, [sp, #CONSTANT]
    mov r1, sp
    copy
.Lround:
    parity 0, r0, r1
    parity 1, r2, r3
    parity 2, r4, r5
    parity 3, r6, r7
    parity 4, r8, r9
    effect 0, r8, r9, r2, r3
    effect 1, r0, r1, r4, r5
    effect 2, r2, r3, r6, r7
    effect 3, r4, r5, r8, r9
    effect 4, r6, r7, r0, r1
    row 1, 28, 20, 3, 45, 61
    row 2, 1, 6, 25, 8, 18
    row 3, 27, 36, 10, 15, 56
    row 4, 62, 55, 39, 41, 2
    row 0, 0, 44, 43, 21, 14
    /* Iota, on the lane that the last row left in r10 and r11. */
    ldrd r2, r3, [sp, #CONSTANT]
    ldm r2!, {r0, r1}
    str r2, [sp, #CONSTANT]
    eor r0, r10
    eor r1, r11
    strd r0, r1, [sp, #NEXT]
    cmp r2, r3
    bne .Lround
    mov r0, sp
    ldr r1, [sp, #LANES]
    copy
    finish tare_keccak_thumb2, 452, 440
#endif
