"""Whose name goes on the commits."""

from brevi.protocol.worker.dispatch import Author
from brevi_worker.git.remote import Remote, operator_environment
from brevi_worker.git.repository import run_git

LAST_RESORT = Author(name="brevi", email="brevi@localhost")
_MARK = " (via brevi)"


def committer_name(author: Author) -> str:
    """The committer of brevi's commits, whose author is the operator.

    It is what tells them from the operator's own: whoever amends, rebases or picks a commit becomes its committer.
    The address stays the author's, since that is what a forge checks a signature against.
    """
    return LAST_RESORT.name if author.name in ("", LAST_RESORT.name) else author.name + _MARK


def is_brevi(committer: str) -> bool:
    """Whether a commit with this committer's name is brevi's to rewrite."""
    return committer == LAST_RESORT.name or committer.endswith(_MARK)


async def find_author(local: Remote | None, dispatched: Author | None) -> Author:
    """A local repository's own identity, else the host's operator, else the worker's, else brevi."""
    if local is None and dispatched:
        return dispatched
    where = ["-C", local.url] if local else []
    query = ["config", "--show-scope", "-z", "--get-regexp", r"^user\.(name|email)$"]
    fields = (await run_git(*where, *query, env=operator_environment({}))).stdout.decode(errors="replace").split("\0")
    own: dict[str, str] = {}
    workers: dict[str, str] = {}
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, _, value = entry.removeprefix("user.").partition("\n")
        if value:
            (own if scope in ("local", "worktree") else workers)[key] = value
    # A repository often sets only the address, and takes the name from the person's global settings.
    fallback = dispatched.model_dump() if dispatched and not own else workers
    return Author(**LAST_RESORT.model_dump() | (dispatched.model_dump() if dispatched else {}) | fallback | own)
