"""tare pub, tare sub and the examples against redis-server, nats-server and RabbitMQ."""

import base64
import binascii
import contextlib
import random
import subprocess
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from bus_peers import IN_URL, PASSWORD, Nats, Rabbit, Redis, certificates, free_ports
from serving import clean_environment, tare_says
from support import BUILD, SOAK, wait_until

TARE = BUILD / "check" / "tare"
EXAMPLES = BUILD / "examples"
LARGE = b"\0\r\n" + random.Random(1).randbytes(1_000_000)
PAYLOADS = [b"", b"a\r\nPING\r\n\0b", LARGE]


def tare(*words, status=0, program=TARE, **options):
    said = tare_says(*words, status=status, program=program, text=False, **options)
    assert not status or b"sesame" not in said
    return said.decode() if status else said


@contextlib.contextmanager
def running(*words, ready, errors=None, **environment):
    with subprocess.Popen(list(map(str, words)), env=clean_environment(**environment),
                          stdout=subprocess.PIPE, stderr=errors) as process:
        try:
            wait_until(ready, "the subscription")
            yield process
        finally:
            process.kill()


def finish(process):
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    return output


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    server = Redis(tmp_path_factory.mktemp("redis"))
    with server.running():
        yield server


@pytest.mark.parametrize("resp, secure", [(2, False), (3, False), (3, True)])
def test_redis_carries_any_bytes_both_ways(redis, resp, secure):
    start = (f"rediss://:{IN_URL}@localhost:{redis.secure_port}" if secure
             else f"redis://default:{IN_URL}@localhost:{redis.port}")
    trust, name = ["--ca", redis.ca] * secure, f"{resp}{secure}"
    with subprocess.Popen(**redis.client("subscribe", "up\r\nx"), stdout=subprocess.PIPE) as theirs:
        try:
            assert theirs.stdout.read(18) == b"subscribe\nup\r\nx\n1\n"
            for payload in PAYLOADS:
                tare("pub", f"{start}/up%0d%0ax?resp={resp}", "--file", "-", *trust, given=payload)
                expected = b"message\nup\r\nx\n" + payload + b"\n"
                assert theirs.stdout.read(len(expected)) == expected
        finally:
            theirs.kill()
    with running(TARE, "sub", f"{start}/{name}.*?pattern=on&resp={resp}", "--count", 3, "--verbose",
                 *trust, ready=lambda: b"psub=1" in redis.ask("client", "list")) as ours:
        assert f"resp={resp}".encode() in redis.ask("client", "list", "type", "pubsub")
        for payload in PAYLOADS:
            assert redis.ask("-x", "publish", f"{name}.a", given=payload) == b"1"
        assert finish(ours) == b"".join(b"%s.a %s\n" % (name.encode(), each) for each in PAYLOADS)


def test_redis_pipelines_and_streams_replies(redis):
    redis.ask("-x", "set", "large", given=LARGE)
    output = tare(f"localhost:{redis.port}", *["INCR n"] * 100, "HSET h k v", "HGETALL h",
                  "GET large", "GET none", "INCR h", "MULTI", "LRANGE none 0 1", "PING", "EXEC",
                  program=EXAMPLES / "redis_commands", TARE_REDIS_PASSWORD=PASSWORD)
    assert output == (b"".join(b":%d\n" % n for n in range(1, 101)) + b":1\n%2\n  $k\n  $v\n$"
                      + LARGE + b"\n_0\n-WRONGTYPE Operation against a key holding the wrong kind "
                      b"of value\n+OK\n+QUEUED\n+QUEUED\n*2\n  *0\n  +PONG\n")
    assert redis.ask("get", "n") == b"100"


def test_redis_refusals_name_their_cause(redis):
    place = f"localhost:{redis.port}"
    assert "WRONGPASS" in tare("pub", f"redis://:sesame@{place}/a", "x", status=1)
    assert "NOAUTH" in tare("sub", f"redis://{place}/a", status=1)
    tare("pub", f"redis://narrow@{place}/open", "x", TARE_REDIS_PASSWORD=PASSWORD)
    assert "NOPERM" in tare("pub", f"redis://narrow:{IN_URL}@{place}/shut", "x", status=1)
    assert "NOPERM" in tare("sub", f"redis://narrow:{IN_URL}@{place}/shut", status=1)
    assert "issuer" in tare("pub", f"rediss://localhost:{redis.secure_port}/a", "x", status=1)


