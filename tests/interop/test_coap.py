"""CoAP in both roles against libcoap, plain and over DTLS 1.2, and from the emulated board."""

import json
import os
import random
import re
import socket
import subprocess

import pytest

from firmware_support import WiredBoard, watched
from images import NETWORK_CARDS
from pki import issue, save
from serving import curl, free_udp_port, run_tare, serve
from support import BUILD, SOAK
from test_dtls import await_port, line_with, running
from unpacked import unpacked

PROGRAM = BUILD / "check" / "tare"
KEY = "0123456789abcdef-key"
LOGIN = ["-u", "sensor", "-k", KEY]
NOTE = "".join(random.Random(1).choices("abcdefgh é", k=800))
POINTS = ("name,type,access,value,size\nlevel,f32,r,1.5,\nsetpoint,i16,rw,20,\n"
          "note,text,rw,a,1024\nkühl raum/1,bool,r,on,\n")


def libcoap(name, *words):
    root = unpacked("libcoap3-bin", "libcoap3")
    library = next(root.glob("usr/lib/*/libcoap*")).parent
    return ["env", f"LD_LIBRARY_PATH={library}", root / "usr/bin" / f"coap-{name}", *words]


def ask(*words, kind="notls", inside=(), wait=30):
    command = [*inside, *libcoap(f"client-{kind}", "-B", wait, *words)]
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, timeout=90).stdout.strip()


