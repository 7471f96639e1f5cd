"""The part of a Cargo target folder that is safe to give to another tree.

Cargo takes a crate in the workspace to be built if its outputs are newer than its sources, and it never removes an
output whose source has gone. So nothing that was built from the tree is kept, and those crates are always compiled
again. What stays is the downloaded crates, which cannot change, and rustc's incremental state, which goes by content.
"""

import re
from collections import defaultdict
from pathlib import Path

from brevi_worker.caches.folders import find_folders, is_real_folder, move_into
from brevi_worker.git.untrusted import read_inside
from brevi_worker.sandbox.spec import HOME, WORKSPACE

MAX_READ_BYTES = 2**20
_UNIT = re.compile(r"(?P<name>.+)-(?P<hash>[0-9a-f]{16})(?P<suffix>\..*)?")
# In a dependency file, each source has a line of its own that ends in a colon. The crate's root comes first.
_FIRST_SOURCE = re.compile(rb"^([^#\n].*):$", re.MULTILINE)
_WATCHES_TREE = re.compile(rb"^cargo::?rerun-if-changed=" + WORKSPACE.encode(), re.MULTILINE)


def keep_reusable(target: Path, kept: Path) -> None:
    """Move what can be reused from the folder `target` to the same places under `kept`."""
    for fingerprints in find_folders(target, [".fingerprint"], skipping=["deps", "incremental"]):
        profile = Path(fingerprints).parent
        hashes = _downloaded_units(target / profile)
        for folder in (profile / name for name in (".fingerprint", "build", "deps")):
            for name, unit in _units_in(target, folder).items():
                if unit["hash"] in hashes:
                    move_into(kept / folder / name, target / folder / name)
        if is_real_folder(target, profile / "incremental"):
            move_into(kept / profile / "incremental", target / profile / "incremental")
    if kept.exists() and (target / "CACHEDIR.TAG").is_file():  # `cargo clean` and backup tools look for it
        move_into(kept / "CACHEDIR.TAG", target / "CACHEDIR.TAG")


def _downloaded_units(profile: Path) -> set[str]:
    """The hashes of the units of each package whose sources all lie in Cargo's home."""
    dependency_files = defaultdict(list)
    for name, unit in _units_in(profile, Path("deps")).items():
        if unit["suffix"] == ".d":
            dependency_files[unit["hash"]].append(f"deps/{name}")
    packages = defaultdict(list)
    for unit in _units_in(profile, Path(".fingerprint")).values():
        packages[unit["name"]].append(unit["hash"])
    downloaded = set()
    for package, hashes in packages.items():
        builds = [f"build/{package}-{unit_hash}" for unit_hash in hashes]
        files = [file for unit_hash in hashes for file in dependency_files[unit_hash]]
        files += [str(file.relative_to(profile)) for build in builds for file in (profile / build).glob("*.d")]
        watches_tree = any(_WATCHES_TREE.search(_read(profile, f"{build}/output")) for build in builds)
        if files and all(_is_downloaded(_read(profile, file)) for file in files) and not watches_tree:
            downloaded.update(hashes)
    return downloaded


def _is_downloaded(dependency_file: bytes) -> bool:
    source = _FIRST_SOURCE.search(dependency_file)
    return source is not None and source[1].startswith(f"{HOME}/.cargo/".encode())


def _units_in(root: Path, folder: Path) -> dict[str, re.Match[str]]:
    names = [path.name for path in (root / folder).iterdir()] if is_real_folder(root, folder) else []
    return {name: unit for name in names if (unit := _UNIT.fullmatch(name))}


def _read(root: Path, name: str) -> bytes:
    return read_inside(root, name, limit=MAX_READ_BYTES) or b""
