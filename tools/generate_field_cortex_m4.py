"""Writes the field kernels for Thumb-2 with UMAAL.

UMAAL lo, hi, a, b makes hi:lo = a b + lo + hi. It cannot overflow and leaves the flags alone, so a
product costs one instruction, and a chain of ADCS can run beside it. Every address is the stack
pointer or an argument, plus a constant.
"""

from field_assembly import P256_WORDS, publish_kernels

REGISTERS = [*(f"r{i}" for i in range(13)), "lr"]
SAVED = "r4-r11"
EIGHT = REGISTERS[4:12]
FOUR = ["r1", "r3", "r12", "lr"]


def listed(registers: list[str]) -> str:
    return "{" + ", ".join(registers) + "}"


class Routine:
    """Straight-line code, and the registers that it has free."""

    def __init__(self, *lines: str, busy: int = 0) -> None:
        self.lines = list(lines)
        self.unused = set(REGISTERS[busy:])

    def __call__(self, operation: str, *operands: str) -> None:
        self.lines.append(f"{operation} {', '.join(operands)}")

    def take(self, count: int) -> list[str]:
        """In rising order, as LDM and STM need them."""
        taken = sorted(self.unused, key=REGISTERS.index)[:count]
        assert len(taken) == count, "out of registers"
        self.unused -= set(taken)
        return taken

    def free(self, *registers: str) -> None:
        self.unused |= set(registers)

    def constant(self, value: int) -> str:
        register, = self.take(1)
        self("mov", register, f"#{value}")
        return register

    def load(self, offset: int) -> str:
        register, = self.take(1)
        self("ldr", register, f"[sp, #{offset}]")
        return register

    def load_pair(self, word: int) -> list[str]:
        pair = self.take(2)
        self("ldrd", *pair, f"[sp, #{4 * word}]")
        return pair

    def store(self, registers: list[str], word: int, base: str = "sp") -> None:
        for i in range(0, len(registers), 2):
            pair = registers[i:i + 2]
            self("strd" if pair[1:] else "str", *pair, f"[{base}, #{4 * (word + i)}]")
        self.free(*registers)

    def leave(self, frame: int) -> list[str]:
        return [*self.lines, f"add sp, #{frame}", f"pop {{{SAVED}, pc}}"]

    def column(self, pool: list[str], products: list[tuple[str, str]],
               dying: str = "") -> tuple[str, list[str]]:
        """Sums the products and the words in `pool` into one word, and the next column's pool.
        The first product is the last to use `dying`."""
        if len(pool) == len(products):
            pool.append(self.constant(0))
        carries = []
        for a, b in products:
            if len(pool) < 2:
                low, high = self.take(2)
                self("umull", low, high, a, b)
                pool.append(low)
            else:
                high = pool.pop()
                self("umaal", pool[0], high, a, b)
            carries.append(high)
            if dying in (a, b):
                self.free(dying)
        assert len(pool) == 1
        return pool[0], carries

    def row(self, a: list[str], factor: str, window: list[str], addend: str) -> str:
        """Adds a times `factor`, and `addend`, to the window, which then moves up by a word."""
        for word, operand in zip(window, a):
            self("umaal", word, addend, operand, factor)
        self.free(factor)
        window.append(addend)
        return window.pop(0)


def product() -> tuple[Routine, list[str]]:
    """Four blocks of 4 by 4 words. Leaves words 0 to 7 on the stack and returns the others. The
    frame has 64 bytes, and then the result's address and those of both operands' upper halves."""
    code = Routine(f"push {{{SAVED}, lr}}", busy=3)
    a, b = code.take(4), code.take(4)
    code.lines += [f"ldm r1!, {listed(a)}", f"ldm r2!, {listed(b)}", "push {r0-r2}", "sub sp, #64"]
    code.free("r0", "r1", "r2")
    pool: list[str] = []
    window: list[str] = []
    for k in range(7):
        word, pool = code.column(pool, [(a[i], b[k - i]) for i in range(4) if 0 <= k - i < 4])
        window.append(word)
        if k in (1, 3):
            code.store(window, k - 1)
            window = []
    window += pool

    code("ldr", b[0], "[sp, #72]")
    code("ldm", b[0], listed(b))
    middle = [code.row(a, factor, window, code.constant(0)) for factor in b]
    code.store(window, 8)

    window, b = middle, code.take(4)
    code("ldrd", a[0], b[0], "[sp, #68]")
    code("ldm", a[0], listed(a))
    code("ldmdb", b[0], listed(b))
    code.store([code.row(a, factor, window, code.constant(0)) for factor in b], 4)

    b = code.take(4)
    code("ldr", b[0], "[sp, #72]")
    code("ldm", b[0], listed(b))
    high = [code.row(a, factor, window, addend)
            for i in (0, 2) for factor, addend in zip(b[i:], code.load_pair(8 + i))]
    code.free(*a)
    return code, high + window


