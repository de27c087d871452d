"""Runs each libFuzzer target for a bounded time, starting from the project's own seeds."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "tests" / "fuzz"


def run(command: list[str]) -> tuple[bool, list[str], float]:
    """Whether it passed, what it said, and the processor time that it got."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as process:
        assert process.stderr
        lines = process.stderr.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    return status == 0, lines, usage.ru_utime + usage.ru_stime


def fuzz(build: Path, name: str, seconds: int) -> bool:
    """On a busy machine it runs again until the target has had its seconds."""
    corpus = build / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = SOURCES / "seeds" / name
    spent, inputs = 0.0, 0
    while spent < seconds:
        passed, lines, more = run(
            [str(build / "targets" / f"fuzz_{name}"), "-timeout=60",
             f"-max_total_time={int(seconds - spent) + 1}", f"-artifact_prefix={build}/{name}-",
             str(corpus), *([str(seeds)] * seeds.is_dir())])
        if not passed:
            print(f"{name}: " + "\n".join(lines[-60:]), flush=True)
            return False
        spent, inputs = spent + more, inputs + int(lines[-1].split()[1])
    print(f"{name}: {inputs:,} inputs in {spent:.0f} s", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the fuzzing build")
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    parser.add_argument("--only", default="", help="run only targets whose name has this text")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at once")
    options = parser.parse_args()
    names = [path.stem.removeprefix("fuzz_") for path in sorted(SOURCES.glob("fuzz_*.c"))]
    with ThreadPoolExecutor(options.jobs) as workers:
        results = list(workers.map(lambda name: fuzz(options.build, name, options.seconds),
                                   [name for name in names if options.only in name]))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
