"""The adapter with st-ethernet-ip and cpppo, the client with cpppo, and both with the captures.
tshark reads all that they send."""

import contextlib
import json
import socket
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from decoded import captures, compare, decode, values_at
from dissection import Recorded, captured_requests, in_udp, well_formed
from namespace import NEAR, in_namespace, raw_socket
from serving import clean_environment, free_port, listening, serve, tare_says
from support import BUILD, conda_program, need
from unpacked import node_modules

PORT = 44818
EXAMPLE = "captures-enip/enip_cip_example.pcap"
POINTS = ("name,type,access,value\nlevel,f32,r,1.5\nnote,text,r,x\nspeed,i16,rw,-3\n"
          "pump,bool,rw,0\ndoor,bool,r,1\ntotal,f64,r,0.1\n")


@pytest.fixture
def st_ethernet_ip():
    return node_modules("st-ethernet-ip@2.7.5")


@pytest.fixture
def cpppo():
    return conda_program("cpppo=5.2.5", "python")


def adapter(folder, *flags, points=POINTS, port=0):
    (folder / "points.csv").write_text(points)
    return serve("--enip.port", port, "--points.file", folder / "points.csv", *flags)


def lines_of(*words):
    return tare_says(*words).splitlines()


@contextlib.contextmanager
def tapped(folder, chosen):
    """Gives what tshark reads of the namespace's loopback, once the block has ended."""
    raw, packets = [], []
    with raw_socket("lo", 0x0800) as tap:
        tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 21)
        yield packets
        tap.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                raw.append(tap.recv(65536)[14:])
    packets += well_formed(folder, raw, "-Y", f"enip && {chosen}")


def frame(command, data=b"", session=0, context=bytes(8)):
    return struct.pack("<HHII8sI", command, len(data), session, 0, context, 0) + data


def unconnected(message):
    return struct.pack("<6xH4xHH", 2, 0xb2, len(message)) + message


def read_frame(read):
    header = read(24)
    return header + read(int.from_bytes(header[2:4], "little"))


@in_namespace
def test_st_ethernet_ip_finds_reads_and_writes(tmp_path, st_ethernet_ip):
    subprocess.run(["ip", "-batch", "-"], check=True, text=True,
                   input=f"address add 192.0.2.1/24 dev {NEAR}\nroute add default dev {NEAR}\n")
    with adapter(tmp_path, "--server.bind", "0.0.0.0", "--enip.allow", "127.0.0.1, 192.0.2.0/24",
                 "--enip.name", "Pump house", "--enip.serial", 4711, port=PORT), \
            tapped(tmp_path, f"(tcp.srcport == {PORT} || udp.srcport == {PORT})") as replies:
        seen = json.loads(subprocess.check_output(
            [need("node"), Path(__file__).with_name("enip_peer.cjs")], timeout=60,
            env=clean_environment(NODE_PATH=str(st_ethernet_ip))))
    assert seen["found"]["productName"] == "Pump house"
    assert seen["found"]["socketAddress"]["sin_addr"] == "192.0.2.1"
    for way, outputs in ("connected", "050001"), ("plain", "060001"):
        assert seen[way] == {"name": "Pump house", "serial": 4711, "level": 1.5,
                             "outputs": outputs, "refusal": 0x0e}
    assert {"0x0063", "0x0065", "0x006f", "0x0070"} == {each["enip.command"][0] for each in replies}


@in_namespace
def test_cpppo_sends_several_requests_in_one(tmp_path, cpppo):
    with adapter(tmp_path, port=PORT), tapped(tmp_path, f"tcp.srcport == {PORT}") as replies:
        lines = subprocess.check_output(
            [cpppo, "-m", "cpppo.server.enip.get_attribute", "-a", "127.0.0.1", "--multiple",
             "@4/150/3=(USINT)6,0,0", "@4/150/3=(USINT)7,1,1", "@4/150/3", "@4/100/4"],
            text=True, timeout=60).splitlines()
    assert [line.split(" == ")[1] for line in lines] == ["True", "True", "[7, 1, 1]", "[16, 0]"]
    assert max(int(count) for each in replies for count in each["cip.msp.num_services"]) > 1


