"""The worker's own bare copy of a remote, shared by all runs on it."""

import contextlib
import hashlib
import os
import re
import tempfile
import time
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import BinaryIO

from brevi_worker.git.locks import hold
from brevi_worker.git.partial_clones import find_promisor
from brevi_worker.git.process import ProgramResult
from brevi_worker.git.remote import Remote
from brevi_worker.git.repository import GitError, Repository, complaint, create_git_dir

FETCH_SECONDS = 2 * 3600
MAX_BUNDLE_HEADER_LINES = 100

# Checkouts borrow objects that no ref here names, so nothing is ever pruned. Every fetch is kept as one
# pack, so that a commit is never present without its files and history.
_CONFIG = """\
[core]
\tbare = true
\thooksPath = /dev/null
[gc]
\tpruneExpire = never
\tcruftPacks = true
\tautoDetach = false
[fetch]
\tunpackLimit = 1
"""


class Mirror(Repository):
    """A bare repository. Reads need no lock, as objects only ever arrive; whatever writes refs holds one."""

    @classmethod
    def of(cls, mirrors: Path, remote: Remote) -> "Mirror":
        """The mirror of `remote` in the folder `mirrors`. It need not exist yet."""
        slug = re.sub(r"[^A-Za-z0-9]+", "-", remote.url.removesuffix(".git").rpartition("/")[2]).strip("-")[:40]
        return cls(mirrors / f"{slug or 'repo'}-{_digest(remote.url)}")

    @property
    def sandbox_path(self) -> Path:
        """Where a sandbox sees it, read-only."""
        return Path("/mirrors", self.path.name)

    @property
    def use_lock(self) -> Path:
        """The lock that each run holds shared, so that the mirror is not deleted under it."""
        return self.path.with_name(f"{self.path.name}.use")

    async def refs(self) -> dict[str, str]:
        if not self.path.exists():
            return {}
        done = await self.git("for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.rpartition(" ")[::2] for line in done.text.split("\n") if line)

    async def create(self, *, like: str, seed: Remote | None = None) -> None:
        """Make the mirror if it is missing. `like` is any object id of the remote's."""
        if self.path.exists():
            return
        async with self._writing():
            if self.path.exists():
                return
            draft = Path(tempfile.mkdtemp(dir=self.path.parent, prefix=".draft-"))
            create_git_dir(draft, like=like, config=_CONFIG)
            draft.rename(self.path)
            if seed:
                # Only what the checkout has from its remotes, not private work. A failure costs nothing but speed.
                await self._fetch(seed, "+refs/remotes/*:refs/seed/*")

    async def update(self, remote: Remote, names: Iterable[str], *, tags: bool = False) -> dict[str, str]:
        """Fetch refs, and return what each one pointed at."""
        slots = {name: f"refs/fetched/{_digest(f'{remote.url} {name}')}" for name in names}
        refspecs = [f"+{name}:{slot}" for name, slot in slots.items()]
        more = ["--prune", "+refs/tags/*:refs/tags/*"] if tags else []
        async with self._writing():
            done = await self._fetch(remote, "--update-shallow", *refspecs, *more)
            if done.code:
                promisor = await find_promisor(remote)
                if promisor is None:
                    raise remote.unreadable(done)
                await self._fetch_from_partial_clone(remote, promisor, refspecs, more)
            held = await self.refs()
        return {name: held[slot] for name, slot in slots.items()}

    async def obtain(self, commit: str, *sources: Remote) -> None:
        """Make `commit` present, from the first source that has it."""
        await self.create(like=commit)
        if not await self.missing([commit]):
            return
        async with self._writing():
            for source in sources:
                # Some servers give a commit only as part of a branch.
                for refspec in (f"+{commit}:refs/fetched/last", f"+refs/heads/*:refs/all/{_digest(source.url)}/*"):
                    done = await self._fetch(source, "--update-shallow", "--prune", refspec)
                    if not await self.missing([commit]):
                        return
            for clone in sources:
                if promisor := await find_promisor(clone):
                    await self._fetch_from_partial_clone(clone, promisor, [f"+{commit}:refs/fetched/last"], [])
                    return
        raise source.unreadable(done) if done.code else GitError(f"{source.url} has no commit {commit[:12]}; push it.")

    async def take_bundle(self, bundle: BinaryIO) -> None:
        """Take in objects that an agent made. `bundle` must be unbuffered.

        Before 2.46, `git fetch` checks nothing that comes from a bundle, so the pack inside is read directly.
        """
        for _ in range(MAX_BUNDLE_HEADER_LINES):
            if bundle.readline(1024) == b"\n":
                break
        done = await self.git("index-pack", "--strict", "--fix-thin", "--stdin", stdin=bundle, ok=(0, 128))
        if done.code:
            raise GitError(f"git refused the agent's files ({complaint(done)}); retry the run.")

    async def tidy(self) -> None:
        """Repack if git thinks it due, and delete what killed transfers left."""
        async with self._writing():
            for partial in self.path.glob("objects/pack/tmp_*"):  # of transfers that were killed
                if partial.stat().st_mtime < time.time() - 2 * FETCH_SECONDS:
                    partial.unlink()
            await self.git("gc", "--auto", "--quiet")

    async def _fetch_from_partial_clone(
        self, clone: Remote, promisor: Remote, refspecs: list[str], tags: list[str]
    ) -> None:
        """Once the promisor's history is here, the clone need only send what was committed in it, which it has.

        With the promisor out of reach, the commits are taken without tags, and if need be without history.
        """
        slot = f"refs/all/{_digest(promisor.url)}"
        deepen = ["--unshallow"] if (self.path / "shallow").exists() else []
        history = await self._fetch(promisor, *deepen, f"+refs/heads/*:{slot}/*", f"+refs/tags/*:{slot}-tags/*")
        attempts = [["--unshallow", *refspecs, *tags]] if (self.path / "shallow").exists() else []
        attempts.append(["--update-shallow", *refspecs, *tags])
        if refspecs:
            attempts += [["--update-shallow", *refspecs], ["--depth=1", *refspecs]]
        for arguments in attempts:
            done = await self._fetch(clone, *arguments)
            if done.code == 0:
                return
        if refspecs:
            cause = complaint(history if history.code else done)
            problem = f"{clone.url} is a partial clone, and {promisor.url} does not give the files it lacks ({cause})"
            raise GitError(f"{problem}; make `git fetch` work there, or use a full clone.")

    async def _fetch(self, remote: Remote, *arguments: str) -> ProgramResult:
        options = [argument for argument in arguments if argument.startswith("--")]
        refspecs = [argument for argument in arguments if not argument.startswith("--")]
        quiet = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head"]
        command = ["fetch", *quiet, *options, "--", remote.url, *refspecs]
        return await remote.ask("--git-dir", self.path, *command, seconds=FETCH_SECONDS)

    @contextlib.asynccontextmanager
    async def _writing(self) -> AsyncIterator[None]:
        async with hold(self.path.with_name(f"{self.path.name}.write")):
            self._clear_stale_locks()
            yield

    def _clear_stale_locks(self) -> None:
        """Delete git's lock files. The caller holds the mirror, so any is from a git that was killed."""
        patterns = ("*.lock", "packed-refs.new", "gc.pid", "refs/**/*.lock", "objects/info/**/*.lock")
        for pattern in patterns:
            for lock in self.path.glob(pattern):
                lock.unlink(missing_ok=True)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
