"""What a follow-up is asked to address: only what people with write access said, as others saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from brevi.integrations.forge_text import fenced
from brevi.protocol.pull_records import Question
from brevi.rules.pulls.autopilot import asks_for_work


@dataclass(frozen=True)
class Remark:
    """A comment, a review, or one comment of a review thread."""

    id: str  # unique among a pull request's comments, reviews and the comments of its threads
    author: str
    body: str
    verdict: str | None = None  # of a review, such as "changes requested"
    is_own: bool = False  # brevi wrote it


@dataclass(frozen=True)
class OpenThread:
    """A review thread that nobody has resolved."""

    id: str
    first_comment_id: int
    path: str
    line: int | None
    outdated: bool
    diff_hunk: str
    remarks: list[Remark]  # with brevi's earlier answers, which a later remark may refer to

    @property
    def asked(self) -> list[Remark]:
        """What people said on it."""
        return [remark for remark in self.remarks if not remark.is_own]


@dataclass(frozen=True)
class Feedback:
    """All that trusted people have said on one pull request, and that a round has yet to address."""

    threads: Sequence[OpenThread] = ()
    reviews: Sequence[Remark] = ()
    comments: Sequence[Remark] = ()
    answered: frozenset[str] = frozenset()  # the ids of the remarks that an earlier round has dealt with

    @property
    def remarks(self) -> list[Remark]:
        return [*(remark for thread in self.threads for remark in thread.asked), *self.reviews, *self.comments]

    @property
    def requests(self) -> list[str]:
        """The ids of the remarks that are reason enough for a round."""
        return [remark.id for remark in self.remarks if asks_for_work(remark.body, remark.verdict)]

    @property
    def questions(self) -> list[Question]:
        """The threads, each of which is owed an answer."""
        return [
            Question(thread_id=thread.id, first_comment_id=thread.first_comment_id, last_remark_id=thread.asked[-1].id)
            for thread in self.threads
        ]

    def unanswered(self) -> Self:
        """This feedback without the threads that only wait for their reviewer."""
        return replace(self, threads=[thread for thread in self.threads if thread.asked[-1].id not in self.answered])

    def to_markdown(self) -> str:
        """The feedback as the agent reads it. Empty when there is nothing to address."""
        sections = {
            "Unresolved review threads": [_thread_markdown(*numbered) for numbered in enumerate(self.threads, 1)],
            "Reviews": [_remark_markdown(review) for review in self.reviews],
            "Comments": [_remark_markdown(comment) for comment in self.comments],
        }
        return "\n\n".join("\n\n".join([f"## {heading}", *parts]) for heading, parts in sections.items() if parts)


def _thread_markdown(number: int, thread: OpenThread) -> str:
    place = thread.path + (f":{thread.line}" if thread.line else "")
    heading = f"### Thread {number}: {place}" + (" (the code has changed since)" if thread.outdated else "")
    hunk = [fenced(thread.diff_hunk, "diff")] if thread.diff_hunk else []
    return "\n\n".join([heading, *hunk, *map(_remark_markdown, thread.remarks)])


def _remark_markdown(remark: Remark) -> str:
    verdict = f" ({remark.verdict})" if remark.verdict else ""
    quoted = "\n".join(f"> {line}".rstrip() for line in remark.body.splitlines())
    return f"{'An earlier round' if remark.is_own else remark.author}{verdict}:\n{quoted}"
