"""Builds programs for the emulated boards and runs them. tools/count.py counts bench/cases.

Any other program needs only `int main(void)` and the calls of firmware/board.h:

    sys.path.insert(0, "tools")
    from boards import Build

    build = Build("cortex-m4", "-O2")                # or "rv32", "xtensa"
    peer = build.compile(peer_sources, ["-w", f"-I{folder}"])   # -w turns our warnings off
    ours = build.compile([Path("tests/crypto/on_target.c")])
    text = build.run(build.link("kernels", ours + peer))        # what it printed

`link` adds the start-up code, the library and picolibc. `run` raises Failure unless main returns
0. Between board_count_start() and board_count_stop(), counts are exact instructions. To measure a
peer as Tare is measured, write its cases with bench/bench.h and call `count.count(build, files,
flags=..., objects=...)`. Objects are kept under build/target/ and remade when an input changes.
"""

import hashlib
import os
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from sources import BUILD, ROOT

FIRMWARE = ROOT / "firmware"
JOBS = int(os.environ.get("JOBS") or os.cpu_count() or 1)
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wvla", "-Wconversion", "-Wundef",
            "-Wstrict-prototypes", "-Wmissing-prototypes", "-Werror"]


class Failure(Exception):
    """A build or a run went wrong. The text is for the user."""


@dataclass(frozen=True)
class Board:
    prefix: str
    flags: list[str]
    emulator: list[str]
    shift: int  # An emulated instruction takes 2**shift ns, which the board's counter relies on.
    startup: list[str]
    specs: str = "picolibc.specs"


BOARDS = {
    "cortex-m4": Board(
        "arm-none-eabi-", ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
        ["qemu-system-arm", "-M", "mps2-an386"], 7, ["board.c"]),
    "rv32": Board(
        "riscv64-unknown-elf-", ["-march=rv32imc", "-misa-spec=2.2", "-mabi=ilp32"],
        ["qemu-system-riscv32", "-M", "virt", "-bios", "none", "-m", "16M",
         "-global", "virtio-mmio.force-legacy=false"], 0, ["board.c"]),
    "xtensa": Board(
        "xtensa-lx106-elf-", ["-mlongcalls", "-mtext-section-literals"],
        ["qemu-system-xtensa", "-M", "sim", "-cpu", "lx106"], 7, ["board.c", "arithmetic.c"],
        "/usr/lib/xtensa-lx106-elf/picolibc.specs"),
}


def execute(command: Sequence[str | Path], seconds: float | None = None) -> str:
    """What the command printed."""
    try:
        done = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, errors="replace", timeout=seconds)
    except FileNotFoundError as error:
        raise Failure(f"{command[0]} is missing; tools/need.sh firmware installs it") from error
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{command[0]} did not end in {seconds} s; it printed "
                      f"{(error.stdout or b'')[-500:]!r}") from error
    if done.returncode:
        raise Failure(f"{done.stdout}{done.stderr}".strip() or f"{command[0]} failed")
    return done.stdout


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def is_fresh(output: Path, inputs: Iterable[Path]) -> bool:
    try:
        made = output.stat().st_mtime_ns
        return all(path.stat().st_mtime_ns <= made for path in inputs)
    except FileNotFoundError:
        return False


def write_if_changed(path: Path, text: str) -> Path:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


