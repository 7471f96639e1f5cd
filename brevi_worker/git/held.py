"""Held work: a head that must stay off its branch until a person approves it, kept where any worker can fetch it.

The forges start CI only for branches and tags, but a CI server that listens to webhooks may build any ref. So the
ref under refs/brevi/ points at a cover: a commit with no files, and thus no CI definitions, whose parent is the head.
The cover's message says what another worker must know to go on.
"""

from pydantic import Field, ValidationError

from brevi.protocol.base import CommitId, Shape
from brevi.protocol.work.follow_ups import ThreadReply
from brevi.protocol.worker.dispatch import Author
from brevi_worker.git import history
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.sealing import seal_commits
from brevi_worker.git.signing import Signer

_SUBJECT = "Hold the parent commit until it is approved [skip ci]"


class HeldWork(Shape):
    """A head that is kept off its branch, as its cover describes it."""

    head: CommitId
    remote_head: CommitId | None = None  # the branch that it builds on
    attempt: int
    replies: list[ThreadReply] = Field(default_factory=list)  # to be posted once it is on the branch


def held_ref(run_id: str) -> str:
    return f"refs/brevi/{run_id.replace('.', '-')}/held"


async def make_cover(mirror: Mirror, work: HeldWork, author: Author, signer: Signer | None) -> str:
    """Commit a cover for the work, and return its id."""
    empty_tree = (await mirror.git("mktree")).text
    message = f"{_SUBJECT}\n\n{work.model_dump_json()}"
    cover = await history.commit_tree(mirror, empty_tree, [work.head], message, author)
    return await seal_commits(mirror, cover, [work.head], lambda unchanged: unchanged, signer) if signer else cover


async def read_cover(mirror: Mirror, cover: str) -> HeldWork | None:
    """The work that a cover describes. None if the commit is not a cover."""
    shown = await mirror.git("log", "-1", "--format=%P%n%b", cover)
    parent, _, body = shown.text.partition("\n")
    try:
        work = HeldWork.model_validate_json(body)
    except ValidationError:
        return None
    return work if work.head == parent else None
