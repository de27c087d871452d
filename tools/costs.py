#!/usr/bin/python3
"""Measures every feature, image and operation; writes build/costs.json and docs/costs.md.

With --check it leaves the sheet alone, and fails if a figure is missing from it or has grown by
more than 2%. Rows need no list:

    a public header                 is a feature: flash and proved stack of all its calls
    firmware/images/NAME.c          is an image
    a case in bench/cases/          is an operation
    bench/costs/NAME.toml           adds RAM figures, and features made of chosen calls:

        headers = ["tare/http.h"]
        [ram]
        http_idle_connection = { bytes = "A C constant expression", about = "What it holds" }
        [features]
        sha256 = { calls = ["tare_sha256_*"], about = "SHA-256 alone" }
"""

import hashlib
import json
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

import cost_sheet
import count
import linked
import performance
from boards import BOARDS, JOBS, Build, Failure, execute, write_if_changed
from cost_sheet import Costs
from images import IMAGES, NETWORK_CARDS, build_image
from sources import BUILD, ROOT, Unavailable
from stack_proof import DECLARATIONS, Proof, bound

DECLARED = [tomllib.loads(path.read_text()) for path in sorted(ROOT.glob("bench/costs/*.toml"))]
METHOD = [*DECLARATIONS, *(ROOT / "tools" / f"{name}.py"
                           for name in ("costs", "count", "linked", "stack_proof"))]


def remembered(program: Path, measure: Callable[[], count.Counts]) -> count.Counts:
    """A program that has not changed is not measured again."""
    key = hashlib.sha256(b"".join(path.read_bytes() for path in [program, *METHOD])).hexdigest()
    record = program.with_suffix(".json")
    known: dict[str, count.Counts] = json.loads(record.read_text()) if record.exists() else {}
    if key not in known:
        known = {key: measure()}
        record.write_text(json.dumps(known))
    return known[key]


def features(exported: set[str]) -> dict[str, tuple[str, list[str]]]:
    """Each feature's description and symbols. The ports are counted in the images."""
    found = {}
    for path in sorted(ROOT.glob("include/tare/*.h")):
        text = path.read_text()
        code = re.sub(r"/\*.*?\*/|{[^{}]*}", "", text, flags=re.S)
        about = re.search(r"@file\s(.*?)(?:[.:]\s|@)", text, re.S)
        calls = sorted(exported.intersection(re.findall(r"\w+", code)))
        if calls and about and "@ingroup port" not in text:
            found[path.name] = " ".join(about[1].replace("\n *", " ").split()).lstrip("* "), calls
    for declared in DECLARED:
        for name, feature in declared.get("features", {}).items():
            if name in found:
                raise Failure(f"the feature {name} is declared twice")
            found[name] = feature["about"], []
            for pattern in feature["calls"]:
                if not (calls := sorted(s for s in exported if fnmatchcase(s, pattern))):
                    raise Failure(f"the feature {name} names {pattern}, which the library lacks")
                found[name][1].extend(calls)
    return found


def measure_feature(build: Build, name: str, calls: list[str]) -> dict[str, int]:
    path = build.link(f"feature_{name}", [], 0, ["-Wl,--emit-relocs", f"-Wl,-e,{calls[0]}",
                                                 *(f"-Wl,-u,{call}" for call in calls)], bare=True)

    def measure() -> count.Counts:
        program = linked.Program(build, path)
        roots = [function for function in program.functions
                 if function.address_taken or set(function.names) & set(calls)]
        chain = Proof(program).deepest(roots, whole=False)
        if (sizes := linked.sizes(build, path))["ram"]:
            raise Failure(f"{name} has {sizes['ram']} bytes of static RAM")
        return {name: {"flash": sizes["flash"], "stack": bound(chain)}}

    return remembered(path, measure)[name]


def measure_features(build: Build, costs: Costs) -> None:
    listed = execute([build.tool("nm"), "-gP", "--defined-only", build.library()])
    problems: dict[str, None] = {}
    for name, (about, calls) in features(set(re.findall(r"^(tare_\w+) ", listed, re.M))).items():
        try:
            costs.add("Features", name, about, build.name, measure_feature(build, name, calls))
        except Failure as failure:
            problems |= dict.fromkeys(str(failure).splitlines())
    if problems:
        raise Failure("\n".join(problems))


