"""Carrying each pull request to mergeable without being asked."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from math import inf

import trio

from brevi.integrations.forges.interface import PolledPull
from brevi.protocol.actors import AUTOPILOT, Actor
from brevi.protocol.work.follow_ups import Autopilot, Cause, GivenUp
from brevi.protocol.work.pull_records import PullRecord, Round
from brevi.protocol.work.runs import Run
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.events import PullChanged
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls import autopilot as rules
from brevi.rules.pulls import records as record_rules
from brevi.rules.pulls.markdown import code, paragraphs
from brevi.rules.pulls.text import thread_answers
from brevi.services.accounts.forges import Forges, PullAddress
from brevi.services.fleet.terminals import Terminals
from brevi.services.money.budgets import Budgets
from brevi.services.pulls.actions import PullActions
from brevi.services.pulls.ci_watch import CiFindings
from brevi.services.pulls.merge_blockers import MergeBlockerFinder, MergeBlockers
from brevi.services.pulls.records import PullRecords
from brevi.services.pulls.replies import QuestionReplies
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.tasks import Tasks
from brevi.system.poll_trigger import PollTrigger

log = logging.getLogger(__name__)

RoundDecision = rules.NewRound | rules.GiveUp | None


class AutopilotRounds:
    """Starts a round when CI fails, a reviewer asks or the branch conflicts, and says so when it gives up."""

    def __init__(
        self,
        settings: Settings,
        forges: Forges,
        runs: Runs,
        history: History,
        tasks: Tasks,
        budgets: Budgets,
        terminals: Terminals,
        actions: PullActions,
        records: PullRecords,
        watch_triggers: Mapping[str, PollTrigger],
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._history = history
        self._tasks = tasks
        self._budgets = budgets
        self._terminals = terminals
        self._actions = actions
        self._records = records
        self._forges = forges
        self._watch_triggers = watch_triggers  # by forge
        self.is_being_merged: Callable[[str], bool] = lambda _run_id: False  # the wiring sets it
        self._finders: defaultdict[str, MergeBlockerFinder] = defaultdict(MergeBlockerFinder)  # by URL
        self._replies = QuestionReplies(settings, runs, history, records)

    def switch(self, run_id: str, by: Actor, *, enabled: bool) -> RunState:
        """Turn autopilot on or off for the run's pull request, or for the one that it will open."""
        run = self._runs.get(run_id).run
        if pull := self._records.find(run.pr_url):
            before = record_rules.autopilot_of(pull)
            if enabled != before.enabled or before.gave_up:
                self._history.note(pull.holder_id, f"Autopilot is {'on again' if enabled else 'off'}.", by)
            self._records.save(record_rules.with_switch(pull, enabled=enabled), by)
            self._start_afresh(pull.url)
        else:
            self._runs.apply(run_id, PullChanged(run.pr_url, run.pr_state, Autopilot(enabled=enabled)), by)
        return self._runs.get(run_id)

    def forget(self, urls: Collection[str]) -> None:
        """Drop what is remembered of pull requests that are no longer watched."""
        self._replies.forget(urls)
        for url in urls:
            self._finders.pop(url, None)

    async def look(self, address: PullAddress, pull: PullRecord, polled: PolledPull) -> float:
        """Start a round, give up, pass on an answer, or do nothing. Returns when it wants another look."""
        holder = self._records.holder_of(pull)
        wanted = self._wanted(holder, pull, polled) if holder else None
        if not (holder and wanted):
            self._take_in(polled, CiFindings(), pull)
            await self._replies.look(address, pull, polled)
            return inf
        finder = self._finders[polled.url]
        asked_at = trio.current_time()
        found = await finder.look_at_ci(address, polled, pull) if "ci" in wanted else CiFindings()
        self._take_in(polled, found, pull)
        broken_merge = rules.broken_merge(holder.run, pull, polled.head_sha)
        config = self._settings.config.autopilot
        blockers = await finder.find(address, polled, pull, wanted, config, found.failures, broken_merge)
        if blockers is None:
            return finder.burst_ends if finder.burst_ends > trio.current_time() else inf
        # A person may have acted meanwhile.
        if len(self._runs.get(holder.id).run.attempts) == len(holder.run.attempts):
            self._carry_out(holder.id, self._decide(holder.id, polled, blockers.causes), blockers, asked_at)
        return inf

    def see_change(self, change: Change) -> None:
        """When a run with an open pull request ends: answer its round's threads, and give up if the round failed."""
        run = change.after.run
        pull = self._records.find(run.pr_url) if change.has_finished else None
        if not (pull and pull.is_open):
            return
        self._start_afresh(pull.url)
        ended = change.after.notes.round
        # A round of autopilot's own that pushed nothing has left the other causes as they were.
        is_as_before = ended and ended.causes and run.result and run.result.commit == ended.head
        if run.status == "completed" and not is_as_before:
            pull = record_rules.without_giving_up(pull)
        is_to_be_resumed = pull.paused is not None and run.status == "cancelled"
        if ended and not is_to_be_resumed and not self._tasks.is_closed(run.ticket.id):
            pull = _after_round(pull, run, ended)
        self._save(pull)

    def _save(self, pull: PullRecord) -> None:
        """Store a changed record. If autopilot has given up on more than before, the run's log says why."""
        stored = self._records.find(pull.url)
        before = record_rules.autopilot_of(stored or pull).gave_up or ""
        reason = record_rules.autopilot_of(pull).gave_up
        if reason and reason != before:
            self._history.note(pull.holder_id, f"Autopilot gave up. {reason.removeprefix(before).strip()}", AUTOPILOT)
        self._records.save(pull, AUTOPILOT)

    def _wanted(self, holder: RunState, pull: PullRecord, polled: PolledPull) -> set[Cause]:
        """The causes that could start a round now. There are none while a run or a person works on the ticket."""
        is_busy = self._runs.of_ticket(pull.ticket_id) or holder.id in self._runs.awaiting_feedback
        if is_busy or self._terminals.is_open(holder.id) or self._tasks.is_closed(pull.ticket_id):
            return set()
        causes = rules.causes_to_watch(holder.run, pull, polled.head_sha, self._settings.config.autopilot)
        # A stacked change's conflict with the base may be its parent's. Any of its own is met when it is moved there.
        # One that is being merged has none, whatever a forge says that is busy with the merges before it.
        is_spared = holder.run.stacked_on or self.is_being_merged(holder.id)
        return causes - {"conflicts"} if is_spared else causes

    def _take_in(self, polled: PolledPull, found: CiFindings, before: PullRecord) -> None:
        """Record which checks were run again, and show what a person should know of the checks."""
        has_new_note = found.note != record_rules.autopilot_of(before).checks_note
        pull = self._records.find(polled.url) if has_new_note or found.run_again else None
        if pull is None:
            return
        pull = record_rules.with_reruns(pull, polled.head_sha, found.run_again)
        self._records.save(record_rules.with_autopilot(pull, checks_note=found.note), AUTOPILOT)
        if found.run_again:
            text = f"Running {', '.join(found.run_again)} again, since the failure looks like the CI's own."
            self._history.note(pull.holder_id, text, AUTOPILOT)
        if has_new_note and found.note:
            self._history.note(pull.holder_id, found.note, AUTOPILOT)

    def _decide(self, run_id: str, polled: PolledPull, causes: set[Cause]) -> RoundDecision:
        """What to do about these causes, by the run and the record as they are at this moment."""
        state = self._runs.get(run_id)
        pull = self._records.find(state.run.pr_url)
        if pull is None or pull.holder_id != run_id:
            return None
        wanted = causes & self._wanted(state, pull, polled)
        spent = self._budgets.spent_on(state.run.ticket.budget_id)
        return rules.decide(state.run, pull, polled.head_sha, wanted, self._settings.config, spent)

    def _carry_out(self, run_id: str, decision: RoundDecision, blockers: MergeBlockers, asked_at: float) -> None:
        run = self._runs.get(run_id).run
        pull = self._records.find(run.pr_url)
        if pull and isinstance(decision, rules.GiveUp):
            self._save(_given_up(pull, run, decision.stops))
        elif pull and isinstance(decision, rules.NewRound):
            feedback = blockers.feedback.unanswered()
            failures = blockers.failures if "ci" in decision.causes else ""
            if "conflicts" in decision.causes:
                failures = paragraphs(failures, blockers.broken_merge)
            self._actions.begin_round(run_id, blockers.pull, feedback, asked_at, AUTOPILOT, decision.causes, failures)
            number = record_rules.autopilot_of(pull).rounds + 1
            most = self._settings.config.autopilot.max_rounds
            note = f"Autopilot, round {number} of {most}. {rules.describe(decision.causes)}."
            self._history.note(run_id, note, AUTOPILOT)

    def _start_afresh(self, url: str) -> None:
        """Forget what was found on a pull request, and have it looked at again."""
        self._finders.pop(url, None)
        if address := self._forges.pull_at(url):
            self._watch_triggers[address.site.name].ring()


