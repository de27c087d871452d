"""The command line and the settings."""

import json
import signal
import socket
import urllib.error
import urllib.request

import pytest

from serving import run_tare, serve
from support import BUILD

CLEAN = "[server]\nroot = www\n\n[http]\nport = 8123\nconnections = 7\ndiagnostics = on\n"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def tare(*words, **environment):
    return run_tare(*words, program=BUILD / "check" / "tare", **environment)


def assert_refused(done, *names, status=2):
    assert done.returncode == status and done.stdout == ""
    assert done.stderr.count("\n") == 1 and all(name in done.stderr for name in names)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "www").mkdir()
    path = tmp_path / "tare.ini"
    path.write_text(CLEAN)
    return path


@pytest.mark.parametrize("command", [[], ["serve"], ["check"], ["bench"]])
def test_help_has_an_example(command):
    done = tare(*command, "--help")
    assert done.returncode == 0 and "Example:" in done.stdout


def test_flags_beat_the_environment_which_beats_the_file(config):
    assert ":8123/" in tare("check", "--config", config).stdout
    assert ":2/" in tare("check", "--config", config, TARE_HTTP_PORT="2").stdout
    assert ":3/" in tare("check", "--http.port=3", "--config", config, TARE_HTTP_PORT="2").stdout
    assert "http://127.0.0.1:8080/" in tare("check").stdout


@pytest.mark.parametrize("origins", ["*", "https://a.test, http://[::1]:3000"])
def test_origins_are_accepted(origins):
    assert tare("check", "--http.cors", origins).returncode == 0


@pytest.mark.parametrize("saved", [
    CLEAN.encode("utf-8-sig"), CLEAN.encode("utf-16"), CLEAN.replace("\n", "\r\n").encode(),
    CLEAN.replace("\n", "\r").encode(), CLEAN.upper().replace("WWW", "www").encode(),
    ("; title\n\n" + CLEAN.replace("\n", "  # note\n\t")).encode(), CLEAN.strip().encode(),
    CLEAN.replace("www", '"www"').replace(" = ", ":").encode(),
    b"server.root=www\nhttp.port=8123\nhttp.connections=7"], ids=range(9))
def test_variants_of_a_file_read_like_the_clean_one(config, saved):
    expected = tare("check", "--config", config).stdout
    config.write_bytes(saved)
    assert tare("check", "--config", config).stdout == expected != ""


@pytest.mark.parametrize("text, names", [
    ("[http]\n\nprot = 1", ["line 3", "http.prot", "http.port"]),
    ("[http]\nport = 65536", ["line 2", "http.port", "65535"]),
    ("[http]\nport = 1\nPort = 2", ["line 3", "line 2"]),
    ("[http\nport = 1", ["line 1"]),
    ("[http]\ndiagnostics = maybe", ["on or off"]),
    ("[http]\ncors = https://a.test, https://b.test/", ["line 2", "http.cors", "b.test/"]),
    ("[http]\ncors = *, https://a.test", ["http.cors", "origins"]),
    ("[http]\ncors = a.test", ["http.cors", "origins"]),
    ("[server]\nbind = example", ["server.bind", "address"]),
    ("[server]\nroot = nowhere", ["line 2", "nowhere", "No such file"]),
    ("[server]\nroot = 'www", ["quotes"])])
def test_a_bad_file_is_one_clear_line(config, text, names):
    config.write_text(text)
    assert_refused(tare("check", "--config", config), *names)


def test_wrong_usage_is_one_clear_line():
    assert_refused(tare("srve"), "srve")
    assert_refused(tare("serve", "--http.port"), "http.port", "value")
    assert_refused(tare("serve", "--http.port", "1\n2"), "1\\x0a2")
    assert_refused(tare("serve", "--config", "/nowhere.ini"), "/nowhere.ini")
    assert_refused(tare("check", TARE_HTTP_PROT="1"), "TARE_HTTP_PROT", "http.port")
    assert_refused(tare("bench", "nothing-like-it"), "nothing-like-it")


@pytest.mark.parametrize("first, second, transport", [
    ("dnp3", "iec104", "TCP"), ("http", "https", "TCP"), ("http", "dns", "TCP"),
    ("enip", "modbus", "TCP"), ("coap", "coaps", "UDP"), ("https", "ntp", "UDP"),
    ("dns", "snmp", "UDP"), ("bacnet", "enip", "UDP")])
def test_two_services_on_one_port_are_refused(first, second, transport):
    for command in "check", "serve":
        done = tare(command, f"--{first}.port=2404", **{f"TARE_{second.upper()}_PORT": "2404"})
        assert_refused(done, f"{first}.port (command line)", f"{second}.port (TARE_",
                       f"{transport} port 2404")


def test_tcp_and_udp_may_share_a_number_and_any_may_ask_for_a_free_one():
    assert tare("check", "--http.port=5683", "--coap.port=5683").returncode == 0
    assert tare("check", "--dnp3.port=0", "--iec104.port=0").returncode == 0


@pytest.mark.parametrize("outer, inner, clashes", [
    (None, "127.0.0.1", True), ("127.0.0.1", "127.0.0.1", True), ("0.0.0.0", "127.0.0.1", True),
    ("127.0.0.1", "::", True), ("127.0.0.2", "127.0.0.1", False), ("0.0.0.0", "::1", False)])
def test_a_tunnel_may_not_share_a_port_on_one_address(outer, inner, clashes, tmp_path):
    key = "B" * 42 + "A="
    (tmp_path / "wg.conf").write_text(f"[Interface]\nPrivateKey = {key}\nListenPort = 5683\n"
                                      f"[Peer]\nPublicKey = C{key[1:]}\nAllowedIPs = 10.7.0.1\n")
    (tmp_path / "wg.conf").chmod(0o600)
    done = tare("check", "--wireguard.config", tmp_path / "wg.conf", "--coap.port=5683",
                "--server.bind", inner, *(["--wireguard.bind", outer] if outer else []))
    if clashes:
        assert_refused(done, "coap.port", "ListenPort", "UDP port 5683")
    else:
        assert done.returncode == 0, done.stderr


def test_a_busy_port_is_one_clear_line():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert_refused(tare("serve", "--http.port", port), str(port), "in use", status=1)


def test_naming_a_port_turns_diagnostics_off_and_an_interrupt_is_clean():
    with serve("--http.port", 0) as server:
        assert "memory:" in server.banner
        with pytest.raises(urllib.error.HTTPError, match="404"):
            OPENER.open(server.url + "/hello")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0


def test_ipv6_is_served():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with serve("--http.port", 0, "--server.bind", "::1", "--http.cors", "*") as server:
        reply = OPENER.open(urllib.request.Request(server.url, headers=server.login))
        assert reply.headers["Access-Control-Allow-Origin"] == "*"


def test_bench_reports_kernels_against_their_baseline():
    rows = tare("bench", "x25519_portable", "--iterations", 2).stdout.splitlines()[1:]
    assert len(rows) == 2 and " 1.00x " in rows[0] and rows[1].endswith("x x25519_portable32")


def test_bench_writes_json():
    rows = json.loads(tare("bench", "crc32$", "--json", "--size", 99, "--iterations", 5).stdout)
    assert [(row["name"], row["bytes"]) for row in rows] == [("crc32", 99)]
    assert rows[0]["ns_per_op"] > 0
