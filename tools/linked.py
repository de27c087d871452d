"""Reads a linked program: its sizes, its functions, and GCC's call graph for each of them."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from boards import Build, Failure, execute

BRANCH = re.compile(r"(?:b|cb|j)\S*\s.*?\b([0-9a-f]+) <[^>]+>$")
INDIRECT = re.compile(r"(?:blx|bx|jalr|jr)\s+(?!lr|ra)\w+$")
ADDRESS_RELOCATIONS = re.compile(r"R_ARM_(ABS32|REL32|THM_MOVW)|R_RISCV_(32|HI20|PCREL_HI20)")


@dataclass(eq=False)
class Function:
    names: list[str]
    address: int
    size: int
    file: str = ""  # The source file; empty for the C library and libgcc.
    definition: str = ""  # As file:line:column; empty unless GCC compiled it.
    frame: int | None = None  # GCC's figure, where it gives a bound.
    pushed: int = 0  # The sum of what its instructions take from the stack.
    callees: set["Function"] = field(default_factory=set)
    sites: set[str] = field(default_factory=set)  # Its indirect calls, as file:line:column.
    address_taken: bool = False

    def __str__(self) -> str:
        return self.names[0]

    def __repr__(self) -> str:
        return f"{self.file or 'libc'}:{self}"


@dataclass
class Section:
    kind: str  # text, rodata, data or bss
    address: int
    size: int
    origin: Path | None  # The object; None for the C library and libgcc.


def sections(build: Build, program: Path) -> list[Section]:
    """The input sections that the link kept."""
    text = program.with_suffix(".map").read_text().split("Linker script and memory map")[1]
    found = []
    for kind, body in re.findall(r"^\.(text|rodata|data|bss)\s(.*?)\n\n", text, re.M | re.S):
        for address, size, name in re.findall(r" 0x(\w+) +0x(\w+) (\S+\.o\)?)$", body, re.M):
            member = re.fullmatch(r".*/libtare\.a\((.*)\)", name)
            origin = build.folder / member[1] if member else None if "(" in name else Path(name)
            if int(size, 16):
                found.append(Section(kind, int(address, 16), int(size, 16), origin))
    return found


def source_of(origin: Path | None) -> str:
    """An object's first dependency is its source."""
    if origin is None:
        return ""
    return origin.with_suffix(".d").read_text().replace("\\\n", " ").split()[1]


def sizes(build: Build, program: Path) -> dict[str, int]:
    """Flash holds code, constants and the first values of data. RAM includes the stack."""
    listed = execute([build.tool("size"), "-A", program])
    size = Counter({name: int(n) for name, n in re.findall(r"^\.(\w+) +(\d+)", listed, re.M)})
    return {"flash": size["text"] + size["rodata"] + size["data"],
            "ram": size["data"] + size["bss"] + size["stack"]}


def symbols(build: Build, program: Path) -> dict[str, tuple[int, int]]:
    """The address and size of each defined symbol."""
    rows = map(str.split, execute([build.tool("nm"), "-P", "--defined-only", program]).splitlines())
    return {row[0]: (int(row[2], 16), int(row[3], 16) if row[3:] else 0) for row in rows if row[2:]}


def stack_taken(instruction: str) -> int:
    if found := re.match(r"(v?push\S*|v?stmdb\S*\s+sp!,)\s+{(.*)}", instruction):
        ranges = [re.findall(r"\d+", item) for item in found[2].split(",")]
        count = sum(int(ends[1]) - int(ends[0]) + 1 if ends[1:] else 1 for ends in ranges)
        return count * (8 if found[2].startswith("d") else 4)
    found = re.search(r"^sub\S*\s+sp, (?:sp, )?#(\d+)|\[sp, #-(\d+)\]!|^addi?\s+sp,sp,-(\d+)",
                      instruction)
    return int(found[1] or found[2] or found[3]) if found else 0


