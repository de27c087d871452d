"""The S7 client against Snap7's server. tshark reads all that passes between them."""

import contextlib
import json
import random
import socket
import struct
import subprocess
import threading

import pytest

from dissection import well_formed
from serving import curl, free_port, run_tare, serve, tare_says
from snap7_peer import Controller
from support import BUILD, eventually


def read(url):
    return tare_says("read", url).splitlines()


def write(url, *values):
    tare_says("write", url, *values)


@pytest.fixture
def plc(request):
    with contextlib.closing(Controller(getattr(request, "param", 240))) as controller:
        yield controller


def jobs(plc, folder, function):
    return [packet for packet in well_formed(folder, plc.packets)
            if (packet["s7comm.header.rosctr"], packet["s7comm.param.func"]) == (["1"], [function])]


FORMS = [  # The address, a value, and where it lands as which bytes.
    ("DB1.DBX2.7", "1", "DB1", 2, "80"), ("DB1.DBB3", "200", "DB1", 3, "c8"),
    ("db1.dbb4?type=i16", "-128", "DB1", 4, "80"), ("DB1.DBW6", "4660", "DB1", 6, "1234"),
    ("DB1.DBW8?type=i16", "-2", "DB1", 8, "fffe"),
    ("DB1.DBD10", "4294967295", "DB1", 10, "ffffffff"),
    ("DB1.DBD14?type=i32", "-70000", "DB1", 14, "fffeee90"),
    ("DB1.DBD18?type=f32", "21.5", "DB1", 18, "41ac0000"),
    ("DB1.DBB22?type=f64", "0.1", "DB1", 22, "3fb999999999999a"),
    ("DB1.DBW59998?type=i16&scale=0.5&offset=10", "8.5", "DB1", 59998, "fffd"),
    ("DB300.DBW14", "7", "DB300", 14, "0007"), ("%MW2", "258", "M", 2, "0102"),
    ("M0.1", "1", "M", 0, "02"), ("IB1", "9", "I", 1, "09"), ("E2.0", "1", "I", 2, "01"),
    ("QD4", "5", "Q", 4, "00000005"), ("%25AB0", "3", "Q", 0, "03")]


def test_every_area_and_type(plc, tmp_path):
    expected = {name: bytearray(data) for name, data in plc.memory.items()}
    for address, value, area, start, stored in FORMS:
        write(f"{plc.url}/{address}", value)
        expected[area][start:start + len(stored) // 2] = bytes.fromhex(stored)
        assert plc.memory == expected, address
        assert read(f"{plc.url}/{address}") == [value]
    assert len(jobs(plc, tmp_path, "0x05")) == len(FORMS)


def test_strings_keep_their_maximum(plc):
    plc.memory["DB1"][:16] = b"\5\2hi...." b"\5\3a\nb..."
    url = f"{plc.url}/DB1.DBB0?type=text&length=5"
    assert read(f"{url}&count=2") == ["hi", "a\\x0ab"]
    write(url, "a,b", "")
    assert plc.memory["DB1"][:16] == b"\5\3a,b..." b"\5\0a\nb..."
    assert "no STRING" in run_tare("read", f"{plc.url}/DB1.DBB1?type=text&length=5").stderr


@pytest.mark.parametrize("plc, size, reads, writes", [
    (240, 240, 19, 20), (480, 480, 9, 9), (960, 960, 5, 5)], indirect=["plc"])
def test_a_long_run_is_split_by_the_pdu_size(plc, tmp_path, size, reads, writes):
    numbers = random.Random(size).sample(range(2**32), 1000)
    write(f"{plc.url}/DB1.DBD1", *numbers)
    assert plc.memory["DB1"][:4002] == struct.pack(">x1000Ix", *numbers)
    assert read(f"{plc.url}/DB1.DBD1?count=1000") == list(map(str, numbers))
    packets = well_formed(tmp_path, plc.packets)
    assert max(int(length) for each in packets for length in each["tpkt.length"]) <= size + 7
    assert [sum(each["s7comm.param.func"] == [function] for each in packets)
            for function in ("0x04", "0x05")] == [2 * reads, 2 * writes]


@pytest.mark.parametrize("plc, reads, writes", [(240, [19, 19, 7], [12, 12, 12, 9]),
                                                (960, [20, 20, 5], [20, 20, 5])], indirect=["plc"])
def test_many_items_share_requests(plc, tmp_path, reads, writes):
    plc.memory["M"][:7] = b"\xff" * 7
    bits = random.Random(1).choices("01", k=45)
    write(f"{plc.url}/M0.5", *bits)
    assert f"{int.from_bytes(plc.memory['M'][:7], 'little'):056b}"[::-1] == \
        "1" * 5 + "".join(bits) + "1" * 6
    assert read(f"{plc.url}/M0.5?count=45") == bits
    assert [[int(each["s7comm.param.itemcount"][0]) for each in jobs(plc, tmp_path, function)]
            for function in ("0x04", "0x05")] == [reads, writes]


def test_rack_slot_and_tsaps(plc, tmp_path):
    for keys in "", "rack=1&slot=2", "local_tsap=1000&remote_tsap=2001":
        read(f"{plc.url}/MB0?{keys}")
    assert [each["cotp.src-tsap"] + each["cotp.dst-tsap"]
            for each in well_formed(tmp_path, plc.packets, "-Y", "cotp.type == 0x0e")] == [
        ["0x0100", "0x0101"], ["0x0100", "0x0122"], ["0x1000", "0x2001"]]


def test_refusals_name_their_cause(plc):
    for words, cause in [(["read", "DB2.DBW0"], "0x0a, the block or area does not exist\n"),
                         (["read", "DB300.DBW15"], "0x05, the address is out of range"),
                         (["write", "DB300.DBX15.7", 1, 1], "may have been written")]:
        assert cause in tare_says(words[0], f"{plc.url}/{words[1]}", *words[2:], status=1)
    assert "refused" in run_tare("read", f"s7://127.0.0.1:{free_port()}/MB0").stderr


@pytest.mark.parametrize("answer, cause", [
    (b"", "check rack and slot"), (b"HTTP/1.1 400 Bad\r\n\r\n", "not an S7 answer"),
    (None, "timed out")])
def test_a_peer_that_is_no_controller(answer, cause):
    def respond():
        with listener.accept()[0] as peer, contextlib.suppress(OSError):
            peer.recv(99)
            if answer != b"":
                peer.sendall(answer or b"")
                peer.recv(99)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=respond, daemon=True).start()
        done = run_tare("read", f"s7://127.0.0.1:{listener.getsockname()[1]}/MB0?timeout_ms="
                        f"{50 if answer is None else 30000}")
    assert done.returncode == 1 and cause in done.stderr


