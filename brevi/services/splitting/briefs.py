"""What agents are told about splitting: a planner its repositories, and a sub-task the ticket that it is a part of."""

import base64

from brevi.protocol.work.runs import Run, RunResult
from brevi.protocol.work.splitting import EarlierChange, WholeTicket
from brevi.protocol.worker.dispatch import Prompts, TicketFile
from brevi.rules import splitting
from brevi.rules.lifecycle.actions import comment_as_steering
from brevi.rules.lifecycle.state import RunState
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.ticket_files import load_files

MAX_DIFF_BYTES = 4 * 2**20  # of all that one sub-task depends on, so that its dispatch fits in a message
_CUT = b"\\ The diff is cut here, as it is too long.\n"
_LOST = b"The host no longer has this diff.\n"


class Briefs:
    """Adds to a dispatch's prompts. The diffs come from the host's disk, so a worker needs no other repository."""

    def __init__(self, store: Store, settings: Settings, runs: Runs) -> None:
        self._store = store
        self._settings = settings
        self._runs = runs

    def add_to(self, state: RunState, prompts: Prompts) -> None:
        ticket = state.run.ticket
        if ticket.part_of:
            self._add_whole_ticket(self._runs.get(ticket.part_of.run_id), ticket.id, prompts)
        elif state.is_planning and splitting.may_split(state.run, state.notes.order):
            repos = self._settings.config.repos
            if ticket.repo in repos:
                prompts.split_repos = [*repos]

    def _add_whole_ticket(self, parent: RunState, task_id: str, prompts: Prompts) -> None:
        """Add the ticket's text, files and plan, and the diff of each change that the sub-task depends on."""
        run = parent.run
        assert run.plan
        number = [item.task_id for item in run.checklist or ()].index(task_id) + 1
        whole = WholeTicket(
            identifier=run.ticket.identifier,
            title=run.ticket.title,
            description=run.ticket.description,
            remarks=[*map(comment_as_steering, parent.notes.comments), *parent.notes.steering],
            plan=run.plan.text,
            sub_tasks=[*run.sub_tasks],
            number=number,
        )
        prompts.whole_ticket = whole
        if parent.notes.has_files:
            prompts.files += load_files(self._store, run.ticket.id)
        earlier_runs = self._runs_before(run, number)
        for other, earlier in earlier_runs.items():
            result = _delivery_of(earlier)
            if result and result.commit:
                name = f"{earlier.run.ticket.identifier}.diff"
                diff = self._diff_of(earlier.run, MAX_DIFF_BYTES // len(earlier_runs))
                prompts.files.append(TicketFile(name=name, data=base64.b64encode(diff).decode()))
                whole.changes.append(EarlierChange(number=other, file=name, branch=result.branch, commit=result.commit))

    def _runs_before(self, parent: Run, number: int) -> dict[int, RunState]:
        """The newest run of each sub-task that this one depends on, by its number. A dropped one's does not count."""
        runs = {}
        for other in splitting.depended_on(parent.sub_tasks, number):
            item = (parent.checklist or ())[other - 1]
            if item.run_id and item.state != "dropped" and (state := self._runs.get_if_readable(item.run_id)):
                runs[other] = state
        return runs

    def _diff_of(self, run: Run, most_bytes: int) -> bytes:
        try:
            diff = self._store.artifact_path(run.id, "changes.diff").read_bytes()
        except OSError:
            return _LOST
        if len(diff) <= most_bytes:
            return diff
        return diff[: diff.rfind(b"\n", 0, most_bytes) + 1] + _CUT


def _delivery_of(state: RunState) -> RunResult | None:
    """What the run last pushed. During a follow-up it shows no result, though its change is still there."""
    result = state.run.result
    before = state.notes.before_round
    return result if (result and result.commit) or before is None else before.run.result
