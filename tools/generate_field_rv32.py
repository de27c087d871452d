"""Writes the field kernels for RV32IM.

The core has no carry flag, so each carry costs a comparison and an addition. It has registers
enough for a whole product, so nothing is spilled. Every address is the stack pointer or an
argument, plus a constant.
"""

from collections.abc import Callable

from field_assembly import P256_WORDS, publish_kernels

SCRATCH = [*(f"a{i}" for i in range(8)), *(f"t{i}" for i in range(7))]
SAVED = [*(f"s{i}" for i in range(12)), "ra"]
RESULT, FIRST, SECOND, FACTOR = SCRATCH[:4]
Words = list[str]


class Routine:
    """Straight-line code in which every value has a name of its own, such as v12."""

    def __init__(self) -> None:
        self.steps: list[tuple[str, str, tuple[str, ...]]] = []

    def value(self, text: str, *operands: str) -> str:
        """`text` has a {} for the result and for each operand."""
        self.steps.append((text, f"v{len(self.steps)}", operands))
        return self.steps[-1][1]

    def __call__(self, operation: str, a: str, b: str | int) -> str:
        if isinstance(b, int):
            return self.value(f"{operation} {{}}, {{}}, {b}", a)
        return self.value(f"{operation} {{}}, {{}}, {{}}", a, b)

    def constant(self, value: int) -> str:
        return self.value(f"li {{}}, {value}")

    def load(self, base: str, word: int) -> str:
        return self.value(f"lw {{}}, {4 * word}({{}})", base)

    def load_all(self, base: str) -> Words:
        return [self.load(base, word) for word in range(8)]

    def total(self, low: str, *addends: str, high: str = "") -> tuple[str, str]:
        """The sum's low word, and its carries added to `high`. Empty names stand for zero."""
        for addend in filter(None, addends):
            low = self("add", low, addend)
            carry = self("sltu", low, addend)
            high = self("add", high, carry) if high else carry
        return low, high

    def multiply_add(self, a: str, b: str, *addends: str) -> tuple[str, str]:
        return self.total(self("mul", a, b), *addends, high=self("mulhu", a, b))

    def add(self, a: Words, b: Words) -> tuple[Words, str]:
        result, carry = [], ""
        for x, y in zip(a, b):
            word, carry = self.total(x, y, carry)
            result.append(word)
        return result, carry

    def subtract(self, a: Words, b: Words) -> tuple[Words, str]:
        result, borrow = [], ""
        for word, other in zip(a, b):
            amounts, borrow = (other, borrow), ""
            for amount in filter(None, amounts):
                debt = self("sltu", word, amount)
                word = self("sub", word, amount)
                borrow = self("or", borrow, debt) if borrow else debt
            result.append(word)
        return result, borrow

    def finish(self, words: Words) -> list[str]:
        """Stores the result, drops what nothing uses, and gives every value a register."""
        steps = self.steps + [(f"sw {{}}, {4 * i}({{}})", "", (word, RESULT))
                              for i, word in enumerate(words)]
        last: dict[str, int] = {}
        for i, (_, result, operands) in reversed(list(enumerate(steps))):
            if not result or result in last:
                last = dict.fromkeys(operands, i) | last
        place = {name: name for name in SCRATCH[:4] if name in last}
        lines, used = [], set()
        for i, (text, result, operands) in enumerate(steps):
            if result and result not in last:
                continue
            registers = [place[name] for name in operands]
            place = {name: register for name, register in place.items() if last[name] > i}
            if result:
                place[result] = next(r for r in SCRATCH + SAVED if r not in place.values())
                registers.insert(0, place[result])
            used |= set(registers)
            lines.append(text.format(*registers))
        slots = [f"{r}, {4 * i}(sp)" for i, r in enumerate(SAVED) if r in used]
        frame = (len(slots) + 3) // 4 * 16
        if slots:
            lines = [f"addi sp, sp, -{frame}", *(f"sw {slot}" for slot in slots), *lines,
                     *(f"lw {slot}" for slot in slots), f"addi sp, sp, {frame}"]
        return [*lines, "ret"]


def product(code: Routine) -> Words:
    b, t = code.load_all(SECOND), [""] * 16
    for i in range(8):
        factor, carry = code.load(FIRST, i), ""
        for j in range(8):
            t[i + j], carry = code.multiply_add(factor, b[j], t[i + j], carry)
        t[i + 8] = carry
    return t


