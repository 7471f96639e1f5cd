"""What a repository's `remote` setting means."""

import re


def is_local(remote: str) -> bool:
    return remote.startswith(("/", "~", "./", "../", "file://"))


def is_github(remote: str) -> bool:
    """Only the `owner/name` form gets pull requests and the GitHub token."""
    return not is_local(remote) and re.fullmatch(r"[\w.-]+/[\w.-]+", remote, re.ASCII) is not None


def branch_for(identifier: str) -> str:
    return "brevi/" + re.sub(r"[^a-z0-9]+", "-", identifier.lower()).strip("-")
