"""The versions of files that commits bring, and rewriting unpushed commits so that some of them are gone."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from brevi_worker.git.history import edit_tree
from brevi_worker.git.repository import Repository

BATCH_BYTES = 4 * 2**20

DELETED = "000000"
LINK = "120000"
SUBMODULE = "160000"


@dataclass(frozen=True)
class Version:
    """One state of one file, which may be that it is deleted."""

    path: str
    mode: str
    id: str

    @property
    def is_plain_file(self) -> bool:
        return self.mode not in (DELETED, LINK, SUBMODULE)


async def list_tree(repo: Repository, tree: str, only: Callable[[str], object] | None = None) -> dict[str, Version]:
    """A tree's files by their paths: all, or those whose path passes `only`."""
    listing = await repo.git("ls-tree", "-r", "-z", tree)
    versions = {}
    for row in os.fsdecode(listing.stdout).split("\0")[:-1]:
        details, _, path = row.partition("\t")
        if only is None or only(path):
            mode, _, object_id = details.split()
            versions[path] = Version(path, mode, object_id)
    return versions


async def version_lookup(repo: Repository, commit: str, paths: Collection[str]) -> dict[str, Version]:
    """Each of `paths` as `commit` has it, or as deleted."""
    present = await list_tree(repo, commit, only=set(paths).__contains__)
    return {path: present.get(path) or Version(path, DELETED, "0" * len(commit)) for path in paths}


async def changed_versions(repo: Repository, old: str, new: str, *, only_added: bool = False) -> set[Version]:
    """What `new` has wherever it differs from `old`. A rename is a deletion and an addition."""
    options = ["--diff-filter=A"] if only_added else []
    return _parse_raw((await repo.git("diff-tree", "-r", "-z", *options, old, new)).stdout)


async def versions_brought(repo: Repository, head: str, known: Sequence[str]) -> set[Version]:
    """Every version that a commit brings, among those commits of `head` that none of `known` has."""
    if head in known:
        return set()
    options = ["--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-merges=first-parent"]
    return _parse_raw((await repo.git("log", *options, head, "--not", *known, "--")).stdout)


def _parse_raw(output: bytes) -> set[Version]:
    fields = os.fsdecode(output).split("\0")[:-1]
    versions = set()
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, object_id, _ = details.split()
        versions.add(Version(path, mode, object_id))
    return versions


async def measure_files(repo: Repository, versions: Collection[Version]) -> dict[Version, int]:
    """The size in bytes of each plain file among `versions`."""
    files = [version for version in versions if version.is_plain_file]
    if not files:
        return {}
    ids = "".join(f"{version.id}\n" for version in files)
    done = await repo.git("cat-file", "--batch-check=%(objectsize)", stdin=ids.encode())
    return dict(zip(files, map(int, done.text.split()), strict=True))


def in_batches(sizes: Mapping[Version, int]) -> Iterator[list[Version]]:
    """Groups of files that are small enough to read at once."""
    batch: list[Version] = []
    total = 0
    for version, size in sizes.items():
        if batch and total + size > BATCH_BYTES:
            yield batch
            batch = []
            total = 0
        batch.append(version)
        total += size
    if batch:
        yield batch


async def replace_versions(
    repo: Repository, head: str, known: Sequence[str], replacements: Mapping[Version, Version]
) -> str:
    """Rewrite the commits of `head` that none of `known` has, and return the new head.

    Each keeps its author, dates and message. One that is left with no change of its own is dropped.
    """
    listing = await repo.git("rev-list", "--reverse", "--topo-order", "--parents", head, "--not", *known, "--")
    paths = {version.path for version in replacements}
    rewritten: dict[str, str] = {}
    for line in listing.text.splitlines():
        commit, *old_parents = line.split()
        parents = [rewritten.get(parent, parent) for parent in old_parents]
        present = await version_lookup(repo, commit, paths)
        edits = [replacements[version] for version in present.values() if version in replacements]
        if edits or parents != old_parents:
            rewritten[commit] = await _rewrite_commit(repo, commit, parents, edits)
    return rewritten.get(head, head)


async def _rewrite_commit(repo: Repository, commit: str, parents: list[str], edits: list[Version]) -> str:
    tree = await _edited_tree(repo, commit, edits)
    if len(parents) == 1 and tree == (await repo.git("rev-parse", f"{parents[0]}^{{tree}}")).text:
        return parents[0]
    header, _, message = (await repo.git("cat-file", "commit", commit)).stdout.partition(b"\n\n")
    lines = [f"tree {tree}".encode(), *(f"parent {parent}".encode() for parent in parents)]
    lines += [line for line in header.split(b"\n") if line.startswith((b"author ", b"committer ", b"encoding "))]
    content = b"\n".join(lines) + b"\n\n" + message
    return (await repo.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=content)).text


async def _edited_tree(repo: Repository, commit: str, edits: list[Version]) -> str:
    entries = b"".join(os.fsencode(f"{edit.mode} {edit.id}\t{edit.path}\0") for edit in edits)
    return await edit_tree(repo, commit, entries)
