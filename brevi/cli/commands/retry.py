"""brevi retry and followup: two ways to give a finished run another attempt."""

import sys

import click

from brevi.cli.host.client import Host
from brevi.cli.host.follow import EventReader
from brevi.cli.host.lending import post_lending
from brevi.cli.host.runs import find_run
from brevi.cli.host.stop_signals import StopSignals
from brevi.cli.host.watch import follow_option, watch
from brevi.cli.output.outcome import show_heading
from brevi.cli.output.progress import progress_screen
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.cli.output.words import command_name


@click.command()
@click.argument("name", metavar="RUN")
@follow_option
@json_option
def retry(name: str, following: bool, as_json: bool) -> None:
    """Give a failed, cancelled or waiting run another attempt.

    RUN is an id, the start of one, or a ticket's identifier.
    """
    _reopen(name, "retry", following=following, as_json=as_json)


@click.command()
@click.argument("name", metavar="RUN")
@follow_option
@json_option
def followup(name: str, following: bool, as_json: bool) -> None:
    """Rebase a run's pull request, address its feedback, verify it and push.

    RUN is an id, the start of one, or a ticket's identifier.
    """
    _reopen(name, "followup", following=following, as_json=as_json)


def _reopen(name: str, action: str, *, following: bool, as_json: bool) -> None:
    """Ask the host for `action` on a finished run, then follow the run or say that it is queued."""
    with Host() as host:
        reader = EventReader(host, find_run(host, name)["id"])
        if following:
            sys.exit(_request_and_watch(host, reader, action, as_json=as_json))
        run = post_lending(host, reader.run_id, action)
    if as_json:
        print_json(run)
    else:
        ticket = run["ticket"]["identifier"]
        Screen().line(f"Queued {ticket} again; follow it with `brevi logs -f {command_name(run)}`.")


def _request_and_watch(host: Host, reader: EventReader, action: str, *, as_json: bool) -> int:
    reader.skip_history()
    screen = progress_screen(as_json=as_json)
    with StopSignals() as stop:
        show_heading(screen, post_lending(host, reader.run_id, action))
        return watch(host, reader, screen, stop, as_json=as_json)
