"""brevi retry and followup: two ways to give a finished run another attempt."""

import sys

import click

from brevi.cli.commands.steering import given_message
from brevi.cli.host.client import Host
from brevi.cli.host.follow import EventReader
from brevi.cli.host.runs import find_run, post_lending
from brevi.cli.host.stop_signals import StopSignals
from brevi.cli.host.watch import follow_option, watch
from brevi.cli.output.outcome import show_heading
from brevi.cli.output.progress import progress_screen
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.cli.output.words import command_name
from brevi.protocol.documents import Json


@click.command()
@click.argument("name", metavar="RUN")
@follow_option
@json_option
def retry(name: str, following: bool, as_json: bool) -> None:
    """Give a failed, cancelled or waiting run another attempt.

    RUN is an id, the start of one, or a ticket's identifier.
    """
    _reopen(name, "retry", {}, following=following, as_json=as_json)


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("text", required=False)
@follow_option
@json_option
def followup(name: str, text: str | None, following: bool, as_json: bool) -> None:
    """Take a finished run further: do what TEXT says, and deliver what you changed in its terminal.

    If the run has a pull request, its feedback is addressed too. RUN is an id, the start of one, or a ticket's
    identifier. With `-` as TEXT, it is read from stdin.

    \b
    brevi followup T-4K2M9Q "Add a test for leap years"
    """
    body = {} if text is None else {"text": given_message(text)}
    _reopen(name, "followup", body, following=following, as_json=as_json)


def _reopen(name: str, action: str, body: Json, *, following: bool, as_json: bool) -> None:
    """Ask the host for `action` on a finished run, then follow the run or say that it is queued."""
    with Host() as host:
        reader = EventReader(host, find_run(host, name)["id"])
        if following:
            sys.exit(_request_and_watch(host, reader, action, body, as_json=as_json))
        run = post_lending(host, reader.run_id, action, **body)
    if as_json:
        print_json(run)
    else:
        ticket = run["ticket"]["identifier"]
        Screen().line(f"Queued {ticket} again; follow it with `brevi logs -f {command_name(run)}`.")


def _request_and_watch(host: Host, reader: EventReader, action: str, body: Json, *, as_json: bool) -> int:
    reader.skip_history()
    screen = progress_screen(as_json=as_json)
    with StopSignals() as stop:
        show_heading(screen, post_lending(host, reader.run_id, action, **body))
        return watch(host, reader, screen, stop, as_json=as_json)
