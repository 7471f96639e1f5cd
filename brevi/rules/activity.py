"""The lines of a run's log as steps to show. The dashboard, the command line and /api/v1 all read them here."""

import difflib
import re
from itertools import islice

from brevi.protocol.work.steps import Step
from brevi.rules.agents.adapter import AgentStep
from brevi.rules.agents.events import Event, object_at, text_at
from brevi.rules.agents.registry import steps_of_unknown_agent
from brevi.rules.agents.stored_steps import MAX_STEPS, unpack_steps

MAX_CHARS = 20_000
STEERING_LABEL = "Steering: "  # starts the text of a steering line, for those who read the log as text

# Colours and cursor moves; titles and links; the choice of a character set, which `tput sgr0` prints.
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B])")


def steps_of(line: Event) -> list[Step]:
    """The steps of one line of a log. Bookkeeping, and whatever is not recognised, gives none."""
    text = text_at(line, "text")
    match line:
        case {"type": "log", "phase": str(phase)}:
            return [Step("phase", _readable(text), phase)]
        case {"type": "log", "steering": True}:
            return [Step("steer", _readable(text.removeprefix(STEERING_LABEL)), _person_in(line))]
        case {"type": "status", "status": str(status)} if person := _person_in(line):
            return [Step("note", _readable(f"{status.capitalize()} by {person}."))]
        case {"type": "log", "stream": "system"}:
            return [Step("note", _readable(text.removeprefix(f"Candidate {candidate_of(line)}: ")))]
        case {"type": "log"}:
            return [Step("output", _readable(text))]
        case {"type": "attempt", "number": int(number)} if number > 1:
            return [Step("attempt", f"Attempt {number}")]
        case {"type": "limit", "limit": {"message": str(message)}}:
            return [Step("problem", _readable(message))]
        case {"type": "agent"}:
            return _agent_steps(line)
    return []


def candidate_of(line: Event) -> int | None:
    """The number of the race's candidate that the line belongs to."""
    number = line.get("candidate")
    return number if isinstance(number, int) else None


def _person_in(line: Event) -> str | None:
    """The name of whoever in the team caused the line. One operator alone need not be told that it was them."""
    by = object_at(line, "by")
    return _readable(text_at(by, "name")) if by.get("kind") == "person" else None


def _agent_steps(line: Event) -> list[Step]:
    """The steps that the worker stored with an agent's line. One without any is read now, by the same adapters."""
    found = unpack_steps(line) if "steps" in line else steps_of_unknown_agent(object_at(line, "event"))
    steps = map(_for_showing, islice(found, MAX_STEPS))
    return [step for step in steps if step.text.strip() or step.kind in ("call", "result")]


def _for_showing(step: AgentStep) -> Step:
    """The step with readable texts, its edits as a patch, and None in each field that says nothing."""
    patch = step.patch or "\n".join(filter(None, (_hunks(before, after) for before, after in step.edits)))
    return Step(
        kind=step.kind,
        text=_readable(step.text),
        verb=_readable(step.verb) or None,
        call_id=_readable(step.call_id) or None,
        patch=_readable(patch) or None,
        detail=_readable(step.detail) or None,
        failed=step.failed or None,
        delegated=step.delegated or None,
    )


def _hunks(before: str, after: str) -> str:
    """A unified diff without its two lines of file names."""
    lines = difflib.unified_diff(_readable(before).splitlines(), _readable(after).splitlines(), lineterm="")
    return "\n".join(list(lines)[2:])


def _readable(raw: str | None) -> str:
    """Plain, well-formed text. Of a long one, both ends are kept: the last lines usually say how it went."""
    text = _TERMINAL_CODES.sub("", raw or "").encode(errors="replace").decode()
    if len(text) <= MAX_CHARS:
        return text
    kept = MAX_CHARS // 2 - 50
    return f"{text[:kept]}\n… {len(text) - 2 * kept:,} characters left out …\n{text[-kept:]}"
