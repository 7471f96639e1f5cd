"""Numbers, times and statuses as people read them."""

import shlex
from datetime import UTC, datetime

from brevi.cli.output.screen import Style
from brevi.protocol.documents import Json
from brevi.rules.run_names import name_in_advice

_STATUS_STYLES: dict[Style, tuple[str, ...]] = {
    "good": ("completed", "in_review", "done", "online"),
    "bad": ("failed", "blocked"),
    "warn": ("waiting", "draining"),
    "accent": ("preparing", "running", "finalizing", "in_progress"),
    "dim": ("cancelled", "offline"),
}


def command_name(run: Json) -> str:
    """What to call the run in a command that a person is to type."""
    ticket = run["ticket"]
    return shlex.quote(name_in_advice(run["id"], ticket.get("source", "task"), ticket["identifier"]))


def styled_status(status: str) -> tuple[str, Style]:
    return status, next((style for style, statuses in _STATUS_STYLES.items() if status in statuses), "")


def count(number: int, noun: str) -> str:
    """A number with its noun, as in "1 run" and "2,000 runs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {whole_seconds:02}s" if minutes else f"{whole_seconds}s"


def seconds_between(start: str, end: str | None = None) -> float:
    """The seconds between two timestamps, or from the first until now."""
    finish = datetime.fromisoformat(end) if end else datetime.now(UTC)
    return (finish - datetime.fromisoformat(start)).total_seconds()


def ago(timestamp: str) -> str:
    seconds = seconds_between(timestamp)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit} ago"
    return "just now"


def local_time(timestamp: str, form: str = "%a %H:%M") -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime(form)


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def seconds_taken(run: Json) -> float:
    """How long a finished run took, without its time in the queue."""
    return round(seconds_between(run.get("startedAt") or run["finishedAt"], run["finishedAt"]), 1)
