"""Prints how many of the library's lines have run in a build made with --coverage."""

import collections
import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FLOOR = 90


def lines_of(build: Path) -> dict[tuple[Path, int], bool]:
    """An object that never ran has notes but no counts, and its lines count as missed."""
    ran: dict[tuple[Path, int], bool] = collections.defaultdict(bool)
    notes = sorted((build / "CMakeFiles" / "tare.dir").rglob("*.gcno"))
    reports = subprocess.run(["gcov", "--json-format", "--stdout", *notes], capture_output=True,
                             text=True, check=True).stdout
    for report in map(json.loads, reports.splitlines()):
        for file in report["files"]:
            path = Path(report["current_working_directory"], file["file"]).resolve()
            if path.is_relative_to(ROOT):
                for line in file["lines"]:
                    ran[path.relative_to(ROOT), line["line_number"]] |= line["count"] > 0
    return ran


def main(build: str) -> int:
    folders: dict[str, list[bool]] = collections.defaultdict(list)
    lines = lines_of(Path(build))
    for (path, _), ran in lines.items():
        folders[str(path.parent)].append(ran)
    for name, marks in [*sorted(folders.items()), ("all", list(lines.values()))]:
        print(f"{name:32} {sum(marks):6,} of {len(marks):6,} {sum(marks) / len(marks):6.1%}")
    return 0 if 100 * sum(lines.values()) >= FLOOR * len(lines) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
