"""systemctl, loginctl and launchctl for one service, which they really start from its unit or plist."""

import os
import plistlib
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def install_into(folder, script=__file__):
    """Also takes the place of the real ones, when `folder` leads PATH."""
    for name in ("systemctl", "loginctl", "launchctl"):
        command = shlex.join([sys.executable, "-I", str(script), name])
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)


def read_unit(path):
    """Its command and environment."""
    settings = [line.replace("%%", "%").partition("=") for line in Path(path).read_text().splitlines()]
    [command] = [shlex.split(value.replace("$$", "$")) for name, _, value in settings if name == "ExecStart"]
    return command, dict(shlex.split(value)[0].split("=", 1) for name, _, value in settings if name == "Environment")


def assert_sound(unit):
    checked = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr
    assert unit.name not in checked.stderr, checked.stderr


class Service:
    def __init__(self, home):
        self._home = home
        self._pid = home / "service.pid"
        self.file = home / "service.file"

    def is_running(self):
        return self._pid.exists() and Path(f"/proc/{self._pid.read_text()}/cwd").exists()

    def start(self, command, environment):
        with (self._home / "journal").open("a") as log:
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": log}
            process = subprocess.Popen(command, env={"HOME": str(self._home)} | environment, cwd="/", **quiet)
        self._pid.write_text(str(process.pid))

    def stop(self):
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(self._pid.read_text()), signal.SIGTERM)
        deadline = time.monotonic() + 30
        while self.is_running() and time.monotonic() < deadline:
            time.sleep(0.02)
        self._pid.unlink(missing_ok=True)


def obey(service, words):
    match words:
        case ["systemctl", "--user", "show-environment" | "daemon-reload"]:
            pass
        case ["systemctl", "--user", "enable", path]:
            service.file.write_text(path)
        case ["systemctl", "--user", "restart", name] if Path(service.file.read_text()).name == name:
            service.stop()
            service.start(*read_unit(service.file.read_text()))
        case ["systemctl", "--user", "stop", _] | ["launchctl", "bootout", _]:
            service.stop()
        case ["systemctl", "--user", "disable", *options, _]:
            service.file.unlink()
            if options == ["--now"]:
                service.stop()
        case ["systemctl", "--user", "show", "--property=SubState", "--value", _]:
            print("running" if service.is_running() else "failed")
        case ["systemctl", "--user", "show", "--property=FragmentPath", "--value", _]:
            print(service.file.read_text() if service.file.exists() else "")
        case ["loginctl", "--no-ask-password", "enable-linger", user]:
            (Path.home() / "lingering").write_text(user)
        case ["launchctl", "print", target] if target.count("/") == 1 or service.is_running():
            print(f"{target} = {{\n\tstate = running\n}}")
        case ["launchctl", "bootstrap", _, path] if not service.is_running():
            job = plistlib.loads(Path(path).read_bytes())
            service.start(job["ProgramArguments"], job["EnvironmentVariables"])
        case _:
            sys.exit(f"refused: {words}")


if __name__ == "__main__":
    obey(Service(Path.home()), sys.argv[1:])
