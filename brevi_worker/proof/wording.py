"""A verdict in words. They are written once, here, so that the proof reads the same wherever it is shown."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from brevi.protocol.work.runs import Finding, FindingKind
from brevi_worker.proof.judge.case import Verdict

MAX_NAMES = 50
NO_CHECKS = "There is no check to run; set `verify` in brevi.toml"


class _Words(NamedTuple):
    """The level and the title of one kind of finding."""

    level: Literal["bad", "warn", "info", "good"]
    one: str
    many: str  # with {} for the number


# In the order that they are shown.
_FINDINGS: dict[FindingKind, _Words] = {
    "broken": _Words("bad", "1 test fails that did not on the base", "{} tests fail that did not on the base"),
    "required": _Words(
        "bad", "1 test fails on the base too, and has to pass", "{} tests fail on the base too, and have to pass"
    ),
    "weakened": _Words(
        "bad", "1 test was deleted, skipped, emptied or silenced", "{} tests were deleted, skipped, emptied or silenced"
    ),
    "rewritten": _Words(
        "warn",
        "1 old test was rewritten, and fails on the change as it was",
        "{} old tests were rewritten, and fail on the change as they were",
    ),
    "unasserted": _Words(
        "warn", "1 test asserts nothing, and so proves nothing", "{} tests assert nothing, and so prove nothing"
    ),
    "passing-anyway": _Words(
        "warn",
        "1 edited test file passes without the change too, so it does not show that the change works",
        "{} edited test files pass without the change too, so they do not show that the change works",
    ),
    "flaky": _Words("warn", "1 test is flaky, and so proves nothing", "{} tests are flaky, and so prove nothing"),
    "unread": _Words("warn", "1 report or file could not be read", "{} reports or files could not be read"),
    "dropped": _Words("warn", "1 detected command does not work", "{} detected commands do not work"),
    "remark": _Words("warn", "1 remark on how the checks were run", "{} remarks on how the checks were run"),
    "excused": _Words("info", "1 test already failed on the base", "{} tests already failed on the base"),
    "proving": _Words(
        "good",
        "1 test fails without the change and passes with it",
        "{} tests fail without the change and pass with it",
    ),
    "weakly-proving": _Words(
        "info",
        "1 test fails without the change only for a name that it adds",
        "{} tests fail without the change only for names that it adds",
    ),
    "fixed": _Words("good", "1 test failed on the base and passes now", "{} tests failed on the base and pass now"),
}
_STILL_PASSING = _Words("good", "1 test still passes", "{} tests still pass")
_NEWLY_PASSING = _Words("info", "1 test is new and passes", "{} tests are new and pass")


def findings_of(verdict: Verdict, quote: Callable[[str], str]) -> list[Finding]:
    """A verdict's findings as the host keeps them. `quote` makes a test's id fit to show."""
    return [
        Finding(
            kind=kind,
            level=words.level,
            title=_say(words, len(entries)) + (f": {entries[0].reason}" if kind == "required" else ""),
            count=len(entries),
            names=[quote(entry.name) for entry in entries[:MAX_NAMES]],
        )
        for kind, words in _FINDINGS.items()
        if (entries := verdict.findings[kind])
    ]


def summary_of(verdict: Verdict) -> str:
    """A verdict in one sentence, such as "3 tests fail without the change and pass with it; 312 still pass", with no
    full stop.
    """
    if verdict.status == "unverified":
        return f"No working check covers {verdict.uncovered}" if verdict.uncovered else "The checks ran no test"
    leading: tuple[FindingKind, ...] = ("broken", "required", "weakened", "proving", "weakly-proving", "fixed")
    trailing: tuple[FindingKind, ...] = ("excused", "flaky")
    counted = [
        *((_FINDINGS[kind], verdict.count(kind)) for kind in leading),
        (_NEWLY_PASSING, verdict.newly_passing),
        (_STILL_PASSING, verdict.still_passing),
        *((_FINDINGS[kind], verdict.count(kind)) for kind in trailing),
    ]
    first, *rest = [_say(words, number) for words, number in counted if number] or ["The checks pass"]
    return "; ".join([first, *(clause.replace(" tests ", " ").replace(" test ", " ") for clause in rest)])


def _say(words: _Words, number: int) -> str:
    return words.one if number == 1 else words.many.format(f"{number:,}")
