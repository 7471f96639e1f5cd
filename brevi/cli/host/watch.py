"""Staying with a run that this command started, to its end."""

import sys
import termios
from pathlib import Path

import click

from brevi.cli.host.client import Host, route
from brevi.cli.host.follow import EventReader, follow
from brevi.cli.host.runs import RUNS, post_lending
from brevi.cli.host.stop_signals import StopSignals
from brevi.cli.output.outcome import show_agents_words, show_outcome, show_standing
from brevi.cli.output.progress import ProgressView
from brevi.cli.output.screen import Screen, print_json
from brevi.protocol.documents import Json

EXIT_CODES = {"completed": 0, "failed": 1, "waiting": 3, "cancelled": 130}

run_json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the final run as JSON, progress to stderr."
)
follow_option = click.option(
    "-f", "--follow", "following", is_flag=True, help="Stay with it to its end, as `brevi run` does."
)


def watch(
    host: Host, reader: EventReader, screen: Screen, stop: StopSignals, *, as_json: bool, checkout: Path | None = None
) -> int:
    """Show a run to its end, asking about its plan or its question at a terminal. Returns the exit code."""
    progress = ProgressView(screen, brief=True)
    can_ask = screen.live and sys.stdin.isatty() and not as_json
    while True:
        run = follow(host, reader, progress, stop)
        if not (can_ask and run.get("awaiting") in ("plan", "question")):
            show_outcome(screen, run, checkout)
            break
        ask = _answer_question if "question" in run else _decide_on_plan
        if not ask(host, run, screen, stop):
            show_standing(screen, run, checkout)
            break
    if as_json:
        print_json(run)
    return EXIT_CODES[run["status"]]


def _answer_question(host: Host, run: Json, screen: Screen, stop: StopSignals) -> bool:
    """Show the agent's question, and pass on the answer. Returns False if the person leaves it for later."""
    show_agents_words(screen, run)
    screen.line()
    screen.paragraph("", "The agent asks this. Type your answer; Enter leaves it for later.", "bold")
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question was there is no answer to it
    answer = stop.ask("> ")
    if answer is None:
        screen.line()
    elif answer:
        post_lending(host, run["id"], "steer", text=answer)
    return answer != ""


def _decide_on_plan(host: Host, run: Json, screen: Screen, stop: StopSignals) -> bool:
    """Show the plan, and approve, cancel or steer as the person says. Returns False if they leave it for later."""
    show_agents_words(screen, run)
    screen.line()
    screen.paragraph("", "Go ahead? Answer y or n, or say what to change. Enter leaves it for later.", "bold")
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the plan was there is no answer to it
    answer = stop.ask("> ")
    if answer is None:
        screen.line()
    elif answer.lower() in ("y", "yes"):
        post_lending(host, run["id"], "approve", attempt=len(run["attempts"]))
    elif answer.lower() in ("n", "no"):
        host.call("POST", route(RUNS, run["id"], "cancel"))
    elif answer:
        post_lending(host, run["id"], "steer", text=answer)
    return answer != ""
