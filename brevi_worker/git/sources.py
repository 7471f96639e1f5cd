"""Gathering everything that a commit's working tree needs: its submodules, and their LFS files and its own."""

import posixpath
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from brevi.protocol.worker.dispatch import GitAccess
from brevi.rules.remotes import is_local
from brevi_worker.git.inventory import Inventory, take_inventory
from brevi_worker.git.lfs import fetch_lfs
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Remote, resolve_remote
from brevi_worker.git.repository import GitError


@dataclass(frozen=True)
class Part:
    """One repository in a working tree."""

    path: str  # "" for the top
    mirror: str  # its folder's name
    commit: str
    uses_lfs: bool


@dataclass(frozen=True)
class ContentOrigin:
    """Where one repository's content comes from."""

    mirror: Mirror
    remote: Remote
    checkout: Path | None = None  # the operator's own, which is nearer and may hold unpushed commits

    @property
    def sources(self) -> list[Remote]:
        has_checkout = self.checkout and (self.checkout / ".git").exists() and str(self.checkout) != self.remote.url
        return [Remote(str(self.checkout)), self.remote] if has_checkout else [self.remote]


@dataclass(frozen=True)
class PartGatherer:
    """Brings a commit's submodules and LFS files into the mirrors."""

    access: GitAccess
    open_mirror: Callable[[Remote], Awaitable[Mirror]]

    async def gather(self, origin: ContentOrigin, wanted: Inventory, trusted: Inventory, path: str = "") -> list[Part]:
        """Fetch all that `wanted` needs, and return its parts, parents first.

        Addresses are read from `trusted` alone, since they are used with the worker's credentials.
        """
        if wanted.uses_lfs:
            await fetch_lfs(origin.mirror, wanted.commit, origin.sources, trusted)
        parts = [Part(path, origin.mirror.path.name, wanted.commit, wanted.uses_lfs)]
        urls = await _submodule_urls(origin.mirror, trusted) if wanted.submodules else {}
        for name, commit in wanted.submodules.items():
            inner_path = posixpath.join(path, name)
            if name not in trusted.submodules:
                raise GitError(f"The change adds the submodule {inner_path}; add it to the base branch by hand first.")
            if name in urls:
                inner = await self._locate(origin, name, urls[name])
                parts += await self._gather_submodule(inner, commit, trusted.submodules[name], inner_path)
        return parts

    async def _gather_submodule(self, origin: ContentOrigin, commit: str, trusted_commit: str, path: str) -> list[Part]:
        inventories = {}
        for needed in {commit, trusted_commit}:
            try:
                await origin.mirror.obtain(needed, *origin.sources)
            except GitError as error:
                raise GitError(f"The submodule {path} is not to be had: {error}") from error
            inventories[needed] = await take_inventory(origin.mirror, needed)
        return await self.gather(origin, inventories[commit], inventories[trusted_commit], path)

    async def _locate(self, parent: ContentOrigin, name: str, url: str) -> ContentOrigin:
        if url.startswith(("./", "../")):
            url = _join_url(parent.remote.url, url)
        elif url.startswith("-") or ((is_local(url) or ":" not in url) and not parent.remote.is_local):
            raise GitError(f"The submodule {name} points at a path on the worker; give it a URL in .gitmodules.")
        remote = self._resolve(url, parent.remote)
        beside = parent.checkout or (Path(parent.remote.url) if parent.remote.is_local else None)
        return ContentOrigin(await self.open_mirror(remote), remote, beside / name if beside else None)

    def _resolve(self, url: str, parent: Remote) -> Remote:
        """A submodule's remote.

        One on the same site as its parent is reached with the parent's login, and so not by SSH.
        """
        site = urlsplit(parent.url)
        if not parent.login:
            return resolve_remote(url, self.access)
        ssh = re.fullmatch(rf"(?:ssh://)?git@{re.escape(site.hostname or '')}[:/](.+)", url)
        remote = resolve_remote(f"{site.scheme}://{site.netloc}/{ssh[1]}" if ssh else url, self.access)
        return Remote(remote.url, remote.login or parent.login)  # a login names its site, and goes nowhere else


async def _submodule_urls(mirror: Mirror, inventory: Inventory) -> dict[str, str]:
    """The address of each submodule that `git submodule update` would check out, by its path."""
    entry = inventory.files.get(".gitmodules")
    settings = await mirror.read_settings(entry.id) if entry else {}
    sections = [key.removesuffix("path") for key in settings if key.endswith(".path")]
    return {
        settings[f"{section}path"].rstrip("/"): settings[f"{section}url"]
        for section in sections
        if f"{section}url" in settings and settings.get(f"{section}update") != "none"
    }


def _join_url(parent: str, relative: str) -> str:
    """Resolve a submodule's relative URL as git does: the parent's counts as a folder."""
    site = re.match(r"[a-z+]+://[^/]*|[^/]*:|", parent)
    assert site  # the last alternative matches anything
    return site[0] + posixpath.normpath(posixpath.join(parent[site.end() :], relative))
