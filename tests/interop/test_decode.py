"""`tare decode`: file formats, links and TCP reassembly. Modbus is the payload."""

import random
import struct
import subprocess

import pytest

from capture_files import ACK, FIN, RESET, SYN, ipv4, ipv6, pcap, pcapng, segment, stream, tcp
from decoded import compare, run_decode
from support import BUILD, need


def request(number):
    return struct.pack(">HHHBBHH", number, 0, 6, 1, 3, 0x7000, 2)


THREE = stream(502, map(request, [1, 2, 3]))
MACS = b"\2\0\0\0\0\2\2\0\0\0\0\1"


@pytest.fixture
def run(tmp_path):
    def run(content, *words):
        (tmp_path / "capture").write_bytes(content)
        return run_decode(tmp_path / "capture", *words)
    return run


def found(lines):
    return [(line["frame"], line["transaction"]) for line in lines]


@pytest.mark.parametrize("content", [
    *(pcap(THREE, 101, order, fine) for order in "<>" for fine in (False, True)),
    pcapng(THREE), pcapng(THREE, ">", 9), pcapng(THREE, "<", 128 + 30),
    pcap([MACS + b"\x08\0" + each + b"padding" for each in THREE], 1),
    pcap([bytes(14) + b"\x08\0" + each for each in THREE], 113),
    pcap([b"\x08\0" + bytes(18) + each for each in THREE], 276),
    pcap([b"\2\0\0\0" + each for each in THREE], 0),
    pcap([b"\0\0\0\2" + each for each in THREE], 108), pcap(THREE, 228),
], ids=lambda content: "")
def test_every_container_and_link_gives_the_same(run, content):
    assert run(content) == ([
        {"frame": n, "time": f"2030-01-01T00:00:0{n - 1}.001500Z", "protocol": "modbus",
         "source": "10.0.0.1:50000", "destination": "10.0.0.2:502", "type": "request",
         "transaction": n, "unit": 1, "function": 3, "service": "read_holding_registers",
         "address": 0x7000, "count": 2} for n in (1, 2, 3)], 0, "")


def test_wiresharks_own_pcapng(run, tmp_path):
    expected = run(pcap(THREE))
    subprocess.run([need("editcap"), "-F", "pcapng", "-a", "2:a comment", tmp_path / "capture",
                    tmp_path / "edited"], check=True)
    assert run_decode(tmp_path / "edited") == expected


def test_sections_in_both_orders(run):
    assert found(run(pcapng(THREE[:1]) + pcapng(THREE[1:], ">"))[0]) == [(1, 1), (2, 2), (3, 3)]


def test_ipv6_on_vlans_that_repeat_its_addresses(run):
    lines = run(pcap([MACS + b"\x88\xa8\0\1\x81\0\xe0" + bytes([vlan]) + b"\x86\xdd"
                      + ipv6(6, tcp(1, request(vlan))) for vlan in (5, 6)], 1))[0]
    assert [(line["vlan"], line["transaction"], line["destination"]) for line in lines] == [
        (5, 5, "[::2]:502"), (6, 6, "[::2]:502")]


@pytest.mark.parametrize("make", [pcap, pcapng])
def test_a_file_cut_anywhere_in_its_last_packet(run, make):
    for size in range(len(make(THREE[:2])) + 1, len(make(THREE)), 5):
        lines, status, errors = run(make(THREE)[:size])
        assert (found(lines), status) == ([(1, 1), (2, 2)], 1)
        assert errors.endswith("after frame 2: the file is cut short\n")