@cache
def call_graph(origin: Path) -> tuple[dict[str, tuple[str, int | None]], list[tuple[str, ...]]]:
    """Each function's definition and frame, and each call as (caller, callee, site)."""
    path = origin.with_suffix(".ci")
    text = path.read_text() if path.exists() else ""
    nodes = re.findall(r'title: "(?:[^"]*:)?([^"]+)" label: "[^"]*?\\n([^"]*?)\\n(\d+) bytes '
                       r"\((.*?)\)", text)
    edges = re.findall(r'sourcename: "(?:[^"]*:)?([^"]+)" targetname: "(?:[^"]*:)?([^"]+)"'
                       r'(?: label: "([^"]*)")?', text)
    return {name: (place, None if kind == "dynamic" else int(size))
            for name, place, size, kind in nodes}, edges


class Program:
    """The functions of a program that was linked with --emit-relocs. Direct calls come from the
    machine code, which has those of GCC's graph and also those of assembly."""

    def __init__(self, build: Build, path: Path) -> None:
        self.board = build.name
        by_address: dict[int, Function] = {}
        table = execute([build.tool("readelf"), "-srW", path])
        for value, size, name in re.findall(r": (\w+) +(\w+) FUNC .* (\S+)$", table, re.M):
            start = int(value, 16) & ~1
            function = by_address.setdefault(start, Function([], start, 0))
            function.names.append(name)
            function.size = max(function.size, int(size, 0))
        self.starts = sorted(by_address)
        self.functions = [by_address[start] for start in self.starts]
        loaded = re.sub(r"Relocation section '\.rela?\.debug.*?\n\n", "", table, flags=re.S)
        for kind, value, name in re.findall(r" (R_\w+) +(\w+) +(\S+)", loaded):
            target = by_address.get(int(value, 16) & ~1)
            if target and name in target.names and ADDRESS_RELOCATIONS.match(kind):
                target.address_taken = True
        for section in sections(build, path):
            if section.kind == "text" and section.origin:
                self.describe(section, section.origin)
        self.read_code(execute([build.tool("objdump"), "-d", "--no-show-raw-insn", path]))

    def containing(self, address: int) -> Function | None:
        function = self.functions[bisect_right(self.starts, address) - 1]
        inside = 0 <= address - function.address < (function.size or 1 << 32)
        return function if inside else None

    def describe(self, section: Section, origin: Path) -> None:
        nodes, edges = call_graph(origin)
        first = bisect_right(self.starts, section.address - 1)
        last = bisect_right(self.starts, section.address + section.size - 1)
        for function in self.functions[first:last]:
            function.file = source_of(origin)
            for name in nodes.keys() & function.names:
                function.definition, function.frame = nodes[name]
            function.sites = {site for caller, callee, site in edges
                              if callee == "__indirect_call" and caller in function.names}

    def read_code(self, listing: str) -> None:
        # On RISC-V, this addition is the second half of an address, and takes no stack.
        listing = re.sub(r"(\t(?:auipc|lui)\tsp,.*\n).*\taddi?\tsp,sp,.*\n", r"\1", listing)
        for address, instruction in re.findall(r"^ *([0-9a-f]+):\t(.*)$", listing, re.M):
            caller = self.containing(int(address, 16))
            if not caller:
                continue
            caller.pushed += stack_taken(instruction) if "sp" in instruction or \
                "push" in instruction else 0
            if branch := BRANCH.match(instruction):
                callee = self.containing(int(branch[1], 16))
                if not callee:
                    raise Failure(f"{caller!r} branches to {branch[1]}, which is in no function; "
                                  "assembly needs .type and .size")
                recursive = int(branch[1], 16) == caller.address and \
                    instruction.split()[0] in ("bl", "jal")
                if callee is not caller or recursive:
                    caller.callees.add(callee)
            elif caller.file and not caller.definition and INDIRECT.match(instruction):
                caller.sites.add(f"{caller.file}:0:0")
