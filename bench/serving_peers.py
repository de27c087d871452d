"""What the comparisons of servers share: peers, processes and instruction counts."""

import contextlib
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

Command = Sequence[object]


def output(command: Command) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def unpack(build: Path, package: str) -> Path:
    """Unpacks a Debian package under the build folder, so that no system service starts."""
    folder = build / "peers" / package
    if not (folder / "usr").exists():
        print(f"Unpacking {package} into {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True,
                       capture_output=True)
        output(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder])
    return folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def nginx(build: Path, listen: str, extra: str = "") -> Command:
    """One process with no log, answering /hello from memory."""
    folder = unpack(build, "nginx")
    paths = " ".join(f"{kind}_temp_path .;"
                     for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "bench.conf").write_text(
        "daemon off; master_process off; pid bench.pid; events { worker_connections 6000; }\n"
        f"http {{ access_log off; keepalive_requests 100000000; keepalive_timeout 600; {paths}\n"
        f"server {{ listen 127.0.0.1:{listen}; {extra}\n"
        'location = /hello { return 200 "Hello, world\\n"; } } }\n')
    return [folder / "usr/sbin/nginx", "-p", folder, "-e", "stderr", "-c", "bench.conf"]


def pinned(command: Command, core: int) -> Command:
    cores = sorted(os.sched_getaffinity(0))
    return ["taskset", "-c", cores[core % len(cores)], *command]


@contextlib.contextmanager
def running(command: Command, port: int) -> Iterator[int]:
    """Yields the process id once the port takes connections."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            while True:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                if process.poll() is not None:
                    raise RuntimeError(f"{command} ended early")
                time.sleep(0.05)
            yield process.pid
        finally:
            # nginx can miss a signal that comes just before it waits.
            while process.poll() is None:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(3)


def cpu_seconds(pid: int) -> float:
    """User and kernel time of the main thread."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def counted(command: Command, report: Path) -> Command:
    return ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={report}", *command]


def instructions(report: Path) -> int:
    return int(re.findall(r"^(?:summary|totals): (\d+)", report.read_text(), re.M)[0])
