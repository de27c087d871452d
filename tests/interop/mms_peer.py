"""An MMS master that is written out byte by byte, and how `tare decode` names what tshark does."""

import datetime
import re
import struct

from dissection import Recorded
from serving import serve

BER, ACSE, MMS = (bytes.fromhex(each) for each in ("5101", "52010001", "28ca220201"))


def tlv(tag, *parts):
    body = b"".join(each.encode() if isinstance(each, str) else each for each in parts)
    size = bytes([len(body)]) if len(body) < 128 else struct.pack(">BH", 0x82, len(body))
    return bytes([tag]) + size + body


def number(tag, value):
    return tlv(tag, value.to_bytes(value.bit_length() // 8 + 1, "big", signed=True))


def name(full):
    return tlv(0xa1, *(tlv(0x1a, part) for part in full.split("/")))


def variables(*names):
    return tlv(0xa0, *(tlv(0x30, tlv(0xa0, name(each))) for each in names))


def read(*names):
    return tlv(0xa4, tlv(0xa1, variables(*names)))


def write(variable, data):
    return tlv(0xa5, variables(variable), tlv(0xa0, data))


def operate(control, value, test=False):
    return write(control + "$Oper", tlv(
        0xa2, value, tlv(0xa2, number(0x85, 2), tlv(0x89, "me")), number(0x86, 1),
        tlv(0x91, bytes(8)), number(0x83, test), tlv(0x84, b"\6\0")))


def packet(data, head=b"\2\xf0\x80"):
    return struct.pack(">BBH", 3, 0, 4 + len(head) + len(data)) + head + data


def transfer(pdu, context=3):
    return packet(b"\1\0\1\0" + tlv(0x61, tlv(0x30, number(2, context), tlv(0xa0, pdu))))


def receive(read_exactly):
    """The packets of one message."""
    packets = []
    while not packets or packets[-1][5:7] == b"\xf0\0":
        packets.append((head := read_exactly(4)) + read_exactly(int.from_bytes(head[2:]) - 4))
    return packets


class Master(Recorded):
    """Unlike the captured masters it has no selectors, small TPDUs and other context numbers."""

    def __init__(self, url):
        super().__init__(url, 102)
        self.invoke = 125

    def exchange(self, request):
        self.send(request)
        return [self.note(each, True) for each in receive(self.read)]

    def associate(self, pdu_size=65000, application=MMS[:-1] + b"\3"):
        self.exchange(packet(b"", b"\x09\xe0\0\0\0\7\0\xc0\1\x09"))
        initiate = tlv(0xa8, number(0x80, pdu_size), number(0x81, 9), number(0x82, 1), tlv(
            0xa4, number(0x80, 1), tlv(0x81, b"\5\xfb\0"), tlv(0x82, b"\3" + bytes(11))))
        request = tlv(0x60, tlv(0xa1, tlv(6, application)),
                      tlv(0xbe, tlv(0x28, number(2, 9), tlv(0xa0, initiate))))
        contexts = (tlv(0x30, number(2, index), tlv(6, syntax), tlv(0x30, tlv(6, BER)))
                    for index, syntax in ((5, ACSE), (7, b"\x2a\3"), (9, MMS)))
        data = tlv(0x31, tlv(0xa0, number(0x80, 1)), tlv(
            0xa2, tlv(0xa4, *contexts), tlv(0x61, tlv(0x30, number(2, 5), tlv(0xa0, request)))))
        data = b"\5\6\x13\1\0\x16\1\2\x14\2\0\2\xc1" + bytes([len(data)]) + data
        self.exchange(packet(bytes([13, len(data)]) + data))
        return self

    def ask(self, service):
        self.invoke += 1
        return self.exchange(transfer(tlv(0xa0, number(2, self.invoke), service), 9))

    def answers(self, folder):
        """The fields of MMS in each message of ours that has any."""
        return [{key[4:]: values for key, values in each.items() if key and key.startswith("mms.")}
                for each in self.replies(folder) if each["mms"]]


def gateway(folder, points, *flags):
    (folder / "points.csv").write_text(points)
    return serve("--mms.port", 0, "--points.file", folder / "points.csv", *flags)


def iso_time(shown):
    """tshark's time as `tare decode` prints it, which is cut to microseconds."""
    whole, fraction = re.fullmatch(r"(.*)\.(\d{6})\d* UTC", shown).groups()
    return f"{datetime.datetime.strptime(whole, '%b %d, %Y %H:%M:%S').isoformat()}.{fraction}Z"


def leaves(kind, change=lambda value: value):
    """Finds the values of one type in a line, at any depth."""
    def within(values):
        return [found for each in values for found in
                ([change(each[kind])] if kind in each else within(each.get("structure", [])))]
    return lambda line: within(line.get("values", []))


def numbers(kind, tag):
    """tshark has one field for a number and for the size of its type."""
    return lambda line: leaves(kind)(line) + [
        each["size"] for each in line.get("type", []) if each["kind"] == tag]


def packed(bits):
    return bytes(int(bits[at:at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)).hex()


def data_fields(layer, bits):
    """For `compare`: the data that MMS and GOOSE have in common."""
    return {leaves("boolean"): f"{layer}.boolean", numbers("integer", 5): f"{layer}.integer",
            numbers("unsigned", 6): f"{layer}.unsigned", leaves("bits", packed): bits,
            leaves("utc_time"): lambda seen: list(map(iso_time, seen[f"{layer}.utc_time"]))}
