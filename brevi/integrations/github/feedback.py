"""What a follow-up is asked to address: only what people with write access said, as others saw it."""

from dataclasses import dataclass, replace
from typing import Self

from brevi.integrations.github import rest
from brevi.integrations.github.api import GithubApi, repo_path
from brevi.integrations.github.comments import list_comments
from brevi.integrations.github.pull import Pull
from brevi.integrations.github.text import fenced, is_own, visible
from brevi.integrations.github.threads import Thread, read_threads
from brevi.protocol.errors import ConflictError
from brevi.protocol.follow_ups import FollowUp
from brevi.protocol.pull_records import Question
from brevi.rules.pulls.autopilot import asks_for_work

HUNK_LINES = 12  # a hunk ends at the line that the comment is about


@dataclass(frozen=True)
class Remark:
    id: str  # comments, reviews and the comments of threads are numbered apart, so each kind has a prefix
    author: str
    body: str
    verdict: str | None = None  # of a review, such as "changes requested"
    is_own: bool = False


@dataclass(frozen=True)
class OpenThread:
    id: str
    first_comment_id: int
    path: str
    line: int | None
    outdated: bool
    diff_hunk: str
    remarks: list[Remark]  # with brevi's earlier answers, which a later remark may refer to

    @property
    def asked(self) -> list[Remark]:
        return [remark for remark in self.remarks if not remark.is_own]


@dataclass(frozen=True)
class Feedback:
    pull: Pull
    threads: list[OpenThread]
    reviews: list[Remark]
    comments: list[Remark]
    answered: frozenset[str] = frozenset()

    @property
    def remarks(self) -> list[Remark]:
        return [*(remark for thread in self.threads for remark in thread.asked), *self.reviews, *self.comments]

    @property
    def requests(self) -> list[str]:
        """The ids of the remarks that are reason enough for a round."""
        return [remark.id for remark in self.remarks if asks_for_work(remark.body, remark.verdict)]

    @property
    def questions(self) -> list[Question]:
        return [
            Question(thread_id=thread.id, first_comment_id=thread.first_comment_id, last_remark_id=thread.asked[-1].id)
            for thread in self.threads
        ]

    def unanswered(self) -> Self:
        """Without the threads that only wait for their reviewer."""
        return replace(self, threads=[thread for thread in self.threads if thread.asked[-1].id not in self.answered])

    def to_follow_up(self, failures: str = "") -> FollowUp:
        pull = self.pull
        if not pull.is_open:
            raise ConflictError(f"Pull request #{pull.number} is {pull.state}; a follow-up needs an open one")
        if pull.head_remote is None:
            raise ConflictError(f"The fork behind pull request #{pull.number} was deleted; there is nowhere to push")
        return FollowUp(
            head_remote=pull.head_remote,
            head_branch=pull.head_branch,
            base_branch=pull.base_branch,
            feedback="\n\n".join(filter(None, [failures, self.to_markdown()])),
            thread_ids=[thread.id for thread in self.threads],
        )

    def to_markdown(self) -> str:
        """Empty when there is nothing to address."""
        sections = {
            "Unresolved review threads": [_thread_markdown(*numbered) for numbered in enumerate(self.threads, 1)],
            "Reviews": [_remark_markdown(review) for review in self.reviews],
            "Comments": [_remark_markdown(comment) for comment in self.comments],
        }
        return "\n\n".join("\n\n".join([f"## {heading}", *parts]) for heading, parts in sections.items() if parts)


async def gather_feedback(api: GithubApi, pull: Pull, answered: frozenset[str]) -> Feedback:
    async def new(remarks: list[Remark]) -> list[Remark]:
        return await _trusted(api, pull.remote, [each for each in remarks if not (each.is_own or each.id in answered)])

    reviews = await api.get_all(list[rest.Review], f"{repo_path(pull.remote)}/pulls/{pull.number}/reviews")
    verdicts = [
        _remark(f"review-{review.id}", review.person, review.body, review.state.lower().replace("_", " "))
        for review in reviews
        if review.state not in ("PENDING", "DISMISSED")
    ]
    comments = [
        _remark(f"comment-{comment.id}", comment.person, comment.body)
        for comment in await list_comments(api, pull.remote, pull.number)
    ]
    threads = [
        await _open_thread(api, pull.remote, thread)
        for thread in (await read_threads(api, pull.node_id) if reviews else [])  # each thread is part of a review
        if not thread.is_resolved
    ]
    return Feedback(pull, [each for each in threads if each.asked], await new(verdicts), await new(comments), answered)


async def _open_thread(api: GithubApi, remote: str, thread: Thread) -> OpenThread:
    remarks = [
        _remark(f"thread-{comment.full_database_id}", comment.author.person, comment.body)
        for comment in thread.submitted
        if comment.author and not comment.is_minimized
    ]
    first, trusted = thread.submitted[0], await _trusted(api, remote, remarks)
    hunk = "\n".join(first.diff_hunk.splitlines()[-HUNK_LINES:])
    return OpenThread(thread.id, first.full_database_id, thread.path, thread.line, thread.is_outdated, hunk, trusted)


def _remark(remark_id: str, person: str | None, body: str, verdict: str | None = None) -> Remark:
    return Remark(remark_id, person or "", visible(body), verdict, is_own(body))


async def _trusted(api: GithubApi, remote: str, remarks: list[Remark]) -> list[Remark]:
    return [each for each in remarks if each.author and each.body and await api.can_write(remote, each.author)]


def _thread_markdown(number: int, thread: OpenThread) -> str:
    place = thread.path + (f":{thread.line}" if thread.line else "")
    heading = f"### Thread {number}: {place}" + (" (the code has changed since)" if thread.outdated else "")
    hunk = [fenced(thread.diff_hunk, "diff")] if thread.diff_hunk else []
    return "\n\n".join([heading, *hunk, *map(_remark_markdown, thread.remarks)])


def _remark_markdown(remark: Remark) -> str:
    verdict = f" ({remark.verdict})" if remark.verdict else ""
    quoted = "\n".join(f"> {line}".rstrip() for line in remark.body.splitlines())
    return f"{'An earlier round' if remark.is_own else remark.author}{verdict}:\n{quoted}"
