"""brevi init"""

from pathlib import Path

import click
import tomli_w

from brevi.cli.checkout import detect_from_working_tree, find_top, repo_option
from brevi.cli.screen import Screen
from brevi.protocol.config import Recipe
from brevi.protocol.errors import InvalidError
from brevi.rules.recipes import RECIPE_FILE

# key: (what it is for, an example). `env` is inline, so a key added below it stays at the top level.
_KEYS = {
    "setup": ("Installs dependencies. On the base commit it may reach the internet, and is cached.", '"make deps"'),
    "verify": ("Checks that must pass, run in a fresh sandbox on the delivered commit.", '["make lint", "make test"]'),
    "reports": ("JUnit files that the checks write, for a test runner that brevi cannot read.", '"build/junit/*.xml"'),
    "known_failures": ("Tests that may go on failing, if they fail on the base.", '["tests/test_net.py::test_get"]'),
    "start": ("Services to start in each sandbox.", '"redis-server --port 6379"'),
    "network": ("Hosts that the agent and the checks may reach, beyond those that set-up used.", '["example.com"]'),
    "env": ("Plain variables; never secrets.", '{ CI = "true" }'),
    "instructions": ("Added to every prompt.", '"Add a test for each fix."'),
}


@click.command()
@repo_option
@click.option("--force", is_flag=True, help="Replace the brevi.toml that is there.")
def init(repo: Path, force: bool) -> None:
    """Write brevi.toml, which says how this repository is set up and checked, from its lock files."""
    top = find_top(repo)
    path = top / RECIPE_FILE
    recipe = detect_from_working_tree(top)
    if force:
        path.unlink(missing_ok=True)  # a link is replaced, not written through
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(_render(recipe))
    except FileExistsError as error:
        raise InvalidError(f"{path} is already there; edit it, or replace it with `brevi init --force`.") from error
    screen = Screen()
    screen.line(f"Wrote {path}")
    for label, commands in (("Setup", recipe.setup), ("Verify", recipe.verify)):
        screen.paragraph((f"  {label:<8}", "dim"), "\n".join(commands or ["none found"]))
    advice = (
        'commit it, then try `brevi run "a task"`.' if recipe.verify else "set `verify` in it, or runs prove nothing."
    )
    screen.paragraph(("Next: ", "bold"), advice)


def _render(recipe: Recipe) -> str:
    sections = []
    for key, (purpose, example) in _KEYS.items():
        found = getattr(recipe, key)
        setting = tomli_w.dumps({key: found[0] if len(found) == 1 else found}) if found else f"# {key} = {example}\n"
        sections.append(f"# {purpose}\n{setting}")
    return "\n".join(sections)
