"""The lifecycle's table, driven through seeded random events."""

import random
from collections import Counter, defaultdict
from typing import get_args

import pydantic
import pytest

from brevi.protocol.errors import BreviError
from brevi.protocol.work.follow_ups import Autopilot, FollowUp
from brevi.protocol.work.pull_records import Round
from brevi.protocol.work.runs import (
    AgentQuestion,
    Approval,
    CostEntry,
    ErrorCode,
    Plan,
    Proof,
    Reproof,
    Run,
    RunResult,
    Ticket,
)
from brevi.protocol.work.splitting import ChecklistItem, SubTask, SubTaskState
from brevi.protocol.work.stacking import Parent, Stacking
from brevi.protocol.work.waits import ForgeWait, HostWait
from brevi.protocol.worker.frames import Patch, RunComplete
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.draft import Circumstances
from brevi.rules.lifecycle.failures import CLASS_OF
from brevi.rules.lifecycle.state import STAGES, OutageNote, Parking, RunNotes, RunState, open_attempt
from brevi.rules.lifecycle.table import MOVES, IllegalMoveError, step

NOW = "2027-03-02T09:00:00.000Z"
COMMITS = ["a" * 40, "b" * 40]
URL = "https://forge.test/acme/web/pull/1"
TICKET = Ticket(id="T-1", identifier="T-1", title="Do it", updated_at=NOW)
QUESTION = AgentQuestion(text="EUR or USD?")
PARTS = [SubTask(title="Add it", repo="lib"), SubTask(title="Use it", repo="web", after=[1])]
WALKS = 600
STEPS = 60


def new_run(labels=()):
    run = Run(id="r", ticket=TICKET.replace(labels=[*labels]), status="queued", created_at=NOW)
    return RunState(run, RunNotes())


def some_report(chance):
    """What a worker might say, sensible or not."""
    commit = chance.choice(COMMITS)
    status = chance.choice(["green", "green", "weakened", "red", "unverified"])
    sub_tasks = chance.choice([None, None, PARTS, PARTS, PARTS[::-1]])
    possible = {
        "result": RunResult(branch="brevi/t-1", commit=chance.choice([commit, commit, None])),
        "proof": Proof(commit=commit, status=status),
        "plan": Plan(text="Look first.", sub_tasks=sub_tasks, approved_at=chance.choice([None, NOW])),
        "approval": Approval(commit=commit, is_weakened=True, approved_at=chance.choice([None, NOW])),
        "error_code": chance.choice(["login", "red", "usage-limit", "pull-request", "pull-request"]),
    }
    odds = {"result": 0.7, "proof": 0.7, "plan": 0.4, "approval": 0.2, "error_code": 0.2}
    return {name: value for name, value in possible.items() if chance.random() < odds[name]}


def some_ending(chance):
    outcome = chance.choice(["completed", "completed", "failed", "cancelled", "waiting"])
    cause = chance.choice(["usage-limit", "login", "no-credit", "daily-budget"])
    park = events.Park(Parking(cause=cause, agent="claude"), chance.choice([None, NOW]))
    wait_out = events.WaitOut(OutageNote(dependency="model", subject="claude", since=NOW), NOW)
    # The host judges every `waiting`, and some failures.
    setbacks = {"waiting": [park, events.Fail("usage-limit", "Stopped.")], "failed": [None, park, wait_out]}
    setback = chance.choice(setbacks.get(outcome, [None]))
    question = QUESTION if chance.random() < 0.3 else None
    return events.WorkerFinished(RunComplete(outcome=outcome, question=question, **some_report(chance)), setback)


def some_patch(chance):
    status = chance.choice([None, "preparing", "running", "finalizing", "completed", "queued"])
    return events.Progressed(Patch(status=status, steered_through=chance.randint(0, 3), **some_report(chance)))


def some_round(chance):
    follow_up = FollowUp(head_remote="acme/web", head_branch="brevi/t-1", base_branch="main", feedback="")
    return events.StartRound(follow_up, Round(number=1, head=chance.choice(COMMITS)))


