"""What the agent wrote under /out for brevi to read: its summary, its answers to review threads, and its memories."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from brevi.protocol.work.follow_ups import ThreadReply
from brevi.protocol.worker.frames import RunMemories
from brevi_worker.git.untrusted import read_inside
from brevi_worker.quoting import some
from brevi_worker.workspace.job import Job

MAX_SUMMARY_BYTES = 2**19
MAX_REPLIES_BYTES = 2**19
MAX_REPLY_CHARS = 10_000
MAX_MEMORIES_BYTES = 64 * 2**10
MAX_FACTS = 20
MAX_FACT_CHARS = 500

_BULLET = re.compile(r"^(?:[-*+•]|\d{1,3}[.)])\s")
_HEADING = re.compile(r"^#{1,6}[ \t]*Thread[ \t]+#?([0-9]{1,6})\b.*$", re.IGNORECASE | re.MULTILINE)


def read_outputs(job: Job, final_message: str) -> None:
    """Take the summary and the replies of a finished turn into the journal."""
    summary = _read_summary(job, final_message)
    job.journal.outputs = replace(job.journal.outputs, summary=summary, replies=tuple(_read_replies(job)))


@contextmanager
def provisional_summary(job: Job) -> Iterator[None]:
    """Within the block, the journal has a summary for unfinished work. The finished turn's must not inherit it."""
    journal = job.journal
    earlier = journal.outputs.summary
    journal.outputs = replace(journal.outputs, summary=_read_summary(job))
    try:
        yield
    finally:
        journal.outputs = replace(journal.outputs, summary=earlier)


def _read_summary(job: Job, final_message: str = "") -> str:
    return written_summary(job) or job.journal.outputs.summary or _default_summary(job, final_message)


def written_summary(job: Job) -> str:
    """What /out/summary.md says, if anything."""
    content = read_inside(job.workspace.out, "summary.md", limit=MAX_SUMMARY_BYTES + 1) or b""
    if len(content) > MAX_SUMMARY_BYTES:
        job.log.system(f"The summary is cut at {MAX_SUMMARY_BYTES // 2**10} KiB; the artifact summary.md is whole.")
    text = content[:MAX_SUMMARY_BYTES].decode("utf-8-sig", errors="replace").replace("\0", "").strip()
    marks, _, title = text.partition(" ")
    return job.log.redactor.redact(title.lstrip() if set(marks) == {"#"} else text)  # a heading's text is the subject


def _default_summary(job: Job, final_message: str) -> str:
    """The summary of a change whose agent wrote none."""
    follow_up = job.dispatch.follow_up
    earlier = job.dispatch.run.result
    if follow_up:
        title = "Address the review feedback" if follow_up.feedback.strip() else f"Rebase onto {follow_up.base_branch}"
    elif earlier and earlier.summary and job.journal.head != job.journal.base and not final_message:
        return earlier.summary
    else:
        title = " ".join(job.dispatch.run.ticket.title.split()) or job.dispatch.run.ticket.identifier
    return f"{title}\n\n{final_message[:MAX_SUMMARY_BYTES]}".strip()


def _read_replies(job: Job) -> list[ThreadReply]:
    """The answers in /out/replies.md, in the threads' order. A number that the host did not give answers nothing."""
    follow_up = job.dispatch.follow_up
    if follow_up is None or not follow_up.thread_ids:
        return []
    answers = _answers(_replies_file(job))
    threads = dict(enumerate(follow_up.thread_ids, 1))
    unanswered = [f"Thread {number}" for number in threads if number not in answers]
    if unanswered:
        job.log.system(f"/out/replies.md has no answer to {some(unanswered)}.")
    return [ThreadReply(thread_id=threads[number], text=answers[number]) for number in threads if number in answers]


def _replies_file(job: Job) -> str:
    content = read_inside(job.workspace.out, "replies.md", limit=MAX_REPLIES_BYTES) or b""
    if len(content) == MAX_REPLIES_BYTES:
        content = content[: content.rfind(b"\n") + 1]  # half a secret would get past the redactor
    return job.log.redactor.redact(content.decode("utf-8-sig", errors="replace").replace("\0", ""))


def _answers(markdown: str) -> dict[int, str]:
    """Each thread's number with its answer. A later answer to the same thread replaces an earlier one."""
    _, *parts = _HEADING.split(markdown)
    texts = zip(map(int, parts[::2]), map(str.strip, parts[1::2]), strict=True)
    return {number: _shortened(text) for number, text in texts if text}


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_REPLY_CHARS else text[: MAX_REPLY_CHARS - 1] + "…"


def harvest_memories(job: Job) -> None:
    """Send the facts in /out/memories.md. Each goes once, though a run that resumes leaves the same file twice."""
    if not job.dispatch.prompts.record_memories:
        return
    content = read_inside(job.workspace.out, "memories.md", limit=MAX_MEMORIES_BYTES) or b""
    facts = _facts(job.log.redactor.redact(content.decode("utf-8-sig", errors="replace")))
    outputs = job.journal.outputs
    learned = [fact for fact in facts if fact not in outputs.memories]
    if learned:
        job.journal.outputs = replace(outputs, memories=(*outputs.memories, *learned))
        ident = job.dispatch.run.ticket.identifier[:256]
        job.log.report(RunMemories(repo=job.dispatch.repo.remote, learned=learned, ident=ident))


def _facts(text: str) -> list[str]:
    lines = (" ".join(_BULLET.sub("", line.strip() + " ").replace("\0", "").split()) for line in text.splitlines())
    facts = (line[:MAX_FACT_CHARS] for line in lines if not line.startswith(("#", "```")) and re.search(r"\w", line))
    return list(dict.fromkeys(facts))[:MAX_FACTS]
