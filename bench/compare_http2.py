"""HTTP/2 beside nghttpd under h2load -c4 -m16, plain and over TLS, in interleaved rounds."""

import contextlib
import re
import statistics
import sys
import tempfile
from pathlib import Path

from compare_http import ROUNDS, row
from serving_peers import cpu_seconds, free_port, output, pinned, running, unpack

FILES = {"hello": b"Hello, world\n", "large": bytes(1 << 20)}
# A name, Tare's path, nghttpd's path, and the requests in a round.
LOADS = [("13 bytes, handler", "hello", "hello", 100_000),
         ("13 bytes, file", "files/hello", "hello", 50_000),
         ("1 MiB, file", "files/large", "large", 256)]
CONNECTIONS = 50


def h2load(url: str, requests: int, *options: str) -> str:
    report = output(pinned(["h2load", *options, "-n", requests,
                            "--tls13-ciphers=TLS_AES_128_GCM_SHA256", url], 1))
    if f"status codes: {requests} 2xx" not in report or " 0 failed" not in report:
        raise RuntimeError(report)
    return report


def connect(url: str) -> float:
    """The microseconds from the client's first call to the first byte of its first reply."""
    number, unit = re.findall(r"time to 1st byte: +([\d.]+)(\w+)", h2load(url, 1))[0]
    return float(number) * {"us": 1, "ms": 1e3, "s": 1e6}[unit]


def load(pid: int, url: str, requests: int) -> tuple[float, float]:
    """Requests a second, and the server's microseconds for each."""
    before = cpu_seconds(pid)
    report = h2load(url, requests, "-c4", "-m16")
    return (float(re.findall(r"(\S+) req/s", report)[0]),
            (cpu_seconds(pid) - before) * 1e6 / requests)


def compare(build: Path, folder: Path, scheme: str) -> None:
    ports = [free_port(), free_port()]
    keys = [f"{folder}/tls-key.pem", f"{folder}/tls-cert.pem"]
    commands = [[build / "tare", "serve", f"--{scheme}.port", ports[0], "--http.diagnostics", "on",
                 "--server.root", folder / "www", "--server.state", folder],
                [unpack(build, "nghttp2-server") / "usr/sbin/nghttpd", "-a", "127.0.0.1",
                 "-d", folder / "www", ports[1], *(keys if scheme == "https" else ["--no-tls"])]]
    with contextlib.ExitStack() as stack:
        # Tare starts first, and makes the certificate for both.
        pids = [stack.enter_context(running(pinned(command, 0), port))
                for command, port in zip(commands, ports)]
        for name, *paths, requests in LOADS:
            rounds = [[load(pid, f"{scheme}://127.0.0.1:{port}/{path}", requests)
                       for pid, port, path in zip(pids, ports, paths)] for _ in range(ROUNDS)]
            for index, unit in enumerate(["requests/s", "server us/request"]):
                ours, theirs = (statistics.median(each[side][index] for each in rounds)
                                for side in (0, 1))
                row(f"{scheme}, {name}, {unit}", ours, theirs, "nghttpd", index == 0)
        waits = [[connect(f"{scheme}://127.0.0.1:{port}/hello") for port in ports]
                 for _ in range(CONNECTIONS)]
        ours, theirs = (statistics.median(each[side] for each in waits) for side in (0, 1))
        row(f"{scheme}, connect to first byte, us", ours, theirs, "nghttpd")


def main(build: Path) -> None:
    unpack(build, "nghttp2-server")
    print(f"{'':44} {'Tare':>10} {'peer':>10} {'gain':>7}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "www").mkdir()
        for file, content in FILES.items():
            (folder / "www" / file).write_bytes(content)
        for scheme in "http", "https":
            compare(build, folder, scheme)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
