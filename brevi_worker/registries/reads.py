"""Which requests are reads of a registry's packages, and so get its credentials.

A registry's host often serves much else to the same token: a forge's whole API, or the token itself. So it is not
enough that a request is a GET for that host. It must ask for one package's page, or for a package's file.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from brevi_worker.registries.registry import Kind, Origin, Registry

# After the registry's own path.
_PAGE: dict[Kind, re.Pattern[str]] = {
    "python": re.compile(r"(/[\w.-]+)?(/|/index\.html)?"),
    "npm": re.compile(r"(/@[\w.~-]+)?/[\w.~][\w.~-]*(/latest|/\d[\w.+-]*)?/?"),
}
# Anywhere on the host, since many registries keep their files beside the index, or under another project's id.
_FILE: dict[Kind, re.Pattern[str]] = {
    "python": re.compile(r".*/[^/]+-\d[^/]*\.(whl|tar\.gz|tar\.bz2|tgz|zip)(\.metadata)?"),
    "npm": re.compile(r".*\.tgz|/download/@[\w.~-]+/[\w.~-]+/\d[\w.+-]*/[0-9a-f]+"),
}
# Servers differ on where these lead. A forge's archives of whole repositories are named like source packages.
_NEVER = re.compile(r"/\.\.?(/|$)|//|[\\;%?#\x00-\x20]|/archive/")


@dataclass(frozen=True)
class Read:
    """A request that only reads from one of the worker's registries."""

    registry: Registry
    is_page: bool


def find_read(registries: Iterable[Registry], origin: Origin, method: str, target: str) -> Read | None:
    """`origin` is as the sandbox sees it, and `target` is the request's path with its query."""
    path = unquote(target.partition("?")[0])
    if method not in ("GET", "HEAD") or not path.startswith("/") or _NEVER.search(path):
        return None
    reads = []
    for registry in registries:
        if registry.origin_inside != origin:
            continue
        own_path = _path_of(registry)
        if _FILE[registry.kind].fullmatch(path):
            reads.append(Read(registry, is_page=False))
        elif path.startswith(own_path) and _PAGE[registry.kind].fullmatch(path.removeprefix(own_path)):
            reads.append(Read(registry, is_page=True))
    return max(reads, key=lambda read: _closeness(read.registry, path), default=None)


def _path_of(registry: Registry) -> str:
    return unquote(urlsplit(registry.url).path).rstrip("/")


def _closeness(registry: Registry, path: str) -> tuple[int, bool, bool]:
    """One host may have several registries, each with credentials of its own."""
    segments = path.split("/")
    own = _path_of(registry).split("/")
    shared = next((count for count, name in enumerate(own) if segments[count : count + 1] != [name]), len(own))
    return shared, bool(registry.name) and registry.name in segments, bool(registry.authorization)
