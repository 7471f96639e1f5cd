"""What setting up the base downloaded and installed, kept for the next tree. Nothing else ever writes it."""

import os
from dataclasses import dataclass
from pathlib import Path

import trio

from brevi_worker.caches.changes import Changes, changes_between
from brevi_worker.caches.entries import CacheEntry, CacheManifest, Entries, key_of
from brevi_worker.caches.folders import files_under, find_folders, has_place_for, is_real_folder, move_into
from brevi_worker.caches.footprint import Footprint, Watcher
from brevi_worker.caches.installs import deletes_node_modules, leading_installs
from brevi_worker.caches.node_manifests import can_update_in_place
from brevi_worker.caches.placing import copy_both_sides, place
from brevi_worker.git.inventory import Inventory
from brevi_worker.quoting import printable, some
from brevi_worker.redactor import Redactor, secrets_in_file
from brevi_worker.workspace.disk import SandboxSite, copy_into, delete
from brevi_worker.workspace.job import CommitSource, Job

KEPT_ENTRIES = 3  # per repository

_DOWNLOAD_FOLDERS = (
    *(".cache", ".local/share/uv", ".npm/_cacache", ".local/share/pnpm", ".pnpm-store", ".yarn/berry", ".bun/install"),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", "go/pkg/sumdb", ".m2/repository", ".m2/wrapper"),
    *(".gradle/caches/modules-2", ".gradle/wrapper", ".nuget/packages", ".gem", ".local/share/gem", ".pub-cache"),
)
_BUILD_OUTPUT_IN_HOME = (".cache/go-build", ".cache/sccache", ".cache/ccache", ".cache/bazel", ".cache/zig")
_DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", "vendor", ".pnpm-store")
_BUILD_OUTPUT_IN_DEPENDENCIES = (".cache", ".vite", ".tmp")


class SetupManifest(CacheManifest, frozen=True):
    """Describes what a set-up of the base left."""

    sources: str  # stands for where packages come from, and which of them may be chosen
    hosts: list[str]  # that set-up reached
    folders: list[str]  # the tree's dependency folders
    installs: Footprint | None  # of the leading installs, if the entry can stand in for them


SetupEntry = CacheEntry[SetupManifest]


@dataclass(frozen=True)
class Restored:
    """What a tree gained from a set-up's entry."""

    has_same_dependencies: bool  # so set-up should find all that it needs without asking a registry
    skipped: list[str]  # the first commands of set-up, whose work is already in the tree


class SetupCache:
    """One entry for each state of the base's lock files, its set-up commands, and the files that those read."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._entries = Entries(job, "setup", SetupManifest, kept=KEPT_ENTRIES)
        registries = job.sandboxes.registries().identity
        self._sources = key_of(job.recipe.env, sorted(job.dispatch.repo.setup_secrets), registries)
        files = [job.base.dependency_files, job.base.submodules]
        self._key = key_of(self._sources, job.tools.identity, job.recipe.setup, files)
        self.build_lock = self._entries.shared_folder / ".build"

    def hosts(self) -> list[str]:
        """Those that set-up reached."""
        manifests = (entry.manifest for entry in self._entries if entry.manifest.key == self._key)
        return sorted({host for manifest in manifests for host in manifest.hosts})

    async def find(self) -> SetupEntry | None:
        """The entry for the job's base. It stays in place until the run ends."""
        for entry in self._entries:
            if entry.manifest.key == self._key and not await self._is_outdated(entry) and self._entries.borrow(entry):
                return entry
        return None

    async def restore(
        self, entry: SetupEntry, site: SandboxSite, source: CommitSource, *, is_home_new: bool
    ) -> Restored:
        """`site` must be freshly checked out."""
        job = self._job
        commands = job.recipe.setup or []
        has_secrets = bool(job.dispatch.repo.setup_secrets)
        inventory = source.inventory
        changes = await changes_between(job.mirror, entry.manifest.commit, inventory.commit)
        is_same = inventory.dependency_files == job.base.dependency_files
        folders = [name for name in entry.manifest.folders if has_place_for(site.tree, name)]
        is_whole = is_home_new and folders == entry.manifest.folders and inventory.submodules == job.base.submodules
        can_skip = is_same and is_whole and _stands_in(entry.manifest, site, inventory.commit, changes)
        # Folders installed from other files could hide a dependency, or a patch to one, that the change has dropped.
        # Private packages, though, can come from nowhere else.
        if not has_secrets and not await self._suits(entry, inventory, changes):
            folders = []
        elif not has_secrets and not can_skip and deletes_node_modules(commands):
            folders = [name for name in folders if Path(name).name != "node_modules"]

        names = [*(["home"] if is_home_new else []), *(f"tree/{name}" for name in folders)]
        # A script of the repository's own may well replace a dependency folder, which an overlay does not allow.
        works_in_place = can_skip or leading_installs(commands) == commands
        as_overlays = [] if site == job.workspace.agent else names if works_in_place else ["home"]
        await place(job, entry.path, site, names, as_overlays=as_overlays)
        if can_skip and entry.manifest.installs:
            await copy_into(site.tree, *entry.manifest.installs.products, relative_to=entry.path / "products")
        return Restored(is_same or has_secrets, leading_installs(commands) if can_skip else [])

    async def start_from_latest(self, site: SandboxSite) -> list[str]:
        """Give a base set-up the downloads of the last one like it. Returns the hosts that they came from."""
        for entry in self._entries:
            if entry.manifest.sources == self._sources and self._entries.borrow(entry):
                await copy_into(site.path, "home", relative_to=entry.path)
                return entry.manifest.hosts
        return []

    async def store(self, site: SandboxSite, hosts: set[str], installs: Footprint | None) -> SetupEntry:
        """`site` holds the base commit, set up. Unless it is the agent's, what is kept is moved out of it."""
        job = self._job
        draft = job.workspace.new_site()
        folders = await find_dependency_folders(job, site)
        names = [f"home/{name}" for name in _DOWNLOAD_FOLDERS if is_real_folder(site.home, name)]
        names += [f"tree/{name}" for name in folders]
        draft.home.mkdir(parents=True)
        await copy_into(draft.path / "products", *(installs.products if installs else ()), relative_to=site.tree)
        if site == job.workspace.agent:
            await copy_both_sides(draft.path, names, relative_to=site.path)
        else:
            for name in names:
                move_into(draft.path / name, site.path / name)
        built = [draft.home / name for name in _BUILD_OUTPUT_IN_HOME if is_real_folder(draft.home, name)]
        built += [draft.tree / folder / name for folder in folders for name in _BUILD_OUTPUT_IN_DEPENDENCIES]
        await delete(*built)
        if await self._remove_secrets(draft):
            installs = None
        folders = [name for name in folders if (draft.tree / name).exists()]
        manifest = SetupManifest(self._key, job.base.commit, self._sources, sorted(hosts), folders, installs)
        return await self._entries.publish(draft, manifest)

    async def _suits(self, entry: SetupEntry, inventory: Inventory, changes: Changes | None) -> bool:
        """Whether set-up at this commit may start from the entry's dependency folders."""
        base = self._job.base
        differing = {path for path, _ in inventory.dependency_files.items() ^ base.dependency_files.items()}
        changed = differing | _edited_inputs(entry.manifest.installs, changes)
        return not changed or await can_update_in_place(self._job.mirror, base, inventory, changed)

    async def _is_outdated(self, entry: SetupEntry) -> bool:
        """Whether a new entry would spare the base's trees their installs, where this one no longer can."""
        installs = entry.manifest.installs
        if installs is None or installs.reads_history:
            return False
        changes = await changes_between(self._job.mirror, entry.manifest.commit, self._job.base.commit)
        return changes is None or installs.is_touched_by(changes)

    async def _remove_secrets(self, draft: SandboxSite) -> bool:
        """Returns whether any file held one."""
        if not self._job.dispatch.repo.setup_secrets:
            return False
        found = await trio.to_thread.run_sync(_delete_files_with_secrets, draft.path, self._job.log.redactor)
        if found:
            self._job.log.system(f"Kept out of the cache, for holding a secret: {some(found)}.")
        return bool(found)


