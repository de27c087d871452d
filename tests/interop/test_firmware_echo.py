"""The lwIP port on both boards, with Linux's TCP and UDP as the peer."""

import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from firmware_support import WiredBoard, watched
from images import NETWORK_CARDS

SLOTS = 4


@pytest.fixture(params=NETWORK_CARDS)
def board(request, tmp_path):
    """Every test ends with lwIP's pools as they began, all slots usable and the stack in bounds."""
    with watched(WiredBoard(request.param, "echo", tmp_path)) as running:
        yield running
        running.check_pools()
        for peer in [running.connect(7) for _ in range(SLOTS)]:
            peer.sendall(b"?")
            assert peer.recv(1) == b"?"


def echoed(peer, data):
    def send():
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)

    with peer, ThreadPoolExecutor(1) as sender:
        sender.submit(send)
        return b"".join(iter(lambda: peer.recv(65536), b""))


def stuff(peer):
    """Sends without reading until both directions are full."""
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
    peer.settimeout(0.3)
    with pytest.raises(TimeoutError):
        while True:
            peer.send(bytes(4096))
    return peer


def reset(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def test_firmware_answers_datagrams_of_every_size(board):
    with board.socket(socket.SOCK_DGRAM) as peer:
        peer.connect(("10.0.2.15", 7))
        for size in [*range(24), *range(1465, 1473)]:
            data = random.Random(size).randbytes(size)
            peer.send(data)
            assert peer.recv(2000) == data


def test_firmware_answers_a_broadcast_from_its_own_address(board):
    with board.socket(socket.SOCK_DGRAM) as peer:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        peer.sendto(b"anyone?", ("10.0.2.255", 7))
        assert peer.recvfrom(100) == (b"anyone?", ("10.0.2.15", 7))


def test_firmware_serves_more_peers_than_slots_with_overcommitted_windows(board):
    data = [random.Random(seed).randbytes(150_000 + seed) for seed in range(2 * SLOTS)]
    peers = [board.connect(7) for _ in data]
    with ThreadPoolExecutor(len(peers)) as workers:
        assert list(workers.map(echoed, peers, data)) == data


def test_firmware_recovers_from_exhausted_pools(board):
    deaf = [stuff(board.connect(7, window=2048)) for _ in range(SLOTS - 1)]
    free = board.free_blocks()
    assert free["POOL_1600"] == 0 and free["PBUF_POOL"] <= 5, free
    data = random.Random(0).randbytes(20_000)
    assert board.hurried(echoed, board.connect(7), data) == data
    for peer in deaf:
        reset(peer)


def test_firmware_recovers_from_peers_that_vanish(board):
    idle, midway, half_closed = (board.connect(7, "10.0.2.9", 2048) for _ in range(3))
    half_closed.sendall(bytes(7000))
    half_closed.shutdown(socket.SHUT_WR)
    stuff(midway)
    queued = [board.connect(7, "10.0.2.9") for _ in range(3)]
    queued[-1].sendall(b"never accepted")
    board.unplug("10.0.2.9")
    assert board.free_blocks()["TCP_PCB"] == board.at_rest["TCP_PCB"] - 6
    board.wait_out_timeouts()
    idle.close()


@pytest.mark.parametrize("name", NETWORK_CARDS)
def test_firmware_draws_fresh_entropy_at_each_boot(name, tmp_path):
    """lwIP starts its two port counters from the board's entropy: 28 bits in all."""
    drawn = set()
    for _ in range(2):
        with watched(WiredBoard(name, "echo", tmp_path)) as board:
            assert echoed(board.connect(7), b"?") == b"?"
            ram, start = board.memory()
            drawn.add(tuple(ram[board.symbols[counter][0] - start:][:2]
                            for counter in ("tcp_port", "udp_port")))
    assert len(drawn) == 2
