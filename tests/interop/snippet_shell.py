"""Runs the manual's commands one by one, in a network namespace. snippets.toml has the notes."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from namespace import FAR, NEAR
from support import BUILD, ROOT, wait_until

PASSWORD = "open sesame"
# These paths may be the tester's own devices and files, so they move into the test's folder.
FOREIGN_PATHS = re.compile(r"/(?:dev/tty|mnt/|etc/)")


def commands_of(script):
    """Continued lines are joined, and comments dropped."""
    lines = (re.sub(r"(^|\s)#.*", "", line).strip()
             for line in re.sub(r"\\\n\s*", "", script).splitlines())
    return [line for line in lines if line]


def listeners():
    return {line.split()[1] for line in Path("/proc/self/net/tcp").read_text().splitlines()
            if line.split()[3] == "0A"}


def has_ended(process):
    """It is not reaped, so its group's id stays ours until `Shell.stop`."""
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)


class Shell(contextlib.ExitStack):
    """Ends all that it started on leaving."""

    def __init__(self, folder, prelude, variables):
        super().__init__()
        self.folder, self.prelude, self.server, self.count = folder, prelude, None, 0
        self.environment = {
            "HOME": str(folder), "LANG": "C.UTF-8", "ROOT": str(ROOT), "NEAR": NEAR, "FAR": FAR,
            "TARE_AUTH_PASSWORD": PASSWORD, "PATH": f"{BUILD}:{os.environ['PATH']}", **variables}
        (folder / "build").symlink_to(BUILD)
        (folder / "docs").symlink_to(ROOT / "docs")
        (folder / "typed").write_text(PASSWORD + "\n")

    def placed(self, text):
        return FOREIGN_PATHS.sub(lambda path: f"{self.folder}{path[0]}", text)

    def start(self, command):
        """The process, and a function for all that it has printed. Any prompt gets the password."""
        self.count += 1
        log = self.folder / f"output{self.count}"
        with open(self.folder / "typed") as typed, open(log, "w") as output:
            process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", f"{self.prelude}\n{self.placed(command)}"],
                cwd=self.folder, env=self.environment, stdin=typed, stdout=output, stderr=output,
                start_new_session=True)
        self.callback(self.stop, process)
        return process, lambda: log.read_text(errors="replace")

    @staticmethod
    def stop(process):
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def background(self, command, is_ready):
        process, printed = self.start(command)
        wait_until(lambda: is_ready(printed()) or has_ended(process), command)
        assert is_ready(printed()), f"{command}\n{printed()}"
        return process

    def finish(self, command, status=0):
        process, printed = self.start(command)
        wait_until(lambda: has_ended(process), command)
        self.stop(process)
        assert process.returncode == status, f"{command}\n{printed()}"
        return printed()

    def run(self, command, prints="", fails=None, instead=None, meanwhile=None):
        command = command.replace(*instead) if instead else command
        if command.startswith("export "):
            self.prelude += "\n" + command
        elif "tare serve" in command:
            if self.server:
                self.stop(self.server)
            self.server = self.background(command.rstrip("&"), lambda text: "\nready\n" in text)
        elif command.endswith("&"):
            before = listeners()
            self.background(command[:-1], lambda _: listeners() - before)
        elif meanwhile:
            repeating, _ = self.start(f"while sleep 0.05; do {meanwhile}; done")
            self.stop(self.background(command, lambda text: prints in text))
            self.stop(repeating)
        else:
            printed = self.finish(command, 1 if fails else 0)
            assert re.search(fails, printed) if fails else prints in printed, \
                f"{command}\n{printed}"
