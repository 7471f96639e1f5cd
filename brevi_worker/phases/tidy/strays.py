"""Stray files: what the agent left that does not seem to belong. It hears of each once, before any push."""

from dataclasses import replace

import trio

from brevi.protocol.work.runs import FileNote
from brevi_worker.git.versions import Version, changed_versions, in_batches, list_tree, measure_files
from brevi_worker.phases.tidy.rewriting import restore_files
from brevi_worker.phases.tidy.stray_rules import is_worth_reading, judge_by_content, judge_by_size
from brevi_worker.quoting import brief, printable, some
from brevi_worker.workspace.job import Job

MAX_LISTED = 50


async def find_strays(job: Job) -> dict[Version, str]:
    """The new files of the whole change that look stray, each with the reason."""
    fork = await job.fork()
    sizes = await measure_files(job.mirror, await changed_versions(job.mirror, fork, job.journal.head, only_added=True))
    strays = {version: reason for version, size in sizes.items() if (reason := judge_by_size(size))}
    readable = {version: size for version, size in sizes.items() if is_worth_reading(version.path, size)}
    for batch in in_batches(readable):
        contents = await job.mirror.read_blobs({version.id for version in batch})
        strays |= await trio.to_thread.run_sync(_judge, batch, contents)
    if not strays:
        return {}
    in_base = {version.id for version in (await list_tree(job.mirror, fork)).values()}  # so it was only moved or copied
    in_order = sorted(strays, key=lambda version: version.path)
    return {version: strays[version] for version in in_order if version.id not in in_base}


def _judge(versions: list[Version], contents: dict[str, bytes]) -> dict[Version, str]:
    return {version: reason for version in versions if (reason := judge_by_content(version.path, contents[version.id]))}


async def ask_about_strays(job: Job, strays: dict[Version, str]) -> str | None:
    """The request of a `tidy` turn, about the files that the agent has not heard of. None if there are none."""
    journal = job.journal
    asked = set(journal.tidying.asked)
    delivered = [note for note in _notes(await _not_on_branch(job, strays)) if note.path not in asked]
    left_out = [note for note in journal.outputs.left_out if note.path not in asked]
    if not delivered and not left_out:
        return None
    paths = [note.path for note in (*delivered, *left_out)]
    job.log.system(f"Asking the agent about {some(paths)} before anything is pushed.")
    paragraphs = ["## Files that may not belong"]
    if delivered:
        paragraphs.append(
            "These would be published with your change. Delete each one that the ticket does not need, or add it "
            "to .gitignore. If one must stay, say why in the summary."
        )
        paragraphs.append(bullets(delivered))
    if left_out:
        paragraphs.append("As things stand, these will not be delivered. Make sure that your change is whole.")
        paragraphs.append(bullets(left_out))
    journal.tidying = replace(journal.tidying, asked=(*journal.tidying.asked, *paths))
    return "\n\n".join(paragraphs)


def accept_strays(job: Job, strays: dict[Version, str]) -> None:
    """Let the strays go out with the change, whose result then names them."""
    tidying = job.journal.tidying
    notes = tuple(_notes(strays))
    if notes and notes != tidying.kept:
        job.log.system(f"The change keeps {some([note.path for note in notes])}, which may not belong in it.")
    job.journal.tidying = replace(tidying, kept=notes)


async def withhold_strays(job: Job) -> None:
    """Take the strays out of unfinished work, as the agent has not had its say. They stay in its tree."""
    kept = {note.path for note in job.journal.tidying.kept}
    strays = await _not_on_branch(job, await find_strays(job))
    paths = [version.path for version in strays if printable(version.path) not in kept]
    if paths:
        job.log.system(f"The unfinished work is saved without {some([*map(printable, paths)])}.")
        await restore_files(job, paths)


async def _not_on_branch(job: Job, strays: dict[Version, str]) -> dict[Version, str]:
    on_branch = job.journal.delivery.remote_head
    if not strays or on_branch is None:
        return strays
    published = await list_tree(job.mirror, on_branch)
    return {version: reason for version, reason in strays.items() if published.get(version.path) != version}


def _notes(strays: dict[Version, str]) -> list[FileNote]:
    return [FileNote(path=printable(version.path), reason=reason) for version, reason in strays.items()]


def bullets(notes: list[FileNote]) -> str:
    lines = [f"- {brief(note.path)}: {note.reason}" for note in notes[:MAX_LISTED]]
    if len(notes) > MAX_LISTED:
        lines.append(f"- and {len(notes) - MAX_LISTED} more")
    return "\n".join(lines)
