"""What a piece of test code checks. It reads tokens, not syntax, and so serves for every language."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

# A string that is never closed ends with its line or the text, so that no match has to be taken back.
_STRING = r'"""(?s:.*?)(?:"""|\Z)|\'\'\'(?s:.*?)(?:\'\'\'|\Z)|"(?:[^"\\\n]|\\.)*"?|\'(?:[^\'\\\n]|\\.)*\'|`[^`]*`?'
_OTHER = r"\n|\d[\w.]*|\w+|[=!<>]=+|&&|\|\||[^\s\w]"
_HASH_COMMENTS = re.compile(rf"(?<!\S)#.*|({_STRING}|{_OTHER})")
_SLASH_COMMENTS = re.compile(rf"//(?! ?(?:Unordered o|O)utput:).*|/\*(?s:.*?)(?:\*/|\Z)|({_STRING}|{_OTHER})")
_HAS_HASH_COMMENTS = (".py", ".sh", ".bash", ".bats", ".rb", ".pl", ".t")
_SHELL = (".sh", ".bash", ".bats")

ASSERTION = re.compile(
    r"(?i:_?(debug_|test_)?(assert|expect|verify|check|require|must|should)\w*)|\w*(Equals?|_equals?|Snapshot)"
    r"|raises?|warns|deprecated_call|throws?|rejects|panic|unwrap|fail|Fail(Now)?|(Error|Fatal)f?|Output|ok|equal"
)
_ALWAYS_TRUE = re.compile(
    r"\b(assert(True| \. ok| !)?|expect|t \. (ok|true|pass)) (\( )?(True|true|1( == 1)?)( \))?( \. to\w+ \( \w* ?\))?"
    r"(?= [;,}\n]|$)"
)
_PLAIN_ASSERT = re.compile(r"(?m)^ +assert (?!True\b|true\b|1\b)")
# A helper that is handed the test, or is a method of it, may well do the asserting.
_HELPER_CALL = re.compile(r"\( t [,)]|\bt \. (?!Log|Parallel|Helper|Skip|log|end|plan)\w+ \(|self \. \w+ \(|\( done \)")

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
    def plain(self) -> str:
        """Its tokens with a space between, less the text of strings and any assertion that cannot fail."""
        lines = (" ".join('""' if _is_string(token) else token for token in line) for line in self.lines)
        return _ALWAYS_TRUE.sub("", " \n ".join(lines))

    def count(self, pattern: re.Pattern[str]) -> Counter[str]:
        return Counter(filter(pattern.fullmatch, self.plain.split()))

    def is_same_as(self, other: "Code") -> bool:
        return self.text == other.text or flat(self.lines) == flat(other.lines)

    def asserts(self, file: "Code") -> bool:
        """Whether it can fail other than by a crash. `file` is where its helpers may be."""
        if self.path.endswith(_SHELL):  # every command can
            return any(line[0] not in ("true", ":", "echo", "exit", "set") for line in self.lines)
        if _PLAIN_ASSERT.search(self.text) and '"""' not in self.text:  # the usual case needs no tokens
            return True
        if self.count(ASSERTION) or _HELPER_CALL.search(self.plain):
            return True
        called = set(re.findall(r"(?<!def )(?<!func )(?<!fn )\b(\w+) (?:! )?\(", self.plain))
        return bool(called & file.declared_functions) and bool(file.assertions)

    @cached_property
    def assertions(self) -> Counter[str]:
        return self.count(ASSERTION)

    @cached_property
    def declared_functions(self) -> set[str]:
        declared = re.findall(
            r"\b(?:def|func|fn|function|macro_rules !) (\w+)|\bconst (\w+) = (?:async )?\(", self.plain
        )
        return {name or other for name, other in declared}


def flat(lines: list[Line]) -> list[str]:
    return [token for line in lines for token in line]


def is_value(token: str) -> bool:
    return _is_string(token) or token[0].isdigit()


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'`"
