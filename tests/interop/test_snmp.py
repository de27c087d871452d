"""The agent against net-snmp's managers and its trap receiver."""

import contextlib
import re
import socket
import subprocess

import pytest

from serving import clean_environment, free_udp_port, serve
from snmp_peers import ENTRY, manage, receiver, with_mib
from support import BUILD

POINTS = """name,type,unit,access,value,snmp
level,f32,m³,r,1.25,
pump,bool,,rw,0,trap
note,text,,rw,idle,Trap
big,u32,,rw,4000000000,
""" + "".join(f"p{i},u16,,r,{i},\n" for i in range(200))
V2 = ["-v2c", "-c", "look"]
USER = ["--snmp.user", "ada", "--snmp.password", "first secret",
        "--snmp.privacy_password", "second secret"]


def v3(user="ada", hash="SHA-256", password="first secret", privacy="second secret",
       level="authPriv"):
    return ["-v3", "-l", level, "-u", user, "-a", hash, "-A", password, "-x", "AES", "-X", privacy]


@contextlib.contextmanager
def agent(folder, *flags):
    (folder / "points.csv").write_text(POINTS)
    with serve("--snmp.port", 0, "--points.file", folder / "points.csv", "--server.state",
               folder / "state", *flags) as server:
        server.target = server.urls["snmp"].removeprefix("snmp://")
        server.engine = next(iter(re.findall(r"engine id: (\w+)", server.banner)), None)
        yield server


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    with agent(tmp_path_factory.mktemp("snmp"), "--snmp.community", "look", *USER,
               "--snmp.write_community", "touch", "--snmp.location", "pit 2") as server:
        yield server.target


def test_every_walk_gives_the_same_table(target):
    walks = [manage(tool, *login, target, ENTRY) for tool, login in [
        ("walk", ["-v1", "-c", "look"]), ("walk", V2), ("bulkwalk", [*V2, "-Cr500"]),
        ("bulkwalk", [*v3(), "-Cr50"])]]
    assert walks[1:] == walks[:1] * 3
    assert len(walks[0].splitlines()) == 204 * 8 - 4
    assert f"{ENTRY}.8.204 = INTEGER: 199\n" in walks[0]


def test_the_mib_names_the_columns(target):
    text = manage("get", *V2, *with_mib(), "-OsQ", target, "tarePointName.1", "tarePointUnit.1",
                  "tarePointType.1", "tarePointQuality.1", "tarePointText.4",
                  "tarePointThousandths.1", "tarePointInteger.4")
    assert [line.split(" = ")[1] for line in text.splitlines()] == [
        "level", "m³", "f32", "good", "4000000000", "1250",
        "No Such Instance currently exists at this OID"]


def test_the_whole_tree_ends_and_has_the_system_group(target):
    text = manage("bulkwalk", *v3(), target, ".1")
    assert text.startswith('.1.3.6.1.2.1.1.1.0 = STRING: "Tare ')
    assert '.1.3.6.1.2.1.1.6.0 = STRING: "pit 2"' in text and "Timeticks" in text
    assert "No more variables left" in text.splitlines()[-1]


def test_only_the_write_community_sets(target):
    text = f"{ENTRY}.7.3"
    assert "noAccess" in manage("set", *V2, target, text, "s", "busy")
    assert "noAccess" in manage("set", *v3(), target, text, "s", "busy")
    writer = ["-v2c", "-c", "touch", target]
    assert "notWritable" in manage("set", *writer, f"{ENTRY}.8.1", "i", 2)
    assert "wrongLength" in manage("set", *writer, text, "s", "x" * 1100)
    assert "wrongValue" in manage("set", *writer, f"{ENTRY}.8.2", "i", 2)
    manage("set", *writer, text, "s", "busy")
    assert '"busy"' in manage("get", *V2, target, text)
    assert "Timeout" in manage("get", "-v2c", "-c", "public", "-t0.2", "-r0", target, text)


@pytest.mark.parametrize("login, complaint", [
    (v3(user="eve"), "Unknown user name"), (v3(password="wrong secret"), "Authentication failure"),
    (v3(hash="SHA-512"), "Authentication failure"),
    (v3(privacy="wrong secret"), "Decryption error"),
    (v3(level="authNoPriv"), "authorizationError"),
    (v3(level="noAuthNoPriv"), "authorizationError"),
    ([*v3(), "-n", "other"], "Bad context")])
def test_version_3_names_what_is_wrong(target, login, complaint):
    text = manage("get", *login, target, f"{ENTRY}.2.1")
    assert complaint in text and "level\"" not in text