def checklist_of(*states):
    items = [ChecklistItem(task_id="T-2", title="Add it", repo="lib", state=state, remark="") for state in states]
    return events.SubTasksChanged(tuple(items))


def some_checklist(chance):
    return checklist_of(*chance.choices([*get_args(SubTaskState), *["done", "dropped"] * 4], k=2))


def some_place(chance):
    parent = Parent(ticket_id="T-0", identifier="T-0", branch="brevi/t-0")
    return chance.choice([events.Restacked("p", Stacking(parent=parent)), events.Restacked(None, Stacking())])


MAKERS = {
    events.Restacked: some_place,
    events.SubTasksChanged: some_checklist,
    events.Cancel: lambda chance: events.Cancel(chance.choice([None, "Its ticket was closed."])),
    events.Retry: lambda chance: events.Retry(),
    events.Steer: lambda chance: events.Steer("Also the docs."),
    events.Approve: lambda chance: events.Approve(chance.choice([None, None, *COMMITS])),
    events.StartRound: some_round,
    events.FollowUpOnBranch: lambda chance: events.FollowUpOnBranch(chance.choice(["", "More."]), events.Retry()),
    events.TerminalOpened: lambda chance: events.TerminalOpened(),
    events.Archive: lambda chance: events.Archive(chance.random() < 0.5),
    events.HeldInQueue: lambda chance: events.HeldInQueue("No workers.", chance.choice([None, HostWait()])),
    events.Dispatched: lambda chance: events.Dispatched(chance.choice(["w1", "w2"])),
    events.Progressed: some_patch,
    events.WorkerFinished: some_ending,
    events.LeaseLost: lambda chance: events.LeaseLost("It is gone.", counts=True),
    events.ModelAnswered: lambda chance: events.ModelAnswered(),
    events.WaitEnded: lambda chance: events.WaitEnded("The wait is over"),
    events.DeliveryDelayed: lambda chance: events.DeliveryDelayed(ForgeWait(reason="It is down.")),
    events.Delivered: lambda chance: events.Delivered(chance.choice([None, None, "No."])),
    events.Faulted: lambda chance: events.Faulted("A fault."),
    events.TicketEdited: lambda chance: events.TicketEdited(TICKET),
    events.CommentsSeen: lambda chance: events.CommentsSeen(("c1",)),
    events.TicketTold: lambda chance: events.TicketTold(move="1 started"),
    events.PullChanged: lambda chance: events.PullChanged(URL, chance.choice(["open", "merged"]), Autopilot()),
    events.SandboxKept: lambda chance: events.SandboxKept(NOW),
    events.ProvenAgain: lambda chance: events.ProvenAgain(
        Reproof(base=chance.choice(COMMITS), head=COMMITS[0], status="green", proven_at=NOW)
    ),
    events.TerminalSpent: lambda chance: events.TerminalSpent(0, CostEntry(label="terminal", provider="claude")),
    events.Reloaded: lambda chance: events.Reloaded(),
}
# The events that carry a run forward come up more often, so that a walk gets far.
FREQUENT = [events.Dispatched, events.WorkerFinished, events.Progressed, events.Delivered, events.Approve]


def walk(seed):
    """Yields each accepted step as (before, event, after, circumstances)."""
    chance = random.Random(seed)
    circumstances = Circumstances(NOW, has_forge=chance.random() < 0.6)
    state = new_run(["plan"] if chance.random() < 0.2 else [])
    kinds = [*MAKERS, *FREQUENT * 5]
    if seed % 10 == 0:
        kinds = [events.Dispatched, events.LeaseLost, events.Retry]  # a fleet that loses every run
    if seed % 20 == 1:
        kinds = [events.Dispatched, events.WorkerFinished, events.Delivered, events.Retry]  # many endings, all retried
    if seed % 20 == 2:
        kinds = [events.Dispatched, events.Progressed, events.LeaseLost, events.Retry]  # workers lost after a push
    if seed % 20 == 3:  # a plan with sub-tasks waits for its approval
        state, _ = step(new_run(["plan"]), events.Dispatched("w1"), circumstances)
        proposal = RunComplete(outcome="waiting", plan=Plan(text="In two parts.", sub_tasks=PARTS))
        state, _ = step(state, events.WorkerFinished(proposal), circumstances)
        kinds = [*MAKERS, *[events.Approve] * 9, events.SubTasksChanged, events.Retry]
    for _ in range(STEPS):
        event = MAKERS[chance.choice(kinds)](chance)
        if chance.random() < 0.05:  # someone edits the repository's settings
            circumstances = Circumstances(NOW, has_forge=not circumstances.has_forge)
        try:
            after, _ = step(state, event, circumstances)
        except BreviError:
            continue
        yield state, event, after, circumstances
        state = after


