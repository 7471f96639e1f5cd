"""Keeping each pull request's log with one run, though several runs of a ticket may push to it."""

from contextlib import suppress

from brevi.integrations.github.pull import Standing
from brevi.protocol.pull_log import PullLog
from brevi.rules.pull_log import note_head
from brevi.services.runs import Runs
from brevi.store.runs import DamagedRunError, RunRecord, runs_of_pull
from brevi.store.store import Store


class PullLogs:
    def __init__(self, store: Store, runs: Runs) -> None:
        self._store = store
        self._runs = runs

    def runs_of(self, url: str, former_url: str = "") -> list[RunRecord]:
        records = []
        for run_id in runs_of_pull(self._store, url, former_url):
            with suppress(DamagedRunError):  # it must not keep the others from their news
                records.append(self._runs.get(run_id))
        return records

    def see(self, record: RunRecord, pull: Standing, *, is_red: bool = False) -> None:
        run, before = record.run, _facts(record)
        run.pr_url, run.pr_state = pull.url, pull.state
        if run.result:
            run.result.pr_url = pull.url
        if run.autopilot and not pull.is_open:
            run.autopilot.gave_up = None  # it needs nobody any more
        if record.holds_pull:
            log = record.pull_log
            log.node_id, log.opened_at, log.merged_at = pull.node_id, pull.opened_at, pull.merged_at
            if not self._runs.of_ticket(run.ticket.id):
                note_head(log, pull.head_sha, is_red=is_red)
        if _facts(record) != before:
            self._runs.save(record)

    def claim(self, record: RunRecord, pull: Standing) -> None:
        """This run works on the pull request now, and takes its log over."""
        run, brief, log = record.run, record.brief, record.pull_log
        if log.node_id not in (None, pull.node_id):
            brief.pull = PullLog(heads=log.heads[-1:])  # its first one was closed for good
            if run.autopilot:
                run.autopilot.rounds = 0
        if brief.shares_pull or record.pull_log.node_id is None:
            self._take_over(record, [other for other in self.runs_of(pull.url) if other.run.id != run.id])
        self.see(record, pull)

    def _take_over(self, record: RunRecord, others: list[RunRecord]) -> None:
        for holder in [other for other in others if other.holds_pull]:
            holder.pull_log.heads += record.pull_log.heads
            record.brief.pull, holder.brief.pull, holder.brief.shares_pull = holder.pull_log, None, True
            if state := holder.run.autopilot:
                state.gave_up = None
                record.run.autopilot = (record.run.autopilot or state).model_copy(update={"rounds": state.rounds})
            self._runs.save(holder)
        totals = [other.run.cost_totals for other in others]
        record.pull_log.earlier_usd = sum(each.cost_usd or 0 for each in totals if each)
        record.brief.shares_pull = False
        self._runs.save(record)


def _facts(record: RunRecord) -> object:
    return record.run.pr_url, record.run.pr_state, record.brief.pull and record.brief.pull.to_json()
