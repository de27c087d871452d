"""Every fenced block of README.md and docs/. snippets.toml has what each page takes for granted."""

import collections
import contextlib
import json
import re
import subprocess
import textwrap
import tomllib
from pathlib import Path

import pytest
import yaml

from capture_files import pcap, pcapng, segment
from mosquitto import PACKAGES as MOSQUITTO
from namespace import in_namespace
from pki import issue, save
from snippet_shell import Shell, commands_of
from support import ROOT, conda_program, need
from unpacked import unpacked

Block = collections.namedtuple("Block", "page line kind name text")

PAGES = tomllib.loads(Path(__file__).with_name("snippets.toml").read_text())
EVERY = PAGES.pop("every")
TUTORIAL = "gateway"  # test_tutorial.py runs it.
HEADERS = "".join(f"#include <tare/{path.name}>\n" for path in ROOT.glob("include/tare/*.h"))
PEERS = {
    "mosquitto": lambda: unpacked(*MOSQUITTO),
    "nats": lambda: unpacked("nats-server"),
    "redis": lambda: unpacked("redis-tools", "libjemalloc2", "liblzf1", "libatomic1"),
    "mibs": lambda: unpacked("erlang-snmp"),
    "asyncua": lambda: conda_program("asyncua=2.1", "python").parents[1]}


def blocks_of(page, text):
    fences = re.finditer(r"^[ >]*(```+|~~~+) *(\S*) *(.*)\n((?:.*\n)*?)(?:[ >]*\1|\Z)", text, re.M)
    return [Block(page, text.count("\n", 0, fence.start()) + 1, fence[2], fence[3],
                  textwrap.dedent(fence[4])) for fence in fences]


BLOCKS = [block for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
          for block in blocks_of(path.stem, path.read_text()) if block.page != TUTORIAL]


def notes_on(block, name, default=None):
    return PAGES.get(block.page, {}).get(name, default)


def each(*kinds):
    chosen = [block for block in BLOCKS if block.kind in kinds]
    return pytest.mark.parametrize("block", chosen, ids=lambda block: f"{block.page}:{block.line}")


