"""No secret steers a branch or an address; tests/constant_time/harness.h says how that is seen."""

import functools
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


@pytest.mark.parametrize("board, level", [(board, level) for board in BOARDS for level in LEVELS
                                          if SOAK or level == "-O2" or board == "cortex-m4"])
def test_boards_give_the_hosts_results_in_the_same_instructions_for_any_secret(board, level):
    need(BOARDS[board].prefix + "gcc")
    need(BOARDS[board].emulator[0])
    build = Build(board, level)
    groups = " ".join(f"GROUP({path.stem.removeprefix('secrets_')})" for path in CASES)
    objects = build.compile([FOLDER / "harness.c", *CASES], ["-Isrc", f"-DGROUPS={groups}"])
    report = read_report(build.run(build.link("constant_time", objects), 600))
    counts = defaultdict(set)
    for (name, _), (_, count) in report.items():
        counts[name].add(count)
    assert len(counts) > 20
    assert not differing_results(report)
    assert {name for name, seen in counts.items() if len(seen) > 1} == {"planted_branch"}
