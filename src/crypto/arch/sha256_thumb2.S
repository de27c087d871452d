/* tare_sha256_thumb2(chain, data, blocks). Every address comes from an argument, the stack pointer
 * or the round number. */
#include "thumb2.inc"
#if TARE_THUMB2

#define CHAIN 256 /* The 64 words of the schedule come first. */
#define DATA 260
#define BLOCKS 264

    /* Makes the word at r12 + 64. `oldest` holds the word 16 before it and `recent` the one 2
     * before, which the new word replaces; `next` gets the word 15 before. */
    .macro schedule oldest, next, recent
    ldr \next, [r12, #4]!
    ldr r4, [r12, #32]
    add \oldest, r4
    ror r4, \next, #7
    eor r4, r4, \next, ror #18
    eor r4, r4, \next, lsr #3
    add \oldest, r4
    ror r4, \recent, #17
    eor r4, r4, \recent, ror #19
    eor r4, r4, \recent, lsr #10
    add \recent, \oldest, r4
    str \recent, [r12, #60]
    .endm

    /* r12 walks the schedule and lr the constants. `bc` holds b ^ c, and `ab` gets a ^ b. */
    .macro round a, b, c, d, e, f, g, h, bc, ab
    ldr r0, [r12], #4
    ldr r1, [lr], #4
    add \h, r0
    add \h, r1
    eor r0, \e, \e, ror #5
    eor r1, \f, \g
    eor r0, r0, \e, ror #19
    and r1, \e
    add \h, \h, r0, ror #6
    eor r1, \g
    add \h, r1
    add \d, \h
    eor r0, \a, \a, ror #11
    eor \ab, \a, \b
    eor r0, r0, \a, ror #20
    ands \bc, \ab
    add \h, \h, r0, ror #2
    eor \bc, \b
    add \h, \bc
    .endm

    begin tare_sha256_thumb2, 268
    str r0, [sp, #CHAIN]
.Lblock:
    mov r12, sp
    add lr, sp, #64
1:  ldr r4, [r1], #4
    ldr r5, [r1], #4
    rev r4, r4
    rev r5, r5
    stm r12!, {r4, r5}
    cmp r12, lr
    bne 1b
    strd r1, r2, [sp, #DATA]

    mov r12, sp
    add lr, sp, #192
    ldr r0, [sp]
    ldrd r2, r3, [sp, #56]
2:  schedule r0, r1, r2
    schedule r1, r0, r3
    cmp r12, lr
    bne 2b

    ldr r0, [sp, #CHAIN]
    ldm r0, {r4-r11}
    mov r12, sp
    ldr lr, =tare_sha256_rounds
    eor r2, r5, r6
3:  round r4, r5, r6, r7, r8, r9, r10, r11, r2, r3
    round r11, r4, r5, r6, r7, r8, r9, r10, r3, r2
    round r10, r11, r4, r5, r6, r7, r8, r9, r2, r3
    round r9, r10, r11, r4, r5, r6, r7, r8, r3, r2
    round r8, r9, r10, r11, r4, r5, r6, r7, r2, r3
    round r7, r8, r9, r10, r11, r4, r5, r6, r3, r2
    round r6, r7, r8, r9, r10, r11, r4, r5, r2, r3
    round r5, r6, r7, r8, r9, r10, r11, r4, r3, r2
    add r0, sp, #CHAIN
    cmp r12, r0
    bne 3b

    ldr r12, [sp, #CHAIN]
    ldm r12!, {r0-r3}
    add r4, r0
    add r5, r1
    add r6, r2
    add r7, r3
    ldm r12!, {r0-r3}
    add r8, r0
    add r9, r1
    add r10, r2
    add r11, r3
    stmdb r12, {r4-r11}
    ldrd r1, r2, [sp, #DATA]
    subs r2, #1
    bne .Lblock
    finish tare_sha256_thumb2, 268, 256
#endif
