"""Full TLS 1.3 handshakes beside nginx: X25519, a P-256 certificate, AES-128-GCM, one ticket."""

import contextlib
import os
import socket
import ssl
import statistics
import sys
import time
from pathlib import Path

from compare_http import ROUNDS, row
from serving_peers import cpu_seconds, free_port, nginx, output, pinned, running

HANDSHAKES = 300


def measure(context: ssl.SSLContext, pid: int, port: int) -> tuple[float, float]:
    """Microseconds of the server's CPU for a connection with one request, and the microseconds
    that the client waits to connect."""
    before = cpu_seconds(pid)
    waits = []
    for _ in range(HANDSHAKES):
        start = time.perf_counter()
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port)),
                                 server_hostname="localhost") as peer:
            waits.append(time.perf_counter() - start)
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.sendall(b"GET /hello HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if not peer.recv(1000).endswith(b"Hello, world\n"):
                raise RuntimeError("wrong reply")
    return (cpu_seconds(pid) - before) * 1e6 / HANDSHAKES, statistics.median(waits) * 1e6


def main(build: Path) -> None:
    cert, key = build / "bench-cert.pem", build / "bench-key.pem"
    output(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost",
            "-out", cert, "-keyout", key])
    context = ssl.create_default_context(cafile=cert)
    ports = [free_port(), free_port()]
    commands = [[build / "tare", "serve", "--https.port", ports[0], "--http.diagnostics", "on",
                 "--tls.cert", cert, "--tls.key", key],
                nginx(build, f"{ports[1]} ssl",
                      f"ssl_certificate {cert}; ssl_certificate_key {key}; ssl_protocols TLSv1.3; "
                      "ssl_prefer_server_ciphers on; ssl_ecdh_curve X25519; "
                      "ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256; "
                      "ssl_conf_command NumTickets 1;")]
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(running(pinned(command, 0), port))
                for command, port in zip(commands, ports)]
        rounds = [[measure(context, *server) for server in zip(pids, ports)] for _ in range(ROUNDS)]
    for index, name in enumerate(["TLS 1.3 handshake, server us", "TLS 1.3 connect time, us"]):
        ours, theirs = (statistics.median(each[side][index] for each in rounds) for side in (0, 1))
        row(name, ours, theirs, "nginx")


if __name__ == "__main__":
    # The system's OpenSSL settings may make the client offer another group first.
    if os.environ.get("OPENSSL_CONF") != os.devnull:
        os.execve(sys.executable, [sys.executable, *sys.argv],
                  {**os.environ, "OPENSSL_CONF": os.devnull})
    main(Path(sys.argv[1]).resolve())
