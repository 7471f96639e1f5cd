"""Everything that the page of one merge request shows."""

from brevi.integrations.gitlab.api import GitlabApi
from brevi.integrations.gitlab.checks import read_checks
from brevi.integrations.gitlab.conversation import Conversation, Review, Thread
from brevi.integrations.gitlab.merging import UNDECIDED
from brevi.integrations.gitlab.pulls import mergeable_of
from brevi.integrations.gitlab.shapes import Commit, Diff, MergeRequest, Note
from brevi.protocol.management.pulls import (
    PullCheck,
    PullComment,
    PullCommit,
    PullDetailResponse,
    PullFile,
    PullReview,
    PullSummary,
    PullThread,
)

MAX_FILES = 600
FILES_PER_PAGE = 30  # some versions answer a larger page with an error
MAX_COMMITS = 250

# By `detailed_merge_status`. Any other names a rule that is not met.
_MERGEABLE_STATES = {"mergeable": "clean", "need_rebase": "behind", "draft_status": "draft"} | dict.fromkeys(
    (*UNDECIDED, "not_open", ""), "unknown"
)


async def gather_detail(
    api: GitlabApi, project: str, route: str, request: MergeRequest, summary: PullSummary, conversation: Conversation
) -> PullDetailResponse:
    checks = await read_checks(api, project, request.sha) if request.sha else None
    files = [*map(_file, await api.get_all(list[Diff], f"{route}/diffs", most=MAX_FILES, size=FILES_PER_PAGE))]
    commits = await api.get_all(list[Commit], f"{route}/commits", most=MAX_COMMITS)
    counted = request.changes_count.removesuffix("+")
    has_conflicts = mergeable_of(request) is False
    return PullDetailResponse(
        pull=summary,
        body=request.description,
        draft=summary.state == "draft",
        head_sha=request.sha,
        mergeable_state="dirty" if has_conflicts else _MERGEABLE_STATES.get(request.detailed_merge_status, "blocked"),
        additions=sum(file.additions for file in files),
        deletions=sum(file.deletions for file in files),
        changed_files=int(counted) if counted.isdecimal() else len(files),
        comments=[_comment(note) for note in conversation.comments],
        reviews=[_review(review) for review in conversation.reviews],
        threads=[_thread(thread, request.sha) for thread in conversation.threads],
        files=files,
        commits=[_commit(commit) for commit in reversed(commits)],  # GitLab lists the newest first
        checks=[PullCheck(name=each.name, status=each.status, url=each.url) for each in checks.newest]
        if checks
        else [],
        checks_lookup_failed=bool(checks and checks.unread),
    )


def _comment(note: Note) -> PullComment:
    return PullComment(id=note.id, author=note.author.username, body=note.body, created_at=note.created_at)


def _review(review: Review) -> PullReview:
    return PullReview(
        author=review.verdict.author.username,
        state=review.state,
        body=review.summary.body if review.summary else "",
        submitted_at=review.verdict.created_at,
    )


def _thread(thread: Thread, head_sha: str) -> PullThread:
    return PullThread(
        id=thread.id,
        path=thread.path,
        line=thread.line,
        outdated=thread.is_outdated(head_sha),
        resolved=thread.is_resolved,
        comments=[_comment(note) for note in thread.notes],
    )


def _file(diff: Diff) -> PullFile:
    kinds = {"added": diff.new_file, "removed": diff.deleted_file, "renamed": diff.renamed_file}
    patch = diff.diff.removesuffix("\n") if diff.diff.startswith("@@") else ""  # a binary file has a sentence there
    signs = [line[:1] for line in patch.split("\n")]
    return PullFile(
        path=diff.new_path,
        previous_path=diff.old_path if diff.renamed_file else None,
        status=next((kind for kind, applies in kinds.items() if applies), "modified"),
        additions=signs.count("+"),
        deletions=signs.count("-"),
        patch=patch or None,
    )


def _commit(commit: Commit) -> PullCommit:
    return PullCommit(sha=commit.id, message=commit.message, author=commit.author_name, date=commit.authored_date)