@pytest.mark.parametrize("hash", ["SHA", "SHA-384", "SHA-512"])
def test_each_hash_reads_and_writes(tmp_path, hash):
    with agent(tmp_path, *USER, "--snmp.hash", hash, "--snmp.user_writes", "on") as server:
        manage("set", *v3(hash=hash), server.target, f"{ENTRY}.7.3", "s", "y" * 60)
        assert "y" * 60 in manage("get", *v3(hash=hash), server.target, f"{ENTRY}.7.3")
        assert "Timeout" in manage("get", *V2, "-t0.2", "-r0", server.target, ENTRY)


def test_a_restart_counts_a_boot_and_outdates_recorded_requests(tmp_path):
    boots, stale = ".1.3.6.1.6.3.10.2.1.2.0", ".1.3.6.1.6.3.15.1.1.2.0"
    with agent(tmp_path, *USER) as first:
        assert manage("get", *v3(), first.target, boots).endswith("INTEGER: 1\n")
    with agent(tmp_path, *USER) as second:
        assert second.engine == first.engine
        for count, time in enumerate(["1,1", "2,400"], 1):
            text = manage("get", *v3(), "-Oqv", "-e", first.engine, "-Z", time, "-t0.3", "-r1",
                          second.target, boots)
            assert int(manage("get", *v3(), "-Oqv", second.target, stale)) >= count
            assert text == "2\n" or time == "2,400"


@pytest.mark.parametrize("inform", ["off", "on"])
@pytest.mark.parametrize("secure", [False, True])
def test_notifications_reach_snmptrapd_in_order(tmp_path, secure, inform):
    with agent(tmp_path, *USER) as first:
        owner = "" if inform == "on" else f"-e {first.engine}"
    rules = (f'createUser {owner} ada SHA-256 "first secret" AES "second secret"\n'
             "authUser log ada priv\n" if secure else "authCommunity log alarms\n")
    with receiver(tmp_path, rules) as (port, next_line), agent(
            tmp_path, *USER, "--snmp.user_writes", "on", "--snmp.trap", f"localhost:{port}",
            "--snmp.inform", inform, *["--snmp.trap_community", "alarms"] * (not secure)) as server:
        assert "OID: .1.3.6.1.6.3.1.1.5.1" in next_line()
        manage("set", *v3(), server.target, f"{ENTRY}.8.4", "i", 5, f"{ENTRY}.8.2", "i", 1,
               f"{ENTRY}.7.3", "s", "high")
        for name, value in [("pump", "true"), ("note", "high")]:
            line = next_line()
            assert line.startswith("INFORM" if inform == "on" else "TRAP2")
            assert re.search(rf'OID: .1.3.6.1.4.1.32473.1.0.1\s.*"{name}".*INTEGER: 2.*"{value}"',
                             line)


@pytest.mark.parametrize("flags, complaint", [
    ([], "snmp.port needs snmp.community or snmp.user"),
    (["--snmp.user", "ada", "--snmp.password", "short"], "snmp.password needs at least 8"),
    ([*USER, "--snmp.hash", "MD5"], "snmp.hash takes SHA-256"),
    (["--snmp.community", "c", "--snmp.trap", "localhost"], "needs snmp.trap_community"),
    ([*USER, "--snmp.trap", "localhost/x"], "takes HOST or HOST:PORT")])
def test_a_wrong_setting_is_named(program, flags, complaint):
    done = subprocess.run([program, "check", "--snmp.port", "0", *flags], capture_output=True,
                          text=True, env=clean_environment())
    assert done.returncode == 2 and complaint in done.stderr and "short" not in done.stderr


def test_the_amplification_is_as_documented(target):
    """The shortest GETBULK that asks for everything, and the shortest discovery."""
    bulk = "302002010104046c6f6f6ba51502010102010002017f300a300806042b0601040500"
    discovery = ("3037020103300d020101020205c00401040201030410300e04000201000201000400040004003011"
                 "04000400a00b0201010201000201003000")
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.settimeout(30)
        peer.connect(("127.0.0.1", int(target.split(":")[1])))
        for request, factor in [(bytes.fromhex(bulk), 8), (bytes.fromhex(discovery), 2)]:
            peer.send(request)
            assert factor - 1 < len(peer.recv(2000)) / len(request) <= factor


def test_the_example_serves_its_table():
    port = free_udp_port()
    with subprocess.Popen([BUILD / "examples" / "snmp_agent", "look", str(port)]) as example:
        try:
            text = manage("walk", *V2, "-Oqv", f"127.0.0.1:{port}", ".1.3.6.1.4.1.32473.2.1")
        finally:
            example.kill()
    assert text.split()[:4] == ['"intake"', '"exhaust"', "1200", "1450"]