@in_namespace
def test_the_client_uses_cpppo(tmp_path, cpppo):
    with listening([cpppo, "-m", "cpppo.server.enip", "--no-config", "-a", "127.0.0.1",
                    "a@0x300/7/1=REAL[2]", "b@0x300/7/300=SINT[3]"], PORT), \
            tapped(tmp_path, f"tcp.dstport == {PORT}") as requests:
        url = "enip://127.0.0.1/0x300/7/"
        assert "name: 1756-L61/B LOGIX5561" in lines_of("read", "enip://127.0.0.1/identity")
        assert lines_of("read", "enip://127.0.0.1/1/1/7?type=text") == ["1756-L61/B LOGIX5561"]
        assert lines_of("write", url + "1?type=real", 21.5, -0.25) == []
        assert lines_of("read", url + "1?type=f32&slot=0") == ["21.5", "-0.25"]
        assert lines_of("write", url + "300?type=i8&slot=0", -128, 2, 127) == []
        assert lines_of("read", url + "300") == ["80027f"]
        tare_says("read", url + "9", status=1)
    assert sum(each["cip.cm.msg_req_size"] != [] for each in requests) == 2
    assert sum(each["enip.command"] == ["0x0066"] for each in requests) >= 6


def contexts(packet):
    """tshark does not show all eight bytes for every command."""
    shown = packet["enip.context"]
    return shown if shown and len(shown[0]) == 23 else [
        packet["tcp.payload"][0][36:59] for _ in packet["enip.command"]]


def test_the_captured_clients_are_answered(tmp_path):
    captured = [request for name in ("enip_cip_example", "multiple_service_packet_cip",
                                     "set_attribute_single_service_cip")
                for request in captured_requests(f"captures-enip/{name}.pcap",
                                                 f"tcp.dstport == {PORT}")]
    # The captures begin after their sessions and connections were opened, so those are put in.
    open_request = bytes.fromhex("5402200624010a0e000000002800fe80010001007856341207000000"
                                 "40420f00f44340420f00f443a30220022401")
    with adapter(tmp_path) as server, Recorded(server.urls["enip"], PORT) as client:
        def ask(request):
            client.send(request)
            return client.note(read_frame(client.read), True)
        session = ask(frame(0x65, b"\1\0\0\0"))[4:8]
        connection = ask(frame(0x6f, unconnected(open_request), session[0]))[44:48]
        for each in captured:
            ask(each[:4] + session + each[8:36] + connection + each[40:]
                if each[0] == 0x70 else each)
        packets = well_formed(tmp_path, client.packets)[4:]
    assert len(packets) == 2 * len(captured) > 250
    for request, reply in zip(packets[::2], packets[1::2]):
        assert reply["enip.status"] == ["0x00000000"]
        assert contexts(reply) == contexts(request)
        for name in "enip.command", "cip.seq", "cip.sc":
            assert reply[name] == request[name]
        if request["cip.msp.num_services"]:
            assert reply["cip.genstat"] == ["0x1e", "0x00"] + ["0x05"] * 10
            assert reply["cip.id.status"] == ["0x0030"]
        elif request["enip.command"] == ["0x0063"]:
            assert reply["enip.lir.name"] == ["Tare"]
        else:
            assert reply["cip.genstat"] == ["0x14" if request["cip.sc"] == ["0x10"] else "0x05"]


@contextlib.contextmanager
def scripted(*answers):
    """A server that registers each client, and answers its request with the next function."""
    def run():
        for answer in answers:
            try:
                peer = listener.accept()[0]
            except OSError:  # The test ended without a connection.
                return
            with peer, peer.makefile("rb") as source:
                peer.sendall(frame(0x65, b"\1\0\0\0", 7, read_frame(source.read)[12:20]))
                peer.sendall(answer(read_frame(source.read)))
                with contextlib.suppress(ConnectionError):
                    source.read()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=run, daemon=True).start()
        yield f"enip://127.0.0.1:{listener.getsockname()[1]}"


def replying(message):
    return lambda request: frame(0x6f, unconnected(message), 7, request[12:20])


def test_the_client_reads_the_captured_servers_replies():
    replies = {each[46:] for each in captured_requests(EXAMPLE, f"cip && tcp.srcport == {PORT}")}
    assert len(replies) > 5
    with scripted(*map(replying, replies)) as url:
        for reply in replies:
            assert lines_of("write", f"{url}/2/1?service={reply[0] & 127}", "00") == [
                reply[4:].hex()]
    (listing,) = captured_requests(EXAMPLE, "enip.lir.name")
    with scripted(replying(b"\x81\0\0\0" + listing[48:])) as url:
        assert lines_of("read", url + "/identity") == [
            "vendor: 1", "device_type: 12", "product_code: 58", "revision: 4.3", "status: 0x0030",
            "serial: 0x00524d8e", "name: 1756-ENBT/A"]


