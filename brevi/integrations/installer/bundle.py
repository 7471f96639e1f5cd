"""The archive that goes to the machine's stdin, and the command that unpacks and runs it."""

import io
import secrets
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Literal

from brevi import __version__
from brevi.integrations.installer.own_package import WHEEL_NAME, own_dependencies, own_wheel
from brevi.rules.agents import CLI_AGENTS
from brevi.rules.units import service_unit
from brevi.system.extras import installed_extras

Action = Literal["install", "start", "uninstall"]

ACCOUNT = "brevi-worker"
SCRIPTS = ("common.sh", "machine.sh", "release.sh")
TOKEN_FILE = "pairing-token"


@dataclass(frozen=True)
class Layout:
    """Where a worker lives. With a prefix, all of it is there and belongs to the user who logs in."""

    prefix: str | None
    release: str = field(default_factory=lambda: f"{__version__}-{secrets.token_hex(4)}")

    @property
    def account(self) -> str | None:
        return None if self.prefix else ACCOUNT

    @property
    def programs(self) -> str:
        return self.prefix or f"/opt/{ACCOUNT}"

    @property
    def home(self) -> str:
        return f"{self.prefix}/home" if self.prefix else f"/var/lib/{ACCOUNT}"

    def unit(self, host_url: str) -> str:
        return service_unit("brevi worker", self._command(host_url), self._environment(), self.account)

    def start_command(self, host_url: str) -> str:
        """What the unit does, for a shell."""
        assignments = [f"{name}={value}" for name, value in self._environment().items()]
        become = ["sudo", "-u", self.account] if self.account else []
        return shlex.join([*become, "env", *assignments, *self._command(host_url)])

    def _command(self, host_url: str) -> list[str]:
        return [f"{self.programs}/current/venv/bin/brevi-worker", "--host", host_url]

    def _environment(self) -> dict[str, str]:
        search_path = f"{self.programs}/current/bin:/usr/local/bin:/usr/bin:/bin"
        return {"HOME": self.home, "BREVI_HOME": f"{self.home}/.brevi", "PATH": search_path}


@dataclass(frozen=True)
class Bundle:
    """A command to run on another machine, and the archive to give it on stdin."""

    command: str
    archive: bytes = field(repr=False)


def install_bundle(layout: Layout, agents: list[str]) -> Bundle:
    extras = installed_extras()  # the worker gets the clouds' libraries that the host has
    settings = {
        "wheel": WHEEL_NAME,
        "extras": f"[{','.join(extras)}]" if extras else "",
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",  # the pinned versions are this Python's
        "agents": " ".join(f"{agent}={CLI_AGENTS[agent].npm_package}" for agent in agents),
    }
    constraints = "".join(f"{name}=={version}\n" for name, version in sorted(own_dependencies().items()))
    return _bundle("install", layout, settings, {WHEEL_NAME: own_wheel(), "constraints.txt": constraints.encode()})


def start_bundle(layout: Layout, host_url: str, name: str | None, concurrency: int | None, token: str | None) -> Bundle:
    settings = {"host_url": host_url, "name": name or "", "concurrency": str(concurrency or "")}
    contents = {"brevi-worker.service": layout.unit(host_url).encode(), TOKEN_FILE: (token or "").encode()}
    return _bundle("start", layout, settings, contents)


def uninstall_bundle(layout: Layout) -> Bundle:
    return _bundle("uninstall", layout, {}, {})


def _bundle(action: Action, layout: Layout, settings: Mapping[str, str], contents: Mapping[str, bytes]) -> Bundle:
    import tarfile  # here, since few hosts need it

    places = {"account": layout.account or "", "programs": layout.programs, "home": layout.home}
    variables = {**places, "release": f"{layout.programs}/releases/{layout.release}", **settings}
    everything = {
        "settings.sh": "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items()).encode(),
        **{script: files(__package__).joinpath(script).read_bytes() for script in SCRIPTS},
        **contents,
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in everything.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mode = 0o600 if name == TOKEN_FILE else 0o644
            archive.addfile(member, io.BytesIO(content))
    return Bundle(_unpack_and_run(action, buffer.tell()), buffer.getvalue())


def _unpack_and_run(action: Action, size: int) -> str:
    """One line with none of the user's text in it, which any login shell passes on unchanged."""
    steps = [
        "stage=$(mktemp -d /tmp/brevi-install.XXXXXX)",
        'trap "rm -rf $stage" EXIT',
        'trap "exit 1" HUP TERM PIPE',
        "cd $stage",
        f"head -c {size} >bundle.tar",
        "umask 022",
        "tar -xmf bundle.tar",
        "rm bundle.tar",
        "chmod 755 .",
        f"sh machine.sh {action}",
    ]
    return f"sh -ec '{'; '.join(steps)}'"
