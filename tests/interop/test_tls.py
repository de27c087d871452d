"""Both roles of TLS 1.3 and 1.2 against OpenSSL 3.0, OpenSSL 3.6 and GnuTLS."""

import contextlib
import re
import subprocess
import time

import pytest

from pki import drive, driver_command, issue, save
from serving import free_port, listening
from support import conda_program, need

PSK = "0123456789abcdef" * 4
EXPORT = ["-keymatexport", "EXPERIMENTAL-tare", "-keymatexportlen", 20]
VERSIONS = {12: ["-tls1_2"], 13: ["-tls1_3"]}
GNUTLS = {12: "NORMAL:-VERS-ALL:+VERS-TLS1.2", 13: "NORMAL:-VERS-ALL:+VERS-TLS1.3"}
CHOICES = [
    ("p256", ["-groups", "X25519"], "version=13 suite=1301 group=001d"),
    ("ed25519", ["-ciphersuites", "TLS_AES_256_GCM_SHA384"], "suite=1302"),
    ("rsa2048", ["-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256"], "suite=1303"),
    ("rsa4096", ["-groups", "P-256"], "group=0017"),
    ("p256", ["-groups", "X448:P-384"], "version=13 suite=1301 group=0018"),
    ("p256", ["-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-GCM-SHA256"], "version=12 suite=1301"),
    ("ed25519", ["-tls1_2", "-cipher", "ECDHE-ECDSA-CHACHA20-POLY1305"], "suite=1303"),
    ("rsa2048", ["-tls1_2", "-cipher", "ECDHE-RSA-AES256-GCM-SHA384"], "suite=1302"),
    ("rsa2048", ["-tls1_2", "-sigalgs", "RSA+SHA256", "-groups", "P-384"], "group=0018"),
]


@pytest.fixture
def files(tmp_path):
    """Gives the `cert` and `key` of a new party, and has its root as `.ca`."""
    root = issue("root")
    middle = issue("middle", root)

    def party(kind="p256", name="device", hosts=("localhost",), **options):
        leaf = issue(name, middle, kind, hosts=hosts, **options)
        return {"cert": save(tmp_path / name, leaf, middle),
                "key": save(tmp_path / f"{name}.key", leaf.key_pem)}

    party.ca = save(tmp_path / "ca", root)
    return party


def identity_flags(party):
    return ["-cert", party["cert"], "-cert_chain", party["cert"], "-key", party["key"]]


@contextlib.contextmanager
def our_server(**options):
    """Yields a list that holds the port, and afterwards the server's lines."""
    with subprocess.Popen(driver_command("server", **options), stdout=subprocess.PIPE,
                          text=True) as process:
        try:
            result = [process.stdout.readline().strip()]
            yield result
            result[0] = process.communicate(timeout=60)[0]
            assert process.returncode == 0
        finally:
            process.kill()


