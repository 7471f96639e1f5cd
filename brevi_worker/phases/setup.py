"""Set up: the base's set-up fills the cache, and every other tree starts from a copy of it."""

from dataclasses import replace

from brevi_worker.git.locks import hold
from brevi_worker.git.snapshot import Camera
from brevi_worker.phases.agent_tree import AgentTree
from brevi_worker.phases.cache import Cache
from brevi_worker.phases.commands import UNATTENDED, Ran, describe_failure, run_command
from brevi_worker.phases.disk import Site
from brevi_worker.phases.failure import RunFailedError, brief, some
from brevi_worker.phases.job import Job, Source
from brevi_worker.sandbox.spec import Egress


class SetupFailedError(RunFailedError):
    """A set-up command failed where it has to pass. `ran` is that command."""

    def __init__(self, message: str, ran: Ran) -> None:
        super().__init__("setup", message)
        self.ran = ran


async def ensure_cache(job: Job) -> None:
    """Set up the base, unless that has been done for this recipe. Raises SetupFailedError."""
    if job.recipe.setup:
        await _ensure_cache(job)


def allow_hosts(job: Job) -> None:
    reached = Cache(job).hosts() if job.recipe.setup else None
    job.egress.allowed = [*(reached or ()), *(job.recipe.network or ())]


async def set_up_fresh_tree(job: Job, site: Site, source: Source) -> Ran | None:
    """Returns the set-up command that failed, if one did. `site` is already checked out."""
    if not job.recipe.setup:
        return None
    await _ensure_cache(job)
    return await _set_up_from_cache(job, site, source, is_home_new=True)


async def make_agent_tree(job: Job) -> AgentTree:
    """A tree at the run's head. The home is kept if it holds a conversation."""
    source = await job.source(job.journal.head)
    camera = Camera(job.disk.mirrors, source.parts, job.workspace.agent.tree, job.workspace.camera)
    tree = AgentTree(parts=source.parts, holds=job.journal.head, base=job.journal.base)
    await _check_out_for_agent(job, source, camera)
    if not job.recipe.setup:
        return tree
    job.log.phase("setup", "Setting up")
    if failed := await _set_up_for_agent(job, source, camera):
        if job.journal.head == job.journal.base:
            raise _setup_failure(job, failed, job.egress)
        job.log.system("Set-up fails on this branch but not on the base; that is for the agent to mend.")
        tree.setup_failure = describe_failure(failed)
    submodules = await camera.inspect_submodules(job.sandboxes)
    tree.submodule_edits = submodules.edits
    tree.submodule_files = submodules.new_files
    if await camera.note_set_up(job.sandboxes):
        job.log.system("Set-up changed tracked files; those changes are not delivered.")
    return tree


async def _check_out_for_agent(job: Job, source: Source, camera: Camera) -> None:
    site = job.workspace.agent
    job.disk.throw_away(site.tree, camera.git_dir, *([] if job.journal.session_id else [site.home]))
    await job.check_out(source, site)
    camera.install()


async def _set_up_for_agent(job: Job, source: Source, camera: Camera) -> Ran | None:
    site, is_home_new = job.workspace.agent, job.journal.session_id is None
    # Where the agent's tree is the base, one set-up serves both it and the cache, unless secrets are given to it.
    serves_both = is_home_new and job.journal.head == job.journal.base and not job.dispatch.repo.setup_secrets
    was_built = await _ensure_cache(job, site if serves_both else None)
    if was_built and serves_both:
        return None
    failed = await _set_up_from_cache(job, site, source, is_home_new=is_home_new)
    if failed is None or was_built:
        return failed
    # A set-up script may have changed while the lock files did not.
    job.log.system("Set-up failed from the cache; setting up the base afresh.")
    await _check_out_for_agent(job, source, camera)
    job.forget_refused_hosts()
    await _ensure_cache(job, site if serves_both else None, afresh=True)
    return None if serves_both else await _set_up_from_cache(job, site, source, is_home_new=is_home_new)


async def _ensure_cache(job: Job, base_site: Site | None = None, *, afresh: bool = False) -> bool:
    """Returns whether it had to set up the base. That is done in `base_site`, if one is offered."""
    cache = Cache(job)
    must_build = afresh or cache.hosts() is None
    if must_build:
        async with hold(cache.build_lock):
            if must_build := afresh or cache.hosts() is None:  # another run may have built it meanwhile
                await _set_up_base(job, cache, base_site, afresh=afresh)
    allow_hosts(job)
    return must_build


async def _set_up_base(job: Job, cache: Cache, offered: Site | None, *, afresh: bool) -> None:
    """The one sandbox with the open network and the secrets. No agent has written anything in it."""
    job.log.system("Setting up the base commit, with the open network, to fill the cache.")
    source, site = await job.source(job.journal.base), offered or job.workspace.new_site()
    egress = Egress(["*", *(job.recipe.network or ())])
    try:
        if offered is None:
            await job.check_out(source, site)
        earlier_hosts = [] if afresh else await cache.start_from_latest(site)
        if failed := await _run_setup(job, site, source, egress, job.dispatch.repo.setup_secrets):
            raise _setup_failure(job, failed, egress)
        await cache.store(site, egress.reached.union(earlier_hosts))
    finally:
        if offered is None:
            job.disk.throw_away(site.path)


async def _set_up_from_cache(job: Job, site: Site, source: Source, *, is_home_new: bool) -> Ran | None:
    # A folder installed for other lock files could hide a dependency that the change has dropped. Private
    # packages, though, can come from nowhere else.
    same_dependencies = source.inventory.dependency_files == job.base.dependency_files
    dependencies = same_dependencies or bool(job.dispatch.repo.setup_secrets)
    await Cache(job).restore(site, home=is_home_new, dependencies=dependencies)
    offline_first = {"npm_config_prefer_offline": "true"} if dependencies else {}
    return await _run_setup(job, site, source, job.egress, offline_first)


async def _run_setup(job: Job, site: Site, source: Source, egress: Egress, env: dict[str, str]) -> Ran | None:
    spec = job.sandbox_spec(site, source.parts, UNATTENDED)
    spec = replace(spec, env={**spec.env, **env}, egress=egress, services=())
    try:
        async with job.sandboxes.open(spec, job.log) as sandbox:
            for command in job.recipe.setup or ():
                if (ran := await run_command(job, sandbox, command)).exit_code:
                    return ran
    finally:
        job.report_refused_hosts(egress)
    return None


def _setup_failure(job: Job, failed: Ran, egress: Egress) -> SetupFailedError:
    fix = "correct `setup` in brevi.toml"
    if egress.refused:
        fix = f"it was refused {some(list(egress.refused))}, and the run's log says how to allow that"
    elif failed.exit_code == 127:
        fix = "install the missing program on the worker, or correct `setup` in brevi.toml"
    elif job.dispatch.repo.setup_secrets and egress is job.egress:
        fix = "it passed with `setupSecrets`, so make it work from the cache without them"
    said = f" ({brief(failed.last_line)})" if failed.last_line else ""
    return SetupFailedError(
        f"Set-up `{brief(failed.command)}` exited with code {failed.exit_code}{said}; {fix}.", failed
    )
