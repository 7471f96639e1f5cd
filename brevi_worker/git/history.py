"""Making and comparing commits in a mirror, with no working tree."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from brevi.protocol.work.runs import Diffstat
from brevi.protocol.worker.dispatch import Author
from brevi.rules.commits.detection import COMMITS_READ, PastCommit
from brevi_worker.git.identity import LAST_RESORT, committer_name, is_brevi
from brevi_worker.git.repository import GitError, Repository, as_environment, copy_shallow_marks, create_git_dir

HUGE_FILE_BYTES = 8 * 2**20

_LITERAL = {"GIT_LITERAL_PATHSPECS": "1"}


@dataclass(frozen=True)
class Merge:
    """The result of merging two commits."""

    tree: str  # holds conflict markers where there are conflicts
    is_clean: bool
    conflicts: list[str]


@dataclass(frozen=True)
class FileChange:
    """The files that a head changes, and by how much."""

    paths: list[str]
    diffstat: Diffstat


async def commit_tree(
    repo: Repository, tree: str, parents: Sequence[str], message: str = "Scratch", author: Author = LAST_RESORT
) -> str:
    options = [option for parent in parents for option in ("-p", parent)]
    text = message.replace("\0", "").strip().encode(errors="replace") + b"\n"
    return (await repo.git("commit-tree", tree, *options, stdin=text, env=_identity(author))).text


def _identity(author: Author) -> dict[str, str]:
    name = author.name or LAST_RESORT.name
    email = author.email
    return {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": email,
        "GIT_COMMITTER_NAME": committer_name(author),
        "GIT_COMMITTER_EMAIL": email,
    }


async def same_tree(repo: Repository, one: str, other: str) -> bool:
    first, second = (await repo.git("rev-parse", f"{one}^{{tree}}", f"{other}^{{tree}}")).text.split()
    return first == second


async def merge_base(repo: Repository, one: str, other: str) -> str | None:
    """The newest commit that two commits share. Both are given by their ids."""
    if one == other:
        return one
    return (await repo.git("merge-base", one, other, ok=(0, 1))).text or None


async def is_ancestor(repo: Repository, older: str, newer: str) -> bool:
    return older == newer or await merge_base(repo, older, newer) == older


async def recent_commits(repo: Repository, commit: str) -> list[PastCommit]:
    """The latest commits up to `commit` that are no merges, newest first."""
    layout = "%an%n%<(120,trunc)%s%n%(trailers:key=Signed-off-by)"
    done = await repo.git("log", "-z", f"-{COMMITS_READ}", "--no-merges", f"--format={layout}", commit, "--")
    rows = [entry.split("\n", 2) for entry in done.stdout.decode(errors="replace").split("\0") if entry]
    return [PastCommit(author, subject.rstrip(), bool(sign_offs)) for author, subject, sign_offs in rows]


async def has_persons_commits(repo: Repository, base: str, head: str) -> bool:
    """Whether anyone but brevi made a commit that `head` has and `base` lacks."""
    committers = (await repo.git("log", "-z", "--format=%cn", head, f"^{base}", "--")).stdout.split(b"\0")[:-1]
    return not all(is_brevi(os.fsdecode(name)) for name in committers)


async def describe_change(repo: Repository, base: str, head: str) -> FileChange:
    """What `head` changes since it left `base`, as a pull request shows it."""
    done = await repo.git("diff", "-z", "--numstat", "--no-renames", f"{base}...{head}")
    rows = [row.split("\t", 2) for row in done.stdout.decode(errors="replace").split("\0") if row]
    added, deleted = (sum(int(row[column]) for row in rows if row[column] != "-") for column in (0, 1))
    return FileChange([row[2] for row in rows], Diffstat(files=len(rows), additions=added, deletions=deleted))


async def patch(
    repo: Repository, base: str, head: str, *, most_bytes: int, context: int = 3, paths: Sequence[str] = ()
) -> bytes:
    """The start of the same change as a unified diff. A file over 1 MiB is only named, as a binary one is."""
    settings = as_environment({"core.bigFileThreshold": "1m", "core.quotePath": "false"})
    options = ["--no-ext-diff", "--no-textconv", "--find-renames", f"--unified={context}"]
    wanted = [f":(literal){path}" for path in paths]
    huge = await _huge_files(repo, f"{base}...{head}", wanted)
    command = ["diff", *options, f"{base}...{head}", "--", *wanted, *(f":(exclude,literal){path}" for path in huge)]
    diff = (await repo.git(*command, env=settings, most_bytes=most_bytes)).stdout
    return b"".join([*huge.values(), diff])[:most_bytes]


async def _huge_files(repo: Repository, revisions: str, pathspecs: Sequence[str]) -> dict[str, bytes]:
    """The huge files that are added or deleted, each with its part of a diff. git would read one whole to name it."""
    options = ["--raw", "-z", "--no-abbrev", "--find-renames=100%", "--diff-filter=AD"]
    fields = os.fsdecode((await repo.git("diff", *options, revisions, "--", *pathspecs)).stdout).split("\0")[:-1]
    if not fields:
        return {}
    rows = [details.removeprefix(":").split() for details in fields[::2]]
    blobs = "".join(f"{new if status == 'A' else old}\n" for _, _, old, new, status in rows)
    sizes = (await repo.git("cat-file", "--batch-check=%(objectsize)", stdin=blobs.encode())).text.split("\n")
    huge = {}
    for path, (old_mode, new_mode, _, _, status), size in zip(fields[1::2], rows, sizes, strict=True):
        if size.isdigit() and int(size) > HUGE_FILE_BYTES:  # a submodule's commit has no size here
            old = _diff_name(f"a/{path}")
            new = _diff_name(f"b/{path}")
            if status == "A":
                details = f"new file mode {new_mode}\nBinary files /dev/null and {new} differ"
            else:
                details = f"deleted file mode {old_mode}\nBinary files {old} and /dev/null differ"
            huge[path] = os.fsencode(f"diff --git {old} {new}\n{details}\n")
    return huge


def _diff_name(path: str) -> str:
    """A path as a diff spells it. git writes an unusual one as a C string."""
    escaped = re.sub(r'["\\\x00-\x1f]', lambda letter: f"\\{ord(letter[0]):03o}", path)
    return path if escaped == path else f'"{escaped}"'


async def merge(repo: Repository, ours: str, theirs: str) -> Merge:
    options = ["--write-tree", "-z", "--name-only", "--no-messages"]
    done = await repo.git("merge-tree", *options, ours, theirs, ok=(0, 1, 129))
    if done.code == 129:
        raise GitError("This worker's git is too old to merge without a working tree; install git 2.38 or later.")
    tree, *conflicts = os.fsdecode(done.stdout).removesuffix("\0").split("\0")
    return Merge(tree, done.code == 0, conflicts)


async def is_in_base(repo: Repository, commit: str, base: str) -> bool:
    """Whether the change that ends at `commit` was merged, rebased or squashed into `base`."""
    fork = await merge_base(repo, commit, base)
    if fork is None or fork == commit:
        return fork == commit
    merged = await merge(repo, base, commit)
    if merged.is_clean and await same_tree(repo, merged.tree, base):
        return True
    # The base has since edited the same lines. Look for the same patch in its history, whole or in parts.
    squashed = await commit_tree(repo, f"{commit}^{{tree}}", [fork])
    for candidate in (squashed, commit):
        marks = (await repo.git("cherry", base, candidate, fork)).text.splitlines()
        if marks and all(mark.startswith("-") for mark in marks):
            return True
    return False


async def replay(
    repo: Repository, *, since: str, head: str, onto: str, committer: Author, resolution: str | None = None
) -> str | None:
    """Rebase `since..head`, keeping each commit's author and message.

    A file that conflicts is taken from the tree `resolution`. Without one, a conflict returns None.
    """
    listing = await repo.git("rev-list", "--reverse", "--topo-order", "--no-merges", head, f"^{since}")
    for commit in listing.text.split():
        # Giving our side the commit's own parent makes that the merge base, which is what a cherry-pick is.
        picked = await merge(repo, await commit_tree(repo, f"{onto}^{{tree}}", [f"{commit}^"]), commit)
        tree = picked.tree
        if not picked.is_clean:
            if resolution is None:
                return None
            tree = await take_files(repo, tree, picked.conflicts, resolution)
        elif await same_tree(repo, tree, onto):
            continue  # already there
        onto = await _recommit(repo, commit, tree, onto, committer)
    return onto


async def last_copy(repo: Repository, *, base: str, head: str, originals: str) -> str:
    """The last of the commits that open `base..head` as copies of those in `base..originals`, or else `base`.

    A copy is known by its author and their date, since a conflict changes its patch, and sealing its message.
    """

    async def listing(tip: str) -> list[list[str]]:
        options = ["--reverse", "--topo-order", "--no-merges", "--format=%H %at %ae"]
        done = await repo.git("log", *options, tip, f"^{base}", "--")
        return [line.split(" ", 1) for line in os.fsdecode(done.stdout).split("\n") if line]

    unmatched = Counter(authorship for _, authorship in await listing(originals))
    last = base
    for commit, authorship in await listing(head):
        if not unmatched[authorship]:
            break
        unmatched[authorship] -= 1
        last = commit
    return last


async def take_files(repo: Repository, tree: str, paths: Sequence[str], source: str) -> str:
    """A new tree: `tree`, with `paths` as `source` has them."""
    entries = (await repo.git("ls-tree", "-r", "-z", source, "--", *paths, env=_LITERAL)).stdout if paths else b""
    removals = b"".join(os.fsencode(f"0 {'0' * len(tree)}\t{path}\0") for path in paths)
    return await edit_tree(repo, tree, removals + entries)


async def overlay(repo: Repository, *, old: str, new: str, onto: str, only: Container[str] | None = None) -> str:
    """The tree of `onto`, with each file that differs between `old` and `new`, or `only` those, as it is in `new`."""
    fields = (await repo.git("diff-tree", "-r", "-z", old, new)).stdout.split(b"\0")[:-1]
    changes = zip(map(bytes.split, fields[::2]), fields[1::2], strict=True)
    wanted = (change for change in changes if only is None or change[1].decode(errors="replace") in only)
    entries = (b"%s %s\t%s\0" % (mode, blob, path) for (_, mode, _, blob, _), path in wanted)
    return await edit_tree(repo, onto, b"".join(entries))


async def edit_tree(repo: Repository, tree: str, entries: bytes) -> str:
    """A new tree: `tree` with `entries`, in the form that `git update-index -z --index-info` reads."""
    with tempfile.TemporaryDirectory(dir=repo.path) as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        await repo.git("read-tree", tree, env=index)
        await repo.git("update-index", "--replace", "-z", "--index-info", stdin=entries, env=index)
        return (await repo.git("write-tree", env=index)).text


async def _recommit(repo: Repository, original: str, tree: str, parent: str, committer: Author) -> str:
    """A commit of `tree` on `parent`, with the author and the message of `original`."""
    shown = await repo.git("log", "-1", "--date=raw", "--format=format:%an%x00%ae%x00%ad%x00%B", original)
    name, email, date, message = shown.stdout.split(b"\0", 3)
    author = {"GIT_AUTHOR_NAME": name or b"unknown", "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    env = _identity(committer) | {key: os.fsdecode(value) for key, value in author.items()}
    return (await repo.git("commit-tree", tree, "-p", parent, stdin=message, env=env)).text


async def still_marked(repo: Repository, tree: str, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that hold a conflict marker of `merge`, which labels each side with its commit id."""
    if not paths:
        return []
    search = ["grep", "-l", "-z", "-E", "^(<{7,}|>{7,}) [0-9a-f]{40}", tree, "--", *paths]
    done = await repo.git(*search, env=_LITERAL, ok=(0, 1))
    return [name.partition(":")[2] for name in done.stdout.decode(errors="replace").split("\0") if name]


async def read_bundle(repo: Repository, path: Path) -> None:
    """Add a bundle's objects, and no ref. Raises GitError if it is damaged, or builds on a commit that is missing."""
    await repo.git("bundle", "unbundle", path)


async def write_bundle(repo: Repository, path: Path, *, head: str, branch: str, base: str) -> None:
    """The commits that `base` lacks, in a file that `git fetch` reads."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        # A bundle names its commit by a ref, and the mirror's refs are not ours to write without its lock.
        scratch = Repository(Path(folder))
        ref = f"refs/heads/{branch}"
        create_git_dir(scratch.path, like=head, refs={ref: head}, objects_from=repo.path)
        copy_shallow_marks(repo, scratch.path)
        await scratch.git("bundle", "create", "--quiet", scratch.path / "bundle", ref, f"^{base}")
        (scratch.path / "bundle").replace(path)
