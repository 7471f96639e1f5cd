"""The host's side of delivering: one pull request per branch, a draft at the checkpoint and ready when it is proved."""

from functools import partial

import trio

from brevi.integrations.forges.interface import Forge, Pull
from brevi.integrations.http import CredentialError, RefusedError, ServiceError, TryLaterError, hearing_of_pacing
from brevi.integrations.registry import fixes_line
from brevi.protocol.actors import HOST
from brevi.protocol.work.runs import Run
from brevi.protocol.work.waits import ForgeWait
from brevi.rules.lifecycle import approvals, events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.effects import WritePull
from brevi.rules.lifecycle.state import RunState, has_news_for_pull
from brevi.rules.pulls.ci import PROOF_CHECK
from brevi.rules.pulls.proof_status import proof_status
from brevi.rules.pulls.split_text import links_for_pull
from brevi.rules.pulls.text import EvidenceLinks, PullText, follow_up_comment, pull_text
from brevi.services.accounts.forges import ForgeSite, PullAddress
from brevi.services.fleet.breakers import OVERDUE_SECONDS
from brevi.services.outbox import Outbox
from brevi.services.pulls.destinations import Destination, Destinations
from brevi.services.pulls.evidence import EvidencePublisher
from brevi.services.pulls.records import PullRecords
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs


class Deliveries:
    """Writes each run's pull request, and ends the run once that has landed."""

    def __init__(
        self,
        destinations: Destinations,
        outbox: Outbox,
        runs: Runs,
        history: History,
        evidence: EvidencePublisher,
        records: PullRecords,
    ) -> None:
        self._destinations = destinations
        self._outbox = outbox
        self._runs = runs
        self._history = history
        self._evidence = evidence
        self._records = records
        self._last_told: dict[str, str] = {}  # by unfinished run
        self._failing_since: dict[str, float] = {}  # by delivering run: when its writes began to fail
        self._holdups: dict[str, ForgeWait] = {}  # by forge: what keeps its whole line waiting

    def see_change(self, change: Change) -> None:
        if change.effect(WritePull):
            self._route(change.after.id)
        if change.after.is_finished:
            self._last_told.pop(change.after.id, None)
        if self._failing_since and change.after.stage != "delivering":
            self._failing_since.pop(change.after.id, None)

    def see_forges(self) -> None:
        """A forge's account or the settings have changed, and with them perhaps what a delivering run waits for."""
        for run_id in [*self._runs.unfinished]:
            if self._runs.get(run_id).stage == "delivering":
                self._route(run_id)

    def write_again(self, run_id: str) -> None:
        """Have the run's pull request brought up to date, since something that it links to has changed."""
        self._route(run_id)

    async def send_forever(self, site: ForgeSite) -> None:
        """Write one forge's pull requests. A forge that is down holds up no other."""
        await self._outbox.send_forever(_line_of(site), site.account, partial(self._send, site))

    def _route(self, run_id: str) -> None:
        """Put the run in its forge's line, and tell a delivering run if that will not move."""
        state = self._runs.get(run_id)
        destination = self._destinations.of(state)
        if destination:
            self._outbox.put(_line_of(destination.site), run_id)
        if state.stage != "delivering":
            return
        if destination is None:
            refusal = f"the repository `{state.run.ticket.repo}` is on no forge in config.json"
            self._runs.apply(run_id, events.Delivered(refusal), HOST)
        elif not destination.site.account.is_worth_trying:
            wait = ForgeWait(reason=destination.site.account.advice_to_connect, is_disconnected=True)
            self._runs.apply(run_id, events.DeliveryDelayed(wait), HOST)
        elif holdup := self._holdups.get(destination.site.name):
            self._runs.apply(run_id, events.DeliveryDelayed(holdup), HOST)

    async def _send(self, site: ForgeSite, run_id: str) -> None:
        """Write the run's pull request. A run that waited only for that then ends, well or with the forge's refusal."""
        self._holdups.pop(site.name, None)
        written = await self._runs.committed(run_id)
        destination = self._destinations.of(written)
        if destination is None or destination.site is not site:  # the settings have changed since it joined this line
            self._route(run_id)
            return
        refusal = None
        try:
            if has_news_for_pull(written):
                with hearing_of_pacing(partial(self._hold_up_line, site)):
                    await self._write(destination, written)
        except RefusedError as error:
            refusal = str(error)
        except ServiceError as error:
            if isinstance(error, TryLaterError) and error.rate_limited:
                self._hold_up_line(site, str(error))
            self._explain_delay(run_id, error)
            raise
        self._holdups.pop(site.name, None)
        now = self._runs.get(run_id)
        # What was written ends the run only if it was the worker's last word on this very attempt.
        if written.stage == now.stage == "delivering" and written.run.attempts == now.run.attempts:
            self._runs.apply(run_id, events.Delivered(refusal), HOST)
        elif refusal:
            self._tell(run_id, f"Could not write the pull request yet. {refusal}")

    def _hold_up_line(self, site: ForgeSite, reason: str) -> None:
        """Tell each run that delivers to this forge, and each that joins its line meanwhile, what they wait for."""
        wait = ForgeWait(reason=reason)
        self._holdups[site.name] = wait
        for state in [*self._runs.unfinished.values()]:
            if state.stage == "delivering" and state.run.wait != wait:
                destination = self._destinations.of(state)
                if destination and destination.site is site:
                    self._runs.apply(state.id, events.DeliveryDelayed(wait), HOST)

    def _explain_delay(self, run_id: str, error: ServiceError) -> None:
        if self._runs.get(run_id).stage == "delivering":
            now = trio.current_time()
            wait = ForgeWait(
                reason=str(error),
                is_disconnected=isinstance(error, CredentialError),
                is_overdue=now - self._failing_since.setdefault(run_id, now) >= OVERDUE_SECONDS,
            )
            self._runs.apply(run_id, events.DeliveryDelayed(wait), HOST)
        else:
            self._tell(run_id, f"The pull request has to wait, and brevi keeps trying. {error}")

    async def _write(self, destination: Destination, state: RunState) -> None:
        """Bring the pull request up to date: its existence, a round's comment, its text, proof and state."""
        run = state.run
        notes = state.notes
        forge = destination.site.forge
        asked_at = trio.current_time()
        pull = await _find_or_create(destination, state)
        self._record(run.id, pull, asked_at)
        has_asked = run.attempts[-1].outcome == "question"
        is_over = notes.outcome is not None or (run.attempts[-1].finished_at is not None and not has_asked)
        if not pull.is_open or (notes.follow_up and not is_over):
            return
        links = await self._publish(run) if is_over else []
        if notes.follow_up:
            comment = follow_up_comment(run, links)
            await forge.comment_once(pull.remote, pull.number, _comment_key(state), comment)
        if pull.state == "open" and approvals.is_held_back(run):
            return  # its head has not moved, so its proof still stands
        existing = PullText(pull.title, pull.body)
        parent = self._runs.get_if_readable(run.ticket.part_of.run_id) if run.ticket.part_of else None
        text = _text(state, links, existing, parent)
        if text != existing:
            await forge.update(pull.remote, pull.number, title=text.title, body=text.body)
        if is_over:
            await self._post_proof(forge, pull, run)
        asked_at = trio.current_time()
        if notes.outcome == "completed" and pull.state == "draft":
            self._record(run.id, await forge.mark_ready(pull.remote, pull.number), asked_at)
        elif is_over and notes.outcome != "completed" and pull.state == "open" and not _is_proved(run):
            self._record(run.id, await forge.mark_draft(pull.remote, pull.number), asked_at)

    async def _post_proof(self, forge: Forge, pull: Pull, run: Run) -> None:
        """Post the proof as a commit status. An account that may not do that still delivers."""
        status = proof_status(run)
        if status is None:
            return
        try:
            await forge.set_proof_status(pull, status)
        except RefusedError as error:
            self._tell(run.id, f"Could not post the status {PROOF_CHECK}; let the token write commit statuses. {error}")

    async def _publish(self, run: Run) -> EvidenceLinks:
        published = await self._evidence.publish(run.id, run.result.artifacts if run.result else [])
        for warning in published.warnings:
            self._tell(run.id, warning)
        return published.links

    def _record(self, run_id: str, pull: Pull, asked_at: float) -> None:
        if self._runs.get(run_id).run.pr_url != pull.url:
            self._tell(run_id, f"Pull request: {pull.url}")
        self._records.claim(run_id, pull, asked_at)

    def _tell(self, run_id: str, text: str) -> None:
        """Add a line to the run's history, but not the same one twice in a row, and none after the run has ended."""
        if run_id in self._runs.unfinished and self._last_told.get(run_id) != text:
            self._last_told[run_id] = text
            self._history.note(run_id, text)


