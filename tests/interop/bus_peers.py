"""redis-server, nats-server and RabbitMQ on loopback, each with a witness that is not our code."""

import base64
import contextlib
import json
import os
import socket
import subprocess
import urllib.parse
import urllib.request

from pki import issue, save
from serving import free_port, listening
from support import wait_until
from unpacked import unpacked

PASSWORD = "open:sesame"
IN_URL = urllib.parse.quote(PASSWORD)
ERLANG = [f"erlang-{name}" for name in "base asn1 crypto eldap inets mnesia os-mon parsetools "
          "public-key runtime-tools ssl syntax-tools tools xmerl".split()]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def free_ports(count):
    ports = set()
    while len(ports) < count:
        ports.add(free_port())
    return list(ports)


def certificates(folder):
    """The authority's file, and the server's with its key."""
    authority = issue("plant authority")
    server = issue("broker", authority, hosts=["localhost"])
    return save(folder / "ca.pem", authority), save(folder / "server.pem", server, server.key_pem)


class Redis:
    def __init__(self, folder):
        self.root = unpacked("redis-tools", "libjemalloc2", "liblzf1", "libatomic1")
        libraries = ":".join({str(path.parent) for path in self.root.rglob("lib*.so.*")})
        self.environment = {**os.environ, "LD_LIBRARY_PATH": libraries, "REDISCLI_AUTH": PASSWORD}
        self.folder = folder
        self.port, self.secure_port = free_ports(2)
        self.ca, self.own = certificates(folder)
        # Debian's redis-server is a link to this program, which acts by its name.
        (folder / "redis-server").symlink_to(self.root / "usr/bin/redis-check-rdb")

    def running(self):
        return listening(
            [self.folder / "redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", "",
             "--dir", self.folder, "--requirepass", PASSWORD, "--tls-port", self.secure_port,
             "--tls-cert-file", self.own, "--tls-key-file", self.own, "--tls-auth-clients", "no",
             "--user", "narrow", "on", f">{PASSWORD}", "&open", "+@pubsub"],
            self.secure_port, env=self.environment, **QUIET)

    def client(self, *words):
        return {"args": [self.root / "usr/bin/redis-cli", "-p", str(self.port), "--raw", *words],
                "env": self.environment}

    def ask(self, *words, given=None):
        return subprocess.check_output(**self.client(*words), input=given, timeout=60)[:-1]


class Nats:
    def __init__(self, folder, name, settings):
        self.port, self.monitor = free_ports(2)
        self.file = folder / f"{name}.conf"
        self.file.write_text(f"listen: 127.0.0.1:{self.port}\nhttp: 127.0.0.1:{self.monitor}\n"
                             f"server_name: {name}\nmax_payload: 4MB\n{settings}\n")

    def running(self):
        program = unpacked("nats-server") / "usr/sbin/nats-server"
        return listening([program, "-c", self.file], self.port, **QUIET)

    def report(self, path):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.monitor}/{path}", timeout=30) as reply:
            return json.load(reply)

    def listeners(self, subject):
        """How many of this server's own clients have subscribed."""
        return sum(each.get("subscriptions_list", []).count(subject)
                   for each in self.report("connz?subs=1")["connections"])

    @contextlib.contextmanager
    def witness(self, subject):
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as link:
            yield NatsWitness(link, subject)


class NatsWitness:
    """Shows the bytes that the server delivers."""

    def __init__(self, link, subject):
        self.link, self.input = link, link.makefile("rb")
        login = json.dumps({"verbose": False, "headers": True, "user": "plant", "pass": PASSWORD})
        link.sendall(f"CONNECT {login}\r\nSUB {subject} 1\r\nPING\r\n".encode())
        while (line := self.input.readline()) != b"PONG\r\n":
            assert line.startswith(b"INFO")

    def publish(self, subject, payload):
        self.link.sendall(b"PUB %s %d\r\n%s\r\n" % (subject, len(payload), payload))

    def next(self):
        """The words of the line, and the headers and payload."""
        while not (words := self.input.readline().split())[0].endswith(b"MSG"):
            self.link.sendall(b"PONG\r\n" * (words == [b"PING"]))
        return words, self.input.read(int(words[-1]) + 2)[:-2]


