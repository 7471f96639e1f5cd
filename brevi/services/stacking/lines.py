"""Who sits on whom, and what has become of each parent."""

from typing import NamedTuple

from brevi.protocol.work.runs import Run
from brevi.rules.lifecycle.state import RunState
from brevi.rules.stacking import Ending, has_ticket
from brevi.services.runs.writer import Runs
from brevi.services.tickets.tasks import Tasks
from brevi.store.store import Store
from brevi.store.tables.runs import newest_run_of
from brevi.store.tables.stacked import STACKED, load_stacked


class Sighting(NamedTuple):
    """A run's branch, as a look at the remote found it."""

    commit: str  # that the run had delivered by then; a later one makes this out of date
    head: str | None
    ending: Ending | None  # only of a branch with no pull request


class Lines:
    """Keeps the list of stacked tickets, and answers questions about runs from their present state."""

    def __init__(self, store: Store, runs: Runs, tasks: Tasks) -> None:
        self.stacked = load_stacked(store)  # the newest run's id, by ticket
        self.sightings: dict[str, Sighting] = {}  # by run
        self._store = store
        self._runs = runs
        self._tasks = tasks

    def add(self, run: Run) -> None:
        self.stacked[run.ticket.id] = run.id
        self._store.put(STACKED, run.ticket.id, (run.ticket.id, run.id))

    def remove(self, ticket_id: str) -> None:
        del self.stacked[ticket_id]
        self._store.put(STACKED, ticket_id, None)

    def stacked_runs(self) -> list[RunState]:
        states = map(self._runs.get_if_readable, self.stacked.values())
        return [state for state in states if state]

    def newest(self, ticket_id: str) -> RunState | None:
        """The ticket's newest run."""
        if state := self._runs.of_ticket(ticket_id):
            return state
        run_id = newest_run_of(self._store, ticket_id)
        return self._runs.get_if_readable(run_id) if run_id else None

    def parent_of(self, run: Run) -> Run | None:
        """The run that it sits on, or the later one that has taken over that branch."""
        state = self._runs.get_if_readable(run.stacked_on) if run.stacked_on else None
        if state is None or state.run.pr_state in ("merged", "closed"):
            return state.run if state else None
        return (self.newest(state.run.ticket.id) or state).run

    def line_of(self, run: Run) -> list[Run]:
        """The run, its parent, and so on."""
        line = [run]
        while (parent := self.parent_of(line[-1])) and not has_ticket(line, parent.ticket.id):
            line.append(parent)
        return line

    def ending_of(self, run: Run) -> Ending | None:
        """How the run's change has ended, if it has."""
        if run.pr_state == "merged" or run.pr_state == "closed":
            return run.pr_state
        task = self._tasks.find(run.ticket.id) if run.ticket.source == "task" else None
        if task and task.status == "cancelled":
            return "closed"
        if task and task.status == "done" and not run.pr_url:
            return "merged"
        sighting = self._sighting_of(run)
        return sighting.ending if sighting else None

    def head_of(self, run: Run) -> str | None:
        """Where the run's branch was last seen, which may be at a person's commit."""
        sighting = self._sighting_of(run)
        return sighting.head if sighting else None

    def _sighting_of(self, run: Run) -> Sighting | None:
        sighting = self.sightings.get(run.id)
        return sighting if sighting and run.result and sighting.commit == run.result.commit else None
