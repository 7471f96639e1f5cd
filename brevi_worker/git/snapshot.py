"""Taking the files of a working tree out of the sandbox, as a commit in the mirror."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import trio

from brevi_worker.git import lfs
from brevi_worker.git.checkout import ALWAYS_IGNORED
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.repository import LFS_FILTER, GitError, copy_shallow_marks, create_git_dir
from brevi_worker.git.sources import Part
from brevi_worker.git.untrusted import open_inside
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import Bind, SandboxSpec

SNAPSHOT_SECONDS = 30 * 60

_CONFIG = "[user]\n\tname = brevi\n\temail = brevi@localhost\n[core]\n\tsafecrlf = false\n"


@dataclass(frozen=True)
class Snapshot:
    commit: str  # a child of the commit that was checked out
    submodule_edits: str  # a line for each submodule whose files differ from its commit
    left_out: list[str]  # new paths that lie in a repository of their own


def mirror_binds(mirrors: Path, parts: Sequence[Part]) -> list[Bind]:
    """What a sandbox needs for git to work in a tree made of `parts`."""
    found = [Mirror(mirrors / name) for name in sorted({part.mirror for part in parts})]
    return [Bind(mirror.path, str(mirror.sandbox_path)) for mirror in found]


@dataclass(frozen=True)
class Camera:
    """A second repository for one working tree, which the agent's sandbox never sees."""

    mirrors: Path
    parts: Sequence[Part]
    tree: Path
    git_dir: Path

    @property
    def _mirror(self) -> Mirror:
        return Mirror(self.mirrors / self.parts[0].mirror)

    def install(self) -> None:
        """Call right after the checkout, while the tree's index is still our own."""
        top = self.parts[0]
        config = _CONFIG + (LFS_FILTER if top.uses_lfs else "")
        create_git_dir(
            self.git_dir, like=top.commit, config=config, head=top.commit, objects_from=self._mirror.sandbox_path
        )
        copy_shallow_marks(self._mirror, self.git_dir)
        (self.git_dir / "info/exclude").write_text(ALWAYS_IGNORED)
        shutil.copy2(self.tree / ".git/index", self.git_dir / "index")  # git reads meaning into its time

    async def take(self, sandboxes: Sandboxes, after: Literal["set-up", "agent"]) -> Snapshot:
        commit, submodule_edits, *left_out = await self._run_script(sandboxes, after)
        bundle = open_inside(self.git_dir, "bundle")
        if bundle is None or not re.fullmatch(r"[0-9a-f]{40,64}", commit):
            raise GitError("The working tree's snapshot is damaged; retry the run.")
        with bundle:
            await self._mirror.take_bundle(bundle)
        if self.parts[0].uses_lfs:
            oids = await lfs.changed_objects(self._mirror, self.parts[0].commit, commit)
            await trio.to_thread.run_sync(self._store_lfs_objects, oids)
        return Snapshot(commit, submodule_edits, left_out)

    async def _run_script(self, sandboxes: Sandboxes, after: str) -> list[str]:
        binds = [*mirror_binds(self.mirrors, self.parts), Bind(self.git_dir, "/snapshot", writable=True)]
        script = Path(__file__).with_name("snapshot.sh").read_text()
        argv = ["bash", "-c", script, "snapshot", after, self.parts[0].commit, *(part.path for part in self.parts[1:])]
        cause = "it took too long"
        with trio.move_on_after(SNAPSHOT_SECONDS):
            done = await sandboxes.capture(SandboxSpec(workspace=self.tree, binds=binds), argv)
            fields = done.stdout.decode(errors="replace").split("\0")[:-1]
            if done.exit_code == 0 and len(fields) >= 2:
                return fields
            cause = "; ".join(done.stderr.decode(errors="replace").strip().splitlines()[-2:])
        raise GitError(f"git cannot record the working tree ({cause}); see the run's log, and retry.")

    def _store_lfs_objects(self, oids: Sequence[str]) -> None:
        for oid in oids:
            trio.from_thread.check_cancelled()
            if content := open_inside(self.git_dir, lfs.object_path(oid)):
                with content:
                    lfs.store_object(self._mirror, oid, content)
