"""Firmware update in `tare serve`, against curl, OpenSSL, and the formats of the manual."""

import contextlib
import hashlib
import http.client
import json
import random
import stat
import struct
import subprocess
import time
import zlib

import jwt
import pytest
from cryptography.hazmat.primitives import serialization

from serving import curl, serve, tare_says
from support import BUILD, need

CONTENT = random.Random(1).randbytes(3_000_001)
LABEL = 4096


def tare(*words, status=0):
    return tare_says("firmware", *words, status=status, program=BUILD / "check" / "tare")


def image_of(key, major, content=CONTENT, product=b"oven"):
    signed = struct.pack("<8sIIQ24s32s", b"TareFirm", 1, len(content), major << 32, product,
                         hashlib.sha256(content).digest())
    signer = serialization.load_pem_private_key(key.read_bytes(), None)
    return signed + signer.sign(signed) + content


@pytest.fixture
def key(tmp_path):
    tare("key", tmp_path / "key")
    return tmp_path / "key"


@contextlib.contextmanager
def device(key):
    with serve("--http.port", 0, "--server.state", key.parent, "--update.key", f"{key}.pub",
               "--update.product", "oven", "--update.slot_size", 4 << 20, "--auth.jwt_secret",
               "s" * 32, program=BUILD / "check" / "tare", TARE_AUTH_PASSWORD="word") as server:
        route = server.url + "/api/firmware", "-u", "admin:word"
        server.put = lambda image, *more: curl(*route, "-T", "-", *more, content=image)
        server.state = lambda: json.loads(curl(*route).body)
        server.route = route
        yield server


def active_content(folder):
    """As a boot loader finds it."""
    disk = (folder / "firmware").read_bytes()[LABEL:]
    records = [struct.unpack("<8s7I", disk[at:at + 36]) + (disk[at + 36:at + 180],)
               for at in (0, 4096) if zlib.crc32(disk[at:at + 324]).to_bytes(4, "little")
               == disk[at + 324:at + 328]]
    magic, version, _, _, slot, _, _, slot_size, header = max(records, key=lambda row: row[3])
    assert (magic, version) == (b"TareSlot", 1)
    return disk[2 * 4096 + (slot - 1) * slot_size:][:int.from_bytes(header[12:16], "little")]


def test_keys_and_images_agree_with_openssl(key, tmp_path):
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert (tmp_path / "key.pub").read_bytes() == subprocess.check_output(
        [need("openssl"), "pkey", "-pubout", "-in", key])
    theirs, content, image = tmp_path / "theirs", tmp_path / "content", tmp_path / "image"
    subprocess.check_call([need("openssl"), "genpkey", "-algorithm", "ed25519", "-out", theirs])
    content.write_bytes(CONTENT)
    for signer in theirs, key:
        tare("sign", "--key", signer, "--version", "7", "--product", "oven", content, image)
        assert image.read_bytes() == image_of(signer, 7)
    tare("sign", "--key", key, "--version=v1.20.3", content, image)
    assert "version 1.20.3," in tare("verify", "--key", f"{key}.pub", image)
    image.write_bytes(image.read_bytes()[:-1])
    assert "not what was signed" in tare("verify", "--key", f"{key}.pub", image, status=1)
    assert "exists" in tare("key", key, status=1)
    assert "but a private key" in tare("verify", "--key", key, image, status=2)
    assert "three" in tare("sign", "--key", key, "--version", "1.65536", content, image, status=2)
    assert "already" in tare("sign", "--key", key, "--version", "2", image, content, status=2)
    assert "replace" in tare("sign", "--key", key, "--version", "2", content, key, status=2)


def test_only_a_good_newer_image_becomes_active(key, tmp_path):
    tare("key", tmp_path / "other")
    good, newer = image_of(key, 2), image_of(key, 3, CONTENT[::-1])
    with device(key) as server:
        assert server.state()["active"] is None
        assert json.loads(server.put(good, "--http2-prior-knowledge").body)["active"] == {
            "version": "2.0.0", "size": len(CONTENT), "sha256": hashlib.sha256(CONTENT).hexdigest()}
        for image, code, cause in [
                (good, 409, b"not newer"), (image_of(tmp_path / "other", 3), 403, b"key"),
                (image_of(key, 3, product=b"mill"), 409, b"product"), (CONTENT, 400, b"not a"),
                (image_of(key, 3, CONTENT * 2), 413, b"slot"), (newer[:-1], 400, b"cut short"),
                (newer + b"x", 400, b"longer"), (newer[:-1] + b"x", 400, b"not what was signed"),
                (b"", 400, b"cut short")]:
            reply = server.put(image)
            assert reply.code == code and cause in reply.body
            assert active_content(tmp_path) == CONTENT
        operator = jwt.encode({"sub": "admin", "role": "operator", "exp": 2 ** 32}, "s" * 32)
        assert curl(server.route[0], "--oauth2-bearer", operator, "-d", "x").code == 403
        assert curl(server.route[0], "-d", "x").code == 401
        assert json.loads(server.put(newer).body)["slot"] == "A"
    assert active_content(tmp_path) == CONTENT[::-1]


def test_an_upload_resumes_after_a_lost_connection_and_a_restart(key, tmp_path):
    image = image_of(key, 1)
    (tmp_path / "image").write_bytes(image)
    with device(key) as server, contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", server.port)) as silent:
        silent.request("PUT", "/api/firmware", image[:1_500_000],
                       {"Authorization": "Basic YWRtaW46d29yZA==", "Content-Length": len(image)})
        deadline = time.monotonic() + 30
        while server.state()["received"] < 1_500_000:
            assert time.monotonic() < deadline
        for start, code in (1_500_001, 416), (1_500_000, 202):
            place = f"Content-Range: bytes {start}-2499999/{len(image)}"
            assert server.put(image[start:2_500_000], "-H", place).code == code
        assert silent.getresponse().status == 409
        assert server.put(b"xx", "-H", "Content-Range: bytes 9-1/*").code == 400
    with device(key) as server:
        state = server.state()
        assert (state["active"], state["received"]) == (None, 144 + (2 << 20))
        assert curl(*server.route, "-C", state["received"], "-T", tmp_path / "image").code == 200
    assert active_content(tmp_path) == CONTENT


def test_an_upload_that_is_lost_after_its_last_byte_resumes(key, tmp_path):
    image = image_of(key, 1, b"content")
    (tmp_path / "image").write_bytes(image)
    with device(key) as server:
        with server.connect() as peer:
            peer.sendall(b"PUT /api/firmware HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n"
                         b"Authorization: Basic YWRtaW46d29yZA==\r\n\r\n%x\r\n%s"
                         % (len(image), image))
            deadline = time.monotonic() + 30
            while (received := server.state()["received"]) <= 144:
                assert time.monotonic() < deadline
        assert curl(*server.route, "-C", received, "-T", tmp_path / "image").code == 200
    assert active_content(tmp_path) == b"content"


def test_without_a_key_updates_are_refused():
    with serve("--http.port", 0) as server:
        reply = curl(server.url + "/api/firmware", "-u", f"admin:{server.password}", "-d", "x")
        assert reply.code == 403 and b"update.key" in reply.body


def test_the_example_goes_on_after_a_power_cut():
    assert subprocess.check_output([BUILD / "examples" / "update"], text=True).splitlines() == [
        "slot A is active; 0 bytes of the next image are there", "the power fails",
        "slot A is active; 131216 bytes of the next image are there",
        "slot B is active; 0 bytes of the next image are there"]