def lines_of(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


def compile_fragment(text, declarations):
    """Its directives and functions go to the top level, and the rest into a function."""
    outer = re.compile(r"^#.*|^static [^=;\n]*\) \{(?:.*\}$|(?s:.*?)^\})", re.M)
    source = "\n".join([
        HEADERS, EVERY["declare"], declarations, *outer.findall(text),
        "tare_status fragment(void) {", outer.sub("", text), "return TARE_OK; }"])
    return subprocess.run(
        [need("gcc"), "-std=c11", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion",
         "-Werror", "-Wno-unused", "-Wno-unused-parameter", f"-I{ROOT}/include", "-xc", "-"],
        input=source, capture_output=True, text=True)


@each("c")
def test_c_compiles(block):
    if origin := notes_on(block, "quotes"):
        assert lines_of(block.text) in lines_of((ROOT / origin).read_text())
    else:
        done = compile_fragment(block.text, notes_on(block, "declare", ""))
        assert done.returncode == 0, done.stderr


def filled(block):
    text = block.text
    for placeholder, value in notes_on(block, "fill", {}).items():
        text = text.replace(placeholder, value)
    return text


@pytest.fixture(scope="module")
def made_files(tmp_path_factory):
    """Those that snippets.toml cannot spell."""
    folder = tmp_path_factory.mktemp("files")
    authority = issue("plant authority")
    own = issue("device", authority, hosts=["localhost"])
    save(folder / "ca.pem", authority)
    save(folder / "device.pem", own, own.key_pem)
    request = bytes.fromhex("000100000006010300000002")
    packets = [*[segment(1, b"", port=9)] * 3, segment(1, request),
               segment(1, request, port=5020)]
    (folder / "plant.pcapng").write_bytes(pcapng(packets))
    (folder / "live.pcap").write_bytes(pcap(packets))
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def stage(block, made_files, tmp_path):
    """Lays out the page's files and peers. Gives a function that starts a shell among them."""
    files = {**EVERY["files"], **notes_on(block, "files", {})}
    files.update({other.name or "points.csv": filled(other) for other in BLOCKS
                  if other.page == block.page and (other.name or other.kind == "csv")})
    for name, content in {**made_files, **files}.items():
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    for name in notes_on(block, "programs", []):
        need(name)
    roots = {name.upper(): PEERS[name]() for name in notes_on(block, "peers", [])}
    libraries = {str(path.parent) for root in roots.values()
                 for path in root.glob("usr/lib/*/lib*.so.*")}
    variables = {**roots, "LD_LIBRARY_PATH": ":".join(libraries)}

    @contextlib.contextmanager
    def start():
        with Shell(tmp_path, EVERY["prelude"] + notes_on(block, "prelude", ""), variables) as shell:
            for command in commands_of(notes_on(block, "before", "")):
                shell.run(command)
            yield shell
    return start


def notes_for(block, command):
    known = {**EVERY["commands"], **notes_on(block, "commands", {})}
    return {name: value for pattern, notes in known.items() if re.search(pattern, command)
            for name, value in notes.items()}


@each("sh")
@in_namespace
def test_commands_work(block, stage):
    with stage() as shell:
        for command in commands_of(block.text):
            shell.run(command, **notes_for(block, command))


@each("console")
@in_namespace
def test_a_command_prints_what_is_shown(block, stage):
    command, shown = block.text.removeprefix("$ ").split("\n", 1)
    with stage() as shell:
        assert shell.finish(command) == shown


@each("json", "text")
@in_namespace
def test_a_sample_is_real_output(block, stage):
    """But for space, the digits of times, and what stands for something else."""
    if block.kind == "json":
        json.loads(block.text)
    pattern = re.escape("".join(block.text.split()))
    pattern = re.sub(r"\\\.\\\.\\\.|SALT|HASH", "[0-9A-Za-z+/]+", pattern)
    pattern = re.sub(r"\d{4}\\-[-\\\dT:.]+Z", lambda time: re.sub(r"\d", r"\\d", time[0]), pattern)
    with stage() as shell:
        printed = shell.finish(notes_on(block, "sample"))
    assert re.search(pattern, "".join(printed.split())), printed


@each("ini", "csv", "dotenv")
@in_namespace
def test_settings_pass_tare_check(block, stage, tmp_path):
    text = filled(block)
    with stage() as shell:
        (tmp_path / "block").write_text(shell.placed(text))
        flags = {"ini": "--config block", "csv": "--points.file block"}.get(block.kind)
        if block.kind == "dotenv":  # As flags, since a misspelt variable is not noticed.
            flags = re.sub(r"TARE_([A-Z0-9]+)_(\w+)=(.*)\n",
                           lambda line: f"--{line[1]}.{line[2]} ".lower() + line[3] + " ", text)
        printed = shell.finish(notes_on(block, "check", "tare check {}").format(flags))
    assert "ignored" not in printed.lower(), printed


@each("toml", "yaml")
def test_other_programs_files_parse(block):
    assert isinstance({"toml": tomllib.loads, "yaml": yaml.safe_load}[block.kind](block.text), dict)


def test_every_block_is_of_a_kind_that_is_checked():
    checked = [block for name, test in globals().items() if name.startswith("test_")
               for mark in getattr(test, "pytestmark", []) for block in mark.args[1]]
    assert len(BLOCKS) > 50 and [block for block in BLOCKS if block not in checked] == []


def test_no_note_has_outlived_its_snippet():
    for page, notes in PAGES.items():
        texts = [block.text for block in BLOCKS if block.page == page]
        commands = "\n".join(commands_of("".join(texts)))
        assert texts and [pattern for pattern in notes.get("commands", {})
                          if not re.search(pattern, commands)] == [], page


def test_blocks_are_found_in_any_form_and_a_wrong_call_fails():
    text = "```\na\n```\n- b\n  ~~~c name\n  tare_loop_run(&memory);\n  ~~~\n````sh\n```\n"
    plain, listed, unclosed = blocks_of("page", text)
    assert (plain.kind, unclosed.text) == ("", "```\n")
    assert listed == ("page", 5, "c", "name", "tare_loop_run(&memory);\n")
    assert "incompatible" in compile_fragment(listed.text, "").stderr
