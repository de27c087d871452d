"""asyncua as a client: asyncua_peer.py SCENARIO URL [FOLDER]. The folder has the certificates."""

import asyncio
import datetime
import logging
import sys
import uuid
from urllib.parse import urlparse

from asyncua import Client, ua

MODES = [None, "Sign", "SignAndEncrypt"]


async def client_of(mode=None, name="client", user=None, uri=None):
    client = Client(URL, timeout=30, watchdog_intervall=30)
    if mode:
        client.application_uri = uri or f"urn:test:{name}"
        await client.set_security_string(
            f"Basic256Sha256,{mode},{FOLDER}/{name}.der,{FOLDER}/{name}_key.pem")
    if user:
        client.set_user(user[0])
        client.set_password(user[1])
    return client


async def refused(status, action):
    try:
        await action
    except ua.UaStatusCodeError as error:
        assert error.code == getattr(ua.StatusCodes, status), error
    else:
        raise AssertionError(f"expected {status}")


async def visit(client):
    async with await client as connected:
        return await connected.nodes.server_state.read_value()


class Watch(asyncio.Queue):
    def datachange_notification(self, node, value, data):
        self.put_nowait(data.monitored_item.Value)

    async def next(self):
        return await asyncio.wait_for(self.get(), 30)


async def walk(client):
    """Every node by its id, with all of its attributes read and all of its references followed."""
    found, waiting = {}, [client.nodes.root]
    for node in waiting:
        if node.nodeid.to_string() in found:
            continue
        values = await node.read_attributes(list(range(1, 23)))
        assert values[0].Value.Value == node.nodeid
        assert values[12].StatusCode.value != ua.StatusCodes.BadAttributeIdInvalid or \
            values[1].Value.Value != ua.NodeClass.Variable
        found[node.nodeid.to_string()] = values[2].Value.Value.Name
        for reference in await node.get_references():
            waiting += map(client.get_node, (reference.NodeId, reference.ReferenceTypeId))
        if values[13].StatusCode.is_good():
            waiting.append(client.get_node(values[13].Value.Value))
    return found


def every_type():
    kinds = ua.VariantType
    when = datetime.datetime(2030, 1, 2, tzinfo=datetime.timezone.utc)
    samples = [
        (True, 1), (-5, 2), (200, 3), (-300, 4), (60000, 5), (-70000, 6), (2**32 - 1, 7),
        (-2**63, 8), (2**64 - 1, 9), (1.5, 10), (1e300, 11), ("grüße", 12), (when, 13),
        (uuid.UUID(int=77), 14), (b"\0\1", 15), (ua.XmlElement("<a/>"), 16),
        (ua.NodeId("x", 3), 17), (ua.ExpandedNodeId(5, 0, NamespaceUri="urn:x", ServerIndex=2), 18),
        (ua.StatusCode(0x80340000), 19), (ua.QualifiedName("q", 2), 20),
        (ua.LocalizedText("text", "en"), 21), (ua.Range(1, 2), 22),
        (ua.DataValue(ua.Variant(1.0), SourceTimestamp=when), 23),
        (ua.DiagnosticInfo(SymbolicId=1, AdditionalInfo="why"), 25)]
    return [ua.Variant(shape, kinds(kind)) for value, kind in samples
            for shape in (value, [value, value])] + [
        ua.Variant([ua.Variant(1.0), ua.Variant("a")], kinds.Variant),
        ua.Variant([[1, 2], [3, 4]], kinds.Int32), ua.Variant(bytes(range(256)) * 350)]


