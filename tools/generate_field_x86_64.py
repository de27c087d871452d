"""Writes the field kernels for x86-64 with BMI2, ADX and AVX2, in the System V convention.

MULX leaves the flags alone, and ADCX and ADOX each use one, so a row's low and high halves are
added in two chains at once. Every address is the stack pointer or an argument, plus a constant.
"""

from field_assembly import publish_kernels

T = [f"%r{i}" for i in range(8, 16)]
LOW, HIGH = T[:4], T[4:]
SAVED = ["%rbx", *HIGH]
Lines = list[str]


def limbs(base: str) -> Lines:
    return [f"{8 * i}({base})" for i in range(4)]


def each(operation: str, sources: Lines, targets: Lines) -> Lines:
    return [f"{operation} {source}, {target}" for source, target in zip(sources, targets)]


def chain(first: str, sources: Lines, targets: Lines) -> Lines:
    rest = {"add": "adc", "sub": "sbb"}[first]
    return each(first, sources[:1], targets) + each(rest, sources[1:], targets[1:])


def routine(body: Lines, result: Lines, saved: Lines) -> Lines:
    return ["endbr64", *(f"push {register}" for register in saved), *body,
            *each("mov", result, limbs("%rdi")),
            *(f"pop {register}" for register in reversed(saved)), "ret"]


def row(operands: Lines, window: Lines, top: str) -> Lines:
    """window += rdx times the operands, with the limb above it going to `top`."""
    lines = [f"xor {top}, {top}"]
    for operand, word, above in zip(operands, window, [*window[1:], top]):
        lines += [f"mulx {operand}, %rax, %rbx", f"adcx %rax, {word}", f"adox %rbx, {above}"]
    return [*lines, f"adc $0, {top}"]


def first_row(operands: Lines, window: Lines) -> Lines:
    """window = rdx times the operands."""
    lines = [f"mulx {operands[0]}, {window[0]}, {window[1]}"]
    for i, operand in enumerate(operands[1:], 1):
        lines += [f"mulx {operand}, %rax, {window[i + 1]}",
                  f"{'adc' if i > 1 else 'add'} %rax, {window[i]}"]
    return [*lines, f"adc $0, {window[len(operands)]}"]


def product() -> Lines:
    a, b = limbs("%rsi"), limbs("%rcx")
    lines = ["mov %rdx, %rcx", f"mov {b[0]}, %rdx", *first_row(a, T)]
    for i in range(1, 4):
        lines += [f"mov {b[i]}, %rdx", *row(a, T[i:i + 4], T[i + 4])]
    return lines


def square() -> Lines:
    """One chain doubles the products off the diagonal while the other adds the diagonal."""
    a = limbs("%rsi")
    lines = [f"mov {a[0]}, %rdx", *first_row(a[1:], T[1:]),
             f"mov {a[1]}, %rdx", *row(a[2:], T[3:5], T[5]),
             f"mov {a[2]}, %rdx", f"mulx {a[3]}, %rax, {T[6]}",
             *chain("add", ["%rax", "$0"], T[5:]), f"xor {T[7]}, {T[7]}"]
    for i in range(4):
        lines += [f"mov {a[i]}, %rdx", f"mulx %rdx, {'%rax' if i else T[0]}, %rbx"]
        for half, word in list(zip(("%rax", "%rbx"), T[2 * i:]))[0 if i else 1:]:
            lines += [f"adcx {word}, {word}", f"adox {half}, {word}"]
    return lines


def fold(high: Lines, factor: str) -> Lines:
    """LOW += factor high. What then lies above 2^255 comes back 19 times."""
    return [f"mov {factor}, %edx", *row(high, LOW, "%rsi"), f"shld $1, {LOW[3]}, %rsi",
            f"btr $63, {LOW[3]}", "imul $19, %rsi", *chain("add", ["%rsi", "$0", "$0", "$0"], LOW)]


def combine(first: str) -> Lines:
    return each("mov", limbs("%rsi"), LOW) + chain(first, limbs("%rdx"), LOW)


