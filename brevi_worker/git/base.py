"""Finding a repository's base, and bringing it into the mirror."""

from collections.abc import Iterable
from dataclasses import dataclass

from brevi.protocol.settings.commits import DEFAULT_BRANCH_PREFIX
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Refs, Remote, only_tags
from brevi_worker.git.repository import GitError


@dataclass(frozen=True)
class BaseRef:
    """The ref of a remote that runs start from."""

    name: str  # a full ref name, or HEAD when that is detached
    branch: str | None


def find_base(
    remote: Remote, refs: Refs, configured: str | None, branch_prefix: str = DEFAULT_BRANCH_PREFIX
) -> BaseRef:
    """The configured branch, or else the remote's default. Raises GitError if there is neither."""
    if not refs.commits:
        raise GitError(f"{remote.url} has no commits yet; make a first commit there.")
    if configured:
        if f"refs/heads/{configured}" not in refs.commits:
            raise GitError(f"{remote.url} has no branch named {configured}; correct `defaultBranch` or push it.")
        return BaseRef(f"refs/heads/{configured}", configured)
    if "HEAD" in refs.commits and refs.default_branch is None:
        return BaseRef("HEAD", None)
    # A local repository's HEAD is whatever its owner is looking at, which may be one of our branches.
    for branch in (refs.default_branch or "", "main", "master"):
        if f"refs/heads/{branch}" in refs.commits and not branch.startswith((DEFAULT_BRANCH_PREFIX, branch_prefix)):
            return BaseRef(f"refs/heads/{branch}", branch)
    raise GitError(f"Cannot tell which branch of {remote.url} is the base; set the repository's `defaultBranch`.")


async def bring(
    mirror: Mirror, remote: Remote, refs: Refs, names: Iterable[str], held: dict[str, str], *, tags: bool = False
) -> dict[str, str]:
    """The targets of those `names` that exist. Nothing is fetched if the mirror's refs, `held`, show them all."""
    wanted = {name: refs.commits[name] for name in names if name in refs.commits}
    tags = tags and refs.tags != only_tags(held)
    if tags or not set(wanted.values()) <= set(held.values()):
        return await mirror.update(remote, wanted, tags=tags)
    return wanted
