"""A worker's fault moves the run, and an unfit worker gets none."""

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import ConflictError
from brevi.protocol.v1.tasks import RunRequest
from brevi.services.status.summary import host_status
from tests.services.rig import Rig

SHORT = "Its disk has 3 MiB free."


async def say(worker, problem):
    claims = [lease["id"] for lease in worker.leases.values()]
    await worker.send({"type": "heartbeat", "leaseIds": claims, "problem": problem})


@pytest.mark.parametrize("code", ["sandbox", "internal"])
async def test_a_workers_fault_moves_the_run_to_another_in_the_same_attempt(home, autojump_clock, code):
    async with Rig(home).running() as rig:
        faulty = await rig.worker(slots=4)
        run_id = await rig.task()
        sound = await rig.worker()
        await faulty.fail(run_id, code)
        assert run_id in sound.leases
        assert "error" not in sound.dispatches[run_id]["run"]
        await sound.complete(run_id)
        assert [attempt.outcome for attempt in rig.run(run_id).attempts] == ["completed"]
        assert f"Stopped by {code}." in rig.console(run_id)


async def test_a_run_moves_three_times_and_a_retry_gives_it_three_more(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        for _ in range(2):
            for _ in range(4):
                await worker.fail(run_id, "internal")
            assert rig.run(run_id).status == "failed"
            assert rig.run(run_id).error == "Stopped by internal."
            await rig.retry(run_id)


async def test_an_unfit_worker_takes_no_work_says_why_and_resumes(home, autojump_clock, caplog):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        await say(worker, SHORT)
        run_id = await rig.task()
        await say(worker, SHORT.replace("3", "2"))
        await say(worker, SHORT)
        assert not worker.leases
        assert SHORT in rig.run(run_id).queue_reason
        assert rig.services.roster.listing().workers[0].problem == SHORT
        assert [*host_status(rig.services).worker_problems.values()] == [SHORT]
        assert host_status(rig.services).free_slots == 0
        assert [alert.cause for alert in rig.services.alerts.standing.values()] == ["worker"]
        assert caplog.text.count("takes no work") == 1
        await say(worker, None)
        assert run_id in worker.leases
        assert not rig.services.alerts.standing


async def test_a_run_at_a_terminal_is_told_at_once(home, autojump_clock):
    order = {"checkout": {"path": str(home), "commit": "a" * 40}}
    request = RunRequest.model_validate({"title": "Do it", "order": order})
    async with Rig(home).running() as rig:
        identity = rig.services.roster.enrol_local("here", "http://host")
        worker = await rig.worker({"kind": "credential", "workerId": identity.worker_id, "secret": identity.credential})
        started = await rig.services.local_runs.start(request)
        queued = await rig.services.local_runs.start(request)
        await trio.sleep(1)
        await say(worker, SHORT)
        await worker.fail(started.id, "sandbox")
        assert rig.run(started.id).error == "Stopped by sandbox."
        assert rig.run(queued.id).status == "failed"
        assert SHORT in rig.run(queued.id).error
        with pytest.raises(ConflictError, match=SHORT):
            await rig.services.local_runs.start(request)
        rig.services.controls.retry(started.id, OPERATOR)  # reading the checkout would let the mock clock run on
        assert SHORT in rig.run(started.id).error
