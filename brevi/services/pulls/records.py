"""The one writer of pull requests' records. Each run of a pull request is told what it has to show of it."""

from dataclasses import dataclass
from math import inf
from urllib.parse import urlsplit

import trio

from brevi.integrations.forges.interface import PolledPull, PullStatus
from brevi.protocol.actors import Actor
from brevi.protocol.work.pull_records import PullRecord
from brevi.protocol.work.runs import PullTrouble
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.effects import ForgetRound, WritePull
from brevi.rules.lifecycle.events import PullChanged, StartRound
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls import records as record_rules
from brevi.rules.pulls.stats import outcome_of
from brevi.rules.pulls.troubles import objection_in, troubles_of
from brevi.services.runs.writer import Runs
from brevi.store.store import Store
from brevi.store.tables.pulls import delete_pull, load_pull, save_pull
from brevi.system.reactions import Reactions

FORGE = Actor(kind="forge", name="the forge")
LONGEST_ANSWER_SECONDS = 3600  # no request to a forge is under way for longer


@dataclass(frozen=True)
class PullChange:
    """One change to a pull request's record."""

    before: PullRecord | None
    after: PullRecord

    @property
    def has_ended(self) -> bool:
        """Has it just been merged, or closed?"""
        return self.after.state in ("merged", "closed") and not (self.before and self.before.state == self.after.state)

    @property
    def was_reopened(self) -> bool:
        return self.after.is_open and self.before is not None and self.before.state == "closed"


