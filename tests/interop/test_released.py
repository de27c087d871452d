"""What a release stored opens whole. The archives in tests/released are never replaced. Keys are in
the formats of OpenSSL and OpenSSH, so none is here. tests/store has samples of the stores, and
test_wireguard.py one of the epoch."""

import contextlib
import hashlib
import http.server
import json
import subprocess
import tarfile
import threading

import pytest

from mosquitto import Mosquitto
from namespace import FAR, in_namespace
from serving import curl, serve
from snmp_peers import manage
from support import BUILD, ROOT
from test_profinet import Tool
from test_update import active_content

CONTENT = b"".join(hashlib.sha256(bytes([i])).digest() for i in range(40))
ADMIN = "-u", "admin:another sample"
URL = "http://127.0.0.1:8000/content"


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(ROOT / "tests/released/version_1.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.fixture
def broker(tmp_path):
    return Mosquitto(tmp_path)


def gateway(folder, *flags):
    (folder / "points.csv").write_text("name,type,access\ncount,u32,rw\n")
    return serve("--http.port", 0, "--server.state", folder / "state", "--points.file",
                 folder / "points.csv", "--auth.users", folder / "users", "--update.key",
                 folder / "key.pub", "--update.product", "oven", "--snmp.port", 161, "--snmp.user",
                 "operator", "--snmp.password", "sample word", "--profinet.interface", FAR,
                 "--profinet.allow", "any", *flags)


@contextlib.contextmanager
def origin(cut=False):
    """Serves CONTENT at URL, and yields the ranges that were asked for."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["Range"])
            start = int((asked[-1] or "bytes=0-")[6:-1])
            self.send_response(206 if start else 200)
            self.send_header("ETag", '"one"')
            self.send_header("Content-Length", len(CONTENT) - start)
            if start:
                self.send_header("Content-Range", f"bytes {start}-1279/1280")
            self.end_headers()
            self.wfile.write(CONTENT[start:500 if cut else None])

    asked = []
    with http.server.HTTPServer(("127.0.0.1", 8000), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield asked
        server.shutdown()


@in_namespace
def test_the_state_folder_users_and_an_image(stored, broker):
    engine = (stored / "state/snmp-engine").read_text().split()[2]
    client_id = (stored / "state/mqtt-client-id").read_text().split()[2]
    assert active_content(stored / "state") == CONTENT
    with broker.running(), broker.watching("tare/count", "-C", 100) as upstream, \
            gateway(stored, "--mqtt.url", broker.url()) as server:
        assert [json.loads(line)["value"] for line in upstream.stdout] == list(range(1, 101))
        assert f" as {client_id} " in broker.log.read_text()
        for scheme in "--basic", "--digest":
            reply = curl(scheme, "-u", "ada:a sample word", server.url + "/api/login")
            assert json.loads(reply.body) == {"user": "ada", "role": "operator"}
        route = server.url + "/api/firmware", *ADMIN
        assert json.loads(curl(*route).body)["active"]["version"] == "1.0.0"
        assert json.loads(curl(*route, "-T", stored / "image_2").body)["active"] == {
            "version": "2.0.0", "size": len(CONTENT), "sha256": hashlib.sha256(CONTENT).hexdigest()}
        assert manage("get", "-v3", "-e", engine, "-u", "operator", "-l", "authPriv", "-a",
                      "SHA-256", "-A", "sample word", "-x", "AES", "-X", "sample word", "-Oqv",
                      "127.0.0.1", ".1.3.6.1.6.3.10.2.1.2.0") == "2\n"
        assert Tool().identify()[0] == b"line-1.tank"


@in_namespace
def test_a_cut_download(stored):
    with origin() as asked:
        subprocess.run([BUILD / "tare", "get", URL, "-o", stored / "download"], check=True)
    assert asked == ["bytes=500-"] and (stored / "download").read_bytes() == CONTENT