def combine_25519(first: str) -> Lines:
    """A carry or a borrow is worth 38. Settling it can cause one more, but no third."""
    loan = ["sbb %eax, %eax", "and $38, %eax"]
    return [*combine(first), *loan, *chain(first, ["%rax", "$0", "$0", "$0"], LOW), *loan,
            f"{first} %rax, {LOW[0]}"]


def add_p256_if() -> Lines:
    """Adds p to LOW if rax is all ones, and nothing if it is zero."""
    return ["mov %eax, %ecx", "mov %rcx, %rdx", "neg %rdx",
            *chain("add", ["%rax", "%rcx", "$0", "%rdx"], LOW)]


def settle_p256(spare: Lines) -> Lines:
    """Reduces LOW, which with the carry flag above it is below 2 p, by trying 2^256 - p."""
    return [f"mov $1, {spare[0]}", f"mov $0xffffffff00000000, {spare[1]}", f"mov $-1, {spare[2]}",
            f"mov $0xfffffffe, {spare[3]}", "sbb %eax, %eax", *chain("add", LOW, spare),
            "sbb $0, %eax", *each("cmovnz", spare, LOW)]


def reduce_p256() -> Lines:
    """As p is -1 in its low limb, Montgomery's reduction clears each low limb m by adding m p."""
    lines = ["mov $0xffffffff00000001, %rdx"]
    for i in range(4):
        m, *above = LOW[i:] + LOW[:i]
        lines += [f"mov {m}, %rax", f"mov {m}, %rbx", "shl $32, %rax", "shr $32, %rbx",
                  f"mulx {m}, %rcx, {m}",
                  *chain("add", ["%rax", "%rbx", "%rcx", "$0"], [*above, m])]
    return [*lines, *chain("add", HIGH, LOW), *settle_p256(HIGH)]


def select() -> Lines:
    """A pair has just been written limb by limb, and a vector load would have to wait for that."""
    pair = [*each("mov", limbs("%rsi"), LOW), "test %ecx, %ecx",
            *each("cmovnz", [f"{32 + 8 * i}(%rsi)" for i in range(4)], LOW),
            *each("mov", LOW, limbs("%rdi")), "ret"]
    entry = ["vpcmpeqd %ymm1, %ymm3, %ymm4", "vpaddd %ymm2, %ymm1, %ymm1",
             "vpand {}(%rsi), %ymm4, %ymm4", "vpor %ymm4, %ymm0, %ymm0"]
    return ["endbr64", "cmp $2, %edx", "jne 1f", *pair, "1:", "vmovd %ecx, %xmm1",
            "vpbroadcastd %xmm1, %ymm1", "vpcmpeqd %ymm2, %ymm2, %ymm2",
            "vpxor %xmm3, %xmm3, %xmm3", "vpxor %xmm0, %xmm0, %xmm0", "2:",
            *(line.format(offset) for offset in (0, 32) for line in entry), "add $64, %rsi",
            "sub $2, %edx", "jnz 2b", "vmovdqu %ymm0, (%rdi)", "vzeroupper", "ret"]


if __name__ == "__main__":
    publish_kernels("x86_64", {
        "f25519_multiply": routine(product() + fold(HIGH, "$38"), LOW, SAVED),
        "f25519_square": routine(square() + fold(HIGH, "$38"), LOW, SAVED),
        "f25519_add": routine(combine_25519("add"), LOW, []),
        "f25519_add_scaled": routine([*each("mov", limbs("%rsi"), LOW), "mov %ecx, %eax",
                                      "mov %rdx, %rcx", *fold(limbs("%rcx"), "%eax")],
                                     LOW, ["%rbx"]),
        "f25519_subtract": routine(combine_25519("sub"), LOW, []),
        "fp256_multiply": routine(product() + reduce_p256(), LOW, SAVED),
        "fp256_square": routine(square() + reduce_p256(), LOW, SAVED),
        "fp256_add": routine(combine("add") + settle_p256(["%rcx", "%rdx", "%rsi", "%rbx"]),
                             LOW, ["%rbx"]),
        "fp256_subtract": routine([*combine("sub"), "sbb %rax, %rax", *add_p256_if()], LOW, []),
        "field_select8": select(),
    }, 32)
