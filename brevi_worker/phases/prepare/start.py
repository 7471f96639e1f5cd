"""Prepare: decide where a run starts, and read what its base says about how to work on it."""

import hashlib
from functools import partial

from brevi.protocol.config import Recipe
from brevi.protocol.dispatch import Dispatch
from brevi.protocol.errors import InvalidError
from brevi.protocol.frames import Patch
from brevi.rules.recipes import RECIPE_FILE, merge_recipes, parse_recipe
from brevi.rules.remotes import branch_for
from brevi.rules.stacks.detection import detect
from brevi.rules.stacks.guess import Guess
from brevi.rules.stacks.services import advise_on_docker
from brevi_worker.concurrency import together
from brevi_worker.failure import PAUSES, RunFailedError
from brevi_worker.git import history
from brevi_worker.git.base import bring, find_base
from brevi_worker.git.held import held_ref
from brevi_worker.git.inventory import Inventory, read_files, take_inventory
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Refs, Remote, only_tags
from brevi_worker.git.repository import GitError
from brevi_worker.phases.artifacts import send_diff
from brevi_worker.phases.deliver.approval import approval_to_deliver
from brevi_worker.phases.deliver.leaks import refuse_credentials
from brevi_worker.phases.prepare.held_work import restore_approved, start_from_held_work
from brevi_worker.phases.prepare.inheritance import inherit
from brevi_worker.phases.prepare.preflight import check_branch_name, why_not_writable
from brevi_worker.phases.rebase import start_rebase
from brevi_worker.toolchains.provide import with_tools
from brevi_worker.workspace.job import Bench, Job
from brevi_worker.workspace.journal import Journal, load_journal


async def prepare(bench: Bench) -> Job:
    mirror = await bench.open_mirror(bench.remote)
    earlier = load_journal(bench.workspace.journal)
    if earlier and earlier.steered_through:
        bench.controls.inbox.told_through = earlier.steered_through
        bench.log.patch(Patch(steered_through=earlier.steered_through))
    # Nothing is saved until the remote is known to take a push, so a retry finds the earlier journal as it was.
    job, obstacle = await together(partial(_start_anew, bench, mirror, earlier), partial(_find_obstacle, bench))
    if obstacle:
        raise GitError(obstacle)
    if job is None:
        assert earlier is not None
        return await _resume(bench, mirror, earlier)
    journal = job.journal
    if earlier:
        journal.tidying.asked = earlier.tidying.asked if earlier.has_terminal_work else []  # its commits come along
    is_approved = await start_from_held_work(job, earlier)
    if earlier:
        await inherit(job, earlier)
    else:
        bench.disk.throw_away(bench.workspace.agent.path)
    if is_approved:
        restore_approved(job)
    elif bench.dispatch.follow_up:
        await start_rebase(job)
    elif bench.dispatch.race and journal.head == journal.base and not bench.dispatch.plan_only:
        journal.step = "race"
    job.save()
    return job


async def _start_anew(bench: Bench, mirror: Mirror, earlier: Journal | None) -> Job | None:
    """The job at its start, or None if it goes on from the earlier journal."""
    if earlier and await _can_resume(bench, mirror, earlier):
        return None
    journal, tags = await _find_start(bench, mirror)
    bench.log.patch(Patch(base_commit=journal.base))
    job = await _read_base(bench, mirror, journal, tags)
    if bench.dispatch.base_commit and journal.head == journal.base and not bench.dispatch.pushes_nothing:
        await refuse_credentials(job)  # the operator's own unpushed commits would go along
    return job


async def _find_obstacle(bench: Bench) -> str | None:
    return None if bench.dispatch.pushes_nothing else await why_not_writable(bench.branch_remote)


async def _can_resume(bench: Bench, mirror: Mirror, journal: Journal) -> bool:
    dispatch = bench.dispatch
    if journal.mirror != mirror.path.name or not mirror.path.exists() or dispatch.plan_only != (journal.turn == "plan"):
        return False
    result = dispatch.run.result
    if result and result.commit and result.commit not in (*journal.known_commits, journal.head):
        return False  # another worker has taken it further
    if await mirror.missing({journal.base, journal.head}):
        return False
    is_next_attempt = journal.attempt != bench.attempt
    if approval := approval_to_deliver(dispatch.run):
        if approval.commit == journal.head and journal.error_code != "conflict":
            return True
        if journal.approval:
            return False  # what was approved is not what this worker asked about
    if journal.has_terminal_work and journal.tree and journal.tree.is_touched and journal.tree.holds != journal.head:
        return False  # a person's edits have to be moved onto the head
    if not is_next_attempt:
        return True
    can_go_on = _left_sound_work(journal) or _was_sent_back(dispatch, journal)
    return can_go_on and journal.assignment == _assignment(dispatch)


