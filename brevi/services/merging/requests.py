"""People's requests to merge a train: at most one at a time for each repository."""

from math import inf

import trio

from brevi.protocol.actors import Actor
from brevi.protocol.errors import ConflictError, InvalidError
from brevi.protocol.management.merging import AcceptedChange, Merging, MergingRequest, MergingStep
from brevi.services.access.callers import Caller
from brevi.services.merging.means import Means
from brevi.services.merging.merger import Merger
from brevi.store.tables.mergings import load_mergings, save_merging


class MergingRequests:
    """Takes the requests, and keeps each at work until it ends, whichever host took it."""

    def __init__(self, means: Means) -> None:
        self._means = means
        self._mergers: dict[str, Merger] = {}  # the last of each repository
        self._to_start, self._unstarted = trio.open_memory_channel[Merger](inf)  # bounded by the repositories

    def restore(self) -> None:
        for merging in load_mergings(self._means.store):
            self._adopt(merging)

    def last(self, repo: str) -> Merging | None:
        merger = self._mergers.get(repo)
        return merger.merging if merger else None

    def is_accepted(self, run_id: str) -> bool:
        """Is the run's change in a set that is being proven or merged?"""
        mergings = (merger.merging for merger in self._mergers.values())
        return any(step.run == run_id for merging in mergings if merging.is_active for step in merging.steps)

    def ask(self, repo: str, request: MergingRequest, caller: Caller) -> Merging:
        """Take a request. Raises a BreviError if it is plain already that it cannot be carried out."""
        means = self._means
        address = means.forges.repo_at(means.repo_called(repo).remote)
        if address:
            means.rights.require_link(caller, address.site)
        last = self.last(repo)
        if last and last.is_active:
            raise ConflictError(f"The train of {repo} is being merged for {last.by.name}; wait for that, or stop it.")
        steps: list[MergingStep] = []
        for change in request.changes:
            steps.append(self._step_for(repo, change, steps, needs_pull=address is not None))
        merging = Merging(
            repo=repo, method=request.method, by=caller.actor, asked_at=means.calendar.stamp(), steps=steps
        )
        save_merging(means.store, merging)
        self._adopt(merging)
        return merging

    def stop(self, repo: str, by: Actor) -> Merging:
        """Send no further merge. One that is under way is still accounted for."""
        merger = self._mergers.get(repo)
        if merger is None or not merger.merging.is_active:
            raise ConflictError(f"Nobody is merging the train of {repo}.")
        merger.halt(f"It was stopped by {by.name}.")
        return merger.merging

    def see_person(self, _person_id: str) -> None:
        for merger in self._mergers.values():
            merger.check_role()

    async def serve_forever(self) -> None:
        async with trio.open_nursery() as nursery:
            async for merger in self._unstarted:
                nursery.start_soon(merger.carry_out, name=f"merging {merger.merging.repo}")

    def _adopt(self, merging: Merging) -> None:
        merger = Merger(merging, self._means)
        self._mergers[merging.repo] = merger
        if merging.is_active:
            self._to_start.send_nowait(merger)

    def _step_for(
        self, repo: str, change: AcceptedChange, earlier: list[MergingStep], *, needs_pull: bool
    ) -> MergingStep:
        run = self._means.runs.get(change.run).run
        name = run.ticket.identifier
        if any(step.run == run.id for step in earlier):
            raise InvalidError(f"changes: {name} is named twice")
        if run.ticket.repo != repo or not (run.result and run.result.branch):
            raise ConflictError(f"{name} has no change in {repo}; leave it out.")
        if needs_pull and run.pr_state not in ("open", "draft"):
            raise ConflictError(f"{name} has no open pull request; leave it out.")
        parent = self._means.waiting_parent(run)
        parent_step = next((step for step in earlier if parent and step.run == parent.id), None)
        if parent and parent_step is None:
            raise ConflictError(f"{name} is stacked on {parent.ticket.identifier}; accept that too, before it.")
        dependencies = self._means.trains.dependencies_of(run)
        if dependencies and not change.is_early:
            first = dependencies[0]
            raise ConflictError(f"{name} depends on {first.task_id} in {first.repo}; merge that first.")
        if needs_pull and run.pr_state == "draft" and not run.stacked_on:
            raise ConflictError(f"The pull request of {name} is a draft; make it ready, or leave it out.")
        return MergingStep(
            run=run.id,
            identifier=name,
            title=run.ticket.title,
            branch=run.result.branch,
            head=change.head,
            pull_url=run.pr_url if needs_pull else None,
            parent=run.stacked_on,
        )
