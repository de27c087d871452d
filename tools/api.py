"""Compares the API with the one that is promised in tests/released/api.txt.

That file has a line for each function, constant, type, public field, macro, command and option. A
line may never change or go. `--add` records new ones."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROMISED = ROOT / "tests" / "released" / "api.txt"
# Macros whose values a release may change.
FIGURES = re.compile(r"SIZE|LIMIT|EXTRA|DEPTH|ATTEMPTS|OVERHEAD|VERSION|HEADERS|COOKIES")
Node = dict[str, Any]


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def type_of(node: Node) -> str:
    return re.sub(r"(\w+::)?\((unnamed|anonymous)[^)]*\)", "{}", node["type"]["qualType"])


def fields(name: str, record: Node) -> Iterator[str]:
    """Their order counts, since an initialiser may rely on it."""
    public, index, nested = True, 0, None
    for node in record.get("inner", []):
        if node["kind"] == "StaticAssertDecl":
            public = "public" in json.dumps(node)
        elif node["kind"] == "RecordDecl" and "inner" in node:
            nested = node
        elif node["kind"] == "FieldDecl" and public:
            yield f"field {name}.{node['name']}: {index} {type_of(node)}"
            yield from fields(f"{name}.{node['name']}", nested or {})
            index, nested = index + 1, None
        else:
            nested = None


def constants(enumeration: Node) -> Iterator[str]:
    value = -1
    for node in enumeration["inner"]:
        given = re.search(r'"ConstantExpr".*?"value": "(-?\d+)"', json.dumps(node))
        if node["kind"] == "EnumConstantDecl":
            value = int(given[1]) if given else value + 1
            yield f"constant {node['name']}: {value}"


def declarations(tree: Node) -> Iterator[str]:
    kinds = {"FunctionDecl": "function", "VarDecl": "object", "TypedefDecl": "type"}
    for node in tree["inner"]:
        if node["kind"] == "EnumDecl":
            yield from constants(node)
        elif node.get("name", "").startswith("tare_"):
            if node["kind"] in kinds:
                yield f"{kinds[node['kind']]} {node['name']}: {type_of(node)}"
            else:
                yield from fields(node["name"], node)


def library(include: Path) -> Iterator[str]:
    """Clang reads a copy of the headers in which the marks of private fields are declarations."""
    headers = sorted(include.glob("tare/*.h"))
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "tare").mkdir()
        for path in headers:
            yield f"header tare/{path.name}"
            (Path(folder) / "tare" / path.name).write_text(re.sub(
                r"/\*\* @(private|public)section \*/", r'_Static_assert(1, "\1");',
                path.read_text()))
        source = Path(folder) / "all.c"
        source.write_text("".join(f"#include <tare/{path.name}>\n" for path in headers))
        clang = ["clang", "-std=c11", f"-I{folder}", str(source)]
        yield from declarations(json.loads(
            output(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json")))
        macros = output(*clang, "-dM", "-E")
    for name, parameters, value in re.findall(r"^#define (TARE_\w+)(\(.*?\))? (.+)", macros, re.M):
        if parameters:
            yield f"macro {name}: {parameters.replace(',', ', ')}"
        else:
            yield f"macro {name}" + ("" if FIGURES.search(name) else f": {value}")


def commands(path: Path) -> list[str]:
    return re.findall(r"^  (\w+) +[A-Z]", output(path, "--help"), re.M)


def program(path: Path) -> Iterator[str]:
    for command in commands(path):
        yield f"command {command}"
        if command != "check":
            for option in re.findall(r"--[a-z][\w.-]*\w", output(path, command, "--help")):
                yield f"option {command} {option}"


def differences(promised: set[str], present: set[str]) -> tuple[list[str], list[str]]:
    """The promises that are broken, and what is not promised yet."""
    return sorted(promised - present), sorted(present - promised)


def main(*options: str) -> int:
    build = Path(os.environ.get("TARE_BUILD", ROOT / "build"))
    present = {*library(ROOT / "include"), *program(build / "tare")}
    broken, new = differences(set(PROMISED.read_text().splitlines()), present)
    for line in broken:
        print(f"changed or gone: {line}")
    if "--add" in options and not broken:
        PROMISED.write_text("".join(f"{line}\n" for line in sorted(present)))
        return 0
    for line in new:
        print(f"new, for `make api` to record: {line}")
    return 1 if broken or new else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
