"""The station, with scapy and with a captured master's requests, as tshark reads its answers."""

import pytest

from dissection import Recorded, captured_requests
from serving import serve
from support import missing

try:
    from scapy.contrib.scada import iec104
except ImportError:
    iec104 = None

POINTS = """name,type,access,value,iec104
pump,bool,rw,0,10010
breaker,bool,rw,1,15000?as=double
unset,bool,r,,3
speed,i16,rw,-3,4?command=104
level,f64,rw,1e300,5
litres,u32,r,7,6?as=counter
"""
START, TEST, TESTED = (bytes([0x68, 4, code, 0, 0, 0]) for code in (0x07, 0x43, 0x83))


class Master(Recorded):
    def __init__(self, server):
        super().__init__(server.urls["iec104"], 2404)
        self.sent = self.received = 0

    def settle(self):
        """Confirms frames until a test frame of its own comes back. Returns the I frames."""
        frames = []
        self.send(TEST)
        while (frame := self.note((head := self.read(2)) + self.read(head[1]), True)) != TESTED:
            frames += [frame] * (not frame[2] & 1)
        self.received += len(frames)
        self.send(b"\x68\4\1\0" + (self.received * 2).to_bytes(2, "little"))
        return frames + self.settle() if frames else []

    def ask(self, asdu):
        self.send(bytes([0x68, 4 + len(asdu), self.sent * 2, 0])
                  + (self.received * 2).to_bytes(2, "little") + asdu)
        self.sent += 1
        return self.settle()

    def reports(self, folder):
        return [{name.removeprefix("iec60870_asdu."): values
                 for name, values in each.items() if name}
                for each in self.replies(folder) if each["iec60870_asdu.typeid"]]


def station(folder, *flags, points=POINTS):
    (folder / "points.csv").write_text(points)
    return serve("--iec104.port", 0, "--points.file", folder / "points.csv", *flags)


def outline(reports):
    return [f"{each['typeid'][0]}/{each['causetx'][0]}{'-' * int(each['nega'][0])}"
            for each in reports]


def test_the_captured_master_is_answered(tmp_path):
    requests = captured_requests("captures-iec104/iec60870-5-104.pcap", "tcp.dstport == 2404")
    with station(tmp_path, "--iec104.address", 37133) as server, Master(server) as master:
        master.send(requests[0])
        for request in requests:
            if len(request) > 6:
                master.ask(request[6:])
    reports = master.reports(tmp_path)
    assert outline(reports) == [
        "70/4", "100/7", "1/20", "3/20", "1/20", "11/20", "13/20", "100/10", "46/7",
        "45/7", "45/7", "45/10", "30/3", "45/47-", "45/45-", "103/7"]
    assert reports[3]["diq.dpi"] == ["2"] and reports[4]["siq.iv"] == ["1"]
    assert reports[5]["scalval"] == ["-3"] and reports[6]["qds.ov"] == ["1"]
    assert reports[12]["ioa"] == ["10010"] and reports[12]["siq.spi"] == ["1"]


@pytest.fixture
def command():
    if not iec104:
        missing("python3-scapy")

    def make(kind, address=0, cot=6, station=1, **fields):
        return bytes(iec104.IEC104_I_Message_SingleIOA(
            cot=cot, common_asdu_address=station, io=getattr(iec104, f"IEC104_IO_{kind}_IOA")(
                information_object_address=address, **fields)))[6:]
    return make


def test_scapy_sets_the_clock_selects_and_operates(tmp_path, command):
    moment = {"year": 31, "month": 2, "day_of_month": 3, "hours": 4, "minutes": 5}
    with station(tmp_path, "--iec104.select", "on") as server, Master(server) as master:
        master.send(START)
        master.ask(command("C_CS_NA_1", station=65535, **moment))
        for selects in 0, 1, 0:
            frames = master.ask(command("C_SE_NC_1", 5, scaled_value=2.5, action=selects))
        master.ask(command("C_SE_NB_1", 104, scaled_value=9, action=1))
        master.ask(command("C_SE_NB_1", 104, scaled_value=8))
        master.ask(command("C_SC_TA_1", 10010, scs=1, s_or_e=1, **moment | {"minutes": 1}))
        master.ask(command("C_SC_TA_1", 10010, scs=1, s_or_e=1, **moment))
        master.ask(command("C_SC_NA_1", 10010, cot=8, scs=1, s_or_e=1))
        master.ask(command("C_SC_NA_1", 3, s_or_e=1))
        master.ask(command("C_CI_NA_1", rqt=5))
        master.ask(command("C_RD_NA_1", 4, cot=5))
        master.ask(command("C_IC_NA_1", station=2))
        master.ask(command("C_RP_NA_1"))
    change = iec104.iec104_decode(frames[-1]).io[0]
    assert (change.scaled_value, change.year, change.hours, change.minutes) == (2.5, 31, 4, 5)
    reports = master.reports(tmp_path)
    assert outline(reports) == [
        "70/4", "103/7", "50/7-", "50/7", "50/7", "50/10", "36/3", "49/7", "49/7-", "58/7-", "58/7",
        "45/9", "45/47-", "101/7", "15/37", "101/10", "11/5", "100/46-", "105/44-"]
    assert reports[14]["bcr.count"] == ["7"] and reports[16]["scalval"] == ["-3"]


def test_what_is_marked_as_a_test_arms_nothing_and_is_answered_as_one(tmp_path, command):
    def marked(asdu):
        return asdu[:2] + bytes([asdu[2] | 0x80]) + asdu[3:]

    with station(tmp_path, "--iec104.select", "on") as server, Master(server) as master:
        master.send(START)
        master.ask(marked(command("C_SC_NA_1", 10010, scs=1, s_or_e=1)))
        master.ask(command("C_SC_NA_1", 10010, scs=1))
        master.ask(marked(command("C_CI_NA_1", rqt=5)))
    reports = master.reports(tmp_path)
    assert outline(reports) == ["70/4", "45/7", "45/7-", "101/7", "15/37", "101/10"]
    assert [each["test"][0] for each in reports] == list("010101")


def test_an_interrogation_fills_its_frames_and_the_window(tmp_path, command):
    points = "name,type,value\n" + "".join(f"p{i},i32,{i}\n" for i in range(1500))
    with station(tmp_path, points=points) as server, Master(server) as master:
        master.send(START)
        frames = master.ask(command("C_IC_NA_1", qoi=20))
    values = [value for each in master.reports(tmp_path) for value in each.get("float", [])]
    assert values == list(map(str, range(1500))) and len(frames) < 60
