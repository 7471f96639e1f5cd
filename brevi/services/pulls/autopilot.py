"""Carrying each pull request to mergeable without being asked."""

import logging
from collections import defaultdict
from collections.abc import Collection
from math import inf

import trio

from brevi.integrations.github.glances import Glance
from brevi.protocol.actors import AUTOPILOT, Actor
from brevi.protocol.follow_ups import Autopilot as Switch
from brevi.protocol.pull_records import Cause, PullRecord, Round
from brevi.protocol.runs import Run
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.events import PullChanged
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls import autopilot as rules
from brevi.rules.pulls import records as record_rules
from brevi.rules.pulls.markdown import code
from brevi.rules.pulls.round_text import giving_up, thread_answers
from brevi.services.fleet.terminals import Terminals
from brevi.services.money.budgets import Budgets
from brevi.services.pulls.actions import PullRequests
from brevi.services.pulls.merge_blockers import MergeBlockerFinder, MergeBlockers
from brevi.services.pulls.records import PullRecords
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.tasks import Tasks
from brevi.system.poll_trigger import PollTrigger

log = logging.getLogger(__name__)

Decision = rules.Start | rules.GiveUp | None


class Autopilot:
    """Starts a round when CI fails, a reviewer asks or the branch conflicts, and says so when it gives up."""

    def __init__(
        self,
        settings: Settings,
        runs: Runs,
        history: History,
        tasks: Tasks,
        budgets: Budgets,
        terminals: Terminals,
        requests: PullRequests,
        records: PullRecords,
        watch_trigger: PollTrigger,
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._history = history
        self._tasks = tasks
        self._budgets = budgets
        self._terminals = terminals
        self._requests = requests
        self._records = records
        self._watch_trigger = watch_trigger
        self._lookouts: defaultdict[str, MergeBlockerFinder] = defaultdict(MergeBlockerFinder)  # by URL

    def switch(self, run_id: str, by: Actor, *, enabled: bool) -> RunState:
        """Turn autopilot on or off for the run's pull request, or for the one that it will open."""
        run = self._runs.get(run_id).run
        if pull := self._records.find(run.pr_url):
            self._records.save(record_rules.with_switch(pull, enabled=enabled), by)
            self._start_afresh(pull.url)
        else:
            self._runs.apply(run_id, PullChanged(run.pr_url, run.pr_state, Switch(enabled=enabled)), by)
        return self._runs.get(run_id)

    def forget_all_but(self, urls: Collection[str]) -> None:
        for url in self._lookouts.keys() - urls:
            del self._lookouts[url]

    async def look(self, pull: PullRecord, glance: Glance) -> float:
        """Start a round, or give up, or do nothing. Returns when it wants another look."""
        holder = self._records.holder_of(pull)
        wanted = self._wanted(holder, pull, glance) if holder else None
        if not (holder and wanted):
            return inf
        lookout = self._lookouts[glance.url]
        asked_at = trio.current_time()
        async with self._requests.github() as pulls:
            quiet_seconds = self._settings.config.autopilot.quiet_seconds
            troubles = await lookout.find(pulls, glance, pull, wanted, quiet_seconds)
            if troubles is None:
                return lookout.burst_ends if lookout.burst_ends > trio.current_time() else inf
            decision = self._decide(holder.id, glance, troubles.causes)
            is_for_ci = isinstance(decision, rules.Start) and "ci" in decision.causes
            failures = await pulls.explain_failures(troubles.feedback.pull, troubles.failed) if is_for_ci else ""
        # A person may have acted meanwhile.
        has_run_since = len(self._runs.get(holder.id).run.attempts) != len(holder.run.attempts)
        if not has_run_since and decision == self._decide(holder.id, glance, troubles.causes):
            self._carry_out(holder.id, decision, troubles, failures, asked_at)
        return inf

    def see_change(self, change: Change) -> None:
        """When a run with an open pull request ends: answer its round's threads, and give up if the round failed."""
        run = change.after.run
        pull = self._records.find(run.pr_url) if change.has_finished else None
        if not (pull and pull.is_open):
            return
        self._start_afresh(pull.url)
        if run.status == "completed":
            pull = record_rules.without_giving_up(pull)
        ended = change.after.notes.round
        is_to_be_resumed = pull.paused is not None and run.status == "cancelled"
        if ended and not is_to_be_resumed and not self._tasks.is_closed(run.ticket.id):
            pull = _after_round(pull, run, ended)
        self._records.save(pull, AUTOPILOT)

    def _wanted(self, holder: RunState, pull: PullRecord, glance: Glance) -> set[Cause]:
        is_busy = self._runs.of_ticket(pull.ticket_id) or holder.id in self._runs.awaiting_feedback
        if is_busy or self._terminals.is_open(holder.id) or self._tasks.is_closed(pull.ticket_id):
            return set()
        return rules.causes_to_watch(holder.run, pull, glance.head_sha, self._settings.config.autopilot)

    def _decide(self, run_id: str, glance: Glance, causes: set[Cause]) -> Decision:
        state = self._runs.get(run_id)
        pull = self._records.find(state.run.pr_url)
        if pull is None or pull.holder_id != run_id:
            return None
        wanted = causes & self._wanted(state, pull, glance)
        spent = self._budgets.spent_on(pull.ticket_id)
        return rules.decide(state.run, pull, glance.head_sha, wanted, self._settings.config, spent)

    def _carry_out(
        self, run_id: str, decision: Decision, troubles: MergeBlockers, failures: str, asked_at: float
    ) -> None:
        run = self._runs.get(run_id).run
        pull = self._records.find(run.pr_url)
        if pull and isinstance(decision, rules.GiveUp):
            self._records.save(_given_up(pull, run, decision.reason), AUTOPILOT)
        elif pull and isinstance(decision, rules.Start):
            feedback = troubles.feedback.unanswered()
            self._requests.begin_round(run_id, feedback, asked_at, AUTOPILOT, decision.causes, failures)
            number = record_rules.autopilot_of(pull).rounds + 1
            most = self._settings.config.autopilot.max_rounds
            note = f"Autopilot, round {number} of {most}. {rules.describe(decision.causes)}."
            self._history.note(run_id, note, AUTOPILOT)

    def _start_afresh(self, url: str) -> None:
        self._lookouts.pop(url, None)
        self._watch_trigger.ring()


def _after_round(pull: PullRecord, run: Run, ended: Round) -> PullRecord:
    if run.status == "cancelled":
        return record_rules.with_autopilot(
            pull, gave_up="Its follow-up was cancelled."
        )  # who did that needs no comment
    pull = record_rules.with_posts(pull, thread_answers(run, ended))
    if run.status == "completed":
        return pull.replace(answered_remarks=record_rules.joined(pull.answered_remarks, ended.remark_ids))
    if ended.causes and not record_rules.autopilot_of(pull).gave_up:
        lead = "Its last round failed:"
        error = run.error or "no reason given"
        return _given_up(pull, run, f"{lead} {error}", in_markdown=f"{lead} {code(error)}")
    return pull


def _given_up(pull: PullRecord, run: Run, reason: str, *, in_markdown: str | None = None) -> PullRecord:
    log.warning("Autopilot has stopped on %s. %s", pull.url, reason)
    farewell = giving_up(run, record_rules.autopilot_of(pull).rounds, in_markdown or reason)
    return record_rules.with_posts(record_rules.with_autopilot(pull, gave_up=reason), [farewell])
