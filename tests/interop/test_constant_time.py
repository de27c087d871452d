"""No secret steers a branch or an address; tests/constant_time/harness.h says how that is seen."""

import functools
import platform
import re
import subprocess
from collections import defaultdict

import pytest

from boards import BOARDS, JOBS, Build
from support import BUILD, ROOT, SOAK, need

FOLDER = ROOT / "tests" / "constant_time"
CASES = sorted(FOLDER.glob("secrets_*.c"))
LEVELS = ["-O2", "-Os"]


def run(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done


@functools.cache
def host_harness(compiler, level):
    folder = BUILD / "constant_time" / f"{compiler}{level}"
    run("make", f"-j{JOBS}", "-f", FOLDER / "Makefile", f"CC={need(compiler)}", f"LEVEL={level}",
        f"OUT={folder}")
    return folder / "harness"


def read_report(text):
    """{(case, run): (checksum, measure)}"""
    rows = [line.split() for line in text.strip().splitlines()]
    return {(name, index): (checksum, int(measure)) for name, index, checksum, measure in rows}


@functools.cache
def host_report():
    """The host's results, which the unit tests compare with OpenSSL and libsodium."""
    return read_report(run(host_harness("gcc", "-O2")).stdout)


def differing_results(report):
    return {key for key, (checksum, _) in report.items() if checksum != host_report()[key][0]}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_valgrind_sees_only_the_planted_leaks(compiler, level):
    done = run(need("valgrind"), "--quiet", "--error-limit=no", host_harness(compiler, level))
    report = read_report(done.stdout)
    leaking = {name for (name, _), (_, errors) in report.items() if errors}
    assert leaking == {"planted_branch", "planted_index"}, done.stderr
    assert {name for name, _ in report} == {name for name, _ in host_report()}
    assert not differing_results(report)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the host is not x86-64")
@pytest.mark.parametrize("model", ["qemu64", "Westmere,-pclmulqdq", "Westmere,-aes", "SandyBridge",
                                   "Haswell", "Haswell,-bmi1", "Haswell,-bmi2", "Haswell,-xsave",
                                   "Broadwell", "Broadwell,-avx2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"] if SOAK else ["gcc"])
def test_older_processors_choose_kernels_that_they_can_run(compiler, model):
    # The C library's own AVX2 routines do not run without BMI1 under this emulator.
    done = run(need("qemu-x86_64"), "-E", "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2", "-cpu", model,
               host_harness(compiler, "-O2"))
    assert read_report(done.stdout) == host_report()


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("board, core", [
    ("xtensa", "-mabi=call0"), ("xtensa", "-mabi=windowed"), ("cortex-m4", "-mcpu=cortex-m0"),
    ("cortex-m4", "-mcpu=cortex-m3"), ("cortex-m4", "-mcpu=cortex-m23")])
def test_narrow_cores_carry_with_no_branch_call_or_wide_multiply(board, core, level):
    text = run(need(BOARDS[board].prefix + "gcc"), core, level, "-Iinclude", "-Isrc", "-S", "-o-",
               f"--specs={BOARDS[board].specs}", FOLDER / "carries.c").stdout
    names = set(re.findall(r"^\t([a-z]\w*)", text, re.M))
    assert any(name.startswith("mul") for name in names)
    assert not {name for name in names - {"bx", "bic", "bics", "bfi"}
                if re.match("b|cb|call|[us]mull|[us]mlal", name)}


@pytest.mark.parametrize("board, level", [(board, level) for board in BOARDS for level in LEVELS
                                          if SOAK or level == "-O2" or board == "cortex-m4"])
def test_boards_give_the_hosts_results_in_the_same_instructions_for_any_secret(board, level):
    need(BOARDS[board].prefix + "gcc")
    need(BOARDS[board].emulator[0])
    check_board(Build(board, level))


@pytest.mark.skipif(not SOAK, reason="only in make soak")
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m3"])
def test_code_for_narrow_cores_does_the_same_on_a_cortex_m4(core, level):
    need(BOARDS["cortex-m4"].prefix + "gcc")
    need(BOARDS["cortex-m4"].emulator[0])
    build = Build("cortex-m4", level)
    build.compiler = [word for word in build.compiler if word not in build.board.flags]
    build.compiler += [f"-mcpu={core}", "-mthumb"]
    build.folder /= core
    build.folder.mkdir(exist_ok=True)
    check_board(build)


def check_board(build):
    groups = " ".join(f"GROUP({path.stem.removeprefix('secrets_')})" for path in CASES)
    objects = build.compile([FOLDER / "harness.c", *CASES], ["-Isrc", f"-DGROUPS={groups}"])
    report = read_report(build.run(build.link("constant_time", objects), 600))
    counts = defaultdict(set)
    for (name, _), (_, count) in report.items():
        counts[name].add(count)
    assert len(counts) > 20
    assert not differing_results(report)
    assert {name for name, seen in counts.items() if len(seen) > 1} == {"planted_branch"}
