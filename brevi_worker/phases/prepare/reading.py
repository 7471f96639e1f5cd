"""Reading what a run's base says about how to work on it: its recipe, its tools and its conventions."""

from functools import partial

from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Recipe
from brevi.protocol.worker.dispatch import Author
from brevi.rules.commits.detection import detect_conventions
from brevi.rules.commits.linters import LINTER_FILES
from brevi.rules.recipes import RECIPE_FILE, merge_recipes, parse_recipe
from brevi.rules.stacks.detection import detect
from brevi.rules.stacks.guess import Guess
from brevi.rules.stacks.services import advise_on_docker
from brevi_worker.concurrency import together
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.inventory import Inventory, read_files, take_inventory
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.signing import Signer
from brevi_worker.phases.deliver.approval import approval_to_deliver
from brevi_worker.toolchains.provide import note_tools, with_tools
from brevi_worker.workspace.job import Job, RunContext
from brevi_worker.workspace.journal import Journal

SUBJECTS_SHOWN = 10  # to the agent


async def read_base(context: RunContext, mirror: Mirror, journal: Journal, tags: dict[str, str]) -> Job:
    """The job of a run with this journal, with its tools installed."""
    read_tree = partial(_read_files, mirror, journal.trusted_base)
    read_history = partial(history.recent_commits, mirror, journal.trusted_base)
    read_conventions = partial(together, partial(_find_committer, context, mirror), read_history)
    (base, files), ((author, signer), past) = await together(read_tree, read_conventions)
    has_ticket_key = context.dispatch.run.ticket.source != "task"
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
        subjects=[commit.subject for commit in past[:SUBJECTS_SHOWN]],
        conventions=detect_conventions(context.dispatch.commits, past, files, has_ticket_key=has_ticket_key),
        signer=signer,
        refused_hosts=[*journal.reported.refused_hosts],
        pr_template=files.get(base.pr_template or "", b"").decode("utf-8-sig", errors="replace"),
    )
    job = await with_tools(job, written=given.tools or ())
    note_tools(job)
    return job


async def _find_committer(context: RunContext, mirror: Mirror) -> tuple[Author, Signer | None]:
    """Whom the commits are by, and what signs them. A key that cannot sign stops the run before an agent is paid."""
    author = await context.find_author()
    signer = await context.find_signer(author)
    if signer and approval_to_deliver(context.dispatch.run) is None:  # an approved commit is signed already
        await signer.try_key(author, mirror.path)
    return author, signer


async def _read_files(mirror: Mirror, commit: str) -> tuple[Inventory, dict[str, bytes]]:
    """A commit's inventory, and the content of the files that detection and the prompts read."""
    base = await take_inventory(mirror, commit)
    return base, await read_files(
        mirror, base.files, [RECIPE_FILE, *LINTER_FILES, *base.detection_files, base.pr_template or ""]
    )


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
