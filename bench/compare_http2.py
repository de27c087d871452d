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


def load(pid: int, url: str, requests: int) -> tuple[float, float]:
    """Requests a second, and the server's microseconds for each."""
    before = cpu_seconds(pid)
    report = output(pinned(["h2load", "-c4", "-m16", "-n", requests,
                            "--tls13-ciphers=TLS_AES_128_GCM_SHA256", url], 1))
    if f"status codes: {requests} 2xx" not in report or " 0 failed" not in report:
        raise RuntimeError(report)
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
