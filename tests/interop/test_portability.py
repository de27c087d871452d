"""The unit tests on 32-bit machines of both byte orders. A misaligned access traps, as does any
other undefined behaviour. Tests that link a peer library are left out."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from boards import JOBS, execute
from firmware_support import source
from support import BUILD, ROOT, SOAK, need

# Each takes a build of everything, so the second is left to `make soak`.
MACHINES = {"powerpc": ["qemu-ppc"], **({"i686": []} if SOAK else {})}
# A build for size takes other paths, so one machine runs those.
LEVELS = {"powerpc": "-O1", "i686": "-Os"}
FLAGS = "-fsanitize=undefined -fsanitize-undefined-trap-on-error -D_FILE_OFFSET_BITS=64"
CMOCKA_FINDS = ["MALLOC_H", "INTTYPES_H", "SIGNAL_H", "STRINGS_H", "SIGLONGJMP", "STRSIGNAL"]


@pytest.fixture(params=MACHINES, scope="module")
def machine(request):
    """The compiler, the command that runs a program, and a build folder with cmocka in it."""
    compiler = need(f"{request.param}-linux-gnu-gcc-12")
    runner = [need(name) for name in MACHINES[request.param]]
    folder = BUILD / request.param
    cmocka = source("cmocka", "bookworm")
    if not (folder / "libcmocka.a").exists():
        folder.mkdir(parents=True, exist_ok=True)
        execute([compiler, "-w", *(f"-DHAVE_{name}" for name in CMOCKA_FINDS), "-c",
                 f"-I{cmocka}/include", cmocka / "src/cmocka.c", "-o", folder / "cmocka.o"])
        execute([f"{request.param}-linux-gnu-ar", "rcs", folder / "libcmocka.a",
                 folder / "cmocka.o"])
    return compiler, runner, folder, cmocka


def test_portability_machine_is_32_bit_and_traps_misaligned_loads(machine, tmp_path):
    compiler, runner, folder, _ = machine
    (tmp_path / "probe.c").write_text("""
        #include <stdio.h>
        int main(int count, char **arguments) {
            static int words[2] = {1};
            printf("%zu %d", sizeof(void *), *(char *)words);
            return *(volatile int *)((char *)words + count - 1) != 1;
        }""")
    execute([compiler, *FLAGS.split(), "-static", tmp_path / "probe.c", "-o", tmp_path / "probe"])
    assert execute([*runner, tmp_path / "probe"]) == {"powerpc": "4 0", "i686": "4 1"}[folder.name]
    assert subprocess.run([*runner, "./probe", "misalign"], cwd=tmp_path).returncode < 0


def test_portability_of_the_unit_tests(machine):
    compiler, runner, folder, cmocka = machine
    execute(["cmake", "-S", ROOT, "-B", folder, "-DCMAKE_BUILD_TYPE=None", "-DTARE_STRICT=ON",
             "-DTARE_TESTS=ON", "-DTARE_PEER_TESTS=OFF", "-DTARE_PROGRAM=OFF",
             f"-DCMAKE_C_COMPILER={compiler}",
             f"-DCMAKE_C_FLAGS={LEVELS[folder.name]} {FLAGS} -isystem {cmocka}/include",
             f"-DCMAKE_EXE_LINKER_FLAGS=-static -L{folder}"])
    execute(["cmake", "--build", folder, "-j", str(JOBS)])
    names = (folder / "unit" / "programs.txt").read_text().split()
    # The long counts would take too long under an emulator, and the host runs them.
    quick = {name: value for name, value in os.environ.items() if name != "TARE_SOAK"}

    def run(name):
        return subprocess.run([*runner, folder / "unit" / name], capture_output=True, text=True,
                              errors="replace", timeout=600, cwd=ROOT, env=quick)

    with ThreadPoolExecutor(JOBS) as workers:
        results = dict(zip(names, workers.map(run, names)))
    failed = [f"{name}:\n{done.stdout[-600:]}{done.stderr[-1500:]}"
              for name, done in results.items() if done.returncode or "PASSED" not in done.stderr]
    assert names and not failed, "\n".join(failed)