def measure_ram(build: Build, costs: Costs) -> None:
    for declared in DECLARED:
        for name, figure in declared.get("ram", {}).items():
            source = write_if_changed(build.folder / f"ram_{name}.c", "".join([
                *(f"#include <{header}>\n" for header in declared["headers"]),
                f"char figure[{figure['bytes']}];\n"]))
            size = linked.symbols(build, build.compile([source])[0])["figure"][1]
            costs.add("Memory", name, figure["about"], build.name, {"ram": size})


def part_of(source: str) -> str:
    if source.startswith("src/"):
        return "Tare: " + source.split("/")[1]
    if source.startswith("firmware/"):
        return "application" if source.startswith("firmware/images/") else "board and driver"
    return "lwIP" if source else "C library"


def measure_images(build: Build, costs: Costs) -> None:
    for name, source in IMAGES.items():
        image = build_image(build, name)
        about = re.split(r"[.:]\s", " ".join(source.read_text().replace("\n *", " ").split()))[0]
        costs.add("Images", f"image_{name}", about[3:], build.name,
                  {**linked.sizes(build, image.path), "stack": bound(image.chain)})
        if build.name == "cortex-m4":
            parts = costs.parts[f"image_{name}"] = Counter()
            for section in linked.sections(build, image.path):
                if section.kind != "bss":
                    parts[part_of(linked.source_of(section.origin))] += section.size


def measure_cases(build: Build, file: Path) -> count.Counts:
    program = count.program(build, [file])
    return remembered(program, lambda: count.read_report(build.run(program)))


def measure_operations(build: Build, costs: Costs) -> None:
    handshake_steps = []
    for file in sorted(count.CASES.glob("bench_*.c")):
        for name, row in measure_cases(build, file).items():
            about = f"{row['bytes']:,}" if row["bytes"] else ""
            costs.add("Operations", name, about, build.name, {"instructions": row["instructions"]})
            if "longest_step" in row:
                costs.add("Steps", f"{name}_longest_step", "", build.name,
                          {"instructions": row["longest_step"]})
                handshake_steps += [row["longest_step"]] * name.startswith(("tls_", "ssh_"))
    costs.add("Steps", "longest_loop_step", "", build.name, {"instructions": max(handshake_steps)})


def measure_board(board: str) -> tuple[Costs, list[str]]:
    """Goes on after a failure, so that one run names most of what is wrong."""
    costs, problems = Costs(), []
    small = Build(board, "-Os")
    work = [(measure_images, small), (measure_ram, small), (measure_features, small)]
    for measure, build in [*work * (board in NETWORK_CARDS), (measure_operations, Build(board))]:
        try:
            measure(build, costs)
        except Failure as failure:
            problems.append(f"{board}: {failure}")
    return costs, problems


def measure_all() -> Costs:
    costs, problems = Costs(), []
    with ThreadPoolExecutor(JOBS) as workers:
        for part, failures in workers.map(measure_board, BOARDS):
            costs.merge(part)
            problems += failures
    if problems:
        raise Failure("\n".join(problems))
    (BUILD / "costs.json").write_text(json.dumps(
        [{"target": target, "name": name, "metric": metric, "value": value}
         for (target, name, metric), value in costs.values.items()], indent=1) + "\n")
    return costs


def main(arguments: list[str]) -> None:
    if arguments not in ([], ["--check"]):
        raise Failure(__doc__)
    costs = measure_all()
    if not arguments:
        cost_sheet.write(costs, ROOT / "docs")
        performance.write(costs.values, ROOT / "docs")
        print(f"Wrote {len(costs.values)} figures to docs/costs.md and {BUILD.name}/costs.json")
    elif problems := cost_sheet.outgrown(costs, (ROOT / "docs" / "costs.md").read_text()):
        raise Failure("\n".join([*problems, "If that is intended, run make costs and commit it."]))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (Failure, Unavailable) as error:
        sys.exit(str(error))
