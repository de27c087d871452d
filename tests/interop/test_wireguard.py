"""`tare serve` and the example against wireguard-go, at the two ends of a private cable."""

import contextlib
import os
import re
import socket
import subprocess
import threading

import pytest

from namespace import FAR, NEAR, in_namespace
from serving import clean_environment, curl, run_tare, serve
from support import BUILD, SOAK, eventually, need
from wireguard_peer import Keys, forged_initiation, wg, wireguard_go

CALLS_PEER = "Endpoint = 192.0.2.1:51820\n"
CALLS_TARE = "Endpoint = 192.0.2.2:51821\n"


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def pings(address, *options):
    return not subprocess.run([need("ping"), "-c1", "-W2", *options, address],
                              capture_output=True).returncode


@contextlib.contextmanager
def cabled(folder, ours="", theirs=""):
    """Writes our file, and yields the peer at the cable's far end."""
    own, far, shared = Keys(), Keys(), f"PresharedKey = {wg('genpsk')}\n"
    (folder / "plant.conf").touch(0o600)
    (folder / "plant.conf").write_text(
        f"[Interface]\nPrivateKey = {own.private}\nAddress = 10.7.0.2/32, fd07::2/64\n"
        f"ListenPort = 51821\n\n[Peer]\nPublicKey = {far.public}\n{shared}"
        f"AllowedIPs = 10.7.0.1/25, 10.7.0.1, fd07::/64\n{ours}")
    with wireguard_go(f"[Interface]\nPrivateKey = {far.private}\nListenPort = 51820\n[Peer]\n"
                      f"PublicKey = {own.public}\n{shared}AllowedIPs = 10.7.0.2, fd07::2\n{theirs}",
                      ["unshare", "-n"]) as peer:
        ip("link", "set", FAR, "netns", peer.pid)
        ip("address", "add", "192.0.2.2/24", "dev", NEAR)
        peer.ip(f"address add 192.0.2.1/24 dev {FAR}", f"link set {FAR} up", "link set lo up")
        peer.own, peer.far = own, far
        yield peer


def gateway(folder, *flags):
    return serve("--wireguard.config", folder / "plant.conf", "--server.state", folder / "state",
                 "--http.port", 8080, "--auth.password", "a long password", *flags)


def counter(name):
    text = curl("-u", "admin:a long password", "http://127.0.0.1:8080/metrics").body.decode()
    return int(re.search(rf"^tare_wireguard_{name}_total (\d+)", text, re.M)[1])


@in_namespace
def test_the_peer_starts_and_reads_a_service_bound_to_the_tunnel(tmp_path):
    (tmp_path / "www").mkdir()
    (tmp_path / "www/large").write_bytes(content := os.urandom(5_000_000))
    with cabled(tmp_path, theirs=CALLS_TARE) as peer:
        before = ip("route", "show", "table", "all", "type", "unicast")
        root = tmp_path / "www"
        with gateway(tmp_path, "--server.bind", "10.7.0.2", "--server.root", root) as tare:
            assert f"interface plant, public key {peer.own.public}" in tare.banner
            assert curl("http://10.7.0.2:8080/files/large", wrapper=peer.inside) == (200, content)
            assert peer.pings("fd07::2") and peer.pings("10.7.0.2", "-Mdo", "-s1392")
            assert pings("10.7.0.1", "-s4000")
        assert ip("route", "show", "table", "all", "type", "unicast") == before


@in_namespace
def test_we_start_and_traffic_follows_either_side_to_a_new_endpoint(tmp_path):
    with cabled(tmp_path, ours=CALLS_PEER) as peer, gateway(tmp_path):
        assert pings("10.7.0.1") and pings("fd07::1")
        peer.run("wg", "set", "wg9", "listen-port", 40000)
        assert peer.pings("10.7.0.2") and pings("10.7.0.1")
        ip("address", "del", "192.0.2.2/24", "dev", NEAR)
        ip("address", "add", "192.0.2.77/24", "dev", NEAR)
        assert pings("10.7.0.1") and peer.pings("10.7.0.2")
        assert peer.show("endpoints") == "192.0.2.77:51821" and counter("handshakes") == 1
        peer.ip("address add 10.7.0.200/32 dev wg9")
        assert not peer.pings("10.7.0.2", "-I10.7.0.200", "-W0.2")
        assert counter("denied") == 1


@in_namespace
def test_handshakes_are_taken_after_a_restart_with_the_clock_behind(tmp_path):
    (tmp_path / "state").mkdir(0o700)
    epoch = tmp_path / "state/wireguard-epoch"
    epoch.write_text("tare-wireguard-epoch 1 9000000000\n")
    with cabled(tmp_path, ours=CALLS_PEER):
        for _ in range(2):
            with gateway(tmp_path):
                assert pings("10.7.0.1")
        assert epoch.read_text() == "tare-wireguard-epoch 1 9000000002\n"
        epoch.unlink()
        with gateway(tmp_path):
            assert not pings("10.7.0.1", "-W0.3")


@contextlib.contextmanager
def flood(public_key, address):
    """Bursts of initiations. Yields the set of the replies' types."""
    types, done = set(), threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as source:
            source.setblocking(False)
            burst = [forged_initiation(public_key) for _ in range(1000)]
            while not done.wait(0.1):
                for message in burst:
                    with contextlib.suppress(BlockingIOError):
                        source.sendto(message, address)
                        types.add(source.recv(200)[0])

    sender = threading.Thread(target=send)
    sender.start()
    try:
        eventually(lambda: types, {3})
        yield
    finally:
        done.set()
        sender.join()
    assert types == {3}


