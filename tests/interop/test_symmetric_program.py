"""The hashes, ciphers and ML-KEM as a user meets them."""

import json
import subprocess

from support import BUILD


def test_the_example_delivers_its_message_and_refuses_another_header():
    lines = subprocess.check_output([BUILD / "examples" / "quantum_safe_message"], text=True)
    assert lines.splitlines() == ["with another header: message failed authentication",
                                  "as sent: open valve 3"]


def test_bench_times_a_cipher_at_the_size_asked_for(program):
    command = [program, "bench", "aes128_gcm$", "--json", "--size", "4099", "--iterations", "3"]
    [row] = json.loads(subprocess.check_output(command))
    assert (row["name"], row["bytes"]) == ("aes128_gcm", 4099) and row["ns_per_op"] > 0