class InstallRecorder:
    """Follows the base's set-up, to learn whether its leading installs can be skipped in other trees."""

    def __init__(self, job: Job, site: SandboxSite) -> None:
        self._job = job
        self._site = site
        self._watcher: Watcher | None = None
        self._footprint: Footprint | None = None
        self._installed: dict[str, int] | None = None

    async def before_installs(self) -> None:
        if leading_installs(self._job.recipe.setup or ()):
            self._watcher = await trio.to_thread.run_sync(Watcher, self._site, _DOWNLOAD_FOLDERS)

    async def after_installs(self, *, more_follows: bool) -> None:
        if self._watcher is None or not await trio.to_thread.run_sync(self._watcher.note_reads):
            return
        folders = await find_dependency_folders(self._job, self._site)
        footprint = await trio.to_thread.run_sync(self._watcher.footprint, folders)
        if footprint is None or (footprint.products and self._job.dispatch.repo.setup_secrets):
            return  # a product could hold a secret in a form that no search finds
        paths = (*footprint.read, *footprint.searched, *footprint.products)
        if any(printable(path) != path for path in paths):
            return  # the manifest is JSON
        self._footprint = footprint
        if more_follows:
            self._installed = await self._change_times(footprint)

    async def result(self) -> Footprint | None:
        """None also if a later command altered what was installed: run again, it would find its own work there."""
        if self._footprint is None or self._installed is None:
            return self._footprint
        return self._footprint if await self._change_times(self._footprint) == self._installed else None

    async def _change_times(self, footprint: Footprint) -> dict[str, int]:
        names = [*await find_dependency_folders(self._job, self._site), *footprint.products]
        skipping = (*_BUILD_OUTPUT_IN_DEPENDENCIES, "__pycache__")
        files = (file for name in names for file in files_under(self._site.tree / name, skipping=skipping))
        return await trio.to_thread.run_sync(lambda: {path: status.st_ctime_ns for path, status in files})


async def find_dependency_folders(job: Job, site: SandboxSite) -> list[str]:
    """Only untracked ones. A tracked folder comes from its commit alone, or a change could not delete it."""
    folders = await trio.to_thread.run_sync(find_folders, site.tree, _DEPENDENCY_FOLDERS)
    if not folders:
        return []
    listing = ["ls-tree", "-z", "--name-only", job.base.commit, "--", *folders]
    tracked = (await job.mirror.git(*listing, env={"GIT_LITERAL_PATHSPECS": "1"})).text.split("\0")
    in_submodule = tuple(f"{path}/" for path in job.base.submodules)
    return [name for name in folders if name not in tracked and not name.startswith(in_submodule)]


def _stands_in(manifest: SetupManifest, site: SandboxSite, commit: str, changes: Changes | None) -> bool:
    """Whether the leading installs would do in this tree just what they did for the entry."""
    installs = manifest.installs
    if installs is None or changes is None or (installs.reads_history and commit != manifest.commit):
        return False
    return not installs.is_touched_by(changes) and all(has_place_for(site.tree, name) for name in installs.products)


def _edited_inputs(installs: Footprint | None, changes: Changes | None) -> frozenset[str]:
    """The changed files that the installs read. None count where git was asked for a version, as it reads them all."""
    if installs is None or changes is None or installs.reads_history:
        return frozenset()
    return installs.read.intersection(changes.paths)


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
