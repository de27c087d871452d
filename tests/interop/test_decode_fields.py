"""`tare decode` against tshark, for Modbus, OPC UA, DNP3, IEC 104, BACnet and S7: the public
captures, and made-up messages of the kinds that those lack."""

import base64
import random
import struct
from datetime import datetime

import pytest

from capture_files import pcap, stream
from decoded import captures, compare, decode, values_at
from dissection import in_udp
from test_dnp3 import crc


def chosen(path, condition):
    """The values at a path, in the lines that meet a condition."""
    return lambda line: values_at(line, path) if condition(line) else []


def fields_of(*names):
    return lambda packet: [shown for name in names for shown in packet[name]]


def in_order(*names):
    """The values of several fields, as they follow each other in the packet."""
    return lambda packet: [shown for name, shown in packet.sequence if name in names]


def everywhere(value):
    """All objects in a line, parents first."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [value] * isinstance(value, dict) + [each for part in inner for each in everywhere(part)]


def members(*keys):
    return lambda line: [value for each in everywhere(line) for key, value in each.items()
                         if key in keys]


def as_time(shown):
    return datetime.strptime(shown[:-7], "%b %d, %Y %H:%M:%S.%f").strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def agree(path, protocol, layer, fields):
    lines, counts = compare(path, protocol, layer, fields)
    assert not [line for line in lines if "error" in line]
    return lines, counts


@pytest.fixture
def made(tmp_path):
    def made(packets):
        (tmp_path / "made.pcap").write_bytes(pcap(packets))
        return tmp_path / "made.pcap"
    return made


def is_request(line, *functions):
    return line["type"] == "request" and line["function"] in functions


def has_echo(line, *functions):
    return line["function"] in functions and "exception" not in line


def has_address(line):
    return is_request(line, 1, 2, 3, 4, 23, 24) or has_echo(line, 5, 6, 15, 16, 22)


def value_addresses(line):
    values = line.get("values", []) if line["function"] in (1, 2, 3, 4, 16) else []
    return [line["address"] + i for i in range(len(values))]


MODBUS = {
    "transaction": "mbtcp.trans_id", "unit": "mbtcp.unit_id", "function": "modbus.func_code",
    "exception": "modbus.exception_code", "write_address": "modbus.write_reference_num",
    "and_mask": "modbus.and_mask", "or_mask": "modbus.or_mask", "read_code": lambda packet: (
        packet["modbus.read_device_id"] if packet["tcp.dstport"] == ["502"] else []),
    "objects.value": "modbus.object_str_value",
    chosen("address", has_address): fields_of("modbus.reference_num", "modbus.read_reference_num"),
    chosen("count", lambda line: is_request(line, 1, 2, 3, 4, 23) or has_echo(line, 15, 16, 24)):
        fields_of("modbus.bit_cnt", "modbus.word_cnt", "modbus.read_word_cnt"),
    chosen("values", lambda line: line["function"] in (1, 2, 3, 4, 16)):
        fields_of("modbus.bitval", "modbus.regval_uint16"),
    value_addresses: lambda packet: (fields_of("modbus.bitnum", "modbus.regnum16")(packet)
                                     if packet["modbus.func_code"] != ["23"] else []),
}


@pytest.mark.parametrize("path", captures("captures-modbus"))
def test_modbus(path):
    lines = {line["frame"]: line for line in agree(path, "modbus", "modbus", MODBUS)[0]}
    if path.stem == "modbus_example":  # tshark shows these values only as bytes.
        assert [lines[frame]["values"] for frame in (36, 40, 52, 80, 82)] == [
            [1], [0xabcd], [1, 0, 0, 1], [0xff], [0xaa]]


def test_modbus_replies_alone_and_a_wrong_count(made):
    lines = decode(made(stream(502, [b"\0\1\0\0\0\7\1\3\4\0\1\0\2", b"\0\2\0\0\0\5\1\3\4\0\1"],
                               back=True)))
    assert lines[0]["values"] == [1, 2] and "address" not in lines[0]
    assert lines[1]["data"] == "040001" and "wrong" in lines[1]["error"]


def asdu(*names):
    return in_order(*(f"iec60870_asdu.{name}" for name in names))


def asdu_values(line):
    """tshark shows a bit string with its first byte highest."""
    return [int.from_bytes(value.to_bytes(4, "little"), "big") if "_BO_" in line["service"]
            else value for value in values_at(line, "objects.value")]


IEC104 = {
    lambda line: [{"I": 0, "S": 1, "U": 3}[line["type"]]]: "iec60870_104.type",
    "function": "iec60870_104.utype", "sent": "iec60870_104.tx", "received": "iec60870_104.rx",
    "type_id": asdu("typeid"), "cause": asdu("causetx"), "negative": asdu("nega"),
    "test": asdu("test"), "originator": asdu("oa"), "common_address": asdu("addr"),
    "count": asdu("numix"), "objects.address": asdu("ioa"),
    "objects.select": asdu("sco.se", "dco.se", "rco.se", "qos.se"),
    "objects.qualifier": asdu("sco.qu", "dco.qu", "rco.qu", "qos.ql", "qoi", "coi", "qcc", "qrp",
                              "qpm"),
    "objects.millisecond": asdu("cp24time.ms"),
    "objects.time": lambda packet: list(map(as_time, asdu("cp56time")(packet))),
    asdu_values: asdu("siq.spi", "diq.dpi", "sco.on", "dco.on", "rco.up", "vti.v", "normval",
                      "scalval", "float", "bcr.count", "bitstring"),
    chosen("objects.quality", lambda line: "_IT_" not in line.get("service", "")): lambda packet: [
        str(int(shown, 16) & (0xff if name.endswith("qds") else 0xf0))
        for name, shown in packet.sequence
        if name in ("iec60870_asdu.siq", "iec60870_asdu.diq", "iec60870_asdu.qds")],
}


@pytest.mark.parametrize("path", captures("captures-iec104"))
def test_iec104(path):
    assert agree(path, "iec104", "iec60870_104", IEC104)[1]["objects.address"] > 15


def test_iec104_types(made):
    plain = {1: 1, 3: 1, 5: 2, 7: 5, 9: 3, 11: 3, 13: 5, 15: 5}
    commands = {45: 1, 46: 1, 47: 1, 48: 3, 49: 3, 50: 5, 51: 4}
    moment = b"\x39\x30\x05\x04\x03\x02\x1e"
    forms = [(kind, size, b"") for kind, size in
             {**plain, **commands, 21: 2, 101: 1, 105: 1, 110: 3, 111: 3, 112: 5}.items()]
    forms += [(kind + 1, size, moment[:3]) for kind, size in plain.items()]
    forms += [(30 + kind // 2, size, moment) for kind, size in plain.items()]
    forms += [(kind + 13, size, moment) for kind, size in commands.items()]
    chance, messages = random.Random(1), []
    for kind, size, time in forms:
        for in_sequence in 0, 1:
            body = bytes([kind, in_sequence << 7 | 3, 0x43, 9, 1, 2]) + b"".join(
                chance.randbytes(size + 3 * (i == 0 or not in_sequence)) + time for i in range(3))
            messages.append(bytes([0x68, len(body) + 4, 2, 1, 4, 3]) + body)
    counts = agree(made(stream(2404, messages)), "iec104", "iec60870_104", IEC104)[1]
    assert counts["objects.address"] == 3 * len(messages)


def application(*names):
    return in_order(*(f"dnp3.al.{name}" for name in names))


def dnp3_points(key, *groups):
    return lambda line: [value for each in line.get("objects", []) if each["group"] in groups
                         for value in values_at(each, f"points.{key}")]


DNP3 = {
    "link_control": "dnp3.ctl", "link_destination": "dnp3.dst", "link_source": "dnp3.src",
    "transport": "dnp3.tr.ctl", "application_control": "dnp3.al.ctl", "function": "dnp3.al.func",
    "iin": "dnp3.al.iin", "objects.start": "dnp3.al.range.start",
    "objects.stop": "dnp3.al.range.stop", "objects.count": "dnp3.al.range.quantity",
    lambda line: [each["group"] << 8 | each["variation"] for each in line.get("objects", [])]:
        "dnp3.al.obj",
    dnp3_points("index", *range(1, 44)): lambda packet: (
        application("index", "point_index")(packet) if packet["dnp3.al.obj"] != ["0x3201"] else []),
    dnp3_points("value", 1, 2, 10, 11): application("bit", "biq.b7", "boq.b7"),
    dnp3_points("value", *range(20, 44)): application(
        "cnt", "ana.int", "ana.float", "ana.double", "anaout.int", "anaout.float", "anaout.double"),
    "objects.points.status": "dnp3.al.ctrlstatus", "objects.points.on_ms": "dnp3.al.on_time",
    "objects.points.off_ms": "dnp3.al.off_time",
    dnp3_points("time", *range(1, 51)): lambda packet: (
        list(map(as_time, packet["dnp3.al.timestamp"]))
        if packet["dnp3.al.obj"] != ["0x4603"] else []),
}


@pytest.mark.parametrize("path", captures("captures-dnp3"))
def test_dnp3(path):
    assert agree(path, "dnp3", "dnp3", DNP3)[1]["function"]


def link_frame(data):
    return crc(bytes([5, 0x64, 5 + len(data), 0x44, 1, 0, 10, 0])) + b"".join(
        crc(data[at:at + 16]) for at in range(0, len(data), 16))


def test_dnp3_variations(made):
    events = {1: 5, 2: 3, 3: -5, 4: -3, 5: 5, 6: 9, 7: -5, 8: -9}  # Negative with a time.
    counters = {1: 5, 2: 3, 5: -5, 6: -3}
    sizes = {1: {2: 1}, 2: {1: 1, 2: -1}, 10: {2: 1}, 11: {1: 1, 2: -1},
             20: {1: 5, 2: 3, 5: 4, 6: 2}, 21: {**counters, 9: 4, 10: 2}, 22: counters,
             23: counters, 30: {1: 5, 2: 3, 3: 4, 4: 2, 5: 5, 6: 9}, 32: events,
             33: {kind: events[kind] for kind in (5, 6, 7, 8)},  # tshark lacks the others.
             40: {1: 5, 2: 3, 3: 5, 4: 9}, 41: {1: 5, 2: 3, 3: 5, 4: 9}, 42: events}
    chance, frames = random.Random(2), []
    for group, variations in sizes.items():
        for variation, size in variations.items():
            points = b"".join(chance.randbytes(abs(size)) + b"\1\2\3\4\x80\1" * (size < 0)
                              for _ in range(6))
            frames.append(link_frame(bytes([0xc0, 0xc0, 129, 0, 0, group, variation, 0, 3, 8])
                                     + points))
    counts = agree(made(stream(20000, frames, back=True)), "dnp3", "dnp3", DNP3)[1]
    assert counts["objects.start"] == len(frames)


def test_dnp3_faults(made):
    good = link_frame(b"\xc0\xc0\x81\0\0\1\2\0\0\x09\x81")
    lines = decode(made(stream(20000, [good[:-1] + b"?", b"noise" + good, link_frame(b"\x85a")])))
    assert [line["error"] for line in lines] == [
        "wrong checksum", "input ends too early", "the segment before this one is missing"]
    assert lines[1]["objects"][0]["points"] == [{"index": 0, "flags": 0x81, "value": 1}]


def present_values(kind):
    def ours(line):
        return [value["value"] for each in everywhere(line) if each.get("property") == 85
                for value in each.get("values", []) if value["type"] == kind]
    return ours


PDU_TYPES = ["confirmed", "unconfirmed", "simple_ack", "complex_ack", "segment_ack", "error",
             "reject", "abort"]
BACNET = {
    "bvlc_function": "bvlc.function", "control": "bacnet.control",
    "destination_network": "bacnet.dnet", "source_network": "bacnet.snet",
    lambda line: [PDU_TYPES.index(line["type"])]: lambda packet: packet["bacapp.type"][:1],
    "invoke_id": "bacapp.invoke_id", "segment": "bacapp.sequence_number",
    "window": "bacapp.window_size", "vendor": lambda packet: (
        packet["bacapp.vendor_identifier"] if packet["bacapp.type"] == ["1"] else []),
    "service_id": fields_of("bacapp.confirmed_service", "bacapp.unconfirmed_service"),
    "reason": fields_of("bacapp.reject_reason", "bacapp.abort_reason"),
    "low": "bacapp.who_is.low_limit", "high": "bacapp.who_is.high_limit",
    chosen("process", lambda line: line.get("service_id") != 5): "bacapp.processId",
    members("error_class"): "bacapp.error_class", members("error_code"): "bacapp.error_code",
    members("property"): "bacapp.property_identifier",
    present_values("real"): "bacapp.present_value.real",
    present_values("enumerated"): "bacapp.present_value.enum_index",
}
IDENTIFIERS = {members("instance", "device"): lambda packet: (
    packet["bacapp.instance_number"] if packet["bacapp.unconfirmed_service"] != ["7"] else [])}


@pytest.mark.parametrize("path", captures("captures-bacnet"))
def test_bacnet(path):
    lines = agree(path, "bacnet", "bvlc", {**BACNET, **IDENTIFIERS})[0]
    if path.stem == "bacnet_example":
        lying = next(line for line in lines if line["frame"] == 572)
        assert lying["warning"] == "the BVLC length is 17, but there are 25 bytes"
        assert lying["service"] == "reinitializeDevice"


def test_bacnet_services(made):
    apdus = ["0005010f0c0040000119553e4441ac00003f4908",
             "0005020e0c000000011e0955094d19011f0c00c000021e09551f",
             "30020e0c000000011e29554e443fc000004f294d39015e910291325f1f",
             "0005030509071c000000012901393c",
             "100209071c0200000a2c00000001393c4e09552e44c02000002f096f2e8204002f4f",
             "100809031a0100", "600409", "710504"]
    routed = "01280005011100070122fe" "30060c0c00c0000219553e91013f"
    path = made([in_udp(47808, struct.pack(">HH", 0x810a, 4 + len(npdu)) + npdu)
                 for npdu in map(bytes.fromhex, [*("0100" + apdu for apdu in apdus), routed])])
    lines = agree(path, "bacnet", "bvlc", {**BACNET, **IDENTIFIERS})[0]
    assert (lines[-1]["destination_network"], lines[-1]["source_network"]) == (5, 7)
    assert lines[-1]["values"] == [{"type": "enumerated", "value": 1}]
    assert (lines[0]["values"], lines[0]["priority"]) == ([{"type": "real", "value": 21.5}], 8)
    assert lines[3]["process"] == 7  # tshark has no field for it here.
    assert lines[4]["properties"][1]["values"] == [{"type": "bits", "value": [0, 0, 0, 0]}]


def of_items(name):
    """tshark has these fields for user data too."""
    return lambda packet: packet[name] if packet["s7comm.param.itemcount"] else []


S7 = {
    lambda line: [{"job": 1, "ack": 2, "ack_data": 3, "user_data": 7}[line["type"]]]:
        "s7comm.header.rosctr",
    "reference": "s7comm.header.pduref", "error_class": "s7comm.header.errcls",
    "error_code": "s7comm.header.errcod", "function": "s7comm.param.func",
    "pdu_size": "s7comm.param.pdu_length", "calling_jobs": "s7comm.param.maxamq_calling",
    "user_type": "s7comm.param.userdata.type", "group": "s7comm.param.userdata.funcgroup",
    "subfunction": "s7comm.param.userdata.subfunc", "sequence": "s7comm.param.userdata.seq_num",
    "items.area": "s7comm.param.item.area", "items.block": "s7comm.param.item.db",
    "items.byte": "s7comm.param.item.address.byte", "items.bit": "s7comm.param.item.address.bit",
    "items.number": "s7comm.param.item.address.number", "items.count": "s7comm.param.item.length",
    "items.element_type": "s7comm.param.item.transp_size",
    "items.data": of_items("s7comm.resp.data"),
    "items.code": lambda packet: (of_items("s7comm.data.returncode")(packet)
                                  if packet["s7comm.header.rosctr"] == ["3"] else []),
}


@pytest.mark.parametrize("path", captures("captures-s7comm"))
def test_s7(path):
    lines = agree(path, "s7", "s7comm", S7)[0]
    if path.stem == "plc4x_manual_test":
        assert {"DB4.DBX0.0", "DB4.DBD46"} <= set(values_at(lines, "items.address"))


def node_ids(line):
    """The identifiers, without their namespaces."""
    texts = [value for each in everywhere(line) for key in each for value in values_at(each, key)
             if key in ("node", "method", "reference_type", "type_definition")
             or key == "value" and each["type"].endswith("NodeId")]
    pairs = [text.split(";", 1)[text.startswith("ns")].split("=", 1) for text in texts]
    return [base64.b64decode(text).hex() if kind == "b" else text for kind, text in pairs
            if (kind, text) != ("i", "0")]


def shown_node_ids(packet):
    """Those after the service's header, in the services whose nodes we print."""
    if not {"527", "530", "631", "673", "712", "751"} & set(packet["opcua.servicenodeid.numeric"]):
        return []
    names = [name for name, _ in packet.sequence]
    kinds = [f"opcua.nodeid.{kind}" for kind in ("numeric", "string", "guid", "bytestring")]
    return [shown for name, shown in packet.sequence[names.index("opcua.RequestHandle"):]
            if name in kinds and shown != "0"]


