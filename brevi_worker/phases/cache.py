"""What setting up the base downloaded, kept for the next sandbox. Nothing else ever writes it."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

import trio

from brevi_worker.git.locks import hold
from brevi_worker.phases.disk import Site, copy_into, delete
from brevi_worker.phases.failure import some
from brevi_worker.phases.job import Job
from brevi_worker.phases.leaks import secrets_in_file
from brevi_worker.redactor import Redactor

KEPT_ENTRIES = 3  # per repository

_DOWNLOAD_FOLDERS = (
    *(".cache", ".local/share/uv", ".npm/_cacache", ".local/share/pnpm", ".pnpm-store", ".yarn/berry", ".bun/install"),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", "go/pkg/sumdb", ".m2/repository", ".m2/wrapper"),
    *(".gradle/caches/modules-2", ".gradle/wrapper", ".nuget/packages", ".gem", ".local/share/gem", ".pub-cache"),
)
_BUILD_OUTPUT_IN_HOME = (".cache/go-build", ".cache/sccache", ".cache/ccache", ".cache/bazel", ".cache/zig")
_DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", "vendor", ".pnpm-store")
_BUILD_OUTPUT_IN_DEPENDENCIES = (".cache", ".vite", ".tmp")
_MAX_DEPTH = 5


class Cache:
    """One entry for each state of the base's lock files and set-up commands."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._folder = job.disk.caches / job.mirror.path.name / "setup"
        recipe, secrets = job.recipe, job.dispatch.repo.setup_secrets
        inputs = [recipe.setup, recipe.env, sorted(secrets), job.base.dependency_files, job.base.submodules]
        self._entry = self._folder / hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:24]
        self._lock = self._folder / ".lock"  # shared while copying out, alone while replacing
        self.build_lock = self._folder / ".build"

    def hosts(self) -> list[str] | None:
        """Those that set-up reached, or None if there is no entry."""
        return _read_manifest(self._entry).get("hosts")

    async def restore(self, site: Site, *, home: bool, dependencies: bool) -> None:
        """`site` must be freshly checked out, and with `home`, its home must be new."""
        async with hold(self._lock, shared=True):
            if not (manifest := _read_manifest(self._entry)):
                return
            os.utime(self._entry)
            if home:
                await copy_into(site.home, ".", relative_to=self._entry / "home")
            if dependencies:
                folders = [name for name in manifest["folders"] if _is_vacant(site.tree, name)]
                await copy_into(site.tree, *folders, relative_to=self._entry / "tree")

    async def start_from_latest(self, site: Site) -> list[str]:
        """Give a base set-up the downloads of the last one. Returns the hosts that they came from."""
        async with hold(self._lock, shared=True):
            for entry in self._entries():
                if manifest := _read_manifest(entry):
                    await copy_into(site.home, ".", relative_to=entry / "home")
                    return manifest["hosts"]
        return []

    async def store(self, site: Site, hosts: set[str]) -> None:
        """`site` holds the base commit, set up."""
        draft = self._job.workspace.new_site()
        downloads = [name for name in _DOWNLOAD_FOLDERS if _is_real_folder(site.home, name)]
        folders = await self._untracked(await trio.to_thread.run_sync(_find_dependency_folders, site.tree))
        await copy_into(draft.home, *downloads, relative_to=site.home)
        await copy_into(draft.tree, *folders, relative_to=site.tree)
        built = [draft.home / name for name in _BUILD_OUTPUT_IN_HOME if _is_real_folder(draft.home, name)]
        built += [draft.tree / folder / name for folder in folders for name in _BUILD_OUTPUT_IN_DEPENDENCIES]
        await delete(*built)
        await self._remove_secrets(draft)
        manifest = {"hosts": sorted(hosts), "folders": [name for name in folders if (draft.tree / name).exists()]}
        (draft.path / "manifest.json").write_text(json.dumps(manifest))
        async with hold(self._lock):
            self._job.disk.throw_away(self._entry)
            draft.path.rename(self._entry)
            self._job.disk.throw_away(*self._entries()[KEPT_ENTRIES:])

    def _entries(self) -> list[Path]:
        """The most recently used comes first."""
        return sorted(self._folder.glob("[!.]*"), key=lambda entry: entry.stat().st_mtime, reverse=True)

    async def _untracked(self, folders: list[str]) -> list[str]:
        """A tracked folder comes from its commit alone: the cache must not bring back what a change deletes."""
        if not folders:
            return []
        listing = ["ls-tree", "-z", "--name-only", self._job.base.commit, "--", *folders]
        tracked = (await self._job.mirror.git(*listing, env={"GIT_LITERAL_PATHSPECS": "1"})).text.split("\0")
        in_submodule = tuple(f"{path}/" for path in self._job.base.submodules)
        return [name for name in folders if name not in tracked and not name.startswith(in_submodule)]

    async def _remove_secrets(self, draft: Site) -> None:
        if self._job.dispatch.repo.setup_secrets and (
            found := await trio.to_thread.run_sync(_delete_files_with_secrets, draft.path, self._job.log.redactor)
        ):
            self._job.log.system(f"Kept out of the cache, for holding a secret: {some(found)}.")


def _read_manifest(entry: Path) -> dict[str, list[str]]:
    with contextlib.suppress(FileNotFoundError, ValueError):
        return dict(json.loads((entry / "manifest.json").read_bytes()))
    return {}


def _is_real_folder(root: Path, name: str | Path) -> bool:
    """No link is on the way to it."""
    return os.path.realpath(root / name) == str(root.resolve() / name) and os.path.isdir(root / name)  # noqa: PTH112


def _is_vacant(tree: Path, name: str) -> bool:
    return _is_real_folder(tree, Path(name).parent) and not os.path.lexists(tree / name)


def _find_dependency_folders(tree: Path) -> list[str]:
    found = []
    for parent, folders, _ in os.walk(tree):
        here = Path(parent).relative_to(tree)
        found += [here / name for name in folders if name in _DEPENDENCY_FOLDERS and _is_real_folder(tree, here / name)]
        is_deep = len(here.parts) >= _MAX_DEPTH
        folders[:] = [] if is_deep else [name for name in folders if name not in (*_DEPENDENCY_FOLDERS, ".git")]
    return sorted(map(str, found))


def _delete_files_with_secrets(root: Path, redactor: Redactor) -> list[str]:
    found = []
    for parent, folders, files in os.walk(root, topdown=False):
        trio.from_thread.check_cancelled()
        for name in (*files, *folders):
            path = Path(parent, name)
            if _holds_secret(path, root, redactor):
                path.parent.chmod(0o755)
                path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
                found.append(str(path.relative_to(root)))
    return found


def _holds_secret(path: Path, root: Path, redactor: Redactor) -> bool:
    """In its name, its content, or the target of its link."""
    if redactor.secrets_in(bytes(path.relative_to(root))):
        return True
    if path.is_symlink():
        return bool(redactor.secrets_in(bytes(path.readlink())))
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(secrets_in_file(redactor, file, path.stat().st_size))
