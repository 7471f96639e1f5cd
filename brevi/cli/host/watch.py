"""Staying with a run that this command started, to its end."""

import sys
import termios
from pathlib import Path

from brevi.cli.host.client import Host, route
from brevi.cli.host.follow import RUNS, EventReader, StopSignals, follow
from brevi.cli.host.lending import post_lending
from brevi.cli.output.outcome import show_outcome, show_plan, show_standing
from brevi.cli.output.progress import Progress
from brevi.cli.output.screen import Screen, print_json
from brevi.protocol.documents import Json

EXIT_CODES = {"completed": 0, "failed": 1, "waiting": 3, "cancelled": 130}


def progress_screen(*, as_json: bool) -> Screen:
    """A terminal that hangs up, or a reader that leaves, must not keep a cancel from being sent."""
    return Screen(sys.stderr if as_json else sys.stdout, optional=True)


def watch(
    host: Host, reader: EventReader, screen: Screen, stop: StopSignals, *, as_json: bool, checkout: Path | None = None
) -> int:
    """Returns the exit code."""
    progress, can_ask = Progress(screen, brief=True), screen.live and sys.stdin.isatty() and not as_json
    while (run := follow(host, reader, progress, stop)).get("awaiting") == "plan" and can_ask:
        if not _decide_on_plan(host, run, screen, stop):
            show_standing(screen, run, checkout)
            break
    else:
        show_outcome(screen, run, checkout)
    if as_json:
        print_json(run)
    return EXIT_CODES[run["status"]]


def _decide_on_plan(host: Host, run: Json, screen: Screen, stop: StopSignals) -> bool:
    """False if the person leaves it for later."""
    show_plan(screen, run)
    screen.line()
    screen.paragraph("", "Go ahead? Answer y or n, or say what to change. Enter leaves it for later.", "bold")
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the plan was there is no answer to it
    answer = stop.ask("> ")
    if answer is None:
        screen.line()
    elif answer.lower() in ("y", "yes"):
        post_lending(host, run["id"], "approve")
    elif answer.lower() in ("n", "no"):
        host.call("POST", route(RUNS, run["id"], "cancel"))
    elif answer:
        post_lending(host, run["id"], "steer", text=answer)
    return answer != ""
