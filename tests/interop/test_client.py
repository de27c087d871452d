"""`tare get` and `tare put` against Python's servers, nginx, OpenSSL and dnspython."""

import base64
import contextlib
import http.server
import os
import pty
import random
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time

import pytest

from serving import clean_environment, free_port, listening
from support import BUILD, ROOT, missing, need

DATA = random.Random(5).randbytes(3_000_000)
HALF = len(DATA) // 2
NAME = "device.test"


@contextlib.contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Handler(http.server.BaseHTTPRequestHandler):
    """Gives each request to the server's next step, and to its last from then on."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.command, self.path, self.headers))
        steps = self.server.steps
        (steps.pop(0) if len(steps) > 1 else steps[0])(self)

    do_PUT = do_GET

    def log_message(self, *_):
        pass

    def reply(self, code=200, body=b"", cut=None, **headers):
        self.send_response(code)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body[:cut])
        self.close_connection = cut is not None

    def body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += piece
        return body


def reply(*words, **more):
    return lambda handler: handler.reply(*words, **more)


def rest_of(data, tag):
    return reply(206, data[HALF:], ETag=tag,
                 Content_Range=f"bytes {HALF}-{len(data) - 1}/{len(data)}")


def site(*steps, tls=None):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.steps, server.seen = list(steps), []
    server.handle_error = lambda *_: None
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    return running(server)


@pytest.fixture(scope="module")
def names():
    """A DNS server on UDP and TCP, as the value of --resolver."""
    try:
        import dns.message
        import dns.rrset
    except ImportError:
        missing("dnspython")
    zone = {f"{NAME}.": ("A", "127.0.0.1"), "www.test.": ("CNAME", "edge.test."),
            "edge.test.": ("CNAME", f"{NAME}."), "six.test.": ("AAAA", "::1"),
            "large.test.": ("A", *(f"127.0.0.{i}" for i in range(1, 100)))}

    def answer(wire, limit):
        query = dns.message.from_wire(wire)
        response = dns.message.make_response(query, recursion_available=True)
        name = query.question[0].name.to_text().lower()
        kind = dns.rdatatype.to_text(query.question[0].rdtype)
        if name not in zone:
            response.set_rcode(dns.rcode.SERVFAIL if name == "broken.test." else dns.rcode.NXDOMAIN)
        while name in zone and zone[name][0] in ("CNAME", kind):
            response.answer.append(dns.rrset.from_text(name, 60, "IN", *zone[name]))
            name = zone[name][1]
        if len(response.to_wire()) > limit:
            response.answer.clear()
            response.flags |= dns.flags.TC
        return response.to_wire(want_shuffle=False)

    class Datagrams(socketserver.DatagramRequestHandler):
        def handle(self):
            self.wfile.write(answer(self.rfile.read(), 512))

    class Streams(socketserver.StreamRequestHandler):
        def handle(self):
            wire = answer(self.rfile.read(int.from_bytes(self.rfile.read(2), "big")), 65535)
            self.wfile.write(len(wire).to_bytes(2, "big") + wire)

    with running(socketserver.TCPServer(("127.0.0.1", 0), Streams)) as streams:
        with running(socketserver.UDPServer(streams.server_address, Datagrams)):
            yield f"127.0.0.1:{streams.server_address[1]}"


@pytest.fixture
def tare(program, names):
    """Runs a command that must end with `status`, and gives its output or its one-line error."""
    def run(*words, status=0, **options):
        done = subprocess.run([program, words[0], "--resolver", names, *map(str, words[1:])],
                              **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
                              env=clean_environment(), timeout=60)
        assert done.returncode == status, done.stderr
        assert done.stderr is None or done.stderr.count(b"\n") == (status != 0)
        return done.stderr.decode() if status else done.stdout
    return run


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Self-signed certificates, each with its key in the same file."""
    folder = tmp_path_factory.mktemp("keys")
    curve = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    for name, kind in {"ec": curve, "rsa": ["rsa:2048"], "client": curve}.items():
        (folder / name).write_bytes(subprocess.run(
            [need("openssl"), "req", "-x509", "-nodes", "-newkey", *kind, "-keyout", "-", "-subj",
             f"/CN={name}", "-addext", f"subjectAltName=DNS:{NAME},IP:127.0.0.1"],
            check=True, capture_output=True).stdout)
    return folder