async def use_machine(mode, name):
    async with await client_of(mode, name) as client:
        nodes = await walk(client)
        assert len(nodes) > 120 and nodes["ns=2;s=Machine.Add"] == "Add", nodes
        assert all(ua.ObjectIdNames[int(key[2:])].split("_")[-1] in (shown, shown + "Folder")
                   for key, shown in nodes.items() if key.startswith("i="))
        own = (await client.get_endpoints())[0].Server.ApplicationUri
        assert await client.get_namespace_array() == [
            "http://opcfoundation.org/UA/", own, "urn:tare:nodes"]
        assert await client.get_node("i=2254").read_value() == [own]
        redundancy = await client.nodes.server.get_child(["ServerRedundancy", "RedundancySupport"])
        assert (await redundancy.read_data_value()).Value == ua.Variant(0, ua.VariantType.Int32)
        speed = await client.nodes.objects.get_child("1:speed")
        unit = await (await speed.get_child("0:EngineeringUnits")).read_value()
        assert (unit.DisplayName.Text, unit.UnitId) == ("Hz", 4740186)
        assert (await (await speed.get_child("0:EURange")).read_value()).High == 200
        await speed.write_value(50.0)
        await refused("BadOutOfRange", speed.write_value(201.0))
        await refused("BadTypeMismatch", speed.write_value("fast"))
        await refused("BadNodeIdUnknown", client.get_node("ns=1;s=nothing").read_value())
        profile = client.get_node("ns=2;s=Machine.Profile")
        await profile.write_value(ua.Variant([1, -2, 3, 4], ua.VariantType.Int32))
        assert (await profile.read_attribute(13, "1:2")).Value.Value == [-2, 3]

        machine = client.get_node("ns=2;s=Machine")
        assert await machine.call_method("2:Add", ua.Variant([1.5, 2.0])) == 3.5
        await refused("BadInvalidArgument", machine.call_method("2:Add", "one"))
        await refused("BadArgumentsMissing", machine.call_method("2:Add"))
        for value in every_type():
            assert await machine.call_method("2:Echo", value) == value.Value, value

        watch = Watch()
        subscription = await client.create_subscription(10, watch)
        await subscription.deadband_monitor(speed, 10, deadbandtype=2, queuesize=10)
        assert (await watch.next()).Value.Value == 50
        for value in (69.0, 71.0), (90.0, 20.0):
            await client.uaclient.open_secure_channel(renewal(client))
            for each in value:
                await speed.write_value(each)
            assert (await watch.next()).Value.Value == value[1]
        assert client.uaclient.protocol._connection.security_token.TokenId == 3
        job = client.get_node("ns=1;s=job")
        await job.write_value("first")
        await subscription.subscribe_data_change(job)
        assert (await watch.next()).Value.Value == "first"
        await job.write_value("second")
        assert (await watch.next()).Value.Value == "second"
        await subscription.delete()


def renewal(client):
    return ua.OpenSecureChannelParameters(
        RequestType=ua.SecurityTokenRequestType.Renew, SecurityMode=client.security_policy.Mode,
        ClientNonce=uuid.uuid4().bytes * 2, RequestedLifetime=600000)


async def machine():
    for mode, name in zip(MODES, ["client", "client", "large"]):
        await use_machine(mode, name)
    assert await asyncio.gather(*(visit(client_of(MODES[2])) for _ in range(4))) == [0] * 4
    for _ in range(4):
        lost = await client_of("Sign")
        await lost.connect_sessionless()
        await lost.create_session()
        lost.disconnect_socket()
    await refused("BadTooManySessions", visit(client_of()))
    assert await visit(client_of("Sign")) == 0


async def tampered(mode, victim, change):
    """The status of the Error that comes of changing the client's chunk number `victim`."""
    heard = asyncio.Future()

    async def relay(reader, writer, upward):
        for number in range(99):
            head = await reader.readexactly(8)
            chunk = head + await reader.readexactly(int.from_bytes(head[4:], "little") - 8)
            writer.write(change(chunk) if upward and number == victim else chunk)
            if head.startswith(b"ERR"):
                return heard.set_result(ua.StatusCode(int.from_bytes(chunk[8:12], "little")).name)

    async def between(reader, writer):
        far = await asyncio.open_connection(client.server_url.hostname, port)
        await asyncio.gather(relay(reader, far[1], True), relay(far[0], writer, False),
                             return_exceptions=True)

    client = await client_of(mode)
    port = client.server_url.port
    middle = await asyncio.start_server(between, "127.0.0.1")
    client._server_url = urlparse(f"opc.tcp://127.0.0.1:{middle.sockets[0].getsockname()[1]}")
    attempt = asyncio.create_task(client.connect())
    status = await asyncio.wait_for(heard, 30)
    attempt.cancel()
    return status


async def forged():
    """A client that has the channel, but signs its session's proof wrongly."""
    client = await client_of("Sign")
    await client.connect_sessionless()
    await client.create_session()
    client._server_nonce = bytes(32)
    await refused("BadApplicationSignatureInvalid", client.activate_session())
    client.disconnect_socket()


