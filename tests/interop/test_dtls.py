"""Both roles of DTLS 1.3 against wolfSSL, and of DTLS 1.2 against OpenSSL, also with loss."""

import contextlib
import random
import select
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from pki import issue, save
from serving import free_udp_port
from support import BUILD, SOAK, need
from wolfssl_peer import IDENTITY, KEY, OFFERED, wolfssl

SHARED_KEY = {"identity": IDENTITY, "psk": KEY}
# The datagrams that are lost, by their count in each direction. OpenSSL waits twice as long after
# each loss, so chance alone would make a test last minutes.
LOSSES = [((), ()), ((2,), (1,)), ((1,), (2,))]
LOSSES += [tuple(random.Random(2 * seed + way).sample(range(7), 2) for way in (0, 1))
           for seed in range(8 * SOAK)]
SUITES = {"PSK-AES128-CCM8": "1305", "PSK-AES128-GCM-SHA256": "1301",
          "ECDHE-ECDSA-AES128-CCM8": "1305", "ECDHE-ECDSA-AES128-GCM-SHA256": "1301"}
CASES_1_2 = [(suite, loss) for index, suite in enumerate(SUITES) for loss in LOSSES
             if SOAK or loss in (LOSSES[0], [*LOSSES[1:], None, None][index - 1])]
CASES_1_3 = [(proof, loss) for index, proof in enumerate(["key", "TLS13-AES128-GCM-SHA256",
                                                          "TLS13-CHACHA20-POLY1305-SHA256",
                                                          "TLS13-AES256-GCM-SHA384"])
             for loss in LOSSES if SOAK or loss in (LOSSES[0], [*LOSSES[1:], None, None][index])]


