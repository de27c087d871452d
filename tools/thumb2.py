"""Turns straight-line code on named values into Thumb-2, choosing its registers and spills."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

REGISTERS = [*(f"r{number}" for number in range(13)), "lr"]


@dataclass(frozen=True)
class Step:
    """In `text`, {0} is the result and the sources follow. A store has no result."""
    text: str
    result: str
    sources: tuple[str, ...]


def operation(name: str, result: str, first: str, second: str, shift: str = "") -> Step:
    """`second` is a value, or an immediate that begins with #."""
    if second.startswith("#"):
        return Step(f"{name} {{0}}, {{1}}, {second}", result, (first,))
    return Step(f"{name} {{0}}, {{1}}, {{2}}{', ' + shift if shift else ''}", result,
                (first, second))


def shorten(line: str) -> str:
    """The 16-bit form where there is one. It sets the flags."""
    name, *operands = line.replace(",", "").split()
    low = REGISTERS[:8]
    if name in ("eor", "and", "orr") and len(operands) == 3 and all(r in low for r in operands):
        if operands[0] in operands[1:]:
            return f"{name}s {operands[0]}, {operands[2 if operands[0] == operands[1] else 1]}"
    return line


class Allocator:
    """When registers run out, the value that is needed last goes to the stack (Belady's rule)."""

    def __init__(self, inputs: dict[str, str], seed: int = 0) -> None:
        """`inputs` are in registers. Other seeds choose free registers in other orders."""
        self.register = dict(inputs)
        self.slot: dict[str, int] = {}
        self.frame = 0
        self.seed = seed
        self.uses: dict[str, list[int]] = defaultdict(list)
        self.lines: list[str] = []

    def next_use(self, value: str, time: int) -> int:
        uses = self.uses[value]
        index = bisect_left(uses, time)
        return uses[index] if index < len(uses) else -1

    def take(self, time: int, keep: Sequence[str], liked: Sequence[str]) -> str:
        for value in [value for value in self.register if self.next_use(value, time) < 0]:
            del self.register[value]
        for register in (*liked, *REGISTERS):
            if register not in self.register.values():
                return register
        victim = max((value for value in self.register if value not in keep),
                     key=lambda value: self.next_use(value, time))
        if victim not in self.slot:
            busy = {slot for value, slot in self.slot.items() if self.next_use(value, time) >= 0}
            self.slot[victim] = next(slot for slot in range(0, 1024, 4) if slot not in busy)
            self.frame = max(self.frame, self.slot[victim] + 4)
            self.lines.append(f"str {self.register[victim]}, [sp, #{self.slot[victim]}]")
        return self.register.pop(victim)

    def fetch(self, values: Sequence[str], time: int) -> list[str]:
        for value in values:
            if value not in self.register:
                self.register[value] = self.take(time, values, ())
                self.lines.append(f"ldr {self.register[value]}, [sp, #{self.slot[value]}]")
        return [self.register[value] for value in values]

    def run(self, steps: Sequence[Step], outputs: Sequence[str],
            places: Sequence[str] = ()) -> list[str]:
        """Returns the registers of `outputs`, which are `places` if those are given."""
        for time, sources in enumerate([*(step.sources for step in steps), outputs]):
            for source in sources:
                self.uses[source].append(time)
        wanted = dict(zip(outputs, places))
        pending = set(places)
        for time, step in enumerate(steps):
            registers = self.fetch(step.sources, time)
            target = ""
            if step.result:
                liked = [wanted[step.result]] if step.result in wanted else []
                if self.seed:
                    liked += sorted(REGISTERS, key=lambda r: (
                        r in pending, crc32(f"{self.seed} {time} {r}".encode()) * 40503 % 65521))
                pending.discard(wanted.get(step.result, ""))
                liked += registers
                target = self.register[step.result] = self.take(time + 1, (), liked)
            self.lines.append(shorten(step.text.format(target, *registers)))
        self.fetch(outputs, len(steps))
        for value, place in wanted.items():
            if self.register[value] != place:
                for other in [other for other in outputs if self.register[other] == place]:
                    self.move(other, self.take(len(steps), outputs, [wanted[other]]))
                self.move(value, place)
        return [self.register[value] for value in outputs]

    def move(self, value: str, register: str) -> None:
        self.lines.append(f"mov {register}, {self.register[value]}")
        self.register[value] = register


def assembly(about: str, lines: Sequence[str]) -> str:
    body = "".join(f"{line}\n" if line.endswith(":") else f"    {line}\n" for line in lines)
    return f'/* {about} */\n#include "thumb2.inc"\n#if TARE_THUMB2\n{body}#endif\n'
