"""A queue of hundreds: it keeps its order while it fills, and each run in it says why it waits."""

import trio

from brevi.services.fleet.dispatcher import SETTLE_SECONDS, TOLD_AT_ONCE
from brevi.services.tickets.intake import QUEUED_AT_ONCE
from tests.doubles.linear import LinearDouble
from tests.services.rig import Rig
from tests.services.tickets.test_holds import POLL, TrackerRig


def reasons(rig):
    return {state.run.queue_reason for state in rig.services.runs.unfinished.values() if state.stage == "queued"}


async def test_the_most_urgent_ticket_of_a_flood_starts_first(home, autojump_clock):
    with LinearDouble() as linear:
        async with TrackerRig(home, linear, linear=linear.settings).polling(1) as rig:
            worker = await rig.worker()
            for number in range(2 * QUEUED_AT_ONCE + 1):
                priority = 1 if number == QUEUED_AT_ONCE else 3  # in the middle, whichever end the tracker starts at
                linear.add_issue(f"Priority {priority}", labels=["brevi", "web"], priority=priority)
            await trio.sleep(POLL)

            [dispatch] = worker.frames("dispatch")
            assert dispatch["run"]["ticket"]["title"] == "Priority 1"
            assert len(rig.titles()) == len(linear.issues)


async def test_each_run_of_a_long_queue_is_given_a_new_reason_once_it_has_lasted(home, autojump_clock):
    async with Rig(home).running() as rig:
        for _ in range(2 * TOLD_AT_ONCE + 2):
            await rig.ticket()
        [without_workers] = reasons(rig)
        assert "No workers are connected" in without_workers

        await rig.worker()
        assert reasons(rig) == {without_workers}
        await trio.sleep(2 * SETTLE_SECONDS)
        [with_a_worker] = reasons(rig)
        assert "at capacity" in with_a_worker
