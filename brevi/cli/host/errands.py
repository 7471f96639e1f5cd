"""Sending a worker on an errand, and waiting for its answer."""

from pathlib import Path

import click

from brevi.cli.host.client import Host
from brevi.cli.host.follow import RUNS, EventReader, StopSignals, follow
from brevi.cli.inputs.checkout import count_left_out
from brevi.cli.output.progress import Progress, StatusRow
from brevi.cli.output.screen import Screen
from brevi.cli.output.words import count
from brevi.protocol.base import Shape
from brevi.protocol.documents import Json
from brevi.protocol.errands import CheckRequest, Errand, ErrandKind
from brevi.protocol.tasks import Checkout, RunOrder, RunRequest

verbose_option = click.option("-v", "--verbose", is_flag=True, help="Show each step as it happens.")


def run_errand(host: Host, request: RunRequest, progress: Progress) -> Json:
    """The finished run. A signal cancels it, and is then raised as KeyboardInterrupt."""
    return _place_and_follow(host, RUNS, request, progress)


def check_checkout(host: Host, checkout: Checkout, kind: ErrandKind, progress: Progress) -> Json:
    order = RunOrder(checkout=checkout, errand=Errand(kind=kind))
    return run_errand(host, RunRequest(title="Check the recipe", order=order), progress)


def check_configured(host: Host, request: CheckRequest, progress: Progress) -> Json:
    return _place_and_follow(host, "/api/checks", request, progress)


def errand_progress(screen: Screen, label: str, *, verbose: bool) -> Progress:
    return Progress(screen, brief=True) if verbose else StatusRow(screen, label)


def note_left_out(screen: Screen, checkout: Checkout) -> None:
    if left_out := count_left_out(Path(checkout.path)):
        screen.paragraph("", f"Using the last commit, and leaving out {count(left_out, 'uncommitted file')}.", "dim")


def _place_and_follow(host: Host, path: str, request: Shape, progress: Progress) -> Json:
    host.connect()  # until there is a run to cancel, Ctrl-C simply leaves
    with StopSignals() as stop:
        placed = host.call("POST", path, request.model_dump(mode="json", exclude_none=True))
        run = follow(host, EventReader(host, placed["id"], is_errand=True), progress, stop)
        if run["status"] == "cancelled" or stop.was_asked:
            raise KeyboardInterrupt
        return run
