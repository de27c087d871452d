"""Checks the library's rules (docs/architecture.md) on its objects and its include graph."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

LAYERS = ["core", "codec", "crypto", "net", "store", "points", "secure", "web", "messaging",
          "management", "transfer", "industrial", "port"]
PROTOCOL_LAYERS = set(LAYERS[LAYERS.index("secure"):LAYERS.index("port")])
FREESTANDING = {"float.h", "limits.h", "stdalign.h", "stdarg.h", "stdbool.h", "stddef.h",
                "stdint.h", "string.h", "immintrin.h", "emmintrin.h", "cpuid.h", "psa/crypto.h"}
OUTSIDE_SYMBOLS = {"memchr", "memcmp", "memcpy", "memmove", "memset", "strlen", "strcmp",
                   "__cpu_model", "__cpu_features2", "_GLOBAL_OFFSET_TABLE_"}
ALLOCATORS = {"malloc", "calloc", "realloc", "free", "aligned_alloc", "posix_memalign", "strdup",
              "getaddrinfo", "opendir", "fdopendir", "fopen", "printf", "snprintf", "fprintf"}
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@dataclass
class Compiled:
    """What the compiler made of one source file."""
    path: Path
    error: str
    defined: set[str]
    undefined: set[str]
    writable: set[str]
    calls: list[tuple[str, str]]
    dynamic_frames: list[str]


def module_of(root: Path, path: Path) -> str:
    """A module is a layer, such as "core", or a protocol in one, such as "web/http"."""
    parts = path.relative_to(root).parts
    if parts[0] == "include":
        group = re.search(r"@ingroup (\S+)", path.read_text())
        return group.group(1) if group else ""
    return "/".join(parts[1:3]) if parts[1] in PROTOCOL_LAYERS and len(parts) > 3 else parts[1]


def rank(module: str) -> int:
    return LAYERS.index(module.split("/")[0])


def find_cycle(edges: dict[str, set[str]]) -> str:
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        return " <- ".join(error.args[1])
    return ""


def check_includes(root: Path, files: list[Path]) -> Iterator[str]:
    modules = {path: module_of(root, path) for path in files}
    unplaced = [path for path in files if modules[path].split("/")[0] not in LAYERS]
    for path in unplaced:
        yield f"{path}: is in no layer; a public header names its own with @ingroup"
    uses: dict[str, set[str]] = {}
    for path in [] if unplaced else files:
        module = modules[path]
        for mark, name in re.findall(r'^\s*#\s*include ([<"])(.+)[>"]', path.read_text(), re.M):
            if mark == "<" and not name.startswith("tare/"):
                if name not in FREESTANDING and not module.startswith("port"):
                    yield f"{path}: rule 1: includes <{name}>"
                continue
            target = (path.parent / name).resolve() if mark == '"' else root / "include" / name
            other = modules.get(target)
            if other is None:
                yield f"{path}: rule 3: includes {name}, which is not part of the library"
            elif other.split("/")[0] in PROTOCOL_LAYERS and other != module and mark == '"':
                yield f"{path}: rule 3: includes {name}, a private header of {other}"
            elif rank(other) > rank(module):
                yield f"{path}: rule 3: includes {name} of the later layer {other}"
            elif other != module:
                uses.setdefault(module, set()).add(other)
    if cycle := find_cycle(uses):
        yield f"rule 3: modules include each other: {cycle}"


def compile_one(root: Path, path: Path, folder: Path) -> Compiled:
    """Unoptimised, so that a recursive tail call is still a call."""
    output = folder / f"{path.stem}.o"
    done = subprocess.run(
        ["gcc", "-std=c11", "-O0", "-fno-pic", "-fno-stack-protector", "-fcallgraph-info=su",
         "-Wvla", "-Walloca", "-Werror", f"-I{root}/include", "-c", str(path), "-o", str(output)],
        capture_output=True, text=True)
    result = Compiled(path, done.stderr, set(), set(), set(), [], [])
    if done.returncode:
        return result
    symbols = subprocess.run(["nm", "-P", str(output)], capture_output=True, text=True).stdout
    for name, kind, *_ in (line.split() for line in symbols.splitlines()):
        if kind == "U":
            result.undefined.add(name)
        elif kind.isupper():
            result.defined.add(name)
        if kind in "bBdDC":
            result.writable.add(name)
    if output.with_suffix(".ci").exists():
        graph = output.with_suffix(".ci").read_text()
        result.calls = re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', graph)
        result.dynamic_frames = re.findall(r'title: "([^"]+)".*bytes \(dynamic\)', graph)
    return result


def check_objects(root: Path, files: list[Path]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as workers:
        objects = list(workers.map(lambda path: compile_one(root, path, Path(folder)),
                                   [path for path in files if path.suffix in (".c", ".S")]))
    defined = {name for item in objects for name in item.defined}
    calls: dict[str, set[str]] = {}
    for item in objects:
        if item.error:
            yield f"{item.path}: rule 4: does not compile by itself:\n{item.error}"
        outside = item.undefined - defined - OUTSIDE_SYMBOLS
        if module_of(root, item.path) == "port":
            outside &= ALLOCATORS
        yield from (f"{item.path}: rule 1: uses {name}" for name in sorted(outside))
        yield from (f"{item.path}: rule 1: {name} has a frame of no fixed size"
                    for name in item.dynamic_frames)
        yield from (f"{item.path}: rule 2: {name} is writable" for name in sorted(item.writable))
        yield from (f"{item.path}: exports {name} without the prefix tare_"
                    for name in sorted(item.defined) if not name.startswith("tare_"))
        for caller, callee in item.calls:
            calls.setdefault(caller, set()).add(callee)
    if cycle := find_cycle(calls):
        yield f"rule 1: recursion: {cycle}"


def check_names(files: list[Path]) -> Iterator[str]:
    names = Counter(path.stem + (".h" if path.suffix == ".h" else ".o") for path in files)
    yield from (f"rule 4: {count} files make {name}" for name, count in names.items() if count > 1)
    for path in files:
        for macro in re.findall(r"^\s*#\s*(?:el)?if.*\b(TARE_(?:ENABLE|USE|WITH|NO)_\w+)",
                                path.read_text(), re.M):
            yield f"{path}: rule 4: {macro} is an enable macro"


def check_headers(root: Path) -> Iterator[str]:
    headers = [str(path) for path in sorted(root.glob("include/tare/*.h"))]
    for command in (["gcc", "-std=c11", "-xc"], ["g++", "-std=c++11", "-xc++"]) if headers else ():
        done = subprocess.run([*command, *WARNINGS, "-fsyntax-only", f"-I{root}/include", *headers],
                              capture_output=True, text=True)
        if done.returncode:
            yield f"a public header does not compile alone with {command[0]}:\n{done.stderr}"


def check_program(root: Path) -> Iterator[str]:
    for folder in ("app", "examples", "bench/cases"):
        for path in sorted((root / folder).rglob("*.[ch]")):
            if re.search(r'#\s*include "[./]*src/', path.read_text()):
                yield f"{path}: uses a private header of the library"


def check(root: Path) -> list[str]:
    files = sorted(path for folder in ("include", "src") for path in (root / folder).rglob("*")
                   if path.suffix in (".c", ".h", ".S", ".inc"))
    return [*check_names(files), *check_includes(root, files), *check_objects(root, files),
            *check_headers(root), *check_program(root)]


if __name__ == "__main__":
    problems = check(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent).resolve())
    print("\n".join(problems) or "The library's rules hold.")
    sys.exit(1 if problems else 0)
