"""Everything that the page of one pull request shows."""

from brevi.integrations.github.api import GithubApi, repo_path
from brevi.integrations.github.checks import read_checks
from brevi.integrations.github.conversation import ThreadNode, list_comments, read_threads
from brevi.integrations.github.pulls import summary_of
from brevi.integrations.github.rest import RestCommit, RestFile, RestPull, RestReview, RestSignature
from brevi.integrations.http import TryLaterError
from brevi.protocol.management.pulls import (
    PullCheck,
    PullComment,
    PullCommit,
    PullDetailResponse,
    PullFile,
    PullReview,
    PullThread,
)
from brevi.rules.pulls.ci import CommitChecks


async def gather_detail(api: GithubApi, repo_key: str, remote: str, pull: RestPull) -> PullDetailResponse:
    """Read the page's parts one after another, as GitHub asks. Those that have not changed cost no quota."""
    path = f"{repo_path(remote)}/pulls/{pull.number}"
    comments = await list_comments(api, remote, pull.number)
    reviews = await api.get_all(list[RestReview], f"{path}/reviews")
    try:
        checks = await read_checks(api, remote, pull.head.sha)
    except TryLaterError as error:  # the rest of the page is still worth showing
        checks = CommitChecks([], unread=str(error))
    return PullDetailResponse(
        pull=summary_of(repo_key, remote, pull),
        body=pull.body or "",
        draft=pull.draft,
        head_sha=pull.head.sha,
        mergeable_state=pull.mergeable_state,
        additions=pull.additions,
        deletions=pull.deletions,
        changed_files=pull.changed_files,
        comments=[PullComment(id=c.id, author=c.author, body=c.body, created_at=c.created_at) for c in comments],
        reviews=[_review(review) for review in reviews if _says_something(review)],
        threads=[_thread(thread) for thread in await read_threads(api, pull.node_id)],
        files=[_file(file) for file in await api.get_all(list[RestFile], f"{path}/files")],
        commits=[_commit(commit) for commit in await api.get_all(list[RestCommit], f"{path}/commits")],
        checks=[PullCheck(name=check.name, status=check.status, url=check.url) for check in checks.newest],
        checks_lookup_failed=bool(checks.unread),
    )


def _says_something(review: RestReview) -> bool:
    """Whether a review is worth showing. GitHub wraps each lone comment on a thread in an empty one."""
    return review.state != "PENDING" and bool(review.body or review.state != "COMMENTED")


def _review(review: RestReview) -> PullReview:
    return PullReview(author=review.author, state=review.state, body=review.body, submitted_at=review.submitted_at)


def _thread(thread: ThreadNode) -> PullThread:
    comments = [
        PullComment(
            id=comment.full_database_id,
            author=comment.author.login if comment.author else "ghost",
            body=comment.body,
            created_at=comment.created_at,
        )
        for comment in thread.submitted
    ]
    return PullThread(
        id=thread.id,
        path=thread.path,
        line=thread.line,
        outdated=thread.is_outdated,
        resolved=thread.is_resolved,
        diff_hunk=thread.submitted[0].diff_hunk or None,
        comments=comments,
    )


def _file(file: RestFile) -> PullFile:
    return PullFile(
        path=file.filename,
        previous_path=file.previous_filename,
        status=file.status,
        additions=file.additions,
        deletions=file.deletions,
        patch=file.patch,
    )


def _commit(commit: RestCommit) -> PullCommit:
    signature = commit.commit.author or RestSignature()
    author = (commit.author and commit.author.login) or signature.name
    return PullCommit(sha=commit.sha, message=commit.commit.message, author=author, date=signature.date)
