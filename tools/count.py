#!/usr/bin/python3
"""Counts the instructions of bench/cases on an emulated core. Counts are exact and repeat.

    tools/count.py cortex-m4                          every case, at -O2
    tools/count.py rv32 sha256 --cases hash -Os       names with sha256, from bench_hash.c alone
    tools/count.py cortex-m4 kv_get$ --profile        where one case's instructions go
    tools/count.py cortex-m4 --hardware --iterations 100   an image that reports a board's cycles

From Python, `count(Build("rv32"), files, "sha256")` gives {name: {"instructions": N, ...}};
tools/boards.py shows how to build other programs. The stack column is found by painting.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, groupby
from pathlib import Path

from boards import BOARDS, Build, Failure, digest, execute, write_if_changed
from sources import ROOT

CASES = ROOT / "bench" / "cases"
Counts = dict[str, dict[str, int]]


def program(build: Build, files: Sequence[Path], only: str = "", size: int = 0,
            iterations: int = 1, flags: Sequence[str] = (), objects: Sequence[Path] = ()) -> Path:
    """Each of `files` is a bench_NAME.c, compiled with `flags`; `objects` are linked as well."""
    name = f"bench-{digest(files, only, size, iterations, build.hardware)}"
    groups = write_if_changed(build.folder / f"groups-{digest(files)}.c", "".join([
        '#include "bench.h"\n', *(f"extern const bench_group {path.stem};\n" for path in files),
        "const bench_group *const bench_groups[] = {", *(f"&{path.stem}, " for path in files),
        "NULL};\n"]))
    settings = [f"-DBENCH_FILTER={json.dumps(only)}", f"-DBENCH_SIZE={size}",
                f"-DBENCH_ITERATIONS={iterations}"]
    return build.link(name, [*build.compile([Path("firmware/bench_main.c")], settings),
                             *build.compile([groups]), *build.compile(files, flags), *objects])


def read_report(text: str) -> Counts:
    rows = [line.split() for line in text.splitlines()]
    return {name: dict(zip(fields[::2], map(int, fields[1::2]))) for name, *fields in rows
            if fields}


def count(build: Build, files: Sequence[Path], only: str = "", size: int = 0, iterations: int = 1,
          flags: Sequence[str] = (), objects: Sequence[Path] = ()) -> Counts:
    return read_report(build.run(program(build, files, only, size, iterations, flags, objects)))


def profile(build: Build, image: Path) -> Counter[str]:
    """The instructions in each function, for the first case. The harness is counted first."""
    trace = image.with_suffix(".trace")
    execute([*build.emulator(image), "-nic", "none", "-icount", f"shift={build.board.shift}",
             "-singlestep", "-d", "exec,nochain", "-D", trace], 600)
    with trace.open() as lines:
        names = (line.split()[-1] for line in lines if line.startswith("Trace"))
        runs = ((name, len(list(same))) for name, same in groupby(names))
        for mark in "nothing", "board_count_stop":
            next(run for run in runs if run[0] == mark)
        found: Counter[str] = Counter()
        for name, length in dropwhile(lambda run: run[0] != "board_count_start", runs):
            if name == "board_count_stop":
                break
            found[name] += length * (name not in ("board_count_start", "count_calls"))
    trace.unlink()
    return +found


def print_table(counts: Counts) -> None:
    columns = ["instructions", "bytes", "stack", "steps", "longest_step"]
    print(f"{'name':36}" + "".join(f"{column:>14}" for column in columns))
    for name, row in counts.items():
        print(f"{name:36}" + "".join(f"{row[key]:14,}" for key in columns if key in row))


def case_file(name: str) -> Path:
    for path in (Path(name), CASES / f"bench_{name}.c", CASES / f"{name}.c", CASES / name):
        if path.is_file():
            return path.resolve()
    known = ", ".join(path.stem[6:] for path in sorted(CASES.glob("bench_*.c")))
    raise Failure(f"there is no case file {name}; there are: {known}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("board", choices=BOARDS)
    parser.add_argument("filter", nargs="?", default="",
                        help="only names that have this text; end it with $ for one exact name")
    parser.add_argument("--cases", nargs="+", metavar="FILE", help="only these case files")
    parser.add_argument("-O", dest="level", default="2", choices=list("0123sg"))
    parser.add_argument("--size", type=int, default=0, help="bytes for the bulk operations")
    parser.add_argument("--iterations", type=int, default=1)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--profile", action="store_true", help="the first case, by function")
    parser.add_argument("--hardware", action="store_true", help="only build, for a real board")
    options = parser.parse_intermixed_args()
    if options.size < 0 or not 0 < options.iterations < 2**32:
        parser.error("--size and --iterations must be positive")
    files = [*map(case_file, options.cases)] if options.cases else sorted(CASES.glob("bench_*.c"))
    build = Build(options.board, f"-O{options.level}", options.hardware)
    image = program(build, files, options.filter, options.size, options.iterations)
    if options.hardware:
        print(image)
    elif not (counts := read_report(build.run(image))):
        raise Failure(f'no case has "{options.filter}" in its name')
    elif options.profile:
        for name, instructions in profile(build, image).most_common():
            print(f"{name:36}{instructions:14,}")
    elif options.json:
        print(json.dumps(counts, indent=1))
    else:
        print_table(counts)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
