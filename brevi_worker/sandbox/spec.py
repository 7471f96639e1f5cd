"""What a sandbox holds and what it may reach."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from brevi.protocol.errors import BreviError
from brevi_worker.proxy.routes import ModelRoute
from brevi_worker.proxy.traffic import Traffic

# Where things are, seen from inside.
WORKSPACE = "/workspace"
HOME = "/home/sandbox"
OUT = "/out"

MAX_RECORDED_HOSTS = 200

Sink = Callable[[bytes], Awaitable[object]]


class SandboxError(BreviError):
    """The sandbox itself failed, as opposed to a command in it."""


class ProcessLimitError(BreviError):
    """What ran in the sandbox started too many processes, and would do so on any worker."""


class StartError(SandboxError):
    """bwrap could not build the sandbox."""

    def __init__(self, complaint: bytes) -> None:
        self.reason = complaint.decode(errors="replace").strip().rpartition("\n")[2] or "bwrap was killed"
        super().__init__(f"The sandbox did not start ({self.reason}); run `brevi doctor`.")


class ServiceError(SandboxError):
    """A `start` command failed."""


@dataclass(frozen=True)
class Bind:
    """A file or folder of the worker's, shown at `target` inside, or else at its own path."""

    source: Path
    target: str | None = None
    writable: bool = False


@dataclass(frozen=True)
class Overlay:
    """Shows `source` at `target`, and puts whatever is written there in `changes`. It needs bubblewrap 0.11."""

    source: Path
    target: str
    changes: Path
    work: Path  # an empty folder for the kernel, on the same file system as `changes`


@dataclass
class Egress:
    """The hosts that a sandbox may reach, and a record of what it tried. Several sandboxes may share one."""

    allowed: Sequence[str] = ()  # `host`, `*.domain` or `*`, each with an optional `:port`
    reached: set[str] = field(default_factory=set)
    refused: dict[str, str] = field(default_factory=dict)  # host: one sentence with the reason and the fix
    registry_failures: dict[str, str] = field(default_factory=dict)  # a read that failed: why, as a clause
    traffic: Traffic = field(default_factory=Traffic)

    def note_reached(self, host: str) -> None:
        if len(self.reached) < MAX_RECORDED_HOSTS:
            self.reached.add(host)

    def note_refused(self, host: str, advice: str) -> None:
        if len(self.refused) < MAX_RECORDED_HOSTS:
            self.refused.setdefault(host, advice)


@dataclass(frozen=True, kw_only=True)
class SandboxSpec:
    """One sandbox. Commands start in /workspace, and with no `egress` and no `models` there is no way out at all."""

    workspace: Path
    is_read_only: bool = False  # the workspace
    hidden: Sequence[str] = ()  # folders at the top of the workspace that look empty
    home: Path | None = None  # None: an empty one that ends with the sandbox
    out: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # in a PATH here, `$PATH` stands for the sandbox's own
    search_path: Sequence[str] = ()  # folders inside that go on PATH ahead of the worker's own
    binds: Sequence[Bind] = ()
    overlays: Sequence[Overlay] = ()  # over the home, or over folders in it or in the workspace
    egress: Egress | None = None
    models: Sequence[ModelRoute] = ()
    services: Sequence[str] = ()  # the recipe's `start`: shell commands that live as long as the sandbox
    programs: Sequence[Path] = ()  # executables off the worker's PATH to show, with what they need

    @property
    def has_port(self) -> bool:
        return self.egress is not None or bool(self.models)


@dataclass(frozen=True)
class CapturedOutput:
    """How a sandboxed command ended, and what it printed."""

    exit_code: int
    stdout: bytes
    stderr: bytes  # its end, when it is long


def shell(command: str) -> list[str]:
    """The argv that runs a line of a recipe."""
    return ["/bin/sh", "-c", command]
