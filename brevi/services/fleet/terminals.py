"""Terminals in finished runs' sandboxes. A run has one session on its worker, however many people look at it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

import trio
from pydantic_core import to_json

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import BreviError, ConflictError, ForbiddenError, GoneError, InvalidError
from brevi.protocol.management.terminals import AttachInfo, ResumeResponse, TerminalInput, TerminalResize
from brevi.protocol.settings.config import AgentConfig, AgentCredentials
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import CostEntry
from brevi.protocol.worker.channel import Channel, ChannelClosedError
from brevi.protocol.worker.dispatch import RunConfig
from brevi.protocol.worker.frames import (
    AttachClose,
    AttachCost,
    AttachData,
    AttachError,
    AttachExit,
    AttachFrame,
    AttachInput,
    AttachOpen,
    AttachResize,
)
from brevi.rules.agents import agent_kind
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import FINISHED, RunState
from brevi.rules.scheduling import orders
from brevi.services.fleet.connection import WorkerConnection
from brevi.services.fleet.roster import Roster, Worker
from brevi.services.fleet.terminal_viewers import OutputBuffer, TerminalViewer
from brevi.services.money.budgets import Budgets, Reservation
from brevi.services.money.ledger import Ledger
from brevi.services.people.subscriptions import Subscriptions
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.system.calendar import Calendar

RECENT_CHARS = 2**18
CLOSE_SECONDS = 10
MAX_VIEWERS = 32


@dataclass(eq=False)
class _Terminal:
    """One terminal on a worker, with its viewers and what it has spent."""

    id: str
    run_id: str
    worker: Worker
    connection: WorkerConnection
    reservation: Reservation
    user: Owner | None  # who opened it, and so whose its spending is
    agent: AgentConfig
    lent: AgentCredentials | None
    viewers: list[TerminalViewer] = field(default_factory=list)
    recent: OutputBuffer = field(default_factory=lambda: OutputBuffer(RECENT_CHARS))
    cost: CostEntry | None = None
    cost_index: int | None = None  # in its run's costs
    is_closing: bool = False
    is_superseded: bool = False  # by a new attempt, whose worker now keeps the run's costs
    opened: trio.Event = field(default_factory=trio.Event)
    ended: trio.Event = field(default_factory=trio.Event)


class Terminals:
    """Opens terminals on workers, joins viewers to them, and counts what they spend."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        roster: Roster,
        runs: Runs,
        budgets: Budgets,
        ledger: Ledger,
        subscriptions: Subscriptions,
        calendar: Calendar,
    ) -> None:
        self._store = store
        self._settings = settings
        self._roster = roster
        self._runs = runs
        self._budgets = budgets
        self._ledger = ledger
        self._subscriptions = subscriptions
        self._calendar = calendar
        self._by_id: dict[str, _Terminal] = {}
        self._by_run: dict[str, _Terminal] = {}
        self._lent: dict[str, AgentCredentials] = {}  # by run: discovered for its next session alone

    def is_open(self, run_id: str) -> bool:
        return run_id in self._by_run

    def count_on(self, worker: Worker) -> int:
        return sum(terminal.worker is worker for terminal in self._by_id.values())

    def resume(self, state: RunState, credentials: AgentCredentials | None) -> ResumeResponse:
        """Check that the run can have a terminal. Its first viewer starts the sandbox, which takes an instant."""
        worker, _ = self._holder(state)
        if credentials:
            self._lent[state.id] = credentials
        return ResumeResponse(run=state.run, attach=AttachInfo(worker_id=worker.id, worker_name=worker.enrolment.name))

    async def release(self, run_id: str) -> None:
        """Close the run's terminal, and give its worker a moment to stop it."""
        self._lent.pop(run_id, None)
        if terminal := self._by_run.get(run_id):
            self._close(terminal, "The sandbox was released.")
            await _wait_for_end(terminal)

    async def serve(
        self,
        name: str,
        channel: Channel,
        size: TerminalResize,
        user: Owner | None = None,
        on_open: Callable[[str], None] = lambda _: None,
    ) -> None:
        """Show a person, or the operator, the terminal of the run with this name, until either side ends.

        `on_open` is given the run's id once they are in.
        """
        try:
            try:
                terminal = await self._find_or_open(name, size, user)
            except BreviError as error:
                await channel.send(to_json({"type": "error", "message": str(error)}))
            else:
                on_open(terminal.run_id)
                await self._host_viewer(terminal, TerminalViewer(channel))
        except* ChannelClosedError:
            pass

    def receive(self, worker: Worker, frame: AttachFrame) -> None:
        """Take in a worker's frame about one of its terminals."""
        terminal = self._by_id.get(frame.attach_id)
        if terminal is None or terminal.worker is not worker:
            return
        match frame:
            case AttachData(data=data) if data:
                terminal.recent.add(data)
                for viewer in terminal.viewers:
                    viewer.show(data)
            case AttachCost():
                self._count(terminal, frame)
            case AttachExit():
                self._end(terminal, {"type": "exit", "code": frame.code})
            case AttachError():
                self._end(terminal, {"type": "error", "message": frame.message[:2000]})

    def _holder(self, state: RunState) -> tuple[Worker, WorkerConnection]:
        """The connected worker that keeps the run's sandbox. Raises a BreviError if no terminal can open there."""
        run = state.run
        until = state.run.sandbox.retained_until
        if run.status not in FINISHED:
            raise ConflictError(f"Run {run.id} is {run.status}; wait for it to end, or use `brevi steer`.")
        if run.id in self._runs.awaiting_feedback:
            raise ConflictError(f"A follow-up of run {run.id} is starting; wait for it to end.")
        worker = self._roster.workers.get(run.sandbox.worker_id or "")
        is_kept = until and (self._calendar.seconds_until(until) > 0 or self.is_open(run.id))
        if not (worker and is_kept):
            raise GoneError(f"Run {run.id} has no sandbox any more; sandbox.retentionHours says how long one is kept.")
        if not run.agent_session_id and agent_kind(self._agent(state, None).command) != "exec":
            raise InvalidError(f"Run {run.id} has no conversation to resume, as its agent never began one.")
        if not worker.connection:
            raise ConflictError(f"Worker {worker.enrolment.name} holds this sandbox, and is not connected; start it.")
        return worker, worker.connection

    def _agent(self, state: RunState, lent: AgentCredentials | None) -> AgentConfig:
        config = self._settings.config
        choices = orders.choices_for(state.run)
        return orders.agent_for(config, state.notes.order, lent, choices, with_review=False)

    async def _find_or_open(self, name: str, size: TerminalResize, user: Owner | None) -> _Terminal:
        state = self._runs.find(name)
        former = self._by_run.get(state.id)
        if former and former.is_closing:
            await _wait_for_end(former)
            state = self._runs.get(state.id)
        worker, connection = self._holder(state)
        terminal = self._by_run.get(state.id)
        if terminal is None:
            return self._open(state, worker, connection, size, user)
        if terminal.is_closing:
            raise ConflictError(f"The last terminal of run {state.id} is still stopping; try again in a moment.")
        if len(terminal.viewers) >= MAX_VIEWERS:
            raise ConflictError(f"This terminal already has {MAX_VIEWERS} viewers; close one.")
        if self._subscriptions.would_withhold(terminal.agent, [user], terminal.lent):
            raise ForbiddenError("This terminal runs on someone else's subscription; open one when it has closed.")
        return terminal

    def _open(
        self, state: RunState, worker: Worker, connection: WorkerConnection, size: TerminalResize, user: Owner | None
    ) -> _Terminal:
        """Reserve money for a new terminal, and ask the worker for it once that is on disk."""
        self._store.require_writable()
        run = state.run
        attach_id = f"at-{secrets.token_hex(8)}"
        lent = self._lent.pop(run.id, None)
        users = [run.ticket.owner, user]
        agent = self._subscriptions.fitted(self._agent(state, lent), users, lent)
        if refusal := self._subscriptions.refusal(agent, users, lent):
            raise ForbiddenError(refusal)
        reservation = self._budgets.open(attach_id, run, has_credential=orders.has_any_credential(agent), tell=None)
        terminal = _Terminal(attach_id, run.id, worker, connection, reservation, user, agent, lent)
        self._by_id[attach_id] = terminal
        self._by_run[run.id] = terminal
        self._runs.apply(run.id, events.TerminalOpened(), OPERATOR)
        request = AttachOpen(attach_id=attach_id, run_id=run.id, config=RunConfig(agent=agent))
        request.cols = size.cols
        request.rows = size.rows
        request.allowance_usd = reservation.allowance.usd

        def send() -> None:
            if not terminal.ended.is_set():
                connection.send(request)
                terminal.opened.set()

        self._store.after_commit(send)
        return terminal

    async def _host_viewer(self, terminal: _Terminal, viewer: TerminalViewer) -> None:
        """Relay between a viewer and the terminal. The last viewer to leave closes it."""
        terminal.viewers.append(viewer)
        viewer.show("".join(terminal.recent.pieces))
        try:
            with viewer.scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(_pass_on_requests, terminal, viewer)
                    await viewer.write()
                    nursery.cancel_scope.cancel()
        finally:
            terminal.viewers.remove(viewer)
            if not terminal.viewers:
                self._close(terminal, None)

    def _count(self, terminal: _Terminal, report: AttachCost) -> None:
        """Book the terminal's running total in the ledger, the budgets and its run's costs."""
        state = self._runs.get(terminal.run_id)
        run = state.run
        before = terminal.cost
        terminal.cost = report.entry
        self._ledger.book(run, terminal.user, terminal.worker.id, [before] if before else [], [report.entry])
        self._budgets.count(terminal.reservation, report.spent_usd, None)
        self._budgets.review(terminal.reservation)
        if not terminal.is_superseded:
            if terminal.cost_index is None:
                terminal.cost_index = len(run.costs)
            self._runs.apply(run.id, events.TerminalSpent(terminal.cost_index, report.entry), terminal.worker.actor)

    def _close(self, terminal: _Terminal, reason: str | None) -> None:
        """Ask the worker to stop the terminal. It is kept until then, so that all that it spent is reported."""
        if terminal.is_closing or terminal.ended.is_set():
            return
        terminal.is_closing = True
        for viewer in terminal.viewers:
            viewer.end({"type": "error", "message": reason})
        if terminal.opened.is_set():
            terminal.connection.send(AttachClose(attach_id=terminal.id))
        else:
            self._end(terminal, {})

    def _end(self, terminal: _Terminal, farewell: dict[str, object], *, is_cut_off: bool = False) -> None:
        """Forget a terminal that has stopped. One that was cut off may have spent all that it had reserved."""
        del self._by_id[terminal.id]
        del self._by_run[terminal.run_id]
        terminal.ended.set()
        if not terminal.is_closing:  # or else its viewers have had their farewell
            for viewer in terminal.viewers:
                viewer.end(farewell)
        self._budgets.close(terminal.reservation, may_have_spent=is_cut_off and terminal.opened.is_set())

    def see_change(self, change: Change) -> None:
        """Close the terminal of a run that has been taken up again."""
        terminal = self._by_run.get(change.after.id)
        if terminal and not change.after.is_finished:
            terminal.is_superseded = True
            self._close(terminal, "The run has started another attempt, which takes over its sandbox.")

    def see_workers(self) -> None:
        """End the terminals whose connection is gone."""
        for terminal in [each for each in self._by_id.values() if each.worker.connection is not each.connection]:
            message = f"Worker {terminal.worker.enrolment.name} disconnected; attach again when it is back."
            # No network lies between this host and its own worker, whose reports stop only when it does.
            self._end(terminal, {"type": "error", "message": message}, is_cut_off=not terminal.worker.enrolment.local)


async def _pass_on_requests(terminal: _Terminal, viewer: TerminalViewer) -> None:
    await terminal.opened.wait()
    while True:
        request = await viewer.next_request()
        await terminal.connection.room()  # a long paste must not overflow the queue that the worker's leases share
        if terminal.is_closing:
            continue
        if isinstance(request, TerminalInput):
            terminal.connection.send(AttachInput(attach_id=terminal.id, data=request.data))
        else:
            terminal.connection.send(AttachResize(attach_id=terminal.id, cols=request.cols, rows=request.rows))


async def _wait_for_end(terminal: _Terminal) -> None:
    with trio.move_on_after(CLOSE_SECONDS):
        await terminal.ended.wait()
