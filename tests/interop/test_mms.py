"""IEC 61850 over MMS: the server, the client and the decoder, against captures and tshark."""

import concurrent.futures
import json
import socket
import struct

import pytest

from decoded import captures, compare, values_at
from dissection import Recorded, captured_requests, well_formed
from mms_peer import (Master, data_fields, gateway, leaves, name, number, operate, packet, read,
                      receive, tlv, transfer, write)
from serving import free_port, listening, run_tare, serve
from support import BUILD

POINTS = """name,type,access,value,maximum,mms
breaker,bool,rw,0,,XCBR1.Pos?as=position&set=Events
door,bool,r,1,,GGIO1.Ind1?set=Events
power,f64,r,1.5,,Meter/MMXU1.TotW
unset,f32,r,,,Meter/MMXU1.PhV.phsA?as=complex
litres,u32,r,4000000000,,GGIO1.IntIn1
tap,i16,rw,-3,9,GGIO1.ISCSO1
limit,f32,rw,2,,GGIO1.Limit?as=setting
shift,text,rw,früh,,GGIO1.Shift
hidden,bool,rw,1,,
"""
# The names that the captured masters ask for.
CAPTURED = """name,type,access,value,mms
level,f32,r,1.5,simpleIOGenericIO/GGIO1.AnIn1
lamp,bool,rw,0,simpleIOGenericIO/GGIO1.SPCSO1
relay,bool,r,1,GIED2CTRL/GGIO1.Ind1
drive,bool,rw,0,WAGO61850ServerLogicalDevice/GGIO12.SPCSO?set=VSD1
"""
# Some captures begin after the association, which names the presentation contexts.
CONTEXT = "-o", 'uat:pres_context_list:"3","1.0.9506.2.1"'
IDENTIFY = tlv(0x82)
GGIO = "TareLD0/GGIO1$"


def captured(file, toward="dst"):
    return captured_requests(f"captures-mms/{file}.pcap", f"tcp.{toward}port == 102")


def either(*keys):
    return lambda seen: [value for key, value in seen.sequence if key in keys]


def at(*paths):
    return lambda line: [value for path in paths for value in values_at(line, path)]


def of_names(key):
    return at(*(f"{each}.{key}" for each in ("data_set", "data_sets", "variable", "variables")))


FIELDS = {
    "invoke": either("mms.invokeID", "mms.originalInvokeID"),
    "service_id": either("mms.confirmedServiceRequest", "mms.confirmedServiceResponse"),
    "pdu_size": either("mms.localDetailCalling", "mms.localDetailCalled"),
    "calling_requests": either("mms.proposedMaxServOutstandingCalling",
                               "mms.negociatedMaxServOutstandingCalling"),
    "nesting": either("mms.proposedDataStructureNestingLevel",
                      "mms.negociatedDataStructureNestingLevel"),
    "parameters": either("mms.proposedParameterCBB", "mms.negociatedParameterCBB"),
    "services": either("mms.servicesSupportedCalling", "mms.servicesSupportedCalled"),
    "result": "acse.result", of_names("device"): "mms.domainId", of_names("name"): "mms.itemId",
    "object_class": "mms.objectClass", "device": "mms.domainSpecific", "names": "mms.Identifier",
    "more": "mms.moreFollows", "type.name": "mms.componentName", "deletable": "mms.mmsDeletable",
    "vendor": "mms.vendorName", "model": "mms.modelName", "revision": "mms.revision",
    "extended": "mms.status", "logical_status": "mms.vmdLogicalStatus",
    "physical_status": "mms.vmdPhysicalStatus", "with_names": "mms.specificationWithResult",
    "scope": "mms.scopeOfDelete", "matched": "mms.numberMatched", "deleted": "mms.numberDeleted",
    lambda line: [each == "success" for each in line.get("results", [])]: "mms.Write_Response_item",
    lambda line: [line["pdu"] in ("conclude", "concluded")]:
        lambda seen: [str(len(seen["mms.conclude_RequestPDU_element"]
                              + seen["mms.conclude_ResponsePDU_element"]))],
    leaves("octets"): "mms.data.octet-string", leaves("string"): "mms.data.visible-string",
    leaves("float", lambda value: "08" + struct.pack(">f", value).hex()): "mms.floating_point",
    **data_fields("mms", "mms.data_bit-string")}


