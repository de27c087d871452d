"""The curves as a user meets them: the example, and the shoot-out of `tare bench`."""

import json
import subprocess

from support import BUILD


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


def test_curves_example_opens_a_note_and_refuses_a_changed_one():
    first, second = output_of(BUILD / "examples" / "sealed_note").splitlines()
    assert first.startswith('"21.5 degrees" verified in ')
    assert second == "with one bit changed: message failed authentication"


def test_curves_shoot_out_runs_every_portable_kernel_with_the_baseline_first():
    rows = json.loads(output_of(BUILD / "tare", "bench", "x25519", "--json", "--iterations", "1"))
    names = [row["name"] for row in rows]
    assert names[0] == "x25519_portable32"
    assert {"x25519", "x25519_multiply16", "x25519_small", "x25519_compact"} <= set(names)
