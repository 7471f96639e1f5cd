"""Sending the facts that the agent wrote down for later runs."""

import re

from brevi.protocol.frames import RunMemories
from brevi_worker.git.untrusted import read_inside
from brevi_worker.phases.job import Job

MAX_FILE_BYTES = 64 * 2**10
MAX_FACTS = 20
MAX_FACT_CHARS = 500

_BULLET = re.compile(r"^(?:[-*+•]|\d{1,3}[.)])\s")


def harvest_memories(job: Job) -> None:
    """Each fact goes once, though a run that is parked and resumed leaves the same file twice."""
    if not job.dispatch.prompts.record_memories:
        return
    content = read_inside(job.workspace.out, "memories.md", limit=MAX_FILE_BYTES) or b""
    facts = _facts(job.log.redactor.redact(content.decode("utf-8-sig", errors="replace")))
    if learned := [fact for fact in facts if fact not in job.journal.memories]:
        job.journal.memories += learned
        ident = job.dispatch.run.ticket.identifier[:256]
        job.log.report(RunMemories(repo=job.dispatch.repo.remote, learned=learned, ident=ident))


def _facts(text: str) -> list[str]:
    lines = (" ".join(_BULLET.sub("", line.strip() + " ").replace("\0", "").split()) for line in text.splitlines())
    facts = (line[:MAX_FACT_CHARS] for line in lines if not line.startswith(("#", "```")) and re.search(r"\w", line))
    return list(dict.fromkeys(facts))[:MAX_FACTS]
