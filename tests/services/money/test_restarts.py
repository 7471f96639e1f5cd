"""What a stop or a kill costs, through the real worker link."""

import shutil
from contextlib import asynccontextmanager, closing

import pytest
import trio

from brevi.protocol.work.runs import CostEntry, RunSandbox
from brevi.protocol.worker.channel import ChannelClosedError
from brevi.protocol.worker.frames import Patch, RunComplete, WorkerCapabilities
from brevi.services.sockets.worker import serve_worker
from brevi_worker.link.credentials import WorkerCredentials
from brevi_worker.link.leases import HeldLeases
from brevi_worker.link.link import Link
from tests.services.fleet.test_terminals import view
from tests.services.rig import HOUR, Rig
from tests.simulation.wires import Route

CAPABILITIES = WorkerCapabilities(
    os="linux", arch="x64", max_concurrency=1, version="0", agent_commands=["claude"], features=["proof", "receipts"]
)


class Machine:
    """A worker whose agent never ends, and calls a model when the test says so."""

    def __init__(self, rig, home):
        self.rig = rig
        self.home = home
        self.is_cut_off = False
        self.token = rig.services.roster.mint_pairing_token()

    @asynccontextmanager
    async def running(self):
        """Leaving the block is a kill, unless `leases.hand_back` came first."""
        credentials = WorkerCredentials.load(self.home, "http://host", self.token)
        async with trio.open_nursery() as nursery:
            self.leases = HeldLeases(nursery, self.home / "spool", self, 1)
            with closing(self.leases):
                nursery.start_soon(Link(self._dial, credentials, "w", CAPABILITIES, self.leases, self).keep)
                await trio.sleep(10)
                yield
                nursery.cancel_scope.cancel()

    def cut_off(self):
        self.is_cut_off = True
        self.end.close()

    def call_model(self, usd):
        self.allowance.charge(usd)
        self.reporter.patch(Patch(spent_usd=self.allowance.spent_usd))

    async def execute(self, dispatch, reporter, controls):
        self.reporter = reporter
        self.allowance = controls.allowance
        reporter.patch(Patch(status="running"))
        await trio.sleep_forever()

    async def attach(self, request, terminal):
        self.terminal = terminal
        await trio.sleep_forever()

    @asynccontextmanager
    async def _dial(self, _credentials):
        if self.is_cut_off:
            raise ChannelClosedError
        self.end, far = Route().connect()
        self.rig.nursery.start_soon(serve_worker, self.rig.services, far)
        with closing(self.end):
            yield self.end


def counted(rig, run_id):
    budgets = rig.services.budgets
    assert budgets.spent_on(rig.run(run_id).ticket.id) == budgets.spent_today()
    return budgets.spent_today()


@pytest.mark.parametrize("is_host_in_reach", [True, False])
async def test_clean_restarts_cost_no_budget_and_no_interruption(home, tmp_path, autojump_clock, is_host_in_reach):
    rig = Rig(home)
    async with rig.running():
        machine = Machine(rig, tmp_path)
        async with machine.running():
            pass  # it enrols
        run_id = await rig.task()
    for _ in range(7):
        machine.is_cut_off = False
        async with rig.running(), machine.running():
            assert rig.run(run_id).status == "running"
            assert counted(rig, run_id) == 0
            assert not rig.run(run_id).attempts[0].interruptions
            if not is_host_in_reach:
                machine.cut_off()
            await machine.leases.hand_back(1.5)


@pytest.mark.parametrize("seconds_away", [1, 600])
async def test_after_a_kill_the_count_ends_up_as_what_was_spent(home, tmp_path, autojump_clock, seconds_away):
    async with Rig(home).running() as rig:
        machine = Machine(rig, tmp_path)
        run_id = await rig.task()
        async with machine.running():
            machine.call_model(0.25)
            await trio.sleep(1)
            machine.cut_off()
            machine.call_model(0.5)
        await trio.sleep(seconds_away)
        assert counted(rig, run_id) == (0.25 if seconds_away == 1 else 2)
        machine.is_cut_off = False
        async with machine.running():
            assert counted(rig, run_id) == 0.75
            assert rig.run(run_id).attempts[0].interruptions == 1
            restored = CostEntry(label="implement", provider="claude", cost_usd=0.75)
            machine.reporter.patch(Patch(costs=[restored]))  # as a run does that goes on from its journal
            await trio.sleep(60)
            assert counted(rig, run_id) == 0.75
            assert not machine.leases.due_receipts()


@pytest.mark.parametrize("seconds_away", [1, 600])
@pytest.mark.parametrize("are_reports_lost", [False, True])  # as on a full disk, or in a crash of the machine
async def test_a_kill_counts_what_was_spent_and_the_calls_in_flight(
    home, tmp_path, autojump_clock, seconds_away, are_reports_lost
):
    async with Rig(home).running() as rig:
        machine = Machine(rig, tmp_path)
        run_id = await rig.task()
        async with machine.running():
            machine.cut_off()
            machine.allowance.estimate("answered", 0.5)
            machine.allowance.estimate("in flight", 0.125)
            machine.allowance.charge(0.25, "answered")
        if are_reports_lost:
            shutil.rmtree(tmp_path / "spool")
        await trio.sleep(seconds_away)
        machine.is_cut_off = False
        async with machine.running():
            assert counted(rig, run_id) == 0.375
            assert len([*(tmp_path / "receipts").iterdir()]) == 1  # the new lease's


async def test_what_was_presumed_stays_when_the_workers_receipt_is_damaged(home, tmp_path, autojump_clock):
    async with Rig(home).running() as rig:
        machine = Machine(rig, tmp_path)
        run_id = await rig.task()
        async with machine.running():
            machine.call_model(0.25)
        for receipt in (tmp_path / "receipts").iterdir():
            receipt.write_bytes(bytes(512))
        async with machine.running():
            assert counted(rig, run_id) == 2


async def test_a_terminal_that_a_restart_cuts_off_counts_for_what_it_spent(home, tmp_path, autojump_clock):
    async with Rig(home).running() as rig:
        machine = Machine(rig, tmp_path)
        run_id = await rig.task()
        async with machine.running():
            kept = RunSandbox(retained_until=rig.calendar.stamp(HOUR))
            machine.reporter.complete(RunComplete(outcome="completed", agent_session_id="talk", sandbox=kept))
            await trio.sleep(1)
            await view(rig, run_id)
            machine.terminal.allowance.charge(0.25)
        await trio.sleep(1)
        assert counted(rig, run_id) == 5
        async with machine.running():
            assert counted(rig, run_id) == 0.25
            assert not machine.leases.due_receipts()


async def test_a_receipt_counts_once_and_only_from_the_leases_own_worker(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        worker = await rig.worker()
        run_id = await rig.task()
        heartbeat = {"type": "heartbeat", "receipts": [{"leaseId": worker.leases.pop(run_id)["id"], "spentUsd": 0.5}]}
        await worker.hang_up()
        await trio.sleep(200)
    async with rig.running():
        stranger = await rig.worker(agents=["exec"])
        await stranger.send(heartbeat)
        assert counted(rig, run_id) == 2
        await worker.connect(agents=["exec"])
        await worker.send(heartbeat)
        await worker.send(heartbeat)
        assert counted(rig, run_id) == 0.5
        assert "the budgets count $1.50 less" in rig.console(run_id)
