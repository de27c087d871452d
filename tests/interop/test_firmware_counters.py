"""The instruction counters of the emulated cores, against code of known length."""

import pytest

from boards import BOARDS, Build, Failure
from count import count, program
from firmware_support import cross_build
from support import ROOT

KNOWN = [ROOT / "tests" / "firmware" / "bench_known.c"]


@pytest.fixture(params=BOARDS)
def build(request):
    return cross_build(request.param, "-O2")


def test_firmware_counts_are_exact(build):
    counts = count(build, KNOWN, "known")
    assert counts["known_one"]["instructions"] == 1
    assert counts["known_thousand"]["instructions"] == 1000
    assert 2000 <= counts["known_deep"]["stack"] <= 2032
    assert counts["known_job"]["steps"] == 4
    assert 1000 < counts["known_job"]["longest_step"] < 1040
    assert ("known_float" in counts) == (build.name != "xtensa")


def test_firmware_size_and_iterations_are_settable(build):
    counts = count(build, KNOWN, "known_thousand$", size=20000, iterations=777)
    assert list(counts) == ["known_thousand"]
    assert counts["known_thousand"]["bytes"] == 20000
    assert counts["known_thousand"]["instructions"] == 1000


def test_firmware_wrong_result_is_not_counted(build):
    with pytest.raises(Failure, match="wrong error: it gave a wrong result"):
        count(build, KNOWN, "wrong")


def test_firmware_counter_wrap_is_detected(build):
    with pytest.raises(Failure, match="the counter wrapped"):
        count(build, KNOWN, "known_thousand$", iterations=4_400_000)


def test_firmware_bench_builds_for_hardware(build):
    image = program(Build(build.name, hardware=True), KNOWN).read_bytes()
    assert b"cycles\0" in image and b"instructions\0" not in image
