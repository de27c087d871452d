#!/usr/bin/python3
"""Fetches a Debian source package into build/sources/ and prints its folder.

    tools/sources.py lwip              from trixie
    tools/sources.py bearssl bookworm

From Python, `sources.fetch("lwip")` returns the folder. The system's APT state is not touched. A
variable such as TARE_SOURCE_LWIP names a copy of your own instead.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TARE_BUILD", ROOT / "build")).resolve()
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Unavailable(Exception):
    """The package cannot be had on this machine."""


def mirror() -> str:
    """The archive that this machine installs Debian's packages from."""
    listed = subprocess.run(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"],
        capture_output=True, text=True).stdout.split()
    for address in listed:
        if address.endswith("/debian/"):
            return address
    raise Unavailable("APT knows no Debian archive")


def apt(state: Path, folder: Path, *arguments: str) -> None:
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "empty",
              "State::Lists": "lists", "Cache": "cache"}
    options = [f"-oDir::{key}={state / name}" for key, name in places.items()]
    done = subprocess.run(["apt-get", "-qq", "-oAcquire::Retries=3", *options, *arguments],
                          cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"apt-get {' '.join(arguments)}: {done.stderr.strip()}")


def download(package: str, suite: str, destination: Path) -> None:
    if not (shutil.which("apt-get") and shutil.which("dpkg-source")):
        raise Unavailable("apt-get and dpkg-source are needed")
    print(f"Fetching the source of {package} from Debian {suite}", file=sys.stderr)
    state = destination.parent / f"apt-{suite}"
    work = state / "work"
    shutil.rmtree(work, ignore_errors=True)
    for name in ("empty", "lists/partial", "cache", "work"):
        (state / name).mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(f"deb-src [signed-by={KEYRING}] {mirror()} {suite} main\n")
    apt(state, work, "--error-on=any", "update")
    apt(state, work, "source", "--only-source", package)
    next(path for path in work.iterdir() if path.is_dir()).rename(destination)
    shutil.rmtree(work)


def fetch(package: str, suite: str = "trixie") -> Path:
    variable = "TARE_SOURCE_" + re.sub(r"\W", "_", package).upper()
    if own := os.environ.get(variable):
        if not Path(own).is_dir():
            raise Unavailable(f"{variable} names {own}, which is not a folder")
        return Path(own).resolve()
    folder = BUILD / "sources" / f"{package}-{suite}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            try:
                download(package, suite, folder)
            except Unavailable as error:
                raise Unavailable(f"no source of {package}: {error}. Set {variable} to a copy "
                                  "of your own") from error
    return folder


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    try:
        print(fetch(*sys.argv[1:]))
    except Unavailable as reason:
        sys.exit(str(reason))