def _after_round(pull: PullRecord, run: Run, ended: Round) -> PullRecord:
    """The record after a round: with the answers to its threads, and given up if the round did not end well."""
    if run.status == "cancelled":
        # Whoever cancelled it needs no comment to say so.
        return record_rules.with_autopilot(pull, gave_up="Its follow-up was cancelled.", gave_up_on=None)
    pull = record_rules.with_posts(pull, thread_answers(run, ended))
    if run.status == "completed":
        return pull.replace(answered_remarks=record_rules.joined(pull.answered_remarks, ended.remark_ids))
    if causes := [cause for cause in ended.causes if not record_rules.is_given_up(pull, cause)]:
        lead = "Its last round failed:"
        error = run.error or "no reason given"
        stops = [GivenUp(cause=cause, reason=f"{lead} {error}") for cause in causes]
        return _given_up(pull, run, stops, in_markdown=f"{lead} {code(error)}")
    return pull


def _given_up(pull: PullRecord, run: Run, stops: list[GivenUp], *, in_markdown: str | None = None) -> PullRecord:
    """The record with autopilot stopped for these causes, and with a comment that says so."""
    reason = " ".join(dict.fromkeys(stop.reason for stop in stops))
    log.warning("Autopilot has stopped on %s. %s", pull.url, reason)
    causes = [stop.cause for stop in stops]
    farewell = rules.giving_up(run, record_rules.autopilot_of(pull).rounds, causes, in_markdown or reason)
    return record_rules.with_posts(record_rules.with_giving_up(pull, stops), [farewell])
