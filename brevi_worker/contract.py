"""The seam between the link, which holds leases, and the phases, which do the work."""

from typing import Protocol

from brevi.protocol.work.runs import ArtifactRef
from brevi.protocol.worker.dispatch import Dispatch
from brevi.protocol.worker.frames import (
    AttachOpen,
    Patch,
    RepoAnswer,
    RepoQuery,
    RunComplete,
    RunMemories,
    UsageSnapshot,
)
from brevi_worker.controls import Controls
from brevi_worker.remote_terminal import RemoteTerminal


class Reporter(Protocol):
    """One lease's ordered stream to the host. Reports never block, so clean-up code may make them too."""

    def event(self, event_json: bytes) -> None:
        """Report one RunEvent, as JSON without newlines that is already redacted."""

    def patch(self, patch: Patch) -> None: ...

    def artifact(self, artifact: ArtifactRef, data: bytes) -> None: ...

    def report(self, frame: RunMemories | UsageSnapshot) -> None:
        """Report a frame that, like a patch, is never shed."""

    async def room(self) -> None:
        """Wait while a connected host is behind. Await this between reports of bulk output."""

    async def confirm_lease(self) -> None:
        """Return once the host has said, after this call began, that the lease is live. Await before a push."""


class Executor(Protocol):
    """What the link needs of the part of the worker that does the work."""

    async def execute(self, dispatch: Dispatch, reporter: Reporter, controls: Controls) -> RunComplete:
        """Take a run to its end. A cancel, a lost lease and a shutdown all cancel this call."""

    async def attach(self, request: AttachOpen, terminal: RemoteTerminal) -> int:
        """Run a terminal in a finished run's sandbox, and return its exit code. Raises BreviError."""

    async def answer(self, query: RepoQuery) -> RepoAnswer: ...

    async def discard(self, run_id: str, *, is_delivered: bool = False) -> None:
        """Delete a finished run's retained disk. `is_delivered` says that it has completed, on whichever worker."""
