"""Where the worker keeps things, and how it throws them away without making a run wait."""

import contextlib
import secrets
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import trio

from brevi.system.wakeup import Wakeup
from brevi_worker.git.process import run_program
from brevi_worker.sandbox.spec import Overlay

KEEP_FREE_BYTES = 4 * 2**30  # or a tenth of a small disk, so that spares do not set retention off
SPARES_SHARE_OF_DISK_LIMIT = 0.25  # for the spares of one thing


@dataclass(frozen=True)
class SandboxSite:
    """The two folders of one sandbox."""

    path: Path
    overlays: list[Overlay] = field(default_factory=list, compare=False)  # cached folders that its sandboxes see

    @property
    def tree(self) -> Path:
        return self.path / "tree"

    @property
    def home(self) -> Path:
        return self.path / "home"


class Workspace:
    """One run's folder, or within that one candidate's."""

    def __init__(self, path: Path, bundles: Path | None = None) -> None:
        self.path = path
        self.bundles = bundles or path  # where unpushed work is kept
        self.lock = path.with_name(f".{path.name}.lock")
        self.journal = path / "journal.json"
        self.tools = path / "tools.json"  # the run's tools, for a terminal to have the same
        self.agent = SandboxSite(path / "agent")
        self.snapshots = self.agent.path / "camera"  # the `Snapshotter`'s repository
        self.out = self.agent.path / "out"
        self.images = self.agent.path / "images"
        self.scratch = path / "scratch"  # the trees of checks, which are used once
        self.race = path / "race"

    def candidate(self, number: int) -> "Workspace":
        return Workspace(self.race / str(number), self.bundles)

    def candidates(self) -> list["Workspace"]:
        return [Workspace(path, self.bundles) for path in sorted(self.race.glob("*"))]

    def bundle(self, commit: str) -> Path:
        return self.bundles / f"unpushed-{commit[:8]}.bundle"

    def new_kept_tree(self, *, is_a_persons: bool) -> Path:
        """Names a place for a tree that could not be bundled."""
        kind = "" if is_a_persons else "agent-"
        return self.bundles / f"unpushed-{kind}{secrets.token_hex(4)}"

    def kept_agent_trees(self) -> list[Path]:
        return [*self.bundles.glob("unpushed-agent-*")]

    def holds_unpushed_work(self) -> bool:
        return any(self.path.glob("unpushed-*"))

    def new_site(self) -> SandboxSite:
        """Names the folders for one more sandbox that is used once."""
        return SandboxSite(self.scratch / secrets.token_hex(4))


class Disk:
    """The worker's folders under its home."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.mirrors = home / "mirrors"
        self.caches = home / "caches"
        self.tools = home / "tools"
        self.workspaces = home / "workspaces"
        self.changed = Wakeup()
        self.growing: set[Path] = set()  # the workspaces of the runs that are at work
        self._trash = self.workspaces / ".trash"
        self._emptying = trio.Lock()  # two at once would trip over each other, and each go through it all again

    def workspace(self, run_id: str) -> Workspace:
        return Workspace(self.workspaces / run_id)

    def all_workspaces(self) -> list[Workspace]:
        return [Workspace(path) for path in self.workspaces.glob("[!.]*") if path.is_dir()]

    def throw_away(self, *folders: Path) -> None:
        """Move folders to the trash.

        They are gone from their places at once, and from the disk at the next `empty_trash`.
        """
        for folder in folders:
            if folder.exists():
                self._trash.mkdir(mode=0o700, parents=True, exist_ok=True)
                move(folder, self._trash / secrets.token_hex(8))

    async def empty_trash(self) -> None:
        async with self._emptying:
            with contextlib.suppress(FileNotFoundError):
                await delete(*list(self._trash.iterdir())[:1000])


def has_room_for_spare(folder: Path, size: int, held: int, max_disk_gib: float) -> bool:
    """Whether a copy of `size` bytes may be made in `folder` ahead of need, when `held` like it are ready."""
    usage = shutil.disk_usage(folder)
    is_within_share = size * (held + 1) <= SPARES_SHARE_OF_DISK_LIMIT * max_disk_gib * 2**30
    return is_within_share and 2 * size <= usage.free - min(usage.total // 10, KEEP_FREE_BYTES)


def move(folder: Path, target: Path) -> None:
    folder.chmod(0o700)  # a sandbox may have taken away the right to move it
    folder.rename(target)


async def delete(*paths: Path) -> None:
    """Delete files and folders, even read-only ones. No link that is met on the way is followed."""
    remove: list[str | Path] = ["nice", "rm", "-rf", "--one-file-system", "--", *paths]
    if paths and (await run_program(remove)).code:
        # Go, for one, makes its module cache read-only.
        await run_program(["chmod", "-R", "u+rwX", "--", *(path for path in paths if not path.is_symlink())])
        await run_program(remove)


async def copy_into(folder: Path, *sources: str | Path, relative_to: Path) -> None:
    """Copy each source to the same relative place under `folder`. Links are copied as links."""
    folder.mkdir(parents=True, exist_ok=True)
    if sources:
        copy: list[str | Path] = ["cp", "-a", "--reflink=auto", "--parents", "-t", folder, "--", *sources]
        done = await run_program(copy, cwd=relative_to)
        if done.code:
            raise OSError(done.stderr.strip().partition("\n")[0])


async def measure(paths: list[Path]) -> dict[Path, int]:
    """The bytes that each path takes on disk. One that cannot be measured is left out."""
    names = b"".join(bytes(path) + b"\0" for path in paths)
    done = await run_program(["nice", "du", "--summarize", "--block-size=1", "--null", "--files0-from=-"], stdin=names)
    return {Path(path): int(size) for size, _, path in (row.partition("\t") for row in done.text.split("\0") if row)}
