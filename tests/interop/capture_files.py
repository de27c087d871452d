"""Makes packets and capture files for the tests of `tare decode`."""

import struct

CLIENT, SERVER = b"\x0a\0\0\1", b"\x0a\0\0\2"
FIN, SYN, RESET, ACK = 0x01, 0x02, 0x04, 0x10


def ipv4(protocol, data, back=False, fragment=0):
    return struct.pack(">BBHHHBBH4s4s", 0x45, 0, 20 + len(data), 0, fragment, 64, protocol, 0,
                       *[CLIENT, SERVER][::-1 if back else 1]) + data


def ipv6(protocol, data):
    """With a header of destination options."""
    return (struct.pack(">IHBB", 6 << 28, 8 + len(data), 60, 64) + bytes(15) + b"\1" + bytes(15)
            + b"\2" + bytes([protocol, 0, 1, 4, 0, 0, 0, 0]) + data)


def tcp(sequence, data, port=502, back=False, flags=ACK, acknowledged=0, client=50000):
    return struct.pack(">HHIIBBHI", *[client, port][::-1 if back else 1], sequence % 2**32,
                       acknowledged % 2**32, 0x50, flags, 65535, 0) + data


def segment(sequence, data, back=False, **more):
    return ipv4(6, tcp(sequence, data, back=back, **more), back)


def stream(port, messages, back=False):
    """A segment for each message."""
    packets, sequence = [], 1
    for message in messages:
        packets.append(segment(sequence, message, port=port, back=back))
        sequence += len(message)
    return packets


def pcap(packets, link=101, order="<", nanoseconds=False):
    """Each packet is 1.5 ms after a whole second, from the start of 2030."""
    return struct.pack(order + "IHHIIII", 0xa1b23c4d if nanoseconds else 0xa1b2c3d4, 2, 4, 0, 0,
                       65535, link) + b"".join(
        struct.pack(order + "IIII", 1893456000 + index, 1500000 if nanoseconds else 1500,
                    len(each), len(each)) + each for index, each in enumerate(packets))


def block(order, kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(
        order + "I", len(body) + 12)


def pcapng(packets, order="<", resolution=6):
    """The packets are on the second interface, after a block of names."""
    per_second = 2**(resolution - 128) if resolution > 127 else 10**resolution
    blocks = [block(order, 0x0a0d0d0a, struct.pack(order + "IHHq", 0x1a2b3c4d, 1, 0, -1)),
              block(order, 1, struct.pack(order + "HHI", 1, 0, 0)),
              block(order, 1, struct.pack(order + "HHIHHB3xI", 101, 0, 0, 9, 1, resolution, 0)),
              block(order, 4, bytes(4))]
    for index, each in enumerate(packets):
        ticks = (1893456000 + index) * per_second - (-15 * per_second // 10000)
        blocks.append(block(order, 6, struct.pack(order + "IIIII", 1, *divmod(ticks, 2**32),
                                                  len(each), len(each)) + each))
    return b"".join(blocks)
