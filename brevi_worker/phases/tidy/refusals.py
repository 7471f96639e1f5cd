"""A push that the remote refuses for what is in it: a file that is too large, or a secret.

The agent is told once of each file. One that it leaves as it was, or that is refused again, is left out and named.
"""

import re
from dataclasses import replace

from brevi.protocol.work.runs import FileNote
from brevi_worker.failure import RunFailedError
from brevi_worker.git.push import ContentRefusedError
from brevi_worker.git.repository import GitError
from brevi_worker.git.versions import Version, changed_versions, measure_files, versions_brought
from brevi_worker.phases.deliver.approval import settled_commits
from brevi_worker.phases.implement.collect import add_left_out
from brevi_worker.phases.tidy.rewriting import restore_files
from brevi_worker.phases.tidy.strays import bullets
from brevi_worker.quoting import printable, some
from brevi_worker.workspace.job import Job
from brevi_worker.workspace.journal import RefusedFile

MAX_QUOTED_CHARS = 3000
# When the remote names no file, the largest are to blame only if they are this large, and most of the push.
LEAST_BLAMED_BYTES = 32 * 2**10

_REASONS = {"size": "the remote refuses it as too large", "secret": "the remote refuses it as holding a secret"}


async def note_refusal(job: Job, refusal: ContentRefusedError) -> bool:
    """Record which files were refused. Returns whether there is news for the agent, which is then in the journal."""
    journal = job.journal
    tidying = journal.tidying
    brought = await versions_brought(job.mirror, journal.head, await settled_commits(job))
    culprits = _blame(refusal, await measure_files(job.mirror, brought))
    known = {file.path for file in tidying.refused}
    reason = _REASONS[refusal.kind]
    files = [RefusedFile(path=printable(version.path), id=version.id, reason=reason) for version in culprits]
    refused = (*tidying.refused, *files)
    journal.tidying = replace(tidying, refused=refused, refused_commit=journal.head, refusal=refusal.cause)
    job.log.system(f"The remote refused {some([file.path for file in files]) or 'the push'} ({refusal.cause}).")
    if files and all(file.path in known for file in files):
        return False
    quoted = "\n".join(f"    {line}" for line in refusal.said[:MAX_QUOTED_CHARS].splitlines())
    paragraphs = ["## The push was refused", f"The remote would not take your change. It said:\n\n{quoted}"]
    if files:
        paragraphs.append(
            f"Remove or mend these files. Any that stays as it is will be left out.\n\n{bullets([*files])}"
        )
    else:
        paragraphs.append("Find what it objects to, and remove that from your files.")
    paragraphs.append("No git command is needed: brevi keeps what you remove out of every commit.")
    journal.tidying = replace(journal.tidying, refusal_request="\n\n".join(paragraphs))
    return True


def _blame(refusal: ContentRefusedError, sizes: dict[Version, int]) -> list[Version]:
    """The versions that the remote named or, for a refusal of size that names none, the largest."""
    said = "\n".join(line for line in refusal.said.splitlines() if "warning:" not in line.lower())
    named = [version for version in sizes if version.id in said or _names(said, printable(version.path))]
    if named or refusal.kind == "secret" or not sizes:
        return sorted(named, key=lambda version: version.path)
    least = max(LEAST_BLAMED_BYTES, max(sizes.values()) // 2)
    largest = [version for version, size in sizes.items() if size >= least]
    is_most_of_push = 2 * sum(sizes[version] for version in largest) > sum(sizes.values())
    return sorted(largest, key=lambda version: version.path) if is_most_of_push else []


def _names(text: str, path: str) -> bool:
    """Whether `text` names the file. A path that could be any word counts only where a message would put a file."""
    if path not in text:
        return False
    after = r"""[:,;"'`)]|\.?(\s|$)""" if re.search(r"[./]", path) else r""":\d|["'`]| is \d"""
    return re.search(rf"""(^|[\s"'`(]){re.escape(path)}({after})""", text) is not None


async def leave_out_refused_files(job: Job) -> None:
    """Take the refused versions out of the head. The agent's tree may still have them, so this follows every turn."""
    journal = job.journal
    reasons = {(file.path, file.id): file.reason for file in journal.tidying.refused}
    if not reasons:
        return
    changed = await changed_versions(job.mirror, await job.fork(), journal.head)
    found = {
        version.path: reason for version in changed if (reason := reasons.get((printable(version.path), version.id)))
    }
    if not found:
        return
    notes = [FileNote(path=printable(path), reason=reason) for path, reason in sorted(found.items())]
    names = some([note.path for note in notes])
    job.log.system(f"Left out {names}, which the remote refuses.")
    await restore_files(job, found)
    add_left_out(job, notes)
    unasked = [note.path for note in notes if note.path not in journal.tidying.asked]
    journal.tidying = replace(journal.tidying, asked=(*journal.tidying.asked, *unasked))
    if not (await job.change()).paths:
        raise RunFailedError("no-changes", f"The remote refuses {names}, which is the whole change; ask for less.")


def still_refused(job: Job) -> GitError:
    """The error that ends a run whose change the remote goes on refusing."""
    cause = job.journal.tidying.refusal
    return GitError(f"{job.branch_remote.url} refuses what the change holds ({cause}); say what to remove, and retry.")
