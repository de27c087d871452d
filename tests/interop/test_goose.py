"""GOOSE on a cable in a private network, with scapy and tshark at the other end."""

import json
import struct
import subprocess

import pytest
from scapy.layers.l2 import Dot1Q, Ether
from scapy.arch.linux import L2Socket
from scapy.utils import RawPcapReader

from decoded import captures, compare
from dissection import well_formed
from mms_peer import Master, data_fields, gateway, iso_time, number, operate, tlv
from namespace import FAR, FAR_MAC, NEAR, NEAR_MAC, in_namespace, raw_socket
from serving import listening, run_tare
from support import BUILD, eventually, need

TYPE = 0x88b8
PUBLISHED = """name,type,access,value,goose_publish
breaker,bool,rw,0,1?as=position&quality=2&time=3
power,f64,r,1.5,4?as=f32
litres,u32,r,70000,5
tap,i16,r,-3,6
unset,bool,r,,7?quality=8
"""
SUBSCRIBED = f"""name,type,goose_subscribe
trip,bool,Bay/LLN0$GO$a?value=1&quality=2&appid=0x3001&from={FAR_MAC}&revision=2
amps,f32,Bay/LLN0$GO$a?value=3
relay,bool,GEDeviceF650/LLN0$GO$gcb01?value=7&quality=8
"""
FIELDS = {
    "appid": "goose.appid", "control_block": "goose.gocbRef", "data_set": "goose.datSet",
    "lifetime_ms": "goose.timeAllowedtoLive", "id": "goose.goID", "state": "goose.stNum",
    "changed": lambda seen: list(map(iso_time, seen["goose.t"])), "sequence": "goose.sqNum",
    "simulated": "goose.simulation", "revision": "goose.confRev",
    "needs_commissioning": "goose.ndsCom", **data_fields("goose", "goose.bit_string")}


@pytest.mark.parametrize("path", captures("captures-goose"))
def test_a_capture_decodes_as_in_tshark(path):
    lines, counts = compare(path, "goose", "goose", FIELDS)
    assert counts.total() == 19 * len(lines)


class Tap(L2Socket):
    """Hears the near end's GOOSE, with its tags."""

    def __init__(self):
        super().__init__(iface=FAR, promisc=False)
        self.ins.settimeout(20)
        self.frames = []

    def hear(self, count):
        wanted = len(self.frames) + count
        while len(self.frames) < wanted:
            if (frame := self.recv()) and struct.pack(">H", TYPE) in bytes(frame)[12:18]:
                self.frames.append(frame)

    def dissected(self, folder):
        return well_formed(folder, map(bytes, self.frames), link=1)


@in_namespace
def test_a_control_is_published_and_repeated(tmp_path):
    flags = ("--goose.interface", NEAR, "--goose.vlan", 300, "--goose.priority", 6, "--goose.appid",
             "0x3001", "--goose.max_ms", 50, "--goose.revision", 200,
             "--goose.destination", "01-0C-CD-01-01-FF")
    with Tap() as tap, gateway(tmp_path, PUBLISHED, *flags) as server, \
            Master(server.urls["mms"]) as master:
        tap.hear(6)
        master.associate().ask(operate("TareLD0/GGIO1$CO$SPCSO1", number(0x83, 1)))
        while b"\x85\1\2\x86\1\5" not in bytes(tap.frames[-1]):
            tap.hear(1)
            assert len(tap.frames) < 500
    packets = tap.dissected(tmp_path)
    for key, shown in {"eth.src": NEAR_MAC, "eth.dst": "01:0c:cd:01:01:ff", "vlan.id": "300",
                       "vlan.priority": "6", "goose.appid": "0x3001", "goose.confRev": "200",
                       "goose.gocbRef": "TareLD0/LLN0$GO$gcb1", "goose.numDatSetEntries": "8",
                       "goose.unsigned": "70000", "goose.integer": "-3",
                       "goose.floating_point": "08:3f:c0:00:00"}.items():
        assert all(each[key] == [shown] for each in packets), key
    for state, position in ("1", "40"), ("2", "80"):
        sent = [each for each in packets if each["goose.stNum"] == [state]]
        assert [int(*each["goose.sqNum"]) for each in sent] == list(range(len(sent)))
        assert [int(*each["goose.timeAllowedtoLive"]) for each in sent[:6]] == [
            108, 116, 132, 164, 200, 200]
        assert all(each["goose.bit_string"] == [position, "00:00", "40:00"] for each in sent)
        assert len({each["goose.t"][0] for each in sent}) == 1
    compare(tmp_path / "talk.pcap", "goose", "goose", FIELDS)


