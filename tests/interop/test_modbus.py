"""Modbus against mbpoll (libmodbus) and pymodbus, over TCP and a pair of pseudo-terminals."""

import contextlib
import re
import socket
import socketserver
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from serving import curl, free_port, listening, run_tare, serve
from support import BUILD, missing, need, wait_until

TARE = BUILD / "check" / "tare"
DEVICE = [sys.executable, Path(__file__).with_name("modbus_device.py")]
LINE = "baud=115200&parity=none"
POINTS = """name,type,unit,access,value,modbus,maximum
level,f32,m,r,123.456,holding:0,
setpoint,f32,°C,rw,21.5,holding:2?type=i16&scale=0.1,90
mode,u16,,rw,18,holding:3,
total,i32,,rw,-70000,holding:4?order=cdab,
note,text,,rw,Tare,holding:6?registers=3,
speed,u16,,r,1450,input:7,
pump,bool,,rw,true,coil:0,
fan,bool,,rw,false,coil:1,
locked,bool,,r,true,coil:2,
alarm,bool,,r,true,discrete:9,
"""


@pytest.fixture(scope="module")
def pymodbus():
    try:
        import pymodbus.client
        import pymodbus.mei_message
    except ImportError:
        missing("python3-pymodbus")
    return pymodbus


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def serial_pair(folder):
    ends = folder / "a", folder / "b"
    with running(need("socat"), *(f"pty,rawer,link={end}" for end in ends)):
        wait_until(lambda: all(end.exists() for end in ends))
        yield ends


def tare(*words):
    return run_tare(*words, program=TARE)


def output(*words):
    done = tare(*words)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def failure(*words, status=1):
    done = tare(*words)
    assert done.returncode == status and done.stderr.count("\n") == 1 and not done.stdout
    return done.stderr


class Mbpoll:
    def __init__(self, where):
        self.flags = (["-p", where, "127.0.0.1"] if isinstance(where, int)
                      else ["-m", "rtu", "-b", 115200, "-P", "none", where])

    def run(self, table, address, *values, count=1, flags=()):
        counted = [] if values else ["-c", count]
        return subprocess.run(
            list(map(str, [need("mbpoll"), "-1", "-0", "-o", 5, "-t", table, "-r", address,
                           *counted, *flags, *self.flags, "--", *values])),
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60).stdout

    def read(self, table, address, count=1, flags=()):
        return re.findall(r"^\[\d+\]:\s+(\S+)", self.run(table, address, count=count, flags=flags),
                          re.M)


@contextlib.contextmanager
def gateway(folder, points, *flags):
    (folder / "points.csv").write_text(points)
    with serve("--points.file", folder / "points.csv", "--modbus.port", 0, *flags,
               program=TARE) as server:
        yield int(server.urls["modbus"].rsplit(":", 1)[1])


@pytest.fixture(params=["tcp", "rtu"])
def server(request, tmp_path):
    """Tare's port, or the other end of its serial line."""
    if request.param == "tcp":
        with gateway(tmp_path, POINTS) as port:
            yield port
    else:
        with serial_pair(tmp_path) as (ours, theirs), gateway(
                tmp_path, POINTS, "--modbus.serial", f"{ours}?{LINE}"):
            yield theirs


def test_mbpoll_uses_the_server(server):
    peer = Mbpoll(server)
    assert peer.read("4:float", 0, flags=["-B"]) == ["123.456"]
    assert peer.read(4, 2, 2) == ["215", "18"]
    assert peer.read("4:int", 4) == ["-70000"]
    assert peer.read(3, 7) == ["1450"]
    assert peer.read(0, 0, 3) + peer.read(1, 9) == ["1", "0", "1", "1"]
    for write in [(4, 3, 7), ("4:int", 4, 123456), (0, 0, 0, 1), (0, 0, 1)]:
        assert "Written" in peer.run(*write)
    assert "Illegal data address" in peer.run(4, 8, count=2)
    assert "Illegal data address" in peer.run(4, 0, 1, 2)
    assert "Illegal data address" in peer.run(0, 0, 0, 0, 0)
    assert "Illegal data address" in peer.run(4, 4, 1)
    assert "Illegal data value" in peer.run(4, 2, 901, 9)
    assert peer.read(4, 2, 2) + peer.read("4:int", 4) + peer.read(0, 0, 2) == [
        "215", "7", "123456", "1", "1"]


