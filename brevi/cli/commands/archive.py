"""brevi archive"""

import click

from brevi.cli.commands.runs import find_run
from brevi.cli.host.client import Host, route
from brevi.cli.host.follow import RUNS
from brevi.cli.output.screen import Screen, json_option, print_json


@click.command()
@click.argument("name", metavar="RUN")
@click.option("--undo", is_flag=True, help="Show it again, for good.")
@json_option
def archive(name: str, undo: bool, as_json: bool) -> None:
    """Hide a finished run from `brevi runs`. Nothing is deleted."""
    with Host() as host:
        run = host.call("POST", route(RUNS, find_run(host, name)["id"], "unarchive" if undo else "archive"))
    if as_json:
        print_json(run)
    else:
        Screen().line(f"{'Brought back' if undo else 'Archived'} run {run['id']} of {run['ticket']['identifier']}.")
