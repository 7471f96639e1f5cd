"""Whether a change to Node's manifests leaves the base's `node_modules` a sound start for the install.

Given an installed folder, each package manager adds and replaces packages to match the manifest. What it does not
undo is the work of an install script or a patch, and Bun keeps packages that are no longer asked for.
"""

import json
import posixpath
from collections.abc import Collection
from typing import Any

from brevi_worker.git.inventory import Inventory, read_files
from brevi_worker.git.mirror import Mirror

NODE_LOCKS = ("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb")

_MANIFEST = "package.json"
_DEPENDENCY_LISTS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_INSTALL_SETTINGS = (
    *("name", "workspaces", "packageManager", "overrides", "resolutions", "pnpm", "dependenciesMeta"),
    *("patchedDependencies", "trustedDependencies"),
)


async def can_update_in_place(mirror: Mirror, base: Inventory, head: Inventory, changed: Collection[str]) -> bool:
    """`changed` are the files that the install depends on and that differ between the two commits."""
    is_in_both = all(path in base.files and path in head.files for path in changed)
    if not is_in_both or any(posixpath.basename(path) not in (_MANIFEST, *NODE_LOCKS) for path in changed):
        return False
    manifests = [path for path in changed if posixpath.basename(path) == _MANIFEST]
    before = await read_files(mirror, base.files, manifests)
    after = await read_files(mirror, head.files, manifests)
    try:
        return all(_takes_nothing_away(json.loads(before[path]), json.loads(after[path])) for path in manifests)
    except (ValueError, AttributeError, TypeError, RecursionError):  # the install will say what is wrong with it
        return False


def _takes_nothing_away(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return _dependencies(before) <= _dependencies(after) and _how_it_installs(before) == _how_it_installs(after)


def _dependencies(manifest: dict[str, Any]) -> set[tuple[str, str]]:
    return {(kind, name) for kind in _DEPENDENCY_LISTS for name in manifest.get(kind, ())}


def _how_it_installs(manifest: dict[str, Any]) -> list[object]:
    """The settings and install scripts, with any other script that those name."""
    scripts = manifest.get("scripts", {})
    run = {name: scripts[name] for name in _INSTALL_SCRIPTS if name in scripts}
    while called := {name: scripts[name] for name in scripts.keys() - run.keys() if name in " ".join(run.values())}:
        run |= called
    return [run, *map(manifest.get, _INSTALL_SETTINGS)]
