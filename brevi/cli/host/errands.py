"""Sending a worker on an errand, which is a run that delivers no branch, and waiting for its answer."""

from pathlib import Path

import click

from brevi.cli.host.client import Host
from brevi.cli.host.follow import EventReader, follow
from brevi.cli.host.runs import RUNS
from brevi.cli.host.stop_signals import StopSignals
from brevi.cli.inputs.checkout import count_left_out
from brevi.cli.output.progress import ProgressView, StatusRow
from brevi.cli.output.screen import Screen
from brevi.cli.output.words import count
from brevi.protocol.base import Shape
from brevi.protocol.documents import Json
from brevi.protocol.v1.tasks import Checkout, RunOrder, RunRequest
from brevi.protocol.work.errands import CheckRequest, Errand, ErrandKind

verbose_option = click.option("-v", "--verbose", is_flag=True, help="Show each step as it happens.")


def run_errand(host: Host, request: RunRequest, progress: ProgressView) -> Json:
    """Place an errand and return it once it has finished. A signal cancels it, and raises KeyboardInterrupt."""
    return _place_and_follow(host, RUNS, request, progress)


def check_checkout(host: Host, checkout: Checkout, kind: ErrandKind, progress: ProgressView) -> Json:
    """Run or detect the recipe of the user's own checkout. Returns the finished errand."""
    order = RunOrder(checkout=checkout, errand=Errand(kind=kind))
    return run_errand(host, RunRequest(title="Check the recipe", order=order), progress)


def check_configured(host: Host, request: CheckRequest, progress: ProgressView) -> Json:
    """Run the recipe of a repository in config.json. Returns the finished errand."""
    return _place_and_follow(host, "/api/checks", request, progress)


def errand_progress(screen: Screen, label: str, *, verbose: bool) -> ProgressView:
    """The view for an errand: each step with `verbose`, and otherwise one status row."""
    return ProgressView(screen, brief=True) if verbose else StatusRow(screen, label)


def note_left_out(screen: Screen, checkout: Checkout) -> None:
    """Say how many uncommitted files the errand will not see."""
    if left_out := count_left_out(Path(checkout.path)):
        screen.paragraph("", f"Using the last commit, and leaving out {count(left_out, 'uncommitted file')}.", "dim")


def _place_and_follow(host: Host, path: str, request: Shape, progress: ProgressView) -> Json:
    host.connect()  # until there is a run to cancel, Ctrl-C simply leaves
    with StopSignals() as stop:
        placed = host.call("POST", path, request.model_dump(mode="json", exclude_none=True))
        run = follow(host, EventReader(host, placed["id"], is_errand=True), progress, stop)
        if run["status"] == "cancelled" or stop.was_asked:
            raise KeyboardInterrupt
        return run
