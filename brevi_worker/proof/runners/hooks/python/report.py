"""Writes one run's results in the format that `hook_reports.py` reads, and knows which run is the outermost."""
# ruff: noqa: PTH109

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from json import dumps, loads
from os import getpid
from os.path import normpath

TOP = "/workspace"
FIRST_FOLDER = os.getcwd()
FOLDER = os.environ["BREVI_REPORT_FOLDER"]
ONLY_FILES = frozenset(loads(os.environ["BREVI_ONLY_FILES"])) if "BREVI_ONLY_FILES" in os.environ else None
INSIDE_RUNNER = "BREVI_INSIDE_RUNNER"
MAX_TEXT_CHARS = 8000


def from_top(path: object) -> str:
    """A file's path from the top of the repository, or its absolute path if it lies elsewhere.

    It asks nothing of `os`, whose functions a running test may have replaced with doubles.
    """
    text = str(path)
    absolute = normpath(text if text.startswith("/") else f"{FIRST_FOLDER}/{text}")
    if absolute == TOP:
        return "."
    return absolute[len(TOP) + 1 :] if absolute.startswith(f"{TOP}/") else absolute


def is_selected(file: str) -> bool:
    return ONLY_FILES is None or file in ONLY_FILES


class Claim:
    """Held by the outermost runner. A runner that its tests start, in any process, is a part of those tests."""

    def __init__(self) -> None:
        self._is_held = INSIDE_RUNNER in os.environ  # kept here too, since a test may clear the environment

    def take(self) -> bool:
        if self._is_held:
            return False
        self._is_held = True
        os.environ[INSIDE_RUNNER] = "1"
        return True

    def release(self) -> None:
        self._is_held = False
        os.environ.pop(INSIDE_RUNNER, None)


claim = Claim()


class Failure:
    """`message` is the error's type and own words; `output` is all that the runner shows of it."""

    def __init__(self, message: str, output: str, *, is_assertion: bool = False) -> None:
        self.message = message
        self.output = output
        self.is_assertion = is_assertion


class Report:
    """Each line is written at once, so that it survives the process. A report that cannot be written is let go."""

    def __init__(self, runner: str) -> None:
        self._pid = getpid()
        self._file = None
        with suppress(OSError):
            self._file = io.FileIO(f"{FOLDER}/{runner}-{os.urandom(6).hex()}.results", "x")

    def add(self, test_id: str, outcome: str, suite: str, declared_as: Sequence[str] = ()) -> None:
        self._write(["test", _valid(test_id), outcome, _valid(suite), [*map(_valid, declared_as)]])

    def add_failure(
        self, test_id: str, suite: str, declared_as: Sequence[str], failure: Failure, *, is_load_failure: bool = False
    ) -> None:
        test = ["test", _valid(test_id), "failed", _valid(suite), [*map(_valid, declared_as)]]
        self._write([*test, failure.is_assertion, _cut(failure.message), _cut(failure.output), is_load_failure])

    def close(self, *, tried_every_test: bool) -> None:
        if tried_every_test:
            self._write(["end"])
        if self._file is not None:
            with suppress(OSError):
                self._file.close()

    def _write(self, record: list[object]) -> None:
        # A test may fork, and its child may run on through the rest of the suite.
        if self._file is not None and getpid() == self._pid:
            with suppress(OSError, ValueError):
                self._file.write(dumps(record).encode() + b"\n")


def _cut(text: str) -> str:
    half = MAX_TEXT_CHARS // 2
    return _valid(text if len(text) <= MAX_TEXT_CHARS else text[:half] + text[-half:])


def _valid(text: str) -> str:
    """Spells out half surrogate pairs, which a strict reader of JSON refuses."""
    return text.encode(errors="backslashreplace").decode()
