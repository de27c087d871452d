"""HTTP/2 from `tare serve` and the example, against curl, nghttp, h2load and python3-h2."""

import random
import socket
import ssl
import subprocess
from collections import defaultdict

import pytest

from serving import free_port, listening, read_to_end, serve
from support import BUILD, missing, need

try:
    import h2.connection
    import h2.events
except ImportError:
    h2 = None

CONTENT = random.Random(2).randbytes(1_000_000)
SCHEMES = pytest.mark.parametrize("scheme", ["http", "https"])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, size in ("large", None), ("medium", 30_000), ("small", 200), ("page.html", 9):
        (folder / name).write_bytes(CONTENT[:size])
    return folder


@pytest.fixture(scope="module")
def server(root):
    with serve("--http.port", 0, "--https.port", 0, "--http.diagnostics", "on", "--server.root",
               root, "--http.exchanges", 4, program=BUILD / "check" / "tare") as running:
        yield running


@pytest.fixture(scope="module")
def device():
    """The port of the example, which has two exchanges."""
    port = free_port()
    with listening([BUILD / "examples" / "hello_http2", f"http://127.0.0.1:{port}"], port):
        yield port


def run(program, *arguments):
    return subprocess.run([need(program), *map(str, arguments)], check=True, timeout=120,
                          stdout=subprocess.PIPE).stdout


def curl(*arguments):
    return run("curl", "-sSk", "--noproxy", "*", "--http2-prior-knowledge", *arguments)


def load(url, count, *options):
    assert f" {count} succeeded, 0 failed".encode() in run("h2load", "-n", count, *options, url)


class Client:
    """python3-h2, which checks every frame and window."""

    def __init__(self, port, settings=None):
        self.h2 = (h2 or missing("python3-h2")).connection.H2Connection()
        self.peer = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.heads, self.bodies = defaultdict(dict), defaultdict(bytes)
        self.ended, self.unread, self.unsent, self.acknowledged = set(), set(), {}, 0
        self.h2.initiate_connection()
        self.h2.update_settings(settings or {})
        self.until(lambda: self.acknowledged == 2)

    def ask(self, path, body=None, fields=()):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [
            (":method", "GET" if body is None else "POST"), (":authority", "h"),
            (":scheme", "http"), (":path", path), *fields], end_stream=body is None)
        if body:
            self.unsent[stream] = body
        return stream

    def send(self):
        for stream, body in self.unsent.items():
            while size := body and min(len(body), self.h2.local_flow_control_window(stream), 16384):
                self.h2.send_data(stream, body[:size], end_stream=size == len(body))
                self.unsent[stream] = body = body[size:]
        self.peer.sendall(self.h2.data_to_send())

    def take(self, event):
        assert not isinstance(event, (h2.events.StreamReset, h2.events.ConnectionTerminated))
        self.acknowledged += isinstance(event, h2.events.SettingsAcknowledged)
        if isinstance(event, (h2.events.ResponseReceived, h2.events.InformationalResponseReceived)):
            self.heads[event.stream_id].update(event.headers)
        elif isinstance(event, h2.events.StreamEnded):
            self.ended.add(event.stream_id)
        elif isinstance(event, h2.events.DataReceived) and event.data:
            self.bodies[event.stream_id] += event.data
            self.h2.increment_flow_control_window(len(event.data))
            stream = self.h2.streams.get(event.stream_id)
            if event.stream_id not in self.unread and stream and not stream.closed:
                self.h2.increment_flow_control_window(len(event.data), event.stream_id)

    def until(self, condition):
        while not condition():
            self.send()
            received = self.peer.recv(65536)
            assert received
            for event in self.h2.receive_data(received):
                self.take(event)

    def body_of(self, stream):
        self.until(lambda: stream in self.ended)
        return self.bodies[stream]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.peer.close()


@SCHEMES
def test_curl_gets_and_sends(server, root, scheme):
    url = server.urls[scheme]
    assert curl("-w", "%{http_version}", url + "/hello") == b"Hello, world\n2"
    assert curl(url + "/files/large") == CONTENT
    assert curl("-r", "10-19", url + "/files/large") == CONTENT[10:20]
    assert b"content-length: 1000000\r\n" in curl("-I", url + "/files/large")
    assert curl("--data-binary", f"@{root}/large", url + "/api/echo") == CONTENT
    assert curl("--data-binary", f"@{root}/large", url + "/nowhere") == b"not found\n"
    assert curl("--http1.1", "-w", "%{http_version}", url + "/hello") == b"Hello, world\n1.1"


@SCHEMES
def test_nghttp_with_padding_continuations_trailers_and_small_windows(server, root, scheme):
    url = server.urls[scheme]
    assert run("nghttp", "-y", "-w8", "-W9", "-c0", url + "/files/medium") == CONTENT[:30_000]
    assert run("nghttp", "-y", "-b200", "--trailer", "x-sum: 1", "--expect-continue",
               "--no-content-length", "-d", root / "large", url + "/api/echo") == CONTENT
    assert b"do not fit" in run("nghttp", "-y", "--continuation", url + "/hello")


