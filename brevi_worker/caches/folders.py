"""Looking at folders that a sandbox has written, without following the links that it may have left."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from brevi_worker.workspace.disk import move

MAX_DEPTH = 5
# Below both of these, a copy takes about a fifth of a second. An overlay is not free either: when its sandbox ends,
# the kernel writes out all that is pending on that file system.
LARGE_FILES = 5000
LARGE_BYTES = 128 * 2**20


def is_real_folder(root: Path, name: str | Path) -> bool:
    """Whether `name` is a folder, with no link on the way to it."""
    return _has_no_link(root, name) and os.path.isdir(root / name)  # noqa: PTH112 (Path's raises if access is denied)


def is_vacant(root: Path, name: str | Path) -> bool:
    """Whether `name` can be made: nothing is there, and only folders are on the way to it."""
    nearest = next(path for path in (Path(name), *Path(name).parents) if os.path.lexists(root / path))
    return nearest != Path(name) and is_real_folder(root, nearest)


def has_place_for(tree: Path, name: str) -> bool:
    """Whether `name` is vacant, in a folder that the tree's commit still has."""
    return is_real_folder(tree, Path(name).parent) and is_vacant(tree, name)


def find_folders(tree: Path, names: Collection[str], *, skipping: Collection[str] = ()) -> list[str]:
    """The outermost folders with one of these names. Those named in `skipping` are not entered."""
    found = []
    for parent, folders, _ in os.walk(tree):
        here = Path(parent).relative_to(tree)
        found += [here / name for name in folders if name in names and is_real_folder(tree, here / name)]
        is_deep = len(here.parts) >= MAX_DEPTH
        folders[:] = [] if is_deep else [name for name in folders if name not in (*names, *skipping, ".git")]
    return sorted(map(str, found))


def files_under(path: Path, *, skipping: Collection[str] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Every file and link at or under `path`, outside the folders named in `skipping`."""
    if path.is_symlink() or path.is_file():
        yield str(path), path.lstat()
        return
    for parent, folders, files in os.walk(path):
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]  # noqa: PTH114 (Path is slow)
        folders[:] = [name for name in folders if name not in skipping]
        for name in (*files, *links):
            yield f"{parent}/{name}", os.lstat(f"{parent}/{name}")


def is_large(*paths: Path) -> bool:
    """Whether copying these would take a time worth saving."""
    size = 0
    for count, (_, status) in enumerate((file for path in paths for file in files_under(path)), start=1):
        size += status.st_size
        if count >= LARGE_FILES or size >= LARGE_BYTES:
            return True
    return False


def move_into(target: Path, source: Path) -> None:
    """Move the folder `source` to `target`. Where that exists, it gains what it lacks."""
    if not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            move(source, target)
        else:
            source.rename(target)
    elif is_real_folder(target.parent, target.name) and is_real_folder(source.parent, source.name):
        for child in source.iterdir():
            move_into(target / child.name, child)


def _has_no_link(root: Path, name: str | Path) -> bool:
    return os.path.realpath(root / name) == str(root.resolve() / name)
