"""Looking at the branches of stacks, for what no forge tells: a person's push, and a plain remote's merges."""

from collections import defaultdict
from contextlib import suppress

from brevi.protocol.errors import BreviError
from brevi.protocol.work.runs import Run
from brevi.protocol.work.stacking import STACKS_FEATURE
from brevi.protocol.worker.frames import RepoAnswer
from brevi.rules.scheduling import orders
from brevi.rules.stacking import Ending
from brevi.services.accounts.directory import Accounts
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.stacking.lines import Lines, Sighting
from brevi.services.tickets.repo_watch import RepoWatch


class BranchWatch:
    """Asks a worker about the branches of stacked runs and of their parents, once for each repository and base."""

    def __init__(self, settings: Settings, accounts: Accounts, runs: Runs, repo_watch: RepoWatch, lines: Lines) -> None:
        self._settings = settings
        self._accounts = accounts
        self._runs = runs
        self._repo_watch = repo_watch
        self._lines = lines

    async def look(self) -> None:
        """Bring the sightings up to date. One that cannot be made now stays as it was."""
        places: defaultdict[tuple[str | None, str | None], dict[str, Run]] = defaultdict(dict)
        for state in self._lines.stacked_runs():
            is_in_stack = state.run.stacked_on and state.run.pr_state != "closed"
            for run in self._lines.line_of(state.run) if is_in_stack else ():
                places[run.ticket.repo, state.notes.order.base][run.id] = run
        watched = {run_id for runs in places.values() for run_id in runs}
        self._lines.sightings = {key: seen for key, seen in self._lines.sightings.items() if key in watched}
        for runs in places.values():
            if completed := [run for run in runs.values() if run.status == "completed"]:
                await self._look_at(completed)

    async def _look_at(self, runs: list[Run]) -> None:
        """Look at these runs, which share a repository and a base."""
        repo = orders.repo_for(self._settings.config, runs[0].ticket.repo, self._runs.get(runs[0].id).notes.order)
        if repo is None:
            return
        results = [(run, run.result) for run in runs if run.result]
        commits = [result.commit for run, result in results if result.commit and not run.pr_url]
        branches = [result.branch for _, result in results if result.branch]
        closed = {run.id for run in runs if await self._is_ticket_closed(run)}
        answer = await self._repo_watch.ask(repo, commits, branches=branches, feature=STACKS_FEATURE)
        if answer is None or answer.base_commit is None:
            return
        for run, result in results:
            if result.commit and self._runs.get(run.id).run.attempts == run.attempts:
                head = answer.heads.get(result.branch or "")
                ending = None if run.pr_url else _ending(answer, result.commit, head, is_closed=run.id in closed)
                self._lines.sightings[run.id] = Sighting(result.commit, head, ending)

    async def _is_ticket_closed(self, run: Run) -> bool:
        """Has a tracker closed the ticket of a run with no pull request? False while it cannot be asked."""
        ticket = run.ticket
        account = self._accounts.trackers.get(ticket.source)
        if account and not run.pr_url and self._accounts.is_watched(ticket.source):
            with suppress(BreviError), account.in_use():
                return bool(await self._accounts.tracker(ticket.source).closed([ticket.id]))
        return False


def _ending(answer: RepoAnswer, commit: str, head: str | None, *, is_closed: bool) -> Ending | None:
    """On a plain remote, deleting a branch that is not merged is how one closes it."""
    if commit in answer.merged:
        return "merged"
    return "closed" if is_closed or head is None else None
