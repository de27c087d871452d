"""Runs each libFuzzer target for a bounded time, starting from the project's own seeds."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "tests" / "fuzz"


def fuzz(build: Path, name: str, seconds: int) -> bool:
    corpus = build / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = SOURCES / "seeds" / name
    done = subprocess.run(
        [str(build / "targets" / f"fuzz_{name}"), f"-max_total_time={seconds}", "-timeout=10",
         f"-artifact_prefix={build}/{name}-", str(corpus), *([str(seeds)] * seeds.is_dir())],
        capture_output=True, text=True, errors="replace")
    lines = done.stderr.splitlines()
    print(f"{name}: " + "\n".join(lines[-60:] if done.returncode else lines[-1:]), flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the fuzzing build")
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument("--only", default="", help="run only targets whose name has this text")
    options = parser.parse_args()
    names = [path.stem.removeprefix("fuzz_") for path in sorted(SOURCES.glob("fuzz_*.c"))]
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        results = list(workers.map(lambda name: fuzz(options.build, name, options.seconds),
                                   [name for name in names if options.only in name]))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
