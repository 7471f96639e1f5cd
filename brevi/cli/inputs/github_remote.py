"""Where `brevi run --pr` sends its pull request."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from brevi.integrations.checkout import git
from brevi.protocol.config import GithubConfig
from brevi.protocol.errors import InvalidError
from brevi.protocol.tasks import Checkout, RunOrder

_REPOSITORY_URL = re.compile(
    r"(?:\w+://)?(?:[^/]*@)?([^/:]+)(?::\d+(?=/))?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", re.ASCII
)


def aim_at_github(order: RunOrder, checkout: Checkout, github: GithubConfig) -> int:
    """Point the order at the checkout's GitHub remote. Returns how many local commits the pull request will carry."""
    if not github.token:
        raise InvalidError("--pr needs GitHub; run `brevi connect github` first.")
    top = Path(checkout.path)
    branch = checkout.branch
    name = (branch and _git(top, "config", f"branch.{branch}.remote").strip(".")) or "origin"
    site = urlsplit(github.web_url).hostname
    found = _REPOSITORY_URL.fullmatch(_git(top, "config", f"remote.{name}.url"))
    if not found or found[1].lower() != site:
        raise InvalidError(f"The remote `{name}` of {top} is not a repository on {site}; add one, or leave out --pr.")
    checkout.forge_remote = found[2]
    tracked = _git(top, "config", f"branch.{branch}.merge").removeprefix("refs/heads/") if branch else ""
    default = _git(top, "symbolic-ref", "--quiet", f"refs/remotes/{name}/HEAD").removeprefix(f"refs/remotes/{name}/")
    order.base = tracked or default or None
    return int(_git(top, "rev-list", "--count", checkout.commit, "--not", f"--remotes={name}") or 0)


def _git(top: Path, *arguments: str) -> str:
    return git(top, *arguments).stdout.strip()
