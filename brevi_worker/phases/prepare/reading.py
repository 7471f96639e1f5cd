"""Reading what a run's base says about how to work on it: its recipe, its tools and its conventions."""

from functools import partial

from brevi.protocol.config import Recipe
from brevi.protocol.errors import InvalidError
from brevi.rules.recipes import RECIPE_FILE, merge_recipes, parse_recipe
from brevi.rules.stacks.detection import detect
from brevi.rules.stacks.guess import Guess
from brevi.rules.stacks.services import advise_on_docker
from brevi_worker.concurrency import together
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.inventory import Inventory, read_files, take_inventory
from brevi_worker.git.mirror import Mirror
from brevi_worker.toolchains.provide import note_tools, with_tools
from brevi_worker.workspace.job import Job, RunContext
from brevi_worker.workspace.journal import Journal


async def read_base(context: RunContext, mirror: Mirror, journal: Journal, tags: dict[str, str]) -> Job:
    """The job of a run with this journal, with its tools installed."""
    read_tree = partial(_read_files, mirror, journal.base)
    read_conventions = partial(together, context.find_author, partial(history.recent_subjects, mirror, journal.base))
    (base, files), (author, subjects) = await together(read_tree, read_conventions)
    given = merge_recipes(_written_recipe(context, base, files), context.dispatch.repo)
    _refuse_docker(given, files)
    guess = Guess(given, detect(base.paths, files))
    job = Job(
        **vars(context),
        mirror=mirror,
        journal=journal,
        base=base,
        recipe=guess.recipe(guess.first_choice),
        guess=guess,
        author=author,
        tags=tags,
        subjects=subjects,
        refused_hosts=[*journal.reported.refused_hosts],
        pr_template=files.get(base.pr_template or "", b"").decode("utf-8-sig", errors="replace"),
    )
    job = await with_tools(job, written=given.tools or ())
    note_tools(job)
    return job


async def _read_files(mirror: Mirror, commit: str) -> tuple[Inventory, dict[str, bytes]]:
    """A commit's inventory, and the content of the files that detection and the prompts read."""
    base = await take_inventory(mirror, commit)
    return base, await read_files(mirror, base.files, [RECIPE_FILE, *base.detection_files, base.pr_template or ""])


def _refuse_docker(recipe: Recipe, files: dict[str, bytes]) -> None:
    """Fail if a service needs Docker, which no sandbox can reach. One with a fallback of its own may still work."""
    for command in recipe.start or ():
        if "||" not in command and (advice := advise_on_docker(command, files)):
            raise RunFailedError("setup", advice)


def _written_recipe(context: RunContext, base: Inventory, files: dict[str, bytes]) -> Recipe:
    """The base's brevi.toml, or an empty recipe."""
    # For `brevi run`, the working tree's file stands in for the committed one, and is in the dispatch.
    if RECIPE_FILE not in files or (context.dispatch.base_commit and not context.dispatch.follow_up):
        return Recipe()
    origin = f"The base's {RECIPE_FILE}"
    entry = base.files[RECIPE_FILE]
    if entry.mode == "120000" or entry.size != len(files[RECIPE_FILE]):
        raise RunFailedError("recipe", f"{origin} is a link or is far too large; make it a small, plain file.")
    try:
        return parse_recipe(files[RECIPE_FILE], origin)
    except InvalidError as error:
        raise RunFailedError("recipe", str(error)) from error
