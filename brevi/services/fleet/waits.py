"""Runs parked on a usage limit, a dead login, empty credit or the day's budget, and what takes them up again.

A run keeps its `Parking` while it tries again, until its first model call succeeds. So a credential is probed by the
runs that already wait on it, and not by the whole queue.
"""

import hashlib
import math
from typing import get_args

import trio

from brevi.protocol.actors import HOST
from brevi.protocol.management.usage import WaitCause
from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.work.runs import Run
from brevi.protocol.worker.frames import RunComplete
from brevi.rules.agents import agent_kind, connect_command, credential_fields, switch_agent
from brevi.rules.backoff import backoff
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.progress import with_report
from brevi.rules.lifecycle.state import AttemptOutcome, Parking, RunState
from brevi.rules.run_names import name_in_advice
from brevi.services.feeds.alerts import Alerts
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.money.budgets import Budgets
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.system.calendar import LOOK_SECONDS, Calendar
from brevi.system.reactions import contained
from brevi.system.wakeup import Wakeup

CAUSES: dict[str, WaitCause] = {cause: cause for cause in get_args(WaitCause)}
NEEDS_A_PERSON = ("login", "no-credit")
LONGEST_LIMIT_SECONDS = 8 * 86_400
LONGEST_CREDIT_PROBE_SECONDS = 4 * 3600