def test_a_write_without_an_answer_may_have_happened():
    with scripted(lambda request: b"no frame of EtherNet/IP" * 9) as url:
        assert "may have been written" in tare_says("write", url + "/4/150/3", "00", status=1)
    assert "written" not in tare_says("write", "enip://127.0.0.1:1/4/150/3", "00", status=1)


def test_the_client_escapes_what_is_not_text():
    with scripted(replying(b"\x8e\0\0\0\7\x1b\x9b\xc3\xbc\xc2\x9ba")) as url:
        assert lines_of("read", url + "/1/1/7?type=text") == ["\\x1b\\x9bü\\xc2\\x9ba"]


@pytest.mark.parametrize("answer, cause", [
    (replying(b"\x81\0\0\0"), "not an EtherNet/IP answer"),
    (replying(b"\x8e\0\0\5\0\0"), "not an EtherNet/IP answer"),
    (lambda request: frame(0x6f, unconnected(b"\x8e\0\0\0ab")), "not an EtherNet/IP answer"),
    (lambda request: request[:2] + bytes(6) + b"\x64\0\0\0" + request[12:24], "status 0x64"),
    (replying(b"\xd2\0\1\1\x04\x02"), "connection failure, extended 0x0204"),
    (replying(b"\x8e\0\0\0abc"), "3 bytes do not fit"),
    (replying(b"\x8e\0\0\0" + bytes(506)), "limit"),
    (replying(b"\x8e\0\0\0" + bytes(2000)), "limit"),
    (lambda request: b"\x6f", "timed out")])
def test_the_client_names_a_bad_reply(answer, cause):
    with scripted(answer) as url:
        assert cause in tare_says("read", f"{url}/1/1/1?type=u16&timeout_ms="
                                          f"{1000 if cause == 'timed out' else 20000}", status=1)


def test_the_column_places_points(tmp_path):
    points = ("name,type,access,value,EnIp\na,u32,rw,1,7:2 8:0\nb,bool,rw,1,7:0.7\n"
              "c,bool,rw,0,7:0.1\nd,f64,r,-2.5,300:0\ne,u16,r,,\n")
    with adapter(tmp_path, points=points) as server:
        url = server.urls["enip"] + "/4/"
        assert lines_of("read", url + "7/3") == ["800001000000"]
        assert "do not fit" in tare_says("read", url + "7/3?count=3", status=1)
        assert lines_of("write", url + "7/3?type=u8,u8,u32", 2, 9, 4000000000) == []
        assert lines_of("read", url + "7/3?type=u8,bool,i32") == ["2", "0", "-294967296"]
        assert lines_of("read", url + "8/3?type=u16&offset=2&count=1") == ["61035"]
        assert lines_of("read", url + "300/3?type=f64") == ["-2.5"]
        assert "0x0e, attribute not settable" in tare_says(
            "write", url + "300/3?type=f64", 1, status=1)
    assert "  7:0.7  b" in lines_of(
        "check", "--enip.port", 0, "--points.file", tmp_path / "points.csv")


def test_many_points_spill_into_the_next_assembly(tmp_path):
    with adapter(tmp_path, points="name,type,value\n" + "".join(
            f"p{i},i32,{i}\n" for i in range(130))) as server:
        assert [value for assembly in (100, 101) for value in lines_of(
            "read", f"{server.urls['enip']}/4/{assembly}/3?type=i32")] == list(map(str, range(130)))


@pytest.mark.parametrize("row, fault", [
    ("u16,,100", "is not ASSEMBLY:BYTE"), ("u16,,0:0", "is not ASSEMBLY:BYTE"),
    ("bool,,100:0.8", "is not ASSEMBLY:BYTE"), ("u16,,100:0.1", "no bool"), ("text,,1:0", "a text"),
    ("f32,,100:497", "runs past"), ("bool,,1:3.1", 'overlaps "a"'), ("u16,,1:3", 'overlaps "a"'),
    ("u16,enip://127.0.0.1/4/1/3,", "cannot be polled")])
def test_a_bad_cell_is_named(tmp_path, row, fault):
    (tmp_path / "points.csv").write_text(f"name,type,source,enip\na,u32,,1:0\nb,{row}\n")
    assert fault in tare_says("check", "--enip.port", 0, "--points.file", tmp_path / "points.csv",
                              status=2)


