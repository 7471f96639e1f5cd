"""What an edit does to what a test checks, judged from its text."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from brevi_worker.proof.judge.code import ASSERTION, Code, Line, flat, is_value

MAX_COMPARED_LINES = 200  # of those that differ; past that, an edit is no mere change of expectations
MAX_LINE_TOKENS = 300
MAX_TABLE_LINES = 10_000
LEAST_LIKENESS = 0.8  # of two tests that are to count as one

_MATCHER = re.compile(r"[=!]=+|to[A-Z]\w+|eql|strict\w*|deep\w*|match\w*")
_SILENCER = re.compile(r"return|try|except|catch|recover|suppress|or|\|\||approx|exit|continue|skip|Skip\w*")
_DECLARING = ("def", "func", "fn", "function", "void", "it", "test", "parametrize")
_EXPECTATION_NAME = re.compile(r"(?i:expected|want)\w*")
_NEVER_TRUE = re.compile(r"\b(if|while) (\( )?(0|[Ff]alse)\b(?! [=!<>])|\bfalse &&|&& false\b|\bFalse and\b")
_DETOUR = re.compile(r"(?i:\w*(mock|patch|stub|fake|spy)\w*)|setattr|if|unless|while|for|import|require|define|xfail")
_BOUND_NAME = re.compile(r"(?:\b(?:def|function) (?=\w)|(?=\w+ :? ?=(?!=)))\b(\w+)")
_COMPARISON = re.compile(r"[=!<>]=*|not|in")
_SHELL_COMPARISON = re.compile(r"- (eq|ne|[lg][et]|v)\b")


def keeps_its_checks(old: Code, new: Code) -> bool:
    """Whether no assertion is gone or made looser, and nothing new can hide a failure. Names and values may differ."""
    for pattern in (ASSERTION, _MATCHER):
        if new.count(pattern).total() < old.count(pattern).total():
            return False
    if len(_NEVER_TRUE.findall(new.plain)) > len(_NEVER_TRUE.findall(old.plain)):
        return False
    has_lost_values = _count_values(new) < _count_values(old)  # as when a row is taken out of a table
    return not has_lost_values and new.count(_SILENCER) <= old.count(_SILENCER)


def changes_only_expectations(old: Code, new: Code) -> bool:
    """Whether each line that is gone, imports aside, has a successor that differs in one place."""
    lost = [line for line in Counter(old.lines) - Counter(new.lines) if line[0] not in ("from", "import")]
    gained = Counter(new.lines) - Counter(old.lines)
    if len(lost) > MAX_COMPARED_LINES or not keeps_its_checks(old, new):
        return False
    successors = list(gained)[: 10 * MAX_COMPARED_LINES]
    return all(any(_differs_in_one_place(line, other) for other in successors) for line in lost)


def changes_only_preparation(old: Code, new: Code) -> bool:
    """Whether every assertion and value is as it was, and nothing new stands in for the code or avoids it."""
    lost = Counter(old.lines) - Counter(new.lines)
    gained = Counter(new.lines) - Counter(old.lines)
    has_same_values = Counter(filter(is_value, flat(old.lines))) <= Counter(filter(is_value, flat(new.lines)))
    if not has_same_values or any(ASSERTION.fullmatch(token) for line in lost for token in line):
        return False
    called = {name for line in old.lines for name in _called(line)}
    is_rebound = any(name in called for line in gained for name in _BOUND_NAME.findall(" ".join(line)))
    return not is_rebound and new.count(_DETOUR) <= old.count(_DETOUR) and keeps_its_checks(old, new)


def changes_only_names(old: Code, new: Code) -> bool:
    """Whether the two are one test but for their titles and the names in them, and perhaps a new argument."""
    old_body, new_body = (flat(code.lines[1:] or code.lines) for code in (old, new))
    has_same_values = Counter(filter(is_value, old_body)) <= Counter(filter(is_value, new_body))
    shapes = [["name" if token.isidentifier() else token for token in body] for body in (old_body, new_body)]
    is_alike = difflib.SequenceMatcher(None, shapes[0], shapes[1]).quick_ratio() >= LEAST_LIKENESS
    return has_same_values and is_alike and keeps_its_checks(old, new)


def edits_rows_in_place(old: Code, new: Code) -> bool:
    """Whether some row of a table of cases has a new value, though none is gone or has given way to another case."""
    if max(len(old.lines), len(new.lines)) > MAX_TABLE_LINES:
        return False
    arrived = set(new.lines)
    is_edited = False
    for kind, start, end, left, right in difflib.SequenceMatcher(None, old.lines, new.lines).get_opcodes():
        if kind == "equal":
            continue
        in_their_place = flat(new.lines[left:right])
        for row in old.lines[start:end]:
            if row in arrived or not any(map(is_value, row)):
                continue
            # A row starts with what it is a case of. One that is spread over several lines has a value on each.
            has_several_values = "," in row[:-1]
            first = [token for token in row[: row.index(",")] if is_value(token)] if has_several_values else []
            is_whole_table = row[0] == "@"  # in a decorator of one line
            if is_whole_table or not in_their_place or not set(first) <= set(in_their_place):
                return False
            is_edited = True
    return is_edited


def tries_the_same_input(old: Code, remains: Code | None, successor: Code) -> bool:
    """Whether `successor` makes every call, and gives every value, that `old` did and that `remains` does not."""
    kept = set(remains.lines) if remains else set()
    inputs = {piece for line in old.lines[1:] or old.lines if line not in kept for piece in _inputs(line)}
    offered = " ".join(flat(successor.lines))
    return bool(inputs) and all(f" {piece} " in f" {offered} " for piece in inputs)


def _inputs(line: Line) -> Iterator[str]:
    """The calls in a line, and its values unless they are what it expects."""
    for start, token in enumerate(line[:-1]):
        is_call = token.isidentifier() and line[start + 1] == "(" and line[start - 1 : start] != ("def",)
        is_checking = ASSERTION.fullmatch(token) or _MATCHER.fullmatch(token) or token in _DECLARING
        if is_call and not is_checking and line[0] != "t":
            end = line.index(")", start) if ")" in line[start:] else len(line)
            yield " ".join(line[start : end + 1])
    if not any(pattern.fullmatch(token) for token in line for pattern in (ASSERTION, _MATCHER, _EXPECTATION_NAME)):
        yield from filter(is_value, line)


def _differs_in_one_place(old: Line, new: Line) -> bool:
    """Whether two lines differ in one place, which is not the function that they call or how they compare."""
    if old[0] != new[0] or max(len(old), len(new)) > MAX_LINE_TOKENS or not _called(old) <= _called(new):
        return False
    if _comparisons(old) != _comparisons(new):
        return False
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    # Often a value is given twice, once to compare with and once for the message.
    return len({(old[start:end], new[left:right]) for kind, start, end, left, right in edits if kind != "equal"}) == 1


def _comparisons(line: Line) -> list[str]:
    return [*filter(_COMPARISON.fullmatch, line), *_SHELL_COMPARISON.findall(" ".join(line))]


def _called(line: Line) -> set[str]:
    return {name for name, following in itertools.pairwise(line) if following == "("}


def _count_values(code: Code) -> int:
    return sum(map(is_value, flat(code.lines)))
