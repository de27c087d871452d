"""The device, with bacnet-js, and with captured clients' requests as tshark reads its answers."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from dissection import captured_requests, in_udp, well_formed
from namespace import FAR, NEAR, in_namespace
from serving import clean_environment, curl, free_udp_port, serve
from support import BUILD, need
from unpacked import node_modules

WHO_IS = bytes.fromhex("810a000801001008")


def device(folder, points, *flags):
    (folder / "points.csv").write_text(points)
    return serve("--bacnet.port", 0, "--points.file", folder / "points.csv", *flags)


def port_of(server):
    return int(server.urls["bacnet"].rsplit(":", 1)[1])


def exchange(port, requests):
    """One reply to each, as an IP packet."""
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(20)
        client.connect(("127.0.0.1", port))
        return [client.send(request) and in_udp(47808, client.recv(2000)) for request in requests]


def test_bacnet_js_finds_reads_commands_and_subscribes(tmp_path, bacnet_js):
    points = ("name,type,unit,access,value\nküche,f32,°C,r,21.5\nspeed,u16,rpm,rw,10\n"
              "door,bool,,r,\npump,bool,,rw,1\nnote,text,,r,x\n")
    with device(tmp_path, points, "--bacnet.instance", 4711) as server:
        seen = json.loads(subprocess.check_output(
            [need("node"), Path(__file__).with_name("bacnet_peer.cjs"), str(port_of(server)),
             str(free_udp_port())], env=clean_environment(NODE_PATH=str(bacnet_js)), timeout=120))
    assert seen["instance"] == 4711
    assert [(each["77"], each["79"], each.get("85"), each.get("117"), each.get("103"))
            for each in seen["objects"]] == [
        (["Tare"], [8], None, None, None), (["küche"], [0], [21.5], [62], [0]),
        (["speed"], [2], [10], [104], [0]), (["door"], [3], [0], None, [7]),
        (["pump"], [5], [1], None, [0])]
    assert seen["commanded"] == [20, 20, 40, 20, 30, 10] and seen["told"] == [10, 7]
    assert [text.split(" - ", 1)[1] for text in seen["refusals"]] == [
        "Class:2 - Code:37", "Class:2 - Code:40", "Class:1 - Code:31"]


def test_the_captured_clients_are_answered(tmp_path):
    captured = captured_requests("captures-bacnet/bacnet_example.pcap",
                                 "bacapp.type == 0 && bacapp.confirmed_service == 12", "udp")
    # Without their invoke ids, most are repeats.
    requests = list({each[:8] + each[9:]: each for each in captured}.values())[:200]
    points = "name,type,value,bacnet\n" + "".join(f"p{i},f32,{i}.5,AI:{i}\n" for i in range(20))
    subscribe = bytes.fromhex("810a001501040005010509011c000000082901393c")
    everything = bytes.fromhex("810a001301040005010e0c023fffff1e09081f")
    with device(tmp_path, points) as server:
        exchange(port_of(server), [subscribe])
        replies = exchange(port_of(server), [*requests, everything])
    asked = well_formed(tmp_path, [in_udp(47808, each) for each in requests])
    *answers, own = well_formed(tmp_path, replies)
    values = 0
    for request, answer in zip(asked, answers, strict=True):
        assert answer["bacapp.invoke_id"] == request["bacapp.invoke_id"]
        assert answer["bacapp.type"] in (["3"], ["5"])
        if request["bacapp.objectType"] + request["bacapp.property_identifier"] == ["0", "85"]:
            instance = request["bacapp.instance_number"][0]
            assert answer["bacapp.present_value.real"] == [f"{instance}.5"]
            values += 1
    assert values and "152" in own["bacapp.property_identifier"]
    assert own["bacapp.processId"] == ["1"]


def confirmed(service, text):
    data = bytes.fromhex(f"0104 000501 {service:02x} {text}")
    return b"\x81\x0a" + (4 + len(data)).to_bytes(2, "big") + data


def test_a_release_restores_the_exact_value_and_is_never_stuck(tmp_path):
    points = "name,type,access,value\nodd,u32,rw,16777217\ntop,u32,rw,4294967295\n"
    with device(tmp_path, points, "--http.port", 0) as server:
        replies = exchange(port_of(server), [
            confirmed(15, f"0c0080000{instance} 1955 3e {value} 3f 4908")
            for instance in (1, 2) for value in ("4441000000", "00")])
        assert [reply[-3:].hex() for reply in replies] == ["20010f"] * 4
        login = "Authorization: " + server.login["Authorization"]
        assert [json.loads(curl("-H", login, f"{server.url}/api/points/{name}")[1])["value"]
                for name in ("odd", "top")] == [16777217, 4294967295]


def test_notifications_that_await_answers_never_share_an_invoke_id(tmp_path):
    with device(tmp_path, "name,type\np,f32\n", "--bacnet.subscriptions", 257) as server, \
            socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(20)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        client.connect(("127.0.0.1", port_of(server)))
        waiting = {}

        def take():
            """Returns whether it was a notification, which may be a repeat."""
            apdu = client.recv(2000)[6:]
            if apdu[0] == 0:
                assert waiting.setdefault(apdu[2], apdu[5:7].hex()) == apdu[5:7].hex()
            return apdu[0] == 0

        for process in range(0x100, 0x201):
            client.send(confirmed(5, f"0a{process:04x} 1c00000001 2901"))
            while take():
                pass
        while len(waiting) < 256:
            take()
        answered = waiting.pop(9)
        client.send(bytes.fromhex("810a00090100200901"))
        while waiting.get(9, answered) == answered:
            waiting.pop(9, None)
            take()
    assert len({answered, *waiting.values()}) == 257


@pytest.fixture
def bacnet_js():
    return node_modules("@bacnet-js/client@3.3.2")


@in_namespace
def test_a_broadcast_from_another_host_finds_it(tmp_path, bacnet_js):
    """The client is at the cable's far end, in a second namespace."""
    ip = need("ip")
    script = (f"echo; read moved; {ip} address add 192.0.2.2/24 dev {FAR}; {ip} link set {FAR} up;"
              ' exec "$@"')
    subprocess.run([ip, "address", "add", "192.0.2.1/24", "dev", NEAR], check=True)
    (tmp_path / "points.csv").write_text("name,type\np,f32\n")
    with serve("--server.bind", "0.0.0.0", "--bacnet.port", 47808, "--bacnet.allow", "192.0.2.0/24",
               "--bacnet.instance", 4711, "--points.file", tmp_path / "points.csv"), \
            subprocess.Popen([need("unshare"), "--net", "/bin/sh", "-ec", script, "sh",
                              need("node"), Path(__file__).with_name("bacnet_finder.cjs")],
                             text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             env=clean_environment(NODE_PATH=str(bacnet_js))) as client:
        client.stdout.readline()
        subprocess.run([ip, "link", "set", FAR, "netns", str(client.pid)], check=True)
        found = json.loads(client.communicate("\n", timeout=60)[0])
    assert found == {"address": "192.0.2.1", "instance": 4711, "name": "Tare"}


def test_the_example_answers_who_is(tmp_path):
    port = free_udp_port()
    with subprocess.Popen([BUILD / "examples/room_sensor", str(port)],
                          stdout=subprocess.PIPE) as example:
        try:
            example.stdout.readline()
            (answer,) = well_formed(tmp_path, exchange(port, [WHO_IS]))
        finally:
            example.kill()
    assert answer["bacapp.unconfirmed_service"] == ["0"]
    assert answer["bacapp.instance_number"] == ["1"]
