"""Derives the constants of the hashes, ML-KEM and group 14 from their definitions."""

import math
from collections.abc import Sequence

from generated import publish

PRIMES = [n for n in range(2, 410) if all(n % d for d in range(2, n))]


def root_fraction(value: int, degree: int, bits: int) -> int:
    """The first bits after the point of a root (FIPS 180-4 sections 4.2 and 5.3)."""
    root = 0
    for bit in reversed(range(bits + 8)):
        if (root | 1 << bit) ** degree <= value << bits * degree:
            root |= 1 << bit
    return root % (1 << bits)


def keccak_rounds() -> list[int]:
    """FIPS 202 algorithms 5 and 6."""
    constants, register = [], 1
    for _ in range(24):
        constant = 0
        for j in range(7):
            constant |= (register & 1) << ((1 << j) - 1)
            register = register << 1 ^ (0x171 if register & 0x80 else 0)
        constants.append(constant)
    return constants


def mlkem_roots() -> list[int]:
    """FIPS 203 section 4.3."""
    powers = [pow(17, int(f"{i:07b}"[::-1], 2), 3329) << 16 for i in range(128)]
    return [(power + 1664) % 3329 - 1664 for power in powers]


def group14_prime() -> list[int]:
    """RFC 3526 section 3, with pi from Machin's formula."""
    def arctangent(inverse: int) -> int:
        return sum((-1 if k % 2 else 1) * ((1 << 1982) // (inverse ** (2 * k + 1) * (2 * k + 1)))
                   for k in range(440))
    pi = (16 * arctangent(5) - 4 * arctangent(239)) >> 64
    prime = (1 << 2048) - (1 << 1984) - 1 + ((pi + 124476) << 64)
    return [prime >> 32 * i & 0xffffffff for i in range(64)]


def table(kind: str, name: str, values: Sequence[int]) -> str:
    form, width = {"uint32_t": ("{:#010x},", 8), "uint64_t": ("{:#018x},", 4),
                   "int16_t": ("{:5},", 8)}[kind]
    rows = ["    " + " ".join(form.format(value) for value in values[i:i + width])
            for i in range(0, len(values), width)]
    return "\n".join([f"\nconst {kind} tare_{name}[{len(values)}] = {{", *rows, "};\n"])


def main() -> None:
    def roots(primes: list[int], degree: int, bits: int) -> list[int]:
        return [root_fraction(prime, degree, bits) for prime in primes]
    files = {
        "sha256": table("uint32_t", "sha256_initial", roots(PRIMES[:8], 2, 32))
        + table("uint32_t", "sha256_rounds", roots(PRIMES[:64], 3, 32)),
        "sha512": table("uint64_t", "sha384_initial", roots(PRIMES[8:16], 2, 64))
        + table("uint64_t", "sha512_initial", roots(PRIMES[:8], 2, 64))
        + table("uint64_t", "sha512_rounds", roots(PRIMES, 3, 64)),
        "md5": table("uint32_t", "md5_sines",
                     [int(abs(math.sin(i + 1)) * (1 << 32)) for i in range(64)]),
        "keccak": table("uint64_t", "keccak_rounds", keccak_rounds()),
        "mlkem": table("int16_t", "mlkem_roots", mlkem_roots()),
        "group14": table("uint32_t", "group14_prime", group14_prime()),
    }
    publish({f"src/crypto/tables/{name}_constants.c": '#include "../constants.h"\n' + text
             for name, text in files.items()})


if __name__ == "__main__":
    main()