def _was_sent_back(dispatch: Dispatch, journal: Journal) -> bool:
    """Whether a person steered or retried the run instead of approving its head."""
    asked = dispatch.run.approval
    return asked is not None and asked.approved_at is None and asked.commit == journal.head and not journal.error_code


def _left_sound_work(journal: Journal) -> bool:
    push_failed = journal.error_code == "git" and journal.step in ("checkpoint", "deliver")
    was_mended_by_hand = journal.has_terminal_work and journal.step in ("agent", "collect", "verify")
    return push_failed or was_mended_by_hand or journal.error_code in (*PAUSES, "timeout", "stall")


async def _resume(bench: Bench, mirror: Mirror, journal: Journal) -> Job:
    log = bench.log
    log.system(f"Going on from where this run stopped on this worker, at {journal.head[:12]}.")
    _choose_step(bench, journal)
    journal.approval = None
    if bench.dispatch.run.pr_state == "open" and journal.remote_head and not journal.side_ref:
        journal.side_ref = _side_ref(bench, journal.remote_head)  # someone has marked it ready meanwhile
    journal.attempt, journal.error_code, journal.has_ended = bench.attempt, None, False
    for entry in journal.costs:
        log.restore_cost(entry)
    log.artifacts |= {artifact.name: artifact for artifact in journal.artifacts}
    told = {"agent_session_id": journal.session_id, "result": journal.result, "proof": journal.proof}
    changes = {"base_commit": journal.base, "costs": log.costs, "refused_hosts": journal.refused_hosts, **told}
    log.patch(Patch.model_validate({name: value for name, value in changes.items() if value}))
    job = await _read_base(bench, mirror, journal, only_tags(await mirror.refs()))
    if journal.result and (described := journal.reported_head or journal.result.commit):
        await send_diff(job, described)
        journal.reported_head = described
    job.save()
    return job


def _choose_step(bench: Bench, journal: Journal) -> None:
    approval = approval_to_deliver(bench.dispatch.run)
    if approval and approval.commit == journal.head:
        journal.step = "deliver"
    elif journal.error_code == "no-changes":
        journal.step = "agent"
    elif journal.has_terminal_work and journal.tree and journal.tree.is_touched and journal.step != "agent":
        journal.step, journal.turn, journal.fix_rounds, journal.has_terminal_work = "collect", "terminal", 0, False
    elif journal.approval and journal.attempt != bench.attempt:
        journal.step = "agent"
        journal.turn = "steer" if bench.controls.inbox.pending else "implement"
        journal.fix_rounds = 0
    elif journal.step in ("review", "deliver"):
        journal.step = "verify"  # the host may never have got the proof's logs


def _assignment(dispatch: Dispatch) -> str:
    ticket = dispatch.run.ticket
    return hashlib.sha256(repr((ticket.title, ticket.description, dispatch.follow_up)).encode()).hexdigest()


async def _find_start(bench: Bench, mirror: Mirror) -> tuple[Journal, dict[str, str]]:
    dispatch, follow_up, result = bench.dispatch, bench.dispatch.follow_up, bench.dispatch.run.result
    configured = follow_up.base_branch if follow_up else dispatch.repo.default_branch
    everything = _may_have_own_refs(bench) or not (configured or dispatch.base_commit)
    refs, held = await together(partial(bench.remote.list_refs, everything=everything), mirror.refs)
    branch = _branch_name(dispatch)
    base, base_branch = await _fetch_base(bench, mirror, refs, held, configured)
    branch_refs = refs
    if bench.branch_remote.url != bench.remote.url:
        branch_refs = await bench.branch_remote.list_refs(everything=_may_have_own_refs(bench))
    if not dispatch.pushes_nothing:
        check_branch_name(bench.branch_remote, branch, branch_refs.commits)
    branch_ref = f"refs/heads/{branch}"
    cover_ref = held_ref(dispatch.run.id)
    remote_head = branch_refs.commits.get(branch_ref)
    side_ref = _side_ref(bench, remote_head) if remote_head and dispatch.run.pr_state == "open" else None
    found = await bring(mirror, bench.branch_remote, branch_refs, [branch_ref, cover_ref, side_ref or ""], held)
    remote_head = found.get(branch_ref)
    side_head = found.get(side_ref or "")
    if follow_up and remote_head is None:
        raise GitError(f"The branch {branch} is gone from {bench.branch_remote.url}; restore it, or start a new run.")
    is_unmerged = remote_head is not None and not await history.is_in_base(mirror, remote_head, base)
    head = side_head or (remote_head if follow_up or is_unmerged else None) or base
    origin = base_branch or "the base" if head == base else "the last checkpoint" if side_head else branch
    bench.log.system(f"Starting from {origin} at {head[:12]}.")
    journal = Journal(
        attempt=bench.attempt,
        assignment=_assignment(dispatch),
        mirror=mirror.path.name,
        base=base,
        base_branch=base_branch,
        branch=branch,
        head=head,
        safe_head=head,
        remote_head=remote_head,
        side_ref=side_ref,
        side_head=side_head,
        held_cover=found.get(cover_ref),
        turn="plan" if dispatch.plan_only else "implement",
        known_commits=[result.commit] if result and result.commit else [],
    )
    return journal, refs.tags


