"""Finding the line of a failed command's output that says why. Most programs end on advice or a log's path."""

import re

MAX_LINES = 60  # further back, a complaint is probably about something else

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Lines that sound like a cause but are not one: warnings, advice, stack frames, and a configure script's questions.
_NOISE = re.compile(
    r"^(npm )?\W*(warn|warning|notice|note|hint|help|info)\b|^(at |-- |checking |\+ |throw |raise )"
    r"|complete log|for more (info|details)|re-run |stack trace|\[help \d\]|^make(\[\d+\])?: \*\*\* \[",
    re.IGNORECASE,
)
# The most telling kind first.
_CAUSES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(requires?|required|expected version|incompatible|not compatible)\b.*\d",
        r"not found|no such |no matching |no module named|(cannot|could not|couldn't) (find|resolve)|denied|refused",
        r"(error|exception|fatal|panic)( ?\[\w+\])?: \S|\bERR_\w+",
        r"\b(error|fatal|failed|cannot|unable)\b",
    )
]


def closing_lines(output: str) -> list[str]:
    """The last lines of a command's output that hold anything, without their colours."""
    return [line.strip() for line in _COLOUR.sub("", output).splitlines() if line.strip()][-MAX_LINES:]


def find_cause(output: str) -> str:
    """The last line of the most telling kind, or else simply the last line."""
    lines = closing_lines(output)
    newest_first = lines[::-1]
    candidates = [line for line in newest_first if not _NOISE.search(line)]
    telling = (line for cause in _CAUSES for line in candidates if cause.search(line))
    return next(telling, lines[-1] if lines else "")
