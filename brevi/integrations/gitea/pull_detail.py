"""Everything that the page of one pull request shows."""

import re

from brevi.integrations.gitea.api import GiteaApi
from brevi.integrations.gitea.checks import read_checks
from brevi.integrations.gitea.conversation import VERDICTS, Conversations, Thread
from brevi.integrations.gitea.pulls import Sighting, state_of, summary_of
from brevi.integrations.gitea.shapes import ChangedFile, Comment, Commit, Review
from brevi.integrations.http import RefusedError
from brevi.protocol.management.pulls import (
    PullCheck,
    PullComment,
    PullCommit,
    PullDetailResponse,
    PullFile,
    PullReview,
    PullThread,
)

MAX_DIFF_BYTES = 8 * 2**20
MAX_FILES = 3000
MAX_COMMITS = 250

_MERGEABLE_STATES = {True: "clean", False: "dirty", None: "unknown"}
_FILE_STATUSES = {"deleted": "removed", "changed": "modified"}


async def gather_detail(
    api: GiteaApi, conversations: Conversations, repo_key: str, remote: str, seen: Sighting
) -> PullDetailResponse:
    pull = seen.pull
    repo = pull.base.repo.full_name
    path = f"/repos/{repo}/pulls/{pull.number}"
    reviews = await conversations.reviews(repo, pull.number)
    checks = await read_checks(api, repo, seen.head_sha)
    patches = await _patches(api, path)
    files = await api.get_all(list[ChangedFile], f"{path}/files", most=MAX_FILES)
    commits = await api.get_all(list[Commit], f"{path}/commits", most=MAX_COMMITS, verification="false", files="false")
    return PullDetailResponse(
        pull=summary_of(api, repo_key, remote, pull),
        body=pull.body,
        draft=state_of(pull) == "draft",
        head_sha=seen.head_sha,
        mergeable_state=_MERGEABLE_STATES[seen.mergeable],
        additions=pull.additions,
        deletions=pull.deletions,
        changed_files=pull.changed_files,
        comments=[_comment(comment) for comment in await conversations.comments(repo, pull.number)],
        reviews=[_review(review) for review in reviews if _says_something(review)],
        threads=[_thread(thread) for thread in await conversations.threads(repo, pull.number, reviews)],
        files=[_file(file, patches) for file in files],
        commits=[_commit(commit) for commit in reversed(commits)],  # Gitea lists the newest first
        checks=[PullCheck(name=check.name, status=check.status, url=check.url) for check in checks.newest],
        checks_lookup_failed=bool(checks.unread),
    )


async def _patches(api: GiteaApi, path: str) -> dict[str, str]:
    """Each file's hunks, by the `a/old b/new` of its first line. The list of files has none."""
    try:
        diff = (await api.download(f"{path}.diff", max_bytes=MAX_DIFF_BYTES)).decode(errors="replace")
    except RefusedError:  # too large, so the files are listed without
        return {}
    patches = {}
    for section in re.split(r"(?m)^diff --git ", diff)[1:]:
        _, start, hunks = section.partition("\n@@")
        if start:
            patches[section.partition("\n")[0]] = "@@" + hunks.removesuffix("\n")
    return patches


def _says_something(review: Review) -> bool:
    """Whether a review is worth showing. Each lone comment on a line comes in an empty one."""
    return review.state in VERDICTS and bool(review.body or review.state != "COMMENT")


def _review(review: Review) -> PullReview:
    state = "DISMISSED" if review.dismissed else VERDICTS[review.state]
    return PullReview(author=review.author.login, state=state, body=review.body, submitted_at=review.submitted_at)


def _comment(comment: Comment) -> PullComment:
    return PullComment(id=comment.id, author=comment.author.login, body=comment.body, created_at=comment.created_at)


def _thread(thread: Thread) -> PullThread:
    return PullThread(
        id=str(thread.first.id),
        path=thread.first.path,
        line=thread.first.position or None,
        outdated=thread.review.stale,
        resolved=thread.is_resolved,
        diff_hunk=thread.first.diff_hunk or None,
        comments=[_comment(comment) for comment in thread.comments],
    )


def _file(file: ChangedFile, patches: dict[str, str]) -> PullFile:
    return PullFile(
        path=file.filename,
        previous_path=file.previous_filename or None,
        status=_FILE_STATUSES.get(file.status, file.status),
        additions=file.additions,
        deletions=file.deletions,
        patch=patches.get(f"a/{file.previous_filename or file.filename} b/{file.filename}"),
    )


def _commit(commit: Commit) -> PullCommit:
    signature = commit.commit.author
    author = commit.author.login if commit.author else signature.name
    return PullCommit(sha=commit.sha, message=commit.commit.message, author=author, date=signature.date)
