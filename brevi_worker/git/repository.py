"""Running git in a repository that only the worker writes, and laying such a repository out."""

import contextlib
import os
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from brevi.protocol.errors import BreviError
from brevi_worker.git.process import Argument, ProgramResult, run_program

MEMORY_SETTINGS = Path(__file__).absolute().with_name("memory.gitconfig")

# The operator's settings are for reaching remotes. They must not change what is checked out or committed.
_HERMETIC = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": str(MEMORY_SETTINGS), "GIT_ATTR_NOSYSTEM": "1"}

LFS_FILTER = '[filter "lfs"]\n\tprocess = git-lfs filter-process\n\trequired = true\n'


class GitError(BreviError):
    """git failed. The message names the cause and the fix."""


class Repository:
    """A git directory in which git runs without the operator's settings."""

    def __init__(self, path: Path) -> None:
        self.path = path

    async def git(
        self,
        *args: Argument,
        stdin: bytes | BinaryIO = b"",
        env: Mapping[str, str] | None = None,
        cwd: Argument = "/",
        ok: Collection[int] = (0,),
        most_bytes: int = -1,
        stdout: BinaryIO | None = None,
    ) -> ProgramResult:
        """Run git here, and raise GitError unless the exit code is in `ok`.

        With `stdout`, the output goes to that file alone.
        """
        env = {**_HERMETIC, **(env or {})}
        if most_bytes >= 0:
            with self.scratch_file() as output:  # the rest may be of any size, so it must not land in memory
                done = await self.git(*args, stdin=stdin, env=env, cwd=cwd, ok=ok, stdout=output)
                output.seek(0)
                return replace(done, stdout=output.read(most_bytes))
        done = await run_git("--git-dir", self.path, *args, stdin=stdin, env=env, cwd=cwd, stdout=stdout)
        if done.code not in ok:
            raise GitError(f"git {args[0]} failed in {self.path} ({complaint(done)}); mend that and retry.")
        return done

    def scratch_file(self) -> BinaryIO:
        """A file with no name, on the repository's own disk, since /tmp may be memory."""
        return tempfile.TemporaryFile(dir=self.path)

    async def missing(self, commits: Collection[str]) -> set[str]:
        """Those of `commits` that this repository lacks."""
        lines = "".join(f"{commit}\n" for commit in commits).encode()
        done = await self.git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=lines)
        return set(commits) - {line.split()[0] for line in done.text.splitlines() if line.endswith(" commit")}

    async def read_blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        if not ids:
            return {}
        output = (await self.git("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in ids).encode())).stdout
        blobs = {}
        start = 0
        for blob in ids:
            header_end = output.index(b"\n", start)
            end = header_end + 1 + int(output[start:header_end].split()[2])
            blobs[blob] = output[header_end + 1 : end]
            start = end + 1
        return blobs

    async def read_settings(self, blob: str) -> dict[str, str]:
        """A file in git's config format, such as .gitmodules."""
        done = await self.git("config", "--no-includes", "--blob", blob, "--list", "-z")
        return dict(entry.partition("\n")[::2] for entry in os.fsdecode(done.stdout).split("\0") if entry)


async def run_git(
    *args: Argument,
    env: Mapping[str, str],
    stdin: bytes | BinaryIO = b"",
    cwd: Argument = "/",
    stdout: BinaryIO | None = None,
) -> ProgramResult:
    try:
        return await run_program(["git", *args], env=env, stdin=stdin, cwd=cwd, stdout=stdout)
    except FileNotFoundError as error:
        raise GitError("git is not installed on the worker; install git 2.38 or later.") from error


def as_environment(settings: Mapping[str, str], *, first: int = 0) -> dict[str, str]:
    """Git settings for one launch, kept out of its arguments and off the disk."""
    env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def complaint(done: ProgramResult) -> str:
    """The lines of git's error output that name the cause, as one line."""
    lines = [line.strip() for line in done.stderr.splitlines()]
    causes = [line for line in lines if line and not line.startswith(("hint:", "Please make sure", "and the repo"))]
    said = "; ".join(line.removeprefix("fatal: ").removeprefix("error: ").rstrip(".") for line in causes[:3])
    return said or f"exit code {done.code}"


def create_git_dir(
    path: Path,
    *,
    like: str,
    config: str = "",
    head: str = "ref: refs/heads/unborn",
    refs: Mapping[str, str] | None = None,
    objects_from: Path | None = None,
) -> None:
    """What `git init` and a few `git update-ref` would write, without the launches. `like` is any object id."""
    for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info"):
        (path / folder).mkdir(parents=True)
    sha256 = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
    files = {
        "config": (sha256 if len(like) == 64 else "[core]\n\trepositoryformatversion = 0\n") + config,
        "HEAD": head + "\n",
        "packed-refs": "".join(f"{target} {name}\n" for name, target in (refs or {}).items()),
        "objects/info/alternates": f"{objects_from / 'objects'}\n" if objects_from else "",
    }
    for name, content in files.items():
        if content:
            (path / name).write_bytes(os.fsencode(content))


def copy_shallow_marks(source: Repository, git_dir: Path) -> None:
    """Whoever borrows a shallow repository's objects must know where its history ends."""
    with contextlib.suppress(FileNotFoundError):
        (git_dir / "shallow").write_bytes((source.path / "shallow").read_bytes())


def quote(value: str) -> str:
    """A value in a git config file."""
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
