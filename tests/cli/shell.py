"""The brevi command as a person runs it: a real process, with a scratch home."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import termios

from brevi.cli.host.locate import host_is_alive, live_address
from tests.harness import eventually
from tests.isolation import PYTHON_BIN, scratch_environment


class Shell:
    def __init__(self, home):
        self.home = home
        self.state = home / ".brevi"
        self.cwd = home
        self.env = scratch_environment(home)
        self._started = []

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [PYTHON_BIN / "brevi", *arguments]
        self._started.append(subprocess.Popen(command, cwd=self.cwd, env=self.env, text=True, **pipes | options))
        return self._started[-1]

    def __call__(self, *arguments, code=0, stdin=""):
        return finish(self.start(*arguments), code, stdin)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments, code=2):
        """The one line that the command failed with."""
        done = self(*arguments, code=code)
        assert done.stdout == ""
        assert done.stderr.startswith("Error: "), done.stderr
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    def hide(self, *programs):
        """Leave on PATH only the system's programs, without these."""
        folder = self.home / "bin"
        folder.mkdir()
        for name in {"git", "bwrap", "sh", "python3", "true"} - set(programs):
            (folder / name).symlink_to(shutil.which(name, path="/usr/bin:/bin"))
        self.env["PATH"] = str(folder)
        return folder

    def await_no_host(self):
        eventually(lambda: not self.state.is_dir() or not host_is_alive(self.state))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            with process:
                process.kill()
        if self.state.is_dir() and (address := live_address(self.state)):  # the temporary host that a command started
            with contextlib.suppress(ProcessLookupError):
                os.kill(address.pid, signal.SIGTERM)
        self.await_no_host()


def finish(process, code=0, stdin=""):
    stdout, stderr = process.communicate(stdin, timeout=120)
    assert process.returncode == code, f"{stdout}\n{stderr}"
    return subprocess.CompletedProcess(process.args, code, stdout, stderr)


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"The output ended without {text!r}:\n{seen}"
        seen += line
    return seen


class Terminal:
    def __init__(self, brevi, *arguments):
        self.master, self.slave = os.openpty()
        self.modes = termios.tcgetattr(self.slave)
        self.process = brevi.start(*arguments, stdin=self.slave, stdout=self.slave, stderr=self.slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)

    def expect(self, text, then=""):
        seen = b""
        while text.encode() not in seen:
            assert select.select([self.master], [], [], 60)[0], seen.decode()
            seen += os.read(self.master, 1)
        os.write(self.master, then.encode())

    def exit_code(self):
        code = self.process.wait(60)
        assert termios.tcgetattr(self.slave) == self.modes
        return code