def test_pymodbus_uses_the_server(pymodbus, server):
    with (pymodbus.client.ModbusTcpClient("127.0.0.1", server) if isinstance(server, int)
          else pymodbus.client.ModbusSerialClient(str(server), baudrate=115200)) as peer:
        assert struct.pack(">3H", *peer.read_holding_registers(6, 3, 1).registers) == b"Tare\0\0"
        assert not peer.mask_write_register(address=3, and_mask=0xF2, or_mask=0x25,
                                            unit=1).isError()
        assert peer.readwrite_registers(read_address=2, read_count=2, write_address=2,
                                        write_registers=[65531], unit=1).registers == [65531, 0x17]
        assert not peer.write_registers(6, [0x6869, 0, 0], 1).isError()
        assert peer.write_registers(6, [0xFFFF, 0, 0], 1).exception_code == 3
        assert peer.read_holding_registers(6, 2, 1).registers == [0x6869, 0]
        assert peer.read_input_registers(0, 1, 1).exception_code == 2
        assert peer.read_exception_status(1).exception_code == 1
        identity = peer.execute(pymodbus.mei_message.ReadDeviceInformationRequest(unit=1))
        assert identity.information[0] == b"Tare" and len(identity.information) == 3


@pytest.fixture(params=["tcp", "rtu"])
def device(request, pymodbus, tmp_path):
    """Makes URLs of a pymodbus device."""
    if request.param == "tcp":
        port = free_port()
        with listening([*DEVICE, port], port):
            yield lambda path: f"modbus://localhost:{port}/{path}"
    else:
        with serial_pair(tmp_path) as (ours, theirs), running(*DEVICE, theirs):
            def url(path):
                return f"modbus+rtu://{ours}/{path}{'&' if '?' in path else '?'}{LINE}"
            wait_until(lambda: tare("read", url("1/coil/0?timeout_ms=100")).returncode == 0)
            yield url


def test_read_and_write_use_pymodbus(device):
    def read(path):
        return output("read", device(path))

    assert read("2/holding/5?count=300") == [str(2005 + i) for i in range(300)]
    assert read("1/discrete/1?count=2100") == [str(int(i % 3 == 0)) for i in range(1, 2101)]
    assert read("1/input/0?type=f32") == read("1/input/2?type=f32&order=cdab") == ["123.456"]
    assert read("1/input/4?type=i16&scale=0.1") == ["-20.5"]
    assert read("1/input/5?type=text&registers=2") == ["Tare"]
    assert read("1/identification") == ["vendor: Acme", "product_code: P1", "revision: 2.0",
                                        "model: Pump\\x0a"]
    for path, *values in [("1/holding/0?type=i16", -2), ("1/holding/1?type=f32&order=dcba", 1.5),
                          ("1/holding/3?count=2&scale=0.5", "1,2"), ("1/holding/4?bit=15", "on"),
                          ("1/holding/5?function=16", 9), ("1/coil/9", "true"),
                          ("1/coil/0", *[1, 0, 0] * 3)]:
        assert output("write", device(path), *values) == []
    assert output("write", device("1/holding/6?read=0&count=8"), 77) == [
        "65534", "0", "49215", "2", "32772", "9", "77", "1007"]
    assert "".join(read("1/coil/0?count=11")) == "10010010010"
    assert "exception 2, illegal data address" in failure("read", device("1/holding/400"))
    assert "unit 9: timed out" in failure("read", device("9/holding/0?timeout_ms=100"))
    assert "may have been written" in failure("write", device("9/holding/0?timeout_ms=100"), 1)
    assert "written" not in failure("write", "modbus://127.0.0.1:1/1/holding/0", 1)


