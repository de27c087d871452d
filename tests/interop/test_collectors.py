"""The syslog client against rsyslog, and the StatsD client against collectd."""

import contextlib
import json
import os
import socket
import subprocess
import time

import pki
import pytest
from serving import free_port, listening, serve
from support import BUILD, wait_until
from unpacked import unpacked


def pub(*words):
    return subprocess.run([BUILD / "tare", "pub", *map(str, words)], capture_output=True, text=True)


class Rsyslog:
    def __init__(self, folder):
        self.folder = folder
        self.ports = {way: free_port() for way in ("udp", "tcp", "tls")}
        root = pki.issue("root")
        leaf = pki.issue("logs", root, hosts=["127.0.0.1"])
        self.ca = pki.save(folder / "ca", root)
        fields = ",".join(f'\\"{name}\\":\\"%{name}:::json%\\"' for name in (
            "pri", "app-name", "msgid", "structured-data", "msg"))
        (folder / "out").touch()
        (folder / "conf").write_text(f"""
            global(workDirectory="{folder}" defaultNetstreamDriverCAFile="{self.ca}"
                   defaultNetstreamDriverCertFile="{pki.save(folder / 'cert', leaf)}"
                   defaultNetstreamDriverKeyFile="{pki.save(folder / 'key', leaf.key_pem)}"
                   parser.escapeControlCharactersOnReceive="off" net.enableDNS="off")
            module(load="imudp") module(load="imtcp")
            input(type="imudp" address="127.0.0.1" port="{self.ports['udp']}")
            input(type="imtcp" address="127.0.0.1" port="{self.ports['tcp']}")
            input(type="imtcp" address="127.0.0.1" port="{self.ports['tls']}"
                  streamDriver.name="gtls" streamDriver.mode="1" streamDriver.authMode="anon")
            template(name="all" type="string"
                     string="{{{fields},\\"time\\":%timereported:::date-unixtimestamp%}}\\n")
            action(type="omfile" file="{folder}/out" template="all")
            """)

    @contextlib.contextmanager
    def running(self):
        root = unpacked("rsyslog", "rsyslog-gnutls", "libestr0", "libfastjson4")
        modules = next(root.glob("usr/lib/*/rsyslog"))
        with listening([root / "usr/sbin/rsyslogd", "-n", "-iNONE", "-f", self.folder / "conf",
                        "-M", modules], self.ports["tcp"],
                       env={**os.environ, "LD_LIBRARY_PATH": str(modules.parent)}):
            wait_until(lambda: pub(self.url("tls"), "up", "--ca", self.ca).returncode == 0)
            yield self

    def url(self, way):
        return f"syslog+{way}://127.0.0.1:{self.ports[way]}"

    def find(self, name, part):
        def matching():
            lines = (self.folder / "out").read_text().split("\n")[:-1]
            return [entry for entry in map(json.loads, lines) if part in entry[name]]
        return wait_until(matching)


@pytest.fixture(scope="module")
def rsyslog(tmp_path_factory):
    with Rsyslog(tmp_path_factory.mktemp("rsyslog")).running() as server:
        yield server


@pytest.mark.parametrize("way", ["udp", "tcp", "tls"])
def test_a_line_end_cannot_forge_a_record(rsyslog, way):
    before = int(time.time())
    result = pub(f"{rsyslog.url(way)}/by-{way}", "5 °C\n12 <0>1 - forged", "--ca", rsyslog.ca)
    assert result.returncode == 0, result.stderr
    entry, = rsyslog.find("app-name", f"by-{way}")
    assert (entry["pri"], entry["msg"]) == ("14", "\ufeff5 °C#01212 <0>1 - forged")
    assert before <= entry["time"] <= time.time()


def test_faults_are_named(rsyslog, tmp_path):
    other = pki.save(tmp_path / "other", pki.issue("other"))
    for words, status, cause in (
            ([rsyslog.url("tls"), "x", "--ca", other], 1, "issuer"),
            ([rsyslog.url("udp"), "x" * 9000], 2, "longer than 8192"),
            ([rsyslog.url("udp") + "/a%20b", "x"], 2, "without spaces"),
            (["statsd://127.0.0.1:9/a", "1|c\nb:2|c"], 2, "a number")):
        result = pub(*words)
        assert result.returncode == status and cause in result.stderr


@pytest.fixture
def points(tmp_path):
    (path := tmp_path / "points.csv").write_text(
        'name,type,value\nlevel,f32,-1.5\nnote,text,"a]""b"\ncount,u16,7\n')
    return path


def test_the_gateway_keeps_its_log_until_the_server_is_there(tmp_path, points):
    logs = Rsyslog(tmp_path)
    with contextlib.ExitStack() as later:
        with serve("--http.port", 0, "--points.file", points, "--syslog.url", logs.url("tls"),
                   "--syslog.ca", logs.ca, "--syslog.points", "on", "--syslog.facility", 16):
            later.enter_context(logs.running())
            assert logs.find("msgid", "gateway")[0]["msg"] == "started"
            entry, = logs.find("msg", "note")
            assert (entry["pri"], entry["structured-data"]) == (
                "134", r'[point@32473 name="note" value="a\]\"b" quality="good"]')
        assert logs.find("msg", "stopping")


def test_collectd(tmp_path, points):
    root, port = unpacked("collectd-core"), free_port()
    (tmp_path / "conf").write_text(f"""
        Hostname "h"\nBaseDir "{tmp_path}"\nPluginDir "{root}/usr/lib/collectd"\nInterval 0.2
        TypesDB "{root}/usr/share/collectd/types.db"\nLoadPlugin statsd\nLoadPlugin csv
        <Plugin statsd>\nHost "127.0.0.1"\nPort "{port}"\n</Plugin>
        <Plugin csv>\nDataDir "{tmp_path}"\n</Plugin>\n""")

    def seen(name, value):
        return any(float(line.split(",")[1]) == pytest.approx(value)
                   for path in tmp_path.glob(f"h/statsd/{name}-2*")
                   for line in path.read_text().split("\n")[1:-1])

    url = f"statsd://127.0.0.1:{port}"
    with subprocess.Popen([root / "usr/sbin/collectd", "-f", "-C", tmp_path / "conf"]) as process:
        try:
            wait_until(lambda: pub(f"{url}/tare.level", 40).returncode == 0
                       and seen("gauge-tare.level", 40))
            for name, value in (("hits", "2|c"), ("hits", "3|c"), ("wait", "250|ms"),
                                ("users", "ann|s"), ("a:1%7Cc%0Ab", "9")):
                assert pub(f"{url}/{name}", value).returncode == 0
            subprocess.run([BUILD / "examples/telemetry", str(port), str(port)], check=True)
            with serve("--http.port", 0, "--points.file", points, "--statsd.url", url):
                for name, value in (("derive-hits", 5), ("latency-wait-average", 0.25),
                                    ("objects-users", 1), ("gauge-a_1_c_b", 9),
                                    ("gauge-pump.speed", 1450), ("gauge-tare.count", 7),
                                    ("gauge-tare.level", -1.5)):
                    wait_until(lambda: seen(name, value))
        finally:
            process.kill()


def test_points_share_a_packet_and_carry_tags(points):
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.bind(("127.0.0.1", 0))
        peer.settimeout(20)
        with serve("--http.port", 0, "--points.file", points, "--statsd.tags", "site:north",
                   "--statsd.url", f"statsd://127.0.0.1:{peer.getsockname()[1]}"):
            assert peer.recv(2000).decode().split("\n") == [
                f"tare.{line}|g|#site:north" for line in ("level:0", "level:-1.5", "count:7")]
