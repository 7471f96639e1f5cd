"""The look that comes before every push: no commit that holds one of brevi's credentials leaves the worker."""

import os
from collections.abc import Iterable
from typing import BinaryIO

import trio

from brevi_worker.failure import RunFailedError
from brevi_worker.git import lfs
from brevi_worker.git.base import bring
from brevi_worker.quoting import brief
from brevi_worker.redactor import Redactor, secrets_in_file
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.unpushed import mark_credential_found

OBJECTS_AT_ONCE = 256


async def refuse_credentials(job: Job) -> None:
    """Fail the run if anything that the remote lacks holds a credential: any commit's message, names or files."""
    if not job.log.redactor.knows_secrets:
        return
    published = await _published(job)
    for secret, place in (await _in_objects(job, published) | await _in_lfs_files(job)).items():
        if not await _is_published(job, secret, published):
            mark_credential_found(job.journal)
            problem = f"{brief(job.log.redactor.redact(place))} holds one of brevi's credentials, so it was not pushed"
            raise RunFailedError("secret", f"{problem}; replace the credential, keep it from the agent, and retry.")


async def _published(job: Job) -> list[str]:
    """Commits that the remote is known to have."""
    journal = job.journal
    remote = job.remote
    bases = [journal.base]
    if job.dispatch.base_commit and not remote.is_local:  # the operator's HEAD, whose own commits go along
        refs = await remote.list_refs(everything=not journal.start.base_branch)
        name = f"refs/heads/{journal.start.base_branch or refs.default_branch}"
        bases = [*(await bring(job.mirror, remote, refs, [name], await job.mirror.refs())).values()]
    return [*bases, *filter(None, [journal.delivery.remote_head, journal.delivery.side_head])]


async def _in_objects(job: Job, published: list[str]) -> dict[bytes, str]:
    """Each secret, with a place that holds it."""
    listing = await job.mirror.git("rev-list", "--objects", job.journal.head, "--not", *published)
    rows = [row.partition(" ") for row in os.fsdecode(listing.stdout).split("\n") if row]
    found: dict[bytes, str] = {}
    for start in range(0, len(rows), OBJECTS_AT_ONCE):
        places = {
            object_id: f"The path {path}" if path else "A file's name" if has_path else f"The commit {object_id[:12]}"
            for object_id, has_path, path in rows[start : start + OBJECTS_AT_ONCE]
        }
        with job.mirror.scratch_file() as batch:
            await job.mirror.git("cat-file", "--batch", stdin="\n".join([*places, ""]).encode(), stdout=batch)
            found |= await trio.to_thread.run_sync(_search_batch, job.log.redactor, batch, places.values())
    return found


def _search_batch(redactor: Redactor, batch: BinaryIO, places: Iterable[str]) -> dict[bytes, str]:
    """Search the output of `git cat-file --batch`.

    For each place it has a line that ends in a size, that many bytes, and a line break.
    """
    found: dict[bytes, str] = {}
    batch.seek(0)
    for place in places:
        size = int(batch.readline().split()[-1])
        found |= dict.fromkeys(secrets_in_file(redactor, batch, size), place)
        batch.read(1)
    return found


async def _in_lfs_files(job: Job) -> dict[bytes, str]:
    mirror = job.mirror
    head = job.journal.head
    found: dict[bytes, str] = {}
    if (await job.source(head)).inventory.uses_lfs:
        for oid in await lfs.changed_objects(mirror, job.base.commit, head):
            path = mirror.path / lfs.object_path(oid)
            if path.exists():
                with path.open("rb") as file:
                    secrets = await trio.to_thread.run_sync(
                        secrets_in_file, job.log.redactor, file, path.stat().st_size
                    )
                found |= dict.fromkeys(secrets, f"The Git LFS file {oid[:12]}")
    return found


async def _is_published(job: Job, secret: bytes, published: list[str]) -> bool:
    """Whether the remote has the secret already.

    A registry's address among `setupSecrets`, for one, is in every version of a lock file.
    """
    if not published or b"\n" in secret:  # git would look for each line by itself
        return False
    search = ["grep", "--quiet", "--fixed-strings", "-f", "-", *published, "--"]
    return (await job.mirror.git(*search, stdin=secret, ok=(0, 1))).code == 0
