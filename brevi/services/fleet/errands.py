"""Starting errands. An errand is a run in all that takes a worker, a lease or money, and in nothing else."""

import hashlib

from brevi.protocol.actors import HOST, OPERATOR, Actor
from brevi.protocol.errors import ConflictError
from brevi.protocol.v1.tasks import RunOrder, RunRequest
from brevi.protocol.work.errands import ERRAND_PREFIX, CheckRequest, Errand
from brevi.protocol.work.runs import Run, Ticket
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunNotes, RunState
from brevi.rules.scheduling.routing import repo_key
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.runs import newest_run_of
from brevi.system.clock import timestamp
from brevi.system.ids import random_letters
from brevi.system.reactions import contained
from brevi.system.wakeup import Wakeup

AFTER_EVERY_TICKET = 9  # as a priority


class Errands:
    """Starts errands, and finds the latest check of each repository."""

    def __init__(self, store: Store, settings: Settings, runs: Runs, dispatcher: Dispatcher) -> None:
        self._store = store
        self._settings = settings
        self._runs = runs
        self._dispatcher = dispatcher
        self._some_finished = Wakeup()

    def see_change(self, change: Change) -> None:
        if change.after.is_finished:
            self._some_finished.notify()

    def restore(self) -> None:
        """Cancel the last host's errands. Whoever asked for one is gone, and no list shows it to anyone else."""
        for state in [*self._runs.unfinished.values()]:
            if state.run.errand:
                with contained(f"Cancelling run {state.id}"):
                    self._runs.apply(state.id, events.Cancel(), HOST)

    def start(self, request: RunRequest, key: str) -> RunState:
        """Queue an errand in the operator's own checkout."""
        ticket = _stand_in(ERRAND_PREFIX + random_letters(8), request.title, key)
        ticket = ticket.replace(description=request.description)
        state = self._runs.create(ticket, RunNotes(order=request.order, stays_shown=True), OPERATOR)
        self._dispatcher.request(state, request.credentials)
        return state

    def check(self, request: CheckRequest, by: Actor = OPERATOR) -> RunState:
        """Check a configured repository's base, or join the check that is under way. It never waits for a person."""
        key = repo_key(self._settings.config, request.repo)
        ticket = _stand_in(self._ticket_id_of_checks(key), f"Check {key}", key)
        if under_way := self._runs.of_ticket(ticket.id):
            return under_way
        notes = RunNotes(order=RunOrder(errand=Errand(kind="check")), stays_shown=True)
        self._refuse_hopeless(ticket, notes, may_wait=request.may_wait)
        state = self._runs.create(ticket, notes, by)
        self._dispatcher.request(state, None)
        return state

    async def carry_out(self, order: RunOrder, title: str, key: str) -> Run:
        """Queue an errand of the host's own, and return it once it has finished. Cancelling the wait cancels it too.

        Raises ConflictError if something other than a busy worker would keep it in the queue.
        """
        ticket = _stand_in(ERRAND_PREFIX + random_letters(8), title, key)
        if order.errand and order.errand.yields:
            ticket = ticket.replace(priority=AFTER_EVERY_TICKET)
        notes = RunNotes(order=order, stays_shown=True)
        self._refuse_hopeless(ticket, notes, may_wait=True)
        state = self._runs.create(ticket, notes, HOST)
        self._dispatcher.request(state, None)
        try:
            await self._some_finished.until(lambda: state.id not in self._runs.unfinished)
        finally:
            if state.id in self._runs.unfinished:
                self._runs.apply(state.id, events.Cancel(), HOST)
        return self._runs.get(state.id).run

    async def latest_checks(self) -> dict[str, Run]:
        """The newest check of each configured repository that has had one, by its key."""
        await self._store.caught_up()
        checks = {}
        for key in self._settings.config.repos:
            run_id = newest_run_of(self._store, self._ticket_id_of_checks(key))
            if run_id and (state := self._runs.get_if_readable(run_id)):
                checks[key] = state.run
        return checks

    def _refuse_hopeless(self, ticket: Ticket, notes: RunNotes, *, may_wait: bool) -> None:
        unsaved = Run(id="", ticket=ticket, status="queued", created_at=ticket.updated_at)
        if obstacle := self._dispatcher.obstacle(RunState(unsaved, notes), may_wait=may_wait):
            raise ConflictError(obstacle)

    def _ticket_id_of_checks(self, key: str) -> str:
        """The ticket id that all checks of one repository share, so that the newest is found as any ticket's run is."""
        place = repr((key, self._settings.config.repos[key].remote))
        return ERRAND_PREFIX + hashlib.sha256(place.encode()).hexdigest()[:12]


def _stand_in(ticket_id: str, title: str, key: str) -> Ticket:
    """The ticket of an errand. It is urgent, since someone is waiting for the answer."""
    return Ticket(id=ticket_id, identifier=ticket_id, title=title, repo=key, updated_at=timestamp(), priority=1)
