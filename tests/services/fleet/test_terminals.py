import json

import pytest
import trio

from brevi.protocol.management.terminals import TerminalResize
from brevi.services.fleet.terminal_viewers import MAX_BEHIND_CHARS
from brevi.services.fleet.terminals import RECENT_CHARS
from brevi.system.calendar import LOOK_SECONDS
from tests.services.rig import HOUR, Rig, settle
from tests.simulation.wires import Route


class View:
    def __init__(self, rig, run_id, user=None):
        self.heard = []
        self.line = trio.Semaphore(1)
        self.end, self._far = Route().connect()
        rig.nursery.start_soon(rig.services.terminals.serve, run_id, self, TerminalResize(cols=100, rows=30), user)

    async def send(self, message):
        async with self.line:
            self.heard.append(json.loads(message))

    async def receive(self):
        return await self._far.receive()

    @property
    def text(self):
        return "".join(message.get("data", "") for message in self.heard)


async def view(rig, run_id, user=None):
    opened = View(rig, run_id, user)
    await settle()
    return opened


async def retained_run(rig, outcome="completed"):
    worker = await rig.worker()
    run_id = await rig.task()
    sandbox = {"retainedUntil": rig.calendar.stamp(HOUR)}
    await worker.complete(run_id, outcome, agentSessionId="talk", sandbox=sandbox)
    return worker, run_id


async def say(worker, kind, **fields):
    await worker.send({"type": kind, "attachId": worker.frames("attach-open")[-1]["attachId"], **fields})


async def test_viewers_share_one_session_until_the_last_leaves(home, autojump_clock):
    async with Rig(home, github={"token": "not-needed"}).running() as rig:
        worker, run_id = await retained_run(rig)
        first = await view(rig, run_id)
        await say(worker, "attach-data", data="earlier ")
        late = await view(rig, run_id)
        await say(worker, "attach-data", data="later")
        for request in ('{"type":"resize","cols":0,"rows":5}', "{", '{"type":"input","data":"\\u0003"}'):
            await late.end.send(request.encode())
        first.end.close()
        await settle()
        assert first.text == "earlier later"
        assert late.text == "earlier later"
        assert worker.frames("attach-close") == []
        assert [each["data"] for each in worker.frames("attach-input")] == ["\x03"]
        assert worker.frames("attach-resize") == []
        late.end.close()
        await settle()
        [opened] = worker.frames("attach-open")
        assert opened["cols"] == 100
        assert len(worker.frames("attach-close")) == 1
        assert "not-needed" not in str(opened)

        await view(rig, run_id)
        assert len(worker.frames("attach-open")) == 1
        await say(worker, "attach-exit", code=0)
        assert len(worker.frames("attach-open")) == 2