def square() -> tuple[Routine, list[str], str]:
    """Each column of the products off the diagonal is doubled and joined to the diagonal at once.
    Leaves words 0 to 6 on the stack, and returns the others and a register that holds zero. The
    frame has 64 bytes, and then the result's address."""
    code = Routine(f"push {{r0, {SAVED}, lr}}", "sub sp, #64")
    a = code.take(8)
    code("ldm", "r1", listed(a))
    zero = code.constant(0)
    first, carry = code.take(2)
    code("umull", first, carry, a[0], a[0])
    words = [first]
    pool: list[str] = []
    for k in range(1, 15):
        products = [(a[i], a[k - i]) for i in range(8) if i < k - i < 8]
        word, pool = code.column(pool, products, a[k - 7] if 7 <= k < 14 else "")
        code("adcs" if k > 1 else "adds", word, word, word)
        diagonal = zero if k % 2 else a[k // 2]
        code("umaal", word, carry, diagonal, diagonal)
        words.append(word)
        if k in (1, 3, 4, 5, 6):
            code.store(words, k + 1 - len(words))
            words = []
    code("adc", carry, carry, "#0")
    code.free(a[7])
    return code, [*words, carry], zero


def wrap_top(code: Routine, top: str, carry: str, factor: str, word: str) -> None:
    """Adds factor times `word` to the top word. What passes 2^255 becomes 19 times as much in
    `carry`, which starts as zero; the rest stays in `top`, doubled."""
    code("umaal", top, carry, factor, word)
    code("adds", top, top, top)
    code("adc", carry, carry, carry)
    code("mov", word, "#19")
    code("mul", carry, carry, word)
    code.free(word)


def fold_half(code: Routine, low: list[str], high: list[str], carry: str, factor: str,
              top: str) -> None:
    """With three high words, this is the upper half."""
    for word, other in zip(low, high):
        code("umaal", word, carry, factor, other)
    if len(high) == 3:
        code("add", low[3], carry, top, "lsr #1")
    code.free(*high)


def fold_product(code: Routine, top: str, high: list[str], carry: str, frame: int) -> list[str]:
    """2^256 is 38."""
    factor = code.constant(38)
    wrap_top(code, top, carry, factor, high[7])
    low = code.take(4)
    code("pop", listed(low))
    fold_half(code, low, high[:4], carry, factor, top)
    result = code.load(48)
    code("stm", f"{result}!", listed(low))
    code("pop", listed(low))
    fold_half(code, low, high[4:7], carry, factor, top)
    code("stm", result, listed(low))
    return code.leave(frame - 32)


def multiply_25519() -> list[str]:
    code, high = product()
    return fold_product(code, code.load(28), high, code.constant(0), 76)


def square_25519() -> list[str]:
    code, words, zero = square()
    return fold_product(code, words[0], words[1:], zero, 68)


def add_scaled_25519() -> list[str]:
    code = Routine(f"push {{{SAVED}, lr}}", busy=4)
    factor, carry = "r3", code.constant(0)
    top, word = code.take(2)
    code("ldr", top, "[r1, #28]")
    code("ldr", word, "[r2, #28]")
    wrap_top(code, top, carry, factor, word)
    low, high = code.take(4), code.take(4)
    for count in (4, 3):
        code("ldm", "r1!", listed(low[:count]))
        code("ldm", "r2!", listed(high[:count]))
        fold_half(code, low, high[:count], carry, factor, top)
        code("stm", "r0!", listed(low))
    return [*code.lines, f"pop {{{SAVED}, pc}}"]


def chain(first: str, words: list[str], operands: list[str]) -> list[str]:
    rest = {"adds": "adcs", "subs": "sbcs"}[first]
    return [f"{rest if i else first} {word}, {word}, {operand}"
            for i, (word, operand) in enumerate(zip(words, operands))]


def combine(first: str, finish: list[str]) -> list[str]:
    """The sum or difference of both operands is in EIGHT for `finish`."""
    steps, load = chain(first, EIGHT, FOUR * 2), f"ldm r2!, {listed(FOUR)}"
    return [f"push {{{SAVED}, lr}}", f"ldm r1, {{{SAVED}}}", load, *steps[:4], load, *steps[4:],
            *finish, f"stm r0, {{{SAVED}}}", f"pop {{{SAVED}, pc}}"]


def subtract_25519() -> list[str]:
    debt = ["sbc r1, r1, r1", "and r1, r1, #38"]
    return combine("subs", [*debt, *chain("subs", EIGHT, ["r1", *["#0"] * 7]), *debt,
                            "sub r4, r4, r1"])


def add_p256_if(words: list[str], mask: str) -> list[str]:
    return chain("adds", words, [{0: "#0", 1: f"{mask}, lsr #31"}.get(word, mask)
                                 for word in P256_WORDS])


def settle_p256(words: list[str], spare: str) -> list[str]:
    """Reduces a sum below 2 p, whose top bit is the carry flag."""
    return [f"mov {spare}, #0", f"adc {spare}, {spare}, #0",
            *chain("subs", words, [f"#{word:#x}" for word in P256_WORDS]),
            f"sbc {spare}, {spare}, #0", *add_p256_if(words, spare)]


def reduce_p256(code: Routine, frame: int) -> list[str]:
    """Montgomery's reduction of 16 words on the stack. As p is -1 in its low words, each low word
    m is cleared by adding m p: m three and six words up, and m (2^32 - 1) seven words up."""
    code.unused = set(REGISTERS)
    t = code.take(8)
    code("pop", listed(t))
    one, ones, six, seven = (code.constant(value) for value in (1, -1, 0, 0))
    for k in range(3, 15):
        if k in (8, 10, 12, 14):
            t += code.load_pair(k - 8)
        if k < 11:
            code("adcs" if k > 3 else "adds", t[k], t[k], t[k - 3])
        if k == 11:
            code("adc", six, six, "#0")
        if 6 <= k < 14:
            code("umaal", t[k], six, t[k - 6], one)
        if k >= 7:
            code("umaal", t[k], seven, t[k - 7], ones)
            code.free(t[k - 7])
    code.lines += [*chain("adds", t[14:], [six, seven]), *settle_p256(t[8:], one)]
    code.store(t[8:], 0, code.load(32))
    return code.leave(frame - 32)


def multiply_p256() -> list[str]:
    code, high = product()
    code.store(high, 8)
    return reduce_p256(code, 76)


def square_p256() -> list[str]:
    code, words, _ = square()
    code.store(words, 7)
    return reduce_p256(code, 68)


def select() -> list[str]:
    """Every entry up to the chosen one replaces the result, through SEL. The upper half of r2
    counts down from the index, and only the lower half, the count, reaches the branch."""
    spare = ["r0", "r3", "r12", "lr"]
    halves = [[f"ldm r1!, {listed(spare)}",
               *(f"sel {word}, {word}, {new}" for word, new in zip(EIGHT[i:], spare))]
              for i in (0, 4)]
    return [f"push {{r0, {SAVED}, lr}}", f"ldm r1!, {{{SAVED}}}", "sub r2, r2, #1",
            "orr r2, r2, r3, lsl #16", "1:", "sub r2, r2, #0x00010001", "asr r0, r2, #31",
            "uadd8 r0, r0, r0", *halves[0], *halves[1], "lsls r0, r2, #16", "bne 1b", "pop {r0}",
            f"stm r0, {{{SAVED}}}", f"pop {{{SAVED}, pc}}"]


if __name__ == "__main__":
    publish_kernels("cortex_m4", {
        "f25519_multiply": multiply_25519(),
        "f25519_square": square_25519(),
        "f25519_add": ["movs r3, #1", "b tare_f25519_add_scaled"],
        "f25519_add_scaled": add_scaled_25519(),
        "f25519_subtract": subtract_25519(),
        "fp256_multiply": multiply_p256(),
        "fp256_square": square_p256(),
        "fp256_add": combine("adds", settle_p256(EIGHT, "r1")),
        "fp256_subtract": combine("subs", ["sbc r1, r1, r1", *add_p256_if(EIGHT, "r1")]),
        "field_select8": select(),
    }, 4, ".syntax unified\n.thumb\n")
