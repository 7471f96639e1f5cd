"""Finds what the programs on the worker's PATH need, and nothing that merely lies beside them.

A recognised installation is shown by its parts. Any other folder on PATH may be where someone keeps a script with a
token in it, so from there programs are shown one by one: compiled ones, links into installations, and scripts that lie
in no home and that every user of the machine may read.
"""

import glob
import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from brevi_worker.sandbox import installations
from brevi_worker.sandbox.spec import HOME, OUT, WORKSPACE

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_NEVER_TOOLCHAINS = ("/etc", "/proc", "/sys", "/dev", WORKSPACE, HOME, OUT)
_HOMES = (Path("/home"), Path("/root"), Path("/var/home"))
_MAX_LINK_HOPS = 16
_ELF_MAGIC = b"\x7fELF"


class VisiblePrograms:
    """The worker's programs as a sandbox is to see them.

    `paths` are shown read-only where they are, less `masked`, and the other attributes make them work inside.
    """

    def __init__(self, environ: Mapping[str, str], private: Iterable[Path]) -> None:
        """Nothing that is or holds one of the `private` folders is ever shown, nor any loose script within one."""
        self.paths: set[Path] = set()
        self.masked: set[Path] = set()
        self.links: dict[Path, Path] = {}  # each with its target
        self.home_files: dict[str, Path] = {}  # by their names in the sandbox's home
        self.search_path: list[str] = []
        self.env: dict[str, str] = {}
        self._environ = environ
        self._home = Path(environ.get("HOME", "/nonexistent"))
        self._private = [path.resolve() for path in private]
        self._visited: set[Path] = set()
        self._parts: dict[Path, list[Path]] = {}

    def add_search_path(self, search_path: str) -> None:
        for entry in search_path.split(os.pathsep):
            folder = Path(os.path.normpath(entry))
            if folder.is_absolute() and str(folder) not in self.search_path and self._add_folder(folder):
                self.search_path.append(str(folder))
                self._add_tool_versions(folder)
        if self._find("rustup"):
            self._add_rustup()
        if self._find("uv"):
            self._add_bases_of_venvs()
            self._add_uv_pythons()

    def add_program(self, program: Path, *, is_chosen: bool = True) -> None:
        """One executable, and each link on the way to it. One that the operator has chosen may be any script."""
        if not os.path.isfile(program) or not os.access(program, os.X_OK):  # noqa: PTH113 (Path raises on EACCES)
            return
        hops = [program]
        while hops[-1].is_symlink() and len(hops) <= _MAX_LINK_HOPS:
            hops.append(Path(os.path.normpath(hops[-1].parent.resolve() / hops[-1].readlink())))
        *links, file = hops
        for link in links:
            self._add_surroundings(link)
        if self._add_surroundings(file) or ((is_chosen or self._is_public(file)) and self._show(file)):
            self.links |= {link: file for link in links if not is_system(link) and not _is_off_limits(link)}
        if is_chosen:
            self._add_companions(program.name, file)

    def _add_companions(self, command: str, file: Path) -> None:
        """What a chosen program starts: the package that it wraps, or compiled helpers that are named after it."""
        for wrapped in installations.find_wrapped_programs(file):
            self._add_surroundings(wrapped)
            self._add_linked_packages(wrapped.resolve())
        for helper in file.parent.glob(f"{glob.escape(command)}-*"):
            self.add_program(helper, is_chosen=False)

    def _add_linked_packages(self, path: Path) -> None:
        """Show the `node_modules` around `path`, and those that it links to. pnpm's store has one for each package."""
        packages = next((parent for parent in path.parents if parent.name == "node_modules"), None)
        if packages and packages not in self._visited and self._show(packages):
            self._visited.add(packages)
            for package in [*packages.glob("*"), *packages.glob("@*/*")]:
                self._add_linked_packages(Path(os.path.realpath(package)))

    def _add_folder(self, folder: Path) -> bool:
        if not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
            return False
        if not is_system(folder) and ((folder / ".git").exists() or not self._may_show(folder)):
            return False
        if folder not in self._visited:
            self._visited.add(folder)
            self._add_programs_in(folder)
        return True

    def _add_programs_in(self, folder: Path) -> None:
        is_shown = is_system(folder) or self._add_installation(folder)
        real = str(folder.resolve())
        for entry in os.scandir(folder):
            # Strings, not Paths: /usr/bin has hundreds of links, and nearly all stay in the system.
            leads_out = entry.is_symlink() and not _stays_in_system(real, os.readlink(entry))  # noqa: PTH115
            if leads_out or not is_shown:
                self.add_program(Path(entry), is_chosen=False)

    def _add_surroundings(self, program: Path) -> bool:
        """Show the installation that `program` belongs to. Returns whether that shows the program."""
        if is_system(program):
            return True
        packages = [parent for parent in program.parents if parent.name == "node_modules"]
        if packages:
            return self._show(packages[-1])
        return self._add_installation(program.parent) and self._add_folder(program.parent)

    def _add_installation(self, folder: Path) -> bool:
        """Show the installation that `folder` has the programs of, if there is one. Returns whether it is a part."""
        if folder not in self._parts:
            self._parts[folder] = [part for part in installations.find_parts(folder, self._home) if self._show(part)]
            for part in self._parts[folder]:
                if part.name in ("bin", ".bin", "shims"):
                    private = installations.find_private_files(part)
                    self.masked.update(private, map(Path.resolve, private))
        return any(map(folder.is_relative_to, self._parts[folder]))

    def _is_public(self, program: Path) -> bool:
        try:
            with program.open("rb") as file:
                if file.read(len(_ELF_MAGIC)) == _ELF_MAGIC:
                    return True
        except OSError:
            return False
        real = program.resolve()
        if any(path.is_relative_to(home) for path in (program, real) for home in (*self._private, *_HOMES)):
            return False
        can_be_reached = all(folder.stat().st_mode & stat.S_IXOTH for folder in real.parents)
        return can_be_reached and bool(real.stat().st_mode & stat.S_IROTH)

    def _add_tool_versions(self, folder: Path) -> None:
        """The shims of asdf and mise look for their tools under the home, which is another one inside."""
        data = folder.parent
        if folder.name != "shims" or data / "installs" not in self.paths:
            return
        is_mise = any(shim.resolve().name == "mise" for shim in folder.iterdir())
        self.env["MISE_DATA_DIR" if is_mise else "ASDF_DATA_DIR"] = str(data)
        if (self._home / ".tool-versions").is_file():
            self.home_files[".tool-versions"] = self._home / ".tool-versions"
        if is_mise:
            # mise's own settings may hold secrets. Without them a shim runs the next program of its name on PATH.
            for latest in sorted(data.glob("installs/*/latest")):
                self.search_path.append(str(latest / "bin" if (latest / "bin").is_dir() else latest))

    def _add_rustup(self) -> None:
        rustup_home = Path(self._environ.get("RUSTUP_HOME") or self._home / ".rustup")
        if self._show(rustup_home / "toolchains"):
            self._show(rustup_home / "settings.toml")
            if not is_system(rustup_home):
                # rustup does not start if it cannot find or make this folder, which a copied home may lack.
                self.links[rustup_home / "update-hashes"] = Path("/tmp")
            self.env["RUSTUP_HOME"] = str(rustup_home)

    def _add_bases_of_venvs(self) -> None:
        """uv makes no project's environment from another one, so it needs the Python behind each on PATH too."""
        venvs = [Path(folder) for folder in self.search_path if Path(folder, "../pyvenv.cfg").is_file()]
        for venv in venvs:
            folder = (venv / "python3").resolve().parent
            if str(folder) not in self.search_path and self._add_folder(folder):
                self.search_path.append(str(folder))

    def _add_uv_pythons(self) -> None:
        """They go last on PATH, where uv finds them, so that it can still download another into its own home."""
        data = Path(self._environ.get("XDG_DATA_HOME") or self._home / ".local/share")
        pythons = Path(self._environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
        for folder in sorted(pythons.glob("*/bin"), reverse=True):
            if not folder.parent.is_symlink() and self._add_folder(folder):
                self.search_path.append(str(folder))

    def _find(self, name: str) -> bool:
        return any(os.access(f"{folder}/{name}", os.X_OK) for folder in self.search_path)

    def _show(self, path: Path) -> bool:
        if not self._may_show(path):
            return False
        self.paths.update(shown for shown in (path, path.resolve()) if not is_system(shown))
        return True

    def _may_show(self, path: Path) -> bool:
        if not os.access(path, os.R_OK) or _is_off_limits(path):
            return False
        real = path.resolve()
        return not any(folder.is_relative_to(real) for folder in (*self._private, Path("/tmp")))


def is_system(path: Path) -> bool:
    return len(path.parts) > 1 and f"/{path.parts[1]}" in SYSTEM_FOLDERS


def outermost(paths: Iterable[Path]) -> list[Path]:
    """The paths, without those that lie inside another."""
    kept: list[Path] = []
    for path in sorted(paths):
        if not kept or not path.is_relative_to(kept[-1]):
            kept.append(path)
    return kept


def _is_off_limits(path: Path) -> bool:
    return any(map(path.is_relative_to, _NEVER_TOOLCHAINS))


def _stays_in_system(folder: str, link_target: str) -> bool:
    target = os.path.normpath(os.path.join(folder, link_target))  # noqa: PTH118
    return folder.startswith("/usr/") and target.startswith(("/usr/", "/bin/", "/sbin/", "/lib/", "/etc/alternatives/"))
