"""Running git on the working tree, with the recorder's own repository."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

GIT_DIR = Path("/snapshot")
SCRATCH = GIT_DIR / "scratch"  # emptied at each start
CHECKOUT_INDEX = GIT_DIR / "index"  # as the checkout wrote it, so it knows which files nobody has touched
AGENT_INDEX = Path("/workspace/.git/index")


class GitFailedError(Exception):
    """git exited with an error, whose text is the message."""


def run_git(
    *arguments: str | Path,
    stdin: bytes = b"",
    index: Path = CHECKOUT_INDEX,
    tree: Path = Path("/workspace"),
    check: bool = True,
) -> subprocess.CompletedProcess[bytes]:
    places = {"GIT_DIR": str(GIT_DIR), "GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(index)}
    done = subprocess.run(["git", *arguments], input=stdin, env=os.environ | places, cwd=tree, capture_output=True)
    if check and done.returncode:
        raise GitFailedError(done.stderr.decode(errors="replace"))
    return done


def git_line(*arguments: str | Path, stdin: bytes = b"", index: Path = CHECKOUT_INDEX) -> str:
    """Run a command that prints one id, and return that."""
    return run_git(*arguments, stdin=stdin, index=index).stdout.decode().strip()


def split_fields(output: bytes) -> list[str]:
    """What a command printed with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def join_fields(fields: Iterable[str]) -> bytes:
    """What a command reads with `-z`."""
    return os.fsencode("".join(f"{field}\0" for field in fields))


def blob_size(blob: str) -> int:
    return int(git_line("cat-file", "-s", blob))


def read_blob(blob: str) -> bytes:
    return run_git("cat-file", "blob", blob).stdout


def write_blob(content: bytes) -> str:
    return git_line("hash-object", "-w", "--stdin", stdin=content)


def write_files(paths: list[str], *, convert: bool) -> dict[str, str]:
    """Store each file, and return its blob. With `convert`, the tree's present attributes apply."""
    if not paths:
        return {}
    options = [] if convert else ["--no-filters"]
    lines = "".join(f"{_quote(path)}\n" for path in paths).encode()
    blobs = git_line("hash-object", "-w", "--stdin-paths", *options, stdin=lines).split()
    return dict(zip(paths, blobs, strict=True))


def _quote(path: str) -> str:
    """`--stdin-paths` has no `-z`, but it reads C strings."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'


def clear_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir()
    for lock in GIT_DIR.glob("*.lock"):  # of a git that was killed
        lock.unlink()