def context(identity, version=ssl.TLSVersion.TLSv1_3, clients=None):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(identity)
    tls.maximum_version = version
    if clients:
        tls.load_verify_locations(clients)
        tls.verify_mode = ssl.CERT_OPTIONAL
    return tls


@pytest.mark.parametrize("host", [NAME, "WWW.test.", "large.test", "localhost"])
def test_get_by_name(tare, host):
    with site(reply(200, DATA)) as server:
        assert tare("get", f"http://{host}:{server.server_port}/a b/../ü?q=1#f") == DATA
    _, path, headers = server.seen[0]
    assert (path, headers["Host"]) == ("/%C3%BC?q=1", f"{host}:{server.server_port}")


def test_ipv6_only_name(tare):
    class Server(http.server.HTTPServer):
        address_family = socket.AF_INET6
    try:
        server = Server(("::1", 0), Handler)
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    server.steps, server.seen = [reply(200, b"six")], []
    with running(server):
        for host in ("six.test", "[::1]", "localhost"):
            assert tare("get", f"http://{host}:{server.server_port}") == b"six"


def test_hosts_file_as_saved_on_windows(tare, tmp_path):
    (tmp_path / "hosts").write_text("# plant\r\n\r\n127.0.0.1\tother PLC\r\n", encoding="utf-16")
    with site(reply(200, b"plc")) as server:
        url = f"http://plc:{server.server_port}"
        assert tare("get", url, "--hosts", tmp_path / "hosts") == b"plc"


@pytest.mark.parametrize("words, status, cause", [
    (["get", "http://user:secret@absent.test/"], 1, "tare: absent.test: no such host"),
    (["get", "http://broken.test/"], 1, "DNS server gave no answer"),
    (["get", "gopher://x.test/"], 2, "http:// https://"),
    (["get", "http://x.test:99999/"], 2, "URL is malformed"),
    (["get", "http://x.test/\r\nX: y"], 2, "URL is malformed"),
    (["get", "http://x.test/", "--header", "A: b\r\nC: d"], 2, "malformed"),
    (["get", "http://x.test/", "--resolver", "name.test"], 2, "--resolver takes"),
    (["get", "http://x.test/", "--ca", "absent.pem"], 2, "absent.pem"),
    (["get"], 2, "no URL"),
    (["put", "http://x.test/"], 2, "no file"),
    (["put", "http://x.test/", ROOT], 2, "Is a directory")])
def test_errors_name_the_cause(tare, words, status, cause):
    assert cause in tare(*words, status=status)


