"""Runs docs/gateway.md as it is written, on free ports."""

import contextlib
import os
import re
import signal
import subprocess

from mosquitto import Mosquitto
from serving import clean_environment, free_port
from support import BUILD, ROOT, wait_until


def test_the_tutorial_works(tmp_path):
    text = (ROOT / "docs/gateway.md").read_text()
    for port in ("1502", "1883", "8080"):
        text = text.replace(port, str(free_port()))
    blocks = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.S | re.M)
    (tmp_path / "broker").mkdir()
    broker = Mosquitto(tmp_path / "broker")
    shell = {"shell": True, "cwd": tmp_path, "env": clean_environment(
        PATH=f"{BUILD}:{broker.root}/usr/sbin:{os.environ['PATH']}", no_proxy="*",
        LD_LIBRARY_PATH=broker.environment["LD_LIBRARY_PATH"], XDG_STATE_HOME=str(tmp_path))}
    checked = 0
    with contextlib.ExitStack() as running:
        for (kind, name, body), following in zip(blocks, [*blocks[1:], None]):
            if name:
                (tmp_path / name).write_text(body)
            elif body.endswith("&\n"):
                process = running.enter_context(
                    subprocess.Popen(body[:-2], start_new_session=True, **shell))
                running.callback(os.killpg, process.pid, signal.SIGKILL)
            elif kind == "sh":
                wait_until(lambda: following[2].strip() in subprocess.run(
                    body, capture_output=True, text=True, timeout=90, **shell).stdout, body)
                checked += 1
    assert checked == 5
