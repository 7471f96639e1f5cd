"""Finding the host of a home, and starting a temporary one when there is none."""

import fcntl
import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from brevi.cli.output.screen import ERROR_PREFIX
from brevi.protocol.errors import BreviError, InvalidError, UnavailableError

MAX_LOG_BYTES = 2**20


@dataclass(frozen=True)
class Address:
    port: int
    pid: int
    temporary: bool
    token: str = field(repr=False)


def host_is_alive(home: Path) -> bool:
    try:
        with (home / "host.lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, so two probes never take each other for a host
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def live_address(home: Path) -> Address | None:
    """After a crash, server.json names a port that anyone may have taken, so it counts only while its host lives."""
    try:
        saved = json.loads((home / "server.json").read_bytes())
        address = Address(int(saved["port"]), int(saved["pid"]), bool(saved.get("temporary")), str(saved["token"]))
        os.kill(address.pid, 0)  # the lock alone could be a new host's, a moment before it removes the old file
    except (FileNotFoundError, ProcessLookupError, PermissionError, ValueError, KeyError, TypeError):
        return None
    return address if host_is_alive(home) else None


def serve_is_running(home: Path) -> bool:
    address = live_address(home)
    return address is not None and not address.temporary


class TemporaryHost:
    """A host in a session of its own: it outlives this command if a run needs it to, and Ctrl-C does not reach it."""

    def __init__(self, home: Path) -> None:
        self._log = home / "host.log"
        with open(self._log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            self._log_start = log.tell() if log.tell() < MAX_LOG_BYTES else log.truncate(0)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "brevi", "serve", "--temporary"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=os.environ | {"BREVI_HOME": str(home)},
                start_new_session=True,
            )

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def failure(self) -> BreviError:
        """Why it exited, in its own words where it left any."""
        lines = self._log.read_bytes()[self._log_start :].decode(errors="replace").splitlines()
        said = [line.removeprefix(ERROR_PREFIX) for line in lines if line.startswith(ERROR_PREFIX)]
        if not said:
            return UnavailableError(f"The host stopped while starting; {self._log} says why.")
        return InvalidError(said[-1]) if self._process.returncode == 2 else UnavailableError(said[-1])
