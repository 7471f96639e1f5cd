"""Placing a run of the user's own checkout on the host, for `brevi run`, `brevi demo` and `brevi mcp`."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from brevi.cli.host.client import Host
from brevi.cli.host.follow import EventReader
from brevi.cli.host.lending import credential_for
from brevi.cli.host.runs import RUNS
from brevi.cli.host.stop_signals import StopSignals
from brevi.cli.host.watch import watch
from brevi.cli.inputs.checkout import count_left_out
from brevi.cli.inputs.credentials import for_one_run
from brevi.cli.inputs.forge_remote import aim_at_forge
from brevi.cli.inputs.task_text import TaskText
from brevi.cli.output.outcome import show_heading
from brevi.cli.output.progress import progress_screen
from brevi.cli.output.words import count
from brevi.integrations.discovery import Found
from brevi.protocol.base import explain
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.v1.tasks import Checkout, RunOrder, RunRequest
from brevi.system.config_file import load_config
from brevi.system.home import find_home


def run_task(task: TaskText, order: RunOrder, *, as_json: bool, pr: bool = False) -> int:
    """Place the run, show it to its end, and return the exit code."""
    assert order.checkout is not None
    config = load_config(find_home())
    saved = config.agent
    unpushed = aim_at_forge(order, order.checkout, config) if pr else 0
    found = credential_for(order.agent or saved.command, saved)
    request = run_request(task, order, found, saved)
    notes = list(starting_notes(order.checkout, found, unpushed))
    screen = progress_screen(as_json=as_json)
    with Host() as host:
        host.connect()  # until there is a run to cancel, Ctrl-C simply leaves
        with StopSignals() as stop:
            placed = host.call("POST", RUNS, request.model_dump(mode="json", exclude_none=True))
            show_heading(screen, placed)
            for note in notes:
                screen.paragraph("  ", note, "dim")
            reader = EventReader(host, placed["id"])
            delivered_to = None if pr else Path(order.checkout.path)
            return watch(host, reader, screen, stop, as_json=as_json, checkout=delivered_to)


def run_request(task: TaskText, order: RunOrder, found: Found | None, saved: AgentConfig) -> RunRequest:
    """The request that starts the task, with the login that is lent to it."""
    credentials = for_one_run([found], saved) if found else None
    try:
        return RunRequest(title=task.title, description=task.description, order=order, credentials=credentials)
    except ValidationError as error:
        raise InvalidError(f"The task cannot be used ({explain(error)}); correct it.") from error


def starting_notes(checkout: Checkout, found: Found | None, unpushed: int) -> Iterator[str]:
    """What the user may not expect about a run's start: commits that it carries, files that it lacks, whose login."""
    if unpushed:
        yield f"The pull request will also carry {count(unpushed, 'commit')} of yours, not pushed yet."
    if left_out := count_left_out(Path(checkout.path)):
        yield f"Starting from the last commit, leaving out {count(left_out, 'uncommitted file')}."
    if found:
        yield f"Using {found.source} for this run only."
