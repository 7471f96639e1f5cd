"""brevi retry and followup: two ways to give a finished run another attempt."""

import sys
from collections import deque

import click

from brevi.cli.client import Host, Json, route
from brevi.cli.credentials import borrow_any_credentials, for_one_run
from brevi.cli.follow import RUNS, EventReader, StopSignals
from brevi.cli.outcome import show_heading
from brevi.cli.runs import find_run
from brevi.cli.screen import Screen, json_option, print_json
from brevi.cli.watch import progress_screen, watch
from brevi.system.config_file import load_config

follow_option = click.option(
    "-f", "--follow", "following", is_flag=True, help="Stay with it to its end, as `brevi run` does."
)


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
    with Host() as host:
        reader = EventReader(host, find_run(host, name)["id"])
        if following:
            sys.exit(_request_and_watch(host, reader, action, as_json=as_json))
        run = _request(host, reader.run_id, action)
    if as_json:
        print_json(run)
    else:
        ticket = run["ticket"]["identifier"]
        Screen().line(f"Queued {ticket} again; follow it with `brevi logs -f {ticket}`.")


def _request_and_watch(host: Host, reader: EventReader, action: str, *, as_json: bool) -> int:
    deque(reader.so_far(), maxlen=0)  # skip the earlier attempts
    screen = progress_screen(as_json=as_json)
    with StopSignals() as stop:
        show_heading(screen, _request(host, reader.run_id, action))
        return watch(host, reader, screen, stop, as_json=as_json)


def _request(host: Host, run_id: str, action: str) -> Json:
    """A credential that `brevi run` borrowed was never saved. Only the host knows which one the run needs."""
    saved = load_config(host.home).agent
    found = borrow_any_credentials(saved)
    body = {"credentials": for_one_run(found, saved).model_dump(mode="json")} if found else None
    run: Json = host.call("POST", route(RUNS, run_id, action), body)
    if found:
        Screen(sys.stderr).paragraph("", f"This run may use {' or '.join(each.source for each in found)}.", "dim")
    return run
