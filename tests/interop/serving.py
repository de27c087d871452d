"""Runs `tare serve`, or an example, for a test."""

import base64
import collections
import contextlib
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from support import BUILD, need

Reply = collections.namedtuple("Reply", "code body")


def clean_environment(**extra):
    return {**{k: v for k, v in os.environ.items() if not k.startswith("TARE_")}, **extra}


def run_tare(*words, given=None, text=True, program=BUILD / "tare", **environment):
    return subprocess.run([program, *map(str, words)], input=given, capture_output=True, text=text,
                          env=clean_environment(**environment), timeout=120)


def tare_says(*words, status=0, **options):
    """The output of a command that must succeed, or else its error, which is one line."""
    done = run_tare(*words, **options)
    assert done.returncode == status and len(done.stderr.splitlines()) == (status != 0), done.stderr
    return done.stderr if status else done.stdout


class Server:
    def __init__(self, process, banner):
        self.process = process
        self.banner = banner
        urls = re.findall(r"^([\w.]+://[^/]+)/$", banner, re.M)
        self.urls = {url.split(":")[0]: url for url in urls}
        self.url = self.urls.get("http")
        self.port = int(self.url.rsplit(":", 1)[1]) if self.url else None
        # The password that a first run makes, and the header that logs in with it.
        self.password = next(iter(re.findall(r"^password: (\w+)$", banner, re.M)), None)
        credentials = base64.b64encode(f"admin:{self.password}".encode()).decode()
        self.login = {"Authorization": f"Basic {credentials}"}

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def status(self, field):
        text = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"^{field}:\s+(\d+)", text, re.M).group(1))


@contextlib.contextmanager
def serve(*flags, wrapper=(), program=BUILD / "tare", **environment):
    """Yields once the server is ready, and checks that it stops cleanly."""
    with tempfile.TemporaryDirectory() as state, subprocess.Popen(
            [*wrapper, program, "serve", *map(str, flags)], stdout=subprocess.PIPE, text=True,
            env=clean_environment(XDG_STATE_HOME=state, **environment)) as process:
        try:
            banner = ""
            while (line := process.stdout.readline()) != "ready\n":
                assert line, "the server ended before it was ready"
                banner += line
            yield Server(process, banner)
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def listening(command, port, **options):
    """Runs a program that says nothing when it is ready, until it takes connections."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            deadline = time.monotonic() + 30
            while True:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


def curl(*words, wrapper=(), content=None):
    """The last reply's status code and body. `content` is curl's standard input."""
    command = [*wrapper, need("curl"), "-sS", "--noproxy", "*", "-w", "%{http_code}", *words]
    output = subprocess.run(list(map(str, command)), input=content, stdout=subprocess.PIPE,
                            timeout=120).stdout
    return Reply(int(output[-3:]), output[:-3])


def read_to_end(peer):
    return b"".join(iter(lambda: peer.recv(65536), b""))
