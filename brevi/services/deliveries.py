"""The host's side of delivering: one pull request per branch, a draft at the checkpoint and ready when it is proved."""

from brevi.integrations.github.pull import Pull, locate_pull
from brevi.integrations.github.text import fit_body
from brevi.integrations.http import RefusedError, ServiceError
from brevi.integrations.tracker import fixes_line
from brevi.protocol.runs import Run
from brevi.rules import approvals, orders
from brevi.rules.pull_log import note_progress
from brevi.rules.pull_text import Evidence as Links
from brevi.rules.pull_text import PullText, follow_up_comment, pull_text
from brevi.rules.remotes import is_github
from brevi.rules.run_states import Outcome
from brevi.services.accounts import Accounts
from brevi.services.evidence import Evidence
from brevi.services.history import History
from brevi.services.outbox import Outbox
from brevi.services.pull_logs import PullLogs
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.store.runs import Brief, RunRecord

PULL = "pull"


class Deliveries:
    def __init__(
        self,
        settings: Settings,
        accounts: Accounts,
        outbox: Outbox,
        runs: Runs,
        history: History,
        evidence: Evidence,
        logs: PullLogs,
    ) -> None:
        self._settings = settings
        self._accounts = accounts
        self._outbox = outbox
        self._runs = runs
        self._history = history
        self._evidence = evidence
        self._logs = logs

    def see_progress(self, record: RunRecord) -> None:
        """A worker has reported a push or a proof."""
        if self._remote_to_write(record):
            note_progress(record.pull_log, record.run, record.brief.round)
            self._outbox.put(PULL, record.run.id)
        elif record.run.proof and not (record.run.result and record.run.result.commit):
            note_progress(record.pull_log, record.run, record.brief.round)  # a change that is held back counts too

    def conclude(self, record: RunRecord, outcome: Outcome) -> None:
        """The worker is done. A run with a pull request to write stays `finalizing` until that has landed."""
        self.see_progress(record)
        # A person who is asked to approve must find the pull request written, and a draft.
        is_parked = outcome == "waiting" and record.brief.wait is not None
        if outcome == "cancelled" or is_parked or not self._remote_to_write(record):
            self._runs.finish(record, outcome)
        else:
            record.brief.outcome = outcome
            self._runs.move(record, "finalizing")

    async def send_forever(self) -> None:
        await self._outbox.send_forever(PULL, self._accounts.github, self._send)

    def _remote_to_write(self, record: RunRecord) -> str | None:
        run = record.run
        is_pushed = run.result and run.result.commit and run.result.branch
        is_follow_up_held = record.brief.follow_up and run.pr_url and approvals.is_held_back(run)  # it gets a comment
        if not ((is_pushed or is_follow_up_held) and self._accounts.github.token):
            return None
        repo = orders.repo_for(self._settings.config, record.run.ticket.repo, record.brief.order)
        return repo.remote.removesuffix(".git") if repo and is_github(repo.remote) else None

    async def _send(self, run_id: str) -> None:
        record = await self._runs.committed_copy(run_id)
        run, brief, refusal = record.run, record.brief, None
        if remote := self._remote_to_write(record):
            try:
                await self._write(remote, run, brief)
            except RefusedError as error:
                refusal = str(error)
            except ServiceError as error:
                self._tell(run_id, f"The pull request has to wait, and brevi keeps trying. {error}")
                raise
        record = self._runs.get(run_id)
        if (outcome := brief.outcome) is None or record.brief.outcome is None or record.run.attempts != run.attempts:
            if refusal:
                self._tell(run_id, f"Could not write the pull request yet. {refusal}")
        elif refusal and outcome == "completed":
            advice = "mend that, and a retry writes it without running the agent again."
            self._runs.fail(
                record, "pull-request", f"The branch is pushed, but has no finished PR ({refusal}); {advice}"
            )
        else:
            if refusal and outcome == "waiting":
                self._tell(run_id, f"Could not write the pull request yet. {refusal}")
            self._runs.finish(record, outcome)

    async def _write(self, remote: str, run: Run, brief: Brief) -> None:
        pull = await self._find_or_create(remote, run, brief)
        self._record(run.id, pull)
        is_over = brief.outcome is not None or run.attempts[-1].finished_at is not None
        if not pull.is_open or (brief.follow_up and not is_over):
            return
        pulls, links = self._accounts.pulls(), await self._publish(run) if is_over else []
        if brief.follow_up:
            key = _comment_key(run, brief)
            await pulls.comment_once(pull.remote, pull.number, key, fit_body(follow_up_comment(run, links)))
        if pull.state == "open" and approvals.is_held_back(run):
            return  # its head has not moved, so its proof still stands
        existing = PullText(pull.title, pull.body)
        text = _text(run, brief, links, existing)
        if text != existing:
            await pulls.update(pull.remote, pull.number, title=text.title, body=text.body)
        if brief.outcome == "completed" and pull.state == "draft":
            self._record(run.id, await pulls.mark_ready(pull.remote, pull.number))
        elif is_over and brief.outcome != "completed" and pull.state == "open" and not _is_proved(run):
            self._record(run.id, await pulls.mark_draft(pull.remote, pull.number))

    async def _find_or_create(self, remote: str, run: Run, brief: Brief) -> Pull:
        pulls, result = self._accounts.pulls(), run.result
        if brief.follow_up and run.pr_url:
            return await pulls.get(*locate_pull(run.pr_url))
        assert result
        text = _text(run, brief, [], None)
        return await pulls.find_or_create(
            remote,
            branch=result.branch or "",
            commit=result.commit or "",
            base=result.base_branch,
            title=text.title,
            body=text.body,
        )

    async def _publish(self, run: Run) -> Links:
        published = await self._evidence.publish(run.id, run.result.artifacts if run.result else [])
        for warning in published.warnings:
            self._tell(run.id, warning)
        return published.links

    def _record(self, run_id: str, pull: Pull) -> None:
        record = self._runs.get(run_id)
        if record.run.pr_url != pull.url:
            self._tell(run_id, f"Pull request: {pull.url}")
        self._logs.claim(record, pull)

    def _tell(self, run_id: str, text: str) -> None:
        """Not twice in a row, and not after the run's last event."""
        if (record := self._runs.unfinished.get(run_id)) and record.delivery_note != text:
            record.delivery_note = text
            self._history.note(record, text)


def _text(run: Run, brief: Brief, links: Links, existing: PullText | None) -> PullText:
    fixes = fixes_line(run.ticket)
    return pull_text(run, fixes=fixes, evidence=links, existing=existing, keep_words=brief.follow_up is not None)


def _comment_key(run: Run, brief: Brief) -> str:
    """One comment for each round, for each head that a retry of it delivers, and for each that it holds back."""
    head = run.result.commit if run.result else None
    if run.approval and approvals.is_held_back(run):
        head = f"held-{run.approval.commit}"
    return f"{run.id}-{brief.round.number if brief.round else 0}-{head}"


def _is_proved(run: Run) -> bool:
    """May a pull request with the run's commit as its head stay ready?"""
    if not (run.proof and run.result and run.proof.commit == run.result.commit):
        return False
    return approvals.is_accepted(run) if run.proof.status == "weakened" else run.proof.status != "red"
