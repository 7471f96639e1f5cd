"""Handing the host to systemd or launchd, as the user's own service."""

import getpass
import hashlib
import os
import plistlib
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from brevi.protocol.errors import InvalidError, UnavailableError
from brevi.rules.units import service_unit
from brevi.system.files import replace_file

# Where toolchains and certificates are. Nothing else is kept, since any other variable may be a secret.
KEPT_VARIABLES = ("LANG", "RUSTUP_HOME", "XDG_DATA_HOME", "UV_PYTHON_INSTALL_DIR", "SSL_CERT_FILE", "SSL_CERT_DIR")
SERVE = ("-P", "-m", "brevi", "serve")
WAIT_SECONDS = 60


class ServiceManager(Protocol):
    """What keeps the host of one home running in the background. `file` is the service's definition."""

    file: Path
    log_command: str

    def install(self) -> str | None:
        """Start or restart the host as a service. Returns a warning, if there is one."""

    def uninstall(self) -> None: ...

    def state(self) -> str:
        """`running`, or the manager's own word for what it is instead."""


def manager_for(home: Path) -> ServiceManager:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


class Systemd:
    """The host as a systemd user unit, on Linux."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._unit = f"{_service_name(home)}.service"
        self.file = Path.home() / ".config/systemd/user" / self._unit
        self.log_command = f"journalctl --user -u {self._unit}"

    def install(self) -> str | None:
        unit = service_unit("brevi host", [sys.executable, *SERVE], _environment(self._home, os.environ), None)
        if refusal := _complaint(_run("systemctl", "--user", "show-environment")):
            raise UnavailableError(
                f"systemd runs no services for you here ({refusal}); log in as this user directly, not through "
                "su or sudo, or run `brevi serve` under this machine's own supervisor."
            )
        _write(self.file, unit.encode())
        for arguments in (["enable", str(self.file)], ["daemon-reload"], ["restart", self._unit]):
            _require("systemctl", "--user", *arguments)
        user = getpass.getuser()
        if refusal := _complaint(_run("loginctl", "--no-ask-password", "enable-linger", user)):
            return f"The host will stop when you log out ({refusal}); run `sudo loginctl enable-linger {user}`."
        return None

    def uninstall(self) -> None:
        _require("systemctl", "--user", "disable", "--now", self._unit)
        self.file.unlink(missing_ok=True)
        _require("systemctl", "--user", "daemon-reload")

    def state(self) -> str:
        return _require("systemctl", "--user", "show", "--property=SubState", "--value", self._unit).strip()


class Launchd:
    """The host as a launchd agent, on macOS."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._label = f"local.{_service_name(home)}"
        self._domain = f"gui/{os.getuid()}"
        self._job = f"{self._domain}/{self._label}"
        self._log = home / "service.log"
        self.file = Path.home() / "Library/LaunchAgents" / f"{self._label}.plist"
        self.log_command = shlex.join(["tail", str(self._log)])

    def install(self) -> str | None:
        job = {
            "Label": self._label,
            "ProgramArguments": [sys.executable, *SERVE],
            "EnvironmentVariables": _environment(self._home, os.environ),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "StandardErrorPath": str(self._log),  # stdout, which has the launch token, goes nowhere
        }
        try:
            content = plistlib.dumps(job)
        except ValueError as error:
            raise InvalidError("A service cannot hold control characters; take them out of PATH.") from error
        if _complaint(_run("launchctl", "print", self._domain)):
            raise UnavailableError("launchd runs your services only while you are logged in at the Mac; log in there.")
        self._unload()
        _write(self.file, content)
        _require("launchctl", "bootstrap", self._domain, str(self.file))
        return "On macOS the host only schedules, and pauses while the Mac sleeps; add workers with `brevi worker add`."

    def uninstall(self) -> None:
        self._unload()
        self.file.unlink(missing_ok=True)

    def state(self) -> str:
        lines = [line.strip() for line in _run("launchctl", "print", self._job).stdout.splitlines()]
        return next((line.removeprefix("state = ") for line in lines if line.startswith("state = ")), "not loaded")

    def _unload(self) -> None:
        """Stop the job, and wait until it is gone: bootout may return before that, and bootstrap fails until then."""
        if self.state() != "not loaded":
            _run("launchctl", "bootout", self._job)
            if not wait_until(lambda: self.state() == "not loaded"):
                raise UnavailableError(f"launchd did not stop the host; see `launchctl print {self._job}`.")


def wait_until(condition: Callable[[], object]) -> bool:
    """Poll until `condition` holds. Returns False if it still does not after a minute."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def _service_name(home: Path) -> str:
    """The name of a home's service. Each home has its own."""
    if home.resolve() == (Path.home() / ".brevi").resolve():
        return "brevi"
    return f"brevi-{hashlib.sha256(bytes(home.resolve())).hexdigest()[:8]}"


def _environment(home: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that the service starts with."""
    folders = [folder for folder in os.get_exec_path(environ) if folder.startswith("/")]
    kept = {name: environ[name] for name in KEPT_VARIABLES if environ.get(name)}
    return {"BREVI_HOME": str(home), "PATH": os.pathsep.join(dict.fromkeys(folders)), **kept}


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, content)


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 127, "", f"{command[0]} is not installed")


def _complaint(done: subprocess.CompletedProcess[str]) -> str | None:
    """Why a command failed, or None if it did not."""
    return (done.stderr.strip() or f"status {done.returncode}") if done.returncode else None


def _require(*command: str) -> str:
    """Run a command that has to succeed, and return its output."""
    done = _run(*command)
    if refusal := _complaint(done):
        raise UnavailableError(f"`{shlex.join(command)}` failed ({refusal}); mend that, then run this again.")
    return done.stdout
