"""brevi runs, logs, diff, cancel and archive"""

import json

import click

from brevi.cli.host.client import Host, route
from brevi.cli.host.follow import EventReader, follow
from brevi.cli.host.runs import FINISHED, RUNS, find_run
from brevi.cli.output.outcome import show_heading, show_outcome
from brevi.cli.output.progress import ProgressView
from brevi.cli.output.screen import Screen, Style, StyledText, json_option, print_json, spelled_out
from brevi.cli.output.stacks import parent_of
from brevi.cli.output.waits import styled_need
from brevi.cli.output.words import ago, command_name, dollars, styled_status
from brevi.protocol.documents import Json
from brevi.protocol.errors import NotFoundError

_DIFF_STYLES: dict[str, Style] = {"+": "good", "-": "bad", "@": "accent", "d": "bold"}  # by a line's first character
_PROOF_STATUSES: dict[str, tuple[str, Style]] = {
    "green": ("verified", "good"),
    "weakened": ("weakened, accepted", "warn"),
}


@click.command()
@click.option("-n", "--limit", type=click.IntRange(1), default=20, show_default=True, help="How many to list.")
@click.option("-a", "--all", "with_archived", is_flag=True, help="Include archived runs.")
@json_option
def runs(limit: int, with_archived: bool, as_json: bool) -> None:
    """List runs, newest first."""
    with Host() as host:
        listed = host.get(route(RUNS, limit=limit + 1, archived=int(with_archived)))
    if as_json:
        print_json(listed[:limit])
        return
    screen = Screen()
    if not listed:
        screen.line("No runs yet; start one with `brevi run` or `brevi demo`.")
        return
    shown = listed[:limit]
    cells = [_cells(run) for run in shown]
    headings = [*cells[0]]
    if not any("need" in run for run in shown):
        headings.remove("needs you")
    if not any(map(parent_of, shown)):
        headings.remove("stacked on")
    rows = [[run_cells[heading] for heading in headings] for run_cells in cells]
    screen.table(headings, rows, spare=["run", "cost", "created"])
    if len(listed) > limit:
        screen.line((f"There are older runs; see more with --limit {limit * 5}.", "dim"))


@click.command()
@click.argument("name", metavar="[RUN]", required=False)
@click.option("-f", "--follow", "following", is_flag=True, help="Keep showing events until the run ends.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as one line of JSON.")
def logs(name: str | None, following: bool, as_json: bool) -> None:
    """Show all that a run did. RUN is an id, the start of one, or a ticket's identifier; by default the newest.

    Ctrl-C stops following and leaves the run alone.
    """
    screen = Screen()
    view = _JsonLines(screen, brief=False) if as_json else ProgressView(screen, brief=False)
    with Host() as host:
        run = find_run(host, name)
        if not as_json:
            show_heading(screen, run)
        reader = EventReader(host, run["id"])
        if following:
            run = follow(host, reader, view)
        else:
            for event in reader.so_far():
                view.show(event)
    if not as_json:
        show_outcome(screen, run)


@click.command()
@click.argument("name", metavar="[RUN]", required=False)
def diff(name: str | None) -> None:
    """Show a run's change, also one that is not pushed until it is approved. RUN is by default the newest.

    It is for reading: control characters are spelled out, so that they can hide nothing.
    """
    with Host() as host:
        run = find_run(host, name)
        if "result" not in run:
            raise NotFoundError(f"{run['ticket']['identifier']} is {run['status']}, and has no change to show.")
        content = host.download(route(RUNS, run["id"], "artifacts", "changes.diff"))
    text = content.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n")
    Screen().lines(spelled_out(text), lambda line: _DIFF_STYLES.get(line[:1], ""))


@click.command()
@click.argument("name", metavar="RUN")
@json_option
def cancel(name: str, as_json: bool) -> None:
    """Stop a run. What it has pushed stays. RUN is an id, the start of one, or a ticket's identifier."""
    with Host() as host:
        before = find_run(host, name)
        run = host.call("POST", route(RUNS, before["id"], "cancel"))
    ticket = run["ticket"]["identifier"]
    if as_json:
        print_json(run)
    elif run["status"] not in FINISHED:
        Screen().line(f"{ticket} is stopping; `brevi logs -f {command_name(run)}` waits for its end.")
    elif run["status"] == "cancelled" and before["status"] != "cancelled":
        Screen().line(f"Cancelled {ticket}.")
    else:
        Screen().line(f"{ticket} had already ended ({run['status']}).")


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


class _JsonLines(ProgressView):
    """The view of `brevi logs --json`: each event as it is stored."""

    def show(self, event: Json) -> None:
        self.screen.line(json.dumps(event))

    def show_delay(self, run: Json) -> None:
        """Say nothing, since a delay is not an event."""


def _cells(run: Json) -> dict[str, StyledText]:
    """A run's line of the list, by heading."""
    cost = run.get("costTotals", {}).get("costUsd")
    status = styled_status(run["status"])
    if run["status"] == "completed":
        status = _PROOF_STATUSES.get(run.get("proof", {}).get("status"), ("unverified", "warn"))
    return {
        "run": (run["id"], "dim"),
        "ticket": run["ticket"]["identifier"],
        "status": status,
        "needs you": styled_need(run),
        "created": ago(run["createdAt"]),
        "cost": "-" if cost is None else dollars(cost),
        "stacked on": parent_of(run) or "",
        "title": run["ticket"]["title"],
    }
