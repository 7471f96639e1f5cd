"""Tells a second report of the same run, such as pytest's JUnit file or node:test's TAP, from one of other tests."""

import bisect
import re
from collections.abc import Sequence
from functools import cached_property

from brevi_worker.proof.results import Result
from brevi_worker.proof.runners.runner import MAX_REPORT_BYTES, UnreadableReportError
from brevi_worker.sandbox.spec import WORKSPACE

_SAMPLE = 200
_WORD = re.compile(r"\w+")


class KnownTests:
    """The tests that earlier runners have reported."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._results = list(results)

    def are_repeated_by(self, names: Sequence[str], *, has_failure: bool) -> bool:
        """Whether most of a report's test names end a known id, whatever the punctuation between the words."""
        if not self._results or (has_failure and not self._failure_texts):
            return False
        sample = names[:: len(names) // _SAMPLE + 1]
        return 2 * sum(map(self._is_known, sample)) > len(sample)

    def was_printed_by_a_failure(self, line: str) -> bool:
        """A runner shows a failed test's output, which may itself look like a report."""
        return line in self._failure_lines

    def _is_known(self, name: str) -> bool:
        ending = _words_backwards(name.removeprefix(WORKSPACE))
        place = bisect.bisect_left(self._endings, ending)
        return place < len(self._endings) and self._endings[place].startswith(ending)

    @cached_property
    def _endings(self) -> list[str]:
        return sorted(_words_backwards(result.id) for result in self._results)

    @cached_property
    def _failure_texts(self) -> list[str]:
        return [result.output for result in self._results if result.outcome == "failed"]

    @cached_property
    def _failure_lines(self) -> set[str]:
        return {line for text in self._failure_texts for line in text.splitlines()}


def _words_backwards(text: str) -> str:
    return " ".join(reversed(_WORD.findall(text))) + " "


class UniqueIds:
    """Numbers the ids that come again: `name`, `name #2`."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._total_chars = 0

    def take(self, name: str) -> str:
        while name in self._counts:
            self._counts[name] += 1
            name = f"{name} #{self._counts[name]}"
        self._counts[name] = 1
        # Each id repeats its group's name, so a small report could fill the memory.
        self._total_chars += len(name)
        if self._total_chars > MAX_REPORT_BYTES:
            raise UnreadableReportError("the names of its tests are too long")
        return name