@pytest.mark.parametrize("words, fault", [
    (["read", "/4"], "/CLASS/INSTANCE"), (["read", "/4/1/3/1"], "/CLASS/INSTANCE"),
    (["read", "/0x10000/1"], "/CLASS/INSTANCE"), (["read", "/4/1/3?type=u7"], "needs type"),
    (["read", "/1/1?service=5"], "for tare write"), (["write", "/4/1", "00"], "no attribute"),
    (["write", "/4/1/3", "5"], "type hex"), (["write", "/4/1/3?type=u8", "256"], "type u8"),
    (["write", "/4/1/3?type=i8", "-129"], "type i8"), (["write", "/4/1/3", "00" * 497], "too much"),
    (["write", "/4/1/3?type=u8,u8", "1"], "calls for 2 values")])
def test_a_bad_command_is_refused_before_it_is_sent(words, fault):
    assert fault in tare_says(words[0], "enip://127.0.0.1:1" + words[1], *words[2:], status=2)


def test_datagrams_get_the_lists_and_only_from_those_allowed(tmp_path):
    with adapter(tmp_path, "--enip.allow", "127.0.0.2") as server, \
            socket.socket(type=socket.SOCK_DGRAM) as stranger, \
            socket.socket(type=socket.SOCK_DGRAM) as client:
        address = "127.0.0.1", int(server.urls["enip"].rsplit(":", 1)[1])
        stranger.sendto(frame(0x63), address)
        client.bind(("127.0.0.2", 0))
        client.settimeout(20)
        for request in frame(0x65), frame(0x63, b"x"), b"\x63", frame(0x63), frame(4), frame(0x64):
            client.sendto(request, address)
        identity, services, interfaces = well_formed(
            tmp_path, [in_udp(PORT, client.recv(999)) for _ in range(3)])
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.recv(999)
        tare_says("read", server.urls["enip"] + "/identity", status=1)
    assert identity["enip.sinaddr"] + identity["enip.sinport"] == list(map(str, address))
    assert services["enip.lsr.servicename"] == ["Communications"]
    assert interfaces["enip.cpf.itemcount"] == ["0"]


def test_the_example_weighs():
    url = f"enip://127.0.0.1:{(port := free_port())}/4/"
    with listening([BUILD / "examples/enip_scale", port], port):
        assert lines_of("write", url + "150/3?type=f32", 12.5) == []
        assert "invalid attribute value" in tare_says("write", url + "150/3?type=f32", 51, status=1)
        assert lines_of("read", url + "100/3?type=f32") == ["67.5"]


def of_messages(key, replies=None):
    return lambda line: [value for each in values_at(line, "cip") + values_at(line, "cip.parts")
                         if replies in (None, each["reply"]) for value in values_at(each, key)]


def in_requests(name):
    """tshark repeats a request's path in its reply."""
    return lambda packet: packet[name] if packet["cip.rr"][:1] == ["0x00"] else []


@pytest.mark.parametrize("path", captures("captures-enip"))
def test_the_captures_decode_as_in_tshark(path):
    services = of_messages("service_id")
    lines, counts = compare(path, "enip", "enip", {
        "command": "enip.command", "session": "enip.session", "status": "enip.status",
        "context": contexts,
        "connection": lambda packet: packet["enip.cpf.cai.connid"] + packet["enip.cpf.sai.connid"],
        "sequence": lambda packet: packet["enip.cpf.sai.seq"] or packet["cip.seq"],
        "data": "cipio.data", services: "cip.sc", of_messages("reply"): "cip.rr",
        of_messages("status"): "cip.genstat", of_messages("path"): in_requests("cip.epath"),
        of_messages("class"): in_requests("cip.class"),
        of_messages("instance"): in_requests("cip.instance"),
        "identity.address": "enip.sinaddr", "identity.port": "enip.sinport",
        "identity.vendor": "enip.lir.vendor", "identity.device_type": "enip.lir.devtype",
        "identity.product_code": "enip.lir.prodcode", "identity.status": "enip.lir.status",
        "identity.serial": "enip.lir.serial", "identity.name": "enip.lir.name"})
    assert counts[services] and not values_at(lines, "error")


def test_a_routed_request_and_cut_ones_decode(tmp_path):
    routed = bytes.fromhex("5202200624010a0e09001003200424963003070001000103")
    cut = [b"\x0e\x09\x20", bytes.fromhex("0a022002240102000600ff000e00")]
    with contextlib.suppress(AssertionError):
        well_formed(tmp_path, [in_udp(PORT, frame(0x6f, unconnected(each)))
                               for each in (routed, *cut)])
    first, *others = decode(tmp_path / "talk.pcap")
    inner = first["cip"]["embedded"]
    assert (first["cip"]["route"], inner["instance"], inner["data"]) == ("0103", 150, "07")
    assert (first["service"], inner["service"]) == ("send_rr_data", "set_attribute_single")
    assert ["error" in line for line in others] == [True, True]
