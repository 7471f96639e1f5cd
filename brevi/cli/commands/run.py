"""brevi run"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click
from pydantic import ValidationError

from brevi.cli.host.client import Host
from brevi.cli.host.follow import RUNS, EventReader, StopSignals
from brevi.cli.host.locate import serve_is_running
from brevi.cli.host.watch import progress_screen, watch
from brevi.cli.inputs.checkout import count_left_out, inspect_checkout, repo_option
from brevi.cli.inputs.credentials import borrow_credential, for_one_run, install_command
from brevi.cli.inputs.task_text import TaskText, file_option, given_list, given_task
from brevi.cli.inputs.upstream import aim_at_github
from brevi.cli.output.outcome import show_heading
from brevi.cli.output.screen import Screen
from brevi.cli.output.words import count
from brevi.integrations.discovery import Found
from brevi.protocol.base import explain
from brevi.protocol.config import AgentConfig, AgentCredentials, Recipe
from brevi.protocol.errors import InvalidError
from brevi.protocol.runs import MAX_CANDIDATES
from brevi.protocol.tasks import Checkout, RunOrder, RunRequest
from brevi.rules.agents import CLI_AGENTS, agent_kind, list_names
from brevi.system.config_file import load_config
from brevi.system.home import find_home

run_json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the final run as JSON, progress to stderr."
)


@click.command()
@click.argument("text", required=False)
@file_option
@repo_option
@click.option("--agent", metavar="NAME", help=f"{list_names(CLI_AGENTS)}, instead of agent.command.")
@click.option("--exec", "command", metavar="CMD", help="Use this shell command as the agent; the prompt is its stdin.")
@click.option("--setup", multiple=True, metavar="CMD", help="Install dependencies with this. Repeatable.")
@click.option("--verify", multiple=True, metavar="CMD", help="A check that must pass. Repeatable.")
@click.option("--network", multiple=True, metavar="HOST", help="A host that the sandbox may reach. Repeatable.")
@click.option("--pr", is_flag=True, help="Push to this checkout's GitHub remote and open a pull request.")
@click.option("--plan", is_flag=True, help="Have the agent write a plan, and change nothing until you approve it.")
@click.option(
    "--race",
    type=click.IntRange(1, MAX_CANDIDATES),
    metavar="N",
    help="Have N candidates try at once, across the connected agents, and keep the smallest green change.",
)
@run_json_option
def run(
    text: str | None,
    file: str | None,
    repo: Path,
    agent: str | None,
    command: str | None,
    setup: tuple[str, ...],
    verify: tuple[str, ...],
    network: tuple[str, ...],
    pr: bool,
    plan: bool,
    race: int | None,
    as_json: bool,
) -> None:
    """Do one task, starting from HEAD, and leave the checked result on a new local branch.

    The working tree and the current branch are never touched. Ctrl-C cancels the run.

    \b
    brevi run "Fix the date parser" --verify "pytest -q"
    brevi run -f task.md --agent codex

    Exits 0 when the run completes, 1 when it fails, 2 on bad input, 3 when its plan or its change waits for approval
    and 130 when it is cancelled.
    """
    if command is not None and (agent is not None or not command.strip()):
        raise click.UsageError("--exec takes a command, which replaces --agent.", click.get_current_context())
    task = given_task(text, file)
    order = RunOrder(
        checkout=inspect_checkout(repo),
        recipe=Recipe(setup=given_list(setup), verify=given_list(verify), network=given_list(network)),
        agent="exec" if command else agent,
        agent_args=[command] if command else None,
        plan_first=plan,
        race=race,
    )
    sys.exit(run_task(task, order, as_json=as_json, pr=pr))


def run_task(task: TaskText, order: RunOrder, *, as_json: bool, pr: bool = False) -> int:
    """Place the run, show it to its end, and return the exit code."""
    assert order.checkout is not None
    config = load_config(find_home())
    saved, unpushed = config.agent, aim_at_github(order, order.checkout, config.github) if pr else 0
    found = _credential_for(order.agent or saved.command, saved)
    request = _request(task, order, found, saved)
    notes = list(_notes(order.checkout, found, unpushed))
    screen = progress_screen(as_json=as_json)
    with Host() as host:
        host.connect()  # until there is a run to cancel, Ctrl-C simply leaves
        with StopSignals() as stop:
            placed = host.call("POST", RUNS, request.model_dump(mode="json", exclude_none=True))
            show_heading(screen, placed)
            for note in notes:
                screen.paragraph("  ", note, "dim")
            reader = EventReader(host, placed["id"])
            return watch(
                host, reader, screen, stop, as_json=as_json, checkout=None if pr else Path(order.checkout.path)
            )


def lend_credential(agent: str | None, screen: Screen) -> AgentCredentials | None:
    """The user's own login for that agent, if the saved settings have none. It says which one it takes."""
    saved = load_config(find_home()).agent
    found = _credential_for(agent or saved.command, saved)
    if found is None:
        return None
    screen.paragraph("", f"Using {found.source} for this command only.", "dim")
    return for_one_run([found], saved)


def _credential_for(command: str, saved: AgentConfig) -> Found | None:
    kind = agent_kind(command)
    if kind is None:
        known = list_names(CLI_AGENTS)
        raise InvalidError(f'"{command}" is not an agent that brevi knows; use {known}, or --exec CMD.')
    # `brevi serve` has a PATH of its own, and speaks for itself.
    if kind != "exec" and not shutil.which(command) and not serve_is_running(find_home()):
        how = install_command(kind)
        raise InvalidError(f"{command} is not installed; install it with `{how}`, or choose --agent or --exec.")
    return borrow_credential(kind, saved)


def _request(task: TaskText, order: RunOrder, found: Found | None, saved: AgentConfig) -> RunRequest:
    credentials = for_one_run([found], saved) if found else None
    try:
        return RunRequest(title=task.title, description=task.description, order=order, credentials=credentials)
    except ValidationError as error:
        raise InvalidError(f"The task cannot be used ({explain(error)}); correct it.") from error


def _notes(checkout: Checkout, found: Found | None, unpushed: int) -> Iterator[str]:
    if unpushed:
        yield f"The pull request will also carry {count(unpushed, 'commit')} of yours, not on GitHub yet."
    if left_out := count_left_out(Path(checkout.path)):
        yield f"Starting from the last commit, leaving out {count(left_out, 'uncommitted file')}."
    if found:
        yield f"Using {found.source} for this run only."