async def test_a_stuck_viewer_skips_ahead_and_holds_nobody_up(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker, run_id = await retained_run(rig)
        stuck = await view(rig, run_id)
        quick = await view(rig, run_id)
        await stuck.line.acquire()
        for letter in "abcdefghijklmnopqrstuvwxyz":
            await say(worker, "attach-data", data=letter * 100_000)
        stuck.line.release()
        late = await view(rig, run_id)
        assert len(quick.text) == 2_600_000
        assert len(stuck.text) <= MAX_BEHIND_CHARS + 100_000
        assert stuck.text[-1] == "z"
        assert len(late.text) <= RECENT_CHARS
        assert late.text[-1] == "z"


async def test_a_session_spends_from_the_budgets_and_only_its_worker_speaks_for_it(home, autojump_clock):
    async with Rig(home, budget={"ticketUsd": 3}).running() as rig:
        (worker, run_id) = await retained_run(rig)
        stranger = await rig.worker()
        viewer = await view(rig, run_id)
        [opened] = worker.frames("attach-open")
        await stranger.send({"type": "attach-exit", "attachId": opened["attachId"], "code": 9})
        for usd in (0.25, 1):
            await say(worker, "attach-cost", spentUsd=usd, entry={"label": "t", "provider": "claude", "costUsd": usd})
        await say(worker, "attach-exit", code=3)
        report = await rig.services.ledger.report(1)
        assert opened["allowanceUsd"] == 3
        assert viewer.heard == [{"type": "exit", "code": 3}]
        assert [entry.cost_usd for entry in rig.run(run_id).costs] == [1]
        assert report.budget.spent_today_usd == 1
        assert report.machines[0].days[0].cost_usd == 1

        viewer = await view(rig, run_id)
        await worker.hang_up()
        assert "disconnected" in viewer.heard[-1]["message"]
        await worker.connect()
        await view(rig, run_id)
        assert [each["allowanceUsd"] for each in worker.frames("attach-open")] == [3, 2, 0]


async def test_a_new_attempt_ends_the_session_first(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker, run_id = await retained_run(rig, "failed")
        viewer = await view(rig, run_id)
        await rig.retry(run_id)
        assert "another attempt" in viewer.heard[-1]["message"]
        assert [each["type"] for each in worker.heard[-2:]] == ["attach-close", "dispatch"]


async def test_a_sandbox_is_discarded_when_its_time_is_up_and_nobody_is_in_it(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker, run_id = await retained_run(rig)
        await view(rig, run_id)
        await trio.sleep(2 * HOUR)
        await say(worker, "attach-exit", code=0)
        await worker.hang_up()
        await trio.sleep(HOUR)
        assert not worker.frames("discard")
        await worker.connect()
        await trio.sleep(HOUR)
        assert worker.frames("discard") == [{"type": "discard", "runId": run_id, "isDelivered": True}]
        assert rig.run(run_id).sandbox.retained_until is None


async def test_a_run_that_moves_to_another_worker_leaves_no_stale_sandbox(home, autojump_clock):
    async with Rig(home).running() as rig:
        former, run_id = await retained_run(rig, "failed")
        await rig.task()
        other = await rig.worker()
        await rig.retry(run_id)
        assert [*other.leases] == [run_id]
        assert former.frames("discard") == [{"type": "discard", "runId": run_id}]
        await trio.sleep(HOUR)
        await other.complete(run_id)
        await trio.sleep(HOUR)
        assert [frame.get("isDelivered") for frame in former.frames("discard")] == [None, None, True]


async def test_a_worker_that_was_away_when_its_run_moved_is_told_once_it_is_back(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        former, run_id = await retained_run(rig, "failed")
        await former.hang_up()
        other = await rig.worker()
        await rig.retry(run_id)
        assert [*other.leases] == [run_id]
    async with rig.running():
        await former.connect()
        await trio.sleep(3 * LOOK_SECONDS)
        assert former.frames("discard") == [{"type": "discard", "runId": run_id}]
        assert rig.run(run_id).status == "queued"


@pytest.mark.parametrize("ending", ["it is back", "it is revoked"])
@pytest.mark.parametrize("is_loss_noticed", [True, False])
async def test_a_terminals_edits_are_waited_for_while_their_worker_is_away(
    home, autojump_clock, is_loss_noticed, ending
):
    async with Rig(home).running() as rig:
        keeper, run_id = await retained_run(rig, "failed")
        keeper_id = rig.run(run_id).sandbox.worker_id
        await view(rig, run_id)
        await say(keeper, "attach-exit", code=0)
        other = await rig.worker()
        if is_loss_noticed:
            await keeper.hang_up()
        await rig.retry(run_id)
        await keeper.hang_up()
        await trio.sleep(HOUR)
        assert other.leases == {}
        assert f"`brevi worker revoke {keeper_id}`" in rig.run(run_id).queue_reason
        assert rig.run(run_id).need.label == "Worker needed"
        if ending == "it is back":
            keeper.leases.clear()
            await keeper.connect()
        else:
            rig.services.roster.revoke(keeper_id)
        await trio.sleep(60)
        assert [*(keeper if ending == "it is back" else other).leases] == [run_id]
        assert rig.run(run_id).need is None