def variants(kind, shown_as=None):
    def ours(value):
        """In the order on the wire, where the dimensions follow nested values."""
        if isinstance(value, list):
            return [found for each in value for found in ours(each)]
        if not isinstance(value, dict):
            return []
        kinds = {"value": value.get("type"), "dimensions": "Int32"}
        return [found for key in value for found in (
            values_at(value, key) if kinds.get(key) == kind else ours(value[key]))]

    def theirs(packet):
        is_added = packet["opcua.servicenodeid.numeric"] == ["488"]
        return [] if is_added else [shown_as(shown) if shown_as else shown
                                    for shown in packet[f"opcua.{kind}"]]
    return {ours: theirs}


def browse_names(line):
    return [name.split(":", 1)[1] for name in values_at(line, "results.references.browse_name")]


OPCUA = {
    "type": "opcua.transport.type", "chunk": "opcua.transport.chunk",
    "size": "opcua.transport.size", "channel": "opcua.transport.scid",
    "receive_buffer": "opcua.transport.rbs", "max_chunks": "opcua.transport.mcc",
    "endpoint": "opcua.transport.endpoint", "policy": "opcua.security.spu",
    "token": "opcua.security.tokenid", "sequence": "opcua.security.seq",
    "request_id": "opcua.security.rqid", "service_id": "opcua.servicenodeid.numeric",
    "handle": "opcua.RequestHandle", "status": "opcua.ServiceResult",
    "nodes.attribute": "opcua.AttributeId", members("client_handle"): "opcua.ClientHandle",
    "results.references.node_class": lambda packet: (
        packet["opcua.NodeClass"] if packet["opcua.IsForward"] else []),
    browse_names: lambda packet: packet["opcua.qualname.Name"] if packet["opcua.IsForward"] else [],
    lambda line: node_ids(line) if line.get("service_id") not in (634, 829) else []: shown_node_ids,
    **{ours: theirs for kind in ("Boolean", "SByte", "Byte", "Int16", "UInt16", "Int32", "UInt32",
                                 "Int64", "UInt64", "Float", "Double", "String", "Guid")
       for ours, theirs in variants(kind).items()},
}


