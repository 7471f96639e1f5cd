"""A new working tree, which borrows its history from the mirrors.

Git runs here with the mirror's settings, in a folder that nobody has written to yet. Once a sandbox has had
the folder, git never runs in it outside one.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import trio

from brevi.protocol.worker.dispatch import Author
from brevi_worker.git import lfs
from brevi_worker.git.index import set_index_owner
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.recorder.products import ALWAYS_IGNORED
from brevi_worker.git.repository import LFS_FILTER, GitError, as_environment, copy_shallow_marks, create_git_dir, quote
from brevi_worker.git.sources import Part
from brevi_worker.sandbox.layout import USER_ID

MAX_WRITERS = 8
BLOCK_BYTES = 4096


@dataclass(frozen=True)
class GitView:
    """What git shows to whoever works in the tree."""

    branch: str
    author: Author
    refs: Mapping[str, str] = field(default_factory=dict)


async def check_out(mirrors: Path, parts: Sequence[Part], tree: Path, appearance: GitView) -> None:
    """Make `tree` a working tree of `parts`: the top repository, and then its submodules.

    `tree` may hold what `check_out_ahead` made of a commit that `can_update` to the top's.
    """
    for part in parts:
        mirror = Mirror(mirrors / part.mirror)
        folder = tree / part.path
        if folder.resolve() != tree.resolve() / part.path:  # possible where file names ignore case
            raise GitError(f"The submodule {part.path} lies behind a link; remove the link.")
        _lay_out(mirror, part, folder / ".git", appearance)
        await _write_files(mirror, part, folder, writers=min(MAX_WRITERS, len(os.sched_getaffinity(0))))
        set_index_owner(folder / ".git/index", like=part.commit, owner=USER_ID)


async def check_out_ahead(mirror: Mirror, commit: str, folder: Path) -> None:
    """Write the files and the index of a commit that has no LFS files. Nobody waits for it, so one process does it."""
    (folder / ".git").mkdir(parents=True)
    await _write_files(mirror, Part("", mirror.path.name, commit, uses_lfs=False), folder, writers=1)


async def can_update(mirror: Mirror, old: str, new: str) -> bool:
    """Whether a checkout of `old` becomes one of `new` by writing the files that differ.

    It does not if their attributes differ, since those say how any other file is written.
    """
    if old == new:
        return True
    done = await mirror.git("diff-tree", "-r", "--quiet", old, new, "--", ":(icase)*.gitattributes", ok=(0, 1, 128))
    return done.code == 0


async def checkout_bytes(mirror: Mirror, commit: str) -> int:
    """About how much disk a commit's files take, at most."""
    sizes = (await mirror.git("ls-tree", "-r", "--format=%(objectsize)", commit)).stdout.split()
    return sum(int(size) + BLOCK_BYTES for size in sizes if size.isdigit())  # a submodule has no size


def _lay_out(mirror: Mirror, part: Part, git_dir: Path, appearance: GitView) -> None:
    author = appearance.author
    branch = f"refs/heads/{appearance.branch}"
    config = f"[user]\n\tname = {quote(author.name)}\n\temail = {quote(author.email)}\n[gc]\n\tauto = 0\n"
    create_git_dir(
        git_dir,
        like=part.commit,
        config=config + (LFS_FILTER if part.uses_lfs else ""),
        head=part.commit if part.path else f"ref: {branch}",
        refs={} if part.path else {**appearance.refs, branch: part.commit},
        objects_from=mirror.sandbox_path,
    )
    copy_shallow_marks(mirror, git_dir)
    (git_dir / "info/exclude").write_text(ALWAYS_IGNORED)


async def _write_files(mirror: Mirror, part: Part, folder: Path, *, writers: int) -> None:
    settings = {
        "checkout.workers": str(writers),
        "core.attributesFile": str(Path(__file__).absolute().with_name("checkout.gitattributes")),
    }
    large = await lfs.large_files(mirror, part.commit) if part.uses_lfs else {}
    if part.uses_lfs:
        # The address keeps the tree's own .lfsconfig from sending git-lfs anywhere.
        settings |= {"filter.lfs.process": "git-lfs filter-process", "filter.lfs.required": "true"}
        settings |= {"lfs.url": mirror.path.as_uri(), "lfs.fetchinclude": ""}
        settings["lfs.fetchexclude"] = ",".join(f"/{path}" for path in large)
    env = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(folder / ".git/index")}
    await mirror.git("read-tree", "--reset", "-u", part.commit, env=env | as_environment(settings), cwd=folder)
    if large:
        await _copy_large_lfs_files(mirror, large, folder, env)


async def _copy_large_lfs_files(mirror: Mirror, files: Mapping[str, Path], folder: Path, env: dict[str, str]) -> None:
    """Put the large LFS files in place of their pointers. git would hold each whole in memory."""
    for path, content in files.items():
        if (folder / path).resolve() != folder.resolve() / path:
            raise GitError(f"The Git LFS file {path} lies behind a link; remove the link.")
        await trio.to_thread.run_sync(shutil.copyfile, content, folder / path)
    # The index must learn their new sizes. This filter answers with the pointer, and saves reading them again.
    known_pointer = as_environment({"filter.lfs.clean": "git cat-file blob :0:%f", "filter.lfs.required": "true"})
    names = os.fsencode("".join(f"{path}\0" for path in files))
    await mirror.git("update-index", "-z", "--stdin", stdin=names, env=env | known_pointer, cwd=folder)
