"""The names of a recipe's tools, and which versions a requirement such as ">=18,<21" admits.

People write requirements in the style of whichever ecosystem they know. `normal_requirement` turns each style into
one form: comparisons joined by commas, with `||` between alternatives. A comparison looks at only as many numbers as
it has itself, so "3.12" admits 3.12.4, and "<=20" admits 20.5.
"""

import operator
import re
from collections.abc import Callable

from brevi.protocol.errors import InvalidError

MAX_TOOLS = 50
MAX_REQUIREMENT_CHARS = 100

Numbers = tuple[int, ...]

_ALIASES = {
    "c++": "cc",
    "cargo": "rust",
    "g++": "cc",
    "gcc": "cc",
    "golang": "go",
    "jdk": "java",
    "mvn": "maven",
    "node.js": "node",
    "nodejs": "node",
    "openjdk": "java",
    "postgres": "postgresql",
    "python3": "python",
    "redis-server": "redis",
    "rustc": "rust",
}
_NAME = re.compile(r"[a-z0-9_][a-z0-9_.+-]{0,63}")
_ANY = ("", "*", "x", "any", "latest", "stable", "current", "lts", "lts/*")
_CLAUSE = re.compile(r"(>=|<=|!=|==|~=|~>|[<>=^~]|) *v?([0-9]{1,9}(?:\.[0-9]{1,9})*)(?:\.[x*])*(?:[ ,]+|\Z)")
_PRE_RELEASE = re.compile(
    r"[0-9]+(?:\.[0-9]+)*(?:-[a-z0-9][a-z0-9.-]*|[._]?(?:alpha|beta|dev|pre|rc)[0-9.]*|[ab][0-9]+)"
)
_COMPARISONS: dict[str, Callable[[Numbers, Numbers], bool]] = {
    "": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def normal_name(name: str) -> str:
    """The usual name of a tool. Raises InvalidError if no package could have this one."""
    lowered = name.strip().lower()
    if not _NAME.fullmatch(lowered):
        raise InvalidError(f"{name[:80]!r} is not a tool's name; write one such as node or postgresql")
    return _ALIASES.get(lowered, lowered)


def normal_requirement(name: str, requirement: str) -> str:
    """The one form of a requirement, which is "" for any version. Raises InvalidError if it cannot be read."""
    text = requirement.partition("+sha")[0].strip().lower()  # package.json's `packageManager` ends in a hash
    if text in _ANY:
        return ""
    if name == "java":
        text = re.sub(r"(?<![0-9.])1\.([5-8])\b", r"\1", text)  # Java 8 is also known as 1.8
    if len(text) <= MAX_REQUIREMENT_CHARS:
        if is_pre_release(text.removeprefix("v")):
            return text.removeprefix("v")
        alternatives = [_normal_clauses(alternative.strip()) for alternative in text.split("||")]
        if all(alternatives):
            return "||".join(map(",".join, alternatives))
    raise InvalidError(f'{requirement[:80]!r} is not a version of {name}; write one such as "20", "3.12" or ">=18,<21"')


def admits(requirement: str, version: str) -> bool:
    """Whether `version` meets a requirement in normal form."""
    if not requirement or requirement == version:
        return True
    if not numbers(version) or is_pre_release(requirement):
        return False
    alternatives = (_CLAUSE.findall(alternative) for alternative in requirement.split("||"))
    return any(all(_holds(sign, bound, version) for sign, bound in clauses) for clauses in alternatives)


def numbers(version: str) -> Numbers:
    """The numbers that a version starts with: (17, 0, 15) for "17.0.15+6"."""
    found = re.match(r"[0-9]+(?:\.[0-9]+)*", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def bounds(requirement: str) -> list[Numbers]:
    """Each version that a requirement in normal form mentions."""
    return [numbers(clause.lstrip("<>=!")) for clause in re.split(r",|\|\|", requirement) if clause]


def is_pre_release(version: str) -> bool:
    return _PRE_RELEASE.fullmatch(version) is not None


def _holds(sign: str, bound: str, version: str) -> bool:
    wanted = numbers(bound)
    padded = numbers(version) + (0,) * len(wanted)
    return _COMPARISONS[sign](padded[: len(wanted)], wanted)


def _normal_clauses(text: str) -> list[str]:
    """One alternative of a requirement as plain comparisons. Empty if `text` holds anything else."""
    text = re.sub(r"^([^ ]+) - ([^ ]+)$", r">=\1 <=\2", text)  # npm's "18 - 20"
    clauses: list[str] = []
    position = 0
    while position < len(text):
        clause = _CLAUSE.match(text, position)
        if clause is None:
            return []
        clauses += _as_comparisons(clause[1], clause[2])
        position = clause.end()
    return clauses


def _as_comparisons(sign: str, version: str) -> list[str]:
    """One clause as plain comparisons. A caret or a tilde means "this or later, within a series"."""
    parts = version.split(".")
    if sign == "^":
        series = parts[:2] if parts[0] == "0" else parts[:1]
    elif sign == "~":
        series = parts[:2]
    elif sign in ("~=", "~>"):
        series = parts[:-1] or parts
    else:
        return [version if sign in ("=", "==") else sign + version]
    return [version] if series == parts else [".".join(series), f">={version}"]
