"""Looking at the user's own repository. Nothing here changes it."""

import os
import subprocess
from pathlib import Path

import click

from brevi.protocol.config import Recipe
from brevi.protocol.errors import InvalidError
from brevi.protocol.tasks import Checkout
from brevi.rules.recipes import MAX_RECIPE_BYTES, RECIPE_FILE, parse_recipe

# Inside a git hook these name another repository than the one that was asked for.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")

repo_option = click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="PATH",
    help="The repository, if not the current one.",
)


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