def test_a_write_without_an_answer_may_have_happened():
    def respond():
        with listener.accept()[0] as peer:
            for answer in ("0300000b06d00001000100",
                           "0300001b02f080320300000001000800000000f0000001000100f0", ""):
                peer.recv(99)
                peer.sendall(bytes.fromhex(answer))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=respond, daemon=True).start()
        url = f"s7://127.0.0.1:{listener.getsockname()[1]}/MB0?timeout_ms=30000"
        assert "may have been written" in tare_says("write", url, 1, status=1)
    assert "written" not in tare_says("write", url, 1, status=1)


def test_wrong_usage_sends_nothing(plc):
    for address, *values, cause in [
            ("DB1", "needs an address"), ("T5", "needs an address"), ("M0.8", "a bit above 7"),
            ("DB65536.DBB0", "above 65535"), ("MB2097151?count=2", "runs past"),
            ("MW0?type=f32", "does not fit its address"), ("MB0?type=text", "needs length=N"),
            ("MW0?slot=32", "31"), ("MW0?slott=2", "slot"), ("M0.0?scale=2", "no number"),
            ("MB0", 256, "in one byte"), ("MW0", 1, 1.5, "does not fit"),
            ("MD0?type=f32", "1,5", "decimal point"), ("MW0?count=2", 1, "there are 1 values"),
            ("MB0?type=text&length=2", "abc", "more bytes than length=2")]:
        done = run_tare("write" if values else "read", f"{plc.url}/{address}", *values)
        assert done.returncode == 2 and cause in done.stderr, address
    assert plc.packets == []


def test_the_example(plc):
    plc.memory["DB1"][:2], plc.memory["M"][0] = b"\1\2", 4
    done = subprocess.run([BUILD / "examples" / "s7_reader", *plc.url[5:].split(":"), "DB1.DBW0",
                           "DB9.DBB0", "M0.2"], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (
        1, "DB1.DBW0 258\nDB9.DBB0 the block or area does not exist\nM0.2 true\n")


def points_file(folder, rows):
    (folder / "points.csv").write_text("name,type,access,source\n" + "\n".join(rows))
    return folder / "points.csv"


def test_polled_points(plc, tmp_path):
    def states():
        return {each["name"]: (each["value"], each["quality"])
                for each in json.loads(curl(*login, f"{server.url}/api/points").body)}

    def put(name, value):
        return curl(*login, "-X", "PUT", "-H", "Content-Type: application/json", "-d",
                    json.dumps({"value": value}), f"{server.url}/api/points/{name}").code

    plc.memory["DB1"][:16] = struct.pack(">fhBx", 21.5, -30, 2) + b"\6\2ok...."
    sources = [("heat,f32,r", "DB1.DBD0"), ("set,f32,rw", "DB1.DBW4?type=i16&scale=0.5"),
               ("pump,bool,rw", "DB1.DBX6.1"), ("job,text,rw", "DB1.DBB8?length=6"),
               ("last,u16,r", "DB300.DBW14"), ("past,u16,rw", "DB300.DBW16")]
    path = points_file(tmp_path, [f"{start},{plc.url}/{at} 50ms" for start, at in sources])
    expected = {"heat": (21.5, "good"), "set": (-15, "good"), "pump": (True, "good"),
                "job": ("ok", "good"), "last": (0, "good"), "past": (None, "bad")}
    with serve("--http.port", 0, "--points.file", path) as server:
        login = ["-u", f"admin:{server.password}"]
        eventually(states, expected)
        codes = [put(*each) for each in [("set", 4), ("pump", False), ("job", "next"),
                                         ("heat", 1), ("past", 1), ("job", "too long")]]
        assert [code < 300 for code in codes] == [True] * 3 + [False] * 3
        assert plc.memory["DB1"][:16] == struct.pack(">fhBx", 21.5, 8, 0) + b"\6\4next.."
        plc.is_plugged = False
        eventually(lambda: {quality for _, quality in states().values()}, {"bad"})
        plc.memory["DB300"][15], plc.is_plugged = 9, True
        eventually(lambda: states()["last"], (9, "good"))
    assert jobs(plc, tmp_path, "0x04")[0]["s7comm.param.item.length"] == ["16", "4"]


def test_a_source_that_cannot_be_polled_is_named(tmp_path):
    for row, cause in [("a,f32,r,s7://127.0.0.1/DB1.DBW0", "such as type=i16"),
                       ("a,u16,r,s7://127.0.0.1/MW0?count=2", "must name one value")]:
        done = run_tare("check", "--points.file", points_file(tmp_path, [row]))
        assert done.returncode == 2 and cause in done.stderr and "source" in done.stderr
