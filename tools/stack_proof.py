"""Proves a bound on a program's stack from its call graph and firmware/calls/*.toml.

Whatever the compiler cannot know is declared there, and anything left over is an error: an
indirect call with no declaration, a function whose address is taken but which no declaration
names, a cycle, a frame of no fixed size, or code of unknown frame. docs/porting.md has the format.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from boards import FIRMWARE, Failure
from linked import Function, Program
from sources import ROOT

DECLARATIONS = sorted((FIRMWARE / "calls").glob("*.toml"))
Chain = list[tuple[Function, int]]


@cache
def text_of(file: str) -> str:
    return (ROOT / file).read_text(errors="replace")


@cache
def text_at(place: str) -> str:
    file, line, column = place.rsplit(":", 2)
    return " ".join(text_of(file).split("\n")[int(line) - 1:][:8])[int(column) - 1:]


@cache
def called_at(site: str) -> list[str]:
    """What a site may call: members, or else a variable or a macro. GCC places a call that is an
    argument at the outer call, so this reads up to that one's closing bracket."""
    text = "" if site.endswith(":0:0") else text_at(site)
    depth = end = 0
    for end, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        closed = character == ")" and depth <= 0 and not text.startswith(("(", "->", "."), end + 1)
        if closed or character == ";":
            break
    name = r"(\w+)(?:\[[^]]*\])?\)?\("
    return re.findall("[.>]" + name, text[:end]) or re.findall(name, text[:end])[:1] or [""]


@cache
def assigned_to(member: str, file: str) -> set[str]:
    """The names on the right of each `.member =` and `->member =` in a file."""
    values = re.findall(rf"[.>]{member} =([^=,;}}]*)", text_of(file))
    return set(re.findall(r"\w+", " ".join(values)))


def matches(path: str, pattern: str) -> bool:
    """A pattern may leave out leading folders, such as where lwIP was unpacked."""
    return fnmatchcase(path, pattern) or fnmatchcase(path, "*/" + pattern)


@dataclass
class Call:
    """Indirect calls in the files `within`, made `through` these names, may reach `to`."""
    within: list[str]
    through: list[str]
    to: list[str]
    excluding: list[str] = field(default_factory=list)

    def covers(self, caller: Function, member: str) -> bool:
        return member in self.through and any(
            names(caller, "", pattern if ":" in pattern else pattern + ":*")
            for pattern in self.within)

    def reaches(self, target: Function, member: str) -> bool:
        return (any(names(target, member, pattern) for pattern in self.to) and
                not any(names(target, member, pattern) for pattern in self.excluding))


def names(function: Function, member: str, pattern: str) -> bool:
    """FILE is what that file assigns to the member, FILE:(TYPE) those of its functions whose
    first parameter has that type, and FILE:NAME one by name, where {} stands for the member."""
    file, _, name = pattern.partition(":")
    if not function.file or not matches(function.file, file):
        return False
    if not name:
        return bool(assigned_to(member, function.file).intersection(function.names))
    if name.startswith("("):
        return bool(function.definition and re.match(
            rf"\w+\((const |struct )*{name[1:-1]}\b", text_at(function.definition)))
    return any(fnmatchcase(own.split(".")[0], name.format(member)) for own in function.names)


