"""What a stacked run builds on and is proven against: its parent's branch, with what the base has gained since."""

from brevi.protocol.work.stacking import Parent
from brevi_worker.failure import RunFailedError
from brevi_worker.git import history
from brevi_worker.git.base import bring
from brevi_worker.git.mirror import Mirror
from brevi_worker.git.remote import Refs
from brevi_worker.git.sealing import seal_commits
from brevi_worker.workspace.job import RunContext


async def find_stack_base(context: RunContext, mirror: Mirror, refs: Refs, base: str, head: str | None) -> str:
    """The commit to put the run's `head` on. That is `base` itself for a run with no parent, or none any more."""
    stacking = context.dispatch.run.stacking
    parent = stacking.parent if stacking else None
    if parent is None:
        return base
    ref = f"refs/heads/{parent.branch}"
    tip = (await bring(mirror, context.remote, refs, [ref], await mirror.refs())).get(ref)
    if tip is None or await history.is_in_base(mirror, tip, base):
        context.log.system(f"The branch of {parent.identifier} is merged or gone, so this builds on the base.")
        return base
    context.log.system(f"Stacked on {parent.identifier}, whose branch {parent.branch} is at {tip[:12]}.")
    if joined := await _join(context, mirror, parent, tip, base):
        return joined
    # The parent conflicts with the base. Less of the base will do, but never less than the run's branch has already.
    fork = await history.merge_base(mirror, head, base) if head else None
    if joined := await _join(context, mirror, parent, tip, fork or tip):
        return joined
    problem = f"It is stacked on {parent.identifier}, which conflicts with the base"
    raise RunFailedError("conflict", f"{problem}; follow that up, and this one moves along.")


async def _join(context: RunContext, mirror: Mirror, parent: Parent, tip: str, base: str) -> str | None:
    """A commit that has both the parent's `tip` and `base`. None if they conflict."""
    if await history.is_ancestor(mirror, base, tip):
        return tip
    if earlier := await _joined_before(context, mirror, [tip, base]):
        return earlier
    merged = await history.merge(mirror, tip, base)
    if not merged.is_clean:
        return None
    author = await context.find_author()
    joined = await history.commit_tree(mirror, merged.tree, [tip, base], f"Merge the base into {parent.branch}", author)
    # It is pushed as part of the run's branch, and no later step signs what the run builds on.
    return await seal_commits(mirror, joined, [tip, base], str, await context.find_signer(author))


async def _joined_before(context: RunContext, mirror: Mirror, parents: list[str]) -> str | None:
    """The last attempt's base, if that is the merge of `parents`. Another one would rewrite the branch for nothing."""
    last = context.dispatch.run.base_commit
    if last is None or await mirror.missing([last]):
        return None
    return last if (await mirror.git("rev-parse", f"{last}^@")).text.split() == parents else None