@pytest.mark.parametrize("path", captures("captures-mms"))
def test_a_capture_decodes_as_in_tshark(path):
    lines, counts = compare(path, "mms", "mms", FIELDS, *CONTEXT)
    assert not values_at(lines, "error") and counts.total() > 3 * len(lines)


def test_the_captured_masters_are_answered(tmp_path):
    files = ("identify", "status_0", "getNameList", "getVariableAccessAttributes", "read", "write",
             "defineNamedVariableList_deleteNamedVariableList", "conclude")
    with concurrent.futures.ThreadPoolExecutor(2) as workers:
        first, *others = workers.map(captured, files)
    with gateway(tmp_path, CAPTURED) as server, Master(server.urls["mms"]) as master:
        for request in first + [each for file in others for each in file if each[7:9] == b"\1\0"]:
            master.exchange(request)
        # The captured control has a time to operate at, which ours does not.
        drive = run_tare("read", server.urls["mms"] +
                         "/WAGO61850ServerLogicalDevice/GGIO12.SPCSO.stVal?fc=ST")
    (initiated, identity, status, extended, devices, sets, measured, control, label, members,
     written, define, delete, concluded) = master.answers(tmp_path)
    assert initiated["localDetailCalled"] == ["65000"] and identity["vendorName"] == ["Tare"]
    assert status["vmdLogicalStatus"] == extended["vmdPhysicalStatus"] == ["0"]
    assert devices["Identifier"] == ["GIED2CTRL", "WAGO61850ServerLogicalDevice",
                                     "simpleIOGenericIO"]
    assert sets["Identifier"] == ["LLN0$VSD1"] and sets["moreFollows"] == ["0"]
    assert measured["componentName"] == ["mag", "f", "q", "t"]
    assert control["componentName"][:3] == ["Oper", "ctlVal", "origin"]
    assert label["invokeID"] == ["238033"] and label["data.visible-string"] == ["1"]
    assert members["itemId"] == ["LLN0$VSD1"] and members["boolean"] == ["0"]
    assert written["failure"] == ["7"] and drive.stdout == "0\n"
    assert define["confirmed_requestPDU"] == delete["confirmed_requestPDU"] == ["1"]
    assert "conclude_ResponsePDU_element" in concluded
    # The two types are the captured server's, to the byte.
    ours = [each[40:] for each in master.packets]
    assert all(each in ours for each in captured("getVariableAccessAttributes", "src"))


