"""HTTP/3 beside ngtcp2's server, under its own client, in interleaved rounds."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare_http import ROUNDS, row
from serving_peers import cpu_seconds, free_port, pinned, running, unpack

FILES = {"hello": b"Hello, world\n", "large": os.urandom(100_000_000)}
# A name, the file, the requests in a round, and the unit with how many of it a round is.
LOADS = [("100 MB, file", "large", 1, "MB", 100),
         ("13 bytes, file", "hello", 10_000, "requests", 10_000)]
CONNECTIONS = 30


def load(pid: int, port: int, path: str, requests: int, folder: Path) -> tuple[float, float]:
    """The seconds that a round takes, and those of the server's processor."""
    saved = folder / Path(path).name
    before, start = cpu_seconds(pid), time.monotonic()
    subprocess.run(list(map(str, pinned(
        ["gtlsclient", "-q", "--exit-on-all-streams-close", "-n", requests,
         *["--download", folder] * (requests == 1), "127.0.0.1", port,
         f"https://localhost/{path}"], 1))), check=True)
    taken = time.monotonic() - start, cpu_seconds(pid) - before
    if requests == 1:
        if saved.read_bytes() != FILES[saved.name]:
            raise RuntimeError(f"{path} did not arrive whole")
        saved.unlink()
    return taken


def main(build: Path) -> None:
    peer = unpack(build, "ngtcp2-server") / "usr/sbin/gtlsserver"
    print(f"{'':44} {'Tare':>10} {'peer':>10} {'gain':>7}")
    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as stack:
        folder = Path(temporary)
        (folder / "www").mkdir()
        for file, content in FILES.items():
            (folder / "www" / file).write_bytes(content)
        ports = [free_port(), free_port()]
        # Tare starts first, and makes the certificate for both.
        own = stack.enter_context(running(pinned(
            [build / "tare", "serve", "--https.port", ports[0], "--server.root", folder / "www",
             "--server.state", folder], 0), ports[0]))
        other = stack.enter_context(subprocess.Popen(list(map(str, pinned(
            [peer, "-q", "-d", folder / "www", "--max-streams-bidi=16", "127.0.0.1", ports[1],
             folder / "tls-key.pem", folder / "tls-cert.pem"], 0))), stderr=subprocess.DEVNULL))
        stack.callback(other.kill)
        for name, file, requests, unit, amount in LOADS:
            rounds = [[load(own, ports[0], f"files/{file}", requests, folder),
                       load(other.pid, ports[1], file, requests, folder)] for _ in range(ROUNDS)]
            times = [[statistics.median(each[side][index] for each in rounds) for side in (0, 1)]
                     for index in (0, 1)]
            row(f"{name}, {unit}/s", amount / times[0][0], amount / times[0][1], "ngtcp2", True)
            row(f"{name}, server ms", times[1][0] * 1e3, times[1][1] * 1e3, "ngtcp2", False)
        waits = [[load(own, ports[0], "files/hello", 1, folder)[0],
                  load(other.pid, ports[1], "hello", 1, folder)[0]] for _ in range(CONNECTIONS)]
        ours, theirs = (statistics.median(each[side] for each in waits) for side in (0, 1))
        row("HTTP/3 connect, fetch and exit, ms", 1e3 * ours, 1e3 * theirs, "ngtcp2")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