def test_redis_subscription_outlasts_its_connection(redis):
    def subscribed():
        return redis.ask("pubsub", "numsub", "again") == b"again\n1"
    with running(TARE, "sub", f"redis://localhost:{redis.port}/again", "--count", 1,
                 ready=subscribed, TARE_REDIS_PASSWORD=PASSWORD) as ours:
        assert redis.ask("client", "kill", "type", "pubsub") == b"1"
        wait_until(subscribed, "the second subscription")
        redis.ask("publish", "again", "back")
        assert finish(ours) == b"back\n"


def nkey(prefix, key):
    raw = prefix + key
    checksum = binascii.crc_hqx(raw, 0).to_bytes(2, "little")
    return base64.b32encode(raw + checksum).decode().strip("=")


SEED = random.Random(2).randbytes(32)
PUBLIC = Ed25519PrivateKey.from_private_bytes(SEED).public_key().public_bytes(
    serialization.Encoding.Raw, serialization.PublicFormat.Raw)


@pytest.fixture(scope="module")
def nats(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nats")
    ca, own = certificates(folder)
    server = Nats(folder, "one", f'''allow_non_tls: true
        tls {{ cert_file: "{own}", key_file: "{own}", timeout: 60 }}
        authorization {{ timeout: 60, users: [{{user: plant, password: "{PASSWORD}"}},
            {{nkey: {nkey(bytes([160]), PUBLIC)}}},
            {{user: narrow, password: "{PASSWORD}",
              permissions: {{publish: a, subscribe: a}}}}] }}''')
    server.ca = ca
    with server.running():
        yield server


@pytest.mark.parametrize("scheme", ["nats", "nats+tls"])
def test_nats_carries_any_bytes_both_ways(nats, scheme):
    start = f"{scheme}://plant:{IN_URL}@localhost:{nats.port}"
    trust = ["--ca", nats.ca] * (scheme != "nats")
    with nats.witness("up") as theirs:
        for payload in PAYLOADS:
            tare("pub", f"{start}/up", "--file", "-", *trust, given=payload)
            assert theirs.next()[1] == payload
        tare("pub", f"{start}/up", "x", "--header", "Unit: m:s", *trust)
        assert theirs.next() == (b"HMSG up 1 23 24".split(), b"NATS/1.0\r\nUnit: m:s\r\n\r\nx")
        with running(TARE, "sub", f"{start}/down.%3E", "--count", 3, *trust,
                     ready=lambda: nats.listeners("down.>")) as ours:
            links = nats.report("connz")["connections"]
            assert any("tls_version" in each for each in links) == bool(trust)
            for payload in PAYLOADS:
                theirs.publish(b"down.a.b", payload)
            assert finish(ours) == b"".join(each + b"\n" for each in PAYLOADS)


def test_nats_logins_and_refusals(nats, tmp_path):
    place = f"localhost:{nats.port}"
    with nats.witness("keyed") as theirs:
        tare("pub", f"nats://{place}/keyed", "signed", TARE_NATS_SEED=nkey(b"\x95\0", SEED))
        assert theirs.next()[1] == b"signed"
    assert "Authorization" in tare("pub", f"nats://{place}/a", "x", status=1,
                                   TARE_NATS_SEED=nkey(b"\x95\0", bytes(32)))
    assert "seed" in tare("pub", f"nats://{place}/a", "x", status=2, TARE_NATS_SEED="SU" + "A" * 56)
    assert "Authorization" in tare("pub", f"nats://plant:sesame@{place}/a", "x", status=1)
    start = f"nats://narrow:{IN_URL}@{place}"
    assert "Violation for Publish" in tare("pub", f"{start}/b", "x", status=1)
    assert "Violation for Subscription" in tare("sub", f"{start}/b", status=1)
    assert "larger" in tare("pub", f"{start}/a", "--file", "-", given=bytes(5 << 20), status=1)
    assert "subject" in tare("pub", f"{start}/a%0d%0aPUB", "x", status=2)
    assert "nobody has" in tare("pub", f"nats://plant:{IN_URL}@{place}/b?request=on", "x", status=1)
    plain = Nats(tmp_path, "plain", "authorization { token: sesame }")
    with plain.running():
        tare("pub", f"nats://sesame@localhost:{plain.port}/a", "x")
        assert "offer TLS" in tare("pub", f"nats+tls://sesame@localhost:{plain.port}/a", "x",
                                   status=1)
        assert plain.report("varz")["in_msgs"] == 1


def test_nats_cluster_loses_a_node(tmp_path):
    ports = free_ports(3)
    routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports)
    nodes = [Nats(tmp_path, f"n{port}", f"cluster {{ name: c, listen: 127.0.0.1:{port}, "
                  f"routes: [{routes}] }}") for port in ports]
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(node.running()) for node in nodes]
        wait_until(lambda: all(len(node.report("varz").get("connect_urls", [])) == 3
                               for node in nodes), "the cluster")
        first = f"127.0.0.1:{nodes[0].port}"
        for count in (1, 2):
            stack.enter_context(running(EXAMPLES / "nats_service", first,
                                        ready=lambda n=count: nodes[0].listeners("echo") == n))
        ours = stack.enter_context(running(TARE, "sub", f"nats://{first}/news", "--count", 1,
                                           ready=lambda: nodes[0].listeners("news")))
        with nodes[0].witness("answer") as theirs:
            for number in range(20):
                theirs.link.sendall(b"HPUB echo answer 22 24\r\n"
                                    b"NATS/1.0\r\ntrace: t\r\n\r\n%02d\r\n" % number)
                assert theirs.next()[1] == b"NATS/1.0\r\nTrace: t\r\n\r\n%02d" % number
        processes[0].kill()
        wait_until(lambda: [sum(node.listeners(subject) for node in nodes[1:])
                            for subject in ("echo", "news")] == [2, 1], "the failover")
        for subject, word in (("news", "after"), ("echo", "hello")):
            node = next(node for node in nodes[1:] if node.listeners(subject))
            url = f"nats://{first}/{subject}?servers=127.0.0.1:{node.port}"
            output = tare("pub", url + "&request=on" * (subject == "echo"), word)
        assert (finish(ours), output) == (b"after\n", b"hello\n")