@SCHEMES
def test_h2load_with_more_streams_than_exchanges(server, root, scheme):
    url = server.urls[scheme]
    load(url + "/hello", 5000, "-c4", "-m16")
    load(url + "/files/large", 64, "-c4", "-m16")
    load(url + "/api/echo", 64, "-c2", "-m16", "-d", root / "medium")


def test_alpn_decides_the_version(server):
    def answer(protocol, request):
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_alpn_protocols([protocol])
        port = int(server.urls["https"].rsplit(":", 1)[1])
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 30)) as peer:
            peer.sendall(request)
            return read_to_end(peer)

    assert answer("h2", b"GET / HTTP/1.1\r\nHost: h\r\n\r\n").endswith(b"\0\0\0\1bad preface")
    assert answer("http/1.1", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").startswith(b"HTTP/1.1 505")


def test_a_paused_stream_stops_no_other(server):
    with Client(server.port) as client:
        download, upload = client.ask("/files/large"), client.ask("/api/echo", CONTENT)
        client.unread = {download, upload}
        client.until(lambda: len(client.bodies[download]) == len(client.bodies[upload]) == 65535)
        assert client.body_of(client.ask("/api/echo", CONTENT)) == CONTENT
        client.unread = set()
        for stream in download, upload:
            client.h2.increment_flow_control_window(65535, stream)
        assert client.body_of(download) == client.body_of(upload) == CONTENT


def test_a_small_reply_overtakes_a_large_one(server):
    with Client(server.port) as client:
        large, small = client.ask("/files/large"), client.ask("/files/medium")
        assert client.body_of(small) == CONTENT[:30_000] and large not in client.ended


@pytest.mark.parametrize("grants", [(40_000, 100), (100, 40_000)])
def test_no_stream_is_left_with_only_the_small_window_updates(server, grants):
    with Client(server.port, {4: 1 << 30}) as client:
        grant = client.h2.increment_flow_control_window
        client.h2.increment_flow_control_window = lambda *_: None
        _, small = client.ask("/files/large"), client.ask("/files/medium")
        for size in grants * 5:
            client.until(lambda: client.h2.inbound_flow_control_window == 0)
            grant(size)
        assert small in client.ended and client.bodies[small] == CONTENT[:30_000]


def test_a_window_of_one_byte_is_enough(server):
    with Client(server.port, {4: 1}) as client:
        assert client.body_of(client.ask("/files/small")) == CONTENT[:200]
        assert client.body_of(client.ask("/hello")) == b"Hello, world\n"


def test_the_table_stays_in_step_over_many_varied_heads(server):
    chance = random.Random(3)
    with Client(server.port) as client:
        for _ in range(300):
            fields = [("x-" + "n" * chance.choice([1, 9, 70]), chance.randbytes(
                chance.choice([0, 3, 200, 2100])).hex()) for _ in range(chance.randrange(4))]
            first = chance.randrange(5)
            stream = client.ask("/files/small", fields=[*fields, ("range", f"bytes={first}-9")])
            assert client.body_of(stream) == CONTENT[first:10]


@pytest.mark.parametrize("table_size", [0, 100, 65536])
def test_constant_fields_are_indexed_until_the_table_shrinks(server, table_size):
    types = {"/files/small": b"application/octet-stream",
             "/files/page.html": b"text/html; charset=utf-8"}
    common = {b"vary": b"Accept-Encoding", b"cache-control": b"no-cache",
              b"accept-ranges": b"bytes", b"x-content-type-options": b"nosniff"}
    with Client(server.port) as client:
        for entries in 6, 6 if table_size > 4096 else 0:
            for path in [*types] * 2:
                client.body_of(stream := client.ask(path))
                assert {**common, b"content-type": types[path]}.items() <= client.heads[
                    stream].items()
            assert len(client.h2.decoder.header_table.dynamic_entries) == entries
            client.h2.update_settings({1: table_size})
            client.acknowledged = 0
            client.until(lambda: client.acknowledged)


def test_a_small_file_ends_with_its_bytes(server):
    log = run("nghttp", "-nv", server.url + "/files/small").decode()
    assert log.count("recv DATA") == 1 and "DATA frame <length=200, flags=0x01" in log


def test_sixteen_uploads_share_two_exchanges(device):
    with Client(device) as client:
        bodies = [CONTENT[n:n + 20_000] for n in range(16)]
        streams = [client.ask("/echo", body) for body in bodies]
        assert [client.body_of(stream) for stream in streams] == bodies


def test_large_headers_pass_through_a_small_device(device):
    with Client(device) as client:
        stream = client.ask("/", fields=[("cookie", "a=" + "x" * 8000), ("x-more", "y" * 7000)])
        assert client.body_of(stream) == b"Hello, HTTP/2\n"


def test_real_clients_on_a_small_device(device, root):
    url = f"http://127.0.0.1:{device}/"
    assert curl("--data-binary", f"@{root}/large", url + "echo") == CONTENT
    assert curl("--http1.1", url) == b"Hello, HTTP/1\n"
    load(url, 2000, "-c4", "-m16")
    load(url + "echo", 160, "-m16", "-d", root / "small")
