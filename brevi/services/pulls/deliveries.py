"""The host's side of delivering: one pull request per branch, a draft at the checkpoint and ready when it is proved."""

import trio

from brevi.integrations.github.pull import Pull, locate_pull
from brevi.integrations.github.text import fit_body
from brevi.integrations.http import CredentialError, RefusedError, ServiceError
from brevi.integrations.registry import fixes_line
from brevi.protocol.actors import HOST
from brevi.protocol.runs import Run
from brevi.protocol.waits import ForgeWait
from brevi.rules.lifecycle import approvals, events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.effects import WritePull
from brevi.rules.lifecycle.state import RunState, has_news_for_pull
from brevi.rules.pulls.text import Evidence as Links
from brevi.rules.pulls.text import PullText, follow_up_comment, pull_text
from brevi.services.accounts.directory import Accounts
from brevi.services.outbox import Outbox
from brevi.services.pulls.evidence import Evidence
from brevi.services.pulls.records import PullRecords
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs

PULL = "pull"
DISCONNECTED = "GitHub is not connected; run `brevi connect github`."


class Deliveries:
    """Writes each run's pull request, and ends the run once that has landed."""

    def __init__(
        self, accounts: Accounts, outbox: Outbox, runs: Runs, history: History, evidence: Evidence, records: PullRecords
    ) -> None:
        self._accounts = accounts
        self._outbox = outbox
        self._runs = runs
        self._history = history
        self._evidence = evidence
        self._records = records
        self._last_told: dict[str, str] = {}  # by unfinished run

    def see_change(self, change: Change) -> None:
        if change.effect(WritePull):
            self._outbox.put(PULL, change.after.id)
            self._explain_disconnection(change.after.id)
        if change.after.is_finished:
            self._last_told.pop(change.after.id, None)

    def see_accounts(self) -> None:
        """Tell the runs whose pull request is still to be written, if their forge has been disconnected."""
        if not self._accounts.forge.is_worth_trying:
            for run_id in [*self._runs.unfinished]:
                self._explain_disconnection(run_id)

    async def send_forever(self) -> None:
        await self._outbox.send_forever(PULL, self._accounts.forge, self._send)

    def _explain_disconnection(self, run_id: str) -> None:
        if self._runs.get(run_id).stage == "delivering" and not self._accounts.forge.is_worth_trying:
            self._runs.apply(run_id, events.DeliveryDelayed(ForgeWait(reason=DISCONNECTED, is_disconnected=True)), HOST)

    async def _send(self, run_id: str) -> None:
        written = await self._runs.committed(run_id)
        refusal = None
        try:
            if has_news_for_pull(written):
                await self._write(written)
        except RefusedError as error:
            refusal = str(error)
        except ServiceError as error:
            self._explain_delay(run_id, error)
            raise
        now = self._runs.get(run_id)
        # What was written ends the run only if it was the worker's last word on this very attempt.
        if written.stage == now.stage == "delivering" and written.run.attempts == now.run.attempts:
            self._runs.apply(run_id, events.Delivered(refusal), HOST)
        elif refusal:
            self._tell(run_id, f"Could not write the pull request yet. {refusal}")

    def _explain_delay(self, run_id: str, error: ServiceError) -> None:
        if self._runs.get(run_id).stage == "delivering":
            wait = ForgeWait(reason=str(error), is_disconnected=isinstance(error, CredentialError))
            self._runs.apply(run_id, events.DeliveryDelayed(wait), HOST)
        else:
            self._tell(run_id, f"The pull request has to wait, and brevi keeps trying. {error}")

    async def _write(self, state: RunState) -> None:
        run, notes = state.run, state.notes
        asked_at = trio.current_time()
        pull = await self._find_or_create(state)
        self._record(run.id, pull, asked_at)
        is_over = notes.outcome is not None or run.attempts[-1].finished_at is not None
        if not pull.is_open or (notes.follow_up and not is_over):
            return
        pulls = self._accounts.pulls()
        links = await self._publish(run) if is_over else []
        if notes.follow_up:
            comment = fit_body(follow_up_comment(run, links))
            await pulls.comment_once(pull.remote, pull.number, _comment_key(state), comment)
        if pull.state == "open" and approvals.is_held_back(run):
            return  # its head has not moved, so its proof still stands
        existing = PullText(pull.title, pull.body)
        text = _text(state, links, existing)
        if text != existing:
            await pulls.update(pull.remote, pull.number, title=text.title, body=text.body)
        asked_at = trio.current_time()
        if notes.outcome == "completed" and pull.state == "draft":
            self._record(run.id, await pulls.mark_ready(pull.remote, pull.number), asked_at)
        elif is_over and notes.outcome != "completed" and pull.state == "open" and not _is_proved(run):
            self._record(run.id, await pulls.mark_draft(pull.remote, pull.number), asked_at)

    async def _find_or_create(self, state: RunState) -> Pull:
        run = state.run
        pulls = self._accounts.pulls()
        remote = self._runs.forge_remote(state)
        if run.pr_url and (state.notes.follow_up or remote is None):
            return await pulls.get(*locate_pull(run.pr_url))
        if remote is None:
            raise RefusedError("brevi", 404, f"the repository `{run.ticket.repo}` is no longer in config.json")
        assert run.result
        text = _text(state, [], None)
        return await pulls.find_or_create(
            remote,
            branch=run.result.branch or "",
            commit=run.result.commit or "",
            base=run.result.base_branch,
            title=text.title,
            body=text.body,
        )

    async def _publish(self, run: Run) -> Links:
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


def _text(state: RunState, links: Links, existing: PullText | None) -> PullText:
    fixes = fixes_line(state.run.ticket)
    is_follow_up = state.notes.follow_up is not None
    return pull_text(state.run, fixes=fixes, evidence=links, existing=existing, keep_words=is_follow_up)


def _comment_key(state: RunState) -> str:
    """One comment for each round, for each head that a retry of it delivers, and for each that it holds back."""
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
