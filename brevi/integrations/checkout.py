"""Reading the operator's own repository, for the command line and for a retry. Nothing here changes it."""

import os
import subprocess
from pathlib import Path

from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Recipe
from brevi.protocol.v1.tasks import Checkout
from brevi.rules.recipes import MAX_RECIPE_BYTES, RECIPE_FILE, parse_recipe

# Inside a git hook these name another repository than the one that was asked for.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def git(directory: Path, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """Run git in the user's repository, with their own settings. The caller looks at the exit code."""
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", "-C", str(directory), *arguments],  # even `status` rewrites the index
            env=environment | {"LC_ALL": "C"} | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except FileNotFoundError as error:
        raise InvalidError("git is not installed; install it with `sudo apt-get install git`.") from error


def inspect_again(checkout: Checkout) -> Checkout:
    """The checkout at the newest commit of the branch that it was on, with its present recipe.

    It stays as it was if the branch is gone. A detached one keeps its commit.
    """
    top = Path(checkout.path)
    revision = f"refs/heads/{checkout.branch}" if checkout.branch else checkout.commit
    commit = git(top, "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}").stdout.strip()
    if not commit:
        return checkout
    if git(top, "rev-parse", "HEAD").stdout.strip() == commit:
        recipe = read_recipe(top)
    elif commit == checkout.commit:
        recipe = checkout.recipe
    else:  # the working tree shows another branch
        shown = git(top, "cat-file", "blob", f"{commit}:{RECIPE_FILE}").stdout
        recipe = parse_recipe(shown.encode(errors="surrogateescape"), f"{RECIPE_FILE} on {checkout.branch}")
    return checkout.model_copy(update={"commit": commit, "recipe": recipe})


def read_recipe(top: Path) -> Recipe:
    """The working tree's brevi.toml, or an empty recipe if there is none."""
    path = top / RECIPE_FILE
    try:
        with path.open("rb") as file:
            return parse_recipe(file.read(MAX_RECIPE_BYTES + 1), str(path))
    except FileNotFoundError:
        return _recipe_outside_sparse_checkout(top)
    except OSError as error:
        raise InvalidError(f"Cannot read {path} ({error.strerror}); make it a file that you can read.") from error


def _recipe_outside_sparse_checkout(top: Path) -> Recipe:
    """The index's brevi.toml if a sparse checkout hides it, which is not the same as deleting it."""
    if not git(top, "ls-files", "-t", "--", RECIPE_FILE).stdout.startswith("S "):
        return Recipe()
    shown = git(top, "cat-file", "blob", f":{RECIPE_FILE}")
    if shown.returncode:
        raise InvalidError(f"Cannot read {RECIPE_FILE} in {top}; run `git sparse-checkout add /{RECIPE_FILE}`.")
    return parse_recipe(shown.stdout.encode(errors="surrogateescape"), str(top / RECIPE_FILE))
