"""Finding a test's source, before and after the change, in the test files that the change touches."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property

from brevi_worker.proof.change.paths import is_test_file
from brevi_worker.proof.judge.code import Code
from brevi_worker.proof.results import Result

MAX_LINE_CHARS = 1000  # only the start of a longer line is searched

_DECLARATION = re.compile(
    r"\b(?:def|class|func|fn|fun|void|mod) +(\w+)"
    r"|(?:^\s*|\b(?:it|test|specify|describe|context|suite)(?:\.\w+)*\(\s*|\)\(\s*)([\"'`])((?:(?!\2)[^\\]|\\.)*)\2\s*,"
)
_PYTHON_BOUNDARY = ("def ", "async def ", "class ", "@", "if __name__")
_CLOSERS = ("}", ")", "]")


@dataclass(frozen=True)
class SourceOfTest:
    """A test as the base and the change have it."""

    old: Code | None  # None if the change adds it
    new: Code | None  # None if the change removes it
    file: "EditedFile"

    @property
    def is_edited(self) -> bool:
        return self.old is None or self.new is None or not self.old.is_same_as(self.new)

    @property
    def asserts(self) -> bool:
        return self.new is not None and self.new.asserts(self.file.new)


class EditedFile:
    """One file of test code. Either text is empty where the file does not exist."""

    def __init__(self, path: str, old: str, new: str) -> None:
        self.path = path
        self.old = Code(path, old)
        self.new = Code(path, new)
        self._outlines = (_Outline(self.old), _Outline(self.new))

    @cached_property
    def as_a_whole(self) -> SourceOfTest:
        return SourceOfTest(self.old if self.old.text else None, self.new if self.new.text else None, self)

    @cached_property
    def added(self) -> Code:
        """The lines that are new."""
        old_lines = set(self.old.text.splitlines())
        return Code(self.path, "\n".join(line for line in self.new.text.splitlines() if line not in old_lines))

    @cached_property
    def has_lost_lines(self) -> bool:
        return not set(self.old.lines) <= set(self.new.lines)

    @property
    def is_new_module(self) -> bool:
        """Whether it is new code, with its tests inside it."""
        return not self.old.text and not is_test_file(self.path) and self.path.endswith(".rs")

    def names(self) -> set[str]:
        return {name for outline in self._outlines for name in outline.places}

    def find(self, declared_as: tuple[str, ...]) -> SourceOfTest | None:
        old, new = (outline.find(declared_as) for outline in self._outlines)
        return SourceOfTest(old, new, self) if old or new else None


class Sources:
    """The test code that a change touches, in which each test's source can be looked up."""

    def __init__(self, texts: Mapping[str, tuple[str, str]], in_base: Container[str]) -> None:
        """`texts` has the old and new text of each touched file of test code. `in_base` has all the base's paths."""
        self.files = {path: EditedFile(path, old, new) for path, (old, new) in texts.items()}
        self._in_base = in_base
        self._found: dict[tuple[str, tuple[str, ...]], SourceOfTest | None] = {}

    def of(self, test: Result) -> SourceOfTest | None:
        """A test's source, or None if it is in no touched file.

        One whose name is made at run time stands for its whole file.
        """
        if test.suite not in self.files and test.suite in self._in_base:
            return None
        key = (test.suite, test.declared_as)
        if key not in self._found:
            self._found[key] = self._find(test)
        return self._found[key]

    def _find(self, test: Result) -> SourceOfTest | None:
        if file := self.files.get(test.suite):
            return file.find(test.declared_as) or file.as_a_whole
        # The suite is a package or a class. A file in a folder of that name is the likeliest.
        candidates = self._by_name.get(test.declared_as[-1], []) if test.declared_as else []
        likeliest = [file for file in candidates if test.suite.endswith(posixpath.dirname(file.path))] or candidates
        found = [source for file in likeliest if (source := file.find(test.declared_as))]
        if not found:
            return None
        # It may have moved from one file of its package to another.
        old = next((source.old for source in found if source.old), None)
        latest = next((source for source in found if source.new), found[0])
        return SourceOfTest(old, latest.new, latest.file)

    @cached_property
    def _by_name(self) -> dict[str, list[EditedFile]]:
        files = defaultdict(list)
        for file in self.files.values():
            for name in file.names():
                files[name].append(file)
        return files


class _Outline:
    """Where a file declares each function, class and titled test. Indentation shows where each one ends."""

    def __init__(self, file: Code) -> None:
        self._path = file.path
        self._lines = file.text.splitlines()

    @cached_property
    def places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for number, line in enumerate(self._lines):
            if not line.lstrip().startswith(("#", "//")):
                for name, _, title in _DECLARATION.findall(line[:MAX_LINE_CHARS]):
                    places[name or re.sub(r"\\(.)", r"\1", title)].append(number)
        return places

    def find(self, declared_as: tuple[str, ...]) -> Code | None:
        """An outer name that is not found is passed over, as a test may be inherited or its group's title computed."""
        start = 0
        found = None
        for name in declared_as:
            found = next((number for number in self.places.get(name, ()) if number >= start), None)
            start = start if found is None else found
        if found is None:
            return None
        if found and self._lines[found].lstrip()[0] in "\"'`":  # a title on the line after its `it(`
            found -= 1
        return Code(self._path, "\n".join(self._lines[self._start(found) : self._end(found)]))

    def _start(self, declaration: int) -> int:
        """Decorators belong to a test, as they may hold its cases."""
        depth = _indentation(self._lines[declaration])
        start = declaration
        for number in reversed(range(declaration)):
            text = self._lines[number].strip()
            if text and _indentation(self._lines[number]) <= depth:
                if text.startswith("@"):
                    start = number
                elif not text.startswith((")", "]", "#")):
                    break
        return start

    def _end(self, start: int) -> int:
        depth = _indentation(self._lines[start])
        for number in range(start + 1, len(self._lines)):
            line = self._lines[number]
            text = line.strip()
            if not text or _indentation(line) > depth:
                continue
            # Other lines at this depth are taken for the inside of a long string.
            if self._path.endswith(".py"):
                if text.startswith(_PYTHON_BOUNDARY):
                    return number
            elif text.startswith(_CLOSERS) and not text.endswith("{") and _indentation(line) == depth:
                return number + 1
            elif _DECLARATION.search(line[:MAX_LINE_CHARS]):
                return number
        return len(self._lines)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
