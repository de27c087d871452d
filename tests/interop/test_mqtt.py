"""tare pub, tare sub and the example against Mosquitto."""

import os
import pty
import random
import subprocess

import pytest

from mosquitto import SCHEMES, Mosquitto
from pki import issue, save
from serving import clean_environment, free_port, tare_says
from support import BUILD

TARE = BUILD / "check" / "tare"
LARGE = random.Random(1).randbytes(3_000_000)
VERSIONS = ["3.1.1", "5"]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("broker")).running() as running:
        yield running


def command(*words, **environment):
    return {"args": [TARE, *map(str, words)], "env": clean_environment(**environment)}


def tare(*words, **options):
    return tare_says(*words, program=TARE, text=False, **options).decode()


def finish(process):
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    return output


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_qos_goes_both_ways(broker, scheme, version):
    secure = ["--ca", broker.ca, "--cert", broker.identity] * (scheme in ("mqtts", "mqtt+wss"))
    options = ["--version", version, *secure]
    with broker.watching("up/+", "-q", 2, "-C", 4, "-F", "%t %q %p") as theirs:
        for qos in range(3):
            tare("pub", f"{broker.url(scheme)}/up/grün?%25", f"-{qos}", "--qos", qos, *options)
        tare("pub", f"{broker.url(scheme)}/up/empty", "", *options)
        assert finish(theirs).decode().splitlines() == [
            *(f"up/grün?% {qos} -{qos}" for qos in range(3)), "up/empty 1 "]
    with broker.subscriber("down/#", **command("sub", f"{broker.url(scheme)}/down/#", "--qos", 2,
                                               "--count", 3, "--verbose", *options)) as ours:
        for qos in range(3):
            broker.publish(f"down/{qos}", b"text", "-q", qos, "-V", 5, "-D", "publish",
                           "user-property", "a", "b")
        assert finish(ours) == b"down/0 text\ndown/1 text\ndown/2 text\n"


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_large_retained_message_is_streamed_both_ways(broker, scheme):
    secure = ["--ca", broker.ca, "--cert", broker.identity] * (scheme in ("mqtts", "mqtt+wss"))
    topic = f"large/{SCHEMES.index(scheme)}"
    url = f"{broker.url(scheme)}/{topic}"
    # Over WebSocket, Mosquitto 2.0 delivers a message at about 40 KB a second.
    large = LARGE[:20_000] if "ws" in scheme else LARGE
    tare("pub", url, "--file", "-", "--retain", "--qos", 2, *secure, given=large)
    assert broker.read(topic, "-C", 1, "-N") == large
    assert subprocess.check_output(**command("sub", url, "--count", 1, *secure)) == large + b"\n"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_session_keeps_what_came_while_away_and_what_was_not_printed(broker, version):
    words = ["sub", f"{broker.url()}/kept/{version}", "--id", f"kept{version}", "--session", 600,
             "--version", version]
    with broker.subscriber(f"kept/{version}", **command(*words)) as ours:
        ours.terminate()
        assert finish(ours) == b""
    lines = b"".join(b"%d\n" % number for number in range(300))
    subprocess.run(**broker.client("mosquitto_pub", "-t", f"kept/{version}", "-q", 1, "-l"),
                   input=lines, check=True, timeout=60)
    assert tare(*words, "--count", 7) + tare(*words, "--count", 293) == lines.decode()


@pytest.mark.parametrize("version", VERSIONS)
def test_the_will_is_sent_only_when_the_client_is_lost(broker, version):
    with broker.watching("will", "-C", 1) as theirs:
        for way in ("terminate", "kill"):
            with broker.subscriber("nothing", **command(
                    "sub", f"{broker.url()}/nothing", "--will-topic", "will", "--will", way,
                    "--version", version)) as ours:
                getattr(ours, way)()
                ours.wait(60)
        assert finish(theirs) == b"kill\n"


