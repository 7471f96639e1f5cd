"""Runs that wait out an outage of git, a package registry, a model or a signing key, and the queue behind them.

A breaker is open while any run waits on its dependency, so it needs no state of its own and outlives a restart. One
of those runs at a time tries again, less and less often. Once it gets through, all the others go on.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import trio

from brevi.protocol.actors import HOST
from brevi.protocol.management.usage import AlertCause
from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.work.waits import Dependency
from brevi.protocol.worker.frames import RunComplete
from brevi.rules.agents import agent_kind
from brevi.rules.backoff import backoff
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import OutageNote, RunState
from brevi.services.feeds.alerts import Alerts
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.runs.writer import Runs
from brevi.system.calendar import LOOK_SECONDS, Calendar
from brevi.system.reactions import contained
from brevi.system.wakeup import Wakeup

FIRST_PROBE_SECONDS = 5
LONGEST_PROBE_SECONDS = 300
LONGEST_RETRY_AFTER_SECONDS = 3600  # a service that asks for more is not believed
OVERDUE_SECONDS = 3600  # from then on it needs a person, though it keeps trying
TERMINAL_PATIENCE_SECONDS = 120  # for a run that someone is waiting for
ALL_CLEAR_SECONDS = 60  # an outage that comes back sooner is the same one, and gets no second alert

_WHAT_IS_DOWN: dict[Dependency, str] = {
    "fetch": "The git remote of `{}` cannot be read",
    "push": "The git remote of `{}` takes no push",
    "registry": "A package registry that `{}` installs from does not answer",
    "model": "The model API of {} is failing",
    "signing": "A worker's key for the commits of `{}` is locked or missing",
}


class Breaker(NamedTuple):
    """One dependency, of one repository or one agent."""

    dependency: Dependency
    subject: str

    @property
    def reason(self) -> str:
        return f"{_WHAT_IS_DOWN[self.dependency].format(self.subject)}, so its runs wait; brevi keeps trying."


class Breakers:
    """Parks a run that met an outage, holds the runs that would meet it too, and probes until it is over."""

    def __init__(self, runs: Runs, dispatcher: Dispatcher, alerts: Alerts, calendar: Calendar) -> None:
        self._runs = runs
        self._dispatcher = dispatcher
        self._alerts = alerts
        self._calendar = calendar
        self._waiting: dict[str, Breaker] = {}  # by run, oldest first; with the run that is probing
        self._all_clear_at: dict[Breaker, float] = {}  # of each standing alert, on Trio's clock; infinite while open
        self._changed = Wakeup()

    def restore(self) -> None:
        for state in self._runs.unfinished.values():
            if state.notes.outage:
                self._waiting[state.id] = _breaker_of(state.notes.outage)

    def judge(self, state: RunState, completion: RunComplete) -> events.WaitOut | events.Fail | None:
        """What comes of an attempt that an outage stopped. None for any other attempt."""
        outage = completion.outage
        if outage is None or completion.outcome != "failed":
            return None
        breaker = Breaker(outage.dependency, outage.agent or self._subject(state, outage.dependency))
        earlier = state.notes.outage
        if earlier and _breaker_of(earlier) == breaker:
            note = earlier.replace(probes=earlier.probes + 1)
        else:
            note = OutageNote(dependency=breaker.dependency, subject=breaker.subject, since=self._calendar.stamp())
        lasted = -self._calendar.seconds_until(note.since)
        is_awaited = state.notes.order.checkout is not None or state.run.errand is not None
        if outage.dependency == "signing":
            if is_awaited:  # it takes a person, and one is there
                return events.Fail("outage", f"{completion.error} Then `brevi retry -f {state.id}` goes on from here.")
            note = _with_tried_worker(note, state.run.sandbox.worker_id or "")
        if is_awaited and lasted >= TERMINAL_PATIENCE_SECONDS:
            advice = "try again later" if state.run.errand else f"`brevi retry -f {state.id}` goes on from here"
            return events.Fail("outage", f"{completion.error} That has lasted {lasted / 60:.0f} minutes; {advice}.")
        pause = backoff(FIRST_PROBE_SECONDS, note.probes, LONGEST_PROBE_SECONDS)
        pause = max(pause, min(outage.retry_after_seconds or 0, LONGEST_RETRY_AFTER_SECONDS))
        if is_awaited:
            pause = min(pause, TERMINAL_PATIENCE_SECONDS - lasted)
        return events.WaitOut(note.replace(is_overdue=lasted >= OVERDUE_SECONDS), self._calendar.stamp(pause))

    def gate(self, state: RunState, agent: AgentConfig) -> str | None:
        """Why a queued run cannot start. One that probes may, and so may one that a person has just asked for."""
        if not self._waiting or state.notes.outage or state.id in self._dispatcher.requested:
            return None
        for breaker in self._open_breakers():
            own_subject = agent_kind(agent.command) if breaker.dependency == "model" else state.run.ticket.repo
            if breaker.subject == own_subject:
                return breaker.reason
        return None

    def see_change(self, change: Change) -> None:
        run_id = change.after.id
        if not (change.after.notes.outage or run_id in self._waiting):
            return
        was_on = self._waiting.get(run_id)
        now_on = _breaker_of(change.after.notes.outage) if change.after.notes.outage else None
        if now_on:
            self._waiting[run_id] = now_on
        else:
            del self._waiting[run_id]
        # A cancelled probe shows nothing. One that got further, or ended in any other way, got through.
        is_worker_news = isinstance(change.event, events.Progressed | events.WorkerFinished)
        has_given_up = change.after.run.error_code == "outage" and now_on is None and change.after.is_finished
        if was_on and was_on != now_on and is_worker_news and change.after.stage != "cancelled" and not has_given_up:
            self._resume_all_on(was_on)
        self._changed.notify()
        self._dispatcher.wake()

    async def probe_forever(self) -> None:
        while True:
            pause = math.inf
            for breaker, states in self._open_breakers().items():
                with contained(f"Probing {breaker}"):
                    pause = min(pause, self._probe_if_due(states), LOOK_SECONDS)
            pause = min(pause, self._settle_alerts())
            with trio.move_on_after(pause):
                await self._changed.take()

    def _subject(self, state: RunState, dependency: Dependency) -> str:
        if dependency == "model":
            return agent_kind(self._dispatcher.agent_of(state).command) or "exec"
        return state.run.ticket.repo or ""

    def _open_breakers(self) -> dict[Breaker, list[RunState]]:
        """Each with the runs that wait on it."""
        waiting: defaultdict[Breaker, list[RunState]] = defaultdict(list)
        for run_id, breaker in self._waiting.items():
            state = self._runs.unfinished.get(run_id)
            if state and state.notes.outage:
                waiting[breaker].append(state)
        return waiting

    def _probe_if_due(self, states: list[RunState]) -> float:
        """Let the run that has tried most often try again, unless one is at it. Returns how long until that is due."""
        states = [state for state in states if self._may_resume(state)]
        if not states or any(state.stage != "parked" for state in states):
            return math.inf
        left = max(self._calendar.seconds_until(state.run.resume_at or "") for state in states)
        if left > 0:
            return left
        probe = max(states, key=lambda state: state.notes.outage.probes if state.notes.outage else 0)
        self._runs.apply(probe.id, events.WaitEnded("It is time to try again"), HOST)
        return math.inf

    def _resume_all_on(self, breaker: Breaker) -> None:
        for state in self._open_breakers().get(breaker, []):
            if state.stage == "parked" and self._may_resume(state):
                self._runs.apply(state.id, events.WaitEnded("The outage is over", is_outage_over=True), HOST)

    def _may_resume(self, state: RunState) -> bool:
        return not self._dispatcher.only_requested or state.id in self._dispatcher.requested

    def _settle_alerts(self) -> float:
        """Raise an alert for each open breaker, and clear those that have stayed shut. Returns when to look again."""
        now = trio.current_time()
        for breaker, at in [*self._all_clear_at.items()]:
            self._all_clear_at[breaker] = min(at, now + ALL_CLEAR_SECONDS)
            if at <= now:
                del self._all_clear_at[breaker]
        self._all_clear_at |= dict.fromkeys(self._open_breakers(), math.inf)
        alerts: dict[str, tuple[AlertCause, str]] = {
            f"outage:{breaker.dependency}:{breaker.subject}": ("outage", breaker.reason)
            for breaker in self._all_clear_at
        }
        self._alerts.settle(alerts, among=("outage",))
        return min(self._all_clear_at.values(), default=math.inf) - now


def _with_tried_worker(note: OutageNote, worker_id: str) -> OutageNote:
    """The note with one more worker. One that is in it already was the last choice, so the rota starts again."""
    earlier = () if worker_id in note.tried_workers else note.tried_workers
    return note.replace(tried_workers=(*earlier, worker_id))


def _breaker_of(note: OutageNote) -> Breaker:
    return Breaker(note.dependency, note.subject)
