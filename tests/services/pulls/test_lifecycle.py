"""A run and its pull request, when each changes while the other is busy."""

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import ConflictError
from brevi.protocol.worker.dispatch import Author
from brevi.store.tables.timeline import EventFilter
from tests.services.pulls.rig import BURST, POLL, PullRig
from tests.services.rig import HOUR, settle


@pytest.fixture
def repo(github):
    return github.add_repo("acme/web", {"app.py": "one\n"})


@pytest.fixture
def rig(tmp_path, repo):
    return PullRig(tmp_path, repo)


async def follow_up(rig, run_id):
    await rig.services.pull_requests.follow_up(run_id, OPERATOR)
    await settle()


async def drain(rig):
    [worker_id] = rig.services.roster.workers
    rig.services.roster.set_state(worker_id, "draining")
    await settle()


async def test_a_pull_request_is_written_once_its_forge_is_connected_again(rig, autojump_clock, repo, github):
    async with rig.running():
        run_id = await rig.task()
        await rig.configure(github={"token": ""})
        await rig.deliver(run_id)
        await trio.sleep(HOUR)
        run = rig.run(run_id)
        assert run.status == "finalizing"
        assert "brevi connect github" in run.wait.reason
        assert run.need.kind == "access"
        assert not repo.pulls

        await rig.configure(github=github.settings)
        await trio.sleep(POLL)
        [pull] = repo.pulls
        assert not pull.draft
        assert "Verified" in pull.body
        assert rig.run(run_id).status == "completed"
        assert rig.run(run_id).need.label == "Ready for review"


@pytest.mark.parametrize("rejections", [1, 12])
async def test_stray_rejections_of_a_good_token_stop_nothing_for_good(rig, autojump_clock, repo, github, rejections):
    async with rig.running():
        run_id = await rig.task()
        github.fail_next(rejections, status=401)
        await rig.deliver(run_id)
        assert rig.run(run_id).status == ("completed" if rejections == 1 else "finalizing")
        await trio.sleep(HOUR / 2)
        assert rig.run(run_id).status == "completed"
        assert len(repo.pulls) == 1


async def test_a_queued_run_waits_while_its_forge_is_disconnected(rig, autojump_clock, github):
    async with rig.running():
        rig.services.dispatcher.author = Author(name="Operator", email="operator@example.test")
        await rig.configure(github={"token": ""})
        run_id = await rig.task()
        assert "brevi connect github" in rig.run(run_id).queue_reason
        await rig.configure(github=github.settings)
        assert run_id in rig.script.leases


async def test_a_merge_that_the_writer_sees_first_cancels_the_follow_up(rig, autojump_clock, repo):
    async with rig.running():
        await rig.configure(pollIntervalSeconds=3600)
        run_id, pull = await rig.open_pull()
        await follow_up(rig, run_id)
        pull.merge()
        await rig.script.patch(run_id, result={"branch": pull.head, "commit": pull.head_sha})
        await trio.sleep(1)
        assert rig.run(run_id).pr_state == "merged"
        assert rig.script.frames("cancel")


async def test_an_answer_from_before_a_merge_or_a_closing_does_not_undo_it(rig, autojump_clock):
    async with rig.running():
        requests = rig.services.pull_requests
        for end, state in (("merge", "merged"), ("close", "closed")):
            run_id, pull = await rig.open_pull()
            asked_at = trio.current_time()
            address = rig.services.accounts.forges.pull_at(pull.url)
            stale = await requests.refresh(address)
            getattr(pull, end)()
            await trio.sleep(POLL)
            requests.see(address.site, stale, asked_at if end == "close" else trio.current_time())
            assert rig.run(run_id).pr_state == state


@pytest.mark.parametrize("started_by", ["a person", "autopilot"])
async def test_cancelling_a_queued_follow_up_leaves_the_run_as_it_was(rig, autojump_clock, repo, started_by):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        delivered = rig.run(run_id)
        await drain(rig)
        if started_by == "a person":
            await follow_up(rig, run_id)
        else:
            repo.add_check_run(pull.head_sha, "unit", "failure")
            await trio.sleep(2 * POLL)
        assert rig.run(run_id).status == "queued"

        rig.cancel(run_id)
        await trio.sleep(10 * POLL)
        run = rig.run(run_id)
        assert run.need.label == ("Ready for review" if started_by == "a person" else "CI failed")
        assert (
            run.replace(queued_at=delivered.queued_at, autopilot=None, need=delivered.need, pr_troubles=None)
            == delivered
        )
        assert not (run.autopilot and (run.autopilot.gave_up or run.autopilot.rounds))
        assert rig.task_status(run_id) == "in_review"
        assert not pull.comments


