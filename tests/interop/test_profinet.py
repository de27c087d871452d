"""The DCP device with scapy on a cable in a namespace. tshark reads all that it sends."""

import struct
import subprocess

import pytest

from decoded import captures, compare, values_at
from dissection import well_formed
from namespace import FAR, FAR_MAC, NEAR, NEAR_MAC, in_namespace, raw_socket
from serving import clean_environment, serve
from support import BUILD, VECTORS, missing

try:
    from scapy.contrib import pnio_dcp as dcp
    from scapy.contrib.pnio import ProfinetIO
    from scapy.layers.l2 import Ether
    from scapy.utils import RawPcapReader
except ImportError:
    dcp = None

ETHERTYPE = 0x8892
ADDRESS = {"ip": "192.0.2.7", "netmask": "255.255.255.0", "gateway": "192.0.2.1"}


class Tool:
    def __init__(self, source=NEAR_MAC):
        self.link, self.source, self.frames, self.xid = raw_socket(NEAR, ETHERTYPE), source, [], 0

    def send(self, service, option, length, **fields):
        self.xid += 1
        to, kind = ("01:0e:cf:00:00:00", 0xfefe) if service == 5 else (FAR_MAC, 0xfefd)
        self.link.send(bytes(
            Ether(src=self.source, dst=to) / ProfinetIO(frameID=kind) / dcp.ProfinetDCP(
                service_id=service, service_type=0, xid=self.xid, option=option >> 8,
                sub_option=option & 255, dcp_block_length=length,
                dcp_data_length=2 if service == 3 else 4 + length, **fields)).ljust(60, b"\0"))

    def ask(self, *words, **fields):
        self.send(*words, **fields)
        self.frames.append(self.link.recv(2000))
        reply = Ether(self.frames[-1])
        assert (reply.src, reply.dst, reply.xid) == (FAR_MAC, self.source, self.xid)
        return reply

    def set(self, option, length, qualifier=1, **fields):
        return self.ask(4, option, length + 2, block_qualifier=qualifier,
                        **fields)[dcp.DCPControlBlock].block_error

    def name(self, name, qualifier=1):
        return self.set(0x202, len(name), qualifier, name_of_station=name)

    def signal(self):
        self.xid += 1
        self.link.send(bytes(Ether(src=self.source, dst=FAR_MAC, type=ETHERTYPE)) + struct.pack(
            ">HBBI6H", 0xfefd, 4, 0, self.xid, 0, 8, 0x503, 4, 0, 0x100))
        self.frames.append(self.link.recv(2000))
        return Ether(self.frames[-1])[dcp.DCPControlBlock].block_error

    def identify(self):
        reply = self.ask(5, 0xffff, 0)
        return reply[dcp.DCPNameOfStationBlock].name_of_station, reply[dcp.DCPIPBlock].ip


@pytest.fixture(autouse=True)
def scapy():
    return dcp or missing("scapy")


def device(*flags):
    return serve("--http.port", 0, "--profinet.interface", FAR, *flags)


@in_namespace
def test_scapy_commissions_the_example(tmp_path):
    with subprocess.Popen([BUILD / "examples/profinet_station", FAR], stdout=subprocess.PIPE,
                          text=True) as example:
        try:
            assert example.stdout.readline() == "ready\n"
            tool = Tool()
            assert tool.identify() == (b"", "0.0.0.0")
            assert [tool.name("line-1.tank"), tool.name("Tank"), tool.set(0x102, 12, **ADDRESS),
                    tool.signal()] == [0, 3, 0, 0]
            # The first would be answered first, if it matched.
            tool.send(5, 0x202, 4, name_of_station="tank")
            found = tool.ask(5, 0x202, 11, name_of_station="line-1.tank", reserved=128)
            assert found[dcp.DCPManufacturerSpecificBlock].device_vendor_value == b"Example"
            block = tool.ask(3, 0x102, 0)[dcp.DCPIPBlock]
            assert {key: getattr(block, key) for key in ADDRESS} == ADDRESS
            assert tool.ask(3, 0x101, 0)[dcp.DCPMACBlock].mac == FAR_MAC
            assert tool.set(0x506, 0, 4) == 0 and tool.identify() == (b"", "0.0.0.0")
        finally:
            example.kill()
        assert example.stdout.read() == "name line-1.tank\naddress 192.0.2.7\nflash\nreset\n"
    packets = well_formed(tmp_path, tool.frames, link=1, expected="Suboption not set")
    assert packets[5]["pn_dcp.suboption_ip_standard_gateway"] == ["192.0.2.1"]
    compare(tmp_path / "talk.pcap", "profinet-dcp", "pn_dcp",
            {**FIELDS, "blocks.result": "pn_dcp.block_error"})


