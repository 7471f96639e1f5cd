"""What a follow-up is asked to address: only what people with write access said, as others saw it."""

from dataclasses import dataclass

from brevi.integrations.github import rest
from brevi.integrations.github.api import GithubApi, repo_path
from brevi.integrations.github.comments import list_comments
from brevi.integrations.github.pull import Pull
from brevi.integrations.github.text import fenced, is_own, visible
from brevi.integrations.github.threads import Thread, read_threads
from brevi.protocol.errors import ConflictError
from brevi.protocol.follow_ups import FollowUp

HUNK_LINES = 12  # a hunk ends at the line that the comment is about


@dataclass(frozen=True)
class Remark:
    author: str
    body: str
    verdict: str | None = None  # of a review, such as "changes requested"


@dataclass(frozen=True)
class OpenThread:
    id: str
    path: str
    line: int | None
    outdated: bool
    diff_hunk: str
    remarks: list[Remark]


@dataclass(frozen=True)
class Feedback:
    pull: Pull
    threads: list[OpenThread]
    reviews: list[Remark]
    comments: list[Remark]

    def to_follow_up(self) -> FollowUp:
        pull = self.pull
        if not pull.is_open:
            raise ConflictError(f"Pull request #{pull.number} is {pull.state}; a follow-up needs an open one")
        if pull.head_remote is None:
            raise ConflictError(f"The fork behind pull request #{pull.number} was deleted; there is nowhere to push")
        return FollowUp(
            head_remote=pull.head_remote,
            head_branch=pull.head_branch,
            base_branch=pull.base_branch,
            feedback=self.to_markdown(),
        )

    def to_markdown(self) -> str:
        """Empty when there is nothing to address."""
        sections = {
            "Unresolved review threads": [_thread_markdown(thread) for thread in self.threads],
            "Reviews": [_remark_markdown(review) for review in self.reviews],
            "Comments": [_remark_markdown(comment) for comment in self.comments],
        }
        return "\n\n".join("\n\n".join([f"## {heading}", *parts]) for heading, parts in sections.items() if parts)


async def gather_feedback(api: GithubApi, pull: Pull, since: str | None) -> Feedback:
    # GitHub's times have no fraction, so the whole of the second counts as new: a repeat beats a loss.
    start = (since or "")[: len("2000-01-01T00:00:00")]
    threads = [
        await _open_thread(api, pull.remote, thread)
        for thread in await read_threads(api, pull.node_id)
        if not thread.is_resolved
    ]
    reviews = [
        await _remark(api, pull.remote, review.person, review.body, review.state.lower().replace("_", " "))
        for review in await api.get_all(list[rest.Review], f"{repo_path(pull.remote)}/pulls/{pull.number}/reviews")
        if review.state not in ("PENDING", "DISMISSED") and (review.submitted_at or "") >= start
    ]
    comments = [
        await _remark(api, pull.remote, comment.person, comment.body)
        for comment in await list_comments(api, pull.remote, pull.number)
        if comment.created_at >= start
    ]
    return Feedback(pull, [t for t in threads if t.remarks], [r for r in reviews if r], [c for c in comments if c])


async def _open_thread(api: GithubApi, remote: str, thread: Thread) -> OpenThread:
    remarks = [
        await _remark(api, remote, comment.author.person, comment.body)
        for comment in thread.submitted
        if comment.author and not comment.is_minimized
    ]
    hunk = "\n".join(thread.submitted[0].diff_hunk.splitlines()[-HUNK_LINES:])
    return OpenThread(thread.id, thread.path, thread.line, thread.is_outdated, hunk, [r for r in remarks if r])


async def _remark(
    api: GithubApi, remote: str, person: str | None, body: str, verdict: str | None = None
) -> Remark | None:
    text = visible(body)
    if person and text and not is_own(body) and await api.can_write(remote, person):
        return Remark(person, text, verdict)
    return None


def _thread_markdown(thread: OpenThread) -> str:
    place = thread.path + (f":{thread.line}" if thread.line else "")
    heading = f"### {place}" + (" (the code has changed since)" if thread.outdated else "")
    hunk = [fenced(thread.diff_hunk, "diff")] if thread.diff_hunk else []
    return "\n\n".join([heading, *hunk, *map(_remark_markdown, thread.remarks)])


def _remark_markdown(remark: Remark) -> str:
    verdict = f" ({remark.verdict})" if remark.verdict else ""
    quoted = "\n".join(f"> {line}".rstrip() for line in remark.body.splitlines())
    return f"{remark.author}{verdict}:\n{quoted}"
