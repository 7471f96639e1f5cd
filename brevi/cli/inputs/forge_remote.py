"""Aiming `brevi run --pr` at the forge of a checkout's remote. This needs no host."""

from pathlib import Path

from brevi.integrations.checkout import git
from brevi.integrations.forges.repo_entry import forge_remote_of
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Config
from brevi.protocol.v1.tasks import Checkout, RunOrder


def aim_at_forge(order: RunOrder, checkout: Checkout, config: Config) -> int:
    """Point the order at the checkout's remote. Returns how many local commits the pull request will carry."""
    top = Path(checkout.path)
    branch = checkout.branch
    name = (branch and _git(top, "config", f"branch.{branch}.remote").strip(".")) or "origin"
    found = forge_remote_of(top, name, config)
    if found is None:
        sites = " or ".join([config.github.web_url, *config.forge_urls.values()])
        fix = "run `brevi connect NAME --url URL` for its forge, or set github.webUrl and run `brevi connect github`"
        raise InvalidError(f"The remote `{name}` of {top} is not a repository on {sites}; {fix}.")
    if not found.is_connected:
        raise InvalidError(f"--pr needs the repository's forge; run `brevi connect {found.connector}` first.")
    checkout.forge_remote = found.remote
    tracked = _git(top, "config", f"branch.{branch}.merge").removeprefix("refs/heads/") if branch else ""
    default = _git(top, "symbolic-ref", "--quiet", f"refs/remotes/{name}/HEAD").removeprefix(f"refs/remotes/{name}/")
    order.base = tracked or default or None
    return int(_git(top, "rev-list", "--count", checkout.commit, "--not", f"--remotes={name}") or 0)


def _git(top: Path, *arguments: str) -> str:
    return git(top, *arguments).stdout.strip()