@in_namespace
def test_the_gateway_keeps_a_name_and_never_the_hosts_address(tmp_path):
    def addresses():
        return subprocess.check_output(["ip", "-4", "-o", "address"])
    subprocess.run(["ip", "address", "add", "192.0.2.7/24", "dev", FAR], check=True)
    before, tool = addresses(), Tool()
    flags = "--server.state", tmp_path, "--profinet.allow", f"0A-00-00-00-00-09; {NEAR_MAC}"
    with device(*flags):
        assert tool.identify() == (b"", "192.0.2.7")
        assert [tool.name("tank"), tool.signal(), tool.set(0x102, 12, **ADDRESS),
                tool.set(0x102, 12, **{**ADDRESS, "ip": "192.0.2.8"}),
                tool.set(0x506, 0, 4)] == [0, 0, 0, 5, 5]
        assert Tool("02:00:00:00:00:09").name("other") == 5
    tool = Tool()
    with device(*flags):
        assert tool.identify() == (b"tank", "192.0.2.7") and addresses() == before
        assert tool.name("brief", 0) == 0 and tool.identify()[0] == b"brief"
    with device(*flags[:2]):
        assert tool.identify()[0] == b"" and [tool.name("tank"), tool.signal()] == [5, 5]
    with device("--profinet.name", "fixed", "--profinet.allow", "any"):
        assert [tool.name("tank"), tool.name("fixed")] == [5, 0]


@in_namespace
def test_the_captured_controllers_are_answered(tmp_path):
    if not VECTORS.exists():
        pytest.skip("the captures are not beside the checkout")
    with open(VECTORS / "captures-profinet-dcp/profinet_io_cm_mixed_1_dcp.pcap", "rb") as file:
        captured = [frame for frame, _ in RawPcapReader(file)]
    replies = []
    for name in "siemens-x208-switch", "versamax-pns11", "turck":
        with device("--profinet.name", name), raw_socket(NEAR, ETHERTYPE) as link:
            for frame in captured:
                link.send(frame)
            Tool().send(3, 0x101, 0)
            while (reply := link.recv(2000))[14:16] == b"\xfe\xff":
                replies.append(reply)
    asked = [each for each in well_formed(tmp_path, captured, link=1)
             if each["pn_dcp.service_type"] == ["0"]]

    def summary(packets, peer):
        return sorted((*each["pn_dcp.suboption_device_nameofstation"], *each["pn_dcp.xid"],
                       *each[peer]) for each in packets)
    assert len(replies) == 16 and summary(well_formed(tmp_path, replies, link=1), "eth.dst") == [
        each for each in summary(asked, "eth.src") if each[0] != "flm-pn-bk-2tx4"]


@pytest.mark.parametrize("flags, status, fault", [
    (["--profinet.name", "Tank_1"], 2, "lower-case letters"),
    (["--profinet.allow", "192.0.2.1"], 2, "hardware addresses"),
    (["--profinet.allow", "02:00:00:00:00:0g"], 2, "hardware addresses"),
    (["--profinet.interface", "absent"], 1, "profinet.interface absent: not found"),
    (["--profinet.interface", "lo"], 1, "not Ethernet")])
@in_namespace
def test_a_bad_setting_is_named(tmp_path, flags, status, fault):
    done = subprocess.run([BUILD / "tare", "serve", "--http.port", "0", "--server.state", tmp_path,
                           *flags], env=clean_environment(TARE_PROFINET_INTERFACE=FAR),
                          capture_output=True, text=True, timeout=20)
    assert done.returncode == status and fault in done.stderr


FIELDS = {
    "frame_id": "pn_rt.frame_id", "service_id": "pn_dcp.service_id",
    "type_id": "pn_dcp.service_type", "xid": "pn_dcp.xid", "delay": "pn_dcp.response_delay",
    "blocks.name": "pn_dcp.suboption_device_nameofstation",
    "blocks.model": "pn_dcp.suboption_device_devicevendorvalue",
    "blocks.vendor": "pn_dcp.suboption_vendor_id", "blocks.device": "pn_dcp.suboption_device_id",
    "blocks.role": "pn_dcp.suboption_device_role", "blocks.address": "pn_dcp.suboption_ip_ip",
    "blocks.mask": "pn_dcp.suboption_ip_subnetmask",
    "blocks.gateway": "pn_dcp.suboption_ip_standard_gateway"}


def options(line):
    """tshark gives the list of supported options the same name as the blocks' own."""
    return [option for block in line["blocks"] for option in [block["option"], *(
        bytes.fromhex(block["data"])[::2]
        if (block["option"], block["suboption"]) == (2, 5) else [])]]


@pytest.mark.parametrize("path", captures("captures-profinet-dcp"))
def test_the_captures_decode_as_in_tshark(path):
    lines, counts = compare(path, "profinet-dcp", "pn_dcp", {**FIELDS, options: "pn_dcp.option"})
    assert all(counts[key] for key in FIELDS) and not values_at(lines, "error")
    assert (lines[0]["service"], lines[0]["type"]) == ("identify", "request")