class Waits:
    """Decides which stopped runs are parked, resumes them, and keeps an alert up for each cause."""

    def __init__(
        self,
        settings: Settings,
        runs: Runs,
        dispatcher: Dispatcher,
        budgets: Budgets,
        alerts: Alerts,
        calendar: Calendar,
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._dispatcher = dispatcher
        self._budgets = budgets
        self._alerts = alerts
        self._calendar = calendar
        self._parked: dict[str, None] = {}  # the ids of the runs that have a parking, oldest first
        self._changed = Wakeup()

    def restore(self) -> None:
        self._parked = {state.id: None for state in self._runs.unfinished.values() if state.notes.parking}

    def wake(self) -> None:
        self._changed.notify()

    def judge(
        self, state: RunState, completion: RunComplete, dispatched: AgentConfig | None
    ) -> events.Park | events.Fail | None:
        """Does a limit, a login or a budget park the run, or fail it? None if none of them stopped it.

        `dispatched` has the credentials that the attempt began with.
        """
        outcome = completion.outcome
        if outcome not in ("failed", "waiting"):
            return None
        run = with_report(state.run, completion)
        if outcome == "failed" and run.error_code == "budget" and not run.errand:
            return events.Fail("budget", self._over_budget(run))
        cause = CAUSES.get(run.error_code or "", "usage-limit" if outcome == "waiting" else None)
        if cause is None:
            return None
        if run.errand or (cause in NEEDS_A_PERSON and state.notes.order.checkout):
            return events.Fail(run.error_code, run.error)  # someone is at the terminal
        if cause == "usage-limit" and (refusal := self._why_not_wait(state, outcome)):
            return events.Fail(cause, f"{run.error or 'A usage limit was reached.'} {refusal}")
        if run.result and run.result.race and not run.race:
            run = run.replace(race=run.result.race)  # the run is the winner's from now on
        parking = self._parking(RunState(run, state.notes), cause, dispatched)
        return events.Park(parking, self._resume_time(run, parking))

    def see_change(self, change: Change) -> None:
        """Keep the list of parked runs. A model's answer to one of them resumes the others on its credential."""
        run_id = change.after.id
        state = self._runs.unfinished.get(run_id)
        if state and state.notes.parking:
            self._parked[run_id] = None
        elif run_id in self._parked:
            del self._parked[run_id]
        else:
            return
        if isinstance(change.event, events.ModelAnswered) and change.before and change.before.notes.parking:
            self._resume_all_on(change.before.notes.parking.credential)
        self._changed.notify()
        self._dispatcher.wake()

    def see_budget(self) -> None:
        if self._parked or self._alerts.standing or not self._budgets.left_today():
            self._changed.notify()

    def blocker(self, agent: AgentConfig) -> RunState | None:
        """A run that waits on this agent's credential."""
        fingerprint = _fingerprint(agent) if self._parked else None
        return next((state for state in self._all_parked() if _holds(state, fingerprint)), None)

    def gate(self, state: RunState, agent: AgentConfig) -> str | None:
        """Why a queued run cannot start. One that was parked itself may, since it probes the credential."""
        blocker = None if state.notes.parking else self.blocker(agent)
        return explain_wait(blocker) if blocker else None

    async def watch_forever(self) -> None:
        today = self._calendar.today()
        while True:
            if today != self._calendar.today():
                today = self._calendar.today()
                self._budgets.review_all()
            with trio.move_on_after(self._review()):
                await self._changed.take()

    def _all_parked(self) -> list[RunState]:
        states = map(self._runs.unfinished.get, self._parked)
        return [state for state in states if state and state.notes.parking]

    def _parking(self, state: RunState, cause: WaitCause, dispatched: AgentConfig | None) -> Parking:
        """What the run is parked on, with what is needed to tell later that this has changed."""
        agent = self._dispatcher.agent_of(state)
        # A login may have been renewed just after it was refused, and that must count as a change.
        if dispatched and cause == "login":
            agent = switch_agent(dispatched, agent.command) if state.run.race else dispatched
        earlier = state.notes.parking
        free_usd = min(self._budgets.free_today(), self._settings.config.budget.daily_usd)
        return Parking(
            cause=cause,
            agent=agent_kind(agent.command) or "exec",
            credential=_fingerprint(agent),
            probes=earlier.probes + 1 if earlier and earlier.cause == cause else 0,
            free_usd=free_usd if cause == "daily-budget" else 0,
        )

    def _resume_all_on(self, credential: str | None) -> None:
        """Resume every run that is parked on this credential, which has just been seen to work."""
        for state in self._all_parked():
            if state.stage == "parked" and _holds(state, credential) and self._may_resume(state):
                self._runs.apply(state.id, events.WaitEnded("The credential works again"), HOST)

    def _review(self) -> float:
        """Resume the runs whose wait is over. Returns the seconds until that is due again."""
        pause: float = LOOK_SECONDS
        for state in self._all_parked():
            if state.stage == "parked" and self._may_resume(state):
                with contained(f"Resuming run {state.id}"):
                    pause = min(pause, self._resume_if_due(state))
        self._alerts.settle(self._troubles(), among=CAUSES)
        return pause

    def _resume_if_due(self, state: RunState) -> float:
        """Resume the run if its wait is over. Returns the seconds that are left of it, or else infinity."""
        run = state.run
        left = self._calendar.seconds_until(run.resume_at) if run.resume_at else math.inf
        if reason := self._mended(state):
            self._runs.apply(run.id, events.WaitEnded(reason), HOST)
        elif left <= 0:
            self._runs.apply(run.id, events.WaitEnded("The wait is over", counts=run.error_code == "usage-limit"), HOST)
        else:
            return left
        return math.inf

    def _may_resume(self, state: RunState) -> bool:
        """Is the run this host's to resume? A temporary host resumes only its own."""
        return not self._dispatcher.only_requested or state.id in self._dispatcher.requested

    def _mended(self, state: RunState) -> str | None:
        """What has changed so that the run may go on before its time, or None."""
        parking = state.notes.parking
        if parking is None:
            return None
        if parking.cause == "daily-budget":
            return "The day's budget has room again" if self._budgets.free_today() > parking.free_usd else None
        is_changed = _fingerprint(self._dispatcher.agent_of(state)) not in (None, parking.credential)
        return "The credential has changed" if is_changed else None

    def _why_not_wait(self, state: RunState, outcome: AttemptOutcome) -> str | None:
        """Why a run that met a usage limit fails instead of waiting, or None if it may wait."""
        restart = self._settings.config.restart
        advice = f"`brevi retry {_name_of(state.run)}` goes on."
        if not restart.auto:
            return f"restart.auto is off; {advice}" if outcome == "failed" else None
        if state.notes.restarts + 1 >= restart.max_attempts:
            return f"It has had its {restart.max_attempts} attempts (restart.maxAttempts); {advice}"
        return None

    def _resume_time(self, run: Run, parking: Parking) -> str | None:
        """When the run tries again by itself. None if it waits for a person."""
        restart = self._settings.config.restart
        interval = min(restart.probe_interval_minutes * 60, LONGEST_LIMIT_SECONDS)
        if parking.cause == "daily-budget":
            return self._calendar.midnight()
        if not restart.auto:
            return None
        if parking.cause in NEEDS_A_PERSON:  # either can be mended at the vendor, and only trying shows that
            return self._calendar.stamp(backoff(interval, parking.probes, LONGEST_CREDIT_PROBE_SECONDS))
        reset = run.resume_at or (run.limit.resets_at if run.limit else None)
        is_credible = reset and 0 < self._calendar.seconds_until(reset) < LONGEST_LIMIT_SECONDS
        return reset if is_credible else self._calendar.stamp(interval)

    def _over_budget(self, run: Run) -> str:
        """The error of a run that has spent its ticket's budget, with the commands that let it go on."""
        ticket = run.ticket
        cap = self._settings.config.budget.ticket_usd
        spent = self._budgets.spent_on(ticket.budget_id)
        name = (ticket.part_of or ticket).identifier
        higher = math.ceil(200 * max(spent, cap)) / 100
        return (
            f"{name} has spent ${spent:,.2f} of its ${cap:,.2f} budget. To go on, raise it with "
            f"`brevi config set budget.ticketUsd {higher:.2f}`, then `brevi retry {_name_of(run)}`."
        )

    def _troubles(self) -> dict[str, tuple[WaitCause, str]]:
        """The alerts that should stand now: each one's cause and message, by its id."""
        troubles: dict[str, tuple[WaitCause, str]] = {}
        for state in self._all_parked():
            parking = state.notes.parking
            if parking and parking.cause != "daily-budget":
                troubles[f"{parking.cause}:{parking.agent}"] = (parking.cause, explain_wait(state))
        is_parked = any(state.run.error_code == "daily-budget" for state in self._all_parked())
        if is_parked or not self._budgets.left_today():
            cap = self._settings.config.budget.daily_usd
            message = f"Today's budget of ${cap:,.2f} is used up; runs wait for midnight, or a higher budget.dailyUsd."
            troubles["daily-budget"] = ("daily-budget", message)
        return troubles


def explain_wait(state: RunState) -> str:
    """Why the runs on a parked run's credential wait, and what a person can do about it."""
    parking = state.notes.parking
    name = _name_of(state.run)
    assert parking
    whose = "agent command's" if parking.agent == "exec" else parking.agent
    if parking.cause == "login":
        fix = connect_command(parking.agent)
        return f"The {whose} login was refused, so its runs wait; renew it with `{fix}`."
    if parking.cause == "no-credit":
        return f"The {whose} account has no credit, so its runs wait; add some, then `brevi retry {name}`."
    return f"The {whose} account is at its usage limit, so its runs wait; `brevi retry {name}` tries it now."


def _name_of(run: Run) -> str:
    return name_in_advice(run.id, run.ticket.source, run.ticket.identifier)


def _holds(state: RunState, fingerprint: str | None) -> bool:
    """Does this parked run keep others off the credential? One that cannot get a worker to probe it does not."""
    parking = state.notes.parking
    is_on_it = parking and fingerprint and parking.credential == fingerprint and parking.cause != "daily-budget"
    return bool(is_on_it) and not state.run.queue_reason


def _fingerprint(agent: AgentConfig) -> str | None:
    """A digest of the credentials that the agent would use. None if it has none."""
    kind = agent_kind(agent.command)
    names = [name for owner, fields in credential_fields().items() if kind in (owner, "exec") for name in fields]
    secrets = "".join(getattr(agent, name) for name in names)
    return hashlib.sha256(secrets.encode()).hexdigest()[:16] if secrets else None