def test_every_type_and_refusal_reads_right(tmp_path):
    true, ten = number(0x83, 1), number(0x85, 10)
    with gateway(tmp_path, POINTS) as server, Master(server.urls["mms"]) as master:
        master.associate(2000)
        for request in [
                operate("TareLD0/XCBR1$CO$Pos", true, test=True), operate(GGIO + "CO$ISCSO1", ten),
                operate(GGIO + "CO$ISCSO1", true), write(GGIO + "ST$Ind1$stVal", number(0x83, 0)),
                operate(GGIO + "CO$Ind1", true), read("TareLD0/XCBR1$ST$Pos$stVal"),
                operate("TareLD0/XCBR1$CO$Pos", true),
                write(GGIO + "SP$Limit$setMag$f", tlv(0x87, b"\x08" + struct.pack(">f", -0.25))),
                read(GGIO + "ST", GGIO + "SP", "Meter/MMXU1$MX", "Meter/None", GGIO + "CO"),
                tlv(0xa4, tlv(0xa1, tlv(0xa1, name("TareLD0/LLN0$Events")))),
                tlv(0xac, name("TareLD0/LLN0$Events")),
                tlv(0xa6, tlv(0xa0, name("TareLD0/GGIO1"))),
                tlv(0xa6, tlv(0xa0, name("TareLD0/None"))), b"\xbf\x4d\0",
                read(*["TareLD0/GGIO1"] * 20)]:
            master.ask(request)
        master.exchange(transfer(number(0x85, 1), 9))
        master.exchange(transfer(tlv(0x8b), 9))
        master.exchange(packet(tlv(9, tlv(0xc1, tlv(0x61, tlv(0x30, number(2, 5), tlv(
            0xa0, tlv(0x62, number(0x80, 0)))))))))
        assert master.input.read() == b""
    packets = master.replies(tmp_path)
    assert packets[1]["pres.result"] == ["0", "2", "0"] and packets[-1]["acse.rlre_element"]
    (initiated, *refused, before, operated, limited, values, events, members, node, absent, files,
     large, cancel, _) = master.answers(tmp_path)
    assert initiated["localDetailCalled"] == ["2000"]
    assert initiated["negociatedMaxServOutstandingCalled"] == ["1"]
    assert [each["failure"] for each in refused] == [["3"], ["11"], ["7"], ["3"], ["10"]]
    assert operated["Write_Response_item"] == limited["Write_Response_item"] == ["1"]
    assert before["data_bit-string"] == ["40"]
    assert events["data_bit-string"] == ["80", "00:00", "00:00"] and events["boolean"] == ["1"]
    assert members["itemId"] == ["XCBR1$ST$Pos", "GGIO1$ST$Ind1"]
    assert values["integer"][:2] == ["1", "-3"] and values["failure"] == ["10"]
    assert int(values["unsigned"][0]) % 2**32 == 4000000000
    # tshark reads this type as ASCII, though it is UTF-8.
    assert values["mMSString"] and any(tlv(0x90, "früh") in each for each in master.packets)
    assert values["floating_point"] == ["08:be:80:00:00", "08:00:00:00:00", "08:3f:c0:00:00"]
    assert values["data_bit-string"][4:6] == ["40:00", "00:00"]
    assert {"CF", "CO", "DC", "SP", "ST", "ctlModel", "Beh", "setVal"} <= set(node["componentName"])
    assert absent["access"] == ["2"] and files["confirmed_requestPDU"] == ["1"]
    assert large["service"] == ["3"] and cancel["cancel"] == ["1"]
    lines, _ = compare(tmp_path / "talk.pcap", "mms", "ses", {
        key: FIELDS[key] for key in ("service_id", "type.name", "pdu_size")})
    assert values_at(lines, "reason") == ["object-non-existent", "unrecognized-service", "pdu-size"]


@pytest.mark.parametrize("associated, spdu", [(False, "12"), (True, "25")])
def test_a_wrong_application_is_refused_and_a_wrong_context_aborted(tmp_path, associated, spdu):
    with gateway(tmp_path, POINTS) as server, Master(server.urls["mms"]) as master:
        if associated:
            master.associate().exchange(transfer(tlv(0x8b), 5))
        else:
            master.associate(application=b"\x2a\3")
        assert master.input.read() == b""
    assert master.replies(tmp_path)[-1]["ses.type"] == [spdu]


def test_only_the_allow_list_is_served(tmp_path):
    with gateway(tmp_path, POINTS, "--mms.allow", "127.0.0.2") as server:
        assert run_tare("read", server.urls["mms"]).returncode == 1
        port = int(server.urls["mms"].rsplit(":", 1)[1])
        with socket.create_connection(("127.0.0.1", port), 20, ("127.0.0.2", 0)) as allowed:
            allowed.sendall(packet(b"", b"\6\xe0\0\0\0\7\0"))
            assert allowed.recv(99)[5] == 0xd0


def test_tare_read_browses_and_reads(tmp_path):
    with gateway(tmp_path, POINTS, "--mms.pdu_size", 400) as server:
        def got(path):
            done = run_tare("read", server.urls["mms"] + path)
            assert done.returncode == 0, done.stderr
            return done.stdout.splitlines()

        assert got("") == ["Meter", "TareLD0"] and got("/TareLD0?set=on") == ["LLN0$Events"]
        names = got("/TareLD0")
        assert names == sorted(set(names)) and len("".join(names)) > 3 * 400
        assert all(each.rpartition("$")[0] in ("", *names) for each in names)
        assert got("/TareLD0/GGIO1$ST$IntIn1$stVal") == ["4000000000"]
        assert got("/TareLD0/GGIO1.Shift.setVal?fc=sp") == ["früh"]
        power = json.loads(got("/Meter/MMXU1.TotW?fc=MX")[0])
        assert power["mag"] == {"f": 1.5} and power["q"] == "0" * 13 and power["t"][:2] == "20"
        assert [json.loads(each)[0] for each in got("/TareLD0/LLN0.Events?set=on")] == ["01", True]
        for path, status, cause in [
                ("/Meter/None", 1, "object-non-existent"), ("/None", 1, "object-non-existent"),
                ("/Meter/" + "x" * 65, 2, "more than 64"), ("/Meter/A?fc=STX", 2, "two letters")]:
            done = run_tare("read", server.urls["mms"] + path)
            assert done.returncode == status and cause in done.stderr
        assert "only reads" in run_tare("write", server.urls["mms"] + "/Meter/A", 1).stderr


