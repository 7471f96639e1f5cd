"""Merging heads one after another, as a forge would, with no working tree.

A forge's merge commit and its squash give the same tree unless a head shares commits with an earlier one. So both are
followed, side by side. A rebase costs git several calls for each commit, so it is tried only if that is asked for.
"""

from dataclasses import dataclass

from brevi.protocol.work.errands import MergeConflict, MergeHead, MergeOrder, MergeReport, MergeStep
from brevi_worker.git import history
from brevi_worker.git.identity import LAST_RESORT
from brevi_worker.git.repository import Repository

MAX_FILES = 20


@dataclass
class _Line:
    """The base as it would be so far."""

    merged: str  # by merge commits
    squashed: str  # by squashes
    heads: list[MergeHead]


async def merge_in_order(repo: Repository, order: MergeOrder) -> MergeReport:
    """Merge each head that will. The report says nothing of the checks yet."""
    line = _Line(order.base, order.base, [])
    report = MergeReport(commit=order.base)
    for head in order.heads:
        if head.parent and all(earlier.run != head.parent for earlier in line.heads):
            continue
        before = line.merged
        result = await _add(repo, order.base, line, head)
        if isinstance(result, MergeStep):
            if order.tries_rebase:
                result.survives_rebase = await _is_rebased_to(repo, before, head.commit, result.tree)
            report.steps.append(result)
        else:
            report.conflicts.append(result)
    report.commit = line.merged
    return report


async def _add(repo: Repository, base: str, line: _Line, head: MergeHead) -> MergeStep | MergeConflict:
    """Put one head on the line, or say why it does not go there."""
    if await history.merge_base(repo, base, head.commit) is None:
        return MergeConflict(run=head.run)
    merge = await history.merge(repo, line.merged, head.commit)
    if not merge.is_clean:
        return await _explain(repo, base, line, head, merge.conflicts)
    squash = await history.merge(repo, line.squashed, head.commit) if line.heads else merge
    survives_squash = squash.is_clean and squash.tree == merge.tree
    # A stacked change is moved to the base once its parent is squashed. Nobody would do that for any other.
    if not survives_squash and head.parent is None:
        files = squash.conflicts or await _paths_between(repo, squash.tree, merge.tree)
        sharing = [each for each in line.heads if await _share_commits(repo, base, each, head)]
        return MergeConflict(run=head.run, clashes_with=_roots(sharing or line.heads), files=_shown(files))
    line.merged = await history.commit_tree(repo, merge.tree, [line.merged, head.commit], f"Merge {head.run}")
    line.squashed = await history.commit_tree(repo, merge.tree, [line.squashed])
    line.heads.append(head)
    return MergeStep(run=head.run, tree=merge.tree, survives_squash=survives_squash)


async def _is_rebased_to(repo: Repository, base: str, head: str, tree: str) -> bool:
    """Whether the head's commits, replayed on `base`, give `tree`. All that a merge commit itself changed is lost."""
    if (await repo.git("rev-list", "--max-parents=0", head, f"^{base}")).text:
        return False  # it has taken in another history, whose first commit cannot be replayed
    rebased = await history.replay(repo, since=base, head=head, onto=base, committer=LAST_RESORT)
    return rebased is not None and await history.same_tree(repo, rebased, tree)


async def _explain(repo: Repository, base: str, line: _Line, head: MergeHead, files: list[str]) -> MergeConflict:
    """The conflict of a head, with the earlier heads that cause it."""
    alone = await history.merge(repo, base, head.commit)
    if not alone.is_clean:
        return MergeConflict(run=head.run, files=_shown(alone.conflicts))
    paths = {each.run: set((await history.describe_change(repo, base, each.commit)).paths) for each in line.heads}
    # After a rename, the file of a conflict may be one that no earlier head names.
    suspects = [each for each in line.heads if not paths[each.run].isdisjoint(files)] or line.heads
    with_head = await history.commit_tree(repo, alone.tree, [base, head.commit])
    culprits = [each for each in suspects if not (await history.merge(repo, with_head, each.commit)).is_clean]
    runs = _roots(culprits) or [each.run for each in suspects]
    return MergeConflict(run=head.run, clashes_with=runs, files=_shown(files))


def _roots(culprits: list[MergeHead]) -> list[str]:
    """Their runs, less each that is stacked on another of them, and is among them only for carrying its commits."""
    runs = {each.run for each in culprits}
    return [each.run for each in culprits if each.parent not in runs]


async def _share_commits(repo: Repository, base: str, one: MergeHead, other: MergeHead) -> bool:
    """Whether both have a commit that the base lacks."""
    fork = await history.merge_base(repo, one.commit, other.commit)
    return fork is not None and not await history.is_ancestor(repo, fork, base)


async def _paths_between(repo: Repository, one: str, other: str) -> list[str]:
    listing = await repo.git("diff-tree", "-r", "-z", "--name-only", one, other)
    return listing.stdout.decode(errors="replace").split("\0")[:-1]


def _shown(files: list[str]) -> list[str]:
    """The first names, as text that JSON can carry. A file's name may be any bytes."""
    return [name.encode(errors="replace").decode() for name in files[:MAX_FILES]]
