"""Runs parked on a usage limit, a dead login, empty credit or the day's budget, and what takes them up again.

A run keeps its `Wait` while it tries again, until its first model call succeeds. So a credential is probed by the runs
that already wait on it, and not by the whole queue.
"""

import hashlib
import math
from typing import get_args

import trio

from brevi.protocol.config import AgentConfig
from brevi.protocol.usage import WaitCause
from brevi.rules.agents import CREDENTIAL_FIELDS, agent_kind, switch_agent
from brevi.rules.backoff import backoff
from brevi.rules.run_states import FINISHED, Outcome
from brevi.services.alerts import Alerts
from brevi.services.budgets import Budgets
from brevi.services.calendar import LOOK_SECONDS, Calendar
from brevi.services.dispatcher import Dispatcher
from brevi.services.history import History
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.store.runs import RunRecord, Wait
from brevi.system.wakeup import Wakeup

CAUSES: dict[str, WaitCause] = {cause: cause for cause in get_args(WaitCause)}
NEEDS_A_PERSON = ("login", "no-credit")
LONGEST_LIMIT_SECONDS = 8 * 86_400
LONGEST_CREDIT_PROBE_SECONDS = 4 * 3600


class Waits:
    def __init__(
        self,
        settings: Settings,
        runs: Runs,
        history: History,
        dispatcher: Dispatcher,
        budgets: Budgets,
        alerts: Alerts,
        calendar: Calendar,
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._history = history
        self._dispatcher = dispatcher
        self._budgets = budgets
        self._alerts = alerts
        self._calendar = calendar
        self._parked: dict[str, RunRecord] = {}
        self._changed = Wakeup()
        runs.on_status.append(self._see)
        settings.on_change.append(self._changed.notify)
        budgets.on_change.append(self._see_budget)
        dispatcher.gates.append(self._gate)

    def restore(self) -> None:
        self._parked = {run_id: record for run_id, record in self._runs.unfinished.items() if record.brief.wait}

    def decide(self, record: RunRecord, outcome: Outcome, dispatched: AgentConfig | None) -> Outcome:
        """What a worker's completion comes to. `dispatched` has the credentials that the attempt began with."""
        run, brief = record.run, record.brief
        cause = CAUSES.get(run.error_code or "", "usage-limit" if outcome == "waiting" else None)
        earlier, brief.wait = brief.wait, None
        if outcome == "failed" and run.error_code == "budget" and not run.errand:
            run.error = self._over_budget(record)
        if cause is None or outcome not in ("failed", "waiting"):
            return outcome
        if run.errand or (cause in NEEDS_A_PERSON and brief.order.checkout):
            return "failed"  # someone is at the terminal
        agent = self._dispatcher.agent_of(record)
        # A login may have been renewed just after it was refused, and that must count as a change.
        if dispatched and cause == "login":
            agent = switch_agent(dispatched, agent.command) if run.race else dispatched
        wait = Wait(cause=cause, agent=agent_kind(agent.command) or "exec", credential=_fingerprint(agent))
        if cause == "usage-limit" and (refusal := self._why_not_wait(record, outcome)):
            run.error = f"{run.error or 'A usage limit was reached.'} {refusal}"
            run.error_code, run.resume_at = cause, None
            return "failed"
        if cause == "daily-budget":
            wait.free_usd = min(self._budgets.free_today(), self._settings.config.budget.daily_usd)
        wait.probes = earlier.probes + 1 if earlier and earlier.cause == cause else 0
        run.error_code, run.resume_at, brief.wait = cause, self._resume_time(record, wait), wait
        return "waiting"

    def see_model_call(self, record: RunRecord) -> None:
        """Its credential works, so whatever else waits on it can go on too."""
        if wait := record.brief.wait:
            record.brief.wait = None
            self._see(record)
            for other in [*self._parked.values()]:
                if other.run.status == "waiting" and _holds(other, wait.credential) and self._may_resume(other):
                    self._resume(other, "The credential works again")

    def blocker(self, agent: AgentConfig) -> RunRecord | None:
        """A run that waits on this agent's credential."""
        fingerprint = _fingerprint(agent) if self._parked else None
        return next((record for record in self._parked.values() if _holds(record, fingerprint)), None)

    async def watch_forever(self) -> None:
        today = self._calendar.today()
        while True:
            if today != self._calendar.today():
                today = self._calendar.today()
                self._budgets.review_all()
            with trio.move_on_after(self._review()):
                await self._changed.take()

    def _review(self) -> float:
        """Returns the seconds until it is due again."""
        pause: float = LOOK_SECONDS
        for record in [*self._parked.values()]:
            run = record.run
            if run.status != "waiting" or not self._may_resume(record):
                continue
            if reason := self._mended(record):
                self._resume(record, reason)
            elif run.resume_at and (left := self._calendar.seconds_until(run.resume_at)) > 0:
                pause = min(pause, left)
            elif run.resume_at:
                record.brief.restarts += run.error_code == "usage-limit"
                self._resume(record, "The wait is over")
        self._alerts.settle(self._troubles())
        return pause

    def _may_resume(self, record: RunRecord) -> bool:
        return not self._dispatcher.only_requested or record.run.id in self._dispatcher.requested

    def _mended(self, record: RunRecord) -> str | None:
        wait = record.brief.wait
        if wait is None:
            return None
        if wait.cause == "daily-budget":
            return "The day's budget has room again" if self._budgets.free_today() > wait.free_usd else None
        is_changed = _fingerprint(self._dispatcher.agent_of(record)) not in (None, wait.credential)
        return "The credential has changed" if is_changed else None

    def _resume(self, record: RunRecord, reason: str) -> None:
        self._history.note(record, f"{reason}, so the run goes on.")
        self._runs.reopen(record)

    def _why_not_wait(self, record: RunRecord, outcome: Outcome) -> str | None:
        restart, advice = self._settings.config.restart, f"`brevi retry {record.run.ticket.identifier}` goes on."
        if not restart.auto:
            return f"restart.auto is off; {advice}" if outcome == "failed" else None
        if record.brief.restarts + 1 >= restart.max_attempts:
            return f"It has had its {restart.max_attempts} attempts (restart.maxAttempts); {advice}"
        return None

    def _resume_time(self, record: RunRecord, wait: Wait) -> str | None:
        run, restart = record.run, self._settings.config.restart
        interval = min(restart.probe_interval_minutes * 60, LONGEST_LIMIT_SECONDS)
        if wait.cause == "daily-budget":
            return self._calendar.midnight()
        if wait.cause == "login" or not restart.auto:
            return None
        if wait.cause == "no-credit":  # credit is bought at the vendor, and only trying shows it
            return self._calendar.stamp(backoff(interval, wait.probes, LONGEST_CREDIT_PROBE_SECONDS))
        reset = run.resume_at or (run.limit.resets_at if run.limit else None)
        is_credible = reset and 0 < self._calendar.seconds_until(reset) < LONGEST_LIMIT_SECONDS
        return reset if is_credible else self._calendar.stamp(interval)

    def _over_budget(self, record: RunRecord) -> str:
        ticket, cap = record.run.ticket, self._settings.config.budget.ticket_usd
        spent = self._budgets.spent_on(ticket.id)
        higher = math.ceil(200 * max(spent, cap)) / 100
        return (
            f"{ticket.identifier} has spent ${spent:,.2f} of its ${cap:,.2f} budget. To go on, raise it with "
            f"`brevi config set budget.ticketUsd {higher:.2f}`, then `brevi retry {ticket.identifier}`."
        )

    def _troubles(self) -> dict[str, tuple[WaitCause, str]]:
        troubles: dict[str, tuple[WaitCause, str]] = {}
        for record in self._parked.values():
            wait = record.brief.wait
            if wait and wait.cause != "daily-budget":
                troubles[f"{wait.cause}:{wait.agent}"] = (wait.cause, explain_wait(record))
        is_parked = any(record.run.error_code == "daily-budget" for record in self._parked.values())
        if is_parked or not self._budgets.left_today():
            cap = self._settings.config.budget.daily_usd
            message = f"Today's budget of ${cap:,.2f} is used up; runs wait for midnight, or a higher budget.dailyUsd."
            troubles["daily-budget"] = ("daily-budget", message)
        return troubles

    def _gate(self, record: RunRecord, agent: AgentConfig) -> str | None:
        blocker = None if record.brief.wait else self.blocker(agent)
        return explain_wait(blocker) if blocker else None

    def _see(self, record: RunRecord) -> None:
        run, brief = record.run, record.brief
        if brief.wait and (run.status in FINISHED or (brief.wait.cause == "daily-budget" and run.status != "waiting")):
            brief.wait = None
        if brief.wait:
            self._parked[run.id] = record
        elif not self._parked.pop(run.id, None):
            return
        self._changed.notify()
        self._dispatcher.wake()

    def _see_budget(self) -> None:
        if self._parked or self._alerts.standing or not self._budgets.left_today():
            self._changed.notify()


def explain_wait(record: RunRecord) -> str:
    wait, name = record.brief.wait, record.run.ticket.identifier
    assert wait
    if wait.cause == "login":
        return f"The {wait.agent} login was refused, so its runs wait; renew it with `brevi connect {wait.agent}`."
    if wait.cause == "no-credit":
        return f"The {wait.agent} account has no credit, so its runs wait; add some, then `brevi retry {name}`."
    return f"The {wait.agent} account is at its usage limit, so its runs wait; `brevi retry {name}` tries it now."


def _holds(record: RunRecord, fingerprint: str | None) -> bool:
    """A probe that cannot get a worker must not keep the others from trying."""
    wait = record.brief.wait
    is_on_it = wait and fingerprint and wait.credential == fingerprint and wait.cause != "daily-budget"
    return bool(is_on_it) and not record.run.queue_reason


def _fingerprint(agent: AgentConfig) -> str | None:
    kind = agent_kind(agent.command)
    names = [name for owner, fields in CREDENTIAL_FIELDS.items() if kind in (owner, "exec") for name in fields]
    secrets = "".join(getattr(agent, name) for name in names)
    return hashlib.sha256(secrets.encode()).hexdigest()[:16] if secrets else None
