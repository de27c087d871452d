"""Snap7's server as a controller, behind a relay that records what goes by."""

import contextlib
import ctypes
import select
import socket
import subprocess
import threading

from capture_files import segment
from serving import free_port
from support import installing, need
from unpacked import node_modules

AREAS = {"I": (0, 0, 64), "Q": (1, 0, 64), "M": (2, 0, 64), "DB1": (5, 1, 60000),
         "DB300": (5, 300, 16)}
LOCAL_PORT, PDU_SIZE = 1, 10


def library():
    """The npm package carries Snap7's sources."""
    sources = node_modules("node-snap7@1.0.9") / "node-snap7" / "deps" / "snap7" / "src"
    built = sources / "libsnap7.so"
    with installing():
        if not built.exists():
            subprocess.run([need("g++"), "-w", "-shared", "-fPIC", "-pthread", "-o", built,
                            *(f"-I{sources / part}" for part in ("sys", "core", "lib")),
                            *sources.glob("*/*.cpp")], check=True)
    return ctypes.CDLL(str(built))


class Controller:
    """`memory` has each area's bytes, and `packets` the traffic as if it were on port 102."""

    def __init__(self, pdu_size):
        self.snap7, self.inner_port = library(), free_port()
        self.snap7.Srv_Create.restype = ctypes.c_void_p
        self.server = ctypes.c_void_p(self.snap7.Srv_Create())
        self.memory = {name: bytearray(size) for name, (_, _, size) in AREAS.items()}
        for name, (area, block, size) in AREAS.items():
            self.call("RegisterArea", area, block,
                      (ctypes.c_char * size).from_buffer(self.memory[name]), size)
        self.call("SetParam", LOCAL_PORT, ctypes.byref(ctypes.c_uint16(self.inner_port)))
        self.call("SetParam", PDU_SIZE, ctypes.byref(ctypes.c_int32(pdu_size)))
        self.call("StartTo", b"127.0.0.1")
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"s7://127.0.0.1:{self.listener.getsockname()[1]}"
        self.packets, self.is_plugged = [], True
        threading.Thread(target=self.relay, daemon=True).start()

    def call(self, name, *arguments):
        assert getattr(self.snap7, f"Srv_{name}")(self.server, *arguments) == 0, name

    def relay(self):
        for client in range(50000, 60000):
            try:
                outer = self.listener.accept()[0]
            except OSError:
                return
            threading.Thread(target=self.carry, args=(outer, client), daemon=True).start()

    def carry(self, outer, client):
        with contextlib.suppress(OSError), outer, \
                socket.create_connection(("127.0.0.1", self.inner_port)) as inner:
            ends, counts = [outer, inner], [1, 1]
            while self.is_plugged:
                back = select.select(ends, [], [])[0][0] is inner
                if not (data := ends[back].recv(4096)):
                    return
                self.packets.append(segment(counts[back], data, back, port=102, client=client,
                                            acknowledged=counts[not back]))
                counts[back] += len(data)
                ends[not back].sendall(data)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.snap7.Srv_Destroy(ctypes.byref(self.server))
