"""The outstation, with captured masters' requests and with our own, as tshark reads its answers."""

import struct
import subprocess

import pytest

from dissection import Recorded, captured_requests
from serving import clean_environment, free_port, listening, serve
from support import BUILD

POINTS = """name,type,access,value,dnp3
door,bool,r,1.0,binary:0
unset,bool,r,,binary:2
pump,bool,rw,0,Binary_Output:1?deadband=5
litres,u32,r,4000000000,counter:0
level,f32,r,1.5,analog:0
big,u32,r,4000000000,analog:1
speed,i16,rw,-3,analog_output:7?deadband=5
"""


def crc(data):
    value = 0
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0xa6bc * (value & 1)
    return data + struct.pack("<H", value ^ 0xffff)


class Master(Recorded):
    def __init__(self, url, addresses=(10, 1)):
        super().__init__(url, 20000)
        self.addresses = addresses

    def tell(self, text):
        data = b"\xc0" + bytes.fromhex(text)
        self.send(crc(struct.pack("<HBBHH", 0x6405, 5 + len(data), 0xc4, *self.addresses))
                  + b"".join(crc(data[at:at + 16]) for at in range(0, len(data), 16)))

    def fragment(self):
        """Returns its control byte."""
        frames = []
        while not frames or not frames[-1][10] & 0x80:
            size = (head := self.read(10))[2] - 5
            frames.append(self.note(head + self.read(size + -(-size // 16) * 2), True))
        return frames[0][11]

    def ask(self, text):
        self.tell(text)
        while (control := self.fragment()) & 0x20:
            self.tell(f"{0xc0 | control & 0x1f:02x}00")
            if control & 0x40:
                break

    def responses(self, folder):
        packets = self.replies(folder)
        assert {status for each in packets
                for name in ("dnp.hdr.CRC.status", "dnp.data_chunk.CRC.status")
                for status in each[name]} == {"1"}
        return [{name.removeprefix("dnp3.al."): values for name, values in each.items() if name}
                for each in packets if each["dnp3.al.func"]]


def outstation(folder, *flags, points=POINTS):
    (folder / "points.csv").write_text(points)
    return serve("--dnp3.port", 0, "--points.file", folder / "points.csv", *flags)


def test_the_captured_masters_are_answered(tmp_path):
    with outstation(tmp_path, "--dnp3.address", 2, "--dnp3.master", 3, "--dnp3.unsolicited", "on") \
            as server, Master(server.urls["dnp3"], (2, 3)) as master:
        master.tell(f"{0xc0 | master.fragment() & 0x1f:02x}00")
        for name in "read", "write", "en_spon", "select_operate":
            for request in captured_requests(f"captures-dnp3/dnp3_{name}.pcap",
                                             "tcp.dstport == 20000"):
                master.send(request)
                master.fragment()
        master.fragment()
    null, read, write, enable, select, operate, event = master.responses(tmp_path)
    assert null["func"] == ["130"] and null["iin.rst"] == ["1"] and "obj" not in null
    assert read["obj"] == ["0x0102", "0x0102", "0x0a02", "0x1401", "0x1e05", "0x1e01", "0x2801"]
    assert read["biq.b7"] == ["1", "0"] and read["biq.b0"] == ["1", "0"]
    assert read["cnt"] == ["4000000000"] and read["ana.float"] == ["1.5"]
    assert read["ana.int"] == ["2147483647"] and read["aiq.b5"] == ["0", "1"]
    assert read["anaout.int"] == ["-3"]
    assert write["iin"] == enable["iin"] == ["0x8000"]
    assert select["ctrlstatus"] == operate["ctrlstatus"] == ["0"]
    assert event["func"] == ["130"] and event["obj"] == ["0x0b02"] and event["index"] == ["1"]
    assert event["timestamp"][0].startswith("Dec 19, 2011") and event["boq.b7"] == ["1"]


def test_every_variation_and_refusal_reads_right(tmp_path):
    def point(value, index=7):
        return f"2902 17 01 {index:02x} {struct.pack('<h', value).hex()} 00"

    values = [(1, 1), (10, 1), *((20, each) for each in (1, 2, 5, 6)),
              *((30, each) for each in range(1, 7)), *((40, each) for each in range(1, 5))]
    with outstation(tmp_path) as server, Master(server.urls["dnp3"]) as master:
        master.ask("c1 02 5001 00 07 07 00")
        master.ask("c2 01" + "".join(
            f"{group:02x}{number:02x}" + {10: "00 01 01", 40: "17 01 07"}.get(group, "00 00 00")
            for group, number in values))
        for variation in range(1, 9):
            master.ask("c3 05" + point(100 * variation))
            master.ask(f"c4 01 2a{variation:02x} 06")
        for request in ["c5 05" + point(802), "c6 01 3c03 06", "c7 04" + point(1),
                        "c8 05" + point(1, 8), "c9 05 2903 28 0100 0700 0000c03f 00", "ca 0d",
                        "cb 01 6e00 06", "cc 01 1e00 00 00 05", "cd 17"]:
            master.ask(request)
    cleared, static, *rest = master.responses(tmp_path)
    assert cleared["iin"] == ["0x0000"]
    assert static["obj"] == [f"0x{group:02x}{number:02x}" for group, number in values]
    assert static["bit"] == ["1", "0"] and static["cnt"] == ["4000000000", "10240"] * 2
    assert static["ana.int"] == ["2"] * 4 and static["ana.float"] == static["ana.double"] == ["1.5"]
    assert static["anaout.int"] == ["-3"] * 2 and static["anaout.double"] == ["-3"]
    for variation, (done, event) in enumerate(zip(rest[:16:2], rest[1:16:2]), 1):
        assert done["iin.cls2d"] == event["con"] == ["1"]
        assert event["obj"] == [f"0x2a{variation:02x}"]
        kind = "int" if variation < 5 else "float" if variation % 2 else "double"
        assert event[f"anaout.{kind}"] == [f"{variation}00"]
    small, none, unselected, unknown, fraction, restart, text, beyond, delay = rest[16:]
    assert "obj" not in none and delay["obj"] == ["0x3402"]
    assert [each["ctrlstatus"] for each in (small, unselected, unknown, fraction)] == [
        ["0"], ["2"], ["4"], ["12"]]
    assert restart["iin.fcni"] == text["iin.obju"] == beyond["iin.pioor"] == ["1"]


def test_a_long_response_comes_in_confirmed_fragments(tmp_path):
    points = "name,type,value\n" + "".join(f"p{i},i32,{i}\n" for i in range(1500))
    with outstation(tmp_path, points=points) as server, Master(server.urls["dnp3"]) as master:
        master.ask("cf 01 3c01 06")
    parts = master.responses(tmp_path)
    assert [value for each in parts for value in each["ana.int"]] == list(map(str, range(1500)))
    assert [each["ctl"] for each in parts] == [["0xaf"], ["0x20"], ["0x21"], ["0x42"]]


@pytest.mark.parametrize("column, cells, complaint", [
    ("dnp3", ["analog:1", "analog:1"], 'taken by "p0"'), ("dnp3", ["holding:0"], "as in analog:0"),
    ("dnp3", ["analog:0?class=4"], "from 0 to 3"), ("iec104", ["0"], "not an object address"),
    ("iec104", ["5?command=6", "6"], "an earlier point")])
def test_a_wrong_cell_is_named(tmp_path, program, column, cells, complaint):
    (tmp_path / "points.csv").write_text(f"name,type,{column}\n" + "".join(
        f"p{index},u16,{cell}\n" for index, cell in enumerate(cells)))
    done = subprocess.run([program, "check", f"--{column}.port=0", "--points.file",
                           tmp_path / "points.csv"], capture_output=True, text=True,
                          env=clean_environment())
    assert done.returncode == 2 and complaint in done.stderr


@pytest.mark.parametrize("flags, status, text", [
    (["--iec104.port=0"], 0, "  5  command 6  p\n"), (["--dnp3.port=0"], 0, "  analog:3  class 2"),
    (["--bacnet.port=0"], 0, "  av:4  p\n"),
    (["--iec104.port=0", "--iec104.t1=10"], 2, "longer than iec104.t2"),
    (["--bacnet.port=0", b"--bacnet.name=K\xfcche"], 2, "UTF-8")])
def test_check_prints_a_place_or_names_a_wrong_setting(tmp_path, program, flags, status, text):
    (tmp_path / "points.csv").write_text(
        "name,type,access,iec104,dnp3,bacnet\np,u16,rw,5?command=6,Analog : 3,AV : 4\n")
    done = subprocess.run([program, "check", *flags, "--points.file", tmp_path / "points.csv"],
                          capture_output=True, env=clean_environment())
    assert done.returncode == status and text.encode() in done.stdout + done.stderr


def test_the_example_serves_its_voltage(tmp_path):
    port = free_port()
    with listening([BUILD / "examples/substation", free_port(), port], port), \
            Master(f":{port}") as master:
        master.ask("c0 01 3c01 06")
    assert master.responses(tmp_path)[0]["ana.float"] == ["229.5"]
