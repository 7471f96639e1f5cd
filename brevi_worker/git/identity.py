"""Whose name goes on the commits."""

from brevi.protocol.dispatch import Author
from brevi_worker.git.remote import Remote, operator_environment
from brevi_worker.git.repository import run_git

LAST_RESORT = Author(name="brevi", email="brevi@localhost")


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
