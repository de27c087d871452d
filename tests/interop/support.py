"""Paths, and the rule for a peer that cannot be had."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TARE_BUILD", ROOT / "build"))
VECTORS = ROOT.parent / "shared" / "vectors"
SOAK = "TARE_SOAK" in os.environ


def missing(what):
    """A named skip for users, and a failure in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def need(name):
    """The path of a peer's program."""
    return shutil.which(name) or missing(name)


@contextlib.contextmanager
def installing():
    """Tests run in two processes, and one at a time may install a peer."""
    (BUILD / "peers").mkdir(parents=True, exist_ok=True)
    with open(BUILD / "peers" / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@installing()
def conda_program(package, name):
    """A peer that Debian lacks, from conda-forge, installed under the build folder."""
    folder = BUILD / "peers" / package.replace("=", "-")
    if not (folder / "bin" / name).exists():
        print(f"Installing {package} into {folder}")
        subprocess.run([need("micromamba"), "create", "-y", "-q", "-p", folder, "-c", "conda-forge",
                        package], capture_output=True)
    return folder / "bin" / name if (folder / "bin" / name).exists() else missing(package)


def wait_until(find, what="it", seconds=60):
    """What `find` gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.02)
    return found


def eventually(measure, expected, seconds=20):
    deadline = time.monotonic() + seconds
    while (value := measure()) != expected and time.monotonic() < deadline:
        time.sleep(0.1)
    assert value == expected, f"{value} never became {expected}"
