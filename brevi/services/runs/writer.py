"""The one writer of runs. Unfinished runs are in memory; finished ones only on disk."""

import logging
import time
from collections.abc import Callable, Container, Mapping
from functools import cache

import trio

from brevi.protocol.actors import HOST, OPERATOR, Actor
from brevi.protocol.errors import ConflictError, InvalidError, NotFoundError
from brevi.protocol.management.live import RunUpdatedMessage
from brevi.protocol.work.events import AttemptEvent
from brevi.protocol.work.runs import Run, RunSandbox, Ticket
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.draft import Circumstances
from brevi.rules.lifecycle.effects import BeginAttempt, Note, NoteAction, NoteSteering
from brevi.rules.lifecycle.events import LifecycleEvent, Reloaded
from brevi.rules.lifecycle.state import RunNotes, RunState
from brevi.rules.lifecycle.table import require_possible, step
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.runs.history import History
from brevi.store.store import Store
from brevi.store.tables import runs as stored
from brevi.store.tables.runs import RUNS, RUNS_TO_RELOAD, DamagedRunError
from brevi.system.clock import timestamp
from brevi.system.ids import random_letters
from brevi.system.reactions import Reactions, contained

log = logging.getLogger(__name__)


@cache
def _first_sandbox() -> RunSandbox:
    """The sandbox of a run that no worker has had. It is frozen, so they all share one."""
    return RunSandbox(provider="bwrap")


