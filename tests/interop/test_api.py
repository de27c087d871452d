"""The API is the one that was promised, and the check notices each kind of break."""

import re
import shutil

import pytest

import api
from support import ROOT, need


def test_the_api_is_as_promised(capsys):
    need("clang")
    assert api.main() == 0, capsys.readouterr().out


def test_no_command_escapes_the_check(program):
    sources = "".join(path.read_text() for path in ROOT.glob("app/*.c"))
    assert sorted(api.commands(program)) == sorted(
        re.findall(r"^const command (\w+)_command =", sources, re.M))


@pytest.mark.parametrize("old, new, broken", [
    ("void tare_pool_init(", "void tare_pool_begin(", ["function tare_pool_init"]),
    ("uint32_t count);", "size_t count);", ["function tare_pool_init"]),
    ("    uint32_t peak;", "    uint16_t peak;", ["field tare_usage.peak"]),
    ("    uint32_t peak;", "    uint32_t more, peak;",
     ["field tare_usage.peak", "field tare_usage.refusals"]),
    ("TARE_END = 2,", "TARE_END = 39,", ["constant TARE_END"]),
    ("TARE_SECONDS(count)", "TARE_SECONDS(count, unit)", ["macro TARE_SECONDS"]),
    ("TARE_NEVER UINT64_MAX", "TARE_NEVER 0", ["macro TARE_NEVER"]),
    ("} tare_usage;", "int more; } tare_usage;", []),
    ("void *returned;", "char *given_back;", []),
])
def test_a_change_is_judged(old, new, broken, tmp_path):
    need("clang")
    (tmp_path / "tare").mkdir()
    headers = [shutil.copy(ROOT / f"include/tare/{name}.h", tmp_path / "tare")
               for name in ("bytes", "memory", "pool", "status", "task")]
    before = set(api.library(tmp_path))
    [path] = [path for path in map(tmp_path.joinpath, headers) if old in path.read_text()]
    path.write_text(path.read_text().replace(old, new))
    lines = api.differences(before, set(api.library(tmp_path)))[0]
    assert [line.split(":")[0] for line in lines] == broken
