"""Both ports on lwIP itself, built for the host from its source, under ASan and UBSan."""

from pathlib import Path

import pytest

from boards import Compiler, execute
from firmware_support import source
from images import lwip_sources
from support import BUILD, ROOT, SOAK, need

HERE = Path("tests/firmware")
CONTRACT = Path("tests/port/test_ports.c")
RAW = ["-Ifirmware/lwip", "-DLWIP_IPV6=1", "-DLWIP_SINGLE_NETIF=0", "-DLWIP_IPV6_REASS=0",
       "-DLWIP_IPV6_SEND_ROUTER_SOLICIT=0"]
ROOMY = ["-DMEMP_NUM_TCP_PCB=20", "-DMEMP_NUM_TCP_SEG=80", "-DPBUF_POOL_SIZE=40",
         "-DNETWORK_SEND_BLOCKS=60", "-DTCP_QUEUE_OOSEQ=1"]


def run(name, port, tests, options, parts):
    lwip = source("lwip")
    host = Compiler([need("gcc"), "-Og", "-g1", "-fsanitize=address,undefined",
                     "-fno-sanitize-recover=all"], BUILD / "target" / "host")
    flags = [*options, "-isystem", f"{lwip}/src/include", "-D_GNU_SOURCE"]
    library = [path for folder in ("core", "net", "port/sim")
               for path in sorted((ROOT / "src" / folder).glob("*.c"))]
    stack = lwip_sources(lwip, *["core/ipv6/*.c"] * ("-DLWIP_IPV6=1" in options), *parts)
    objects = [*host.compile(library),
               *host.compile(sorted((ROOT / "src" / "port" / port).glob("*.c")), flags),
               *host.compile([*tests, Path("tests/support/testing.c")],
                             [*flags, "-Itests/support", '-DTEST_VECTORS=""']),
               *host.compile(stack, [*flags, "-w", "-O0", "-fno-sanitize=undefined"])]
    execute([*host.compiler, *objects, "-Wl,--gc-sections", "-lcmocka", "-o", host.folder / name])
    assert "OK ]" in execute([host.folder / name], seconds=3000 if SOAK else 20)


def test_lwip_raw_port_survives_faults():
    run("faults", "lwip", [HERE / "lwip_faults.c", HERE / "wire.c"], RAW, [])


def test_lwip_tunnels_and_raw_ethernet():
    run("links", "lwip", [HERE / "lwip_links.c", HERE / "wire.c"], RAW, [])


def test_lwip_raw_port_keeps_the_contract():
    run("raw", "lwip", [CONTRACT, HERE / "contract_on_raw_api.c", HERE / "wire.c"], RAW + ROOMY, [])


@pytest.mark.parametrize("ipv6", [1, 0])
def test_lwip_socket_layer_keeps_the_contract(ipv6):
    unix = source("lwip") / "contrib/ports/unix/port"
    run("sockets", "sockets", [CONTRACT, HERE / "contract_on_socket_layer.c"],
        [f"-I{HERE}/threaded", "-isystem", f"{unix}/include", f"-DLWIP_IPV6={ipv6}"],
        ["api/*.c", "../contrib/ports/unix/port/sys_arch.c"])