def _branch_name(dispatch: Dispatch) -> str:
    if dispatch.follow_up:
        return dispatch.follow_up.head_branch
    usual, result = branch_for(dispatch.run.ticket.identifier), dispatch.run.result
    # An earlier attempt may have stepped aside from a branch that was checked out.
    return result.branch if result and result.branch and result.branch.startswith(f"{usual}.") else usual


async def _fetch_base(
    bench: Bench, mirror: Mirror, refs: Refs, held: dict[str, str], configured: str | None
) -> tuple[str, str | None]:
    seed = Remote(str(bench.checkout)) if bench.checkout and str(bench.checkout) != bench.remote.url else None
    if (commit := bench.dispatch.base_commit) and not bench.dispatch.follow_up:
        await mirror.obtain(commit, *filter(None, [seed, bench.remote]))
        await bring(mirror, bench.remote, refs, [], held, tags=True)
        return commit, configured
    base = find_base(bench.remote, refs, configured)
    await mirror.create(like=refs.commits[base.name], seed=seed)
    return (await bring(mirror, bench.remote, refs, [base.name], held, tags=True))[base.name], base.branch


def _may_have_own_refs(bench: Bench) -> bool:
    """Whether the remote may have refs under refs/brevi/ for this run, which only a full listing shows."""
    run = bench.dispatch.run
    return bench.attempt > 1 or run.pr_state == "open" or bool(run.base_commit or run.result or run.approval)


def _side_ref(bench: Bench, remote_head: str) -> str:
    """The name says what the checkpoints build on, so that none is picked up after a person has pushed."""
    return f"refs/brevi/{bench.dispatch.run.id.replace('.', '-')}/{bench.first_attempt}-{remote_head[:12]}"


async def _read_base(bench: Bench, mirror: Mirror, journal: Journal, tags: dict[str, str]) -> Job:
    (base, files), (author, subjects) = await together(
        partial(_read_files, mirror, journal.base),
        partial(
            together,
            bench.find_author,
            partial(history.recent_subjects, mirror, journal.base),
        ),
    )
    given = merge_recipes(_written_recipe(bench, base, files), bench.dispatch.repo)
    _refuse_docker(given, files)
    guess = Guess(given, detect(base.paths, files))
    job = Job(
        **vars(bench),
        mirror=mirror,
        journal=journal,
        base=base,
        recipe=guess.recipe(guess.first_choice),
        guess=guess,
        author=author,
        tags=tags,
        subjects=subjects,
        pr_template=files.get(base.pr_template or "", b"").decode("utf-8-sig", errors="replace"),
    )
    return await with_tools(job, written=given.tools or ())


async def _read_files(mirror: Mirror, commit: str) -> tuple[Inventory, dict[str, bytes]]:
    base = await take_inventory(mirror, commit)
    return base, await read_files(mirror, base.files, [RECIPE_FILE, *base.detection_files, base.pr_template or ""])


def _refuse_docker(recipe: Recipe, files: dict[str, bytes]) -> None:
    """No sandbox can reach a Docker engine. A command with a fallback of its own may still work."""
    for command in recipe.start or ():
        if "||" not in command and (advice := advise_on_docker(command, files)):
            raise RunFailedError("setup", advice)


def _written_recipe(bench: Bench, base: Inventory, files: dict[str, bytes]) -> Recipe:
    # For `brevi run`, the working tree's file stands in for the committed one, and is in the dispatch.
    if RECIPE_FILE not in files or (bench.dispatch.base_commit and not bench.dispatch.follow_up):
        return Recipe()
    origin, entry = f"The base's {RECIPE_FILE}", base.files[RECIPE_FILE]
    if entry.mode == "120000" or entry.size != len(files[RECIPE_FILE]):
        raise RunFailedError("recipe", f"{origin} is a link or is far too large; make it a small, plain file.")
    try:
        return parse_recipe(files[RECIPE_FILE], origin)
    except InvalidError as error:
        raise RunFailedError("recipe", str(error)) from error