def flip(place):
    return lambda chunk: chunk[:place] + bytes([chunk[place] ^ 1]) + chunk[place + 1:]


async def guarded():
    """A gateway with its defaults, which trusts "client" and "expired"."""
    endpoints = await Client(URL).connect_and_get_server_endpoints()
    assert [each.SecurityMode.name for each in endpoints] == MODES[:0:-1]
    await refused("BadSecurityChecksFailed", visit(client_of("Sign", "large")))
    await refused("BadCertificateTimeInvalid", visit(client_of("Sign", "expired")))
    await refused("BadCertificateUriInvalid", visit(client_of("Sign", uri="urn:test:other")))
    await refused("BadUserAccessDenied", visit(client_of("Sign", user=("admin", "wrong"))))
    await forged()
    for mode, victim, place in ("Sign", 1, -9), ("Sign", 1, 8), ("Sign", 2, 40), (MODES[2], 2, 40):
        assert await tampered(mode, victim, flip(place)) == "BadSecurityChecksFailed"
    assert await tampered(MODES[2], 2, lambda chunk: chunk * 2) == "BadSequenceNumberInvalid"
    await refused("BadSecurityPolicyRejected", visit(client_of()))
    async with await client_of("SignAndEncrypt") as client:
        await refused("BadUserAccessDenied", client.get_node("ns=1;s=own").write_value(1.0))
    async with await client_of("SignAndEncrypt", user=("admin", "open sesame")) as client:
        await client.get_node("ns=1;s=own").write_value(1.0)


async def expired():
    await refused("BadCertificateTimeInvalid", visit(client_of("Sign", "expired")))


async def modbus():
    """A gateway that allows None, with points on a Modbus device."""
    def word(value):
        return ua.Variant(value, ua.VariantType.UInt16)

    async with await client_of() as client:
        await refused("BadUserAccessDenied", client.get_node("ns=1;s=valve").write_value(word(1)))
        assert len(await client.nodes.objects.get_children()) == 1 + 4 + 3000
    async with await client_of(user=("admin", "open sesame")) as client:
        watch = Watch()
        valve = client.get_node("ns=1;s=valve")
        await (await client.create_subscription(10, watch)).subscribe_data_change(valve)
        while (first := await watch.next()).StatusCode.is_bad():
            pass
        assert first.Value.Value == 1005 and first.SourceTimestamp
        await valve.write_value(word(77))
        assert (await watch.next()).Value.Value == 77
        await refused("BadDeviceFailure", client.get_node("ns=1;s=beyond").write_value(word(1)))
        await refused("BadNoCommunication", client.get_node("ns=1;s=gone").write_value(word(1)))


async def bridge():
    """examples/modbus_bridge.c before modbus_device.py. The last word says if it is writable."""
    async with await client_of() as client:
        nodes = {name: client.get_node(f"ns=1;s={name}")
                 for name in ("flow", "temperature", "setpoint", "pump")}
        for node in nodes.values():
            while not (await node.read_data_value(False)).StatusCode.is_good():
                await asyncio.sleep(0.02)
        values = await client.read_values(nodes.values())
        assert [round(value, 3) for value in values] == [123.456, -20.5, 101, False], values

        def write(degrees):
            return nodes["setpoint"].write_value(ua.Variant(degrees, ua.VariantType.Float))
        if sys.argv[-1] == "writable":
            await write(21.5)
            await nodes["pump"].write_value(True)
            await refused("BadOutOfRange", write(121))
        else:
            await refused("BadUserAccessDenied", write(21.5))


async def board():
    async with await client_of() as client:
        assert (await walk(client))["ns=1;s=level"] == "level"
        assert await client.get_node("ns=1;s=level").read_value() == 1.25
        watch = Watch()
        subscription = await client.create_subscription(50, watch)
        await subscription.subscribe_data_change(client.get_node("ns=1;s=tenths"))
        assert (await watch.next()).Value.Value < (await watch.next()).Value.Value


logging.disable(logging.ERROR)
URL, FOLDER = sys.argv[2], sys.argv[-1]
asyncio.run(globals()[sys.argv[1]]())
