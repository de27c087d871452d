"""Runs a test in a network namespace of its own, for raw Ethernet, broadcasts and fixed ports."""

import ctypes
import functools
import multiprocessing
import os
import socket
import subprocess
import traceback
from pathlib import Path

import pytest

from support import missing, need

NEW_USER, NEW_NETWORK = 0x10000000, 0x40000000
# The two ends of one cable, with their hardware addresses. Neither has an IP address.
NEAR, FAR = "near", "far"
NEAR_MAC, FAR_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"


def enter():
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(NEW_USER | NEW_NETWORK):
        missing("a network namespace")
    maps = {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    if subprocess.run([need("ip"), "-batch", "-"], text=True, input=(
            f"link add name {NEAR} address {NEAR_MAC} type veth peer name {FAR} address {FAR_MAC}\n"
            f"link set lo up\nlink set {NEAR} up\nlink set {FAR} up\n")).returncode:
        missing("a veth pair")


def in_namespace(test):
    """The test runs in a child, as root of a network with loopback and the cable. So does all that
    it starts. No registry can be reached from there, so install peers in a fixture."""
    def child(pipe, arguments):
        try:
            enter()
            test(**arguments)
            pipe.send(None)
        except pytest.skip.Exception as reason:
            pipe.send((True, str(reason)))
        except BaseException:
            pipe.send((False, traceback.format_exc()))

    @functools.wraps(test)
    def parent(**arguments):
        results, pipe = multiprocessing.Pipe(False)
        process = multiprocessing.get_context("fork").Process(target=child, args=(pipe, arguments))
        process.start()
        pipe.close()
        outcome = results.recv()
        process.join()
        if outcome:
            (pytest.skip if outcome[0] else pytest.fail)(outcome[1])
    return parent


def raw_socket(interface, ethertype):
    """Sends whole frames, and hears those of one type that arrive, without their VLAN tags."""
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    link.bind((interface, ethertype))
    link.settimeout(20)
    return link