class Proof:
    def __init__(self, program: Program, declarations: Iterable[Path] = DECLARATIONS) -> None:
        self.program = program
        self.calls: list[Call] = []
        self.frames: dict[str, int] = {}
        self.depths: dict[str, int] = {}
        self.entries: list[str] = []
        self.forwarders: list[str] = []
        for path in declarations:
            try:
                declared = tomllib.loads(path.read_text())
                self.calls += [Call(**call) for call in declared.pop("call", [])]
            except (TypeError, tomllib.TOMLDecodeError) as error:
                raise Failure(f"{path}: {error}") from error
            self.frames |= declared.pop("frames", {}).get(program.board, {})
            self.depths |= declared.pop("depths", {})
            self.entries += declared.pop("entries", [])
            self.forwarders += declared.pop("forwarders", [])
            if declared:
                raise Failure(f"{path}: unknown key {next(iter(declared))}")
        self.taken = [function for function in program.functions if function.address_taken]
        self.edges: dict[Function, set[Function]] = {}
        self.frame: dict[Function, int] = {}
        self.copies: dict[tuple[Function, Function], Function] = {}
        self.origins: dict[Function, Function] = {}

    def declared_frame(self, function: Function) -> Iterator[str]:
        """A frame from the C library includes all that the function calls."""
        reached = [function]
        for caller in reached if not function.file else []:
            reached += caller.callees.difference(reached)
        seen = sum(part.pushed for part in reached)
        declared = [size for pattern, size in self.frames.items()
                    if any(fnmatchcase(name, pattern) for name in function.names)]
        self.frame[function] = max(declared, default=0)
        if not declared or max(declared) < seen:
            yield (f"{function!r} needs a declared frame on {self.program.board}; its instructions "
                   f"take {seen} bytes")

    def as_called_by(self, origin: Function, callee: Function) -> Function:
        """A forwarder gets a copy for each caller, whose declarations then apply to it."""
        if not any(names(callee, "", pattern) for pattern in self.forwarders):
            return callee
        if (origin, callee) not in self.copies:
            self.copies[origin, callee] = replace(callee)
            self.origins[self.copies[origin, callee]] = origin
        return self.copies[origin, callee]

    def resolve(self, function: Function) -> Iterator[str]:
        origin = self.origins.get(function, function)
        callees = self.edges[function] = {self.as_called_by(origin, callee)
                                          for callee in function.callees if function.file}
        if not function.definition:
            yield from self.declared_frame(function)
        elif function.frame is None:
            yield f"{function!r} has a frame of no fixed size"
        else:
            # GCC's figure leaves out inline assembly, and on Arm the room that a function makes
            # for an argument that came partly in registers.
            self.frame[function] = max(function.frame, function.pushed)
        for member in {name for site in function.sites for name in called_at(site)}:
            calls = [call for call in self.calls if call.covers(origin, member)]
            if not calls:
                yield f'{origin.file} calls through "{member}", which has no declared targets'
            callees.update(target for target in self.taken for call in calls
                           if call.reaches(target, member))

    def unclaimed(self) -> Iterator[str]:
        for target in self.taken:
            if not (any(call.reaches(target, member) for call in self.calls
                        for member in call.through) or
                    any(names(target, "", entry) for entry in self.entries)):
                yield f"{target!r} has its address taken, but no declared call reaches it"

    def check(self, roots: list[Function], whole: bool) -> list[Function]:
        """Resolves all that `roots` reach, and returns the functions of declared depth."""
        problems = list(self.unclaimed()) if whole else []
        pending = list(roots)
        while pending:
            if (function := pending.pop()) not in self.edges:
                problems += self.resolve(function)
                pending += self.edges[function]
        limited = [function for function in self.edges if str(function) in self.depths]
        try:
            TopologicalSorter({function: callees for function, callees in self.edges.items()
                               if function not in limited}).prepare()
        except CycleError as error:
            problems.append("a cycle of no declared depth: " +
                            " -> ".join(map(repr, reversed(error.args[1]))))
        if problems:
            raise Failure("The stack cannot be bounded; see firmware/calls/:\n  " +
                          "\n  ".join(sorted(set(problems))))
        return limited

    def deepest(self, roots: list[Function], whole: bool = True) -> Chain:
        """The chain of calls that takes the most stack, with each frame. A tail call is counted
        as a call. Unless the program is `whole`, its callers' callbacks are missing from it."""
        limited = self.check(roots, whole)

        def weight(chain: Chain) -> tuple[int, int]:
            return sum(frame for _, frame in chain), chain[0][0].address if chain else 0

        @cache
        def descend(function: Function, active: tuple[int, ...]) -> Chain:
            if function in limited:
                index = limited.index(function)
                if active[index] == self.depths[str(function)]:
                    return []
                active = (*active[:index], active[index] + 1, *active[index + 1:])
            below = [descend(callee, active) for callee in self.edges[function]]
            return [(function, self.frame[function]), *max(below, key=weight, default=[])]

        return max((descend(root, (0,) * len(limited)) for root in roots), key=weight, default=[])


def bound(chain: Chain) -> int:
    return sum(frame for _, frame in chain)