def _line_of(site: ForgeSite) -> str:
    """The kind of that forge's errands in the outbox."""
    return f"{site.name}-pull"


async def _find_or_create(destination: Destination, state: RunState) -> Pull:
    forge = destination.site.forge
    if isinstance(destination, PullAddress):
        return await forge.get(destination.remote, destination.number)
    result = state.run.result
    assert result
    text = _text(state, [], None)
    return await forge.find_or_create(
        destination.remote,
        branch=result.branch or "",
        commit=result.commit or "",
        base=result.base_branch,
        title=text.title,
        body=text.body,
    )


def _text(state: RunState, links: EvidenceLinks, existing: PullText | None, parent: RunState | None = None) -> PullText:
    """The pull request's title and body. A sub-task's names its `parent`'s ticket, and closes none."""
    ticket = state.run.ticket
    fixes = links_for_pull(parent.run, ticket.id) if parent else fixes_line(ticket)
    is_follow_up = state.notes.follow_up is not None
    return pull_text(state.run, fixes=fixes, evidence=links, existing=existing, keep_words=is_follow_up)


def _comment_key(state: RunState) -> str:
    """The key of a round's comment: one for each round, and for each head that it delivers or holds back."""
    run = state.run
    head = run.result.commit if run.result else None
    if run.approval and approvals.is_held_back(run):
        head = f"held-{run.approval.commit}"
    return f"{run.id}-{state.notes.round.number if state.notes.round else 0}-{head}"


def _is_proved(run: Run) -> bool:
    """May a pull request with the run's commit as its head stay ready?"""
    if not (run.proof and run.result and run.proof.commit == run.result.commit):
        return False
    return approvals.is_accepted(run) if run.proof.status == "weakened" else run.proof.status != "red"