def test_the_client_reads_what_captured_servers_answered(tmp_path):
    label, members = captured("read", "src")
    opening = captured("identify", "src")[:2]
    # Only the number of the request is changed.
    label = label.replace(b"\2\3\3\xa1\xd1", b"\2\3\0\0\1")
    members = members.replace(b"\2\2\0\xa6", b"\2\2\0\1", 1)
    concluded = transfer(tlv(0x8c))

    def against(answer, path):
        with socket.create_server(("127.0.0.1", 0)) as listener, \
                concurrent.futures.ThreadPoolExecutor(1) as worker:
            listener.settimeout(20)
            port = listener.getsockname()[1]
            done = worker.submit(run_tare, "read", f"mms://127.0.0.1:{port}{path}")
            record = Recorded.__new__(Recorded)
            record.port, record.packets, record.counts = 102, [], [1, 1]
            with listener.accept()[0] as peer, peer.makefile("rb") as incoming:
                for reply in [*opening, answer, concluded, b""]:
                    record.note(*receive(incoming.read), False)
                    peer.sendall(reply and record.note(reply, True))
        return done.result().stdout, well_formed(tmp_path, record.packets, "-Y", "tcp.dstport==102")

    text, (_, _, request, conclude, release) = against(
        label, "/GIED2CTRL/LLN0.NamPlt.configRev?fc=DC")
    assert text == "201507221626\n" and request["mms.itemId"] == ["LLN0$DC$NamPlt$configRev"]
    assert conclude["mms.conclude_RequestPDU_element"] and release["acse.rlrq_element"]
    text, (_, connect, request, _, _) = against(members, "/WAGO/LLN0.VSD1?set=on&psel=0a0b")
    assert connect["pres.called_presentation_selector"] == ["0a:0b"]
    assert request["mms.variableListName"] and len(text.splitlines()) == 9
    assert json.loads(text.splitlines()[0])[:4] == [[0, "00" * 64], 0, True, "0" * 13]


def test_without_a_column_every_point_is_served():
    with serve("--mms.port", 0) as server:
        names = run_tare("read", server.urls["mms"] + "/TareLD0").stdout.split()
    assert "GGIO1$MX$AnIn1$mag$f" in names and "LLN0$ST$Beh$stVal" in names


@pytest.mark.parametrize("cells, complaint", [
    (["GGIO1.A", "GGIO1.A"], "another point has"), (["GGIO1.A", "GGIO1.A.b"], "is within"),
    (["holding:0"], "such as GGIO1.Ind1"), (["GGIO1.A?as=x"], "status, position"),
    (["GGIO1." + "A" * 60], "more than 64"), ([""], "needs a point")])
def test_a_wrong_cell_is_named(tmp_path, cells, complaint):
    (tmp_path / "points.csv").write_text("name,type,mms\n" + "".join(
        f"p{index},u16,{cell}\n" for index, cell in enumerate(cells)))
    done = run_tare("check", "--mms.port=0", "--points.file", tmp_path / "points.csv")
    assert done.returncode == 2 and complaint in done.stderr


def test_the_example_serves_its_bay(tmp_path):
    port = free_port()
    with listening([BUILD / "examples/feeder_bay", port], port), Master(f":{port}") as master:
        master.associate().ask(IDENTIFY)
        master.ask(operate("Bay/GGIO1$CO$SPCSO1", number(0x83, 1)))
        master.ask(read("Bay/MMXU1$MX$TotW$mag$f", "Bay/GGIO1$ST$SPCSO1$stVal"))
    _, identity, _, values = master.answers(tmp_path)
    assert identity["modelName"] == ["feeder_bay"] and values["boolean"] == ["1"]
    assert values["floating_point"] == ["08:" + struct.pack(">f", 1250).hex(":")]
