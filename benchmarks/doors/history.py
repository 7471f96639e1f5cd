"""A year of a team's work, written straight into a home."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import trio

from brevi.protocol.management.people import Person
from brevi.protocol.v1.tasks import Task, TaskStatus
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.pull_records import PullRecord
from brevi.protocol.work.runs import Check, CostEntry, Diffstat, Plan, Proof, Run, RunAttempt, RunResult, Ticket, Usage
from brevi.rules.lifecycle.needs import with_needs
from brevi.rules.lifecycle.state import RunNotes, RunState
from brevi.rules.memories import remember
from brevi.rules.pulls.stats import PullOutcome
from brevi.rules.search_words import indexed_form
from brevi.store.event_log import LogExtent
from brevi.store.store import Store
from brevi.store.tables.audit import AUDIT, AuditRow
from brevi.store.tables.memories import save_memories
from brevi.store.tables.money import UsageKey, add_spend, set_usage
from brevi.store.tables.people import PEOPLE, PersonRow
from brevi.store.tables.pulls import save_pull
from brevi.store.tables.run_search import WORDS
from brevi.store.tables.runs import LOGS, RUNS
from brevi.store.tables.tasks import TASKS
from brevi.store.tables.timeline import TIMELINE, TimelineRow
from brevi.system.clock import timestamp

DAY = 86_400
SHOWN_DAYS = 7  # an older run is archived
RARE_RUNS = 30  # of a rare status, a rare repository and a rare word. They are the oldest, so a scan finds them last
RARE_WORD = "zeppelin"
RARE_REPO = "attic"
TRAIN_REPO = "train"
SUBJECTS = 40  # of each kind of run that a call uses up
MEMORIES = 50  # of each repository
MODELS = ("claude-opus-4", "claude-sonnet-4", "claude-haiku-4")
TITLE = "Stop the date parser from dropping the time zone of a recurring event"
DESCRIPTION = "Steps, expected result and actual result, as a ticket has them. " * 12
COMMIT = "a" * 40
DIFF_PART = b"diff --git a/f.py b/f.py\n--- a/f.py\n+++ b/f.py\n@@ -1 +1 @@\n-    return None\n+    return value\n"


@dataclass(frozen=True)
class Size:
    """How much a home holds."""

    runs: int  # finished ones, each with its task, pull request, spending, log, diff, timeline event and audit entry
    repos: int
    people: int
    machines: int  # that have spent money
    changes: int  # that are open, in one train
    log_lines: int  # of the long run
    diff_bytes: int  # of the same


SMALL = Size(runs=1000, repos=3, people=5, machines=2, changes=10, log_lines=500, diff_bytes=20_000)
LARGE = Size(runs=100_000, repos=50, people=200, machines=20, changes=300, log_lines=100_000, diff_bytes=10 * 2**20)


def run_id_of(number: int) -> str:
    return f"20270101-000000-{number:08}"


def task_id_of(number: int) -> str:
    return f"T-{number:06}"


def repo_key_of(number: int) -> str:
    return f"repo{number}"


def person_id_of(number: int) -> str:
    return f"u_{number:012x}"


class History:
    """Writes one home. Its runs are numbered from 1, oldest first.

    The year's finished runs come first, and the last of them is the long one. Then come the failed runs and those
    with a plan to approve, which calls use up, and last the train's changes.
    """

    def __init__(self, size: Size) -> None:
        self._size = size
        self._chance = random.Random(0)
        self.long_run = size.runs
        self.failed = range(size.runs + 1, size.runs + 1 + SUBJECTS)
        self.planned = range(self.failed.stop, self.failed.stop + SUBJECTS)
        self.changes = range(self.planned.stop, self.planned.stop + size.changes)

    async def write(self, home: Path, base: str, heads: list[str]) -> None:
        """`heads` are the commits of the train's changes, on `base`."""
        with Store(home) as store:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(store.write_forever)
                self._write_team(store)
                for number in range(1, self._size.runs + 1):
                    self._write_past_run(store, number)
                    if number % 1000 == 0:
                        await store.committed()
                for number in self.failed:
                    self._write_run(store, number, _failed(_run(number, repo_key_of(0), timestamp())), "blocked")
                for number in self.planned:
                    self._write_run(store, number, _planned(_run(number, repo_key_of(0), timestamp())), "in_progress")
                for number, head in zip(self.changes, heads, strict=True):
                    self._write_run(store, number, _run(number, TRAIN_REPO, timestamp(), head, base), "in_review")
                await store.committed()
                nursery.cancel_scope.cancel()

    def _write_team(self, store: Store) -> None:
        now = timestamp()
        for number in range(self._size.people):
            person = Person(id=person_id_of(number), name=f"person{number}", chosen_role="member", created_at=now)
            store.put(PEOPLE, person.id, PersonRow(person=person))
        facts = [f"The tests of part {number} need the database to be migrated first." for number in range(MEMORIES)]
        memories = remember([], facts, run_id=run_id_of(1), ident=task_id_of(1), now=now, most=MEMORIES)
        for number in range(self._size.repos):
            save_memories(store, f"acme/{repo_key_of(number)}", memories)

    def _write_past_run(self, store: Store, number: int) -> None:
        """Nine in ten were merged, and the tenth failed."""
        days_ago = 365 * (1 - number / self._size.runs)
        moment = timestamp(seconds_ahead=-days_ago * DAY)
        is_in_rare_repo = RARE_RUNS < number <= 2 * RARE_RUNS
        repo = RARE_REPO if is_in_rare_repo else repo_key_of(self._chance.randrange(self._size.repos))
        run = _run(number, repo, moment).replace(archived_at=moment if days_ago > SHOWN_DAYS else None)
        model = self._chance.choice(MODELS)
        self._write_spending(store, run, model)
        if number <= RARE_RUNS:
            ticket = run.ticket.replace(title=f"{TITLE}, in the {RARE_WORD}")
            self._write_run(store, number, run.replace(ticket=ticket, status="cancelled"), "cancelled")
        elif number % 10 == 5:
            self._write_run(store, number, _failed(run), "done")
        else:
            url = f"https://forge.test/acme/{repo}/pull/{number}"
            pull = PullRecord(url=url, state="merged", ticket_id=run.ticket.id, run_ids=(run.id,), holder_id=run.id)
            outcome = PullOutcome(moment, repo, model, True, False, self._chance.randrange(DAY), 0.5)
            save_pull(store, pull, outcome)
            self._write_run(store, number, run.replace(pr_url=url, pr_state="merged"), "done")

    def _write_spending(self, store: Store, run: Run, model: str) -> None:
        day = run.created_at[:10]
        machine = f"machine{self._chance.randrange(self._size.machines)}"
        owner = Owner(person_id=person_id_of(self._chance.randrange(self._size.people)))
        key = UsageKey(day, machine, run.ticket.repo or "", "anthropic", model, owner.to_json().decode())
        set_usage(store, key, Usage(input_tokens=9000, output_tokens=3000, cache_read_tokens=400_000, cost_usd=0.5))
        add_spend(store, f"ticket {run.ticket.id}", 0.5)

    def _write_run(self, store: Store, number: int, run: Run, task_status: TaskStatus) -> None:
        ticket = run.ticket
        moment = run.created_at
        fields = {name: getattr(ticket, name) for name in ("id", "title", "description", "repo", "updated_at")}
        store.put(TASKS, ticket.id, Task(**fields, status=task_status, run_id=run.id, version=5, created_at=moment))
        store.put(RUNS, run.id, with_needs(RunState(run, RunNotes())))
        words = f"{run.id} {ticket.identifier} {ticket.repo} {ticket.title} {ticket.description}"
        store.put(WORDS, run.id, (number, indexed_form(words)))
        event = TimelineRow(number, moment, f"run.{run.status}", ticket.repo, ticket.id, run.id, None)
        store.put(TIMELINE, str(number), event)
        entry = AuditRow(number, moment, "person", "person0", person_id_of(0), "add a task", ticket.id, None, None)
        store.put(AUDIT, str(number), entry)
        is_long = number == self.long_run
        lines = self._size.log_lines if is_long else 3
        log = b"".join(_log_line(run, line) for line in range(lines))
        diff = store.artifact_path(run.id, "changes.diff")
        diff.parent.mkdir(parents=True)
        diff.write_bytes(DIFF_PART * (self._size.diff_bytes // len(DIFF_PART) if is_long else 1))
        store.log_path(run.id).write_bytes(log)
        store.put(LOGS, run.id, (run.id, LogExtent(len(log), lines)))


def _run(number: int, repo: str, moment: str, head: str = COMMIT, base: str = COMMIT) -> Run:
    """A run that has delivered a green branch."""
    task_id = task_id_of(number)
    check = Check(command="make test", exit_code=0, duration_ms=9000, log="verify-1.log")
    diffstat = Diffstat(files=1, additions=1, deletions=1)
    return Run(
        id=run_id_of(number),
        ticket=Ticket(
            id=task_id, identifier=task_id, title=TITLE, description=DESCRIPTION, repo=repo, updated_at=moment
        ),
        status="completed",
        created_at=moment,
        finished_at=moment,
        attempts=[RunAttempt(number=1, started_at=moment, finished_at=moment, outcome="completed")],
        costs=[CostEntry(label="implement", provider="anthropic", input_tokens=9000, cost_usd=0.5)],
        result=RunResult(
            summary=DESCRIPTION, branch=f"brevi/{task_id.lower()}", base_branch="main", commit=head, diffstat=diffstat
        ),
        proof=Proof(commit=head, base=base, status="green", checks=[check]),
    )


def _failed(run: Run) -> Run:
    return run.replace(status="failed", error="The agent gave up.", error_code="agent", result=None, proof=None)


def _planned(run: Run) -> Run:
    return run.replace(status="waiting", finished_at=None, result=None, proof=None, plan=Plan(text=DESCRIPTION))


def _log_line(run: Run, number: int) -> bytes:
    event = {"runId": run.id, "ts": run.created_at, "type": "log", "stream": "stdout", "text": f"{number} {TITLE * 3}"}
    return json.dumps(event, separators=(",", ":")).encode() + b"\n"
