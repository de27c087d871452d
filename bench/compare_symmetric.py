"""Hashes and ciphers beside OpenSSL and libsodium on this machine, in one interleaved run."""

import platform
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = ["OpenSSL", "libsodium"]
# Tare's time over the fastest peer's, for 16 KiB.
TARGETS = {"sha256": 1.05, "aes128_gcm": 1.1, "chacha20_poly1305": 1.3}
# OPENSSL_ia32cap(3): clears AVX-512 F, DQ, IFMA, BW and VL, SHA, VAES and VPCLMULQDQ.
OPENSSL_AVX2 = ":~0x600e0230000"


def measure(program: Path, masked: bool) -> dict[tuple[str, int], dict[str, float]]:
    command = ["env", f"OPENSSL_ia32cap={OPENSSL_AVX2}", str(program), "avx2"]
    times: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for line in subprocess.check_output(command if masked else program, text=True).splitlines():
        name, size, library, nanoseconds = line.split()
        times[name, int(size)][library] = float(nanoseconds) / 1000
    return times


def compare(program: Path, masked: bool) -> None:
    print(f"{'microseconds':18} {'bytes':>6}", *(f"{name:>10}" for name in ["Tare", *PEERS]),
          "  time against the fastest peer")
    for (name, size), row in measure(program, masked).items():
        ratio = row["Tare"] / min(row[peer] for peer in PEERS if peer in row)
        verdict = ""
        if size == 16384 and name in TARGETS:
            verdict = f", {'within' if ratio <= TARGETS[name] else 'misses'} {TARGETS[name]}x"
        cells = (f"{row[library]:10.3f}" if library in row else f"{'':10}"
                 for library in ["Tare", *PEERS])
        print(f"{name:18} {size:6}", *cells, f"  {ratio:.2f}x{verdict}")


def main(build: Path) -> None:
    program = build / "symmetric_peers"
    subprocess.run(["cc", "-O2", f"-I{ROOT}/include", ROOT / "bench/peers/symmetric_peers.c",
                    build / "libtare.a", "-lcrypto", "-lsodium", "-o", program], check=True)
    compare(program, False)
    if platform.machine() == "x86_64":
        print("\nWith AVX-512, VAES and the SHA extensions hidden from Tare and OpenSSL:")
        compare(program, True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
