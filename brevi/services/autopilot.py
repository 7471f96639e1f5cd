"""Carrying each pull request to mergeable without being asked."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from math import inf

import trio

from brevi.integrations.github.glances import Glance
from brevi.protocol.follow_ups import Autopilot as State
from brevi.protocol.pull_log import Cause
from brevi.rules import autopilot as rules
from brevi.rules.markdown import code
from brevi.rules.pull_log import joined
from brevi.rules.round_text import giving_up, thread_answers
from brevi.rules.run_states import FINISHED
from brevi.services.budgets import Budgets
from brevi.services.history import History
from brevi.services.pull_posts import PullPosts
from brevi.services.pull_requests import PullRequests
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.services.tasks import Tasks
from brevi.services.terminals import Terminals
from brevi.services.troubles import Lookout, Troubles
from brevi.store.runs import RunRecord

log = logging.getLogger(__name__)


class Autopilot:
    def __init__(
        self,
        settings: Settings,
        runs: Runs,
        history: History,
        tasks: Tasks,
        budgets: Budgets,
        terminals: Terminals,
        requests: PullRequests,
        posts: PullPosts,
    ) -> None:
        self.on_ready: list[Callable[[], None]] = []  # a pull request may be worth a look now
        self._settings = settings
        self._runs = runs
        self._history = history
        self._tasks = tasks
        self._budgets = budgets
        self._terminals = terminals
        self._requests = requests
        self._posts = posts
        self._lookouts: defaultdict[str, Lookout] = defaultdict(Lookout)  # by URL
        runs.on_status.append(self._see_end)

    def switch(self, record: RunRecord, enabled: bool) -> None:
        """After it gave up, this also allows another try at the same trouble. The count of rounds stays."""
        for each in self._requests.sharing(record):
            state = _state_of(each)
            if state.gave_up:
                each.pull_log.tried, each.pull_log.taken_remarks = [], [*each.pull_log.answered_remarks]
            state.enabled, state.gave_up = enabled, None
            self._runs.save(each)
        self._start_afresh(record)

    def forget_all_but(self, urls: Collection[str]) -> None:
        for url in self._lookouts.keys() - urls:
            del self._lookouts[url]

    async def look(self, record: RunRecord, glance: Glance) -> float:
        """Starts a round, or gives up, or does nothing. Returns when it wants another look."""
        if not (wanted := self._wanted(record, glance)):
            return inf
        lookout, attempts = self._lookouts[glance.url], len(record.run.attempts)
        async with self._requests.github() as pulls:
            quiet_seconds = self._settings.config.autopilot.quiet_seconds
            troubles = await lookout.find(pulls, glance, record.pull_log, wanted, quiet_seconds)
            if troubles is None:
                return lookout.burst_ends if lookout.burst_ends > trio.current_time() else inf
            decision = self._decide(record, glance, troubles.causes)
            is_for_ci = isinstance(decision, rules.Start) and "ci" in decision.causes
            failures = await pulls.explain_failures(troubles.feedback.pull, troubles.failed) if is_for_ci else ""
        record = self._runs.get(record.run.id)  # a person may have acted meanwhile
        if len(record.run.attempts) == attempts and decision == self._decide(record, glance, troubles.causes):
            self._carry_out(record, decision, troubles, failures)
        return inf

    def _wanted(self, record: RunRecord, glance: Glance) -> set[Cause]:
        run = record.run
        is_busy = self._runs.of_ticket(run.ticket.id) or run.id in self._runs.reopening
        if is_busy or not record.holds_pull or self._terminals.is_open(run.id) or self._is_called_off(record):
            return set()
        return rules.causes_to_watch(run, record.pull_log, glance.head_sha, self._settings.config.autopilot)

    def _is_called_off(self, record: RunRecord) -> bool:
        return record.run.ticket.source == "task" and self._tasks.is_closed(record.run.ticket.id)

    def _decide(self, record: RunRecord, glance: Glance, causes: set[Cause]) -> rules.Start | rules.GiveUp | None:
        causes, spent = causes & self._wanted(record, glance), self._budgets.spent_on(record.run.ticket.id)
        return rules.decide(record.run, record.pull_log, glance.head_sha, causes, self._settings.config, spent)

    def _carry_out(
        self, record: RunRecord, decision: rules.Start | rules.GiveUp | None, troubles: Troubles, failures: str
    ) -> None:
        if isinstance(decision, rules.GiveUp):
            self._give_up(record, decision.reason)
            self._runs.save(record)
        elif decision:
            state, most = _state_of(record), self._settings.config.autopilot.max_rounds
            state.rounds += 1
            self._requests.begin_round(record, troubles.feedback.unanswered(), decision.causes, failures)
            self._history.note(record, f"Autopilot, round {state.rounds} of {most}. {rules.describe(decision.causes)}.")

    def _give_up(self, record: RunRecord, reason: str, *, in_markdown: str | None = None) -> None:
        state = _state_of(record)
        state.gave_up = reason
        self._posts.add(record, [giving_up(record.run, state.rounds, in_markdown or reason)])
        log.warning("Autopilot has stopped on %s. %s", record.run.pr_url, reason)

    def _see_end(self, record: RunRecord) -> None:
        run, ended = record.run, record.brief.round
        if run.status not in FINISHED or run.pr_state not in ("open", "draft"):
            return
        self._start_afresh(record)
        if run.status == "completed" and run.autopilot:
            run.autopilot.gave_up = None
        if ended is None or self._is_called_off(record):
            return
        if run.status == "cancelled":
            _state_of(record).gave_up = "Its follow-up was cancelled."  # whoever did that needs no comment
            return
        self._posts.add(record, thread_answers(run, ended))
        if run.status == "completed":
            record.pull_log.answered_remarks = joined(record.pull_log.answered_remarks, ended.remark_ids)
        elif ended.causes and not _state_of(record).gave_up:
            lead, error = "Its last round failed:", run.error or "no reason given"
            self._give_up(record, f"{lead} {error}", in_markdown=f"{lead} {code(error)}")

    def _start_afresh(self, record: RunRecord) -> None:
        self._lookouts.pop(record.run.pr_url or "", None)
        for callback in self.on_ready:
            callback()


def _state_of(record: RunRecord) -> State:
    record.run.autopilot = record.run.autopilot or State()
    return record.run.autopilot
