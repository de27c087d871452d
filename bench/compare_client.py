#!/usr/bin/python3
"""Downloads one file from nginx on loopback with `tare get` and with curl, by turns."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from serving_peers import Command, free_port, nginx

SIZE = 256 << 20
ROUNDS = 5


def processor_seconds(command: Command) -> float:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return float(usage.ru_utime + usage.ru_stime)


def main(build: Path) -> None:
    port = free_port()
    url = f"http://127.0.0.1:{port}/file"
    clients: dict[str, Command] = {"tare get": [build / "tare", "get", url],
                                   "curl": ["curl", "-qsf", "--noproxy", "*", url]}
    with tempfile.TemporaryDirectory() as folder:
        with open(Path(folder) / "file", "wb") as file:
            file.truncate(SIZE)
        command = nginx(build, str(port), f"root {folder}; sendfile on;")
        with subprocess.Popen(list(map(str, command))) as server:
            try:
                time.sleep(0.5)
                rounds = [[processor_seconds(client) for client in clients.values()]
                          for _ in range(ROUNDS)]
            finally:
                server.kill()
    best = [min(column) for column in zip(*rounds)]
    print(f"\nDownloading {SIZE >> 20} MiB over HTTP: the client's processor time")
    for name, seconds in zip(clients, best):
        print(f"{name:10} {seconds * 1000:7.0f} ms {seconds / best[-1]:6.2f} x curl")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
