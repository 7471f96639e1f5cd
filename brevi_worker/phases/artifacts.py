"""Sending the change as a diff, and the files that the agent left under /out."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES
from brevi.protocol.worker.reviews import REVIEW
from brevi_worker.git import history
from brevi_worker.git.untrusted import read_inside
from brevi_worker.quoting import some
from brevi_worker.runlog import ArtifactType
from brevi_worker.workspace.job import Job

MAX_ARTIFACTS = 100
MAX_TOTAL_BYTES = 250 * 2**20
MAX_DEPTH = 8
MAX_NAME_BYTES = 160
MAX_DIFF_BYTES = 4 * 2**20

DIFF = "changes.diff"

# The agent must not be able to replace what brevi itself reports.
_RESERVED = ("verify-", "unpushed-", "candidate-", DIFF, REVIEW)
_TYPES: dict[ArtifactType, tuple[str, ...]] = {
    "screenshot": (".png", ".jpg", ".jpeg", ".webp"),
    "recording": (".webm", ".mp4", ".mov", ".gif", ".cast"),
    "document": (".md", ".txt", ".html", ".pdf"),
    "log": (".log", ".jsonl"),
}


async def send_diff(job: Job, commit: str, name: str = DIFF) -> None:
    """Send the whole change against the base, in place of the diff of the head before."""
    diff = await history.patch(job.mirror, job.journal.base, commit, most_bytes=MAX_DIFF_BYTES + 1)
    if len(diff) > MAX_DIFF_BYTES:
        # Whole lines only: half a secret would get past the redactor.
        diff = diff[: diff.rfind(b"\n") + 1] + b"\\ The diff is cut here, at %d MiB.\n" % (MAX_DIFF_BYTES // 2**20)
    job.log.artifact(name, "document", diff)


async def send_artifacts(job: Job) -> None:
    """Send the plain files under /out, within the limits on their number and size."""
    out = job.workspace.out
    log = job.log
    demo = job.dispatch.repo.demo
    wanted = (path for path in _walk(out) if demo != "never" or not _is_demo(path))
    paths = list(islice(wanted, MAX_ARTIFACTS + 1))
    if demo == "always" and job.journal.conversation.has_agent_work and not any(map(_is_demo, paths)):
        log.system("This repository always asks for demo evidence, but the agent left none in /out/demo.")
    if len(paths) > MAX_ARTIFACTS:
        log.system(f"/out holds more than {MAX_ARTIFACTS} files; the rest are left out.")
    names: set[str] = set()
    skipped = []
    room = MAX_TOTAL_BYTES
    for path in paths[:MAX_ARTIFACTS]:
        data = read_inside(out, path, limit=MAX_ARTIFACT_BYTES + 1)
        if data is None or len(data) > room:
            skipped.append(str(path))
        elif log.artifact(_name_for(path, names), _type_of(path), data):
            room -= len(data)
        await log.room()
    if skipped:
        log.system(f"Left out {some(skipped)}: only plain files are kept, up to {MAX_TOTAL_BYTES // 2**20} MiB in all.")


def _walk(out: Path) -> Iterator[Path]:
    """The files under /out. Top-level ones come first, so that the summary is never crowded out."""
    for parent, folders, files in os.walk(out):
        here = Path(parent).relative_to(out)
        yield from (here / name for name in sorted(files, key=lambda name: (name != "summary.md", name)))
        folders[:] = sorted(folders) if len(here.parts) < MAX_DEPTH else []


def _is_demo(path: Path) -> bool:
    return path.parts[0] == "demo" and len(path.parts) > 1


def _name_for(path: Path, taken: set[str]) -> str:
    """An artifact's name for a path, which is neither one of brevi's own nor among those `taken`.

    It is added to those.
    """
    parts = path.parts[1:] if _is_demo(path) else path.parts
    name = "".join(letter if letter.isprintable() else "_" for letter in "__".join(parts))
    name = name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
    if name.startswith(_RESERVED) or name in taken:
        name = f"out{len(taken)}__{name}"
    taken.add(name)
    return name


def _type_of(path: Path) -> ArtifactType:
    return next((kind for kind, suffixes in _TYPES.items() if path.suffix.lower() in suffixes), "other")
