"""Putting a tree's tracked files back, so that each check sees the commit whatever ran before it."""

import os
import posixpath
import shutil
from collections.abc import Sequence
from pathlib import Path

from brevi_worker.git.mirror import Mirror
from brevi_worker.git.repository import LFS_FILTER, GitError, create_git_dir
from brevi_worker.git.snapshot import mirror_binds
from brevi_worker.git.sources import Part
from brevi_worker.sandbox.spec import WORKSPACE, Bind, SandboxSpec
from brevi_worker.workspace.disk import SandboxSite
from brevi_worker.workspace.job import Job

_GIT_DIRS = "/tracked"
_CONFIG = "[core]\n\tsafecrlf = false\n\tbigFileThreshold = 8m\n"  # a larger file is never held in memory


class TrackedFiles:
    """An index of its own for each repository in a tree. The checks' sandbox never sees these."""

    def __init__(self, job: Job, site: SandboxSite, parts: Sequence[Part]) -> None:
        """Make it right after the checkout, while the tree's indexes are still our own."""
        self._job = job
        self._parts = parts
        git_dirs = site.path / "tracked"
        for number, part in enumerate(parts):
            git_dir = git_dirs / str(number)
            config = _CONFIG + (LFS_FILTER if part.uses_lfs else "")
            objects = Mirror(job.disk.mirrors / part.mirror).sandbox_path
            create_git_dir(git_dir, like=part.commit, config=config, head=part.commit, objects_from=objects)
            shutil.copy2(site.tree / part.path / ".git/index", git_dir / "index")
        binds = [*mirror_binds(job.disk.mirrors, parts), Bind(git_dirs, _GIT_DIRS, writable=True)]
        self._spec = SandboxSpec(workspace=site.tree, binds=binds)

    async def put_back(self, *, keep: Sequence[str] | None = ()) -> list[str]:
        """Returns the paths that had changed. Those in `keep`, or with None all, stay as they now are for good."""
        script = Path(__file__).with_name("tracked.sh").read_text()
        mode = "keep-all" if keep is None else "keep-listed"
        changed = []
        for number, part in enumerate(self._parts):
            kept = [posixpath.relpath(path, part.path or ".") for path in keep or () if self._owner(path) == part]
            argv = ["bash", "-c", script, "tracked", f"{WORKSPACE}/{part.path}", f"{_GIT_DIRS}/{number}", mode]
            listing = b"".join(os.fsencode(path) + b"\0" for path in kept)
            done = await self._job.sandboxes.capture(self._spec, argv, stdin=listing)
            if done.exit_code:
                cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise GitError(f"git cannot put back the files that a check changed ({cause}); correct that check.")
            paths = done.stdout.decode(errors="replace").split("\0")[:-1]
            changed += [posixpath.join(part.path, path) for path in paths]
        return changed

    def _owner(self, path: str) -> Part:
        """The innermost repository that holds `path`. Parents come first among the parts."""
        return next(part for part in reversed(self._parts) if not part.path or path.startswith(f"{part.path}/"))
