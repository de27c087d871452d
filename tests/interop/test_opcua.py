"""The OPC UA server against asyncua and node-opcua."""

import csv
import datetime
import re
import subprocess
import sys
from pathlib import Path

import pytest

from firmware_support import WiredBoard, watched
from pki import key_of, serialization, hashes, x509
from serving import clean_environment, free_port, listening, serve
from support import BUILD, ROOT, VECTORS, conda_program, missing, need
from unpacked import node_modules

HERE = Path(__file__).parent
NODE_OPCUA = "node-opcua-client@2.182.2"
PASSWORD = {"TARE_AUTH_PASSWORD": "open sesame"}


def make_identity(folder, name, kind="rsa2048", days=30):
    key = key_of(kind, name)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now = datetime.datetime.utcnow()
    names = [x509.UniformResourceIdentifier(f"urn:test:{name}"), x509.DNSName("localhost")]
    certificate = x509.CertificateBuilder(
        subject, subject, key.public_key(), 1, now - datetime.timedelta(9),
        now + datetime.timedelta(days)).add_extension(
        x509.SubjectAlternativeName(names), False).add_extension(
        x509.KeyUsage(*[True] * 4, False, True, *[False] * 3), True).sign(key, hashes.SHA256())
    for encoding in serialization.Encoding.DER, serialization.Encoding.PEM:
        suffix = encoding.name.lower()
        (folder / f"{name}.{suffix}").write_bytes(certificate.public_bytes(encoding))
        (folder / f"{name}_key.{suffix}").write_bytes(key.private_bytes(
            encoding, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()))


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    make_identity(folder, "client")
    make_identity(folder, "expired", days=-1)
    make_identity(folder, "large", "rsa3072")
    (folder / "trusted").write_bytes(
        (folder / "client.der").read_bytes() + (folder / "large.der").read_bytes())
    return folder


def machine(keys, identity):
    port = free_port()
    command = [BUILD / "examples" / "opcua_machine", port, keys / f"{identity}.der",
               keys / f"{identity}_key.der", keys / "trusted"]
    return f"opc.tcp://localhost:{port}", listening(command, port)


def asyncua(*words, wrapper=()):
    python = conda_program("asyncua=2.1", "python")
    subprocess.run([*wrapper, python, HERE / "asyncua_peer.py", *words], check=True, timeout=300)


def test_asyncua_uses_the_example_in_each_mode(keys):
    url, server = machine(keys, "client")
    with server:
        asyncua("machine", url, keys)


def test_node_opcua_uses_the_example_in_each_mode(keys, tmp_path):
    if subprocess.run([need("node"), "-e", "process.exit(+!process.features.require_module)"]
                      ).returncode:
        missing("Node.js 20.19 or later")
    url, server = machine(keys, "large")
    environment = clean_environment(NODE_PATH=str(node_modules(NODE_OPCUA)),
                                    XDG_CONFIG_HOME=str(tmp_path))
    with server:
        output = subprocess.check_output([need("node"), HERE / "node_opcua_peer.cjs", url, keys],
                                         env=environment, timeout=300, text=True)
    assert output.count(" passed\n") == 3


def test_the_gateway_lets_in_trusted_clients_alone(keys, tmp_path, capfd):
    (tmp_path / "points.csv").write_text("name,type,access,value\nown,f64,rw,0\n")
    (tmp_path / "trust").mkdir()
    for name in "client.pem", "expired.der":
        (tmp_path / "trust" / name).write_bytes((keys / name).read_bytes())
    with serve("--opcua.port", 0, "--opcua.trust", tmp_path / "trust", "--server.state",
               tmp_path / "state", "--points.file", tmp_path / "points.csv", **PASSWORD) as server:
        asyncua("guarded", server.urls["opc.tcp"], keys)
    assert "opcua-refused.pem into opcua.trust and restart" in capfd.readouterr().err
    assert (tmp_path / "state" / "opcua-refused.pem").read_text() in [
        (keys / name).read_text() for name in ("large.pem", "expired.pem")]
    own = x509.load_pem_x509_certificate((tmp_path / "state/opcua-cert.pem").read_bytes())
    assert own.extensions.get_extension_for_class(x509.KeyUsage).value.data_encipherment


def test_trust_is_not_suggested_where_it_would_not_help(keys, capfd):
    with serve("--opcua.port", 0, "--opcua.trust", keys / "expired.pem", "--opcua.cert",
               keys / "client.pem", "--opcua.key", keys / "client_key.pem") as server:
        asyncua("expired", server.urls["opc.tcp"], keys)
    assert re.search(r"expired.*; its certificate is in \S+\n", capfd.readouterr().err)


def test_a_write_reaches_a_modbus_device_and_its_failure_comes_back(keys, tmp_path):
    port = free_port()
    device = f"modbus://127.0.0.1:{port}/1/holding"
    (tmp_path / "points.csv").write_text(
        f"name,type,access,source\nvalve,u16,rw,{device}/5\nbeyond,u16,rw,{device}/900\n"
        f"gone,u16,rw,modbus://127.0.0.1:{free_port()}/1/holding/0\nown,f64,rw,\n"
        + "".join(f"point{i},i16,r,\n" for i in range(3000)))
    with listening([sys.executable, HERE / "modbus_device.py", port], port), serve(
            "--opcua.port", 0, "--opcua.security", "None", "--opcua.cert", keys / "client.pem",
            "--opcua.key", keys / "client_key.pem", "--points.file", tmp_path / "points.csv",
            **PASSWORD) as server:
        asyncua("modbus", server.urls["opc.tcp"])
        read = subprocess.check_output([BUILD / "tare", "read", f"{device}/5"], text=True)
        assert read.split()[-1] == "77"


@pytest.mark.parametrize("flags, fault", [
    (["--opcua.security", "basic128"], "is not basic256sha256 or none"),
    (["--opcua.anonymous", "yes"], "is not read, write or off"),
    (["--opcua.key", "key.pem"], "needs opcua.cert"),
    (["--opcua.trust", __file__], "test_opcua.py")])
def test_a_wrong_setting_is_named(flags, fault):
    result = subprocess.run([BUILD / "tare", "check", "--opcua.port", "0", *flags], text=True,
                            capture_output=True, env=clean_environment())
    assert result.returncode == 2 and fault in result.stderr


def test_the_board_is_browsed_and_watched(tmp_path):
    with watched(WiredBoard("cortex-m4", "opcua", tmp_path)) as board:
        asyncua("board", "opc.tcp://10.0.2.15:4840", wrapper=board.inside)
        board.check_pools()
        assert "tare_opcua_start" in board.symbols
        assert not [name for name in board.symbols if re.match("tare_(rsa|x509|login)", name)]


def test_the_status_codes_are_the_published_ones():
    table = VECTORS / "opcua" / "StatusCode.csv"
    if not table.exists():
        pytest.skip("the conformance data is not beside the checkout")
    published = {name.upper(): int(code, 16)
                 for name, code, *_ in csv.reader(table.read_text().splitlines())}
    ours = re.findall(r"TARE_OPCUA_(\w+) (0x\w+)U",
                      (ROOT / "include/tare/opcua_status.h").read_text())
    assert len(ours) > 60
    assert [name for name, code in ours if published[name.replace("_", "")] != int(code, 16)] == []
