"""Tare's crypto beside its peers: in time on this machine, and in instructions on emulated cores.

    bench/compare_crypto.py build [host] [cortex-m4] [rv32]
"""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
os.environ["TARE_BUILD"] = str(Path(sys.argv[1] if sys.argv[1:] else "build").resolve())
sys.path.insert(0, str(ROOT / "tools"))

from boards import Build, Failure, execute  # noqa: E402
from count import CASES, count  # noqa: E402
from sources import BUILD, Unavailable, fetch  # noqa: E402

PEERS = ROOT / "firmware" / "peers"
# The most time, against the fastest peer's.
HOST_TARGETS = {"x25519": 1.0, "ed25519_sign": 1.0, "ed25519_verify": 1.0, "p256_sign": 1.3,
                "p256_verify": 1.3, "sha256": 1.05, "aes128_gcm": 1.1, "chacha20_poly1305": 1.3}
BOARDS = ["cortex-m4", "rv32"]
# The most instructions on each.
BOARD_TARGETS = {
    "x25519": (380_000, 1_900_000), "p256_sign": (350_000, 1_650_000),
    "p256_verify": (950_000, 4_000_000), "ed25519_sign": (185_000, 720_000),
    "ed25519_verify": (450_000, 2_150_000), "chacha20_poly1305": (24_000, 48_000),
    "aes128_gcm": (120_000, 200_000), "sha256": (36_000, 70_000),
    "mlkem768_encaps": (750_000, 1_600_000)}
Column = dict[str, int]


def print_table(title: str, rows: list[list[str]]) -> None:
    print(f"\n{title}")
    for name, *cells in rows:
        print(f"{name:20}" + "".join(f"{cell:>13}" for cell in cells))


def compare_on_host() -> None:
    program = BUILD / "compare_crypto"
    execute(["cc", "-O2", "-D_GNU_SOURCE", "-Iinclude", "-Ibench", "-o", program,
             *(f"bench/peers/{name}.c" for name in ("interleave", "bench_openssl",
                                                    "bench_libsodium")),
             BUILD / "libtare_bench.a", BUILD / "libtare.a", "-lcrypto", "-lsodium", "-lm"])
    times = {(library, name): float(time) / 1000 for library, name, time
             in map(str.split, execute([program, *HOST_TARGETS]).splitlines())}
    libraries = ["Tare", "OpenSSL", "libsodium"]
    rows = [["", *libraries, "ratio", "target", ""]]
    for name, target in HOST_TARGETS.items():
        ours, *theirs = (times.get((library, name)) for library in libraries)
        if ours is None:
            raise Failure(f"Tare has no case named {name}")
        ratio = ours / min(filter(None, theirs))
        rows.append([name, *(f"{time:.2f}" if time else "-" for time in (ours, *theirs)),
                     f"{ratio:.2f}", f"{target:.2f}", "met" if ratio <= target else "MISSED"])
    print_table("This machine: microseconds, fastest of interleaved turns; bulk is 16 KiB", rows)


def count_peer(build: Build, name: str, sources: list[Path], flags: list[str]) -> Column:
    flags = ["-w", f"-I{PEERS}", *flags]
    objects = build.compile([*sources, PEERS / "heap.c"], flags)
    counts = count(build, [PEERS / f"bench_{name}.c"], flags=flags, objects=objects)
    return {case: row["instructions"] for case, row in counts.items()}


def wolfssl(build: Build, assembly: bool) -> Column:
    folder = fetch("wolfssl")
    names = ("aes asn chacha chacha20_poly1305 coding curve25519 ecc ed25519 fe_operations "
             "ge_operations hash memory poly1305 random sha256 sha512 sp_c32 sp_cortexm sp_int "
             "wc_port wolfmath")
    sources = [folder / f"wolfcrypt/src/{name}.c" for name in names.split()]
    if assembly:
        sources += [path for pattern in ("thumb2-*.S", "armv8-aes.c", "armv8-sha[25]??.c")
                    for path in sorted((folder / "wolfcrypt/src/port/arm").glob(pattern))]
    return count_peer(build, "wolfssl", sources,
                      [f"-I{folder}", "-DWOLFSSL_USER_SETTINGS", *["-DPEER_ASSEMBLY"] * assembly])


def bearssl(build: Build) -> Column:
    folder = fetch("bearssl", "bookworm")
    patterns = ("aead/gcm codec/* ec/ec_*_m31 ec/ec_secp* ec/ecdsa_i31_*raw ec/ecdsa_i31_bits "
                "hash/ghash_ctmul hash/sha2small int/i31_* int/i32_div32 mac/hmac rand/hmac_drbg "
                "symcipher/aes_ct symcipher/aes_ct_ctr symcipher/aes_ct_enc symcipher/chacha20_ct "
                "symcipher/poly1305_ctmul")
    sources = [path for pattern in patterns.split()
               for path in sorted(folder.glob(f"src/{pattern}.c"))]
    return count_peer(build, "bearssl", sources, [f"-I{folder}/inc", f"-I{folder}/src"])


def mbedtls(build: Build) -> Column:
    folder = fetch("mbedtls")
    names = ("aes asn1parse asn1write bignum bignum_core chacha20 chachapoly cipher cipher_wrap "
             "constant_time ecdh ecdsa ecp ecp_curves gcm hmac_drbg md platform_util poly1305 "
             "sha256")
    return count_peer(build, "mbedtls", [folder / f"library/{name}.c" for name in names.split()],
                      [f"-I{folder}/include", "-DMBEDTLS_CONFIG_FILE=<mbedtls_settings.h>"])


def tare(board: str, level: str) -> Column:
    build, files = Build(board, level), sorted(CASES.glob("bench_*.c"))
    return {name: count(build, files, f"{name}$")[name]["instructions"] for name in BOARD_TARGETS}


def compare_on_board(board: str) -> None:
    build = Build(board)
    columns = {"Tare": tare(board, "-O2"), "Tare -Os": tare(board, "-Os"),
               "Tare -Og": tare(board, "-Og"), "wolfSSL": wolfssl(build, False),
               **({"wolfSSL asm": wolfssl(build, True)} if board == "cortex-m4" else {}),
               "BearSSL": bearssl(build), "Mbed TLS": mbedtls(build)}
    rows = [["", *columns, "target", ""]]
    for name, targets in BOARD_TARGETS.items():
        target, ours = targets[BOARDS.index(board)], columns["Tare"][name]
        slowest = max(columns["Tare -Os"][name], columns["Tare -Og"][name])
        rows.append([name, *(f"{column[name]:,}" if name in column else "-"
                             for column in columns.values()), f"{target:,}",
                     "MISSED" if ours > target else "-O MISSED" if slowest > 1.15 * ours
                     else "met"])
    print_table(f"{board}: instructions; bulk is 1 KiB; -Os and -Og may take 1.15 times -O2", rows)
    print("The AES-GCM of wolfSSL and of Mbed TLS indexes tables by secrets.")


if __name__ == "__main__":
    try:
        for place in sys.argv[2:] or ["host", *BOARDS]:
            if place == "host":
                compare_on_host()
            elif place in BOARDS:
                compare_on_board(place)
            else:
                raise Failure(f"{place} is none of host, {', '.join(BOARDS)}")
    except (Failure, Unavailable) as failure:
        sys.exit(str(failure))
