"""Looking at the user's own repository. Nothing here changes it."""

import os
from pathlib import Path

import click

from brevi.integrations.checkout import git, read_recipe
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Recipe
from brevi.protocol.v1.tasks import Checkout
from brevi.rules.recipes import RECIPE_FILE

repo_option = click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="PATH",
    help="The repository, if not the current one.",
)


def find_top(directory: Path) -> Path:
    """The top of the working tree that `directory` is in."""
    found = git(directory, "rev-parse", "--show-toplevel")
    if found.returncode == 0:
        return Path(found.stdout.removesuffix("\n"))
    where = directory.resolve()
    if "not a git repository" in found.stderr:
        raise InvalidError(f"{where} is not in a git repository; go to one, or name one with --repo PATH.")
    if "work tree" in found.stderr:
        raise InvalidError(f"{where} has no working tree; use a clone of it.")
    if "dubious ownership" in found.stderr:
        raise InvalidError(f"{where} belongs to another user; run brevi as its owner, or use a clone of your own.")
    reason = found.stderr.strip().partition("\n")[0]
    raise InvalidError(f"git cannot read {where} ({reason}); mend it until `git status` works there.")


def inspect_checkout(directory: Path, *, recipe: Recipe | None = None) -> Checkout:
    """What a run needs to know of the checkout that `directory` is in. `recipe` stands in for its brevi.toml."""
    top = find_top(directory)
    commit = git(top, "rev-parse", "--verify", "--quiet", "HEAD^{commit}").stdout.strip()
    if not commit:
        raise InvalidError(f"{top} has no commits to start from; make one with `git add -A && git commit`.")
    branch = git(top, "symbolic-ref", "--quiet", "HEAD").stdout.removesuffix("\n").removeprefix("refs/heads/")
    recipe = read_recipe(top) if recipe is None else recipe
    return Checkout(path=str(top), commit=commit, branch=branch or None, recipe=recipe, search_path=_search_path())


def _search_path() -> str | None:
    """This terminal's PATH, without the folders that mean nothing to another process, or cannot be sent as JSON."""
    folders = os.environ.get("PATH", "").split(os.pathsep)
    return os.pathsep.join(folder for folder in folders if folder.startswith("/") and folder.isprintable()) or None


def count_left_out(top: Path) -> int:
    """How many uncommitted files a run will not see. brevi.toml is not one: it is read from the working tree."""
    status = git(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return len({entry[3:] for entry in status.stdout.split("\0")} - {"", RECIPE_FILE})