def talk(command, *lines):
    """Sends each line, waits for its echo if it is no command, and returns all the output."""
    with subprocess.Popen(["timeout", "60", *map(str, command)], stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        output = b""
        for line in lines or ["ping"]:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(line.encode() + b"\n")
            wanted = b"KEYUPDATE\n" if line == "K" else line[-20:].encode() + b"\n"
            while (seen := process.stdout.readline()) and not seen.endswith(wanted):
                output += seen
            output += seen
        return (output + process.communicate()[0]).decode(errors="replace")


def s_client(port, files, *flags, lines=(), program=None):
    return talk([program or need("openssl"), "s_client", "-connect", f"127.0.0.1:{port}", "-CAfile",
                 files.ca, "-verify_return_error", "-verify_hostname", "localhost", *flags], *lines)


@contextlib.contextmanager
def s_server(*flags, program=None):
    port = free_port()
    with listening([program or need("openssl"), "s_server", "-accept", f"127.0.0.1:{port}", "-www",
                    *flags], port, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        yield port


@pytest.mark.parametrize("kind, flags, expected", CHOICES)
def test_openssl_dials_us_and_exports_the_same_key(files, kind, flags, expected):
    with our_server(**files(kind), alpn="b,a") as ours:
        theirs = s_client(ours[0], files, *flags, *EXPORT, "-alpn", "a,b")
    assert expected in ours[0] and "alpn=b " in ours[0] and "end of input" in ours[0]
    assert "ping" in theirs and re.search(r"key=(\w+)", ours[0])[1].upper() in theirs


@pytest.mark.parametrize("kind, flags, expected", [*CHOICES, ("p384", [], "version=13")])
def test_we_dial_openssl_and_then_resume(files, kind, flags, expected):
    with s_server(*identity_flags(files(kind)), *flags, "-alpn", "b") as port:
        done = drive("client", port=port, ca=files.ca, alpn="a,b", rounds=3)
    assert expected in done.stdout and done.stdout.count("peer=device alpn=b pre_shared=0") == 3
    assert re.findall(r"resumed=(\d)", done.stdout) == ["0", "1", "1"]
    assert done.stdout.count("end of input") == 3 and done.stderr.count("Reused,") == 2


@pytest.mark.parametrize("flags", [["-tls1_2"], ["-tls1_3"], ["-groups", "X448:P-256"]])
def test_openssl_resumes_and_keeps_its_identity(files, tmp_path, flags):
    with our_server(**files(), ca=files.ca, rounds=2) as ours:
        s_client(ours[0], files, *flags, "-sess_out", tmp_path / "session",
                 *identity_flags(files("rsa2048", "operator")))
        assert "Reused," in s_client(ours[0], files, *flags, "-sess_in", tmp_path / "session")
    assert "resumed=0 peer=operator" in ours[0] and "resumed=1 peer=operator" in ours[0]
    assert "pre_shared=0" in ours[0] and "pre_shared=1" not in ours[0]


def test_the_hybrid_group_with_openssl_3_6(files):
    program = conda_program("openssl=3.6", "openssl")
    for groups in "X25519MLKEM768:X25519", "*SecP384r1MLKEM1024:X25519MLKEM768":
        with our_server(**files()) as ours:
            assert "ping" in s_client(ours[0], files, "-groups", groups, program=program)
        assert "group=11ec" in ours[0]
    with s_server(*identity_flags(files()), "-groups", "X25519MLKEM768", program=program) as port:
        assert "group=11ec resumed=1" in drive("client", port=port, ca=files.ca, rounds=2).stdout


def test_a_retry_with_a_cookie_alone(files):
    port = free_port()
    with listening([need("openssl"), "s_server", "-accept", f"127.0.0.1:{port}", "-stateless",
                    *identity_flags(files())], port, stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        with subprocess.Popen(driver_command("client", port=port, ca=files.ca, send="marker\n"),
                              stdout=subprocess.PIPE) as client:
            try:
                assert b"version=13" in client.stdout.readline()
                assert b"marker\n" in iter(server.stdout.readline, b"")
            finally:
                client.kill()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind", ["p256", "rsa2048"])
def test_we_show_a_client_certificate(files, version, kind):
    with s_server(*identity_flags(files()), *VERSIONS[version], "-Verify", 3, "-CAfile", files.ca,
                  "-verify_return_error") as port:
        assert "CN=operator" in drive("client", port=port, ca=files.ca,
                                      **files(kind, "operator")).stderr.replace(" = ", "=")
        assert re.search("refused our|failed", drive("client", port=port, ca=files.ca).stdout)


@pytest.mark.parametrize("version", VERSIONS)
def test_we_refuse_a_client_without_a_good_certificate(files, version):
    with our_server(**files(), ca=files.ca, rounds=2) as ours:
        assert "alert" in s_client(ours[0], files, *VERSIONS[version])
        assert "expired" in s_client(ours[0], files, *VERSIONS[version],
                                     *identity_flags(files(name="old", days=(-9, -2))))
    assert "no certificate" in ours[0] and "expired" in ours[0] and "version" not in ours[0]


@pytest.mark.parametrize("flags", [[], ["-groups", "X448:P-256"]])
def test_pre_shared_keys(files, flags):
    with our_server(psk=PSK, rounds=2) as ours:
        for key in PSK, PSK[::-1]:
            theirs = s_client(ours[0], files, "-psk", key, "-psk_identity", "sensor", *flags)
            assert ("ping" in theirs) == (key == PSK)
    assert "peer=sensor alpn= pre_shared=1" in ours[0] and "another key" in ours[0]
    with s_server("-nocert", "-psk", PSK, "-psk_identity", "sensor", *flags) as port:
        said = drive("client", port=port, psk=PSK).stdout
        assert "end of input" in said and "pre_shared=1" in said
    with s_server(*identity_flags(files())) as port:
        assert "unknown issuer" in drive("client", port=port, psk=PSK).stdout


def test_keys_are_updated_from_either_side(files):
    with our_server(**files(), update=1) as ours:
        theirs = s_client(ours[0], files, "-msg", lines=["one", "K", "two", "x" * 5000 + "three"])
    assert theirs.count("<<< TLS 1.3, Handshake [length 0005], KeyUpdate") == 2
    assert "three" in theirs and "end of input" in ours[0]
    with s_server(*identity_flags(files())) as port:
        assert "</HTML>" in drive("client", port=port, ca=files.ca, update=1).stderr


def test_early_data_meant_for_another_server_is_skipped(files, tmp_path):
    port, session = free_port(), tmp_path / "session"
    with listening([need("openssl"), "s_server", "-accept", f"127.0.0.1:{port}", "-early_data",
                    *identity_flags(files())], port, stdin=subprocess.PIPE,
                   stdout=subprocess.DEVNULL) as server:
        with subprocess.Popen([need("openssl"), "s_client", "-connect", f"127.0.0.1:{port}",
                               "-sess_out", session], stdin=subprocess.PIPE,
                              stdout=subprocess.DEVNULL) as client:
            while not (session.exists() and "END" in session.read_text()):
                assert client.poll() is None and server.poll() is None
                time.sleep(0.02)
    for flags in [], ["-groups", "X448:P-256"]:
        with our_server(**files()) as ours:
            theirs = s_client(ours[0], files, "-sess_in", session, "-early_data",
                              save(tmp_path / "early", b"e" * 3000), *flags)
        assert "Early data was rejected" in theirs and "ping" in theirs and "eee" not in theirs


@pytest.mark.parametrize("flags, alert, cause", [
    (["-tls1_1", "-cipher", "ALL:@SECLEVEL=0"], 70, "no TLS version"),
    (["-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA"], 40, "no cipher suite"),
    (["-tls1_2", "-fallback_scsv"], 86, "forced down"),
    (["-groups", "X448"], 40, "no cipher suite"), (["-alpn", "c"], 120, "application protocol")])
def test_a_refusal_has_the_right_alert(files, flags, alert, cause):
    with our_server(**files(), alpn="a") as ours:
        assert f"SSL alert number {alert}" in s_client(ours[0], files, *flags)
    assert cause in ours[0]


def test_renegotiation_is_refused(files):
    with our_server(**files()) as ours:
        s_client(ours[0], files, "-tls1_2", lines=["ping", "R"])
    assert "out of order" in ours[0]


def test_a_huge_certificate_passes_or_names_the_limit(files):
    party = files(hosts=["localhost", *(f"host-{i:04}.a-long-name.test" for i in range(800))])
    with s_server(*identity_flags(party)[:2], "-key", party["key"], "-cert_chain",
                  party["cert"]) as port:
        assert "message_limit" in drive("client", port=port, ca=files.ca).stdout
        assert "end of input" in drive("client", port=port, ca=files.ca, message_limit=65536).stdout
        assert "another name" in drive("client", port=port, ca=files.ca, message_limit=65536,
                                       host="other.test").stdout
    with our_server(**party) as ours:
        assert "ping" in s_client(ours[0], files)


@pytest.mark.parametrize("version", GNUTLS)
def test_gnutls_dials_us_with_small_records_and_a_certificate(files, version):
    party = files("p256", "operator")
    with our_server(**files("rsa2048"), ca=files.ca, rounds=2) as ours:
        theirs = talk([need("gnutls-cli"), "127.0.0.1", "-p", ours[0], "--resume",
                       "--verify-hostname=localhost", "--x509cafile", files.ca,
                       "--priority", GNUTLS[version],
                       "--waitresumption", "--recordsize=512", "--x509certfile", party["cert"],
                       "--x509keyfile", party["key"]])
    assert "ping" in theirs and "resumed session" in theirs
    assert ours[0].count(f"version={version}") == 2 and "resumed=1 peer=operator" in ours[0]


@pytest.mark.parametrize("priority, expected", [
    (GNUTLS[12], "version=12"), (GNUTLS[13], "version=13"),
    (GNUTLS[12] + ":%NO_SESSION_HASH", "extended master secret")])
def test_we_dial_gnutls(files, priority, expected):
    """gnutls-serv cannot be told an address, so it runs in a network namespace of its own."""
    party = files()
    script = ('ip link set lo up; timeout 60 "$1" -q --http -p 4433 --priority "$2" '
              '--x509certfile "$3" --x509keyfile "$4" >/dev/null 2>&1 & shift 4; '
              'until ss -ltn | grep -q 4433; do sleep 0.05; done; "$@"; kill $!')
    output = subprocess.run(
        [need("unshare"), "-Urn", "sh", "-c", script, "sh", need("gnutls-serv"), priority,
         party["cert"], party["key"], *driver_command("client", port=4433, ca=files.ca, rounds=2)],
        capture_output=True, text=True, timeout=90).stdout
    assert output.count(expected) == 2
    assert "version" not in expected or "resumed=1" in output