@pytest.mark.parametrize("content, count, cause", [
    (b"", 0, "the file is empty"), (b"ab", 0, "not a pcap or pcapng file"),
    (b"name,type\r\n" * 9, 0, "not a pcap or pcapng file"), (b"\x1f\x8b\x08\0", 0, "compressed"),
    (pcap([])[:10], 0, "cut short"), (pcap(THREE, 127), 0, "link type 127 is not supported"),
    (pcap(THREE) + b"\xff" * 16, 3, "larger than the limit of 16 MiB"),
    (pcapng(THREE)[:-1] + b"\1", 2, "the two lengths of a block differ"),
    (pcapng(THREE) + bytes(12), 3, "impossible length"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_is_named(run, content, count, cause):
    lines, status, errors = run(content)
    assert (len(lines), status, errors.count("\n")) == (count, 1, 1) and cause in errors


def test_usage(run, tmp_path):
    assert run_decode(tmp_path / "absent")[1] == run_decode(tmp_path)[1] == 1
    for words in ["--port", "modbus"], ["--port", "gopher:70"], ["--port=modbus:0"], ["second"]:
        assert run(pcap([]), *words)[:2] == ([], 2)
    piped = subprocess.run([BUILD / "tare", "decode", "-"], input=pcap(THREE), capture_output=True)
    assert piped.stdout.count(b"\n") == 3


def test_other_ports(run):
    hello = b"HELF" + struct.pack("<6Ii", 32, 0, 8192, 8192, 0, 0, -1)
    content = pcap(stream(5020, [request(1)]) + stream(48010, [hello]) + stream(80, [b"GET /"]))
    assert [line["protocol"] for line in run(content)[0]] == ["opcua"]
    assert [line["protocol"] for line in run(content, "--port", "modbus:5020")[0]] == [
        "modbus", "opcua"]


def shuffled(seed, start):
    """Forty requests in pieces that are repeated, overlap and pass each other."""
    chance, data, pieces, at = random.Random(seed), b"".join(map(request, range(40))), [], 0
    while at < len(data):
        size = chance.randint(1, 30)
        pieces += [(at, size)] + [(max(0, at - 4), size + 8)] * (chance.random() < 0.2)
        at += size
    pieces.sort(key=lambda piece: piece[0] + chance.randrange(60))
    return [segment(start - 1, b"", flags=SYN)] + [
        segment(start + at, data[at:at + size]) for at, size in pieces], pieces


@pytest.mark.parametrize("seed", range(20))
def test_each_message_comes_once_at_the_frame_that_completes_it(run, seed):
    packets, pieces = shuffled(seed, 2**32 - 200)
    seen, expected = set(), []
    for frame, (at, size) in enumerate(pieces, 2):
        seen.update(range(at, at + size))
        while len(expected) < 40 and seen >= set(range(12 * len(expected) + 12)):
            expected.append((frame, len(expected)))
    lines, _, errors = run(pcap(packets))
    assert (found(lines), errors) == (expected, "")


def test_split_and_joined_segments_as_tshark_reads_them(tmp_path):
    data = b"".join(map(request, range(20)))
    (tmp_path / "split").write_bytes(pcap(stream(502, [data[at:at + 34]
                                                       for at in range(0, 240, 34)])))
    compare(tmp_path / "split", "modbus", "modbus", {"transaction": "mbtcp.trans_id"})


@pytest.mark.parametrize("skipped", range(1, 12))
def test_a_start_in_the_middle_of_a_message(run, skipped):
    data = b"".join(map(request, range(0x101, 0x105)))[skipped:]
    lines, status, errors = run(pcap(stream(502, [data[:20], data[20:]])))
    assert [line["transaction"] for line in lines] == [0x102, 0x103, 0x104] and status == 0
    assert f"in no whole message: {12 - skipped}, first at frame 1" in errors


def test_a_false_header_hides_nothing(run):
    false = b"\1\1\0\0\0\xf0\1\3"
    assert found(run(pcap(stream(502, [false, request(1), request(2)])))[0]) == [(2, 1), (3, 2)]
    assert found(run(pcap(stream(502, [false + request(0x101)])))[0]) == [(1, 0x101)]


def test_a_lost_segment(run):
    packets = stream(502, [request(1) + request(2)[:5], request(2)[5:], request(3)])
    reply = segment(1, b"\0\3\0\0\0\3\1\x83\2", back=True, acknowledged=37)
    for ending, expected in ([], []), ([reply], [(3, 3)]):
        lines, status, errors = run(pcap([packets[0], packets[2], *ending]))
        assert (found(lines), status) == ([(1, 1), (2, 3), *expected], 0)
        assert "the capture lacks: 7, first at frame 2" in errors


def test_a_gap_is_given_up_at_the_limit(run):
    packets = stream(502, map(request, range(300)))
    for late, has_it in (258, True), (259, False):
        lines = run(pcap([packets[0], *packets[2:late], packets[1], *packets[late:]]))[0]
        assert [line["transaction"] for line in lines] == [
            n for n in range(300) if n != 1 or has_it]


def test_a_port_that_is_used_again(run):
    packets = [segment(5000, b"", flags=SYN), segment(5001, request(1)),
               segment(99, b"", flags=SYN), segment(100, request(2)), segment(99, b"", flags=SYN),
               segment(100, request(2))]
    assert found(run(pcap(packets))[0]) == [(2, 1), (4, 2)]


@pytest.mark.parametrize("between, start", [
    ([segment(112, b"", flags=FIN | ACK), segment(99, b"", flags=SYN)], 100),
    ([segment(112, b"", flags=RESET), segment(99, b"", flags=SYN)], 100),
    ([segment(112, b"")] * 3 + [segment(99, b"", flags=SYN)], 100),
    ([], 3_000_000_000)], ids=["closed", "reset", "restarted", "no SYN"])
def test_a_new_connection_is_not_taken_for_a_repetition(run, between, start):
    packets = [segment(99, b"", flags=SYN), segment(100, request(1)), *between,
               segment(start, request(2))]
    assert found(run(pcap(packets))[0]) == [(2, 1), (len(packets), 2)]


def test_the_longest_text_of_a_message_is_whole(run):
    def wrapped(tag, content):
        return bytes([tag, 0x83]) + len(content).to_bytes(3, "big") + content

    data = wrapped(0xa4, wrapped(0xa1, wrapped(0x84, b"\0" + b"\xff" * 1_000_000)))
    data = b"\1\0\1\0" + wrapped(0x61, wrapped(0x30, b"\2\1\3" + wrapped(
        0xa0, wrapped(0xa1, b"\2\1\7" + data))))
    pieces = [data[at:at + 50000] for at in range(0, len(data), 50000)]
    (line,), *_ = run(pcap(stream(102, [
        struct.pack(">HHBBB", 0x300, 7 + len(each), 2, 0xf0, 0x80 * (each is pieces[-1])) + each
        for each in pieces])))
    assert (line["service"], line["values"]) == ("read", [{"bits": "1" * 8_000_000}])


def test_more_conversations_than_the_limit(run):
    packets = [segment(1, request(7)[:9], client=1024 + n % 40000, port=[502, 5020][n // 40000])
               for n in range(66000)]
    packets.append(segment(10, request(7)[9:], client=1024 + 25999, port=5020))
    packets.append(segment(10, request(7)[9:], client=1024))
    assert found(run(pcap(packets), "--port", "modbus:5020")[0]) == [(66001, 7)]


def test_fragments_are_counted(run):
    lines, status, errors = run(pcap([ipv4(6, tcp(1, request(1)), fragment=0x2000)]))
    assert (lines, status) == ([], 0) and "IP fragments, which are not joined: 1" in errors
