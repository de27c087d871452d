"""Derives the curves' constants and fixed-base tables from the curves' definitions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from generated import publish

Point = tuple[int, int]
Addition = Callable[[Point, Point], Point]


def words(values: Iterable[int], count: int, braces: bool = False) -> str:
    lines = []
    for value in values:
        text = ", ".join(f"0x{value >> 32 * i & 0xffffffff:08x}" for i in range(count))
        lines.append(f"    {{{text}}},\n" if braces else f"    {text},\n")
    return "{\n" + "".join(lines) + "}"


def number(name: str, value: int, count: int) -> str:
    return f"const uint32_t {name}[{count}] = {words([value], count)};\n"


def modulus(name: str, value: int, count: int) -> str:
    return (f"static {number(f'{name}_value', value, count)}"
            f"static {number(f'{name}_r_squared', 2 ** (64 * count) % value, count)}"
            f"const tare_modulus tare_{name} = {{\n    0x{-pow(value, -1, 2**64) % 2**64:016x}U, "
            f"{name}_value, {name}_r_squared, {count}}};\n")


def multiple(add: Addition, point: Point, factor: int) -> Point:
    result = point
    for bit in bin(factor)[3:]:
        result = add(result, result)
        if bit == "1":
            result = add(result, point)
    return result


def comb(add: Addition, base: Point, order: int, tables: int, teeth: int,
         spacing: int) -> list[list[Point]]:
    """As tare_comb in src/crypto/curves/scalar.h describes it."""
    assert tables * teeth * spacing == (order.bit_length() + 31) // 32 * 32 + 4
    factors = [sum((1 if entry >> tooth & 1 else -1) << tooth * spacing for tooth in range(teeth))
               for entry in range(2 ** (teeth - 1), 2 ** teeth)]
    return [[multiple(add, base, (factor << table * teeth * spacing) % order) for factor in factors]
            for table in range(tables)]


@dataclass
class Weierstrass:
    """NIST SP 800-186 section 3.2.1. The base point fixes b."""
    name: str
    prime: int
    order: int
    base: Point

    def add(self, a: Point, b: Point) -> Point:
        rise, run = (3 * a[0] ** 2 - 3, 2 * a[1]) if a == b else (b[1] - a[1], b[0] - a[0])
        slope = rise * pow(run, -1, self.prime)
        x = (slope ** 2 - a[0] - b[0]) % self.prime
        return x, (slope * (a[0] - x) - a[1]) % self.prime

    @property
    def count(self) -> int:
        return self.prime.bit_length() // 32

    def montgomery(self, value: int) -> int:
        return (value << 32 * self.count) % self.prime

    def constants(self) -> str:
        x, y = self.base
        assert multiple(self.add, self.base, self.order - 1) == (x, self.prime - y)
        b = y ** 2 - x ** 3 + 3 * x
        return ('#include "../curves/weierstrass.h"\n\n'
                + modulus(f"{self.name}_prime", self.prime, self.count)
                + modulus(f"{self.name}_order", self.order, self.count)
                + number(f"tare_{self.name}_one", self.montgomery(1), self.count)
                + number(f"tare_{self.name}_b", self.montgomery(b), self.count))

    def table(self, name: str, *shape: int) -> str:
        values = (self.montgomery(point[axis])
                  for table in comb(self.add, self.base, self.order, *shape)
                  for axis in (0, 1) for point in table)
        return ('#include "../curves/weierstrass.h"\n\n'
                f"static const uint32_t entries[] = {words(values, self.count)};\n"
                f"const tare_comb tare_{name}_comb = {{entries, {', '.join(map(str, shape))}}};\n")


P256 = Weierstrass(
    "p256", 2**256 - 2**224 + 2**192 + 2**96 - 1,
    0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551,
    (0x6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296,
     0x4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5))
P384 = Weierstrass(
    "p384", 2**384 - 2**128 - 2**96 + 2**32 - 1,
    2**384 - 2**192 + 0xc7634d81f4372ddf581a0db248b0a77aecec196accc52973,
    (0xaa87ca22be8b05378eb1c71ef320ad746e1d3b628ba79b98 << 192
     | 0x59f741e082542a385502f25dbf55296c3a545e3872760ab7,
     0x3617de4a96262c6f5d9e98bf9292dc29f8f41dbd289a147c << 192
     | 0xe9da3113b5f0b8c00a60b1ce1d7e819d7a431d7c90ea0e5f))

# RFC 8032 section 5.1.
PRIME = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, PRIME) % PRIME
ROOT_OF_MINUS_ONE = pow(2, (PRIME - 1) // 4, PRIME)


def edwards_add(a: Point, b: Point) -> Point:
    twist = D * a[0] * a[1] * b[0] * b[1]
    return ((a[0] * b[1] + a[1] * b[0]) * pow(1 + twist, -1, PRIME) % PRIME,
            (a[1] * b[1] + a[0] * b[0]) * pow(1 - twist, -1, PRIME) % PRIME)


def edwards_point(y: int) -> Point:
    """The one with an even x."""
    square = (y * y - 1) * pow(D * y * y + 1, -1, PRIME) % PRIME
    root = pow(square, (PRIME + 3) // 8, PRIME)
    x = next(x for x in (root, root * ROOT_OF_MINUS_ONE % PRIME) if x * x % PRIME == square)
    return PRIME - x if x % 2 else x, y


def edwards_constants() -> str:
    eighth = multiple(edwards_add, edwards_point(3), ORDER)
    low_order = sorted({multiple(edwards_add, eighth, factor)[1] for factor in range(1, 9)})
    assert len(low_order) == 5
    return ('#include "../curves/curve25519.h"\n\n'
            + modulus("25519_prime", PRIME, 8).replace("25519_prime_", "prime_")
            + modulus("25519_order", ORDER, 8).replace("25519_order_", "order_")
            + number("tare_25519_d", D, 8)
            + number("tare_25519_root_of_minus_one", ROOT_OF_MINUS_ONE, 8)
            + f"const uint32_t tare_25519_low_order[5][8] = {words(low_order, 8, True)};\n")


def edwards_table() -> str:
    base = edwards_point(4 * pow(5, -1, PRIME) % PRIME)
    half, tables = pow(2, -1, PRIME), []
    for table in comb(edwards_add, base, ORDER, 4, 5, 13):
        columns = zip(*((y + x, y - x, 2 * D * x * y) for x, y in table))
        tables.append(", ".join(words((value * half % PRIME for value in column), 8, True)
                                for column in columns))
    return ('#include "../curves/curve25519.h"\n\n'
            "const uint32_t tare_25519_comb[4][3][16][8] = {{" + "}, {".join(tables) + "}};\n")


if __name__ == "__main__":
    publish({f"src/crypto/tables/{name}.c": text for name, text in {
        "curve25519_constants": edwards_constants(),
        "curve25519_comb": edwards_table(),
        "p256_constants": P256.constants(),
        "p256_comb": P256.table("p256", 4, 5, 13),
        "p256_compact_comb": P256.table("p256_compact", 1, 4, 65),
        "p384_constants": P384.constants(),
        "p384_comb": P384.table("p384", 1, 4, 97),
    }.items()})
