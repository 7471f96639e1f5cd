"""Git LFS files. Their content lives in the mirror, beside git's own objects."""

import hashlib
import io
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import trio

from brevi_worker.git.inventory import Inventory
from brevi_worker.git.mirror import FETCH_SECONDS, Mirror
from brevi_worker.git.process import ProgramResult
from brevi_worker.git.push import PushError, RemoteDownError
from brevi_worker.git.remote import Remote
from brevi_worker.git.repository import GitError, complaint

LARGE_BYTES = 32 * 2**20

_PLAIN_ROW = re.compile(r"(?P<oid>[0-9a-f]{64}) [*-] (?P<path>[\w ./@+=()-]*\w)")


def object_path(oid: str) -> Path:
    return Path("lfs/objects", oid[:2], oid[2:4], oid)


async def fetch_lfs(mirror: Mirror, commit: str, sources: Sequence[Remote], trusted: Inventory) -> None:
    """Make the LFS files of `commit` present, from the first source that has them."""
    if not shutil.which("git-lfs"):
        raise GitError("This repository keeps files in Git LFS, which the worker lacks; install git-lfs there.")
    everything = ["--include=", "--exclude="]  # whatever the operator's own settings leave out
    for source in sources:
        done = await _transfer(mirror, source, trusted, "fetch", *everything, "origin", commit)
        if done.code == 0:
            return
    if source.fault(done) == "passing":
        raise source.unreadable(done)
    raise GitError(f"Cannot get the Git LFS files from {source.url} ({complaint(done)}); push them there.")


async def push_lfs(mirror: Mirror, remote: Remote, base: Inventory, head: str) -> None:
    """Upload the LFS files that `head` changes. It must come before the push that names them."""
    oids = [
        oid for oid in await changed_objects(mirror, base.commit, head) if (mirror.path / object_path(oid)).exists()
    ]
    for start in range(0, len(oids), 500):
        done = await _transfer(mirror, remote, base, "push", "--object-id", "origin", *oids[start : start + 500])
        if done.code:
            cause = complaint(done)
            error_type = RemoteDownError if remote.fault(done) == "passing" else PushError
            raise error_type(f"Cannot push Git LFS files to {remote.url} ({cause}); mend that and retry.", cause)


async def changed_objects(mirror: Mirror, old: str, new: str) -> list[str]:
    """The ids of the LFS files that differ between two commits."""
    if old == new:
        return []
    listing = await mirror.git("lfs", "ls-files", "--long", old, new, cwd=mirror.path)
    return sorted({line.split()[0] for line in listing.text.split("\n") if line})


async def large_files(mirror: Mirror, commit: str) -> dict[str, Path]:
    """The large LFS files of `commit`, with their content in the mirror. Only those whose names need no quoting."""
    large = await trio.to_thread.run_sync(_large_objects, mirror)
    if not large:
        return {}
    listing = await mirror.git("lfs", "ls-files", "--long", commit, cwd=mirror.path)
    rows = (_PLAIN_ROW.fullmatch(line) for line in listing.text.split("\n"))
    return {row["path"]: large[row["oid"]] for row in rows if row and row["oid"] in large}


def _large_objects(mirror: Mirror) -> dict[str, Path]:
    return {
        path.name: path for path in mirror.path.glob(f"lfs/objects/*/*/{'?' * 64}") if path.stat().st_size > LARGE_BYTES
    }


def store_object(mirror: Mirror, oid: str, content: io.FileIO) -> None:
    """Put an agent's LFS file into the mirror, if it matches its id, since other runs trust the mirror. It blocks."""
    if hashlib.file_digest(content, "sha256").hexdigest() != oid:
        raise GitError(f"The Git LFS file {oid[:12]} does not match its id; retry the run.")
    content.seek(0)
    target = mirror.path / object_path(oid)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, delete=False) as draft:
        shutil.copyfileobj(content, draft)
    Path(draft.name).replace(target)


async def _transfer(mirror: Mirror, remote: Remote, trusted: Inventory, *args: str) -> ProgramResult:
    settings = {
        "remote.origin.url": Path(remote.url).as_uri() if remote.is_local else remote.url,
        "lfs.storage": "lfs",  # relative, as it applies to a local remote too
        "lfs.locksverify": "false",
    }
    entry = trusted.files.get(".lfsconfig")
    if entry and not remote.is_local:
        settings |= {key: value for key, value in (await mirror.read_settings(entry.id)).items() if key == "lfs.url"}
    command = ["-C", str(mirror.path), "--git-dir", str(mirror.path), "lfs", *args]
    return await remote.ask(*command, seconds=FETCH_SECONDS, settings=settings)