class Compiler:
    """Compiles into one folder, and only what is out of date."""

    def __init__(self, command: list[str], folder: Path) -> None:
        self.compiler = command
        self.folder = folder
        self.program_flags: list[str] = []  # For sources outside the library.
        folder.mkdir(parents=True, exist_ok=True)

    def compile_one(self, source: Path, flags: Sequence[str]) -> Path:
        source = ROOT / source
        name = source.relative_to(ROOT) if source.is_relative_to(ROOT) else source
        command = [*self.compiler, "-ffunction-sections", "-fdata-sections", "-Iinclude",
                   *([] if "-w" in flags else ["-std=c11", *WARNINGS]), *flags]
        if not source.is_relative_to(ROOT / "src"):
            command += self.program_flags
        output = self.folder / f"{source.stem}-{digest(command, name)}.o"
        record = output.with_suffix(".d")
        words = record.read_text().split()[1:] if record.exists() else []
        if not words or not is_fresh(output, (ROOT / word for word in words if word != "\\")):
            execute([*command, "-fcallgraph-info=su", "-MD", "-MT", "object", "-c", name,
                     "-o", output])
        return output

    def compile(self, sources: Iterable[Path], flags: Sequence[str] = ()) -> list[Path]:
        """Paths count from the project's root. Beside each object is its call graph, as .ci."""
        with ThreadPoolExecutor(JOBS) as workers:
            return list(workers.map(lambda source: self.compile_one(source, flags), sources))


class Build(Compiler):
    """One board at one optimisation level. With `hardware`, programs count cycles and never call
    an emulator's host."""

    def __init__(self, board: str, level: str = "-O2", hardware: bool = False) -> None:
        self.name = board
        self.board = BOARDS[board]
        self.hardware = hardware
        # The default picolibc copies byte by byte, which suits only a build for size.
        libc = [] if level == "-Os" else ["--picolibc-buildtype=release"]
        super().__init__([self.tool("gcc"), *self.board.flags, level, f"--specs={self.board.specs}",
                          *libc], BUILD / "target" / f"{board}{level}")
        self.program_flags = ["-Ifirmware", "-Ibench", f"-DBOARD_HARDWARE={int(hardware)}"]
        self.library_objects: list[Path] = []

    def tool(self, name: str) -> str:
        return self.board.prefix + name

    def library(self) -> Path:
        first = not self.library_objects
        if first:
            self.library_objects = self.compile(sorted((ROOT / "src").rglob("*.[cS]")))
        archive = self.folder / "libtare.a"
        members = write_if_changed(self.folder / "members.txt", repr(self.library_objects))
        if first and not is_fresh(archive, [members, *self.library_objects]):
            archive.unlink(missing_ok=True)
            execute([self.tool("ar"), "rcs", archive, *self.library_objects])
        return archive

    def startup(self) -> list[Path]:
        folder = FIRMWARE / "boards" / self.name
        return self.compile([FIRMWARE / "runtime.c", *(folder / n for n in self.board.startup)])

    def link(self, name: str, objects: Sequence[Path], stack: int = 65536,
             flags: Sequence[str] = (), bare: bool = False) -> Path:
        """The program, with its link map beside it. A `bare` one has no start-up code."""
        output = self.folder / f"{name}.elf"
        scripts = [FIRMWARE / "boards" / self.name / "memory.ld", FIRMWARE / "sections.ld"]
        inputs = [*([] if bare else self.startup()), *objects, self.library()]
        command = [*self.compiler, "-nostartfiles", f"-Wl,--defsym=board_stack_size={stack}",
                   *(f"-T{path}" for path in scripts), "-Wl,--gc-sections,--no-warn-rwx-segments",
                   f"-Wl,-Map={output.with_suffix('.map')}", *map(str, inputs), *flags]
        record = write_if_changed(output.with_suffix(".command"), " ".join(command))
        if not is_fresh(output, [record, *scripts, *inputs]):
            execute([*command, "-o", output])
        return output

    def emulator(self, program: Path) -> list[str]:
        """The command that boots `program`, with its console on standard output."""
        return [*self.board.emulator, "-display", "none", "-monitor", "none", "-serial", "stdio",
                "-semihosting-config", "enable=on,target=native", "-kernel", str(program)]

    def run(self, program: Path, seconds: float = 120) -> str:
        return execute([*self.emulator(program), "-nic", "none",
                        "-icount", f"shift={self.board.shift},sleep=off"], seconds)
