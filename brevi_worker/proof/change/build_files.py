"""Makefiles and their like, which both run the checks and list what to build. Their edits are taken one by one."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Set

from brevi_worker.proof.change.paths import stem

MAX_LINES = 5000  # comparing longer files takes too long, so none of their edits is taken

_WORD = re.compile(r"[\w./+-]+|[|&]+|[;#]")
_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|h|hh|hpp|o|a|so|s|S)")
_BUILD_FLAG = re.compile(r"-[lIL].+|-pthread|-std|(c|gnu)(\+\+)?\d+")
_LINKING = re.compile(r"\s*(target_link_libraries|target_include_directories|find_package|LDLIBS|LDFLAGS|LIBS)\b")
_SILENCER = re.compile(r"\||\b(true|exit|return|NDEBUG|IGNORE|WILL_FAIL|DISABLED|SHELL|set_tests_properties)\b|\t-")
_PATH_SETTING = re.compile(
    r"\s*(\[[\w.:-]+\]|(export )?(?i:pythonpath|testpaths|where|packages|package[-_]dir)\s*[:?]?=.*)?\s*"
)

Edit = tuple[str, str]  # the lines that it removes, and those that it adds


def with_source_edits(old: str, new: str, *, added: Set[str], deleted: Set[str]) -> str:
    """`old`, with only those edits that building the changed code needs. The sets hold the stems of source files."""

    def is_needed(edit: Edit) -> bool:
        lost, gained = _words_changed(edit)
        if not all(_BUILD_FLAG.fullmatch(word) or _is_source(word, deleted) for word in lost):
            return False
        if all(_BUILD_FLAG.fullmatch(word) or _is_source(word, added) for word in gained):
            return not _adds_silencer(edit)
        is_about_sources = any(_is_source(word, added) for word in gained) or _LINKING.match(edit[1])
        return bool(is_about_sources) and not _adds_silencer(edit) and "test" not in " ".join(gained).lower()

    return _apply(old, new, is_needed)


def with_test_edits(old: str, new: str, *, added: Set[str]) -> str:
    """`old`, with only those edits that bring in a new test. `added` holds the stems of the new test files."""

    def is_needed(edit: Edit) -> bool:
        lost, gained = _words_changed(edit)
        return not lost and any(stem(word) in added for word in gained)

    return _apply(old, new, is_needed)


def only_adds_harmless_lines(old: str, new: str) -> bool:
    """No line of `old` is changed, and no new one can keep a failure from showing."""
    return _apply(old, new, lambda edit: not edit[0].strip() and not _adds_silencer(edit)) == new


def only_sets_paths(old: str, new: str) -> bool:
    """Every line that differs says where the code or the tests are to be found."""
    return all(map(_PATH_SETTING.fullmatch, set(old.splitlines()) ^ set(new.splitlines())))


def _apply(old: str, new: str, is_wanted: Callable[[Edit], bool]) -> str:
    old_lines = old.splitlines(keepends=True)
    new_lines = new.splitlines(keepends=True)
    if max(len(old_lines), len(new_lines)) > MAX_LINES:
        return old
    pieces = []
    for removed, added in _edits(old_lines, new_lines):
        pieces.append(added if removed == added or is_wanted((removed, added)) else removed)
    return "".join(pieces)


def _edits(old: list[str], new: list[str]) -> Iterator[Edit]:
    """The whole file, in order. Lines that replace others come one by one, as neighbours are often unrelated."""
    for _, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        removed = old[old_start:old_end]
        added = new[new_start:new_end]
        paired = min(len(removed), len(added))
        yield from zip(removed[:paired], added[:paired], strict=True)
        # What is left over is split at blank lines, and before each command of CMake's.
        for block in re.split(r"(?m)^(?=\n|\w+ ?\()", "".join(added[paired:])):
            yield "", block
        yield "".join(removed[paired:]), ""


def _words_changed(edit: Edit) -> tuple[Counter[str], Counter[str]]:
    before = Counter(_WORD.findall(edit[0]))
    after = Counter(_WORD.findall(edit[1]))
    return before - after, after - before


def _adds_silencer(edit: Edit) -> bool:
    return len(_SILENCER.findall(edit[1])) > len(_SILENCER.findall(edit[0]))


def _is_source(word: str, stems: Set[str]) -> bool:
    return bool(_SOURCE.fullmatch(word)) and stem(word) in stems
