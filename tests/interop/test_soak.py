"""All services at once under real clients, for 20 minutes in `make soak` and a moment otherwise."""

import json
import re
import sys
import threading
import time
import types
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import openssh
from mosquitto import Mosquitto
from serving import curl, free_port, listening, serve
from soak_clients import LOGIN, PASSWORD, VISITS
from support import ROOT, SOAK, eventually, wait_until
from test_coap import KEY

SECONDS = 1200 if SOAK else 0
LISTENERS = "https ssh opcua coap coaps snmp dns ntp modbus dnp3 iec104 bacnet enip mms".split()
POINTS = """name,type,access,value,source,modbus,dnp3,iec104,mms
fixed,u16,r,4711,,holding:0,analog:0,1,GGIO1.IntIn1
speed,u16,rw,,modbus://127.0.0.1:{}/1/holding/1?timeout_ms=30000 200ms,holding:1,analog:1,2,
count,u32,rw,0,,,counter:0,3,
"""
# These hold what was done, for minutes or for good, and not what is in progress.
RECORDS = {"points.changes", "coap.exchanges"}
COUNTED = {"network.sockets", "network.buffers", "http.exchanges", "tls.handshakes", "ssh.channels"}


def pools(server):
    text = curl(*LOGIN, server.url + "/metrics?points=off").body.decode()
    found = re.findall(r'^tare_pool_used{service="(\w+)",pool="(\w+)"} (\d+)', text, re.M)
    used = {f"{service}.{pool}": int(count) for service, pool, count in found}
    assert used.keys() >= RECORDS | COUNTED
    return {name: count for name, count in used.items() if name not in RECORDS}


def flags(site, broker):
    http = free_port()
    return [word for name in LISTENERS for word in (f"--{name}.port", 0)] + [
        "--http.port", http, "--http.diagnostics", "on", "--auth.password", PASSWORD,
        "--server.state", site.folder / "state", "--points.file", site.folder / "points.csv",
        "--relay.port", site.relay, "--relay.to", f"127.0.0.1:{http}", "--dns.captive", "192.0.2.1",
        "--opcua.security", "none", "--coaps.keys", site.folder / "keys", "--snmp.user", "operator",
        "--snmp.password", PASSWORD, "--ssh.authorized_keys", f"{site.key}.pub", "--mqtt.url",
        broker.url(), "--mqtt.retry_ms", 200]


def keep_visiting(visit, site, stop):
    """It rests for twenty times as long as it worked, since the clients cost far more than we."""
    rounds = 0
    while True:
        began = time.monotonic()
        visit(site)
        rounds += 1
        if stop.wait(min(10, 20 * (time.monotonic() - began))):
            return rounds


def test_nothing_is_lost_every_pool_fills_again_and_memory_is_flat(tmp_path):
    site = types.SimpleNamespace(folder=tmp_path, count=0, relay=free_port(),
                                 key=openssh.make_key(tmp_path / "key", "ed25519"))
    device, broker, stop, memory = free_port(), Mosquitto(tmp_path), threading.Event(), []
    session = "-c", "-i", "keeper", "-q", 1
    (tmp_path / "points.csv").write_text(POINTS.format(device))
    (tmp_path / "keys").write_text(f"sensor:{KEY}\n")
    with broker.running():
        broker.read("tare/count", *session, "-E")
    with listening([sys.executable, ROOT / "tests/interop/modbus_device.py", device], device), \
            serve(*flags(site, broker)) as site.server:
        with broker.running():
            wait_until(lambda: broker.log.read_text().count("New client") > 1)
            time.sleep(0.5)
            at_rest = pools(site.server)
        with ThreadPoolExecutor(len(VISITS)) as workers:
            visits = [workers.submit(keep_visiting, each, site, stop) for each in VISITS]
            try:
                # The broker is away for a quarter of each minute.
                for _ in range(SECONDS // 60):
                    with broker.running():
                        wait(visits, 45, FIRST_EXCEPTION)
                    assert not [each.result() for each in wait(visits, 15, FIRST_EXCEPTION).done]
                    memory.append((site.server.status("VmSize"), site.server.status("RssAnon")))
            finally:
                stop.set()
            rounds = [each.result() for each in visits]
        with broker.running():
            seen = set()
            with broker.watching("tare/count", *session) as upstream:
                while len(seen) <= site.count:
                    seen.add(json.loads(upstream.stdout.readline())["value"])
            assert seen == set(range(site.count + 1))
            eventually(lambda: pools(site.server), at_rest, 150)
        assert (tmp_path / "state/files/a").read_bytes() == site.file
    print(f"{sum(rounds)} visits, {site.count} counted changes, {len(at_rest)} pools; "
          f"mapped and resident KiB by the minute: {memory}")
    if SOAK:
        # Pages of the fixed budget become resident when first used, so only the mapping is exact.
        assert memory[-1][0] == memory[0][0]
        assert memory[-1][1] <= 1.1 * memory[len(memory) // 2][1]
