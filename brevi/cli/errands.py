"""Sending a worker on an errand, and waiting for its answer."""

from brevi.cli.client import Host, Json
from brevi.cli.follow import RUNS, EventReader, StopSignals, follow
from brevi.cli.progress import Progress, StatusRow
from brevi.cli.screen import Screen
from brevi.cli.words import seconds_between
from brevi.protocol.tasks import RunRequest


def run_errand(host: Host, request: RunRequest, progress: Progress) -> Json:
    """The finished run. A signal cancels it, and is then raised as KeyboardInterrupt."""
    host.connect()  # until there is a run to cancel, Ctrl-C simply leaves
    with StopSignals() as stop:
        placed = host.call("POST", RUNS, request.model_dump(mode="json", exclude_none=True))
        return await_errand(host, placed["id"], progress, stop)


def await_errand(host: Host, run_id: str, progress: Progress, stop: StopSignals) -> Json:
    run = follow(host, EventReader(host, run_id), progress, stop)
    if run["status"] == "cancelled" or stop.was_asked:
        raise KeyboardInterrupt
    return run


def errand_progress(screen: Screen, label: str, *, verbose: bool) -> Progress:
    return Progress(screen, brief=True) if verbose else StatusRow(screen, label)


def seconds_taken(run: Json) -> float:
    """Without its time in the queue."""
    return round(seconds_between(run.get("startedAt") or run["finishedAt"], run["finishedAt"]), 1)
