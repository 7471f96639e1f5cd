"""Telling what a package manager or a build made from what somebody wrote."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from brevi_worker.git.recorder.files import SNIFFED_BYTES, is_binary, read_start

_CACHE_FOLDERS = (
    *("__pycache__", "*.egg-info", ".eggs", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".pytype"),
    *(".ipynb_checkpoints", ".nyc_output", ".parcel-cache", ".turbo", ".next", ".nuxt", ".svelte-kit", ".sass-cache"),
    *(".gradle", ".dart_tool", ".zig-cache", ".stack-work"),
)
_CACHE_FILES = ("*.pyc", ".coverage", ".eslintcache", "*.tsbuildinfo", ".phpunit.result.cache")
# These are nobody's work, so that leaving them out needs no word.
_IGNORED_DEPENDENCY_FOLDERS = ("node_modules", ".venv", ".tox", ".nox", ".pnpm-store", ".terraform")
_DEPENDENCY_FOLDERS = (
    *_IGNORED_DEPENDENCY_FOLDERS,
    *("bower_components", "jspm_packages", "site-packages", "__pypackages__", "elm-stuff", ".pixi"),
)
_DEPENDENCY_PATHS = ("/vendor/bundle", "/.yarn/cache", "/.yarn/unplugged", "/.m2/repository", "/pkg/mod/cache")
# What an installer leaves at the top of its folder, whatever that is called.
_INSTALLERS_MARKS = {
    *("conda-meta", ".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml", "_cacache"),
    *("CACHEDIR.TAG", "CMakeCache.txt"),
}
_VENDOR_MARKS = {"modules.txt", "autoload.php"}  # Go's and Composer's
_PARTS_OF_A_VIRTUAL_ENVIRONMENT = ("pyvenv.cfg", "bin", "include", "lib", "lib64", "share")
_FIXTURE_FOLDERS = ("fixtures", "__fixtures__", "testdata")
_TEST_FOLDERS = ("test", "tests", "__tests__", "spec", *_FIXTURE_FOLDERS)
_MAX_HANDWRITTEN_PACKAGES = 20

_BUILD_FOLDERS = (
    "build",
    "_build",
    "builddir",
    "dist",
    "target",
    "out",
    "obj",
    "coverage",
    "htmlcov",
    "deps",
    "vendor",
)
_REMADE_FILE = re.compile(r".*(?:\.lock|[.-]lock\.json|-lock\.yaml|\.log|\.pid|\.map)|go\.sum")
_GENERATED_HEADER = re.compile(rb"do not edit|@generated|auto-?generated|generated (?:by|from|automatically)", re.I)

# Ignored even where .gitignore forgets them.
ALWAYS_IGNORED = "".join(
    [
        *(f"{name}/\n" for name in (*_CACHE_FOLDERS, *_IGNORED_DEPENDENCY_FOLDERS)),
        *(f"{name}\n" for name in _CACHE_FILES),
        *(f"!**/{name}/**/node_modules/\n" for name in _TEST_FOLDERS),
    ]
)


def is_named_for_dependencies(path: str) -> bool:
    return path.rpartition("/")[2] in _DEPENDENCY_FOLDERS or f"/{path}".endswith(_DEPENDENCY_PATHS)


def is_dependency_folder(path: str) -> bool:
    """`path` may be a link to one, or a link with the name of one."""
    *parents, name = path.split("/")
    names = _names_in(path)
    if names & _INSTALLERS_MARKS or {"pyvenv.cfg", "bin"} <= names:
        return True
    # The tests of a tool that reads such folders have small hand-written ones.
    holders = _TEST_FOLDERS if name == "node_modules" else _FIXTURE_FOLDERS
    if any(parent in holders for parent in parents) and 0 < len(names) <= _MAX_HANDWRITTEN_PACKAGES:
        return ".bin" in names
    if is_named_for_dependencies(path) or "pyvenv.cfg" in names or (name == "venv" and Path(path).is_symlink()):
        return True
    return any(inner.endswith(".dist-info") for inner in names) or (name == "vendor" and bool(names & _VENDOR_MARKS))


def is_part_of_virtual_environment(path: str) -> bool:
    """For one that was made in a folder with other things in it, as by `python -m venv .`."""
    folder, _, name = path.rpartition("/")
    if name not in _PARTS_OF_A_VIRTUAL_ENVIRONMENT:
        return False
    return all(os.path.lexists(Path(folder, mark)) for mark in ("pyvenv.cfg", "bin/python"))


def is_cache(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in (*_CACHE_FOLDERS, *_CACHE_FILES))


def is_build_folder(path: str) -> bool:
    return path.rpartition("/")[2] in _BUILD_FOLDERS


def looks_generated(path: str) -> bool:
    """Whether a change to this file is more likely a tool's than an edit."""
    if Path(path).is_symlink() or _REMADE_FILE.fullmatch(Path(path).name) or is_binary(path):
        return True
    first_lines = read_start(path, SNIFFED_BYTES).split(b"\n")[:5]
    return any(map(_GENERATED_HEADER.search, first_lines))


def _names_in(folder: str) -> set[str]:
    try:
        return {entry.name for entry in os.scandir(folder)}
    except OSError:
        return set()