@pytest.mark.parametrize("loaded", ["ours", "theirs"])
@in_namespace
def test_a_handshake_gets_through_a_flood(tmp_path, loaded):
    ours = loaded == "ours"
    with cabled(tmp_path, *(("", CALLS_TARE) if ours else (CALLS_PEER, ""))) as peer, \
            gateway(tmp_path), \
            flood(*((peer.own.public, ("127.0.0.1", 51821)) if ours else
                    (peer.far.public, ("192.0.2.1", 51820)))):
        eventually(lambda: peer.pings("10.7.0.2") if ours else pings("10.7.0.1"), True, 60)
        assert sum(pings("10.7.0.1") for _ in range(10)) >= 8


@pytest.mark.skipif(not SOAK, reason="a rekey in real time takes two minutes; make soak runs it")
@pytest.mark.parametrize("starter", ["ours", "theirs"])
@in_namespace
def test_traffic_survives_a_rekey(tmp_path, starter):
    with cabled(tmp_path, CALLS_PEER, CALLS_TARE) as peer, gateway(tmp_path):
        assert pings("10.7.0.1") if starter == "ours" else peer.pings("10.7.0.2")
        assert " 0% packet loss" in peer.run("ping", "-q", "-i0.1", "-c1300", "10.7.0.2").stdout
        assert counter("handshakes") == 2


@in_namespace
def test_the_example_answers_a_ping(tmp_path):
    with cabled(tmp_path, theirs=CALLS_TARE) as peer, subprocess.Popen(
            [BUILD / "examples/tunnel", tmp_path / "plant.conf"]) as example:
        try:
            eventually(lambda: "10.7.0.0/25" in ip("route"), True)
            eventually(lambda: peer.pings("10.7.0.2"), True)
        finally:
            example.kill()


def said(folder, command):
    done = run_tare(command, "--wireguard.config", folder / "plant.conf",
                    "--server.state", folder / "state", "--http.port", 0)
    return done.returncode, done.stderr


@pytest.mark.parametrize("line", [
    "AllowedIPs = 192.0.2.0/24", "AllowedIPs = 172.16.9.0/24", "AllowedIPs = fd09::/48",
    "AllowedIPs = fd07::5/128", "Address = 172.16.9.7/24"])
@in_namespace
def test_no_route_of_the_hosts_is_replaced_or_outranked(tmp_path, line):
    key, network = line.split(" = ")
    with cabled(tmp_path):
        many = [f"172.17.{n // 256}.{n % 256}" for n in range(500)]
        subprocess.run(["ip", "-batch", "-"], check=True, text=True, input="".join(
            f"route add {each} dev {NEAR} metric 2000\n"
            for each in [*many, "172.16.9.0/24", "fd09::/48", "fd07::5"]))
        file = tmp_path / "plant.conf"
        file.write_text(file.read_text().replace(f"{key} = ", f"{key} = {network}, "))
        assert said(tmp_path, "serve") == (
            1, f"tare: cannot take {line}: the host has a route to that network already\n")


@in_namespace
def test_an_interface_of_the_hosts_is_not_taken_over(tmp_path):
    with cabled(tmp_path):
        ip("tuntap", "add", "plant", "mode", "tun")
        assert "cannot make the interface plant" in said(tmp_path, "serve")[1]


@pytest.mark.parametrize("address, host", [("10.7.0.2", "10.7.0.2"), ("fd07::2", "[fd07::2]")])
@in_namespace
def test_the_tunnels_address_is_not_reachable_from_the_cable(tmp_path, address, host):
    with cabled(tmp_path, theirs=CALLS_TARE) as peer, gateway(tmp_path, "--server.bind", address):
        def answers(wrapper):
            return not subprocess.run([*wrapper, "curl", "-sm5", f"http://{host}:8080/"],
                                      env=clean_environment(), capture_output=True).returncode

        assert answers(peer.inside) and answers([])
        ip("address", "add", "fd08::2/64", "dev", NEAR, "nodad")
        peer.ip(f"address add fd08::1/64 dev {FAR} nodad", "link set wg9 down",
                "route add 10.7.0.2 via 192.0.2.2", "route add fd07::2 via fd08::2")
        eventually(lambda: peer.pings(address), True)
        assert not answers(peer.inside)


@pytest.mark.parametrize("interface, peer, error", [
    ("PostUp = touch x", "", "line 4: PostUp would run a command"),
    ("DNS = 10.7.0.1", "", "line 4: DNS would change the host's DNS"),
    ("", "AllowedIPs = 0.0.0.0/0", "AllowedIPs = 0.0.0.0/0 would change the host's default route"),
    ("", "AllowedIPs = ::/1, 8000::/1", "AllowedIPs = ::/1 would change the host's default route"),
    ("Address = 10.0.0.1/0", "", "Address = 10.0.0.1/0 would change the host's default route"),
    ("Table = off", "AllowedIPs = 0.0.0.0/0", None)])
def test_a_line_that_would_change_the_host_is_refused(tmp_path, interface, peer, error):
    (tmp_path / "plant.conf").touch(0o600)
    (tmp_path / "plant.conf").write_text(
        f"[Interface]\nPrivateKey = {Keys().private}\nAddress = 10.7.0.2\n{interface}\n"
        f"[Peer]\nPublicKey = {Keys().public}\n{peer}\n", encoding="utf-16", newline="\r\n")
    status, text = said(tmp_path, "check")
    assert status == 2 and error in text if error else (status, text) == (0, "")