def test_sub_outlasts_a_restart_of_the_broker(tmp_path):
    broker = Mosquitto(tmp_path)
    with broker.running():
        broker.publish("again", b"before", "-r", "-q", 1)
        ours = subprocess.Popen(**command("sub", f"{broker.url()}/again", "--count", 2),
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        first = ours.stdout.readline()
    with broker.running(), ours:
        output, errors = ours.communicate(timeout=60)
    assert (first, output, ours.returncode) == (b"before\n", b"before\n", 0)
    assert errors.count(b"\n") == 1 and b"dialling again" in errors


def test_passwords_and_the_brokers_limits(tmp_path):
    (tmp_path / "rules").write_text("user pump\ntopic readwrite pump/#\n")
    broker = Mosquitto(tmp_path, f"password_file {tmp_path}/users\nacl_file {tmp_path}/rules\n"
                                 "max_packet_size 200\nretain_available false")
    subprocess.run(**broker.program("mosquitto_passwd", "-c", "-b", tmp_path / "users", "pump",
                                    "s3cret/@"), check=True)
    url = broker.url().replace("//", "//pump:s3cret%2F%40@")
    with broker.running():
        for version in VERSIONS:
            tare("pub", f"{url}/pump/a", "x", "--version", version)
            tare("pub", f"{broker.url()}/pump/a", "x", "--user", "pump", "--version", version,
                 TARE_MQTT_PASSWORD="s3cret/@")
            refusal = tare("sub", url.replace("%40", "") + "/a", "--version", version, status=1)
            assert "cannot connect: not authorized" in refusal and "s3cret" not in refusal
        for words, cause in [([f"{url}/other", "x"], "not authorized"),
                             ([f"{url}/pump/a", "x" * 200], "packet too large"),
                             ([f"{url}/pump/a", "x", "--retain"], "retained messages not")]:
            assert f"was refused: {cause}" in tare("pub", *words, "--version", 5, status=1)


def test_certificates_are_checked_both_ways(broker, tmp_path):
    url = f"{broker.url('mqtts')}/a"
    stranger = save(tmp_path / "other.pem", issue("another authority"))
    own = ["--cert", broker.identity]
    assert "issuer" in tare("pub", url, "x", "--ca", stranger, *own, status=1)
    assert "name" in tare("pub", url.replace("localhost", "127.0.0.1"), "x", "--ca", broker.ca,
                          *own, status=1)
    assert "cannot connect" in tare("pub", url, "x", "--ca", broker.ca, status=1)


def test_a_terminal_gets_no_control_characters(broker):
    broker.publish("screen", "\x1b[2Ja\u009bb°".encode(), "-r", "-q", 1)
    reader, terminal = pty.openpty()
    subprocess.run(**command("sub", f"{broker.url()}/screen", "--count", 1), stdout=terminal,
                   check=True, timeout=60)
    assert os.read(reader, 99).decode() == "\\x1b[2Ja\\xc2\\x9bb°\r\n"
    os.close(reader)
    os.close(terminal)


def test_wrong_usage_and_no_broker_are_one_clear_line():
    url = f"mqtt://localhost:{free_port()}"
    assert "cannot connect: connection refused" in tare("pub", f"{url}/a", "x", status=1)
    assert "cannot connect: connection refused" in tare("sub", f"{url}/a", status=1)
    for words, named in [(["pub", f"{url}/a/#", "x"], "topic"), (["pub", url, "x"], "topic"),
                         (["sub", f"{url}/a#"], "whole level"), (["sub", f"{url}/5%"], "%25"),
                         (["pub", f"{url}/a"], "message"), (["sub", "http://localhost"], "mqtts"),
                         (["sub", f"{url}/a", "--qos", 3], "--qos"),
                         (["sub", f"{url}/a", "--session", 1], "--id"),
                         (["sub", f"{url}/a", "--version", 3], "3.1.1"),
                         (["sub", f"{url}/a", "--will", "x"], "--will-topic"),
                         (["sub", f"{url}/a", "--retain"], "--retain"),
                         (["sub", "mqtt://localhost:99999/a"], "port"),
                         (["sub", "ws://localhost/", "--qos", 1], "not for ws")]:
        assert named in tare(*words, status=2)


def test_the_example_delivers_what_it_stored_before_it_was_killed(broker, tmp_path):
    def sensor(url):
        return subprocess.Popen([BUILD / "examples" / "mqtt_sensor", url, tmp_path / "outbox"],
                                stdout=subprocess.PIPE)

    def wait_for(process, start):
        assert any(line.startswith(start) for line in process.stdout)

    with sensor(f"mqtt://localhost:{free_port()}") as offline:
        wait_for(offline, b"reading 1")
        offline.kill()
    broker.publish("sensor/command", b"hello", "-r", "-q", 1)
    with broker.watching("sensor/count") as theirs, sensor(broker.url()) as online:
        try:
            # The first run's second reading may not have been durable.
            counts = [int(theirs.stdout.readline()) for _ in range(3)]
            assert counts in ([0, 1, 0], [0, 0, 1])
            wait_for(online, b"command: hello")
        finally:
            online.kill()
