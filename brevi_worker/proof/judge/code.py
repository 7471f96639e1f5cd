"""What a piece of test code checks. It reads tokens, not syntax, and so serves for every language."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

MAX_COMPARED_LINES = 200  # of those that differ; past that, an edit is no mere change of expectations
MAX_LINE_TOKENS = 300
MAX_TABLE_LINES = 10_000

# A string that is never closed ends with its line or the text, so that no match has to be taken back.
_STRING = r'"""(?s:.*?)(?:"""|\Z)|\'\'\'(?s:.*?)(?:\'\'\'|\Z)|"(?:[^"\\\n]|\\.)*"?|\'(?:[^\'\\\n]|\\.)*\'|`[^`]*`?'
_OTHER = r"\n|\d[\w.]*|\w+|[=!<>]=+|&&|\|\||[^\s\w]"
_HASH_COMMENTS = re.compile(rf"(?<!\S)#.*|({_STRING}|{_OTHER})")
_SLASH_COMMENTS = re.compile(rf"//(?! ?(?:Unordered o|O)utput:).*|/\*(?s:.*?)(?:\*/|\Z)|({_STRING}|{_OTHER})")
_HAS_HASH_COMMENTS = (".py", ".sh", ".bash", ".bats", ".rb", ".pl", ".t")
_SHELL = (".sh", ".bash", ".bats")

_ASSERTION = re.compile(
    r"(?i:_?(debug_|test_)?(assert|expect|verify|check|require|must|should)\w*)|\w*(Equals?|_equals?|Snapshot)"
    r"|raises?|warns|deprecated_call|throws?|rejects|panic|unwrap|fail|Fail(Now)?|(Error|Fatal)f?|Output|ok|equal"
)
_MATCHER = re.compile(r"[=!]=+|to[A-Z]\w+|eql|strict\w*|deep\w*|match\w*")
_SILENCER = re.compile(r"return|try|except|catch|recover|suppress|or|\|\||approx|exit|continue|skip|Skip\w*")
_ALWAYS_TRUE = re.compile(
    r"\b(assert(True| \. ok| !)?|expect|t \. (ok|true|pass)) (\( )?(True|true|1( == 1)?)( \))?( \. to\w+ \( \w* ?\))?"
    r"(?= [;,}\n]|$)"
)
# A helper that is handed the test, or is a method of it, may well do the asserting.
_HELPER_CALL = re.compile(r"\( t [,)]|\bt \. (?!Log|Parallel|Helper|Skip|log|end|plan)\w+ \(|self \. \w+ \(|\( done \)")
_DECLARING = ("def", "func", "fn", "function", "void", "it", "test", "parametrize")
_EXPECTATION_NAME = re.compile(r"(?i:expected|want)\w*")

Line = tuple[str, ...]


@dataclass(frozen=True)
class Code:
    """One test, or one whole file. Comments and spacing do not count."""

    path: str
    text: str

    @cached_property
    def lines(self) -> list[Line]:
        pattern = _HASH_COMMENTS if self.path.endswith(_HAS_HASH_COMMENTS) else _SLASH_COMMENTS
        lines: list[list[str]] = [[]]
        for token in filter(None, pattern.findall(self.text)):
            if token == "\n":
                lines.append([])
            else:
                lines[-1].append(token)
        return [tuple(line) for line in lines if line]

    @cached_property
    def _plain(self) -> str:
        """Its tokens with a space between, less the text of strings and any assertion that cannot fail."""
        lines = (" ".join('""' if _is_string(token) else token for token in line) for line in self.lines)
        return _ALWAYS_TRUE.sub("", " \n ".join(lines))

    def count(self, pattern: re.Pattern[str]) -> Counter[str]:
        return Counter(filter(pattern.fullmatch, self._plain.split()))

    def is_same_as(self, other: "Code") -> bool:
        return self.text == other.text or _flat(self.lines) == _flat(other.lines)

    def asserts(self, file: "Code") -> bool:
        """Whether it can fail other than by a crash. `file` is where its helpers may be."""
        if self.path.endswith(_SHELL):  # every command can
            return any(line[0] not in ("true", ":", "echo", "exit", "set") for line in self.lines)
        if self.count(_ASSERTION) or _HELPER_CALL.search(self._plain):
            return True
        called = set(re.findall(r"(?<!def )(?<!func )(?<!fn )\b(\w+) (?:! )?\(", self._plain))
        return bool(called & file.declared_functions) and bool(file.assertions)

    @cached_property
    def assertions(self) -> Counter[str]:
        return self.count(_ASSERTION)

    @cached_property
    def declared_functions(self) -> set[str]:
        declared = re.findall(
            r"\b(?:def|func|fn|function|macro_rules !) (\w+)|\bconst (\w+) = (?:async )?\(", self._plain
        )
        return {name or other for name, other in declared}


def keeps_its_checks(old: Code, new: Code) -> bool:
    """No assertion is gone or made looser, and nothing new can hide a failure. Names and values may differ."""
    for pattern in (_ASSERTION, _MATCHER):
        if new.count(pattern).total() < old.count(pattern).total():
            return False
    has_lost_values = _count_values(new) < _count_values(old)  # as when a row is taken out of a table
    return not has_lost_values and new.count(_SILENCER) <= old.count(_SILENCER)


def changes_only_expectations(old: Code, new: Code) -> bool:
    """Each line that is gone has a successor that differs in one place, as by the value that is expected."""
    lost = Counter(old.lines) - Counter(new.lines)
    gained = Counter(new.lines) - Counter(old.lines)
    if len(lost) > MAX_COMPARED_LINES or not keeps_its_checks(old, new):
        return False
    successors = list(gained)[: 10 * MAX_COMPARED_LINES]
    return all(any(_differs_in_one_place(line, other) for other in successors) for line in lost)


def edits_rows_in_place(old: Code, new: Code) -> bool:
    """Whether some row of a table of cases has a new value, though none is gone or has given way to another case."""
    if max(len(old.lines), len(new.lines)) > MAX_TABLE_LINES:
        return False
    arrived = set(new.lines)
    is_edited = False
    for kind, start, end, left, right in difflib.SequenceMatcher(None, old.lines, new.lines).get_opcodes():
        if kind == "equal":
            continue
        in_their_place = _flat(new.lines[left:right])
        for row in old.lines[start:end]:
            if row in arrived or not any(map(_is_value, row)):
                continue
            # A row starts with what it is a case of. One that is spread over several lines has a value on each.
            has_several_values = "," in row[:-1]
            first = [token for token in row[: row.index(",")] if _is_value(token)] if has_several_values else []
            is_whole_table = row[0] == "@"  # in a decorator of one line
            if is_whole_table or not in_their_place or not set(first) <= set(in_their_place):
                return False
            is_edited = True
    return is_edited


def tries_the_same_input(old: Code, remains: Code | None, successor: Code) -> bool:
    """Whether `successor` makes every call, and gives every value, that `old` did and that `remains` does not."""
    kept = set(remains.lines) if remains else set()
    inputs = {piece for line in old.lines[1:] or old.lines if line not in kept for piece in _inputs(line)}
    offered = " ".join(_flat(successor.lines))
    return bool(inputs) and all(f" {piece} " in f" {offered} " for piece in inputs)


def _inputs(line: Line) -> Iterator[str]:
    """The calls in a line, and its values unless they are what it expects."""
    for start, token in enumerate(line[:-1]):
        is_call = token.isidentifier() and line[start + 1] == "(" and line[start - 1 : start] != ("def",)
        is_checking = _ASSERTION.fullmatch(token) or _MATCHER.fullmatch(token) or token in _DECLARING
        if is_call and not is_checking and line[0] != "t":
            end = line.index(")", start) if ")" in line[start:] else len(line)
            yield " ".join(line[start : end + 1])
    if not any(pattern.fullmatch(token) for token in line for pattern in (_ASSERTION, _MATCHER, _EXPECTATION_NAME)):
        yield from filter(_is_value, line)


def _differs_in_one_place(old: Line, new: Line) -> bool:
    """But not in which function it calls."""
    if old[0] != new[0] or max(len(old), len(new)) > MAX_LINE_TOKENS or not _called(old) <= _called(new):
        return False
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    # Often a value is given twice, once to compare with and once for the message.
    return len({(old[start:end], new[left:right]) for kind, start, end, left, right in edits if kind != "equal"}) == 1


def _called(line: Line) -> set[str]:
    return {name for name, following in itertools.pairwise(line) if following == "("}


def _flat(lines: list[Line]) -> list[str]:
    return [token for line in lines for token in line]


def _count_values(code: Code) -> int:
    return sum(map(_is_value, _flat(code.lines)))


def _is_value(token: str) -> bool:
    return _is_string(token) or token[0].isdigit()


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'`"
