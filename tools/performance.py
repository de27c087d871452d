"""Brings the tables of docs/performance.md up to the cost sheet, and draws its chart.

A table counts if its last columns are Tare, Target and Share. One whose first heading is a core
takes Tare's figures from the sheet: a row starts with a name, then "flash", "RAM" or "stack" if it
is not about instructions, or "/ N" for one item of N. The other tables are typed in.
"""

import re
from pathlib import Path

from boards import write_if_changed
from cost_sheet import TARGETS, Values, chart

CORES = {label: target for target, label in TARGETS.items()}


def number(cell: str) -> float:
    return float(re.findall(r"\d[\d,.]*", cell)[0].replace(",", ""))


def figure(values: Values, core: str, label: str) -> int:
    name, metric, items = re.findall(r"`(\w+)`(?: (flash|RAM|stack))?(?: / (\d+))?", label)[0]
    return round(values[CORES[core], name, metric.lower() or "instructions"] / int(items or 1))


def refreshed(page: str, values: Values) -> tuple[str, str]:
    """The page and the chart."""
    lines, bars = [], []
    heading: list[str] = []
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if not cells or cells[-1] == "Share":
            heading = cells
        elif heading and not cells[0].startswith("--"):
            if heading[0] in CORES:
                cells[-3] = f"{figure(values, heading[0], cells[0]):,}"
            share = number(cells[-3]) / number(cells[-2])
            share = 1 / share if cells[-2].startswith("≥") else share
            percent = max(round(100 * share), 101 * (share > 1))
            cells[-1] = f"**{percent}%**" if share > 1 else f"{percent}%"
            line = f"| {' | '.join(cells)} |".replace("|  |", "| |")
            bars.append((f"{cells[0].replace('`', '')}, {heading[0]}", percent, share > 1))
        lines.append(line + "\n")
    return "".join(lines), chart("Cost in percent of the target; the dark ones miss it",
                                 sorted(bars, key=lambda bar: -bar[1]), 330)


def write(values: Values, folder: Path) -> None:
    page, drawing = refreshed((folder / "performance.md").read_text(), values)
    write_if_changed(folder / "performance.md", page)
    write_if_changed(folder / "performance.svg", drawing)
