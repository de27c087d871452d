"""The gateway's uplink against Mosquitto."""

import base64
import contextlib
import http.client
import json
import socket
import subprocess
import time

import pytest

from mosquitto import Mosquitto
from serving import clean_environment, curl, free_port, listening, serve
from support import BUILD, SOAK, wait_until

TARE = BUILD / "check" / "tare"


def gateway(folder, url, *flags, program=TARE):
    return serve("--http.port", 0, "--http.connections", 4, "--server.state", folder / "state",
                 "--points.file", folder / "points.csv", "--mqtt.url", url, "--mqtt.topic", "plant",
                 "--mqtt.retry_ms", 50, *flags, program=program)


def write_points(folder, values, kind="u32"):
    rows = "".join(f"{name},{kind},{value}\n" for name, value in values.items())
    (folder / "points.csv").write_text(f"name,type,value\n{rows}")


def next_change(subscriber):
    topic, text = subscriber.stdout.readline().decode().split("|", 1)
    return topic, json.loads(text)


def pool(server, figure, name):
    text = curl("-u", f"admin:{server.password}", server.url + "/metrics?points=off").body.decode()
    return int(text.split(f'tare_pool_{figure}{{service="mqtt",pool="{name}"}} ')[1].split()[0])


def watching(broker, *words):
    return broker.watching("plant/#", "-q", 1, "-F", "%t|%p", *words)


@pytest.mark.parametrize("scheme, version", [("mqtts", "3.1.1"), ("mqtt+wss", "5")])
def test_points_go_up_securely_and_names_stay_text(tmp_path, scheme, version):
    broker = Mosquitto(tmp_path)
    write_points(tmp_path, {"a/b ü": '"say ""hi"""', "pump #1 +5%": "<b>", "unset": ""}, "text")
    with broker.running(), watching(broker) as theirs, \
            broker.watching("state", "-C", 2) as state:
        with gateway(tmp_path, broker.url(scheme), "--mqtt.ca", broker.ca, "--mqtt.cert",
                     broker.identity, "--mqtt.version", version, "--mqtt.retain", "on",
                     "--mqtt.status_topic", "state"):
            changes = [next_change(theirs) for _ in range(2)]
        assert [(topic, point["name"], point["value"], point["quality"])
                for topic, point in changes] == [
            ("plant/a/b ü", "a/b ü", 'say "hi"', "good"),
            ("plant/pump %231 %2B5%25", "pump #1 +5%", "<b>", "good")]
        assert state.communicate(timeout=60)[0] == b"online\noffline\n"
        assert json.loads(broker.read("plant/a/#", "-C", 1)) == changes[0][1]


def test_every_durable_change_outlasts_the_broker_and_a_kill(tmp_path, program):
    broker = Mosquitto(tmp_path)
    (tmp_path / "points.csv").write_text("name,type,access\nlevel,u32,rw\n")
    login = {"Authorization": "Basic " + base64.b64encode(b"admin:a long password").decode()}
    port = free_port()
    command = [program, "serve", "--http.port", port, "--server.state", tmp_path / "state",
               "--points.file", tmp_path / "points.csv", "--auth.password", "a long password",
               "--mqtt.url", broker.url("mqtts"), "--mqtt.ca", broker.ca, "--mqtt.cert",
               broker.identity, "--mqtt.topic", "plant", "--mqtt.retry_ms", 50]
    session = ["-c", "-i", "historian"]

    def until_killed():
        """This does not wait for "ready", so the first changes race the outbox's mount."""
        return listening(command, port, stdout=subprocess.DEVNULL, env=clean_environment())

    def change(values):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as link:
            for value in values:
                link.request("PUT", "/api/points/level", json.dumps({"value": value}), login)
                reply = link.getresponse()
                assert reply.status // 100 == 2, reply.read()
                reply.read()
        stored = b'"value":%d,' % values[-1]
        wait_until(lambda: stored in (tmp_path / "state" / "mqtt-outbox").read_bytes(), "storing")

    def values_until(subscriber, last):
        return [*iter(lambda: next_change(subscriber)[1]["value"], last), last]

    with until_killed():
        with broker.running(), watching(broker, *session) as theirs:
            change(range(0, 20))
            assert values_until(theirs, 19) == list(range(20))
        change(range(20, 100))
    with until_killed():
        change(range(100, 150))
    with until_killed():
        change(range(150, 200))
        with broker.running(), subprocess.Popen(
                **broker.subscription("plant/#", "-q", 1, "-F", "%t|%p", *session),
                stdout=subprocess.PIPE) as theirs:
            values = values_until(theirs, 199)
            theirs.kill()
    # Some that were delivered before the outage may come again, ahead of all the rest.
    assert values[-180:] == list(range(20, 200)) and all(value < 20 for value in values[:-180])


