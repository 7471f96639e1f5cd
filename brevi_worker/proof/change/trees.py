"""The trees of the two mixed trials: the base with the change's tests, and the change with the base's."""

import posixpath
import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from brevi_worker.proof.change import build_files, manifests, paths
from brevi_worker.proof.change.files import Content, Files
from brevi_worker.proof.change.inline_tests import inline_tests, with_inline_tests
from brevi_worker.proof.change.machinery import Machinery
from brevi_worker.proof.results import Result

MAX_PROGRAMS_TRIED_ALONE = 4

_BUILD_FILE = re.compile(r"(^|/)((GNUm|M|m)akefile(\.\w+)?|CMakeLists\.txt|meson\.build)$|\.(mk|mak|make|cmake)$")
# In a conftest.py, these act on tests that never asked for them.
_PYTEST_HOOK = re.compile(r"(?m)^.*(?:\bpytest_\w+|autouse|collect_ignore).*$")


@dataclass(frozen=True)
class Sorting:
    """The changed files, by what they are to the checks. The rest is the code."""

    tests: list[str]
    modules: set[str]  # those of `tests` that hold tests, and not only their helpers or data
    with_inline_tests: list[str]  # code whose own test modules or doctests changed
    machinery: dict[str, Content]  # each with what it must hold for the checks to be the base's
    programs: list[str]  # see `Machinery.programs`


@dataclass(frozen=True)
class OldTree:
    """The change, with the base's tests."""

    tree: str
    restores_machinery: bool  # if so, the change's own trial did not run the base's checks
    has_new_hooks: bool  # in a conftest.py, which is both a test file and machinery
    restores_programs: bool  # which may be the very code that the change mends


async def sort_files(files: Files, machinery: Machinery, base_tests: Iterable[Result]) -> Sorting:
    """Sort the changed files into tests, machinery and code.

    A file in which the base's trial found tests holds tests, whatever it is named.
    """
    found = {(test.suite, bool(test.declared_as)) for test in base_tests}
    with_examples = {path for path, is_declared in found if paths.is_code(path) and not is_declared}
    suites = {path for path, is_declared in found if is_declared or not paths.is_code(path)}
    suites = {path for path in suites if not path.endswith(".rs")}
    tests = []
    may_be_machinery = []
    programs = []
    for path in files.changed:
        is_build_file = path in machinery.files and _BUILD_FILE.search(path)
        if manifests.is_manifest(path) or paths.is_settings(path) or is_build_file:
            may_be_machinery.append(path)
        elif path in suites or paths.is_test_file(path):
            tests.append(path)
        elif path in machinery.files:
            may_be_machinery.append(path)
        elif path in machinery.programs:
            programs.append(path)
    code = files.changed.keys() - tests
    mixed = sorted(path for path in code if path.endswith(".rs") or (path.endswith(".py") and path in with_examples))
    await files.load_changed([*may_be_machinery, *programs])
    await files.load_changed([*filter(paths.is_code, tests), *mixed])
    await files.load_changed(path for path in tests if all(files.changed[path]))  # edited data
    return Sorting(
        tests=tests,
        modules={path for path in tests if path in suites or paths.is_test_module(path)},
        with_inline_tests=[path for path in mixed if _has_new_inline_tests(files, path)],
        machinery=_machinery_to_restore(files, machinery, may_be_machinery),
        programs=programs,
    )


async def tree_without_change(files: Files, sorting: Sorting) -> str | None:
    """The base, with the change's tests. None if the change adds and edits none."""
    contents: dict[str, Content] = {path: files.changed[path].new for path in sorting.tests}
    for path in sorting.with_inline_tests:
        old, new = files.texts(path)
        if old and new:
            contents[path] = with_inline_tests(path, old, taken_from=new)
    if not any(contents.values()):
        return None
    new_tests = {paths.stem(path) for path in sorting.tests if files.changed[path].old is None}
    for path in (*sorting.machinery, *sorting.programs):
        old, new = files.texts(path)
        if old and not manifests.is_manifest(path):
            contents[path] = build_files.with_test_edits(old, new, added=new_tests)
        elif files.changed[path].old is None and paths.is_test_file(path):
            contents[path] = files.changed[path].new  # such as the package.json of a fixture
    return await files.make_tree(files.base, contents)


async def old_trees(files: Files, sorting: Sorting) -> list[OldTree]:
    """The trees that have the change's code and the base's tests.

    Empty if the change touches neither tests nor machinery.
    """
    restored: dict[str, Content] = {path: files.changed[path].old for path in sorting.tests} | sorting.machinery
    for path in sorting.with_inline_tests:
        old, new = files.texts(path)
        if old and new:
            restored[path] = with_inline_tests(path, new, taken_from=old)
    has_hooks = any(_has_new_hooks(files, path) for path in sorting.tests)
    choices = [[], sorting.programs, *([path] for path in sorting.programs[:MAX_PROGRAMS_TRIED_ALONE])]
    trees: dict[str, OldTree] = {}
    for programs in choices:
        contents = restored | {path: files.changed[path].old for path in programs}
        if len(programs) < len(sorting.programs):
            # A script that stays as the change has it may name the new tests.
            contents = {path: content for path, content in contents.items() if content or path not in sorting.tests}
        if contents:
            tree = await files.make_tree(files.head, contents)
            restores_machinery = bool(sorting.machinery or programs) or has_hooks
            trees.setdefault(tree, OldTree(tree, restores_machinery, has_hooks, restores_programs=bool(programs)))
    return list(trees.values())


def _machinery_to_restore(files: Files, machinery: Machinery, candidates: Sequence[str]) -> dict[str, Content]:
    if not candidates:
        return {}
    folders = {posixpath.dirname(path) for path in files.in_base}
    sources = {path: file for path, file in files.changed.items() if not paths.is_test_file(path)}
    added = {paths.stem(path) for path, file in sources.items() if file.old is None}
    deleted = {paths.stem(path) for path, file in sources.items() if file.new is None}
    restored: dict[str, Content] = {}
    for path in candidates:
        file = files.changed[path]
        old, new = files.texts(path)
        folder = posixpath.dirname(path)
        if folder not in folders and not posixpath.basename(folder).startswith(".") and not _has_below(folders, folder):
            continue  # it belongs to a new package, which holds none of the base's tests
        if file.new is None or not files.is_loaded(path):
            restored[path] = file.old
            continue
        if manifests.is_manifest(path):
            text = manifests.with_old_check_settings(path, old, new, machinery.runs_script)
        elif file.old and path in machinery.files:
            text = build_files.with_source_edits(old, new, added=added, deleted=deleted)
        else:
            restored[path] = file.old
            continue
        if text != new:
            restored[path] = text
    return restored


def _has_below(folders: Set[str], folder: str) -> bool:
    return not folder or any(other.startswith(f"{folder}/") for other in folders)


def _has_new_inline_tests(files: Files, path: str) -> bool:
    old, new = files.texts(path)
    return inline_tests(path, old) != inline_tests(path, new)


def _has_new_hooks(files: Files, path: str) -> bool:
    if posixpath.basename(path) != "conftest.py":
        return False
    old, new = files.texts(path)
    return _PYTEST_HOOK.findall(old) != _PYTEST_HOOK.findall(new)