def message(state, sequence, amps, lifetime=600000, revision=2, source=FAR_MAC, simulated=False):
    pdu = tlv(0x61, tlv(0x80, "Bay/LLN0$GO$a"), number(0x81, lifetime), tlv(0x82, "Bay/LLN0$S"),
              tlv(0x84, struct.pack(">II", 1700000000 + state, 10)), number(0x85, state),
              number(0x86, sequence), number(0x87, simulated), number(0x88, revision),
              number(0x8a, 2), tlv(0xab, tlv(0xa2, tlv(0x83, b"\xff"), tlv(0x84, b"\3\0\0")),
                                   tlv(0x87, struct.pack(">Bf", 8, amps))))
    return bytes(Ether(dst="01:0c:cd:01:00:07", src=source) / Dot1Q(prio=4, vlan=5, type=TYPE)
                 / (struct.pack(">HHI", 0x3001, 8 + len(pdu), 0) + pdu))


def shown(server, path):
    """The value, and the first two bits of the quality: 00 is good and 01 invalid."""
    seen = json.loads(run_tare("read", f"{server.urls['mms']}/TareLD0/GGIO1.{path}").stdout)
    return seen["mag"]["f"] if "mag" in seen else seen["stVal"], seen["q"][:2]


@in_namespace
def test_the_subscriber_checks_sequence_source_revision_and_lifetime(tmp_path):
    with gateway(tmp_path, SUBSCRIBED, "--goose.interface", NEAR) as server, \
            raw_socket(FAR, TYPE) as link:
        def amps():
            return shown(server, "MX.AnIn2")

        assert amps() == (0, "01")
        link.send(message(5, 3, 1.5))
        eventually(amps, (1.5, "00"))
        assert shown(server, "ST.Ind1") == (True, "00")
        # None of these may reach the point. The last marks it, and so shows that all were read.
        for frame in (message(5, 3, 9), message(4, 9, 9), message(6, 0, 9, simulated=True),
                      message(6, 0, 9, source="02:00:00:00:00:09"), message(6, 0, 9)[:-1],
                      message(6, 0, 9, revision=3)):
            link.send(frame)
        eventually(amps, (1.5, "01"))
        for state in "down", "up":
            subprocess.run([need("ip"), "link", "set", NEAR, state], check=True)
        eventually(lambda: link.send(message(7, 0, 2.5)) and amps(), (2.5, "00"))
        link.send(message(8, 0, 3.5, lifetime=50))
        eventually(amps, (3.5, "01"))


@pytest.mark.parametrize("path", captures("captures-goose"))
@in_namespace
def test_the_subscriber_follows_a_captured_relay_through_its_restart(tmp_path, path):
    with gateway(tmp_path, SUBSCRIBED, "--goose.interface", NEAR) as server, \
            raw_socket(FAR, TYPE) as link:
        for frame, _ in RawPcapReader(str(path)):
            link.send(frame)
        eventually(lambda: shown(server, "ST.Ind3"), (False, "00"))
        changed = server.urls["mms"] + "/TareLD0/GGIO1.ST.Ind3.t"
        eventually(lambda: run_tare("read", changed).stdout[:19], "2000-01-02T02:47:29")


@in_namespace
def test_the_example_publishes_its_breaker(tmp_path):
    with Tap() as tap, listening([BUILD / "examples/feeder_bay", 102, NEAR], 102):
        tap.hear(2)
    assert [each["goose.gocbRef"] + each["goose.sqNum"] + each["goose.boolean"]
            for each in tap.dissected(tmp_path)] == [["Bay/LLN0$GO$gcb1", n, "0"] for n in "01"]


@pytest.mark.parametrize("column, cells, complaint", [
    ("goose_publish", ["1", "1"], "taken already"), ("goose_publish", ["2"], "no point has 1"),
    ("goose_publish", list(range(1, 300)), "a frame holds 1500"),
    ("goose_subscribe", ["A/B"], "a control block and a place"),
    ("goose_subscribe", ["A?value=1&appid=1", "A?value=2&appid=2"], "an earlier cell"),
    ("other", ["1"], "needs a point")])
def test_a_wrong_cell_is_named(tmp_path, column, cells, complaint):
    (tmp_path / "points.csv").write_text(f"name,type,{column}\n" + "".join(
        f"p{index},u16,{cell}\n" for index, cell in enumerate(cells)))
    done = run_tare("check", "--goose.interface", NEAR, "--points.file", tmp_path / "points.csv")
    assert done.returncode == 2 and complaint in done.stderr
