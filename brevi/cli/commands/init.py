"""brevi init"""

import os
import sys
from pathlib import Path

import click

from brevi.cli.host.client import Host
from brevi.cli.host.errands import check_checkout, errand_progress, note_left_out, run_errand, verbose_option
from brevi.cli.host.lending import lend_credential
from brevi.cli.inputs.checkout import find_top, inspect_checkout, repo_option
from brevi.cli.output.check_report import report_of, show_report
from brevi.cli.output.outcome import describe_cost
from brevi.cli.output.progress import progress_screen
from brevi.cli.output.recipe_file import render_recipe, render_settings
from brevi.cli.output.screen import Screen, print_json, spelled_out
from brevi.cli.output.words import count
from brevi.protocol.documents import Json
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Recipe
from brevi.protocol.v1.tasks import Checkout, RunOrder, RunRequest
from brevi.protocol.work.errands import Errand
from brevi.rules.agents import CLI_AGENTS, list_names
from brevi.rules.recipes import RECIPE_FILE


@click.command()
@repo_option
@click.option("--force", is_flag=True, help="Replace the brevi.toml that is there.")
@click.option(
    "--agent",
    is_flag=False,
    flag_value="",
    metavar="[NAME]",
    help=f"Have the agent write it: agent.command, or else {list_names(CLI_AGENTS)}.",
)
@click.option("--exec", "command", metavar="CMD", help="Have this shell command write it; the prompt is its stdin.")
@verbose_option
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON, progress to stderr.")
def init(repo: Path, force: bool, agent: str | None, command: str | None, verbose: bool, as_json: bool) -> None:
    """Find out how this repository is set up and checked, run that on HEAD, and write brevi.toml if it works.

    Exits 0 when the file is written, 1 when no recipe worked, 2 on bad input and 130 when interrupted.
    """
    if command is not None and (agent is not None or not command.strip()):
        raise click.UsageError("--exec takes a command, which replaces --agent.", click.get_current_context())
    path = find_top(repo) / RECIPE_FILE
    if os.path.lexists(path) and not force:
        raise _already_there(path)
    checkout = inspect_checkout(repo, recipe=Recipe())
    screen = progress_screen(as_json=as_json)
    note_left_out(screen, checkout)
    is_by_agent = agent is not None or command is not None
    with Host() as host:
        if is_by_agent:
            run = _ask_agent(host, checkout, agent, command, screen)
        else:
            run = check_checkout(host, checkout, "detect", errand_progress(screen, "Checking", verbose=verbose))
    report = report_of(run)
    show_report(screen, report)
    if cost := describe_cost(run.get("costTotals")):
        screen.line((f"  {'Cost':<9}", "dim"), cost)
    screen.line()

    has_passed = report["status"] == "passed" and run["status"] == "completed"
    if has_passed:
        recipe = Recipe.model_validate(report["recipe"])
        _write(path, render_recipe(recipe), force=force)
        _show_written(screen, path, recipe, is_by_agent=is_by_agent)
    else:
        other_way = "" if is_by_agent else "have the agent write one with `brevi init --agent`, or "
        screen.line("Wrote nothing, as no recipe worked.")
        screen.paragraph(("Next: ", "bold"), f"{other_way}write {RECIPE_FILE} by hand and try it with `brevi check`.")
    if as_json:
        print_json(report | {"written": str(path) if has_passed else None})
    sys.exit(0 if has_passed else 1)


def _ask_agent(host: Host, checkout: Checkout, agent: str | None, command: str | None, screen: Screen) -> Json:
    """Have an agent write the recipe in a sandbox. Returns the finished errand."""
    order = RunOrder(
        checkout=checkout,
        errand=Errand(kind="write-recipe"),
        agent="exec" if command else agent or None,
        agent_args=[command] if command else None,
    )
    request = RunRequest(title=f"Write {RECIPE_FILE}", order=order, credentials=lend_credential(order.agent, screen))
    run = run_errand(host, request, errand_progress(screen, "", verbose=True))
    screen.line()
    return run


def _write(path: Path, text: str, *, force: bool) -> None:
    if force:
        path.unlink(missing_ok=True)  # a link is replaced, not written through
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError as error:
        raise _already_there(path) from error


def _already_there(path: Path) -> InvalidError:
    return InvalidError(f"{path} is already there; try it with `brevi check`, or replace it with `brevi init --force`.")


def _show_written(screen: Screen, path: Path, recipe: Recipe, *, is_by_agent: bool) -> None:
    screen.line(f"Wrote {path}")
    if is_by_agent:
        for line in "\n".join(render_settings(recipe).values()).split("\n"):
            screen.line(("  │ ", "accent"), spelled_out(line))
        warning = (
            "The agent wrote this, so read it first: its `setup` will get the open network and any `setupSecrets`."
        )
        screen.paragraph("", warning, "warn")
    elif recipe.known_failures:
        tests = count(len(recipe.known_failures), "test")
        screen.paragraph(
            "", f"Its `known_failures` lists {tests} that failed just now; they may go on failing.", "warn"
        )
    screen.paragraph(("Next: ", "bold"), 'commit it, then try `brevi run "a task"`.')