@pytest.fixture(scope="module")
def steps():
    return [taken for seed in range(WALKS) for taken in walk(seed)]


def test_every_kind_of_event_is_in_the_table_and_in_these_walks():
    assert {move.event for move in MOVES} == set(events.LifecycleEvent.__subclasses__())
    assert set(MAKERS) == set(events.LifecycleEvent.__subclasses__())


def test_the_walks_make_every_move_of_the_table_and_no_other(steps):
    made = defaultdict(set)
    for before, event, after, _ in steps:
        made[type(event), before.stage].add(after.stage)
    for move in MOVES:
        reached = set()
        for source in move.sources:
            assert made[move.event, source], f"no {move.event.__name__} while {source}"
            assert made[move.event, source] <= {source, *move.targets}
            reached |= made.pop((move.event, source))
        assert set(move.targets) <= reached, f"{move.event.__name__} never leads from {move.sources} to them all"
    assert not made


def test_what_a_run_shows_agrees_with_its_stage(steps):
    statuses = {"queued": {"queued"}, "delivering": {"finalizing"}, "parked": {"waiting"}, "asking": {"waiting"}}
    statuses["working"] = {"queued", "preparing", "running", "finalizing"}
    statuses["split"] = {"waiting"}
    statuses["cancelling"] = statuses["working"]
    for _, _, state, _ in steps:
        run = state.run
        assert run.status in statuses.get(state.stage, {state.stage})
        assert (run.finished_at is not None) == state.is_finished
        assert (run.awaiting is not None) == (state.stage == "asking")
        assert [attempt.number for attempt in run.attempts] == [*range(1, len(run.attempts) + 1)]
        assert all(attempt.finished_at for attempt in run.attempts[:-1])
        if state.stage in ("working", "cancelling", "delivering"):
            assert open_attempt(run)
        if state.is_finished or run.status == "waiting":
            assert not open_attempt(run)
        if run.status == "waiting":
            assert run.wait, "it waits, and does not say for what"
        if state.stage == "asking":
            assert run.need.kind == ("question" if run.question else "approval")
            assert run.wait.kind == run.need.kind
        assert (run.question is not None) == (run.awaiting == "question")
        if state.is_finished or state.stage == "working":
            assert run.wait is None


def test_only_a_person_approves_and_only_a_person_or_a_round_revives_a_run(steps):
    def approvals_of(state):
        given = [state.run.plan and state.run.plan.approved_at, state.notes.approved]
        return [each for each in given if each]

    for before, event, after, _ in steps:
        if len(approvals_of(after)) > len(approvals_of(before)):
            assert isinstance(event, events.Approve)
        if after.run.approval and after.run.approval.approved_at:
            assert after.notes.approved
        if before.is_finished and not after.is_finished:
            assert isinstance(event, events.Retry | events.StartRound | events.FollowUpOnBranch)


def test_only_a_person_ends_the_wait_for_an_answer_and_the_agent_hears_both_question_and_answer(steps):
    endings = set()
    for before, event, after, _ in steps:
        if before.run.question and not after.run.question:
            endings.add(type(event))
            if not isinstance(event, events.Cancel):
                assert after.stage == "queued"
                assert after.notes.steering[:-1] == before.notes.steering
                assert QUESTION.text in after.notes.steering[-1]
                assert after.notes.steered_through < len(after.notes.steering)
        if after.run.question:
            assert after.run.attempts[-1].outcome == "question"
            assert not after.notes.is_leased
            assert after.run.resume_at is None
    assert endings == {events.Steer, events.Retry, events.Cancel}


