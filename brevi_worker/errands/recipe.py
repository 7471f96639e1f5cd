"""Having the agent write a recipe, which is accepted only once it has passed the check.

What the agent writes is untrusted. Its set-up gets no `setupSecrets`, and fills caches that end with the errand, since
a later set-up of the base starts from the last one's downloads.
"""

import copy
from dataclasses import replace

from brevi.protocol.errors import BreviError, InvalidError
from brevi.protocol.settings.config import Recipe, RepoConfig
from brevi.protocol.work.errands import CheckReport
from brevi.protocol.worker.frames import Patch
from brevi.rules.recipes import MAX_RECIPE_BYTES, RECIPE_FILE, parse_recipe
from brevi_worker.errands.check import check_base
from brevi_worker.failure import RunFailedError
from brevi_worker.git.untrusted import read_inside
from brevi_worker.outage import OutageError
from brevi_worker.phases.implement.turn import ensure_agent_tree, run_turn
from brevi_worker.phases.pipeline import begin_fix_round
from brevi_worker.phases.prepare.start import prepare
from brevi_worker.quoting import brief
from brevi_worker.workspace.disk import Workspace
from brevi_worker.workspace.job import Job, RunContext
from brevi_worker.workspace.setup import allow_hosts

INSTRUCTIONS = f"""\
Write /workspace/{RECIPE_FILE}, which says how this repository is set up and tested. Read its CI files and its \
documentation to see how its own developers do that. Only that one file is kept, so the recipe has to work on the \
commit as it is.

brevi will run the recipe on a fresh checkout, without root and with an empty home. It accepts the recipe when set-up \
and every check pass, and at least one test is seen to pass. It sees the tests of the usual runners, TAP output, and \
JUnit files. Run the whole suite. Use no command that rewrites files, publishes or deploys.

Each command is a line for /bin/sh, run at the top of the repository. Every key is optional but `verify`.

```toml
tools = {{ python = "3.12", node = "22" }}  # toolchains that brevi installs; "" is any version
setup = ["make deps"]  # installs dependencies, into the tree or the home; only this has the open network
start = ["redis-server --port 6379"]  # services, started in each sandbox
verify = ["make test"]  # the checks
reports = ["build/junit/*.xml"]  # JUnit files that the checks write
known_failures = ["tests/test_net.py::test_get"]  # tests that fail for a reason that no recipe can mend
network = ["example.com"]  # hosts that the checks may reach
env = {{ TZ = "UTC" }}
```
"""


async def write_recipe(context: RunContext) -> None:
    """Have the agent write brevi.toml until it passes the check.

    Each check is reported, and the errand fails after `agent.verifyRounds` corrections.
    """
    job = await prepare(
        _context_for(context, Recipe(setup=[], start=[], verify=[], network=["*"], instructions=INSTRUCTIONS))
    )
    allow_hosts(job)
    await ensure_agent_tree(job)
    job.log.status("running")
    while True:
        await run_turn(job)
        objection = await _try_recipe(context, job)
        if objection is None:
            return
        first_line = objection.partition("\n")[0]
        job.log.system(f"The recipe is not accepted. {first_line}")
        if job.journal.progress.fix_rounds >= job.agent.verify_rounds:
            raise RunFailedError("recipe", f"The agent wrote no recipe that works. {brief(first_line)}")
        begin_fix_round(job, f"## The recipe is not accepted\n\n{objection}\n\nCorrect {RECIPE_FILE}.")


async def _try_recipe(context: RunContext, job: Job) -> str | None:
    """Why the agent's recipe will not do, with the gist on the first line. None if it will."""
    job.log.patch(Patch(check_report=None))
    try:
        report = await check_base(_context_for(context, _read_recipe(job)))
    except OutageError:
        raise
    except BreviError as error:
        return str(error)
    if report.status == "passed" and not any(check.tests and check.tests.passed for check in report.checks):
        return "The checks pass, but no test was seen to run. Have them print TAP, or write JUnit files for `reports`."
    job.log.patch(Patch(check_report=report))
    return None if report.status == "passed" else _describe(report)


def _read_recipe(job: Job) -> Recipe:
    content = read_inside(job.workspace.agent.tree, RECIPE_FILE, limit=MAX_RECIPE_BYTES + 1)
    if content is None:
        raise InvalidError(f"There is no plain file /workspace/{RECIPE_FILE}.")
    return parse_recipe(content, RECIPE_FILE)


def _context_for(context: RunContext, recipe: Recipe) -> RunContext:
    """A run of its own within this one, on this recipe and nothing else of the repository's settings."""
    given = context.dispatch.repo
    repo = RepoConfig(**dict(recipe), remote=given.remote, path=given.path, default_branch=given.default_branch)
    repo.demo = "never"
    workspace = Workspace(context.workspace.new_site().path)
    workspace.path.mkdir(parents=True)
    disk = copy.copy(context.disk)
    disk.caches = workspace.path / "caches"
    return replace(context, dispatch=context.dispatch.model_copy(update={"repo": repo}), workspace=workspace, disk=disk)


def _describe(report: CheckReport) -> str:
    paragraphs = [f"{report.summary}."]
    for obstacle in report.obstacles:
        paragraphs.append(f"{obstacle.cause} {obstacle.fix}")
        if obstacle.output:
            paragraphs.append(f"````\n{obstacle.output}\n````")
    if report.unlisted_failures.count:
        names = "\n".join(f"- {name}" for name in report.unlisted_failures.names)
        paragraphs.append(f"These tests fail:\n\n{names}")
    return "\n\n".join([*paragraphs, *report.notes])
