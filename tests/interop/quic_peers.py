"""ngtcp2's client, and a relay that makes loopback a bad link."""

import contextlib
import random
import select
import socket
import subprocess
import threading

from support import need


def gtlsclient(port, path, *options, host="127.0.0.1", inside=()):
    """Its log. It succeeds whatever the replies are, so the caller checks those."""
    return subprocess.run(
        [*inside, need("gtlsclient"), "--exit-on-all-streams-close", "--no-quic-dump",
         "--no-http-dump", *map(str, options), host, str(port), f"https://localhost{path}"],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900).stdout


@contextlib.contextmanager
def relay(pump, count):
    """Yields the port of the first of `count` sockets, which `pump` serves until `done` is set."""
    done = threading.Event()
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        thread = threading.Thread(target=pump, args=(done, *sockets))
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield sockets[0].getsockname()[1]


def narrow_link(port, limit_at, passed):
    """A relay that adds the sizes of the server's datagrams to `passed`, and silently drops those
    of more than `limit_at(len(passed))` bytes."""
    def pump(done, front, back):
        client = None
        while not done.is_set():
            for source in select.select([front, back], [], [], 0.005)[0]:
                data, origin = source.recvfrom(2048)
                if source is front:
                    client = origin
                    back.sendto(data, ("127.0.0.1", port))
                elif len(data) <= limit_at(len(passed)):
                    passed.append(len(data))
                    front.sendto(data, client)

    return relay(pump, 2)


@contextlib.contextmanager
def bad_link(port, change_after):
    """Yields the port of a relay that loses 5% of datagrams each way, repeats and reorders some,
    and forwards from a new port once the client has sent `change_after`. The old port
    works until the server has followed, since a client that only waits would never show the new."""
    chance = random.Random(5)
    server = ("127.0.0.1", port)
    followed = threading.Event()

    def pump(done, front, *backs):
        client, count, answers, late = None, 0, 0, []
        while not done.is_set():
            back = backs[count >= change_after]
            ready = select.select([front, *backs[followed.is_set():]], [], [], 0.005)[0]
            due, late = late, []
            for source in ready:
                data, origin = source.recvfrom(2048)
                if source is front:
                    client, count = origin, count + 1
                answers += source is backs[1]
                if answers == 10:
                    followed.set()
                hop = (back, data, server) if source is front else (front, data, client)
                luck = chance.random()
                if luck < 0.04:
                    late.append(hop)
                if 0.03 < luck < 0.95:
                    due.insert(0, hop)
            for sender, data, target in due:
                sender.sendto(data, target)

    with relay(pump, 3) as front:
        yield front
    assert followed.is_set(), "the server kept to the old port"