@pytest.mark.parametrize("path", captures("captures-opcua"))
def test_opcua(path):
    assert agree(path, "opcua", "opcua", OPCUA)[1]["service_id"] >= 5


def chunk(kind, body):
    return kind + struct.pack("<I", 8 + len(body)) + body


def response(service, body):
    return struct.pack("<BBHQIIBi3x", 1, 0, service, 0, 7, 0, 0, -1) + body


def test_opcua_data_changes(made):
    changes = struct.pack("<I IBBd IBBi i", 2, 5, 1, 11, 2.5, 6, 1, 6, -3, -1)
    body = response(829, struct.pack("<IIIBIQI", 4, 1, 8, 0, 8, 0, 1)
                    + struct.pack("<BBHBI", 1, 0, 811, 1, len(changes)) + changes + b"\xff" * 8)
    path = made(stream(4840, [chunk(b"MSGF", struct.pack("<4I", 1, 1, 5, 9) + body)], back=True))
    assert values_at(agree(path, "opcua", "opcua", OPCUA)[0], "notifications.changes") == [
        {"client_handle": 5, "type": "Double", "value": 2.5},
        {"client_handle": 6, "type": "Int32", "value": -3}]


def test_opcua_chunks_and_secured_channels(made):
    def opening(policy):
        name = b"http://opcfoundation.org/UA/SecurityPolicy#" + policy
        return chunk(b"OPNF", struct.pack("<II", 1, len(name)) + name + b"\xff" * 8 + b"?" * 40)

    body = response(634, struct.pack("<IBBdi", 1, 1, 11, 2.5, -1))
    pieces = [chunk(kind, struct.pack("<4I", 1, 1, 5, 9) + part)
              for kind, part in ((b"MSGC", body[:30]), (b"MSGF", body[30:]))]
    lines = decode(made(stream(4840, [*pieces, opening(b"Basic256Sha256"),
                                      chunk(b"MSGF", b"?" * 64)], back=True)))
    assert "service" not in lines[0]
    assert lines[1]["results"] == [{"type": "Double", "value": 2.5}]
    assert [line.get("encrypted") for line in lines] == [None, None, True, True]
    assert "sequence" not in lines[3]