def test_a_failure_leaves_the_old_file(tare, tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    for step, cause in [(reply(404, b"gone"), "404"), (reply(200, DATA, cut=HALF), "cut short"),
                        (lambda _: time.sleep(2), "time")]:
        with site(step) as server:
            assert cause in tare("get", server.url, "-o", path, "--timeout", 1, status=1)
        assert os.listdir(tmp_path) == ["file"] and path.read_bytes() == b"old"


@pytest.mark.parametrize("later, expected", [
    ([rest_of(DATA, '"1"')], DATA),
    ([reply(200, b"new", ETag='"2"')], b"new"),
    ([rest_of(DATA[::-1], '"2"'), reply(200, DATA[::-1], ETag='"2"')], DATA[::-1]),
    ([reply(416), reply(200, b"short")], b"short")],
    ids=["continued", "200", "ignores If-Range", "416"])
@pytest.mark.parametrize("same_run", [True, False])
def test_resuming(tare, tmp_path, later, expected, same_run):
    path = tmp_path / "file"
    with site(reply(200, DATA, cut=HALF, ETag='"1"'), *later) as server:
        if not same_run:
            assert "again to resume" in tare("get", server.url, "-o", path, "--retries=0", status=1)
            assert not path.exists()
        tare("get", server.url, "--output", path)
    assert path.read_bytes() == expected and os.listdir(tmp_path) == ["file"]
    assert [server.seen[1][2][name] for name in ("Range", "If-Range")] == [f"bytes={HALF}-", '"1"']


@pytest.mark.parametrize("place, data, resumes", [
    ("/v1?signed=b", DATA, True), ("/v2?signed=a", DATA[::-1], False),
    ("/v1?signed=a", DATA[:0:-1], False)], ids=["same file", "other path", "other length"])
@pytest.mark.parametrize("same_run", [True, False])
def test_another_file_with_the_same_validator(tare, tmp_path, place, data, resumes, same_run):
    path = tmp_path / "file"
    moved = reply(302, Location=place)
    with site(reply(302, Location="/v1?signed=a"), reply(200, DATA, cut=HALF, ETag='"1"'),
              moved, rest_of(data, '"1"'), moved, reply(200, data, ETag='"1"')) as server:
        if not same_run:
            tare("get", server.url, "-o", path, "--retries=0", status=1)
        tare("get", server.url, "-o", path)
    assert len(server.seen) == (4 if resumes else 6)
    assert path.read_bytes() == data and os.listdir(tmp_path) == ["file"]


def test_a_download_of_unknown_length_is_resumed(tare):
    def chunked(handler):
        handler.wfile.write(b'HTTP/1.1 200 OK\r\nETag: "1"\r\nTransfer-Encoding: chunked\r\n\r\n'
                            b"%x\r\n%b" % (HALF, DATA[:HALF]))
        handler.close_connection = True
    with site(chunked, rest_of(DATA, '"1"')) as server:
        assert tare("get", server.url) == DATA


def test_a_part_from_another_url_is_not_resumed(tare, tmp_path):
    with site(reply(200, DATA, cut=HALF, ETag='"1"'), reply(200, b"other")) as server:
        tare("get", server.url + "/a", "-o", tmp_path / "file", "--retries=0", status=1)
        tare("get", server.url + "/b", "-o", tmp_path / "file")
    assert "Range" not in server.seen[1][2] and (tmp_path / "file").read_bytes() == b"other"


def test_standard_output_is_continued_but_never_restarted(tare):
    cut = reply(200, DATA, cut=HALF, ETag='"1"')
    with site(cut, rest_of(DATA, '"1"'), cut, reply(200, DATA)) as server:
        assert tare("get", server.url) == DATA
        assert "cannot continue" in tare("get", server.url, status=1)


def test_credentials_stay_with_their_origin(tare):
    with site(reply(200, b"end")) as other, site(
            reply(302, Location="next"), reply(307, Location=other.url + "/last")) as first:
        url = first.url.replace("//", "//me:p%40ss@") + "/a/b"
        assert tare("get", url, "--header", "X-Key: 1") == b"end"
    basic = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert [(path, headers["Authorization"], headers["X-Key"])
            for _, path, headers in first.seen + other.seen] == [
        ("/a/b", basic, "1"), ("/a/next", basic, "1"), ("/last", None, None)]


@pytest.mark.parametrize("size", [0, 10, len(DATA)])
def test_put_follows_a_redirect_with_the_whole_file(tare, tmp_path, size):
    (tmp_path / "a.json").write_bytes(DATA[:size])
    with site(lambda h: (h.body(), h.reply(307, Location="/b")),
              lambda h: h.reply(201, h.body())) as server:
        assert tare("put", server.url, tmp_path / "a.json") == DATA[:size]
    assert server.seen[1][2]["Content-Type"] == "application/json"


def test_put_from_a_pipe(tare):
    with site(lambda h: h.reply(200, h.body())) as server:
        assert tare("put", server.url, "-", input=DATA) == DATA
        assert tare("put", server.url, "-", input=b"") == b""


def test_progress_on_a_terminal(tare, tmp_path):
    def slowly(handler):
        handler.reply(200, DATA, cut=HALF)
        time.sleep(0.3)
        handler.wfile.write(DATA[HALF:])
    screen, terminal = pty.openpty()
    with site(slowly) as server, open(screen, "rb", 0) as shown, open(terminal, "wb") as errors:
        tare("get", server.url, "-o", tmp_path / "file", stderr=errors)
        assert b"of 3000000 bytes" in shown.read(4096)


def test_example(tare):
    with site(reply(200, DATA)) as server:
        assert subprocess.check_output([BUILD / "examples/fetch", server.url], timeout=60) == DATA


@pytest.mark.parametrize("key", ["ec", "rsa"])
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_https(tare, keys, key, version):
    with site(reply(200, DATA), lambda h: h.reply(200, h.body()),
              tls=context(keys / key, version)) as server:
        url = f"https://{NAME}:{server.server_port}/"
        assert tare("get", url, "--ca", keys / key) == DATA
        assert tare("put", server.url, "-", "--ca", keys / key, input=DATA) == DATA


def test_https_refusals(tare, keys):
    with site(reply(200)) as plain, site(reply(302, Location=plain.url),
                                         tls=context(keys / "ec")) as server:
        trusted = ["--ca", keys / "ec"]
        assert "issuer" in tare("get", server.url, "--ca", keys / "rsa", status=1)
        assert "name" in tare("get", f"https://www.test:{server.server_port}", *trusted, status=1)
        assert not server.seen
        assert "https to http" in tare("get", server.url, *trusted, status=1)
    assert not plain.seen


def test_https_body_without_length_needs_close_notify(tare, keys):
    def unannounced(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nsome")
        handler.close_connection = True
    with site(unannounced, tls=context(keys / "ec")) as server:
        assert "cut short" in tare("get", server.url, "--ca", keys / "ec", status=1)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_client_certificate_stays_with_its_origin(tare, keys, version):
    shown = []

    def noting(step):
        return lambda h: (shown.append(bool(h.connection.getpeercert())), step(h))
    tls = context(keys / "ec", version, clients=keys / "client")
    with site(noting(reply(200)), tls=tls) as other, site(
            noting(reply(302, Location=other.url)), tls=tls) as first:
        tare("get", first.url, "--ca", keys / "ec", "--cert", keys / "client",
             "--key", keys / "client")
    assert shown == [True, False]


def test_openssl_with_p384_alone(tare, keys, tmp_path):
    (tmp_path / "file").write_bytes(DATA)
    port = free_port()
    with listening([need("openssl"), "s_server", "-quiet", "-WWW", "-accept", f"127.0.0.1:{port}",
                    "-cert", keys / "rsa", "-groups", "P-384"], port, cwd=tmp_path):
        assert tare("get", f"https://{NAME}:{port}/file", "--ca", keys / "rsa") == DATA


def test_nginx(tare, tmp_path):
    sys.path.append(str(ROOT / "bench"))
    import serving_peers
    port = free_port()
    try:
        command = serving_peers.nginx(
            BUILD, str(port), f"root {tmp_path}; dav_methods PUT; client_max_body_size 4m; "
            "location /small { client_max_body_size 1k; } location /slow { limit_rate 1m; }")
    except (OSError, subprocess.CalledProcessError):
        missing("nginx")
    url, saved = f"http://{NAME}:{port}", tmp_path / "saved"
    with listening(command, port):
        tare("put", url + "/slow", "-", input=DATA)
        assert (tmp_path / "slow").read_bytes() == DATA
        assert "413" in tare("put", url + "/small", tmp_path / "slow", status=1)
        part = tmp_path / "saved.tare-part"
        words = ["get", f"http://127.0.0.1:{port}/slow", "-o", saved]
        with subprocess.Popen([BUILD / "tare", *words]) as first:
            while first.poll() is None and not (part.exists() and part.stat().st_size):
                time.sleep(0.01)
            first.kill()
        # The mark survives only if the part is continued.
        with part.open("r+b") as file:
            file.write(b"!")
        tare(*words)
    assert saved.read_bytes() == b"!" + DATA[1:]


REFUSER = """
import dns.message, socket, subprocess, sys
with socket.socket(type=socket.SOCK_DGRAM) as server:
    server.bind(("127.0.0.9", 53))
    server.settimeout(20)
    with subprocess.Popen([sys.argv[1], "get", "http://plc/"]):
        for _ in range(3):
            wire, peer = server.recvfrom(512)
            query = dns.message.from_wire(wire)
            print(query.question[0].name)
            response = dns.message.make_response(query)
            response.set_rcode(3)
            server.sendto(response.to_wire(), peer)
"""


def test_resolv_conf_in_a_namespace(program, names, tmp_path):
    alone = [need("unshare"), "--map-root-user", "--mount", "--net"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("this machine does not allow namespaces")
    (tmp_path / "resolv.conf").write_bytes(
        b"; made by DHCP\r\ndomain old.test\r\nsearch a.test\tb.test\r\n"
        b"nameserver 127.0.0.9 # c\r\n")
    script = '"$0" link set lo up && mount --bind resolv.conf /etc/resolv.conf && exec "$@"'
    done = subprocess.run([*alone, "sh", "-c", script, need("ip"), sys.executable, "-c", REFUSER,
                           program], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.stdout.split(), done.stderr) == (
        ["plc.a.test.", "plc.b.test.", "plc."], "tare: plc: no such host\n")