class PullRecords:
    """Every pull request that a run has. Whoever sees one change state first, the same reactions follow."""

    def __init__(self, store: Store, runs: Runs) -> None:
        self.reactions = Reactions[[PullChange]]()
        self._store = store
        self._runs = runs
        self._state_learnt_at: dict[str, float] = {}  # by URL, on Trio's clock; only those of the last hour

    def find(self, url: str | None) -> PullRecord | None:
        return load_pull(self._store, url) if url else None

    def runs_of(self, pull: PullRecord) -> list[RunState]:
        """The runs that have this pull request now. One may have gone on to another, after this one was closed."""
        return [state for state in self._all_runs_of(pull) if _has_url(state, pull.url)]

    def holder_of(self, pull: PullRecord) -> RunState | None:
        """The run that gets its next round."""
        state = self._runs.get_if_readable(pull.holder_id)
        return state if state and _has_url(state, pull.url) else None

    def see(self, seen: PullStatus, asked_at: float, *, known_as: str = "") -> PullRecord | None:
        """Take in the forge's answer to a request that began at `asked_at`. None if no run has this pull request.

        `known_as` is the URL that it was asked for by, which differs once its repository is renamed.
        """
        before = self.find(seen.url) or self.find(known_as)
        if before is None:
            return None
        pull = self._with_answer(before, seen, asked_at)
        if not self._runs.of_ticket(pull.ticket_id):
            is_red = isinstance(seen, PolledPull) and bool(seen.is_red)
            pull = record_rules.with_idle_head(pull, seen.head_sha, is_red=is_red)
            pull = record_rules.with_troubles(pull, self.troubles_in(seen, pull))
        return self._save(before, pull)

    def troubles_in(self, seen: PullStatus, known: PullRecord | None) -> list[PullTrouble]:
        """What stands in a pull request's way by this answer. Only a poll's tells of CI and of reviews."""
        if not seen.is_open:
            return []
        before = (known.troubles or ()) if known else ()
        return troubles_of(
            before,
            is_mergeable=seen.mergeable,
            is_red=seen.is_red if isinstance(seen, PolledPull) else None,
            objection=seen.objection if isinstance(seen, PolledPull) else objection_in(before),
            is_unproven=known is not None and self._is_unproven(known, seen.head_sha),
        )

    def claim(self, run_id: str, seen: PullStatus, asked_at: float) -> PullRecord:
        """Note that this run works on the pull request now. If that has no record yet, it gets one."""
        state = self._runs.get(run_id)
        before = self.find(seen.url)
        if before is None:
            earlier = self.find(state.run.pr_url)
            before = earlier if earlier and _is_renamed(earlier, seen) else None
        pull = before or record_rules.first_record(seen.url, state.run)
        if not _has_url(state, pull.url) or pull.holder_id != run_id or before is None:
            pull = record_rules.with_pushes(record_rules.with_holder(pull, run_id), state.notes)
        return self._save(before, self._with_answer(pull, seen, asked_at), joining=run_id)

    def save(self, pull: PullRecord, by: Actor = FORGE) -> PullRecord:
        """Store a changed copy of a record. Nothing may have waited since that was read."""
        return self._save(self.find(pull.url), pull, by)

    def see_change(self, change: Change) -> None:
        """Keep a pull request's record in step with what its runs do."""
        run = change.after.run
        is_news = change.has_new_status or change.effects
        before = self.find(run.pr_url) if is_news else None
        if before is None:
            return
        pull = record_rules.with_run(before, run.id)
        if change.effect(WritePull):
            pull = record_rules.with_pushes(pull, change.after.notes)
        if isinstance(change.event, StartRound) and not _resumes(pull, change.event):
            pull = record_rules.with_round(pull, change.event.round)
        if change.has_begun_anew:
            pull = pull.replace(paused=None)
        forgotten = change.effect(ForgetRound)
        if forgotten and forgotten.round and not pull.paused:
            pull = record_rules.without_round(pull, forgotten.round)
        # A run that ends after the merge still adds to what the pull request cost.
        self._save(before, pull, change.by, has_new_costs=change.has_finished)

    def _is_unproven(self, pull: PullRecord, head: str) -> bool:
        """Is this head someone else's, and not the commit of the last proof? A run at work may yet prove it."""
        if head in pull.heads:
            return False
        holder = self.holder_of(pull)
        proof = holder.run.proof if holder and holder.run.finished_at else None
        return proof is not None and proof.commit != head

    def _with_answer(self, pull: PullRecord, seen: PullStatus, asked_at: float) -> PullRecord:
        """The record with the forge's answer, unless that was asked for before the state last changed."""
        is_stale = asked_at < self._state_learnt_at.get(pull.url, -inf)
        if is_stale and seen.state != "merged":
            return pull
        if seen.state != pull.state:
            now = trio.current_time()
            recent = self._state_learnt_at.items()
            self._state_learnt_at = {url: at for url, at in recent if at > now - LONGEST_ANSWER_SECONDS}
            self._state_learnt_at[seen.url] = now
        return _with_status(pull, seen)

    def _save(
        self,
        before: PullRecord | None,
        pull: PullRecord,
        by: Actor = FORGE,
        *,
        joining: str = "",
        has_new_costs: bool = False,
    ) -> PullRecord:
        """Store the record, show it on its runs and on the one that is `joining`, and tell the listeners."""
        if pull == before and not (joining or has_new_costs):
            return pull
        if before and before.url.lower() != pull.url.lower():
            delete_pull(self._store, before.url)
        states = self._all_runs_of(pull)
        save_pull(self._store, pull, outcome_of(pull, [state.run for state in states]))
        former_url = before.url if before else pull.url
        for state in states:
            if state.id == joining or _has_url(state, former_url):
                self._show_on(state.id, pull.url, by)
        self.reactions.tell(PullChange(before, pull))
        return self.find(pull.url) or pull

    def _show_on(self, run_id: str, url: str, by: Actor) -> None:
        """Give a run the pull request's URL, state and autopilot as they are now."""
        pull = self.find(url)
        assert pull
        if run_id != pull.holder_id:
            pull = record_rules.without_giving_up(pull)  # or one pull request would ask for a person several times
        run = self._runs.get(run_id).run
        shown = PullChanged(pull.url, pull.state, pull.autopilot, pull.troubles if pull.is_open else None)
        if shown != PullChanged(run.pr_url, run.pr_state, run.autopilot, run.pr_troubles):
            self._runs.apply(run_id, shown, by)

    def _all_runs_of(self, pull: PullRecord) -> list[RunState]:
        states = map(self._runs.get_if_readable, pull.run_ids)
        return [state for state in states if state]


def _with_status(pull: PullRecord, seen: PullStatus) -> PullRecord:
    """The record as the forge describes it. `merged` is final, so an answer that crossed the merge cannot undo it."""
    if pull.state == "merged" and seen.state != "merged":
        return pull
    pull = pull.replace(
        url=seen.url, state=seen.state, forge_id=seen.forge_id, opened_at=seen.opened_at, merged_at=seen.merged_at
    )
    if pull.state == "merged":
        pull = pull.replace(paused=None, merged_by=seen.merged_by or pull.merged_by)
    return pull if pull.is_open else record_rules.without_giving_up(pull)  # an ended one needs nobody any more


def _is_renamed(pull: PullRecord, seen: PullStatus) -> bool:
    """Is this the same pull request at a new URL? Two forges may use the same id."""
    return pull.forge_id == seen.forge_id and urlsplit(pull.url).netloc == urlsplit(seen.url).netloc


def _has_url(state: RunState, url: str) -> bool:
    return (state.run.pr_url or "").lower() == url.lower()


def _resumes(pull: PullRecord, event: StartRound) -> bool:
    """Is this the round that the pull request's closing paused? That one is already counted."""
    return pull.paused is not None and pull.paused.round == event.round
