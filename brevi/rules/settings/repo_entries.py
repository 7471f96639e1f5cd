"""Turning what a person pastes into an entry of `repos`."""

import re
from urllib.parse import urlsplit

from brevi.rules.remotes import path_under


def short_remote(remote: str, site_url: str) -> str:
    """`owner/name` for any spelling of a repository on this site, since only that form gets pull requests."""
    host = re.escape(urlsplit(site_url).hostname or "")
    start = rf"(?:(?:https?|ssh)://(?:[^/@]+@)?{host}(?::\d+)?/|[^/@:]+@{host}:)"
    found = re.fullmatch(rf"{start}([\w.-]+/[\w.-]+?)(?:\.git)?/?", remote, re.ASCII | re.IGNORECASE)
    return found[1] if found else remote


def repo_of_page(address: str, site_url: str) -> str | None:
    """`owner/name` for an address on this site as a browser shows it. One with a login of its own is meant for git."""
    is_page = re.match(r"https?://[^/@]+/", address, re.IGNORECASE)
    path = path_under(re.split(r"[?#]", address)[0], site_url) if is_page else None
    return "/".join(path.split("/")[:2]) if path else None


def key_for(remote: str) -> str:
    """A key of `repos` for this remote. It has no dots, so that it is one part of a setting's path."""
    name = re.split(r"[/:@]", remote.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    return re.sub(r"[^\w-]+", "-", name).strip("-").lower() or "repo"