@pytest.fixture(scope="module")
def party(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dtls")
    root = issue("root")
    leaf = issue("device", root, hosts=["localhost"])
    return {"cert": save(folder / "cert", leaf), "key": save(folder / "key", leaf.key_pem),
            "ca": save(folder / "ca", root)}


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(["timeout", "100", *map(str, command)], stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def ours(role, **options):
    return running(BUILD / "check" / "driver_dtls", role,
                   *(f"{name}={value}" for name, value in options.items()))


def line_with(process, text):
    seen = ""
    while text not in (line := process.stdout.readline().decode(errors="replace")):
        seen += line
        assert line, f"no {text!r} in {seen}"
    return line


def await_port(port):
    deadline = time.monotonic() + 30
    while f":{port:04X} " not in Path("/proc/net/udp").read_text():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def losing(port, losses, to_ours):
    """A port that leads to `port`. What goes our way comes twice; that would stall the peers'
    example programs."""
    near, far = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
    near.bind(("127.0.0.1", 0))
    far.bind(("127.0.0.1", 0))
    done, counts = threading.Event(), [0, 0]

    def relay():
        places = [None, ("127.0.0.1", port)]
        while not done.is_set():
            for each in select.select([near, far], [], [], 0.02)[0]:
                way = each is far
                data, places[way] = each.recvfrom(4096)
                is_data = data[0] == 23 or data[0] & 0xe3 == 0x23
                if is_data or counts[way] not in losses[way]:
                    for _ in range(2 if way == to_ours else 1):
                        (near if way else far).sendto(data, places[not way])
                counts[way] += not is_data

    thread = threading.Thread(target=relay)
    thread.start()
    with near, far:
        try:
            yield near.getsockname()[1]
        finally:
            done.set()
            thread.join()
    assert SOAK or all(max(lost, default=0) < count for lost, count in zip(losses, counts))


def wolfssl_command(role, proof, party):
    folder, source = wolfssl()
    words = ["-s"] if proof == "key" else ["-l", proof, "-c", party["cert"], "-k", party["key"],
                                           "-A", party["ca"]]
    return [folder / role, "-u", "-v", 4, *words], source


@pytest.mark.parametrize("proof, losses", CASES_1_3)
def test_our_server_with_wolfssl(party, proof, losses):
    command, source = wolfssl_command("client", proof, party)
    with ours("server", size=400, legacy=1, **party, identity=OFFERED, psk=KEY) as server, \
            losing(int(server.stdout.readline()), losses, 0) as port, \
            running(*command, "-p", port, "-I", cwd=source) as client:
        line = line_with(server, "data=hello wolfssl!")
        assert "version=13" in line and f"peer={OFFERED if proof == 'key' else 'device'} " in line
        line_with(client, "hello wolfssl!")
        assert client.wait(60) == 0


@pytest.mark.parametrize("proof, losses", CASES_1_3)
def test_our_client_with_wolfssl(party, proof, losses):
    command, source = wolfssl_command("server", proof, party)
    port = free_udp_port()
    with running(*command, "-p", port, "-U", cwd=source):
        await_port(port)
        with losing(port, losses, 1) as near, \
                ours("client", port=near, legacy=1,
                     **(SHARED_KEY if proof == "key" else party)) as client:
            line = line_with(client, "data=I hear you")
            assert "version=13" in line
            assert f"peer={IDENTITY if proof == 'key' else 'device'} " in line


def openssl_command(role, suite, party):
    extra = ["-nocert", "-psk_hint", "a"] if role == "s_server" else []
    words = (["-psk", KEY, "-psk_identity", IDENTITY, *extra]
             if "PSK" in suite else ["-cert", party["cert"], "-key", party["key"], "-CAfile",
                                     party["ca"], "-verify", 2, "-verify_return_error"])
    return [need("openssl"), role, "-dtls1_2", "-cipher", f"{suite}:@SECLEVEL=0", *words]


@pytest.mark.parametrize("suite, losses", CASES_1_2)
def test_our_server_with_openssl(party, suite, losses):
    with ours("server", size=400, legacy=1, **party, **SHARED_KEY) as server, \
            losing(int(server.stdout.readline()), losses, 0) as port, \
            running(*openssl_command("s_client", suite, party), "-nbio", "-connect",
                    f"127.0.0.1:{port}") as client:
        client.stdin.write(b"from openssl\n")
        line = line_with(server, "data=from openssl")
        assert f"version=12 suite={SUITES[suite]}" in line
        assert f"peer={IDENTITY if 'PSK' in suite else 'device'} " in line
        line_with(client, "from openssl")


@pytest.mark.parametrize("suite, losses", CASES_1_2)
def test_our_client_with_openssl(party, suite, losses):
    port = free_udp_port()
    with running(*openssl_command("s_server", suite, party), "-listen", "-accept",
                 f"127.0.0.1:{port}") as server:
        line_with(server, "ACCEPT")
        with losing(port, losses, 1) as near, \
                ours("client", port=near, legacy=1,
                     **(SHARED_KEY if "PSK" in suite else party)) as client:
            seen = b""
            while b"from tare" not in seen:
                assert (more := server.stdout.read(4096)), seen
                seen += more
            server.stdin.write(b"from openssl\n")
            assert f"version=12 suite={SUITES[suite]}" in line_with(client, "data=from openssl")


def test_1_2_is_refused_unless_it_is_linked(party):
    with ours("server", **party) as server, \
            running(*openssl_command("s_client", "ECDHE-ECDSA-AES128-CCM8", party), "-connect",
                    f"127.0.0.1:{int(server.stdout.readline())}") as client:
        line_with(client, "alert protocol version")


def test_the_example(tmp_path):
    (tmp_path / "key").write_bytes(bytes.fromhex(KEY))
    command, source = wolfssl_command("client", "key", None)
    with running(BUILD / "examples" / "dtls_echo", OFFERED, tmp_path / "key", 0) as server, \
            running(*command, "-p", server.stdout.readline().decode().split()[-1],
                    cwd=source) as client:
        line_with(client, "hello wolfssl!")
        line_with(server, f"from {OFFERED}")