def test_a_fleet_returns_to_a_restarted_broker_spread_out(tmp_path, program):
    """The soak has a hundred gateways, and the default pause."""
    count, pause = (100, 4000) if SOAK else (5, 200)
    broker = Mosquitto(tmp_path)
    write_points(tmp_path, {"level": 1})

    with contextlib.ExitStack() as fleet:
        with broker.running(), broker.watching("state/+", "-C", count) as watcher:
            for number in range(count):
                fleet.enter_context(gateway(
                    tmp_path, broker.url(), "--server.state", tmp_path / str(number),
                    "--mqtt.status_topic", f"state/{number}", "--mqtt.retry_ms", pause,
                    program=program))
            assert watcher.communicate(timeout=60)[0] == b"online\n" * count
        ids = [(tmp_path / str(number) / "mqtt-client-id").read_text().split()[2]
               for number in range(count)]
        assert len(set(ids)) == count
        times, seen = {}, broker.log.stat().st_size

        def all_are_back():
            text = broker.log.read_bytes()[seen:].decode()
            times.update({name: time.monotonic() for name in ids
                          if name not in times and f" as {name} " in text})
            return len(times) == count

        with broker.running():
            wait_until(all_are_back, "the fleet's return")
    crowd = max(sum(0 <= other - first < 0.1 for other in times.values())
                for first in times.values())
    print(f"{count} gateways, at most {crowd} in 100 ms")
    assert not SOAK or crowd <= 25


def test_ten_thousand_points_arrive_once_each_and_in_order(tmp_path, program):
    broker = Mosquitto(tmp_path)
    write_points(tmp_path, {f"p{number}": number for number in range(10_000)})
    with broker.running(), watching(broker) as theirs:
        with gateway(tmp_path, broker.url(), program=program):
            assert [next_change(theirs)[1]["value"] for _ in range(10_000)] == list(range(10_000))
        write_points(tmp_path, {"last": 1})
        with gateway(tmp_path, broker.url(), program=program):
            assert next_change(theirs)[0] == "plant/last"


@pytest.mark.parametrize("rule", ["drop_oldest", "keep_oldest"])
def test_a_full_outbox_keeps_its_rule(tmp_path, rule, program, capfd):
    broker = Mosquitto(tmp_path)
    flags = ["--mqtt.outbox_mb", 1, "--mqtt.when_full", rule]
    write_points(tmp_path, {f"p{number:090}": number for number in range(4000)})
    with gateway(tmp_path, broker.url(), *flags, program=program) as server:
        wait_until(lambda: pool(server, "refusals_total", "outbox_segments"), "the overflow")
    assert ("are lost" if rule == "keep_oldest" else "dropped its oldest") in capfd.readouterr().err
    write_points(tmp_path, {"last": 1})
    values = []
    with broker.running(), watching(broker) as theirs, \
            gateway(tmp_path, broker.url(), *flags, program=program):
        while (change := next_change(theirs))[0] != "plant/last":
            values.append(change[1]["value"])
    assert 2000 < len(values) < 4000
    first = 0 if rule == "keep_oldest" else 4000 - len(values)
    assert values == list(range(first, first + len(values)))


@pytest.mark.parametrize("version, setting", [("5", "acl_file {}/rules"),
                                              ("3.1.1", "max_packet_size 150")])
def test_what_a_broker_will_not_take_is_named_and_kept(tmp_path, version, setting, program, capfd):
    """Mosquitto denies the second point in version 5, and hangs up on it in 3.1.1."""
    names = ["first", "second" * 10, "third"]
    (tmp_path / "rules").write_text("topic plant/first\ntopic plant/third\n")
    write_points(tmp_path, dict.fromkeys(names, 1))
    broker = Mosquitto(tmp_path, setting.format(tmp_path))
    with broker.running(), gateway(tmp_path, broker.url(), "--mqtt.version", version,
                                   program=program) as server:
        wait_until(lambda: pool(server, "used", "held_message"), "the hold")
    assert capfd.readouterr().err.count(f"plant/{names[1]} is kept, and holds up the rest") == 1
    write_points(tmp_path, {"last": 1})
    broker = Mosquitto(tmp_path)
    with broker.running(), watching(broker) as theirs, \
            gateway(tmp_path, broker.url(), program=program):
        assert [next_change(theirs)[1]["name"] for _ in range(3)] == [*names[1:], "last"]


def test_a_complaint_is_one_write():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        subprocess.run([TARE, "pub", "mqtt://localhost/a", "b", "--qos", "\t"], stderr=theirs,
                       timeout=60)
        line = ours.recv(4096)
    assert line.startswith(b"tare: --qos") and line.endswith(b'"\\x09"\n')


def test_bad_settings_are_one_clear_line(tmp_path):
    def refusal(command, *flags):
        done = subprocess.run([TARE, command, "--http.port", "0", "--server.state", tmp_path,
                               *flags], capture_output=True, text=True, env=clean_environment(),
                              timeout=60)
        assert done.returncode == (2 if command == "check" else 1) and done.stderr.count("\n") == 1
        return done.stderr

    url = f"mqtt://localhost:{free_port()}"
    for name, value in [("url", "localhost"), ("url", f"{url}/topic"), ("url", "mqtt://u:%zz@h"),
                        ("topic", "a/#"), ("topic", ""), ("version", "3"), ("when_full", "wait"),
                        ("status_topic", "+"), ("key", "key.pem"), ("ca", "ca.pem")]:
        assert f"mqtt.{name}" in refusal("check", "--mqtt.url", url, f"--mqtt.{name}", value)
    (tmp_path / "mqtt-outbox").write_bytes(b"somebody's notes" * 9999)
    assert "mqtt-outbox" in refusal("serve", "--mqtt.url", url)
    assert (tmp_path / "mqtt-outbox").read_bytes() == b"somebody's notes" * 9999
