"""The agent's answers to the review threads of a follow-up."""

import re

from brevi.protocol.follow_ups import ThreadReply
from brevi_worker.git.untrusted import read_inside
from brevi_worker.phases.failure import some
from brevi_worker.phases.job import Job

MAX_FILE_BYTES = 2**19
MAX_REPLY_CHARS = 10_000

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
    content = read_inside(job.workspace.out, "replies.md", limit=MAX_FILE_BYTES) or b""
    if len(content) == MAX_FILE_BYTES:
        content = content[: content.rfind(b"\n") + 1]  # half a secret would get past the redactor
    return job.log.redactor.redact(content.decode("utf-8-sig", errors="replace").replace("\0", ""))


def _answers(markdown: str) -> dict[int, str]:
    """A later answer to the same thread replaces an earlier one."""
    _, *parts = _HEADING.split(markdown)
    texts = zip(map(int, parts[::2]), map(str.strip, parts[1::2]), strict=True)
    return {number: _shortened(text) for number, text in texts if text}


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_REPLY_CHARS else text[: MAX_REPLY_CHARS - 1] + "…"
