"""Mosquitto and its clients on loopback: TCP, WebSocket, and both over TLS with client
certificates."""

import contextlib
import getpass
import os
import subprocess

from pki import issue, save
from serving import free_port, listening
from support import wait_until
from unpacked import unpacked

SCHEMES = ["mqtt", "mqtts", "mqtt+ws", "mqtt+wss"]
PACKAGES = ["mosquitto", "mosquitto-clients", "libmosquitto1", "libcjson1", "libdlt2", "libwrap0"]


class Mosquitto:
    """It keeps its ports, sessions and retained messages from one run to the next."""

    def __init__(self, folder, settings=""):
        self.root = unpacked(*PACKAGES)
        libraries = ":".join(str(path.parent) for path in self.root.rglob("lib*.so.*"))
        self.environment = {**os.environ, "LD_LIBRARY_PATH": libraries}
        self.folder = folder
        self.log = folder / "log"
        self.ports = {}
        for scheme in SCHEMES:
            while (port := free_port()) in self.ports.values():
                pass
            self.ports[scheme] = port
        authority = issue("plant authority")
        self.ca = save(folder / "ca.pem", authority)
        server = issue("broker", authority, hosts=["localhost"])
        device = issue("device", authority, hosts=["device.test"])
        self.identity = save(folder / "device.pem", device, device.key_pem)
        own = save(folder / "broker.pem", server, server.key_pem)
        secure = f"cafile {self.ca}\ncertfile {own}\nkeyfile {own}\nrequire_certificate true\n"
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nallow_anonymous true\nlog_dest file {self.log}\n"
            "log_type error\nlog_type notice\nlog_type subscribe\nmax_queued_messages 0\n"
            f"persistence true\npersistence_location {folder}/\nset_tcp_nodelay true\n{settings}\n"
            + "".join(f"listener {port} 127.0.0.1\nsocket_domain ipv4\n"
                      + "protocol websockets\n" * ("ws" in scheme)
                      + secure * (scheme in ("mqtts", "mqtt+wss"))
                      for scheme, port in self.ports.items()))

    def url(self, scheme="mqtt"):
        return f"{scheme}://localhost:{self.ports[scheme]}"

    @contextlib.contextmanager
    def running(self):
        command = [self.root / "usr/sbin/mosquitto", "-c", self.folder / "mosquitto.conf"]
        with listening(command, self.ports[SCHEMES[-1]], env=self.environment,
                       stderr=subprocess.DEVNULL) as process:
            yield self
            process.terminate()
            process.wait(30)

    def program(self, name, *words):
        return {"args": [self.root / "usr/bin" / name, *map(str, words)], "env": self.environment}

    def client(self, name, *words):
        return self.program(name, "-h", "127.0.0.1", "-p", self.ports["mqtt"], *words)

    def publish(self, topic, message, *words):
        subprocess.run(**self.client("mosquitto_pub", "-t", topic, "-s", *words), input=message,
                       check=True, timeout=60)

    def subscription(self, topic, *words):
        return self.client("mosquitto_sub", "-t", topic, "-W", 60, *words)

    def read(self, topic, *words):
        return subprocess.check_output(**self.subscription(topic, *words))

    @contextlib.contextmanager
    def subscriber(self, topic, **command):
        """Yields the process once the broker has its subscription."""
        line = f" {topic}\n"
        before = self.log.read_text().count(line)
        with subprocess.Popen(**command, stdout=subprocess.PIPE) as process:
            try:
                wait_until(lambda: self.log.read_text().count(line) > before, "the subscription")
                yield process
            finally:
                process.kill()

    def watching(self, topic, *words):
        return self.subscriber(topic, **self.subscription(topic, *words))
