"""Taking the agent's change out of its working tree, as a commit in the mirror.

Only the `recorder` package reads the tree, and it does so in a sandbox. This is the worker's side of it.
"""

import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import trio
from pydantic import BaseModel, ValidationError

import brevi_worker.git.recorder.__main__  # noqa: F401 - leaves its bytecode, which a sandbox may not write
from brevi.protocol.work.runs import FileNote
from brevi_worker.git import lfs
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.repository import (
    LFS_FILTER,
    MEMORY_SETTINGS,
    GitError,
    copy_shallow_marks,
    create_git_dir,
)
from brevi_worker.git.sources import Part
from brevi_worker.git.untrusted import open_inside
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import Bind, SandboxSpec

SNAPSHOT_SECONDS = 30 * 60

_CONFIG = "[user]\n\tname = brevi\n\temail = brevi@localhost\n[core]\n\tsafecrlf = false\n"
_RECORDER = "brevi_worker.git.recorder"
_CODE = "/run/brevi/code"
_SETTINGS = "/run/brevi/gitconfig"
_DAMAGED = "The working tree's snapshot is damaged; retry the run."

Answer = TypeVar("Answer", bound=BaseModel)


@dataclass(frozen=True)
class Snapshot:
    """The agent's files at one moment."""

    commit: str  # a child of the commit that was checked out
    left_out: list[FileNote]  # what the agent made, and the commit lacks
    overlaps: list[str]  # files in which set-up and the agent changed the same lines


class SubmoduleState(BaseModel):
    """What differs inside a tree's submodules."""

    edits: str = ""  # a line for each submodule whose tracked files differ from its commit
    new_files: list[str] = []


class _SetUpAnswer(BaseModel):
    """What the recorder prints after set-up."""

    changed_tracked_files: bool


class _AgentAnswer(BaseModel):
    """What the recorder prints after the agent's turn."""

    commit: str
    uses_lfs: bool
    left_out: dict[str, str]
    overlaps: list[str]


def mirror_binds(mirrors: Path, parts: Sequence[Part]) -> list[Bind]:
    """What a sandbox needs for git to work in a tree made of `parts`."""
    found = [Mirror(mirrors / name) for name in sorted({part.mirror for part in parts})]
    return [Bind(mirror.path, str(mirror.sandbox_path)) for mirror in found]


@dataclass(frozen=True)
class Snapshotter:
    """Takes snapshots of one working tree, through a second repository that the agent's sandbox never sees."""

    mirrors: Path
    parts: Sequence[Part]
    tree: Path
    git_dir: Path

    @property
    def _mirror(self) -> Mirror:
        return Mirror(self.mirrors / self.parts[0].mirror)

    def install(self) -> None:
        """Make that repository. Call it right after the checkout, while the tree's index is still our own."""
        start = self.parts[0].commit
        config = _CONFIG + (LFS_FILTER if shutil.which("git-lfs") else "")  # the change may be the first to use LFS
        create_git_dir(self.git_dir, like=start, config=config, head=start, objects_from=self._mirror.sandbox_path)
        copy_shallow_marks(self._mirror, self.git_dir)
        shutil.copy2(self.tree / ".git/index", self.git_dir / "index")

    async def note_set_up(self, sandboxes: Sandboxes) -> bool:
        """Remember the tree as it is, so that no snapshot holds any of that. Returns whether tracked files differ."""
        answer = await self._record(sandboxes, _SetUpAnswer, ["set-up"], self._own_repository)
        return answer.changed_tracked_files

    async def take(self, sandboxes: Sandboxes, base: str) -> Snapshot:
        """Commit the tree's files to the mirror.

        `base` is the run's: a filter that it gives a path counts, whatever the branch has made of that.
        """
        start = self.parts[0].commit
        answer = await self._record(sandboxes, _AgentAnswer, ["agent", start, base], self._own_repository)
        if not re.fullmatch(r"[0-9a-f]{40,64}", answer.commit):
            raise GitError(_DAMAGED)
        bundle = open_inside(self.git_dir, "bundle")
        if bundle is None:
            raise GitError(_DAMAGED)
        with bundle:
            await self._mirror.take_bundle(bundle)
        if answer.uses_lfs:
            oids = await lfs.changed_objects(self._mirror, start, answer.commit)
            await trio.to_thread.run_sync(self._store_lfs_objects, oids)
        left_out = [FileNote(path=path, reason=reason) for path, reason in sorted(answer.left_out.items())]
        return Snapshot(answer.commit, left_out, answer.overlaps)

    async def inspect_submodules(self, sandboxes: Sandboxes) -> SubmoduleState:
        paths = [part.path for part in self.parts[1:]]
        return await self._record(sandboxes, SubmoduleState, ["submodules", *paths]) if paths else SubmoduleState()

    @property
    def _own_repository(self) -> Bind:
        return Bind(self.git_dir, "/snapshot", writable=True)

    async def _record(self, sandboxes: Sandboxes, shape: type[Answer], arguments: list[str], *binds: Bind) -> Answer:
        """Run the recorder in a sandbox, and parse its answer."""
        code = Bind(Path(__file__).with_name("recorder"), f"{_CODE}/{_RECORDER.replace('.', '/')}")
        spec = SandboxSpec(
            workspace=self.tree,
            binds=[*mirror_binds(self.mirrors, self.parts), code, Bind(MEMORY_SETTINGS, _SETTINGS), *binds],
            env={"PYTHONPATH": _CODE, "GIT_CONFIG_GLOBAL": _SETTINGS},
        )
        # Without -P, Python would import the agent's files.
        argv = [str(Path(sys.executable).resolve()), "-P", "-S", "-Xutf8", "-m", _RECORDER, *arguments]
        cause = "it took too long"
        with trio.move_on_after(SNAPSHOT_SECONDS):
            done = await sandboxes.capture(spec, argv)
            if done.exit_code == 0:
                try:
                    return shape.model_validate_json(done.stdout)
                except ValidationError as error:
                    raise GitError(_DAMAGED) from error
            cause = "; ".join(done.stderr.decode(errors="replace").strip().splitlines()[-2:])
        raise GitError(f"git cannot record the working tree ({cause}); see the run's log, and retry.")

    def _store_lfs_objects(self, oids: Sequence[str]) -> None:
        for oid in oids:
            trio.from_thread.check_cancelled()
            if content := open_inside(self.git_dir, lfs.object_path(oid)):
                with content:
                    lfs.store_object(self._mirror, oid, content)
