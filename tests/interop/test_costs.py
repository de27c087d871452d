"""The cost sheet is current, and its guard and the stack proof fail when they should."""

import json
import re

import pytest

import cost_sheet
import costs
import linked
import performance
from boards import BOARDS, Failure
from firmware_support import cross_build, source
from images import NETWORK_CARDS
from stack_proof import DECLARATIONS, Proof, bound
from support import BUILD, ROOT

PROGRAM = """
#include "board.h"
#define APART __attribute__((noipa))
#define USE(size) volatile char frame[size]; frame[0] = frame[size - 1] = 1
struct table { int (*go)(int); };
APART int deep(int n) { USE(600); return frame[0] + n; }
APART int shallow(int n) { return n; }
APART int nested(int n) { USE(200); return n ? nested(n - 1) + frame[0] : 0; }
APART int sized(int n) { volatile char frame[n]; frame[0] = 1; return frame[0]; }
struct pair { int parts[4]; };
APART int split(int a, int b, int c, struct pair pair) { return deep(pair.parts[a]) + b + c; }
APART int pushing(int n) { __asm__ volatile(PUSHING); return n; }
int assembled(int n);
__asm__(".section .text.assembled\\n.type assembled, %%function\\nassembled:\\n" CODE
        "\\n.size assembled, . - assembled\\n.previous");
APART int through(const struct table *table) { return table->go(1) + 1; }
int main(void) { %s; board_print_number(board_stack_used()); return 0; }
"""
ASSEMBLY = {"cortex-m4": r'"push {r4-r7, lr}\n sub sp, #12\n add sp, #12\n pop {r4-r7, pc}"',
            "rv32": r'"addi sp, sp, -32\n addi sp, sp, 32\n ret"'}
PUSHING = {"cortex-m4": r'"sub sp, #400\n str r0, [sp]\n add sp, #400"',
           "rv32": r'"addi sp, sp, -400\n sw zero, 0(sp)\n addi sp, sp, 400"'}
CALL_BOTH = "through(&(struct table){deep}); through(&(struct table){shallow})"
REACHING = '[[call]]\nwithin = ["probe.c"]\nthrough = ["go"]\nto = [%s]'


@pytest.fixture(params=NETWORK_CARDS)
def prove(request, tmp_path):
    """Gives the proved bound and the painted use of a small program."""
    build = cross_build(request.param, "-Os")

    def run(body, declared=""):
        text = PROGRAM.replace("CODE", ASSEMBLY[build.name]).replace("PUSHING", PUSHING[build.name])
        (tmp_path / "probe.c").write_text(text % body)
        (tmp_path / "probe.toml").write_text(declared.replace("BOARD", build.name))
        path = build.link("probe", build.compile([tmp_path / "probe.c"], ["-w"]),
                          flags=["-Wl,--emit-relocs"])
        program = linked.Program(build, path)
        chain = Proof(program, [*DECLARATIONS, tmp_path / "probe.toml"]).deepest(
            [function for function in program.functions if "board_reset" in function.names])
        return bound(chain), int(build.run(path))

    return run


@pytest.mark.parametrize("body, declared, least", [
    ("deep(1)", "", 600),
    ("split(0, 0, 0, (struct pair){{1}})", "", 600),
    ("pushing(1)", "", 400),
    (CALL_BOTH, REACHING % '"probe.c:deep", "probe.c:shallow"', 600),
    ("nested(3)", "depths = { nested = 4 }", 800),
])
def test_costs_stack_bound_is_tight(prove, body, declared, least):
    proved, painted = prove(body, declared)
    assert least < painted <= proved <= painted + 32


def test_costs_stack_counts_a_declared_frame(prove):
    assert prove("assembled(1)", "frames.BOARD.assembled = 500")[0] > 500


@pytest.mark.parametrize("body, declared, complaint", [
    (CALL_BOTH, "", 'calls through "go", which has no declared targets'),
    (CALL_BOTH, REACHING % '"probe.c:shallow"', "deep has its address taken"),
    ("nested(3)", "", "a cycle of no declared depth: .*nested"),
    ("sized(9)", "", "sized has a frame of no fixed size"),
    ("assembled(1)", "", "assembled needs a declared frame .* take 32 bytes"),
    ("assembled(1)", "frames.BOARD.assembled = 16", "assembled needs a declared frame"),
    ("extern int abs(int); deep((int)(long)abs)", "", "libc:abs has its address taken"),
    ("deep(1)", "frame = 1", "unknown key frame"),
])
def test_costs_stack_proof_refuses_the_unknown(prove, body, declared, complaint):
    with pytest.raises(Failure, match=complaint):
        prove(body, declared)


def test_costs_guard_allows_two_percent_and_no_more():
    def having(**figures):
        result = cost_sheet.Costs()
        for name, value in figures.items():
            result.add("Operations", name, "1,024", "rv32", {"instructions": value})
        return result

    page = cost_sheet.table(having(sum=10000), "Operations")
    assert cost_sheet.outgrown(having(sum=10200), page) == []
    assert cost_sheet.outgrown(having(sum=10201), page) == [
        "rv32 sum instructions is 10,201; the sheet has 10,000"]
    assert len(cost_sheet.outgrown(having(sum=1, new=1), page)) == 1
    assert len(cost_sheet.outgrown(having(), page)) == 1


def test_the_readme_has_the_figures_of_the_sheet():
    readme = (ROOT / "README.md").read_text()
    values = cost_sheet.read((ROOT / "docs/costs.md").read_text())
    stale = re.sub(r"(\.h` \| )\d+", r"\g<1>0", readme)
    assert stale != readme == cost_sheet.with_flash(stale, values)


def test_the_performance_page_has_the_figures_of_the_sheet():
    page, drawing = ((ROOT / f"docs/performance.{kind}").read_text() for kind in ("md", "svg"))
    values = cost_sheet.read((ROOT / "docs/costs.md").read_text())
    assert performance.refreshed(page, values) == (page, drawing)
    values["cortex-m4", "x25519", "instructions"] = 380001
    assert "| 380,001 | 380,000 | **101%** |" in performance.refreshed(page, values)[0]


@pytest.fixture(scope="module")
def measured():
    source("lwip")
    for board in BOARDS:
        cross_build(board, "-O2")
    return costs.measure_all()


def test_costs_sheet_is_current(measured):
    problems = cost_sheet.outgrown(measured, (ROOT / "docs/costs.md").read_text())
    assert not problems, "\n".join([*problems, "If that is intended, run make costs."])


def test_costs_meet_the_targets(measured):
    rows = json.loads((BUILD / "costs.json").read_text())
    value = {(row["name"], row["metric"]): row["value"] for row in rows
             if row["target"] == "cortex-m4"}
    assert 0 < value["http_idle_connection", "ram"] <= 384
    assert 0 < value["image_http", "flash"] <= 38000
    assert 0 < value["image_http", "stack"] <= 2048
    assert 0 < value["image_https", "flash"] <= 70000
    assert 0 < value["image_gateway", "flash"] <= 256 * 1024
    assert 0 < value["image_gateway", "ram"] <= 128 * 1024
    assert 0 < value["tls_idle_connection", "ram"] <= 2048
    assert 0 < value["https_8_connections", "ram"] <= 49152
    assert 0 < value["wireguard_peer", "ram"] <= 1024
    assert 0 < value["wireguard_handshake", "instructions"] <= 1700000
    assert 0 < value["wireguard_packet", "instructions"] <= 38000
    assert 0 < value["longest_loop_step", "instructions"] <= 100000
    assert max(size for (name, metric), size in value.items()
               if name.startswith("image_") and metric == "stack") <= 6144
