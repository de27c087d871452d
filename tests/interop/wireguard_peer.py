"""wireguard-go, in a network namespace of its own or in a board's."""

import base64
import contextlib
import hashlib
import os
import struct
import subprocess

from support import eventually, need


def wg(*words, key=None):
    return subprocess.run([need("wg"), *words], input=key, text=True, check=True,
                          capture_output=True).stdout.strip()


class Keys:
    def __init__(self):
        self.private = wg("genkey")
        self.public = wg("pubkey", key=self.private)


def forged_initiation(public_key):
    """Random, but with the first MAC that anyone can make who knows the public key."""
    key = hashlib.blake2s(b"mac1----" + base64.b64decode(public_key)).digest()
    body = struct.pack("<I", 1) + os.urandom(112)
    return body + hashlib.blake2s(body, key=key, digest_size=16).digest() + bytes(16)


class Peer:
    def __init__(self, process):
        self.pid = str(process.pid)
        self.inside = ["nsenter", "-U", "-n", "-m", "--preserve-credentials", "-t", self.pid]
        if os.readlink(f"/proc/{self.pid}/ns/user") == os.readlink("/proc/self/ns/user"):
            self.inside.remove("-U")

    def run(self, *words, text=None, check=True):
        return subprocess.run([*self.inside, *map(str, words)], input=text, text=True, check=check,
                              capture_output=True, timeout=200)

    def ip(self, *commands):
        self.run("ip", "-batch", "-", text="\n".join(commands) + "\n")

    def show(self, what):
        """The field for its only peer."""
        return self.run("wg", "show", "wg9", what).stdout.split()[1]

    def pings(self, address, *options):
        return not self.run(need("ping"), "-c1", "-W2", *options, address, check=False).returncode


@contextlib.contextmanager
def wireguard_go(configuration, wrapper):
    """It is 10.7.0.1 and fd07::1. Its control socket is in a /run of its own."""
    script = 'mount -t tmpfs none /run && echo && exec "$0" -f wg9 >/dev/null 2>&1'
    with subprocess.Popen([*wrapper, "unshare", "-m", "sh", "-c", script, need("wireguard-go")],
                          stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            peer = Peer(process)
            eventually(lambda: peer.run("wg", "show", "wg9", check=False).returncode, 0)
            peer.run("sh", "-c", "cat >/run/wg9.conf && wg setconf wg9 /run/wg9.conf",
                     text=configuration)
            peer.ip("address add 10.7.0.1/24 dev wg9", "address add fd07::1/64 dev wg9 nodad",
                    "link set wg9 up")
            yield peer
        finally:
            process.kill()