class Runs:
    """Every run. `create` and `apply` are the only ways to change one; everyone else holds frozen states."""

    def __init__(
        self, store: Store, history: History, broadcast: Broadcast, has_forge: Callable[[RunState], bool]
    ) -> None:
        self.reactions = Reactions[[Change]]()  # they run after the change, in its transaction
        self.errand_reactions = Reactions[[Change]]()  # in their place, for an errand
        self.awaiting_feedback: list[str] = []  # finished runs for which a follow-up is being gathered
        self._unfinished: dict[str, RunState] = {}
        self._id_by_ticket: dict[str, str] = {}
        self._tickets_with_pull: set[str] = set()  # each that has an open pull request, and some that had one
        self._store = store
        self._has_forge = has_forge  # whether a run gets a pull request
        self._history = history
        self._broadcast = broadcast

    @property
    def unfinished(self) -> Mapping[str, RunState]:
        """The unfinished runs by id, oldest first."""
        return self._unfinished

    def restore(self) -> None:
        """Take up the runs that the last host left unfinished. One that is damaged is left out."""
        self._tickets_with_pull.update(stored.tickets_with_open_pull(self._store))
        for run_id in stored.unfinished_run_ids(self._store):
            with contained(f"Restoring run {run_id}"):
                if state := self.get_if_readable(run_id):
                    self._history.open(run_id)
                    self._track(state)
        for run_id in stored.run_ids_to_reload(self._store):
            with contained(f"Upgrading run {run_id}"):
                if self.get_if_readable(run_id):
                    self.apply(run_id, Reloaded(), HOST)
            self._store.put(RUNS_TO_RELOAD, run_id, None)

    def get(self, run_id: str) -> RunState:
        """The run as it is now. Raises NotFoundError or DamagedRunError."""
        if state := self._unfinished.get(run_id) or stored.load_run(self._store, run_id):
            return state
        raise NotFoundError(f"There is no run {run_id}; `brevi runs` lists them.")

    def get_if_readable(self, run_id: str) -> RunState | None:
        """The run, or None if it is damaged or gone. It is for work that one such run must not hold up."""
        try:
            return self.get(run_id)
        except (DamagedRunError, NotFoundError) as error:
            log.error("%s It is left as it is.", error)
            return None

    def find(self, name: str, repos: Container[str | None] | None = None) -> RunState:
        """The run that a person names by its id, its ticket's identifier or the start of its id.

        An identifier counts only within `repos`.
        """
        try:
            return self.get(name)
        except NotFoundError:
            run_id = self._id_of_ticket_called(name, repos) or self._id_starting(name)
            if run_id is None:
                raise
        return self.get(run_id)

    def of_ticket(self, ticket_id: str) -> RunState | None:
        """The ticket's one unfinished run."""
        return self._unfinished.get(self._id_by_ticket.get(ticket_id, ""))

    def require_idle(self, ticket: Ticket) -> None:
        """Raise ConflictError if the ticket has an unfinished run."""
        if other := self.of_ticket(ticket.id):
            raise ConflictError(f"{ticket.identifier} already has the unfinished run {other.id}; wait or cancel it.")

    def create(self, ticket: Ticket, notes: RunNotes, by: Actor) -> RunState:
        """Queue a new run. It pushes to the ticket's pull request, if that is still open."""
        self.require_idle(ticket)
        now = timestamp()
        may_have_pull = ticket.id in self._tickets_with_pull  # most have none, and are spared the query
        pr_url, pr_state = stored.open_pull_of(self._store, ticket.id) if may_have_pull else (None, None)
        run = Run(
            id=f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{random_letters(8)}",
            ticket=ticket,
            status="queued",
            sandbox=_first_sandbox(),
            created_at=now,
            queued_at=now,
            pr_url=pr_url,
            pr_state=pr_state,
            errand=notes.order.errand.kind if notes.order.errand else None,
        )
        self._history.start(run.id)
        return self._commit(Change(None, RunState(run, notes), None, by))

    def apply(self, run_id: str, event: LifecycleEvent, by: Actor) -> RunState:
        """Take the run through one event, and return it as the reactions have left it.

        Raises a BreviError, and changes nothing, if the lifecycle refuses the event.
        """
        before = self.get(run_id)
        after, effects = step(before, event, Circumstances(timestamp(), self._has_forge(before)))
        if not effects and after.run is before.run and after.notes is before.notes:
            return before
        if before.is_finished and not after.is_finished:
            self.require_idle(before.run.ticket)
        change = Change(before, after, event, by, effects)
        if before.is_finished and change.has_new_status:
            self._history.open(run_id)
        return self._commit(change)

    def require_possible(self, run_id: str, kind: type[LifecycleEvent]) -> RunState:
        """The run, if its stage allows such an event. For refusing one before the work of preparing it."""
        state = self.get(run_id)
        require_possible(state, kind)
        return state

    async def committed(self, run_id: str) -> RunState:
        """The run as a crash could no longer undo it, which is all that the outside world may be told."""
        state = self.get(run_id)
        done = trio.Event()
        self._store.after_commit(done.set)
        await done.wait()
        return state

    def _commit(self, change: Change) -> RunState:
        """Stage the change, log and broadcast it, and tell the reactions. Returns the run as they leave it."""
        state = change.after
        self._store.put(RUNS, state.id, state)
        self._write_history(change)
        if state.run.pr_url:
            self._tickets_with_pull.add(state.run.ticket.id)
        if not state.is_finished:
            self._track(state)
        elif change.has_new_status:
            self._untrack(state)
        if not state.run.errand:
            self._broadcast.send(lambda: RunUpdatedMessage(run=state.run))
        # On a worker, the worker writes the status lines.
        if change.has_new_stage and not state.notes.is_leased:
            self._history.add_status(state.id, state.run.status, change.by)
        if state.is_finished:
            self._history.close(state.id)
        reactions = self.errand_reactions if state.run.errand else self.reactions
        reactions.tell(change)
        return self.get(state.id)

    def _write_history(self, change: Change) -> None:
        """Carry out those of the change's effects that are lines of the run's log."""
        run = change.after.run
        for effect in change.effects:
            match effect:
                case Note(text=text):
                    self._history.note(run.id, text, change.by)
                case NoteAction(text=text) if change.by == OPERATOR:
                    self._history.note(run.id, f"{text}.", change.by)
                case NoteAction(text=text):
                    self._history.note(run.id, f"{text} by {change.by.name}.", change.by)
                case NoteSteering(text=text):
                    self._history.note_steering(run.id, text, change.by)
                case BeginAttempt(number=number):
                    self._history.add(AttemptEvent(run_id=run.id, ts=run.attempts[-1].started_at, number=number))

    def _track(self, state: RunState) -> None:
        self._unfinished[state.id] = state
        self._id_by_ticket[state.run.ticket.id] = state.id

    def _untrack(self, state: RunState) -> None:
        if self._unfinished.pop(state.id, None):
            del self._id_by_ticket[state.run.ticket.id]

    def _id_of_ticket_called(self, identifier: str, repos: Container[str | None] | None) -> str | None:
        found = stored.newest_runs_of_tickets_called(self._store, identifier)
        found = [(run_id, repo) for run_id, repo in found if repos is None or repo in repos]
        if len(found) > 1:
            listed = ", ".join(f"{run_id} in {repo}" for run_id, repo in found)
            raise InvalidError(f"More than one ticket is called {identifier}; give the id of its run: {listed}.")
        return found[0][0] if found else None

    def _id_starting(self, start: str) -> str | None:
        ids = stored.run_ids_starting(self._store, start)
        if len(ids) > 1:
            raise InvalidError(f"More than one run starts with {start}; give more of its id.")
        return ids[0] if ids else None
