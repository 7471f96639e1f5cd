"""What the agent is told of the checks, and whether telling it is worth a paid round."""

import re
from collections.abc import Iterator, Sequence

from brevi.protocol.work.runs import Proof
from brevi_worker.failure import RunFailedError
from brevi_worker.proof.judge.case import Case, FindingEntry, Terms, Verdict
from brevi_worker.proof.judge.verdict import CUT_SHORT, NO_EVIDENCE
from brevi_worker.proof.outcomes import Trial
from brevi_worker.quoting import brief, some
from brevi_worker.workspace.commands import describe_failure

MAX_OUTPUT_CHARS = 30_000  # of all the tests in one prompt
MAX_NAMED = 100

_ASKS_FOR_PASSING_TESTS = re.compile(
    r"\b(failing|broken|red) (\w+ )?(tests?|suite|build|ci)\b"
    r"|\b(make|get)\b.{0,60}\b(tests?|suite|ci) .{0,20}(pass|green)",
    re.IGNORECASE,
)
_ERROR_LINE = re.compile(r"^E  |^\s*\w*(Error|Exception)\b|^\s*(Expected|Received|left|right)\b|_test\.go:\d+: ")
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|/tmp/\S+|:\d+|\d{4,}|\d+\.\d+ ?m?s\b")  # what differs from run to run
_COMMON_WORDS = frozenset({"test", "tests", "with", "when", "from", "that", "should", "does", "into", "without"})
_HOW_IT_WAS_CHECKED = (
    "brevi committed the work in /workspace and ran the checks on a fresh checkout of that commit, which has no "
    "ignored files and nothing from your home."
)


def describe_base_failures(base: Trial, terms: Terms) -> str:
    """A section for the agent's first prompt. Empty if the base is green."""
    names = []
    for check in base.checks:
        if terms.are_checks_detected and check.is_broken:
            continue  # it will be dropped
        names += [check.ran.command] if check.fails_outside_its_tests else [test.id for test in check.failures()]
    if not names:
        return ""
    if terms.must_pass_outright:
        advice = "The checks were given for this task, so they must all pass when you are done."
    else:
        advice = (
            "Leave them unless the task is about them. They are excused if your change has a test of its own that "
            "fails without it. A check that is listed as a whole has to pass."
        )
    return f"## What already fails on the base\n\n{advice}\n\n{_bullets([f'`{brief(name)}`' for name in names])}"


def describe_verdict(case: Case, verdict: Verdict) -> str:
    """The prompt of a fix round. It has what the change broke or has to mend, and none of the base's other failures."""
    if verdict.status == "weakened":
        opening = (
            f"## Tests that were weakened\n\n{_HOW_IT_WAS_CHECKED} They pass, but only because tests or their settings "
            "were changed. Every test that passes on the base must still pass as the base has it, unless you rewrite "
            "it into one that fails on the base. Put these back, and fix the code. If the task really calls for "
            "this, leave it and say why in the summary; a person will then have to approve it."
        )
        entries = verdict.findings["weakened"]
    else:
        opening = f"## Checks that failed\n\n{_HOW_IT_WAS_CHECKED} Fix the causes; do not weaken the checks."
        entries = [*verdict.findings["broken"], *_worth_mending(case, verdict)]
    return "\n\n".join([opening, *_describe(case, entries)])


def is_worth_a_round(case: Case, verdict: Verdict) -> bool:
    """Whether the agent should be paid to mend the verdict.

    The base's own failures are no reason, unless the task is to mend them.
    """
    return verdict.count("broken", "weakened") > 0 or bool(_worth_mending(case, verdict))


def red_failure(proof: Proof) -> RunFailedError:
    """The error that ends a run whose proof stays red."""
    findings = {finding.kind: finding for finding in proof.findings or ()}
    failed = [check for check in proof.checks if check.exit_code and not check.excused] or proof.checks
    if "required" in findings and "broken" not in findings:
        names = some([f"`{name}`" for name in findings["required"].names])
        reason = findings["required"].title.partition(": ")[2]
        message = f"{names} failed, and does on the base too, but has to pass: {reason}. Mend that, and retry."
        return RunFailedError("red-on-base", message)
    broken = findings["broken"].names if "broken" in findings else [check.command for check in failed]
    names = some([f"`{name}`" for name in broken])
    return RunFailedError("red", f"{names} still failed when the agent was done; see {failed[0].log}, then retry.")


def _worth_mending(case: Case, verdict: Verdict) -> list[FindingEntry]:
    required = verdict.findings["required"]
    if _ASKS_FOR_PASSING_TESTS.search(case.terms.ticket):
        return required
    return [entry for entry in required if entry.reason not in (NO_EVIDENCE, CUT_SHORT) or _is_at_issue(case, entry)]


def _is_at_issue(case: Case, entry: FindingEntry) -> bool:
    """Whether the task seems to be about an old failure: it fails otherwise now, or shares a word with the title."""
    on_base = case.base.check(entry.check).results[entry.name]
    if _INCIDENTAL.sub("", _last_words(on_base.output)) != _INCIDENTAL.sub("", _last_words(entry.output)):
        return True
    title = case.terms.ticket.partition("\n")[0]
    return not _words(title).isdisjoint(_words(" ".join(on_base.declared_as[-1:])))


def _last_words(output: str) -> str:
    """The lines of a failure that give its error, without the traceback, whose lines move with any edit."""
    return "\n".join(line for line in output.splitlines() if _ERROR_LINE.search(line))


def _words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Za-z][a-z]{3,}", text)} - _COMMON_WORDS


def _describe(case: Case, entries: Sequence[FindingEntry]) -> Iterator[str]:
    """Each test with its own output while there is room, and the rest by name."""
    required = "It fails on the base too, but has to pass: {}."
    is_on_base = {entry.name for entry in entries if _fails_on_base(case, entry)}
    room = MAX_OUTPUT_CHARS
    unshown = []
    lack_output = set()
    for entry in entries:
        name = f"`{brief(entry.name)}`"
        said = required.format(entry.reason) if entry.name in is_on_base else f"It {entry.reason or 'fails'}."
        check = case.change.check(entry.check)
        if entry.is_whole_check and check.has_failed:
            yield f"{describe_failure(check.ran)}\n\n{said}" if entry.reason else describe_failure(check.ran)
        elif entry.output.strip() and len(entry.output) <= room:
            room -= len(entry.output)
            yield f"### {name}\n\n{said}\n\n````\n{entry.output.strip()}\n````"
        else:
            unshown.append(f"{name}. {said}")
            if not entry.output.strip() and check.can_fail(entry.name):
                lack_output.add(entry.check)
    if unshown:
        yield _bullets(unshown)
    for number in sorted(lack_output):
        yield describe_failure(case.change.check(number).ran)


def _fails_on_base(case: Case, entry: FindingEntry) -> bool:
    """Whether it fails on the base and on the change too, which a weakened test does not."""
    base = case.base.check(entry.check)
    if not case.change.check(entry.check).has_failed or not entry.reason:
        return False
    return base.fails_outside_its_tests if entry.is_whole_check else base.can_fail(entry.name)


def _bullets(items: Sequence[str]) -> str:
    more = [f"and {len(items) - MAX_NAMED:,} more"] if len(items) > MAX_NAMED else []
    return "\n".join(f"- {item}" for item in [*items[:MAX_NAMED], *more])
