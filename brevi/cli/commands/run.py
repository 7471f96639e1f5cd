"""brevi run"""

import sys
from pathlib import Path

import click

from brevi.cli.host.placing import run_task
from brevi.cli.host.watch import run_json_option
from brevi.cli.inputs.checkout import inspect_checkout, repo_option
from brevi.cli.inputs.task_text import file_option, given_list, given_task
from brevi.protocol.settings.config import Recipe
from brevi.protocol.v1.tasks import RunOrder
from brevi.protocol.work.runs import MAX_CANDIDATES
from brevi.rules.agents import CLI_AGENTS, list_names


@click.command()
@click.argument("text", required=False)
@file_option
@repo_option
@click.option("--agent", metavar="NAME", help=f"{list_names(CLI_AGENTS)}, instead of agent.command.")
@click.option("--exec", "command", metavar="CMD", help="Use this shell command as the agent; the prompt is its stdin.")
@click.option("--setup", multiple=True, metavar="CMD", help="Install dependencies with this. Repeatable.")
@click.option("--verify", multiple=True, metavar="CMD", help="A check that must pass. Repeatable.")
@click.option("--network", multiple=True, metavar="HOST", help="A host that the sandbox may reach. Repeatable.")
@click.option("--pr", is_flag=True, help="Push to this checkout's remote on its forge, and open a pull request.")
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

    Exits 0 when the run completes, 1 when it fails, 2 on bad input, 3 when it waits for an answer or an approval,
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
