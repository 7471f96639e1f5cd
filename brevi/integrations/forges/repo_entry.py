"""From what a person pastes to an entry of `repos`, for the command line and the dashboard alike."""

import re
from pathlib import Path
from typing import NamedTuple

from brevi.integrations.checkout import git
from brevi.protocol.documents import Json
from brevi.protocol.errors import ConflictError, InvalidError
from brevi.protocol.settings.config import Config
from brevi.rules.remotes import forge_repo, is_local, is_owner_and_name, path_under
from brevi.rules.settings.repo_entries import key_for, short_remote


class ForgeRemote(NamedTuple):
    """A repository on a forge, as a `remote` setting spells it."""

    remote: str
    connector: str  # as in `brevi connect NAME`
    is_connected: bool


def forge_remote(remote: str, config: Config) -> ForgeRemote | None:
    """None for a remote on no forge. The result has no login that was written in the remote."""
    if found := forge_repo(remote, config.forge_urls):
        forge = config.forges[found.forge]
        return ForgeRemote(f"{forge.url}/{found.path}", found.forge, bool(forge.token))
    short = short_remote(remote, config.github.web_url)
    is_connected = bool(config.github.token or config.github.app_private_key)
    return ForgeRemote(short, "github", is_connected) if is_owner_and_name(short) else None


def forge_remote_of(top: Path, name: str, config: Config) -> ForgeRemote | None:
    """The same for one of a checkout's remotes. To git, `a/b` is a folder."""
    url = git(top, "config", f"remote.{name}.url").stdout.strip()
    return None if is_owner_and_name(url) else forge_remote(url, config)


def new_repo(pasted: str, name: str | None, config: Config, *, here: Path | None) -> tuple[str, Json]:
    """The key and the entry for a remote or a folder. It may block. A relative path starts `here`."""
    entry = _entry_for(pasted.strip(), config, here)
    key = name or key_for(entry["remote"])
    if key.casefold() in map(str.casefold, config.repos):
        raise ConflictError(f'There is already a repository "{key}"; choose another name, as with --name.')
    return key, entry


def _repo_page(url: str, config: Config) -> str:
    """The address of a repository on a forge, given that of any of its pages."""
    from brevi.integrations.registry import FORGE_KINDS  # slow to import, and `brevi run` does not need it

    page = re.split(r"/-/|[?#]", url)[0]
    if found := forge_repo(page, config.forge_urls):
        kind = FORGE_KINDS.get(config.forges[found.forge].kind)
        path = None if kind and kind.has_nested_groups else found.path
    else:
        path = path_under(page, config.github.web_url)
    below = "/".join(path.split("/")[2:]) if path else ""
    return page.rstrip("/").removesuffix(f"/{below}")


def _entry_for(remote: str, config: Config, here: Path | None) -> Json:
    """A folder whose origin is on a forge stands for that repository."""
    is_path = remote in (".", "..") or (is_local(remote) and not remote.startswith("file://"))
    if not is_path and (is_owner_and_name(remote) or ":" in remote):
        on_forge = forge_remote(_repo_page(remote, config), config)
        return {"remote": on_forge.remote if on_forge else remote}
    folder = Path(remote).expanduser()
    if here is None and not folder.is_absolute():
        raise InvalidError("That is no repository; give owner/name, a git URL, or a folder's whole path on the host.")
    folder = (here or Path()) / folder
    if folder.name == ".git":
        folder = folder.parent
    if git(folder, "rev-parse", "--is-bare-repository").stdout.strip() == "true":
        return {"remote": git(folder, "rev-parse", "--absolute-git-dir").stdout.removesuffix("\n")}
    found = git(folder, "rev-parse", "--show-toplevel")
    if found.returncode:
        raise InvalidError(f"{folder} is no git checkout; give one, or owner/name, or a git URL.")
    top = found.stdout.removesuffix("\n")
    origin = forge_remote_of(folder, "origin", config)
    return {"remote": origin.remote, "path": top} if origin else {"remote": top}