def square(code: Routine) -> Words:
    """Row i adds the products right of the diagonal, after which two more words are complete, to
    be doubled and joined to the diagonal."""
    a, t = code.load_all(FIRST), [""] * 16
    shifted = carry = ""
    for i in range(8):
        high = ""
        for j in range(i + 1, 8):
            t[i + j], high = code.multiply_add(a[i], a[j], t[i + j], high)
        t[i + 8] = high
        for k in (2 * i, 2 * i + 1):
            doubled = code("slli", t[k], 1) if t[k] else ""
            doubled = code("or", doubled, shifted) if doubled and shifted else doubled or shifted
            shifted = code("srli", t[k], 31) if t[k] else ""
            t[k], carry = (code.total(carry, doubled) if k % 2 else
                           code.multiply_add(a[i], a[i], doubled, carry))
    return t


def fold(code: Routine, low: Callable[[int], str], high: Callable[[int], str],
         factor: str) -> Words:
    """low + factor high, where no factor stands for 1. The top words go first: what passes 2^255
    there is 19 times as much in the first carry."""
    def step(i: int, carry: str) -> tuple[str, str]:
        if not factor:
            return code.total(high(i), low(i), carry)
        return code.multiply_add(factor, high(i), low(i), carry)

    top, carry = step(7, "")
    carry = code("or", code("slli", carry, 1), code("srli", top, 31))
    carry, words = code("mul", carry, code.constant(19)), []
    for i in range(7):
        word, carry = step(i, carry)
        words.append(word)
    return [*words, code("add", code("srli", code("slli", top, 1), 1), carry)]


def reduce_25519(code: Routine, t: Words) -> Words:
    return fold(code, lambda i: t[i], lambda i: t[8 + i], code.constant(38))


def add_25519(code: Routine, factor: str) -> Words:
    return fold(code, lambda i: code.load(FIRST, i), lambda i: code.load(SECOND, i), factor)


def difference(code: Routine) -> tuple[Words, str]:
    return code.subtract(code.load_all(FIRST), code.load_all(SECOND))


def subtract_25519(code: Routine) -> Words:
    words, borrow = difference(code)
    loan = code.constant(38)
    words, borrow = code.subtract(words, [code("mul", borrow, loan), *[""] * 7])
    return [code("sub", words[0], code("mul", borrow, loan)), *words[1:]]


def p256_times(code: Routine, bit: str) -> Words:
    mask = code.value("neg {}, {}", bit)
    return [{0: "", 1: bit}.get(word, mask) for word in P256_WORDS]


def settle_p256(code: Routine, words: Words, top: str) -> Words:
    """Reduces a number below 2 p. A subtraction whose result is dropped makes the comparison."""
    _, borrow = code.subtract(words, p256_times(code, code.constant(1)))
    return code.subtract(words, p256_times(code, code("or", top, code("xori", borrow, 1))))[0]


def reduce_p256(code: Routine, t: Words) -> Words:
    """As p is -1 in its low words, Montgomery's reduction clears each low word m by adding m p: m
    three and six words up, and m (2^32 - 1) seven words up."""
    ones, carry, seven = code.constant(-1), "", ""
    for k in range(3, 16):
        if 7 <= k < 15:
            t[k], seven = code.multiply_add(t[k - 7], ones, t[k], seven)
        addends = [t[k - back] for back in (3, 6) if 0 <= k - back < 8]
        t[k], carry = code.total(t[k], *addends, carry, seven if k == 15 else "")
    return settle_p256(code, t[8:], carry)


def add_p256(code: Routine) -> Words:
    return settle_p256(code, *code.add(code.load_all(FIRST), code.load_all(SECOND)))


def subtract_p256(code: Routine) -> Words:
    words, borrow = difference(code)
    return code.add(words, p256_times(code, borrow))[0]


def select() -> list[str]:
    words = SCRATCH[4:12]
    merge = [line for i, word in enumerate(words)
             for line in (f"lw t4, {4 * i}(a1)", "and t4, t4, t5", f"or {word}, {word}, t4")]
    return [*(f"li {word}, 0" for word in words), "1:", "snez t5, a3", "addi t5, t5, -1", *merge,
            "addi a1, a1, 32", "addi a3, a3, -1", "addi a2, a2, -1", "bnez a2, 1b",
            *(f"sw {word}, {4 * i}(a0)" for i, word in enumerate(words)), "ret"]


def routine(body: Callable[[Routine], Words]) -> list[str]:
    code = Routine()
    return code.finish(body(code))


if __name__ == "__main__":
    publish_kernels("rv32", {
        "f25519_multiply": routine(lambda code: reduce_25519(code, product(code))),
        "f25519_square": routine(lambda code: reduce_25519(code, square(code))),
        "f25519_add": routine(lambda code: add_25519(code, "")),
        "f25519_add_scaled": routine(lambda code: add_25519(code, FACTOR)),
        "f25519_subtract": routine(subtract_25519),
        "fp256_multiply": routine(lambda code: reduce_p256(code, product(code))),
        "fp256_square": routine(lambda code: reduce_p256(code, square(code))),
        "fp256_add": routine(add_p256),
        "fp256_subtract": routine(subtract_p256),
        "field_select8": select(),
    }, 4)
