"""The examples that join several parts, or bring their own protocol, against independent peers."""

import contextlib
import json
import select
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pymodbus.client import ModbusTcpClient

from mosquitto import Mosquitto
from pki import issue, save
from serving import curl, free_port, listening, read_to_end
from support import BUILD, conda_program

HERE = Path(__file__).parent
EXAMPLES = BUILD / "examples"


def sensor(broker, anchors):
    port = free_port()
    return port, listening([EXAMPLES / "https_sensor", broker.identity, anchors,
                            broker.url("mqtts"), f"https://127.0.0.1:{port}"], port,
                           stderr=subprocess.PIPE, text=True)


def test_the_sensor_serves_curl_and_publishes_to_mosquitto(tmp_path):
    broker = Mosquitto(tmp_path)
    port, running = sensor(broker, broker.ca)

    def ask(path, *words):
        return curl("--cacert", broker.ca, "--resolve", f"device.test:{port}:127.0.0.1",
                    f"https://device.test:{port}/readings{path}", *words)

    with broker.running(), broker.watching("sensor/#", "-v") as theirs, running:
        heard = [theirs.stdout.readline().decode().split(" ", 1) for _ in range(6)]
        assert [(topic, json.loads(text)["value"]) for topic, text in heard] == [
            ("sensor/temperature", 20), ("sensor/samples", 1), ("sensor/temperature", 20.25),
            ("sensor/samples", 2), ("sensor/temperature", 20.5), ("sensor/samples", 3)]
        temperature, samples = json.loads(ask("").body)
        assert (temperature["unit"], temperature["quality"]) == ("°C", "good")
        assert json.loads(ask("/samples").body)["value"] >= samples["value"] >= 3
        assert ask("/absent").code == 404
        assert ask("/samples", "-X", "PUT", "-d", '{"value": 0}').code == 405


def test_the_sensor_refuses_a_broker_of_another_authority(tmp_path):
    broker = Mosquitto(tmp_path)
    _, running = sensor(broker, save(tmp_path / "other.pem", issue("another authority")))
    with broker.running(), running as process:
        assert "unknown issuer" in process.stderr.readline()


@pytest.mark.parametrize("words, held", [([], (1010, False)), (["writable"], (215, True))])
def test_the_bridge_joins_pymodbus_and_asyncua(words, held):
    python = conda_program("asyncua=2.1", "python")
    device = free_port()
    with listening([sys.executable, HERE / "modbus_device.py", device], device):
        port = free_port()
        url = f"opc.tcp://127.0.0.1:{port}"
        with listening([EXAMPLES / "modbus_bridge", f"modbus://127.0.0.1:{device}", url, *words],
                       port):
            subprocess.run([python, HERE / "asyncua_peer.py", "bridge", url, *words], check=True,
                           timeout=120)
        with ModbusTcpClient("127.0.0.1", device, timeout=30) as witness:
            assert (witness.read_holding_registers(10, slave=1).registers[0],
                    witness.read_coils(0, slave=1).bits[0]) == held


@contextlib.contextmanager
def line_server(timeout_ms=60000):
    """Yields a function that connects and sends."""
    port = free_port()
    with listening([EXAMPLES / "line_server", port, timeout_ms], port), \
            contextlib.ExitStack() as peers:
        def connect(request=b""):
            peer = peers.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.sendall(request)
            return peer
        yield connect


def test_lines_may_be_split_anywhere():
    request = b"count 2\r\n\ncount x\ncount 0\nquit\r\n"
    expected = b"1\n2\ndone\n" + b"error: expected count NUMBER or quit\n" * 2 + b"done\nbye\n"
    with line_server() as connect:
        for cut in range(len(request)):
            peer = connect(request[:cut])
            time.sleep(0.005)
            peer.sendall(request[cut:])
            assert read_to_end(peer) == expected


def test_a_line_has_a_limit_and_an_unfinished_one_is_dropped():
    with line_server() as connect:
        peer = connect(b"count " + b"1".zfill(74) + b"\ncount 2")
        peer.shutdown(socket.SHUT_WR)
        assert read_to_end(peer) == b"1\ndone\n"
        assert read_to_end(connect(b"x" * 81)) == b"error: the line is too long\n"


def test_a_fifth_peer_waits_for_a_slot():
    with line_server() as connect:
        peers = [connect(b"count 0\n") for _ in range(4)]
        assert [peer.recv(9) for peer in peers] == [b"done\n"] * 4
        fifth = connect(b"quit\n")
        assert not select.select([fifth], [], [], 0.2)[0]
        peers[0].close()
        assert read_to_end(fifth) == b"bye\n"


def test_a_peer_that_does_not_read_is_held_back_and_loses_nothing():
    count = 1500000
    with line_server() as connect:
        slow = connect(b"count %d\n" % count)
        flood = connect(b"count 4000000000\n")
        flood.settimeout(0.3)
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                flood.sendall(b"count 1\n" * 8192)
        assert read_to_end(connect(b"quit\n")) == b"bye\n"
        slow.sendall(b"quit\n")
        assert read_to_end(slow).decode().split() == [*map(str, range(1, count + 1)), "done", "bye"]


def test_peers_that_are_silent_trickle_or_stop_reading_are_dropped():
    with line_server(timeout_ms=300) as connect:
        silent, deaf, trickling = connect(), connect(b"count 4000000000\n"), connect()
        with pytest.raises(ConnectionError):
            for _ in range(80):
                trickling.sendall(b"x")
                time.sleep(0.1)
        for peer in silent, deaf:
            hung_up = select.poll()
            hung_up.register(peer, select.POLLHUP)
            assert hung_up.poll(30000)