def test_a_run_keeps_its_place_in_a_stack_through_everything_but_a_restacking(steps):
    """A withdrawn or cancelled follow-up puts much of a run back as it was, and must not put this back."""
    stages = set()
    for before, event, after, _ in steps:
        place = (after.run.stacked_on, after.run.stacking)
        if isinstance(event, events.Restacked):
            assert place == (event.stacked_on, event.stacking)
            assert (after.run.result, after.run.proof) == (before.run.result, before.run.proof)
        else:
            assert place == (before.run.stacked_on, before.run.stacking)
        if after.run.stacked_on:
            stages.add(after.stage)
    assert stages == set(STAGES)


def test_a_split_run_never_works_again_and_completes_only_with_its_last_sub_task(steps):
    for before, event, after, _ in steps:
        assert after.run.sub_tasks in ([], PARTS)
        if after.run.is_split:
            assert after.stage in ("split", "completed", "cancelled")
            assert after.run.attempts == before.run.attempts
            assert after.run.sub_tasks == before.run.sub_tasks
            assert before.run.is_split or isinstance(event, events.Approve)
        if before.stage == "split" and after.is_finished:
            states = {item.state for item in after.run.checklist}
            assert states <= {"done", "dropped", "cancelled"}
            assert after.stage == "cancelled" or ("done" in states and "cancelled" not in states)


def test_no_state_is_one_that_nothing_can_leave(steps):
    """From wherever a walk has been, a cancel ends the run, and the ordinary course completes it or merges it."""
    chance = random.Random(0)
    green = {"result": RunResult(commit=COMMITS[0]), "proof": Proof(commit=COMMITS[0], status="green")}
    done = RunComplete(outcome="completed", plan=Plan(text="A plan."), error_code=None, **green)
    onward = {
        "queued": events.Dispatched("w1"),
        "working": events.WorkerFinished(done),
        "cancelling": events.LeaseLost("It is gone.", counts=False),
        "delivering": events.Delivered(),
        "parked": events.WaitEnded("The wait is over"),
        "asking": events.Approve(),
        "split": checklist_of("done", "dropped"),
        "failed": events.Retry(),
        "cancelled": events.Retry(),
    }
    seen = Counter()
    for _, _, start, circumstances in chance.sample(steps, 3000):
        seen[start.stage] += 1
        state, _ = step(start, events.Cancel(), circumstances)
        if state.stage == "cancelling":
            state, _ = step(state, onward["cancelling"], circumstances)
        assert state.is_finished
        state = start
        for _ in range(16):
            is_over = state.stage == "completed" or (state.is_finished and state.run.pr_state == "merged")
            if not is_over:
                event = events.Steer("EUR.") if state.run.question else onward[state.stage]
                state, _ = step(state, event, circumstances)
        assert is_over
    assert seen.keys() == set(STAGES)


def test_every_error_has_a_class():
    assert CLASS_OF.keys() == set(get_args(ErrorCode))


def test_a_finished_run_cannot_be_set_running():
    circumstances = Circumstances(NOW, has_forge=False)
    state, _ = step(new_run(), events.Cancel(), circumstances)
    with pytest.raises(IllegalMoveError):
        step(state, events.Progressed(Patch(status="running")), circumstances)


@pytest.mark.parametrize("path", ["run.status", "run.ticket.title", "run.sandbox.worker_id", "notes.steering", "run"])
def test_nobody_can_assign_to_a_run(path):
    *parents, name = path.split(".")
    owner = new_run()
    for parent in parents:
        owner = getattr(owner, parent)
    with pytest.raises((pydantic.ValidationError, AttributeError), match=r"frozen|immutable|cannot assign"):
        setattr(owner, name, getattr(owner, name))
