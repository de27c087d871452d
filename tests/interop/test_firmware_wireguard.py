"""curl reads the emulated board's pages through wireguard-go."""

import socket
import struct
import time

import pytest

from firmware_support import WiredBoard, wait_for_ready, watched
from serving import curl
from support import SOAK, eventually
from wireguard_peer import Keys, wireguard_go


def restart(board):
    with board.halted() as ask:
        ask("qRcmd," + b"system_reset".hex())
    wait_for_ready(board.process)


@pytest.mark.parametrize("name", ["cortex-m4", "rv32"][:1 + SOAK])
def test_pages_come_through_the_tunnel_across_a_rekey_and_a_restart(name, tmp_path):
    own, far = Keys(), Keys()
    (tmp_path / "wg0.conf").write_text(
        f"[Interface]\nPrivateKey = {own.private}\nAddress = 10.7.0.2/32\n[Peer]\n"
        f"PublicKey = {far.public}\nAllowedIPs = 10.7.0.0/24\nEndpoint = 10.0.2.2:51820\n"
        "PersistentKeepalive = 25\n")
    theirs = (f"[Interface]\nPrivateKey = {far.private}\nListenPort = 51820\n"
              f"[Peer]\nPublicKey = {own.public}\nAllowedIPs = 10.7.0.2\n")
    with watched(WiredBoard(name, "wireguard", tmp_path)) as board, \
            wireguard_go(theirs, board.inside) as peer:

        def handshake_after(last, cause):
            """wireguard-go tells whole seconds, and would start one itself after 15."""
            time.sleep(1 - time.time() % 1)
            cause()
            eventually(lambda: peer.pings("10.7.0.2", "-W0.3") and
                       int(peer.show("latest-handshakes")) > last, True, 12)
            return int(peer.show("latest-handshakes"))

        last = handshake_after(0, lambda: board.skip_time(6))
        assert curl("http://10.7.0.2/hello", wrapper=peer.inside) == (200, b"Hello, world\n")
        last = handshake_after(last, lambda: board.skip_time(125))
        expected = struct.pack("<50000I", *range(50000))
        assert curl("http://10.7.0.2/bytes/200000", wrapper=peer.inside) == (200, expected)
        assert curl("--data-binary", "@-", "http://10.7.0.2/api/echo", wrapper=peer.inside,
                    content=expected[:50000]) == (200, expected[:50000])

        # The tunnel's address is not reachable from the cable.
        peer.ip("route add 10.7.0.2/32 via 10.0.2.15 table 7", "rule add from 10.0.2.9 table 7")
        with board.socket(socket.SOCK_STREAM) as outsider, pytest.raises(TimeoutError):
            outsider.settimeout(0.5)
            outsider.bind(("10.0.2.9", 0))
            outsider.connect(("10.7.0.2", 80))
        board.check_pools()

        handshake_after(last, lambda: restart(board))
        assert curl("http://10.7.0.2/hello", wrapper=peer.inside).code == 200
