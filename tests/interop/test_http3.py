"""HTTP/3 from `tare serve`, the example and the boards, against ngtcp2, aioquic and Chromium."""

import base64
import contextlib
import hashlib
import json
import random
import socket
import subprocess
import zlib
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from browser import chromium
from firmware_support import WiredBoard, watched
from images import NETWORK_CARDS
from pki import issue, save
from quic_peers import bad_link, gtlsclient, narrow_link
from serving import curl, free_port, listening, serve
from support import BUILD, SOAK, conda_program

REQUESTS = 10_000 if SOAK else 320
CONTENT = random.Random(3).randbytes(100_000_000 if SOAK else 500_000)
OK = "[:status: 200]"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http3")
    (folder / "large").write_bytes(CONTENT)
    return folder


@pytest.fixture(scope="module")
def party(files):
    made = issue("device", hosts=["localhost", "127.0.0.1"])
    save(files / "identity", made, made.key_pem)
    save(files / "certificate", made)
    return made


def serve_https(files, *flags):
    return serve("--https.port", 0, "--http.port", 0, "--http.diagnostics", "on", "--server.root",
                 files, "--tls.cert", files / "identity", *flags, program=BUILD / "check" / "tare")


def port_of(server):
    said = curl("-skI", server.urls["https"] + "/hello").body.decode()
    return int(said.split('alt-svc: h3=":')[1].split('"')[0])


@pytest.fixture(scope="module")
def server(files, party):
    with serve_https(files, "--http.exchanges", 4) as running:
        yield running


@pytest.fixture(scope="module")
def port(server):
    return port_of(server)


def echoes(port, source, folder, *options, **where):
    gtlsclient(port, "/api/echo", "-q", "-m", "POST", "-d", source, "--download", folder, *options,
               **where)
    return (folder / "echo").read_bytes() == source.read_bytes()


def test_plain_http_advertises_nothing(server):
    assert b"alt-svc" not in curl("-I", server.url + "/hello").body.lower()


def test_many_requests_share_a_connection(port):
    assert gtlsclient(port, "/hello", "-n", REQUESTS).count(OK) == REQUESTS


def test_many_requests_over_a_bad_link(port):
    with bad_link(port, change_after=20) as relay:
        assert gtlsclient(relay, "/hello", "-n", REQUESTS).count(OK) == REQUESTS


@pytest.mark.parametrize("cipher", ["AES-128-GCM", "AES-256-GCM", "CHACHA20-POLY1305"])
def test_a_file_arrives_whole(port, tmp_path, cipher):
    gtlsclient(port, "/files/large", "-q", "--download", tmp_path, "--max-data=50K",
               f"--ciphers=NORMAL:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:+{cipher}"
               ":%DISABLE_TLS13_COMPAT_MODE")
    assert (tmp_path / "large").read_bytes() == CONTENT


@pytest.mark.parametrize("first, later, found", [
    (1500, 1500, 1472), (1460, 1460, 1452), (1400, 1400, 1372), (1200, 1200, 1200),
    (1500, 1400, 1372), (1500, 1200, 1200)])
def test_packets_follow_the_size_that_the_path_takes(port, tmp_path, first, later, found):
    passed = []
    with narrow_link(port, lambda count: first if count < 150 else later, passed) as relay:
        gtlsclient(relay, "/files/large", "-q", "--download", tmp_path)
    assert (tmp_path / "large").read_bytes() == CONTENT
    # Until the server notices, a part-filled packet of the old size may fit the narrower path.
    settled = passed[passed.index(found, 150):]
    assert max(settled) == found and settled.count(found) > 20


def test_many_streams_outlast_a_path_that_narrows(port):
    passed = []
    with narrow_link(port, lambda count: 1500 if count < 1000 else 1200, passed) as relay:
        gtlsclient(relay, "/files/large", "-q", "-n", 8)
    assert 1472 in passed and sum(passed) > 8 * len(CONTENT)


def test_both_ways_over_a_bad_link(port, files, tmp_path):
    with bad_link(port, change_after=200) as relay:
        assert echoes(relay, files / "large", tmp_path)


@pytest.mark.parametrize("options, sign", [
    (["-v", "0x1a2a3a4a", "--preferred-versions=v1"], "VN v=0x00000001"),
    (["--groups=-GROUP-ALL:+GROUP-SECP384R1:+GROUP-X448:+GROUP-SECP256R1"],
     "CRYPTO(0x06) offset=56"),
    (["--key-update=50ms", "--delay-stream=200ms"], "key update confirmed"),
    (["--change-local-addr=50ms", "--delay-stream=200ms"], "PATH_RESPONSE"),
])
def test_changes_of_version_group_keys_and_address(port, options, sign):
    log = gtlsclient(port, "/hello", *options)
    assert sign in log and OK in log