@pytest.fixture(scope="module")
def rabbit(tmp_path_factory):
    with Rabbit(tmp_path_factory.mktemp("rabbit")).running() as server:
        yield server


@pytest.mark.parametrize("secure", [False, True])
def test_stomp_carries_any_bytes_both_ways(rabbit, secure):
    start = (f"stomp+tls://plant:{IN_URL}@localhost:{rabbit.secure_port}" if secure
             else f"stomp://plant:{IN_URL}@localhost:{rabbit.port}")
    trust, note = ["--ca", rabbit.ca] * secure, "a:b\\c\r\nreceipt:9"
    for payload in PAYLOADS:
        tare("pub", f"{start}/queue/up", "--file", "-", "--header", f"note: {note}", *trust,
             given=payload)
    assert [(body, headers["note"]) for body, headers in rabbit.take("up")] == [
        (payload, note) for payload in PAYLOADS]
    for payload in [*PAYLOADS, b"left"]:
        rabbit.put("down:1", payload)
    assert tare("sub", f"{start}/queue/down:1", "--count", 3, "--verbose", *trust) == b"".join(
        b"/queue/down:1 " + each + b"\n" for each in PAYLOADS)
    left = []
    wait_until(lambda: left.extend(rabbit.take("down:1")) or left, "the return of the last message")
    assert [body for body, _ in left] == [b"left"]


def test_stomp_transactions(rabbit):
    rabbit.put("out", b"first")
    for number in range(30):
        rabbit.put("in", b"%d\0" % number, {"note": "a:\n\\"})
    moved = []
    with running(EXAMPLES / "stomp_mover", f"localhost:{rabbit.port}", "plant",
                 TARE_STOMP_PASSWORD=PASSWORD,
                 ready=lambda: moved.extend(rabbit.take("out")) or len(moved) > 30):
        assert [(body, headers["note"]) for body, headers in moved[1:]] == [
            (b"%d\0" % number, "a:\n\\") for number in range(30)]


def test_stomp_refusals(rabbit):
    start = f"stomp://plant:{IN_URL}@localhost:{rabbit.port}"
    assert "refused" in tare("pub", f"stomp://plant:sesame@localhost:{rabbit.port}/queue/a", "x",
                             status=1)
    assert "no exchange" in tare("pub", f"{start}/exchange/none/a", "x", status=1)
    assert "destination" in tare("sub", f"{start}/nowhere", status=1)
    assert "line break" in tare("pub", f"{start}/queue/a?vhost=a%0alogin:b", "x", status=2)


def test_stomp_subscriber_waits_on_one_connection(rabbit):
    """Only the soak waits out several heartbeats, since a loaded machine may miss short ones."""
    url = f"stomp://plant:{IN_URL}@localhost:{rabbit.port}/queue/slow"
    rabbit.put("slow", b"first")
    with running(TARE, "sub", url, "--count", 2, "--timeout", 3 if SOAK else 30,
                 ready=lambda: True, errors=subprocess.STDOUT) as ours:
        assert ours.stdout.readline() == b"first\n"
        time.sleep(12 * SOAK)
        rabbit.put("slow", b"second")
        assert finish(ours) == b"second\n"
