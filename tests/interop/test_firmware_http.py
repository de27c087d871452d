"""The HTTP image on both boards, with curl and Linux's TCP as the peers."""

import array
import random
import re
import socket
import subprocess
import sys
import time
from email.utils import parsedate_to_datetime

import pytest

from firmware_support import WiredBoard, cross_build, eventually, source, wait_for_ready, watched
from images import NETWORK_CARDS
from support import ROOT, need

CONNECTIONS = 8
HELLO = b"GET /hello HTTP/1.1\r\nHost: board\r\n\r\n"


def curl(*arguments, wrapper=(), data=None):
    return subprocess.run([*wrapper, need("curl"), "-sS", "--noproxy", "*", "-m", "200",
                           *arguments], input=data, check=True, stdout=subprocess.PIPE).stdout


def say_hello(peer):
    peer.sendall(HELLO)
    reply = b""
    while not reply.endswith(b"Hello, world\n"):
        reply += peer.recv(1000) or pytest.fail(f"closed after {reply!r}")


@pytest.fixture(params=NETWORK_CARDS, scope="module")
def url(request):
    """What `make boot` runs and prints."""
    source("lwip")
    cross_build(request.param, "-Os")
    boot = [sys.executable, ROOT / "tools/images.py", "--boot", "http", "--board", request.param]
    with subprocess.Popen(boot, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", wait_for_ready(qemu))[0]
        finally:
            qemu.kill()


@pytest.fixture(params=NETWORK_CARDS)
def board(request, tmp_path):
    with watched(WiredBoard(request.param, "http", tmp_path)) as running:
        yield running
        running.check_pools()
        peers = [running.connect(80) for _ in range(CONNECTIONS)]
        for peer in 2 * peers:
            say_hello(peer)


def test_firmware_serves_pages_with_the_hosts_date(url):
    assert b"<h1>Tare</h1>" in curl(url)
    head, body = curl("-i", f"{url}/hello").decode().split("\r\n\r\n")
    assert body == "Hello, world\n"
    assert abs(parsedate_to_datetime(re.search("Date: (.*)", head)[1]).timestamp() -
               time.time()) < 30
    assert curl("-i", f"{url}/nothing").startswith(b"HTTP/1.1 404 ")
    assert curl("-i", f"{url}/bytes/many").startswith(b"HTTP/1.1 400 ")


def test_firmware_streams_20_megabytes_exactly(url):
    assert curl(f"{url}/bytes/20000000") == array.array("I", range(5_000_000)).tobytes()


def test_firmware_echoes_an_upload(board):
    data = random.Random(1).randbytes(500_000)
    assert curl("--data-binary", "@-", "http://10.0.2.15/api/echo", wrapper=board.inside,
                data=data) == data


def test_firmware_serves_while_downloads_stall(board):
    deaf = [board.connect(80, window=2048) for _ in range(3)]
    for peer in deaf:
        peer.sendall(b"GET /bytes/99999999 HTTP/1.1\r\nHost: board\r\n\r\n")
    eventually(lambda: board.free_blocks()["POOL_1600"], 0)
    with board.connect(80) as peer:
        board.hurried(say_hello, peer)
    for peer in deaf:
        peer.close()


def test_firmware_server_outlives_peers_that_vanish(board):
    requests = [b"", HELLO, HELLO[:20], b"GET /bytes/99999999 HTTP/1.1\r\nHost: board\r\n\r\n",
                b"POST /api/echo HTTP/1.1\r\nHost: board\r\nContent-Length: 99\r\n\r\nhalf",
                b"GET /bytes/6000 HTTP/1.0\r\n\r\n"]
    peers = [board.connect(80, "10.0.2.9", 2048) for _ in requests]
    for peer, request in zip(peers, requests):
        peer.sendall(request)
    assert peers[-1].recv(4, socket.MSG_PEEK) == b"HTTP"
    board.unplug("10.0.2.9")
    assert board.free_blocks() != board.at_rest
    board.wait_out_timeouts()
