"""Runs `tare decode`, and compares its lines with what tshark reads in the same capture."""

import collections
import json
import subprocess

import pytest

from dissection import dissect
from support import BUILD, VECTORS


def captures(folder):
    """Parameters for a test: each capture in a folder of the public vectors."""
    paths = sorted((VECTORS / folder).glob("*.pcap*"))
    absent = pytest.mark.skip(reason="the captures are not beside the checkout")
    return [pytest.param(path, id=path.stem) for path in paths] or [pytest.param("", marks=absent)]


def run_decode(path, *words):
    """The lines, the exit status and the standard error."""
    done = subprocess.run([BUILD / "tare", "decode", path, *words], capture_output=True, timeout=60)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    return lines, done.returncode, done.stderr.decode()


def decode(path, *words):
    lines, status, errors = run_decode(path, *words)
    assert status == 0, errors
    return lines


def values_at(value, path):
    """All values at a path of keys, such as "items.address". Lists are flattened on the way."""
    if isinstance(value, list):
        return [found for each in value for found in values_at(each, path)]
    if not path:
        return [value]
    key, _, rest = path.partition(".")
    return values_at(value[key], rest) if isinstance(value, dict) and key in value else []


def is_shown_as(ours, shown):
    """tshark shows numbers in decimal or hex, reals rounded, and bytes with colons."""
    if isinstance(ours, str):
        return ours in (shown, shown.replace(":", ""))
    if ours is None:
        return shown in ("", "nan", "-nan", "inf", "-inf")
    if isinstance(ours, float):
        return ours == pytest.approx(float(shown), rel=1e-5, abs=0)
    try:
        return ours == (int(shown, 16) if shown.startswith("0x") else int(shown))
    except ValueError:
        return ours == pytest.approx(float(shown), rel=1e-5)


def compare(path, protocol, layer, fields, *words):
    """Asserts that our lines of `protocol` are at the frames that tshark's display filter `layer`
    chooses, and that each frame has the same values in the same order.

    `fields` maps one of our paths, or a function from a line to a list, to one of tshark's field
    names, or a function from its packet to a list of texts. `words` go to tshark. Returns our
    lines, and how many values were compared for each key of `fields`."""
    lines = [line for line in decode(path) if line["protocol"] == protocol]
    frames = collections.defaultdict(list)
    for line in lines:
        frames[line["frame"]].append(line)
    packets = {int(packet["frame.number"][0]): packet
               for packet in dissect(path, "-Y", layer, *words)}
    assert packets and sorted(frames) == sorted(packets)
    counts = collections.Counter()
    for frame, packet in packets.items():
        for key, name in fields.items():
            ours = [value for line in frames[frame]
                    for value in (key(line) if callable(key) else values_at(line, key))]
            theirs = name(packet) if callable(name) else packet[name]
            assert len(ours) == len(theirs) and all(map(is_shown_as, ours, theirs)), \
                f"frame {frame}: {key} is {ours}, and {name} is {theirs}"
            counts[key] += len(ours)
    return lines, counts