@pytest.fixture(params=["direct", "bad link"])
def link(request, port):
    conda_program("aioquic", "python")  # A skip must come before the link, which expects traffic.
    with contextlib.nullcontext(port) if request.param == "direct" else bad_link(port, 60) as front:
        yield front


def aioquic(port, files, *more):
    script = Path(__file__).with_name("aioquic_client.py")
    subprocess.run([conda_program("aioquic", "python"), script, str(port), files / "certificate",
                    *map(str, [REQUESTS, len(CONTENT), *more])], check=True, timeout=900)


def test_aioquic(link, files):
    aioquic(link, files)


def test_a_signal_lets_open_requests_finish(files, party):
    with serve_https(files) as running:
        aioquic(port_of(running), files, running.process.pid)
        assert running.process.wait(30) == 0


def test_chromium(link, party):
    """It shuffles its post-quantum ClientHello over two packets, and names no server."""
    key = party.key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    pin = base64.b64encode(hashlib.sha256(key).digest()).decode()
    with chromium(f"--origin-to-force-quic-on=127.0.0.1:{link}",
                  f"--ignore-certificate-errors-spki-list={pin}", quic=True) as browser:
        browser.open(f"https://127.0.0.1:{link}/hello")
        browser.evaluate("""window.result = null; void (async () => {
            let count = 0;
            const options = {cache: "no-store"};
            await Promise.all(Array.from({length: 16}, async () => {
                for (let i = 0; i < %d / 16; i++) {
                    const text = await (await fetch("/hello", options)).text();
                    count += text == "Hello, world\\n";
                }
            }));
            const body = await (await fetch("/files/large", options)).arrayBuffer();
            const form = new FormData();
            form.append("large", new Blob([body]));
            const [part] = await (await fetch("/api/parts", {method: "POST", body: form})).json();
            const digest = async bytes => [...new Uint8Array(
                await crypto.subtle.digest("SHA-256", bytes))];
            result = JSON.stringify([performance.getEntriesByType("navigation")[0].nextHopProtocol,
                count, await digest(body), part.size, part.crc32]);
        })().catch(error => result = JSON.stringify(String(error)))""" % REQUESTS)
        browser.wait_for("result", patience=900)
        assert json.loads(browser.evaluate("result")) == [
            "h3", REQUESTS, list(hashlib.sha256(CONTENT).digest()), len(CONTENT),
            zlib.crc32(CONTENT)]


def test_a_client_needs_its_certificate(files, party, tmp_path):
    authority = issue("authority")
    user = issue("user", authority, hosts=["user"])
    options = ["--cert", save(tmp_path / "user", user),
               "--key", save(tmp_path / "key", user.key_pem)]
    with serve_https(files, "--tls.client_ca", save(tmp_path / "ca", authority)) as running:
        port = running.urls["https"].rsplit(":", 1)[1]
        refused = gtlsclient(port, "/hello")
        assert "CRYPTO_ERROR(0x174)" in refused and OK not in refused
        assert OK in gtlsclient(port, "/hello", *options)


def test_a_port_that_is_taken_on_udp_is_named(files, party, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", port := free_port()))
        result = subprocess.run(
            [BUILD / "check" / "tare", "serve", "--http.port", "0", "--https.port", str(port),
             "--server.state", tmp_path], capture_output=True, text=True, timeout=60)
    assert result.returncode and f"cannot listen on UDP 127.0.0.1:{port}" in result.stderr


def test_the_example_serves_any_number_from_four_streams(files, party):
    port = free_port()
    with listening([BUILD / "examples" / "hello_http3", files / "identity", port], port):
        assert gtlsclient(port, "/", "-n", REQUESTS).count(OK) == REQUESTS
        assert curl("-k", "--http2", f"https://127.0.0.1:{port}/").body == b"Hello, world\n"


@pytest.mark.parametrize("name", NETWORK_CARDS if SOAK else ["cortex-m4"])
def test_a_board(name, tmp_path):
    (tmp_path / "source").write_bytes(CONTENT[:40_000])
    with watched(WiredBoard(name, "http3", tmp_path)) as board:
        where = {"host": "10.0.2.15", "inside": board.inside}
        assert gtlsclient(443, "/hello", "-n", 100, **where).count(OK) == 100
        assert echoes(443, tmp_path / "source", tmp_path, **where)