class Rabbit:
    """One node without Erlang's distribution, so no epmd. Its witness is its HTTP API."""

    def __init__(self, folder):
        self.root = unpacked("rabbitmq-server", *ERLANG)
        self.folder = folder
        self.port, self.secure_port, self.api, self.epmd, self.node = free_ports(5)
        self.ca, own = certificates(folder)
        (folder / "plugins").write_text("[rabbitmq_stomp,rabbitmq_management].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nstomp.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            f"stomp.listeners.ssl.1 = 127.0.0.1:{self.secure_port}\n"
            f"ssl_options.certfile = {own}\nssl_options.keyfile = {own}\n"
            f"management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {self.api}\n"
            f"default_user = plant\ndefault_pass = {PASSWORD}\nlog.console = true\n"
            "distribution.listener.interface = 127.0.0.1\n")

    @contextlib.contextmanager
    def running(self):
        erlang = self.root / "usr/lib/erlang"
        programs = next(erlang.glob("erts-*/bin"))
        plugins = next(self.root.glob("usr/lib/rabbitmq/lib/*/plugins"))
        settings = {"NODENAME": "tare@localhost", "DIST_PORT": self.node, "PLUGINS_DIR": plugins,
                    "CONFIG_FILE": self.folder / "rabbitmq.conf", "MNESIA_BASE": self.folder,
                    "LOG_BASE": self.folder, "ENABLED_PLUGINS_FILE": self.folder / "plugins"}
        environment = {"PATH": os.environ["PATH"], "HOME": self.folder, "ROOTDIR": erlang,
                       "BINDIR": programs, "EMU": "beam", "PROGNAME": "erl", "LANG": "C.UTF-8",
                       "ERL_LIBS": plugins, "ERL_EPMD_PORT": self.epmd,
                       "ERL_EPMD_ADDRESS": "127.0.0.1",
                       **{f"RABBITMQ_{key}": value for key, value in settings.items()}}
        options = {"env": {key: str(value) for key, value in environment.items()},
                   "cwd": self.folder, "stderr": subprocess.STDOUT}
        with open(self.folder / "output", "w") as log, listening(
                [programs / "epmd"], self.epmd, stdout=log, **options), subprocess.Popen(
                [programs / "erlexec", "+S", "1", "+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio",
                 "none", "-noinput", "-boot", "start_sasl", "-s", "rabbit", "boot"],
                stdout=log, **options) as process:
            try:
                wait_until(lambda: process.poll() is not None or "startup complete" in self.log(),
                           "RabbitMQ's start")
                assert process.poll() is None, self.log()
                yield self
            finally:
                process.kill()

    def log(self):
        return (self.folder / "output").read_text()

    def call(self, path, body, method="POST"):
        login = base64.b64encode(f"plant:{PASSWORD}".encode()).decode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.api}/api/{path}", json.dumps(body).encode(),
            {"Authorization": f"Basic {login}", "Content-Type": "application/json"}, method=method)
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.loads(reply.read() or "null")

    def put(self, queue, payload, headers=None):
        self.call(f"queues/%2F/{queue}", {"durable": True}, "PUT")
        assert self.call("exchanges/%2F/amq.default/publish", {
            "routing_key": queue, "properties": {"headers": headers or {}},
            "payload": base64.b64encode(payload).decode(), "payload_encoding": "base64"})["routed"]

    def take(self, queue):
        """Empties it, and gives each message's payload and headers."""
        found = self.call(f"queues/%2F/{queue}/get",
                          {"count": 1000, "ackmode": "ack_requeue_false", "encoding": "base64"})
        return [(base64.b64decode(each["payload"]), (each["properties"] or {}).get("headers", {}))
                for each in found]
