"""What a repository's `remote` setting means."""

import re


def is_local(remote: str) -> bool:
    return remote.startswith(("/", "~", "./", "../", "file://"))


def is_owner_and_name(remote: str) -> bool:
    """Whether it is the short form, `owner/name`, which names no site and so needs a forge to say where it is."""
    return not is_local(remote) and re.fullmatch(r"[\w.-]+/[\w.-]+", remote, re.ASCII) is not None


def branch_for(identifier: str) -> str:
    return "brevi/" + re.sub(r"[^a-z0-9]+", "-", identifier.lower()).strip("-")