async def test_a_follow_up_that_is_cancelled_before_it_pushes_keeps_the_last_result(rig, autojump_clock):
    async with rig.running():
        run_id, _ = await rig.open_pull()
        delivered = rig.run(run_id)
        await follow_up(rig, run_id)
        rig.cancel(run_id)
        await rig.script.complete(run_id, "cancelled")
        run = rig.run(run_id)
        assert run.status == "cancelled"
        assert run.proof == delivered.proof
        assert run.result == delivered.result


@pytest.mark.parametrize("reopened", ["before the worker stops", "later", "after a restart"])
async def test_a_round_resumes_when_its_pull_request_is_reopened(rig, autojump_clock, reopened):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        thread = pull.start_thread("app.py", "Rename this")
        assert await rig.round_after(BURST, run_id)
        pull.close()
        await trio.sleep(POLL)
        assert rig.script.frames("cancel")
        if reopened == "before the worker stops":
            pull.state = "open"
            await trio.sleep(POLL)
        await rig.script.complete(run_id, "cancelled")
        if reopened != "after a restart":
            await reopen_and_finish(rig, run_id, pull, thread)
            return
    async with rig.running():
        await reopen_and_finish(rig, run_id, pull, thread)


async def reopen_and_finish(rig, run_id, pull, thread):
    pull.state = "open"
    assert (await rig.round_after(2 * POLL, run_id))["threadIds"] == [thread.id]
    await rig.deliver(run_id, replies=[{"threadId": thread.id, "text": "Done."}])
    assert not await rig.round_after(2 * BURST, run_id)
    assert len(thread.comments) == 2
    assert "Done." in thread.comments[1].body
    assert rig.run(run_id).autopilot.rounds == 1
    assert rig.run(run_id).need.kind == "review"


async def test_the_timeline_has_each_status_once(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.task()
        await rig.script.patch(run_id, status="finalizing")
        await rig.deliver(run_id)
        entries, _ = rig.services.timeline.read(EventFilter(), 0, 100)
        kinds = [entry.type for entry in entries if entry.type.startswith("run.")]
        assert kinds == ["run.queued", "run.finalizing", "run.completed"]


async def test_a_follow_ups_precondition_is_checked_after_its_feedback_is_read(rig, autojump_clock, github):
    async with rig.running():
        run_id, _ = await rig.open_pull()
        requests_before = github.count()

        def precondition(_state):
            if github.count() > requests_before:
                raise ConflictError("It has changed.")

        with pytest.raises(ConflictError, match="It has changed"):
            await rig.services.pull_requests.follow_up(run_id, OPERATOR, precondition=precondition)
        assert rig.run(run_id).status == "completed"


async def test_a_follow_up_that_a_merge_ended_cannot_be_retried(rig, autojump_clock):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        await follow_up(rig, run_id)
        pull.merge()
        await trio.sleep(POLL)
        await rig.script.complete(run_id, "cancelled")
        with pytest.raises(ConflictError, match="is merged"):
            await rig.retry(run_id)


async def test_late_steering_starts_no_attempt_on_a_merged_pull_request(rig, autojump_clock, github):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        await follow_up(rig, run_id)
        await rig.configure(github={"token": ""})
        await rig.deliver(run_id)
        await rig.steer(run_id, "And the footer")
        pull.merge()
        await rig.configure(github=github.settings)
        await trio.sleep(POLL)
        assert rig.run(run_id).status == "completed"
        assert "did not reach the agent" in rig.console(run_id)


async def test_a_follow_up_asks_for_no_approval_once_its_pull_request_is_merged(rig, autojump_clock, repo, github):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        await follow_up(rig, run_id)
        await rig.configure(github={"token": ""})
        commit = repo.commit({"app.py": "weaker\n"}, branch=pull.head)
        await rig.script.complete(
            run_id,
            "waiting",
            result={"branch": pull.head, "commit": commit},
            proof={"commit": commit, "status": "weakened"},
            approval={"commit": commit, "isWeakened": True},
        )
        pull.merge()
        await rig.configure(github=github.settings)
        await trio.sleep(POLL)
        assert rig.run(run_id).status == "completed"


async def test_steering_for_a_follow_up_that_never_began_is_said_to_be_undelivered(rig, autojump_clock):
    async with rig.running():
        run_id, _ = await rig.open_pull()
        await drain(rig)
        await follow_up(rig, run_id)
        await rig.steer(run_id, "And the footer")
        rig.cancel(run_id)
        await trio.sleep(1)
        assert rig.run(run_id).status == "completed"
        assert "did not reach the agent" in rig.console(run_id)
