"""Finding a commit's projects, and asking each one's stack how to set it up and check it.

The caller lists the commit's paths, reads `files_to_read`, and gives both to `detect`.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice

from brevi.rules.stacks.ci import CiJob, ci_files, read_ci
from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.found import Detection, Project, Way
from brevi.rules.stacks.registry import STACKS
from brevi.rules.stacks.services import COMPOSE_FILES, find_services
from brevi.rules.stacks.shell import unique
from brevi.rules.stacks.stack import FolderPlan, Stack
from brevi.rules.stacks.versions import VERSION_FILES

MAX_FILES = 400
MAX_PROJECTS = 8

_MAX_FOLDERS = 60
_MAX_DEPTH = 3
_MAX_FILES_IN_FOLDER = 50
_MAX_SAMPLES_IN_FOLDER = 20
_WORKSPACE = "/workspace"

_VERSION_FILE = "|".join(map(re.escape, VERSION_FILES))
_MANIFEST = re.compile("|".join(stack.manifests for stack in STACKS))
_READ = re.compile("|".join([_VERSION_FILE, *(f"{stack.dependency_files}|{stack.other_files}" for stack in STACKS)]))
_SAMPLE = re.compile("|".join(stack.test_samples for stack in STACKS))
# Set-up that is written by hand can use a package manager that no stack knows.
_ANY_LOCK = r"[^/]*(?:\.lock|\.lockfile|-lock\.json|\.lock\.json)|composer\.json"
_DEPENDENCY_FILE = re.compile("|".join([_VERSION_FILE, _ANY_LOCK, *(stack.dependency_files for stack in STACKS)]))

_NOT_A_PROJECT = re.compile(
    r"[._].*|node_modules|bower_components|vendor(?:ed)?|third[-_]?party|3rd[-_]?party|extern(?:al)?s?|deps|dist"
    r"|build|venv|site-packages|(?:.*[-_])?(?:examples?|samples?|demos?|fixtures?|templates?|docs?|tests?)"
    r"|documentation|website|site|testdata|testing|specs?|e2e|integration|bench(?:es|marks?)?|perf|fuzz(?:ing)?"
    r"|playgrounds?|sandbox|scripts|tools|contrib|ci|requirements|.*[{$*\x00-\x1f\ud800-\udfff].*",
    re.IGNORECASE | re.DOTALL,
)
_USUAL_PARTS = {"backend", "frontend", "server", "client", "web", "webapp", "ui", "api", "app", "dashboard"}


@dataclass(frozen=True)
class _Found:
    """What one stack makes of one folder."""

    stack: Stack
    folder: Folder
    plan: FolderPlan


def files_to_read(paths: Iterable[str]) -> list[str]:
    """At most MAX_FILES of the commit's `paths`, the most telling first."""
    top = Folder(sorted(paths), {})
    wanted = ci_files(top) + [name for name in COMPOSE_FILES if top.has(name)]
    samples: list[str] = []
    for folder in _candidate_folders(top):
        shallow = sorted((name for name in folder.below() if name.count("/") <= 2), key=lambda name: name.count("/"))
        wanted += map(folder.full, islice(filter(_READ.fullmatch, shallow), _MAX_FILES_IN_FOLDER))
        samples += map(folder.full, islice(filter(_SAMPLE.fullmatch, shallow), _MAX_SAMPLES_IN_FOLDER))
    return unique(wanted + samples)[:MAX_FILES]


def is_dependency_file(path: str) -> bool:
    """Whether a change to this file, at any depth, can change what set-up installs."""
    parts = path.rsplit("/", 3)
    return any(_DEPENDENCY_FILE.fullmatch("/".join(parts[-count:])) for count in (1, 2, 3))


def detect(paths: Iterable[str], files: Mapping[str, bytes]) -> Detection:
    """`files` has the content of `files_to_read(paths)`."""
    top = Folder(sorted(paths), files)
    ci = read_ci(top)
    every = _find_projects(top, ci)
    found = every[:MAX_PROJECTS]
    services = find_services(top, ci)
    tools: dict[str, str] = {}
    for name, version in [pair for one in found for pair in one.plan.tools.items()] + list(services.tools.items()):
        tools[name] = tools.get(name) or version
    notes = unique([note for one in found for note in one.plan.notes] + services.notes)
    if left_out := unique([one.folder.path or "." for one in every[MAX_PROJECTS:]]):
        notes.append(
            f"Only {MAX_PROJECTS} projects are detected, so nothing checks {', '.join(left_out)}; "
            "write `setup` and `verify` in brevi.toml to cover them."
        )
    return Detection([_project(one) for one in found], tools, services.start, _env(found) | services.env, notes)


