"""brevi steer and approve"""

import re
import sys

import click

from brevi.cli.host.client import Host, route
from brevi.cli.host.follow import EventReader
from brevi.cli.host.runs import RUNS, find_run, post_lending
from brevi.cli.host.stop_signals import StopSignals
from brevi.cli.host.watch import EXIT_CODES, follow_option, watch
from brevi.cli.output.outcome import show_agents_words, show_heading
from brevi.cli.output.progress import progress_screen
from brevi.cli.output.rows import show_rows
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.cli.output.sub_tasks import checklist_rows
from brevi.cli.output.words import command_name
from brevi.protocol.documents import Json
from brevi.protocol.errors import InvalidError
from brevi.protocol.lengths import MAX_STEERING_CHARS


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("text")
@follow_option
@json_option
def steer(name: str, text: str, following: bool, as_json: bool) -> None:
    """Tell a run's agent something: now if it is working, or else when it next starts.

    If the agent has asked a question, this answers it. If the run waits for approval, this sends its plan or change
    back. With `-` as TEXT, it is read from stdin.

    \b
    brevi steer T-4K2M9Q "Leave the public API as it is"
    """
    _act(name, "steer", {"text": given_message(text)}, following=following, as_json=as_json)


@click.command()
@click.argument("name", metavar="RUN")
@click.option("--commit", metavar="ID", help="Approve only if this is the commit that waits.")
@click.option("--attempt", type=int, metavar="N", help="Approve only if the plan is still that of this attempt.")
@follow_option
@json_option
def approve(name: str, commit: str | None, attempt: int | None, following: bool, as_json: bool) -> None:
    """Let a run go ahead with its plan, or accept a change that weakens the checks or edits CI.

    `brevi logs RUN` shows the plan or the proof, and `brevi diff RUN` the change. A later commit needs an approval of
    its own. A plan with sub-tasks is shown first, and at a terminal you are asked, unless you give --attempt.
    """
    if commit is not None and not re.fullmatch("[0-9a-f]{7,64}", commit):
        raise InvalidError("--commit takes a commit's id, or at least its first 7 characters.")
    _act(name, "approve", {"commit": commit, "attempt": attempt}, following=following, as_json=as_json)


def given_message(text: str) -> str:
    """A person's words for an agent, from the argument or, for `-`, from stdin."""
    if text == "-":
        text = sys.stdin.buffer.read(4 * MAX_STEERING_CHARS + 4).decode(errors="replace")
    if not text.strip() or len(text) > MAX_STEERING_CHARS:
        raise InvalidError(f"The message must have 1 to {MAX_STEERING_CHARS:,} characters.")
    return text


def _act(name: str, action: str, body: Json, *, following: bool, as_json: bool) -> None:
    """Send `steer` or `approve` to a run, lending credentials if that starts its agent, then follow it or report."""
    with Host() as host:
        before = find_run(host, name)
        if action == "approve" and _proposes_sub_tasks(before) and body["attempt"] is None:
            _show_proposal(before, as_json=as_json)
            body["attempt"] = len(before["attempts"])
        reader = EventReader(host, before["id"])
        if following:
            reader.skip_history()
        starts_agent = before.get("awaiting") == "plan" or ("awaiting" in before and action == "steer")
        if starts_agent:
            run = post_lending(host, before["id"], action, **body)
        else:
            run = host.call("POST", route(RUNS, before["id"], action), body)
        if following:
            screen = progress_screen(as_json=as_json)
            with StopSignals() as stop:
                show_heading(screen, run)
                sys.exit(watch(host, reader, screen, stop, as_json=as_json))
    if as_json:
        print_json(run)
    else:
        ticket = run["ticket"]["identifier"]
        is_followable = run["status"] != "completed" and "checklist" not in run
        advice = f"; follow it with `brevi logs -f {command_name(run)}`" if is_followable else ""
        screen = Screen()
        screen.line(f"{_what_follows(action, before, ticket)}{advice}.")
        show_rows(screen, checklist_rows(run))
        if "checklist" in run and host.temporary:
            screen.line("The sub-tasks start with `brevi serve`.")


def _proposes_sub_tasks(run: Json) -> bool:
    return run.get("awaiting") == "plan" and "subTasks" in run["plan"]


def _show_proposal(run: Json, *, as_json: bool) -> None:
    """Show a plan with its sub-tasks. At a terminal, go on only if the person agrees."""
    screen = progress_screen(as_json=as_json)
    show_agents_words(screen, run)
    screen.line()
    if screen.live and sys.stdin.isatty() and not as_json and not click.confirm("Create these sub-tasks?"):
        sys.exit(EXIT_CODES["waiting"])


def _what_follows(action: str, before: Json, ticket: str) -> str:
    """What the action has set off, going by the run as it was `before`."""
    if action == "approve" and before.get("awaiting") == "change":
        return f"Accepted commit {before['approval']['commit'][:7]} of {ticket}"
    if action == "approve":
        return f"{ticket} goes ahead with its plan"
    if "checklist" in before:
        return f"Sent to the sub-tasks of {ticket} that are at work, or yet to start"
    if before.get("awaiting") == "question":
        return f"{ticket} goes on with your answer"
    if "awaiting" in before:
        return f"{ticket} is revising its {before['awaiting']}"
    if before["status"] in ("queued", "waiting"):
        return f"{ticket} is {before['status']}, and its agent gets this when it starts"
    return f"Sent to {ticket}"
