"""The device, with bacnet-js, and with captured clients' requests as tshark reads its answers."""

import json
import socket
import subprocess
from pathlib import Path

from dissection import captured_requests, in_udp, well_formed
from serving import clean_environment, free_udp_port, serve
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


def test_bacnet_js_finds_reads_commands_and_subscribes(tmp_path):
    points = ("name,type,unit,access,value\nküche,f32,°C,r,21.5\nspeed,u16,rpm,rw,10\n"
              "door,bool,,r,\npump,bool,,rw,1\nnote,text,,r,x\n")
    modules = node_modules("@bacnet-js/client@3.3.2")
    with device(tmp_path, points, "--bacnet.instance", 4711) as server:
        seen = json.loads(subprocess.check_output(
            [need("node"), Path(__file__).with_name("bacnet_peer.cjs"), str(port_of(server)),
             str(free_udp_port())], env=clean_environment(NODE_PATH=str(modules)), timeout=120))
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
