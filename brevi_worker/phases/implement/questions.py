"""An agent's question for a person: the one in /out/question.md, or in the last words of a turn that changed nothing.

A question leaves its turn unfinished, as a usage limit does. The next attempt goes on from the same journal.
"""

import re
from dataclasses import replace

from brevi.protocol.errors import BreviError
from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES, MAX_QUESTION_CHARS
from brevi_worker.git.untrusted import read_inside
from brevi_worker.workspace.job import Job

QUESTION_FILE = "question.md"

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# One that ends a sentence, and is not part of a URL or of code such as `a ? b : c`.
_QUESTION_MARK = re.compile(r"""(?<=\S)[?\u061f][*_"')\]]*(?:\s|$)|\s\?$|\uff1f""", re.MULTILINE)


class AgentAskedError(BreviError):
    """Stops the pipeline until a person has answered. It is no failure."""

    def __init__(self, question: str) -> None:
        super().__init__(f"The agent asks: {question}")
        self.question = question


def take_question(job: Job) -> str:
    """What the agent has written to /out/question.md, if anything. The file goes, so that it is asked only once."""
    out = job.workspace.out
    content = read_inside(out, QUESTION_FILE, limit=MAX_ARTIFACT_BYTES)
    if content is None or job.journal.start.is_errand:
        return ""
    text = _readable(job, content.decode("utf-8-sig", errors="replace"))
    if len(text) > MAX_QUESTION_CHARS:
        job.log.artifact(QUESTION_FILE, "document", content)
        job.log.system(f"The question is cut at {MAX_QUESTION_CHARS:,} characters; the artifact question.md has more.")
    (out / QUESTION_FILE).unlink()
    return text[:MAX_QUESTION_CHARS]


def keep_last_words(job: Job, words: str) -> None:
    """Remember how the agent ended its turn, in case that proves to have changed nothing."""
    text = _readable(job, words)
    if len(text) > MAX_QUESTION_CHARS:
        text = "…" + text[1 - MAX_QUESTION_CHARS :]  # a question comes at the end
    job.journal.conversation = replace(job.journal.conversation, last_words=text)


def stop_if_last_words_ask(job: Job) -> None:
    """For a turn that changed nothing: raise AgentAskedError if it ended with a question."""
    words = job.journal.conversation.last_words
    if _QUESTION_MARK.search(words) and not job.journal.start.is_errand:
        raise ask(job, words)


def ask(job: Job, question: str) -> AgentAskedError:
    """Note the question in the journal, and return the error that stops the run for it."""
    conversation = job.journal.conversation
    job.journal.conversation = replace(conversation, question=question, asked_in=job.attempt, is_mid_turn=True)
    job.save()
    return AgentAskedError(question)


def ask_again_if_unheard(job: Job) -> None:
    """Raise AgentAskedError if this very attempt has asked, so that a lost lease kept the question from the host."""
    conversation = job.journal.conversation
    if conversation.question and conversation.asked_in == job.attempt and not job.controls.inbox.pending:
        raise AgentAskedError(conversation.question)


def _readable(job: Job, text: str) -> str:
    """The text with no control character and no credential."""
    return job.log.redactor.redact(_CONTROLS.sub("", text)).strip()