def _candidate_folders(top: Folder) -> list[Folder]:
    """The top, and the folders with a manifest that could be the repository's own projects, shallowest first."""
    places = set()
    for path in top.below():
        place, _, name = path.rpartition("/")
        if place and place.count("/") < _MAX_DEPTH and _MANIFEST.fullmatch(name):
            places.add(place)
    own = [place for place in places if not any(map(_NOT_A_PROJECT.fullmatch, place.split("/")))]
    own.sort(key=lambda place: (place.count("/"), place))
    return [top, *map(top.child, own[:_MAX_FOLDERS])]


def _find_projects(top: Folder, ci: list[CiJob]) -> list[_Found]:
    found: list[_Found] = []
    for folder in _candidate_folders(top):
        names = [name for name in folder.below() if "/" not in name]
        for stack in STACKS:
            has_manifest = any(re.fullmatch(stack.manifests, name) for name in names)
            may_be_one = has_manifest or (not folder.path and _is_main_language(stack, folder))
            if may_be_one and _stands_alone(stack, folder, found, ci):
                plan = stack.plan(folder, ci)
                found += [_Found(stack, folder, plan)] if plan else []
    if not any(one.plan.has_tests for one in found):
        return found
    # A manifest with no tests and no lock file usually only brings in a formatter or the manual's theme.
    return [one for one in found if one.plan.has_tests or (one.plan.is_locked and not one.folder.path)]


def _is_main_language(stack: Stack, folder: Folder) -> bool:
    own = folder.count(stack.suffixes)
    return own > 0 and all(own >= folder.count(other.suffixes) for other in STACKS)


def _stands_alone(stack: Stack, folder: Folder, found: list[_Found], ci: list[CiJob]) -> bool:
    """Whether a manifest marks a project of its own, and not a part of one that is tested already."""
    outer = [one for one in found if f"{folder.path}/".startswith(one.folder.full(""))]
    for one in outer:
        inner = folder.path.removeprefix(one.folder.full(""))
        if one.stack is stack and any(fnmatchcase(inner, pattern) for pattern in one.plan.members):
            return False
    around = [one for one in outer if one.plan.has_tests]
    if not around:
        return True
    if stack.is_fallback:
        # A C library with bindings or helper scripts is still a C library.
        is_taken = any(one.stack.is_fallback or one.folder.path != folder.path for one in around)
        return not is_taken and _is_main_language(stack, folder)
    if all(one.folder.path == folder.path for one in around):
        return True
    is_in_ci = any(job.commands_in(folder) for job in ci)
    is_go_module = stack.name == "go"  # `go test ./...` stops at a module's border
    return is_in_ci or is_go_module or posixpath.basename(folder.path) in _USUAL_PARTS


def _project(found: _Found) -> Project:
    folder = found.folder
    ways = [
        Way(
            setup=[folder.run(command) for command in way.setup],
            tests=[folder.run(command) for command in unique(way.tests)],
            lints=[folder.run(command) for command in unique(way.lints)],
            source=way.source,
        )
        for way in found.plan.ways
    ]
    used = [posixpath.normpath(folder.full(path)) for path in found.plan.uses]
    is_limited = bool(folder.path) and not any(path.startswith(".") for path in used)
    return Project(found.stack.name, folder.path, ways, unique([folder.path, *used]) if is_limited else [])


def _env(found: list[_Found]) -> dict[str, str]:
    env = {name: value for one in reversed(found) for name, value in one.plan.env.items()}
    programs = [f"{_WORKSPACE}/{one.folder.full(one.plan.programs)}" for one in found if one.plan.programs]
    if programs := [path for path in programs if ":" not in path]:
        env["PATH"] = ":".join([*programs, "$PATH"])
    return env