def tare(*words, text=False, **options):
    return run_tare(*words, program=PROGRAM, text=text, **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coap")
    root = issue("root")
    leaf = issue("device", root, hosts=["localhost"])
    save(folder / "ca", root), save(folder / "cert", leaf), save(folder / "key", leaf.key_pem)
    (folder / "points.csv").write_text(POINTS)
    (folder / "keys").write_text(f"other:0x{'ab' * 16}\nsensor:{KEY}\n")
    (folder / "psk").write_text(f"sensor:{KEY}\n")
    return folder


def gateway(files, *flags):
    return serve("--coap.port", 0, "--coaps.port", 0, "--points.file", files / "points.csv", *flags,
                 program=PROGRAM)


@pytest.fixture(scope="module")
def urls(files):
    with gateway(files, "--coaps.keys", files / "keys", "--coap.read_only", "off") as server:
        yield server.urls


@pytest.mark.parametrize("kind", ["notls", "openssl", "gnutls"])
def test_libcoap_reads_writes_and_discovers(urls, kind):
    def call(path, *words):
        plain = kind == "notls"
        return ask(*[] if plain else LOGIN, *words, urls["coap" if plain else "coaps"] + path,
                   kind=kind)

    assert call("/points/level") == call("/points/level", "-N") == "1.5"
    assert json.loads(call("/points/level", "-A", 50))["quality"] == "good"
    assert call("/points/level", "-m", "put", "-e", 2) == "4.05 the point is read-only"
    assert call("/points/none") == "4.04 no such point"
    assert call("/points/note", "-m", "put", "-b", 64, "-e", NOTE + kind) == ""
    assert call("/points/note") == call("/points/note", "-b", 16) == (NOTE + kind).strip()
    links = re.findall("<(.*?)>", call("/.well-known/core"))
    assert len(links) == 4 and call(links[3]) == "true"
    assert call("/.well-known/core?href=/points/s*") == '</points/setpoint>;ct="0 50";obs'


@pytest.mark.parametrize("scheme", ["coap", "coaps"])
def test_libcoap_observes(urls, scheme):
    command = libcoap("client-openssl", *LOGIN, "-s", 60, "-w", urls[scheme] + "/points/setpoint")
    with running("stdbuf", "-oL", *command) as observer:
        assert observer.stdout.readline()
        for value in 101, 102, 103:
            done = tare("put", urls["coap"] + "/points/setpoint", "-", given=b"%d\n" % value)
            assert done.returncode == 0
            line_with(observer, str(value))


def test_libcoap_proves_its_address_for_a_long_notification(urls):
    url = urls["coap"] + "/points/note"
    assert tare("put", url, "-", given=b"short").returncode == 0
    with running("stdbuf", "-oL", *libcoap("client-notls", "-s", 60, "-w", url)) as observer:
        assert observer.stdout.readline() == b"short\n"
        assert tare("put", url, "-", given=b"long" * 100).returncode == 0
        line_with(observer, "long" * 100)


def test_without_a_login_nobody_writes_and_faults_are_counted(files):
    with gateway(files, "--tls.cert", files / "cert", "--tls.key", files / "key",
                 "--http.port", 0) as server:
        for scheme in "coap", "coaps":
            url = server.urls[scheme] + "/points/setpoint"
            with socket.socket(type=socket.SOCK_DGRAM) as peer:
                peer.sendto(b"\x40", ("127.0.0.1", int(server.urls[scheme].split(":")[2])))
            words = ["-n", url] if scheme == "coaps" else [url]
            assert ask("-m", "put", "-e", 1, *words, kind="openssl").endswith(
                "4.05 this port is read-only")
            assert ask(*words, kind="openssl").split()[-1] == "20"
        lines = curl("-u", f"admin:{server.password}", server.url + "/metrics").body.splitlines()
        assert {b"tare_coap_malformed_total 1", b"tare_dtls_dropped_total 1"} <= set(lines)


def test_only_keys_admit_where_there_are_keys(urls, files):
    url = urls["coaps"] + "/points/level"
    assert tare("get", url, "--psk", files / "psk").stdout == b"1.5"
    assert "1.5" not in ask("-n", url, kind="openssl", wait=1).split()
    assert b"handshake failed" in tare("get", url, "--ca", files / "ca").stderr


def test_certificates_and_the_read_only_port(files):
    identity = ["--cert", files / "cert", "--key", files / "key"]
    with gateway(files, "--tls.cert", files / "cert", "--tls.key", files / "key",
                 "--coaps.client_ca", files / "ca") as server:
        url = server.urls["coaps"].replace("127.0.0.1", "localhost") + "/points/setpoint"
        plain = server.urls["coap"] + "/points/setpoint"
        assert tare("put", url, "-", "--ca", files / "ca", *identity, given=b"5").returncode == 0
        assert b"4.05" in tare("put", plain, "-", given=b"6").stderr
        assert tare("put", url, "-", "--ca", files / "ca", given=b"7").returncode == 1
        for kind in "openssl", "gnutls":
            assert ask("-c", files / "cert", "-j", files / "key", "-C", files / "ca", url,
                       kind=kind).split()[-1] == "5"


def test_amplification(urls):
    """Prints the factors that docs/coap.md states."""
    factors = []
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.settimeout(30)
        peer.connect(("127.0.0.1", int(urls["coap"].split(":")[2])))
        for size in range(1, 600, 3):
            write = b"\x40\3" + size.to_bytes(2, "big") + b"\xb6points\4note\xff" + b"a" * size
            peer.send(write)
            assert peer.recv(2048)[1] == 0x44
            for options in (b"\xb6points\4note", b"\xb6points\4note\x61\x32",
                            b"\xbb.well-known\4core"):
                peer.send(request := b"\x40\1\0\0" + options)
                reply = peer.recv(2048)
                assert reply[1] == 0x45
                factors.append(((len(reply) + 28) / (len(request) + 28), len(reply) / len(request)))
    print("with headers, without:", *map(max, zip(*factors)))
    assert 2 < max(factors)[0] <= 3


@pytest.mark.parametrize("kind, proof", [("notls", None), ("openssl", "key"), ("gnutls", "key"),
                                         ("openssl", "certificate")])
def test_get_and_put_with_libcoap(files, tmp_path, kind, proof):
    content = random.Random(2).randbytes(2_000_000 if SOAK else 30_000)
    (tmp_path / "source").write_bytes(content)
    port = free_udp_port()
    theirs, ours = {None: ([], []), "key": (["-k", KEY], ["--psk", files / "psk"]),
                    "certificate": (["-c", files / "cert", "-j", files / "key", "-n"],
                                    ["--ca", files / "ca"])}[proof]
    url = f"coaps://localhost:{port}" if proof else f"coap://127.0.0.1:{port}"
    with running(*libcoap(f"server-{kind}", "-A", "127.0.0.1", "-p", port - bool(proof), "-d", 5,
                          *theirs)):
        await_port(port)
        done = tare("put", f"{url}/new", tmp_path / "source", *ours)
        assert done.returncode == 0, done.stderr
        assert tare("get", f"{url}/new", "-o", tmp_path / "copy", *ours).returncode == 0
        assert (tmp_path / "copy").read_bytes() == content
        assert b"answered 4.04" in tare("get", f"{url}/none", *ours).stderr
        if not proof:
            assert tare("get", f"{url}/async?1").stdout == b"done"
            states = tare("get", f"{url}/time?ticks", "--observe", 3).stdout.split()
            assert len(states) == 3 and int(states[0]) < int(states[2])
            assert b"no further states" in tare("get", f"{url}/", "--observe", 2).stderr
    assert sorted(os.listdir(tmp_path)) == ["copy", "source"]


@pytest.mark.parametrize("text, cause", [
    (f"\ufeff# Keys\r\n\r\n sensor : 0X{KEY.encode().hex().upper()} \r\n", ""),
    ("sensor:short", "line 1 needs a key of 16 to 64 bytes"), ("\nsensor", "line 2 is not"),
    (f"a:{KEY}\na:{KEY}", '"a" twice'), (f"a:0x{KEY}", "not hex"), ("", "has no line")])
def test_key_files(urls, tmp_path, text, cause):
    (tmp_path / "psk").write_bytes(text.encode())
    done = tare("get", urls["coaps"] + "/points/level", "--psk", tmp_path / "psk", text=True)
    assert (done.returncode, done.stdout) == ((2, "") if cause else (0, "1.5"))
    assert cause in done.stderr and KEY not in done.stderr


def test_the_example():
    with running(BUILD / "examples" / "coap_clock", 0) as example:
        url = f"coap://127.0.0.1:{int(example.stdout.readline().split()[-1])}/seconds"
        with running("stdbuf", "-oL", *libcoap("client-notls", "-s", 60, "-w", url)) as observer:
            assert int(observer.stdout.readline()) < int(observer.stdout.readline())


@pytest.mark.parametrize("name", NETWORK_CARDS if SOAK else ["cortex-m4"])
def test_a_board(name, tmp_path):
    with watched(WiredBoard(name, "coap", tmp_path)) as board:
        line = re.search(r"board:(\w+)", board.banner)
        (tmp_path / "psk").write_text(line[0])
        url = "://10.0.2.15/points/setpoint"
        assert ask("coap" + url, inside=board.inside) == "20"
        assert ask("-u", "board", "-k", line[1], "-m", "put", "-e", 21, "coaps" + url,
                   kind="openssl", inside=board.inside) == ""
        assert subprocess.check_output([*board.inside, BUILD / "tare", "get", "coaps" + url,
                                        "--psk", tmp_path / "psk"], timeout=90) == b"21"
