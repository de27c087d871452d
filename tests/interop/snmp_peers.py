"""net-snmp's managers and its trap receiver."""

import contextlib
import os
import subprocess
import tempfile
import threading

from serving import free_udp_port
from support import ROOT, need
from unpacked import unpacked

ENTRY = ".1.3.6.1.4.1.32473.1.1.1"


def with_mib():
    """The flags that load ours. Of Debian's main packages, Erlang's has the modules it imports."""
    standard = next(unpacked("erlang-snmp").rglob("SNMPv2-SMI.mib")).parent
    return ["-M", standard, "-m", ROOT / "docs" / "TARE-MIB.txt"]


def environment(folder):
    os.makedirs(f"{folder}/cert_indexes", exist_ok=True)
    return {**os.environ, "MIBS": "", "SNMP_PERSISTENT_DIR": str(folder),
            "SNMPCONFPATH": str(folder)}


def manage(tool, *words, wrapper=()):
    """All that snmpget, snmpwalk or such a tool prints."""
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run([*wrapper, need(f"snmp{tool}"), "-On", "-r30", *map(str, words)],
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              env=environment(folder), timeout=120).stdout


@contextlib.contextmanager
def receiver(folder, rules):
    """Gives its port, and a function that waits for the next notification as a line."""
    root = unpacked("snmptrapd", "libnetsnmptrapd40", "libmariadb3")
    libraries = next(root.glob("usr/lib/*/libnetsnmptrapd*")).parent
    (folder / "rules").write_text(rules)
    port = free_udp_port()
    with subprocess.Popen(
            [root / "usr/sbin/snmptrapd", "-f", "-Lo", "-On", "-n", "-X", "-C", "-c",
             folder / "rules", "-F", r"%P %v\n", f"udp:127.0.0.1:{port}"],
            stdout=subprocess.PIPE, text=True,
            env={**environment(folder), "LD_LIBRARY_PATH": str(libraries)}) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            assert any("NET-SNMP version" in line for line in process.stdout)
            yield port, process.stdout.readline
        finally:
            watchdog.cancel()
            process.kill()
