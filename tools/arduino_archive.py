"""Writes the library as a ZIP file for the Arduino IDE, which wants all its files under src/."""

import json
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def contents() -> dict[str, str]:
    about = json.loads((ROOT / "library.json").read_text())
    properties = {"name": about["name"], "version": about["version"], "author": "The Tare authors",
                  "maintainer": "The Tare authors", "sentence": about["description"] + ".",
                  "paragraph": "Its cryptography is unaudited.", "category": "Communication",
                  "url": about.get("homepage", ""), "architectures": "esp32", "includes": "Tare.h"}
    files = {"LICENSE": (ROOT / "LICENSE").read_text(),
             "library.properties": "".join(f"{key}={text}\n" for key, text in properties.items()),
             # The IDE finds a library only by a header that lies straight in src/.
             "src/Tare.h": "".join(f"#include <tare/{path.name}>\n"
                                   for path in sorted(ROOT.glob("include/tare/*.h")))}
    for source, target in (("include", "src"), ("src", "src"), ("packaging/arduino", "examples")):
        files |= {f"{target}/{path.relative_to(ROOT / source)}": path.read_text()
                  for path in (ROOT / source).rglob("*") if path.is_file()}
    return files


def main(path: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in sorted(contents().items()):
            entry = zipfile.ZipInfo(f"Tare/{name}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    print(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
