"""Staying with a run that this command started, to its end."""

import sys
from pathlib import Path

from brevi.cli.client import Host
from brevi.cli.follow import EventReader, StopSignals, follow
from brevi.cli.outcome import show_outcome
from brevi.cli.progress import Progress
from brevi.cli.screen import Screen, print_json

EXIT_CODES = {"completed": 0, "failed": 1, "cancelled": 130}


def progress_screen(*, as_json: bool) -> Screen:
    """A terminal that hangs up, or a reader that leaves, must not keep a cancel from being sent."""
    return Screen(sys.stderr if as_json else sys.stdout, optional=True)


def watch(
    host: Host, reader: EventReader, screen: Screen, stop: StopSignals, *, as_json: bool, checkout: Path | None = None
) -> int:
    """Returns the exit code."""
    run = follow(host, reader, Progress(screen, brief=True), stop)
    show_outcome(screen, run, checkout)
    if as_json:
        print_json(run)
    return EXIT_CODES[run["status"]]
