"""A change that weakens the checks or edits CI waits for a person. Scripted workers, on a mock clock."""

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import ConflictError
from brevi.protocol.v1.tasks import NewTask
from tests.services.rig import HOUR, Rig, settle
from tests.sockets import STAMP

FIRST = "a" * 40
SECOND = "b" * 40
WORKFLOW = ".github/workflows/ci.yml"


def pushed(commit, status="green"):
    return {"result": {"branch": "b", "commit": commit}, "proof": {"commit": commit, "status": status}}


def weakened(commit):
    return pushed(commit, "weakened") | {"approval": {"commit": commit, "isWeakened": True}}


def held_back(commit):
    return {
        "result": {"summary": "Add CI"},
        "proof": {"commit": commit, "status": "green"},
        "approval": {"commit": commit, "ciFiles": [WORKFLOW]},
    }


@pytest.fixture
async def rig(home):
    async with Rig(home).running() as running:
        yield running


async def waiting_with(rig, report):
    worker = await rig.worker()
    run_id = await rig.task()
    await worker.complete(run_id, "waiting", **report)
    assert rig.run(run_id).awaiting == "change"
    return worker, run_id


async def approve(rig, run_id, **options):
    rig.services.controls.approve(run_id, OPERATOR, **options)
    await settle()


async def test_it_waits_through_a_restart_and_keeps_its_dependents_blocked(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        worker, run_id = await waiting_with(rig, weakened(FIRST) | {"resumeAt": STAMP})
        dependent = rig.services.tasks.create(NewTask(title="Next", blocked_by=[rig.run(run_id).ticket.id]), OPERATOR)
    async with rig.running():
        await worker.connect()
        await trio.sleep(9 * HOUR)
        run = rig.run(run_id)
        assert run.awaiting == "change"
        assert run.resume_at is None
        assert run.attempts[-1].outcome is None
        assert rig.services.tasks.get(dependent.id).run_id is None

        await approve(rig, run_id)
        run = rig.run(run_id)
        assert run.status == "completed"
        assert run.awaiting is None
        assert run.proof.status == "weakened"
        assert run.approval.approved_at
        assert len(worker.frames("dispatch")) == 1
        with pytest.raises(ConflictError):
            await approve(rig, run_id)


@pytest.mark.parametrize(
    ("outcome", "approval"),
    [
        ("waiting", {"commit": FIRST, "isWeakened": True, "approvedAt": STAMP}),
        ("completed", {"commit": FIRST, "isWeakened": True, "approvedAt": STAMP}),
        ("completed", None),
    ],
)
async def test_a_worker_can_neither_approve_nor_complete_a_weakened_change(rig, autojump_clock, outcome, approval):
    worker = await rig.worker()
    run_id = await rig.task()
    await worker.patch(run_id, approval=approval)
    await worker.complete(run_id, outcome, **pushed(FIRST, "weakened"), approval=approval)
    assert rig.run(run_id).awaiting == "change"
    assert rig.run(run_id).approval.approved_at is None


async def test_an_approved_commit_is_pushed_with_no_credential_and_a_failed_push_asks_nobody_again(rig, autojump_clock):
    worker, run_id = await waiting_with(rig, held_back(FIRST))
    rig.services.settings.config.agent.anthropic_api_key = ""
    stuck = await rig.task(priority=1)
    assert "no credential" in rig.run(stuck).queue_reason
    await approve(rig, run_id)
    await worker.fail(run_id, "git")
    await rig.retry(run_id)
    _, first, again = worker.frames("dispatch")
    for dispatch in (first, again):
        assert dispatch["run"]["approval"]["approvedAt"]
        assert dispatch["run"]["proof"]["commit"] == FIRST
    await worker.complete(run_id, **pushed(FIRST))
    assert rig.run(run_id).status == "completed"
    assert rig.run(run_id).approval.ci_files == [WORKFLOW]


async def test_an_approval_never_covers_a_later_commit(rig, autojump_clock):
    worker, run_id = await waiting_with(rig, held_back(FIRST))
    await approve(rig, run_id)
    await worker.complete(run_id, **pushed(SECOND, "weakened"))
    assert rig.run(run_id).awaiting == "change"
    with pytest.raises(ConflictError, match=SECOND[:12]):
        await approve(rig, run_id, commit=FIRST)
    await approve(rig, run_id, commit=SECOND[:7])
    assert rig.run(run_id).status == "completed"

    later = rig.services.tasks.queue(rig.services.tasks.get(rig.run(run_id).ticket.id), OPERATOR).run
    await settle()
    assert "approval" not in worker.dispatches[later.id]["run"]


async def test_steering_or_a_retry_sends_it_back_and_a_sound_change_then_needs_nobody(rig, autojump_clock):
    worker, run_id = await waiting_with(rig, weakened(FIRST))
    await rig.retry(run_id)
    await worker.complete(run_id, "waiting", **weakened(FIRST))
    await rig.steer(run_id, "Keep the test.")
    for dispatch in worker.frames("dispatch")[1:]:
        assert dispatch["run"]["approval"]["commit"] == FIRST
        assert "approvedAt" not in dispatch["run"]["approval"]
    with pytest.raises(ConflictError):
        await approve(rig, run_id)
    await worker.complete(run_id, **pushed(SECOND))
    assert rig.run(run_id).status == "completed"
    assert rig.run(run_id).approval is None


async def test_a_usage_limit_while_it_is_revised_is_not_a_request_for_approval(rig, autojump_clock):
    worker, run_id = await waiting_with(rig, weakened(FIRST))
    await rig.steer(run_id, "Keep the test.")
    await worker.complete(run_id, "waiting", errorCode="usage-limit")
    assert rig.run(run_id).resume_at
    with pytest.raises(ConflictError):
        await approve(rig, run_id)


async def test_steering_that_misses_the_push_gets_an_attempt_with_the_approval_spent(rig, autojump_clock):
    worker, run_id = await waiting_with(rig, held_back(FIRST))
    await approve(rig, run_id)
    await rig.steer(run_id, "Also the docs.")
    await worker.complete(run_id, **pushed(FIRST))
    dispatch = worker.dispatches[run_id]
    assert dispatch["prompts"]["steering"] == [{"number": 1, "text": "Also the docs."}]
    assert "approval" not in dispatch["run"]


async def test_a_cancelled_change_cannot_be_approved(rig, autojump_clock):
    _, run_id = await waiting_with(rig, held_back(FIRST))
    rig.cancel(run_id)
    assert rig.run(run_id).status == "cancelled"
    with pytest.raises(ConflictError):
        await approve(rig, run_id)


@pytest.mark.parametrize("report", [weakened(FIRST), held_back(FIRST), held_back(FIRST) | pushed(FIRST)])
async def test_a_lost_workers_run_is_not_adopted_past_an_approval(rig, autojump_clock, report):
    worker = await rig.worker()
    run_id = await rig.task()
    await worker.patch(run_id, **report)
    worker.leases.clear()
    await trio.sleep(41)
    assert len(worker.frames("dispatch")) == 2


async def test_a_commit_that_only_one_worker_has_waits_for_that_worker(rig, autojump_clock):
    report = held_back(FIRST)
    report["approval"]["isOnlyOnWorker"] = True
    holder, run_id = await waiting_with(rig, report)
    await holder.hang_up()
    other = await rig.worker()
    await approve(rig, run_id)
    assert "has its commit" in rig.run(run_id).queue_reason
    await holder.connect()
    assert run_id in holder.leases
    assert not other.leases


async def test_a_late_approval_does_not_release_a_queue_that_is_held_for_a_broken_base(rig, autojump_clock):
    worker, run_id = await waiting_with(rig, weakened(FIRST))
    for _ in range(3):
        await worker.fail(await rig.task(), "red-on-base")
    await approve(rig, run_id)
    assert rig.services.holds.reason("web")
