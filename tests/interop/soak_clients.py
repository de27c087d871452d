"""One visit to each service of a gateway, by a real client where one is packaged."""

import asyncio
import json
import random
import socket
import struct
import subprocess

import websockets
from pymodbus.client import ModbusTcpClient

import openssh
import snmp_peers
import test_bacnet
import test_coap
import test_dnp3
import test_iec104
from quic_peers import gtlsclient
from serving import curl, tare_says
from support import conda_program, need

PASSWORD = "long secret"
LOGIN = ["-u", f"admin:{PASSWORD}"]
HELLO = (200, b"Hello, world\n")
VISITS = []


def visit(function):
    VISITS.append(function)


def output(*command):
    return subprocess.check_output([need(command[0]), *map(str, command[1:])], text=True,
                                   stderr=subprocess.STDOUT, timeout=120)


def port(site, scheme):
    return int(site.server.urls[scheme].rsplit(":", 1)[1])


@visit
def http(site):
    assert curl(site.server.url + "/hello") == HELLO
    assert b"fixed" in curl(*LOGIN, site.server.url + "/current").body
    assert curl(f"http://127.0.0.1:{site.relay}/hello") == HELLO


@visit
def http2_under_load(site):
    assert "200 succeeded" in output("h2load", "-n200", "-c4", "-m8",
                                     site.server.urls["https"] + "/hello")


@visit
def http3(site):
    assert gtlsclient(port(site, "https"), "/hello", "-n", 5).count("[:status: 200]") == 5


@visit
def webdav(site):
    content, url = random.randbytes(random.randrange(300000)), site.server.urls["https"] + "/dav/a"
    assert curl("-k", "--http1.1", *LOGIN, "-T", "-", url, content=content).code in (201, 204)
    site.file = content
    assert curl("-k", "--http2", *LOGIN, url) == (200, content)


@visit
def clients_that_leave_midway(site):
    for scheme, start in (("http", b"PUT /api/echo HTTP/1.1\r\nHost: a\r\nContent-Le"),
                          ("https", b"\x16\3\1\2\0\1"), ("ssh", b"SSH-2.0-gone\r\n"),
                          ("opc.tcp", b"HELF\x40"), ("modbus", b"\0\1\0\0\0\6\1")):
        with socket.create_connection(("127.0.0.1", port(site, scheme))) as peer:
            peer.sendall(start)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                            struct.pack("ii", random.randrange(2), 0))
    events = curl(*LOGIN, "--max-time", 2, "--no-show-error", site.server.url + "/events")
    assert events.code in (0, 200)


@visit
def websocket(site):
    async def talk():
        async with websockets.connect(f"ws://127.0.0.1:{site.server.port}/ws/echo") as peer:
            await peer.send(text := random.randbytes(20000).hex())
            assert await peer.recv() == text

    asyncio.run(talk())


@visit
def ssh(site):
    content = random.randbytes(100000)
    (site.folder / "up").write_bytes(content)
    done = openssh.run("sftp", port(site, "ssh"), site.key, "-b-", "admin@127.0.0.1",
                       content=f"put {site.folder}/up b\nget b {site.folder}/down\n".encode())
    assert done.returncode == 0 and (site.folder / "down").read_bytes() == content, done.stderr


@visit
def modbus(site):
    with ModbusTcpClient("127.0.0.1", port(site, "modbus"), timeout=30) as client:
        assert client.read_holding_registers(0, 1, slave=1).registers == [4711]
        assert not client.write_register(1, random.randrange(1000), slave=1).isError()


@visit
def counted_changes(site):
    assert curl(*LOGIN, "-X", "PUT", "-d", json.dumps({"value": site.count + 1}),
                site.server.url + "/api/points/count").code == 200
    site.count += 1


@visit
def opcua(site):
    script = ("import sys\nfrom asyncua.sync import Client\n"
              "with Client(sys.argv[1], timeout=60) as client:\n"
              "    print(client.get_node('ns=1;s=fixed').read_value())")
    python = conda_program("asyncua=2.1", "python")
    assert output(str(python), "-c", script, site.server.urls["opc.tcp"]).endswith("4711\n")


@visit
def coap(site):
    assert test_coap.ask(site.server.urls["coap"] + "/points/fixed") == "4711"
    assert test_coap.ask(*test_coap.LOGIN, site.server.urls["coaps"] + "/points/fixed",
                         kind="openssl") == "4711"


@visit
def snmp(site):
    assert "4711" in snmp_peers.manage(
        "bulkwalk", "-v3", "-u", "operator", "-l", "authPriv", "-a", "SHA-256", "-A", PASSWORD,
        "-x", "AES", "-X", PASSWORD, f"127.0.0.1:{port(site, 'snmp')}", snmp_peers.ENTRY)


@visit
def dns_and_ntp(site):
    assert output("dig", "+short", random.choice(["+tcp", "+notcp"]), "-p", port(site, "dns"),
                  "@127.0.0.1", "any.test") == "192.0.2.1\n"
    question = b"\x23" + bytes(39) + random.randbytes(8)
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        client.sendto(question, ("127.0.0.1", port(site, "ntp")))
        assert client.recv(100)[24:32] == question[40:]


@visit
def plant_protocols(site):
    with test_dnp3.Master(site.server.urls["dnp3"]) as master:
        master.ask("c0013c02063c03063c04063c0106")
    with test_iec104.Master(site.server) as master:
        master.send(test_iec104.START)
        assert master.ask(bytes.fromhex("64010600010000000014"))
    assert test_bacnet.exchange(port(site, "bacnet"), [test_bacnet.WHO_IS])
    assert "4711" in tare_says("read", site.server.urls["enip"] + "/4/100/3?type=u16")
    assert "4711" in tare_says("read",
                               site.server.urls["mms"] + "/TareLD0/GGIO1.ST.IntIn1.stVal")
