"""Finds what the programs on the worker's PATH need, and nothing that merely lies beside them.

A folder on PATH is shown. Its siblings are shown only where they form an installation that is
recognised, and then by name: an installation's `etc/npmrc`, `pip.conf` or `credentials.toml` never is.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from brevi_worker.sandbox.spec import HOME, OUT, WORKSPACE

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_NEVER_TOOLCHAINS = ("/etc", "/proc", "/sys", "/dev", WORKSPACE, HOME, OUT)
_MAX_LINK_HOPS = 16

_PREFIX_PARTS = ("lib", "lib64", "libexec", "include", "share")
# What marks the parent of a `bin` folder as an installation, and the parts of it to show.
_INSTALLATIONS = {
    "pyvenv.cfg": ("pyvenv.cfg", "lib", "lib64", "include"),
    "lib/python3*/os.py": (*_PREFIX_PARTS, "ssl"),
    "lib/node_modules": ("lib/node_modules", "include/node"),
    "lib/ruby/*/rubygems.rb": _PREFIX_PARTS,
    "lib/rustlib": _PREFIX_PARTS,
    "libexec/git-core": _PREFIX_PARTS,
    "pkg/tool/*/compile": ("api", "go.env", "lib", "misc", "pkg", "src", "VERSION"),  # Go
    "lib/jvm.cfg": ("conf", "include", "jmods", "lib", "release"),  # a JDK
}
# Beside the `shims` folder of pyenv, rbenv and nodenv.
_VERSION_MANAGER_PARTS = ("bin", "libexec", "plugins", "versions", "version", "pyenv.d", "rbenv.d", "nodenv.d")


class Toolchains:
    """`paths` are to be shown read-only where they are; `search_path` and `env` make them work inside."""

    def __init__(self, environ: Mapping[str, str], private: Iterable[Path]) -> None:
        """Nothing that is or holds one of the `private` folders is ever shown."""
        self.paths: set[Path] = set()
        self.search_path: list[str] = []
        self.env: dict[str, str] = {}
        self._environ = environ
        self._home = Path(environ.get("HOME", "/nonexistent"))
        self._private = [path.resolve() for path in private]
        self._visited: set[Path] = set()

    def add_search_path(self, search_path: str) -> None:
        for entry in search_path.split(os.pathsep):
            folder = Path(os.path.normpath(entry))
            if folder.is_absolute() and str(folder) not in self.search_path and self._add_folder(folder):
                self.search_path.append(str(folder))
        if self._find("rustup"):
            self._add_rustup()
        if self._find("uv"):
            self._add_uv_pythons()

    def add_program(self, program: Path) -> None:
        """One executable, and each link on the way to it."""
        if not os.path.isfile(program) or not os.access(program, os.X_OK):  # noqa: PTH113 (Path raises on EACCES)
            return
        for _ in range(_MAX_LINK_HOPS):
            self._add_surroundings(program)
            if not program.is_symlink():
                break
            program = Path(os.path.normpath(program.parent.resolve() / program.readlink()))

    def _add_folder(self, folder: Path) -> bool:
        if not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
            return False
        if not is_system(folder) and ((folder / ".git").exists() or not self._show(folder)):
            return False
        if folder.resolve() not in self._visited:
            self._visited.add(folder.resolve())
            self._add_installation(folder)
            self._follow_links(folder)
        return True

    def _follow_links(self, folder: Path) -> None:
        real = str(folder.resolve())
        for entry in os.scandir(folder):
            # Strings, not Paths: /usr/bin has hundreds of links, and nearly all stay in the system.
            if entry.is_symlink() and not _stays_in_system(real, os.readlink(entry)):  # noqa: PTH115
                self.add_program(Path(entry))

    def _add_surroundings(self, program: Path) -> None:
        if is_system(program):
            return
        packages = [parent for parent in program.parents if parent.name == "node_modules"]
        if packages:
            self._show(packages[-1])
        elif self._add_installation(program.parent):
            self._add_folder(program.parent)
        else:
            self._show(program, follow=False)

    def _add_installation(self, folder: Path) -> bool:
        """Show the rest of the installation that `folder` is the programs of, if it is one."""
        prefix = folder.parent
        parts: list[str] = []
        if folder.name == "shims" and (prefix / "versions").is_dir():
            parts += _VERSION_MANAGER_PARTS
        elif folder.name == "bin" and not is_system(folder):
            parts += [part for mark, named in _INSTALLATIONS.items() if any(prefix.glob(mark)) for part in named]
        if prefix in (self._home, self._home / ".local"):
            parts = [part for part in parts if part != "share"]  # there it holds keyrings and tokens
        for part in parts:
            self._show(prefix / part)
        return bool(parts)

    def _add_rustup(self) -> None:
        rustup_home = Path(self._environ.get("RUSTUP_HOME") or self._home / ".rustup")
        if self._show(rustup_home / "toolchains"):
            self._show(rustup_home / "settings.toml")
            self.env["RUSTUP_HOME"] = str(rustup_home)

    def _add_uv_pythons(self) -> None:
        """They go last on PATH, where uv finds them, so that it can still download another into its own home."""
        data = Path(self._environ.get("XDG_DATA_HOME") or self._home / ".local/share")
        pythons = Path(self._environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
        for folder in sorted(pythons.glob("*/bin"), reverse=True):
            if not folder.parent.is_symlink() and self._add_folder(folder):
                self.search_path.append(str(folder))

    def _find(self, name: str) -> bool:
        return any(os.access(f"{folder}/{name}", os.X_OK) for folder in self.search_path)

    def _show(self, path: Path, *, follow: bool = True) -> bool:
        if not os.access(path, os.R_OK):
            return False
        real = path.resolve()
        if any(folder.is_relative_to(real) for folder in (*self._private, Path("/tmp"))):
            return False
        if any(path.is_relative_to(folder) for folder in _NEVER_TOOLCHAINS):
            return False
        self.paths.update(shown for shown in ({path, real} if follow else {path}) if not is_system(shown))
        return True


def is_system(path: Path) -> bool:
    return len(path.parts) > 1 and f"/{path.parts[1]}" in SYSTEM_FOLDERS


def outermost(paths: Iterable[Path]) -> list[Path]:
    """Without those that lie inside another."""
    kept: list[Path] = []
    for path in sorted(paths):
        if not kept or not path.is_relative_to(kept[-1]):
            kept.append(path)
    return kept


def _stays_in_system(folder: str, link_target: str) -> bool:
    target = os.path.normpath(os.path.join(folder, link_target))  # noqa: PTH118
    return folder.startswith("/usr/") and target.startswith(("/usr/", "/bin/", "/sbin/", "/lib/", "/etc/alternatives/"))
