"""Moving one ref of the remote: under the lease, never with a credential, and safe to repeat."""

import contextlib

import trio

from brevi.protocol.worker.frames import Outage
from brevi_worker.failure import RunFailedError
from brevi_worker.git.lfs import push_lfs
from brevi_worker.git.push import ContentRefusedError, PushError, PushRefusedError, RemoteDownError, push, refusal_kind
from brevi_worker.git.repository import GitError
from brevi_worker.outage import OutageError
from brevi_worker.phases.deliver.leaks import refuse_credentials
from brevi_worker.workspace.job import Job

RETRY_SECONDS = (1, 5)


async def push_head(job: Job, ref: str, expected: str | None, *, cover: str | None = None) -> str | None:
    """Push the head, or a `cover` of it. Returns what `ref` then points at: ours, or what someone else put there."""
    head = job.journal.head
    target = cover or head
    waits = iter(RETRY_SECONDS)
    last_outage = None  # of the try before
    await refuse_credentials(job)
    while True:
        try:
            if (await job.source(head)).inventory.uses_lfs:
                await push_lfs(job.mirror, job.branch_remote, job.base, head)
            await job.reporter.confirm_lease()
            await push(job.mirror, job.branch_remote, target, ref, expected=expected)
            job.report_reached("push")
            return target
        except PushError as error:
            with contextlib.suppress(GitError, OutageError):
                found = await look_up(job, ref)
                if found != expected:
                    return found
            if kind := refusal_kind(error.said):
                raise ContentRefusedError(error, kind) from error
            wait = next(waits, None)
            if isinstance(error, PushRefusedError):
                raise
            outage = error if isinstance(error, RemoteDownError) else None
            if wait is None:
                # Any other failure is believed only if it came twice in a row, since a stray 401 may end an outage.
                if down := outage or last_outage:
                    message = f"Cannot push to {job.branch_remote.url} for now ({down.cause})."
                    raise OutageError(message, Outage(dependency="push")) from error
                raise
            last_outage = outage
            job.log.system(f"The push failed; trying again in {wait} s.")
        await trio.sleep(wait)


async def replace_own_ref(job: Job, ref: str, expected: str | None, *, cover: str | None = None) -> None:
    """Push the head to a ref that is this run's alone, where anything unexpected is an older checkpoint of ours."""
    target = cover or job.journal.head
    found = await push_head(job, ref, expected, cover=cover)
    if found != target and await push_head(job, ref, found, cover=cover) != target:
        raise RunFailedError("conflict", f"Someone keeps pushing to {ref}; retry the run.")


async def delete_own_ref(job: Job, ref: str, expected: str) -> bool:
    """Delete a ref of this run's, and return whether it is gone. One that is left harms nobody, so that is no error."""
    await job.reporter.confirm_lease()
    try:
        await push(job.mirror, job.branch_remote, None, ref, expected=expected)
    except PushError:
        return False
    return True


async def look_up(job: Job, ref: str) -> str | None:
    """Where `ref` points on the branch's remote now."""
    return (await job.branch_remote.list_refs(everything=not ref.startswith("refs/heads/"))).commits.get(ref)
