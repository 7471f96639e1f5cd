"""Keeping set-up from taking a public package in place of one from the worker's registry.

No list says which hosts are public registries, and a lock file or a tool may name any of them. So where a registry
replaces the public one, set-up loses the open network: whatever goes round the registry is refused, and named.
"""

import re
from pathlib import PurePosixPath

from brevi_worker.caches.node_manifests import NODE_LOCKS
from brevi_worker.git.inventory import Inventory, read_files
from brevi_worker.registries.registry import Kind, Registry
from brevi_worker.workspace.job import Job

_FILES: dict[Kind, re.Pattern[str]] = {
    "python": re.compile(r"(^|/)(pyproject\.toml|setup\.py|setup\.cfg|Pipfile(\.lock)?|requirements.*\.txt)$"),
    "npm": re.compile(r"(^|/)package\.json$"),
}
_PROGRAMS: dict[Kind, re.Pattern[str]] = {
    "python": re.compile(r"\b(pip[0-9x]?|uvx?|poetry|pdm|pipenv|hatch|tox|nox)\b"),
    "npm": re.compile(r"\b(p?npm|npx|yarn|bunx?|corepack)\b"),
}


def replacing_registry(job: Job) -> Registry | None:
    """One that stands in for a public registry which this repository's set-up may use."""
    for registry in job.sandboxes.registries().all:
        has_files = any(map(_FILES[registry.kind].search, job.base.files))
        has_programs = any(map(_PROGRAMS[registry.kind].search, job.recipe.setup or ()))
        if registry.is_default and (has_files or has_programs):
            return registry
    return None


async def find_stray_scope(job: Job, inventory: Inventory) -> str | None:
    """Says which lock file takes a scope's package from another host than the scope's registry, if one does.

    With a registry for some scopes alone, the public one has to stay within reach, so a refusal cannot catch this.
    """
    registries = job.sandboxes.registries().npm
    if not registries or any(registry.is_default for registry in registries):
        return None
    locks = [path for path in inventory.files if PurePosixPath(path).name in NODE_LOCKS]
    for path, text in (await read_files(job.mirror, inventory.files, locks)).items():
        for registry in registries:
            tarball = rf"""https?://(?:[^/@\s"]+@)?([^/:\s"]+)[^\s"]*?/({re.escape(registry.name)}/[\w.~-]+)/-/"""
            for host, package in re.findall(tarball, text.decode(errors="replace")):
                if host not in (registry.origin.host, registry.origin_inside.host):
                    return f"{path} takes {package} from {host}, but the worker has {registry.url} for that scope"
    return None
