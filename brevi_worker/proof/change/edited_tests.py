"""The edits to tests and to their settings that a reviewer is shown, whether or not they change the verdict."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from brevi.rules.recipes import RECIPE_FILE
from brevi_worker.proof.change import manifests, paths
from brevi_worker.proof.change.files import Files
from brevi_worker.proof.change.trees import Sorting
from brevi_worker.proof.ci_files import is_ci_file

MAX_LINE_CHARS = 500  # only the start of a longer line is searched

_TEST_NAME = re.compile(
    r"\b(?:def|func|fn|fun|function|void) +((?:test|Test)\w*)"
    r"|^\s*[xf]?(?:it|test|specify)(?:\.\w+)?[( ]\s*([\"'`])(.+?)\2"
)
_SKIP = re.compile(
    r"\bpytest\.(mark\.)?(skip|skipif|xfail|importorskip)\b|\bcollect_ignore|\b(skipTest|SkipTest)\b"
    r"|@(unittest\.|mark\.)?(skip|skipIf|skipif|skipUnless|xfail|expectedFailure)\b"
    r"|\b(it|test|describe|context|suite)\.(skip|only|todo|fixme)\b|^\s*(xit|xtest|fit|[xf]describe)[( ]\s*[\"'`]"
    r"|\b[tb]\.Skip(f|Now)?\(|#\[ignore\b|@(Disabled|Ignore)\b|\bmarkTestSkipped\(|^\s*(skip|pending)( [\"']|$)"
)


@dataclass(frozen=True)
class EditedTests:
    """What a change does to tests and their settings; see the fields of `Proof` with the same names."""

    files: list[str]
    deleted: list[str]
    skipped: list[str]
    config: list[str]
    unread: list[str]  # test files that were too large to search


@dataclass(frozen=True)
class _Edit:
    """The lines that a change takes out of one file, and those that it puts in."""

    path: str
    removed: list[str]
    added: list[tuple[int, str]]  # each with its line number


def find_edited_tests(files: Files, sorting: Sorting) -> EditedTests:
    tests = sorted([*sorting.tests, *sorting.with_inline_tests])
    edits = [_edit(files, path) for path in tests if files.is_loaded(path) or files.changed[path].new is None]
    deciders = {RECIPE_FILE, *sorting.machinery, *sorting.programs}
    return EditedTests(
        files=tests,
        deleted=[*_deleted(files, edits)],
        skipped=[*_skipped(files, edits)],
        config=[path for path in files.changed if path in deciders or is_ci_file(path) or _has_new_script(files, path)],
        unread=[path for path in tests if paths.is_code(path) and not files.is_loaded(path)],
    )


def _edit(files: Files, path: str) -> _Edit:
    """The order of the lines is ignored, so one that has only moved is neither removed nor added."""
    old, new = files.texts(path)
    unmatched = Counter(old.splitlines())
    added = []
    for number, line in enumerate(new.splitlines(), 1):
        if unmatched[line] > 0:
            unmatched[line] -= 1
        else:
            added.append((number, line))
    return _Edit(path, [*unmatched.elements()], added)


def _deleted(files: Files, edits: Sequence[_Edit]) -> Iterator[str]:
    """The tests and test files that are gone. One that turns up elsewhere has only moved."""
    arrived = Counter(name for edit in edits for _, line in edit.added if (name := _test_name(line)))
    new_blobs = {file.new for file in files.changed.values()}
    for edit in edits:
        names = Counter(filter(None, map(_test_name, edit.removed)))
        moved = Counter({name: min(count, arrived[name]) for name, count in names.items()})
        arrived.subtract(moved)
        lost = names - moved
        old, new = files.changed[edit.path]
        if new is None and lost == names and old not in new_blobs:
            yield edit.path
        else:
            yield from (f"{edit.path}: {name}" for name in lost)


def _skipped(files: Files, edits: Sequence[_Edit]) -> Iterator[str]:
    """The new lines that turn tests off.

    One that has moved is no new skip; it has most likely gone to a new file, so those come first.
    """
    moved = Counter(line.strip() for edit in edits for line in edit.removed)
    for edit in sorted(edits, key=lambda edit: files.changed[edit.path].old is not None):
        for number, line in edit.added:
            if _SKIP.search(line[:MAX_LINE_CHARS]):
                moved[line.strip()] -= 1
                if moved[line.strip()] < 0:
                    yield f"{edit.path}:{number}: {line.strip()}"


def _test_name(line: str) -> str | None:
    match = None if line.lstrip().startswith(("#", "//")) else _TEST_NAME.search(line[:MAX_LINE_CHARS])
    return match and (match[1] or match[3])


def _has_new_script(files: Files, path: str) -> bool:
    """Even one that no check runs, as CI may."""
    if not path.endswith("package.json"):
        return False
    old, new = files.texts(path)
    return manifests.scripts_of(old) != manifests.scripts_of(new)
