"""What a repository's `remote` setting means."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from brevi.protocol.settings.commits import DEFAULT_BRANCH_PREFIX

_SCP_FORM = re.compile(r"(?P<login>[^/@:]+@)?(?P<host>\[[^]/]+\]|[^/@:]+):(?!//)(?P<path>.*)")
_REPO_PATH = re.compile(r"[\w.+-]+(?:/[\w.+-]+)+", re.ASCII)
_SSH_SCHEMES = ("ssh", "git+ssh")


class ForgeRepo(NamedTuple):
    """A repository on one of the `forges`."""

    forge: str  # the forge's name
    path: str  # as in owner/name, or group/subgroup/name


class _Place(NamedTuple):
    """Where a URL or an scp-style remote points."""

    is_ssh: bool
    host: str
    port: int | None  # None for the usual ports of the web
    path: str  # with no slash at either end


def is_local(remote: str) -> bool:
    return remote.startswith(("/", "~", "./", "../", "file://"))


@lru_cache(maxsize=1024)  # each step of a run asks where it is delivered
def is_owner_and_name(remote: str) -> bool:
    """Whether it is the short form, `owner/name`, which names no site and so needs a forge to say where it is."""
    return not is_local(remote) and re.fullmatch(r"[\w.-]+/[\w.-]+", remote, re.ASCII) is not None


def path_under(remote: str, site_url: str) -> str | None:
    """The path of the repository that an http(s), ssh or scp-style remote names on this site. None if it is elsewhere.

    A site's ssh server has a port of its own, and knows nothing of the sub-path that its pages are served under.
    """
    place = _place_of(remote)
    site = _place_of(site_url)
    if place is None or site is None or place.host != site.host:
        return None
    path = place.path.removesuffix(".git")
    below = path.removeprefix(f"{site.path}/")
    if place.is_ssh:
        below = below if "/" in below else path  # the owner may have the sub-path's name
    elif place.port != site.port or (site.path and below == path):
        return None
    is_plain = _REPO_PATH.fullmatch(below) and not {".", "..", "-"} & set(below.split("/"))
    return below if is_plain else None


def forge_repo(remote: str, urls: Mapping[str, str]) -> ForgeRepo | None:
    """The forge that a remote lies under, given each forge's URL by its name.

    Where one forge is served below another, the inner one has it. An ssh remote that two could have is on neither.
    """
    found = [ForgeRepo(name, path) for name, url in urls.items() if (path := path_under(remote, url))]
    found.sort(key=lambda repo: len(repo.path))
    if len(found) > 1 and found[0].path == found[1].path:
        return None
    return found[0] if found else None


def branch_for(identifier: str, prefix: str = DEFAULT_BRANCH_PREFIX) -> str:
    return prefix + re.sub(r"[^a-z0-9]+", "-", identifier.lower()).strip("-")


def _place_of(remote: str) -> _Place | None:
    """None for a path, for owner/name, and for a URL that is malformed or of another scheme."""
    if is_local(remote):
        return None
    if scp := _SCP_FORM.fullmatch(remote):
        return _Place(True, scp["host"].strip("[]").lower(), None, scp["path"].strip("/"))
    try:
        parts = urlsplit(remote)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in ("http", "https", *_SSH_SCHEMES) or not parts.hostname or parts.query or parts.fragment:
        return None
    is_usual_port = (parts.scheme, port) in (("http", 80), ("https", 443))
    return _Place(parts.scheme in _SSH_SCHEMES, parts.hostname, None if is_usual_port else port, parts.path.strip("/"))


def is_branch_name(name: str) -> bool:
    """Whether git would take it, by the rules of git-check-ref-format."""
    return name != "@" and not re.search(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[./]$", name)
