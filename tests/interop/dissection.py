"""A TCP client that records both directions, and has tshark say what they mean."""

import collections
import socket
import struct
import subprocess
from xml.etree import ElementTree

import pytest

from support import VECTORS, need


class Packet(collections.defaultdict):
    """`sequence` has every field's name and value, in the packet's order."""

    def __init__(self, sequence):
        super().__init__(list)
        self.sequence = sequence
        for name, shown in sequence:
            self[name].append(shown)


def dissect(path, *words):
    """For each packet, the values of every field by name."""
    text = subprocess.run([need("tshark"), "-n", "-r", path, "-T", "pdml", *words], check=True,
                          capture_output=True, env={"TZ": "UTC"}).stdout
    return [Packet([(field.get("name"), field.get("show")) for field in packet.iter()])
            for packet in ElementTree.fromstring(text)]


def captured_requests(name, chosen, layer="tcp"):
    """The payloads of the packets that a display filter chooses."""
    if not VECTORS.exists():
        pytest.skip("the captures are not beside the checkout")
    return [bytes.fromhex(packet[f"{layer}.payload"][0].replace(":", ""))
            for packet in dissect(VECTORS / name, "-Y", f"{chosen} && {layer}.payload")]


def well_formed(folder, raw, *words, link=101, expected="IIN"):
    """Dissects IP packets, or with link=1 Ethernet frames. None may be malformed or draw a
    warning, other than the `expected` note of a refusal."""
    (folder / "talk.pcap").write_bytes(
        struct.pack("<IHHIIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, link) + b"".join(
            struct.pack("<IIII", index, 0, len(each), len(each)) + each
            for index, each in enumerate(raw)))
    packets = dissect(folder / "talk.pcap", *words)
    for packet in packets:
        assert not packet["_ws.malformed"], packet
        assert all(expected in message for message in packet["_ws.expert.message"]), packet
    return packets


def in_udp(port, data):
    return struct.pack(">BBHIBBHIIHHHH", 0x45, 0, 28 + len(data), 0, 64, 17, 0, 0x0a000002,
                       0x0a000001, port, port, 8 + len(data), 0) + data


class Recorded:
    def __init__(self, url, usual_port):
        self.socket = socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1])), 60)
        self.input = self.socket.makefile("rb")
        self.port, self.packets, self.counts = usual_port, [], [1, 1]

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.input.close()
        self.socket.close()

    def note(self, data, from_server):
        order = -1 if from_server else 1
        hosts, ports = [b"\x0a\0\0\1", b"\x0a\0\0\2"][::order], [50000, self.port][::order]
        self.packets.append(
            struct.pack(">BBHIBBH4s4sHHIIBBHI", 0x45, 0, 40 + len(data), 0, 64, 6, 0, *hosts,
                        *ports, *self.counts[::order], 0x50, 0x18, 65535, 0) + data)
        self.counts[from_server] += len(data)
        return data

    def send(self, data):
        self.socket.sendall(self.note(data, False))

    def read(self, size):
        assert len(data := self.input.read(size)) == size, "the server hung up"
        return data

    def replies(self, folder):
        return well_formed(folder, self.packets, "-Y", f"tcp.srcport == {self.port}")
