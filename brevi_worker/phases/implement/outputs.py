"""The agent's answers to the review threads of a follow-up."""

import re

from brevi.protocol.follow_ups import ThreadReply
from brevi.protocol.frames import RunMemories
from brevi_worker.git.untrusted import read_inside
from brevi_worker.quoting import some
from brevi_worker.workspace.job import Job

MAX_REPLIES_BYTES = 2**19
MAX_REPLY_CHARS = 10_000
MAX_MEMORIES_BYTES = 64 * 2**10
MAX_FACTS = 20
MAX_FACT_CHARS = 500

_BULLET = re.compile(r"^(?:[-*+•]|\d{1,3}[.)])\s")
_HEADING = re.compile(r"^#{1,6}[ \t]*Thread[ \t]+#?([0-9]{1,6})\b.*$", re.IGNORECASE | re.MULTILINE)


def read_replies(job: Job) -> list[ThreadReply]:
    """In the threads' order. A number that the host did not give answers nothing."""
    follow_up = job.dispatch.follow_up
    if follow_up is None or not follow_up.thread_ids:
        return []
    answers, threads = _answers(_read(job)), dict(enumerate(follow_up.thread_ids, 1))
    if unanswered := [f"Thread {number}" for number in threads if number not in answers]:
        job.log.system(f"/out/replies.md has no answer to {some(unanswered)}.")
    return [ThreadReply(thread_id=threads[number], text=answers[number]) for number in threads if number in answers]


def _read(job: Job) -> str:
    content = read_inside(job.workspace.out, "replies.md", limit=MAX_REPLIES_BYTES) or b""
    if len(content) == MAX_REPLIES_BYTES:
        content = content[: content.rfind(b"\n") + 1]  # half a secret would get past the redactor
    return job.log.redactor.redact(content.decode("utf-8-sig", errors="replace").replace("\0", ""))


def _answers(markdown: str) -> dict[int, str]:
    """A later answer to the same thread replaces an earlier one."""
    _, *parts = _HEADING.split(markdown)
    texts = zip(map(int, parts[::2]), map(str.strip, parts[1::2]), strict=True)
    return {number: _shortened(text) for number, text in texts if text}


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_REPLY_CHARS else text[: MAX_REPLY_CHARS - 1] + "…"


def harvest_memories(job: Job) -> None:
    """Each fact goes once, though a run that is parked and resumed leaves the same file twice."""
    if not job.dispatch.prompts.record_memories:
        return
    content = read_inside(job.workspace.out, "memories.md", limit=MAX_MEMORIES_BYTES) or b""
    facts = _facts(job.log.redactor.redact(content.decode("utf-8-sig", errors="replace")))
    if learned := [fact for fact in facts if fact not in job.journal.memories]:
        job.journal.memories += learned
        ident = job.dispatch.run.ticket.identifier[:256]
        job.log.report(RunMemories(repo=job.dispatch.repo.remote, learned=learned, ident=ident))


def _facts(text: str) -> list[str]:
    lines = (" ".join(_BULLET.sub("", line.strip() + " ").replace("\0", "").split()) for line in text.splitlines())
    facts = (line[:MAX_FACT_CHARS] for line in lines if not line.startswith(("#", "```")) and re.search(r"\w", line))
    return list(dict.fromkeys(facts))[:MAX_FACTS]
