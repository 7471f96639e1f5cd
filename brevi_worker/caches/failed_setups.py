"""What a failed set-up of the base had downloaded, kept for the run's next way of setting it up.

Only the stores of Node's package managers are kept. They check each file against its hash, so a set-up that was cut
short leaves nothing wrong in them, and what they hold does not depend on the recipe.
"""

from collections.abc import Collection
from pathlib import Path

from brevi_worker.caches.folders import is_real_folder, move_into
from brevi_worker.workspace.disk import SandboxSite, Workspace

_STORES = (".npm/_cacache", ".local/share/pnpm/store", ".yarn/berry/cache")


def keep_downloads(workspace: Workspace, site: SandboxSite, hosts: Collection[str]) -> None:
    """`site` is where the base's set-up failed, and `hosts` are those that it reached."""
    kept = _kept(workspace)
    if _move_stores(kept.home, site.home):
        (kept.path / "hosts").write_text("\n".join(hosts), encoding="utf-8")


def take_downloads(workspace: Workspace, site: SandboxSite) -> list[str]:
    """Move what was kept into `site`. Returns the hosts that it came from, which this set-up may now not reach."""
    kept = _kept(workspace)
    if not _move_stores(site.home, kept.home):
        return []
    return (kept.path / "hosts").read_text(encoding="utf-8").split()


def _kept(workspace: Workspace) -> SandboxSite:
    return SandboxSite(workspace.scratch / "failed-setup")


def _move_stores(target: Path, source: Path) -> bool:
    """Returns whether there were any."""
    stores = [name for name in _STORES if is_real_folder(source, name)]
    for name in stores:
        move_into(target / name, source / name)
    return bool(stores)
