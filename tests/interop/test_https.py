"""HTTPS from `tare serve`, against curl, Python's ssl, Chromium and testssl.sh."""

import base64
import concurrent.futures
import hashlib
import json
import os
import random
import signal
import socket
import ssl
import stat
import subprocess
import urllib.request

import pytest

from pki import issue, save
from serving import clean_environment, free_port, listening, read_to_end, serve
from support import BUILD, SOAK, need

FLAGS = ("--https.port", 0, "--http.diagnostics", "on")
HELLO = b"GET /hello HTTP/1.0\r\n\r\n"


class Site:
    def __init__(self, server, ca):
        self.url = server.urls["https"]
        self.address = "127.0.0.1", int(self.url.rsplit(":", 1)[1])
        self.ca = ca
        self.login = server.login
        self.context = ssl.create_default_context(cafile=ca)

    def connect(self):
        return self.context.wrap_socket(socket.create_connection(self.address, 60),
                                        server_hostname="localhost", suppress_ragged_eofs=False)

    def fetch(self, path, data=None):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=self.context))
        request = urllib.request.Request(self.url + path, data, self.login)
        return opener.open(request, timeout=60).read()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    with serve(*FLAGS, "--server.state", state, "--https.hsts", 31536000,
               program=BUILD / "check" / "tare") as server:
        yield Site(server, state / "tls-cert.pem")


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_curl_gets_its_upload_back(site, version):
    content = random.Random(1).randbytes(5_000_000)
    assert subprocess.run(
        [need("curl"), "-sS", "--noproxy", "*", "--http1.1", "--cacert", site.ca, "--tls-max",
         version, "--data-binary", "@-", site.url + "/api/echo"],
        input=content, stdout=subprocess.PIPE, timeout=120).stdout == content


def test_five_thousand_handshakes_all_succeed(tmp_path):
    """One signature in 128 has a short r or s."""
    with serve(*FLAGS, "--server.state", tmp_path) as server:
        site = Site(server, tmp_path / "tls-cert.pem")

        def greet(_):
            with site.connect() as peer:
                peer.sendall(HELLO)
                return read_to_end(peer).endswith(b"Hello, world\n")

        with concurrent.futures.ThreadPoolExecutor(4) as clients:
            assert sum(clients.map(greet, range(5000))) == 5000


def test_stalled_handshakes_keep_nobody_out(tmp_path):
    with serve(*FLAGS, "--server.state", tmp_path, "--http.connections", 80,
               "--http.timeout", 600) as server:
        site = Site(server, tmp_path / "tls-cert.pem")
        stalled = [socket.create_connection(site.address) for _ in range(100)]
        for peer in stalled:
            peer.sendall(b"\x16\x03\x01\x02\x00\x01\x00\x01")
        assert site.fetch("/hello") == b"Hello, world\n"
        for peer in stalled:
            peer.close()


def test_the_first_run_makes_a_private_key_that_later_runs_keep(tmp_path):
    folder = tmp_path / "new" / "state"
    certificates = []
    for address in "127.0.0.1", "127.0.0.1", "127.0.0.2":
        with serve(*FLAGS, "--server.state", folder, "--server.bind", address) as server:
            assert "http://" not in server.banner
            assert Site(server, folder / "tls-cert.pem").fetch("/hello") == b"Hello, world\n"
        certificates.append([(folder / f"tls-{name}.pem").read_text() for name in ("key", "cert")])
    assert certificates[0] == certificates[1] and certificates[0][0] == certificates[2][0]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "tls-key.pem").stat().st_mode) == 0o600


@pytest.mark.parametrize("form", ["root first", "self-signed", "cut short"])
def test_a_certificate_put_in_the_state_folder_is_never_overwritten(tmp_path, form):
    root = issue("root")
    own = issue("own", None if form == "self-signed" else root, hosts=["localhost"])
    content = {"root first": root.pem + own.pem, "self-signed": own.pem,
               "cut short": own.pem + root.pem[:200]}[form]
    cert = save(tmp_path / "tls-cert.pem", content)
    save(tmp_path / "tls-key.pem", own.key_pem)
    if form == "cut short":
        command = [BUILD / "tare", "serve", *map(str, FLAGS), "--server.state", tmp_path]
        done = subprocess.run(command, text=True, capture_output=True, env=clean_environment(),
                              timeout=20)
        assert done.returncode == 1 and str(cert) in done.stderr and done.stderr.count("\n") == 1
    else:
        with serve(*FLAGS, "--server.state", tmp_path) as server:
            with Site(server, save(tmp_path / "ca", root, own)).connect() as peer:
                assert "own" in str(peer.getpeercert()["subject"])
    assert (tmp_path / "tls-cert.pem").read_bytes() == content