def test_the_gateway_polls_pymodbus_and_forwards_writes(device, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute, gateway(tmp_path, f"""
name;type;access;modbus;source
a;u16;rw;holding:0;{device("1/holding/10?timeout_ms=300")} 50ms
b;f32;rw;holding:1;{device("1/holding/11?type=u16&scale=0.25")} 50ms
c;f32;r;holding:3;{device("2/input/0")} every 0,1 s
d;bool;rw;coil:0;{device("2/holding/0?bit=0")} 1h
gone;u16;rw;holding:5;{device("1/holding/400")}
mute;u16;rw;holding:6;modbus://127.0.0.1:{mute.getsockname()[1]}/1/holding/0?timeout_ms=100
""") as port:
        peer = Mbpoll(port)
        wait_until(lambda: peer.read(4, 0, 5) == ["1010", "17276", "49152", "17142", "59769"])
        assert "Written" in peer.run("4:float", 1, 2.6, flags=["-B"])
        assert "Written" in peer.run(0, 0, 1)
        assert "Written" in peer.run(4, 0, 42)
        assert peer.read("4:float", 1, flags=["-B"]) + peer.read(0, 0) == ["2.5", "1"]
        assert "Target device failed" in peer.run(4, 5)
        assert "Target device failed" in peer.run(4, 6)
        assert "Target device failed" in peer.run(4, 6, 1)
        assert "server failure" in peer.run(4, 5, 1)
    assert output("read", device("1/holding/10?count=2")) == ["42", "10"]
    assert output("read", device("2/holding/0")) == ["2001"]


def test_a_controller_drives_a_polled_device(pymodbus, tmp_path):
    port = free_port()
    url = f"modbus://127.0.0.1:{port}/1/holding/"
    with listening([*DEVICE, port], port), gateway(
            tmp_path, f"name,type,access,value,source,maximum\nlevel,u16,r,,{url}0 20ms,\n"
            f"wanted,f32,rw,1100,,\nvalve,u16,rw,,{url}1 20ms,2000", "--pid.measurement", "level",
            "--pid.setpoint", "wanted", "--pid.output", "valve", "--pid.ki", 50,
            "--pid.period_ms", 20):
        wait_until(lambda: output("read", url + "1") == ["2000"])
        output("write", url + "0", 1200)
        wait_until(lambda: output("read", url + "1") == ["0"])


def test_a_serial_device_may_come_and_go(pymodbus, tmp_path):
    with gateway(tmp_path, "name,type,source,modbus\n"
                 f"a,u16,modbus+rtu://{tmp_path}/a/1/holding/0?{LINE}&timeout_ms=100 20ms,input:0"
                 ) as port:
        peer = Mbpoll(port)
        for _ in range(2):
            wait_until(lambda: "Target device failed" in peer.run(3, 0))
            with serial_pair(tmp_path) as (ours, theirs), running(*DEVICE, theirs):
                wait_until(lambda: peer.read(3, 0) == ["1000"])
                assert "locked" in failure("read", f"modbus+rtu://{ours}/1/coil/0?{LINE}")


def test_the_demo_tank_is_controlled(tmp_path):
    with serve("--modbus.port", 0, program=TARE) as server:
        url = server.urls["modbus"] + "/1/holding/{}?type=f32"
        level, setpoint, valve = map(float, output("read", url.format(0) + "&count=3"))
        assert 30 < level < setpoint == 60
        output("write", url.format(2), 0)
        wait_until(lambda: output("read", url.format(4)) == ["0"])
        assert "illegal data value" in failure("write", url.format(2), 101)


def test_the_example_serves_mbpoll():
    port = free_port()
    with listening([BUILD / "examples" / "modbus_device", port], port):
        assert "Written" in Mbpoll(port).run(4, 1, 5)
        assert Mbpoll(port).read(4, 0, 2) + Mbpoll(port).read(3, 0) == ["0", "5", "215"]


@pytest.mark.parametrize("words, message", [
    (["read", "modbus://127.0.0.1:1/holding/0"], "is not like modbus://HOST:PORT/UNIT"),
    (["read", "modbus://127.0.0.1:1/1/holding/65536"], "an address from 0 to 65535"),
    (["read", "modbus://127.0.0.1:1/1/holding/65535?type=f32"], "runs past"),
    (["read", "modbus://127.0.0.1:1/1/register/0"], "needs a table"),
    (["read", "modbus://127.0.0.1:1/1/holding/0?cont=2"], 'the option "cont"'),
    (["read", "modbus://127.0.0.1:1/1/holding/0?scale=0,1"], "with a decimal point"),
    (["read", "modbus://127.0.0.1:1/1/coil/0?type=f32"], "is a single bit"),
    (["read", "ftp://127.0.0.1:1/"], "does not start with modbus://"),
    (["write", "modbus://127.0.0.1:1/1/input/0", 1], "is read-only"),
    (["write", "modbus://127.0.0.1:1/1/holding/0", 65536], "does not fit the type u16"),
    (["write", "modbus://127.0.0.1:1/1/holding/0", "1,5"], "use a decimal point"),
    (["write", "modbus://127.0.0.1:1/1/holding/0", *[1] * 124], "at most 123"),
    (["write", "modbus://127.0.0.1:1/1/holding/0"], "takes a URL and a value"),
], ids=lambda words: str(words)[-30:])
def test_wrong_usage_is_refused_before_anything_is_sent(words, message):
    assert message in failure(*words, status=2)


@pytest.mark.parametrize("rows, message", [
    ("a,f32,r,holding:0,\nb,u16,r,HOLDING:1,", 'row 3, column "modbus": "HOLDING:1" overlaps "a"'),
    ("a,u16,r,40001,", "the register 40001 is holding 0"),
    ("a,f32,r,holding:0?scale=0.1,", "needs the type that is in the registers"),
    ("a,u16,rw,,modbus://127.0.0.1:1/1/input/0", "access must be r"),
    ("a,text,r,,modbus://127.0.0.1:1/1/input/0", "needs registers=N"),
    ("a,u16,r,,http://127.0.0.1:1/", "does not start with modbus://"),
    ("a,u16,r,,modbus+rtu://x/1/input/0\nb,u16,r,,modbus+rtu://x/2/input/0?baud=9600",
     'other line settings than the source of "a"'),
], ids=lambda text: text[-20:])
def test_a_wrong_cell_is_named(tmp_path, rows, message):
    (tmp_path / "points.csv").write_text("name,type,access,modbus,source\n" + rows)
    assert message in failure("check", "--points.file", tmp_path / "points.csv", status=2)


def test_what_is_no_modbus_device_is_named(tmp_path):
    (tmp_path / "file").touch()
    assert "refused" in failure("read", f"modbus://127.0.0.1:{free_port()}/1/coil/0")
    assert "no such device" in failure("read", f"modbus+rtu://{tmp_path}/absent/1/coil/0")
    assert "not a serial device" in failure("read", f"modbus+rtu://{tmp_path}/file/1/coil/0")
    with socket.create_server(("127.0.0.1", 0)) as other, subprocess.Popen(
            [TARE, "read", f"modbus://127.0.0.1:{other.getsockname()[1]}/1/coil/0"],
            stderr=subprocess.PIPE, text=True) as reader, other.accept()[0] as peer:
        peer.recv(12)
        peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        assert "not a Modbus answer" in reader.communicate()[1]


def test_a_placeholder_is_not_served_and_polling_shows_in_the_metrics(pymodbus, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = f"modbus://127.0.0.1:{silent.getsockname()[1]}/1/holding/0?timeout_ms=600000"
        (tmp_path / "points.csv").write_text(
            "name,type,access,value,maximum,source\na,u16,rw,1,9,\nb,u16,r,2,,\n"
            f"c,u16,r,3,,{source}\nd,u16,r,,,modbus://127.0.0.1:{free_port()}/1/holding/0\n")
        with serve("--modbus.port", 0, "--http.port", 0, "--points.file",
                   tmp_path / "points.csv") as server, pymodbus.client.ModbusTcpClient(
                       "127.0.0.1", int(server.urls["modbus"].rsplit(":", 1)[1])) as client:
            assert client.read_holding_registers(2, 1, slave=1).exception_code == 11
            assert client.write_registers(0, [10, 1], slave=1).exception_code == 2
            wait_until(lambda: b'tare_pool_used{service="polling",pool="bad_sources"} 1\n' in curl(
                "-u", f"admin:{server.password}", server.url + "/metrics").body)


def test_a_read_but_no_write_is_repeated_when_a_device_closes_after_a_reply(tmp_path):
    functions = []

    class Device(socketserver.BaseRequestHandler):
        def handle(self):
            first = self.request.recv(12)
            count = first[11]
            self.request.sendall(first[:4] + struct.pack(">HBBB", 3 + 2 * count, 1, 3, 2 * count)
                                 + b"\0\7" * count)
            functions.extend(first[7:8] + self.request.recv(12)[7:8])

    with socketserver.TCPServer(("127.0.0.1", 0), Device) as device:
        threading.Thread(target=device.serve_forever, args=[0.02], daemon=True).start()
        url = f"modbus://127.0.0.1:{device.server_address[1]}/1/holding/0"
        assert subprocess.check_output([TARE, "read", url + "?count=300"]) == b"7\n" * 300
        (tmp_path / "points.csv").write_text(f"name,type,access,source\na,u16,rw,{url} 1h\n")
        with serve("--http.port", 0, "--points.file", tmp_path / "points.csv") as server:
            point = ["-u", f"admin:{server.password}", server.url + "/api/points/a"]
            wait_until(lambda: b'"good"' in curl(*point).body)
            assert curl(*point, "-X", "PUT", "-d", '{"value": 1}').code == 502
        device.shutdown()
    assert functions.count(6) == 1