def test_a_certificate_is_replaced_without_a_restart(tmp_path):
    root = issue("root")
    first, second = (issue(name, root, hosts=["localhost"]) for name in ("first", "second"))
    both = save(tmp_path / "both.pem", root, first.key_pem, first)
    with serve(*FLAGS, "--tls.cert", both) as server:
        site = Site(server, save(tmp_path / "ca", root))
        with site.connect() as old:
            both.write_bytes((second.pem + second.key_pem).decode().encode("utf-16"))
            server.process.send_signal(signal.SIGHUP)
            assert server.process.stdout.readline() == "certificate replaced\n"
            with site.connect() as new:
                assert "second" in str(new.getpeercert()["subject"])
            old.sendall(HELLO)
            assert read_to_end(old).endswith(b"Hello, world\n")


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_only_a_client_that_the_named_authority_signed_is_served(tmp_path, version):
    root = issue("root")
    known, stranger = (issue(name, by, hosts=[name]) for name, by in (("a", root), ("b", None)))
    with serve(*FLAGS, "--server.state", tmp_path,
               "--tls.client_ca", save(tmp_path / "ca", root)) as server:
        site = Site(server, tmp_path / "tls-cert.pem")
        for party in None, stranger, known:
            shown = ["--cert", save(tmp_path / "own", party, party.key_pem)] if party else []
            got = subprocess.run([need("curl"), "-s", "--noproxy", "*", "--cacert", site.ca, *shown,
                                  "--tls-max", version, site.url + "/hello"],
                                 stdout=subprocess.PIPE, timeout=60).stdout
            assert got == (b"Hello, world\n" if party is known else b"")


@pytest.mark.parametrize("ports", [[], ["--http.port", "0"]])
def test_client_certificates_are_not_demanded_in_vain(tmp_path, ports):
    ca = save(tmp_path / "ca", issue("root"))
    done = subprocess.run([BUILD / "tare", "check", "--tls.client_ca", ca, *ports], text=True,
                          capture_output=True, env=clean_environment())
    assert done.returncode == 2 and "needs https.port" in done.stderr


def test_strict_transport_security_is_sent_over_tls_alone(tmp_path):
    with serve(*FLAGS, "--server.state", tmp_path, "--http.port", 0, "--https.hsts", 60) as server:
        with Site(server, tmp_path / "tls-cert.pem").connect() as secure, server.connect() as plain:
            secure.sendall(HELLO)
            plain.sendall(HELLO)
            assert b"\r\nStrict-Transport-Security: max-age=60\r\n" in read_to_end(secure)
            assert b"Strict" not in read_to_end(plain)


def test_a_wrong_key_is_one_clear_line(tmp_path):
    cert, key = save(tmp_path / "cert", issue("a")), save(tmp_path / "key", issue("b").key_pem)
    for flags, cause in ([cert, "--tls.key", key], "does not match"), ([cert], "no PEM or DER"):
        done = subprocess.run([BUILD / "tare", "check", "--tls.cert", *flags], text=True,
                              capture_output=True, env=clean_environment())
        assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1


def test_every_x25519_kernel_agrees(site):
    kernels = json.loads(site.fetch("/api/bench_x25519?iters=3"))
    assert len(kernels) > 2 and all(kernel["matches"] for kernel in kernels)
    with pytest.raises(urllib.error.HTTPError, match="400"):
        site.fetch("/api/bench_x25519?iters=1001")


def test_chromium_shows_the_page(site, tmp_path):
    pem = subprocess.check_output([need("openssl"), "x509", "-pubkey", "-noout", "-in", site.ca])
    key = base64.b64decode(b"".join(pem.splitlines()[1:-1]))
    pin = base64.b64encode(hashlib.sha256(key).digest()).decode()
    page = subprocess.run(
        [need("chromium"), "--headless", *["--no-sandbox"] * (os.geteuid() == 0), "--disable-gpu",
         "--disable-background-networking", "--no-proxy-server", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={tmp_path}",
         f"--ignore-certificate-errors-spki-list={pin}", "--dump-dom", site.url],
        capture_output=True, text=True, timeout=120).stdout
    assert "<title>Log in to Tare</title>" in page


def test_testssl_finds_only_the_self_signed_certificate(site, tmp_path):
    """The whole scan takes minutes, so it is part of the soak."""
    report = tmp_path / "report.json"
    subprocess.run([need("testssl"), "-n", "none", "--quiet", "--warnings", "off", "--jsonfile",
                    report, *([] if SOAK else ["--protocols", "--std"]), site.url],
                   capture_output=True, timeout=1200)
    findings = json.loads(report.read_text())
    assert any(entry["id"] == "TLS1_3" and entry["severity"] == "OK" for entry in findings)
    assert [entry for entry in findings if entry["severity"] not in ("OK", "INFO")
            and not entry["id"].startswith(("cert", "overall_grade", "engine"))] == []


@pytest.mark.parametrize("kind", ["p256", "ed25519", "rsa2048"])
def test_the_https_example_serves_from_a_file_in_any_order(kind, tmp_path):
    authority, port = issue("authority"), free_port()
    party = issue("own", authority, kind, hosts=["localhost"])
    url = f"https://localhost:{port}"
    both = save(tmp_path / "both", authority, party.key_pem, party)
    with listening([BUILD / "examples" / "https", both, url], port):
        assert subprocess.run([need("curl"), "-sS4", "--noproxy", "*", "--cacert", both, url],
                              stdout=subprocess.PIPE).stdout == b"Hello, world\n"


def test_the_https_example_names_the_fault_of_an_identity(tmp_path):
    party = issue("own", hosts=["localhost"])
    for parts, cause in (([party], "not found"), ([party.key_pem], "not found"),
                         ([party, issue("other").key_pem], "match")):
        done = subprocess.run([BUILD / "examples/https", save(tmp_path / "both", *parts),
                               "https://localhost:0"], capture_output=True, text=True, timeout=60)
        assert done.returncode == 1 and cause in done.stderr
