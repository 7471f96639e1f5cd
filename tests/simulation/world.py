"""A fleet on a mock clock: the real host services and worker link, under a seeded schedule of mishaps."""

import json
import random
from collections import defaultdict
from contextlib import asynccontextmanager, closing, suppress

import trio

from brevi.nurseries.branches import start_core
from brevi.protocol.actors import OPERATOR
from brevi.protocol.channel import ChannelClosedError
from brevi.protocol.errors import BreviError
from brevi.protocol.events import LogEvent
from brevi.protocol.frames import Patch, RunComplete, WorkerCapabilities
from brevi.protocol.runs import Proof, RunResult
from brevi.protocol.tasks import NewTask
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import FINISHED
from brevi.services.sockets.worker import serve_worker
from brevi.services.wiring import Services
from brevi.store.leases import COMPLETED, load_lease
from brevi.store.store import Store
from brevi.system.clock import timestamp
from brevi_worker.link.credentials import WorkerCredentials
from brevi_worker.link.leases import HeldLeases
from brevi_worker.link.link import Link
from tests.simulation.wires import Route

COMMIT = "c" * 40
CONFIG = {
    "repos": {"web": {"remote": "ssh://git.test/web"}},
    "agent": {"command": "exec", "args": ["true"]},
    "fleet": {"heartbeatTimeoutSeconds": 30, "reconnectGraceSeconds": 10},
}
CAPABILITIES = WorkerCapabilities(
    os="linux", arch="x64", max_concurrency=2, version="0", agent_commands=["exec"], features=["proof", "batch"]
)


class Ledger:
    """What really happened, to hold the host's records against."""

    def __init__(self):
        self.said = defaultdict(int)  # events, by (run, lease)
        self.executing = defaultdict(set)  # leases, by run
        self.acked = defaultdict(int)
        self.completed = set()
        self.endings = {}  # by lease: when, and why
        self.counts = defaultdict(int)

    def overhear(self, message):
        frame = json.loads(message)
        if frame["type"] == "lease-ack":
            assert frame["seq"] >= self.acked[frame["leaseId"]], "an ack was taken back"
            self.acked[frame["leaseId"]] = frame["seq"]
        elif frame["type"] == "run-complete-ack":
            self.completed.add(frame["leaseId"])


class SimulatedHost:
    def __init__(self, world, home):
        self.world, self.home = world, home
        self.services = self.nursery = self.stopped = None
        self.is_disk_full = False
        self._watched = {}
        home.mkdir()
        (home / "config.json").write_text(json.dumps(CONFIG))

    async def live(self, task_status=trio.TASK_STATUS_IGNORED):
        self.stopped = trio.Event()
        with Store(self.home, self._slow_disk) as store:
            self._store = store
            self._check_promises(store)
            services = Services(store)
            self._watched = {}
            services.roster.reactions.add(lambda: self._note_endings(services))
            services.restore()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(store.write_forever)
                start_core(nursery, services)
                self.services, self.nursery = services, nursery
                task_status.started()
        self.stopped.set()

    async def kill(self):
        self.services = None
        self.nursery.cancel_scope.cancel()
        await self.stopped.wait()

    async def answer(self, end):
        try:
            await serve_worker(self.services, end)
        finally:
            end.close()

    async def _slow_disk(self, write):
        await trio.sleep(self.world.random.choice([0.001, 0.01, 1.5]))
        # The logs are written and the transaction is not, as when the disk fills between the two.
        self._store._writer.execute(f"PRAGMA query_only={int(self.is_disk_full)}")
        write()
        await trio.sleep(self.world.random.choice([0, 0.5]))

    def _check_promises(self, store):
        ledger = self.world.ledger
        for lease_id, seq in ledger.acked.items():
            row = load_lease(store, lease_id)
            assert (row.watermark if row else 0) >= seq, "an acknowledged frame did not survive the crash"
        for lease_id in ledger.completed:
            row = load_lease(store, lease_id)
            assert (row and row.ending) == COMPLETED, "an acknowledged completion did not survive the crash"

    def _note_endings(self, services):
        endings = self.world.ledger.endings
        for key, lease in self._watched.items():
            if lease.row.ending:
                endings[key] = (trio.current_time(), lease.row.ending)
        self._watched = dict(services.leases.live)
        for key in self._watched:
            endings.pop(key, None)  # its ending was never committed
        runs = [lease.row.run_id for lease in self._watched.values()]
        assert len(runs) == len(set(runs)), "a run has two live leases"


class SimulatedWorker:
    def __init__(self, world, home, token):
        self.world, self.home, self.token = world, home, token
        self.route = Route(lambda: world.random.choice([0.001, 0.001, 0.05, 0.8]))
        self.leases = self.scope = self.stopped = None
        home.mkdir()

    async def live(self):
        self.stopped = trio.Event()
        with suppress(BreviError):  # revoked while it was down
            await self._work(WorkerCredentials.load(self.home, "http://host", self.token))
        self.stopped.set()

    async def _work(self, credentials):
        async with trio.open_nursery() as nursery:
            self.scope = nursery.cancel_scope
            leases = HeldLeases(nursery, self.home / "spool", self, 2, run_blocking=self._sync, spool_capacity=1200)
            with closing(leases):
                self.leases = leases
                with suppress(BreviError):
                    await Link(
                        self._dial, credentials, "w", CAPABILITIES, leases, self, self.world.random.random
                    ).keep()
                nursery.cancel_scope.cancel()
        self.leases = None

    async def stop(self, *, gracefully):
        if self.leases:
            if gracefully:
                await self.leases.hand_back(1.5)
            if self.leases:
                self.leases.close()
            self.scope.cancel()
        await self.stopped.wait()

    async def _sync(self, sync):
        await trio.sleep(0.01)

    @asynccontextmanager
    async def _dial(self, _credentials):
        await trio.sleep(self.route.latency())
        host = self.world.host
        if host.services is None or self.route.is_partitioned:
            raise ChannelClosedError
        near, far = self.route.connect(self.world.ledger.overhear)
        host.nursery.start_soon(host.answer, far)
        try:
            yield near
        finally:
            near.close()

    async def execute(self, dispatch, reporter, _controls):
        ledger, run_id, lease_id = self.world.ledger, dispatch.run.id, dispatch.lease.id
        for other in ledger.executing[run_id] if lease_id not in ledger.endings else ():
            _, why = ledger.endings.get(other, (0, None))
            self.world.require(why, "a run executes under two live leases")
            self.world.require("expired" not in (why or ""), "a worker went on past its lease")
        ledger.executing[run_id].add(lease_id)
        try:
            return await self._do_run(run_id, lease_id, reporter)
        finally:
            ledger.executing[run_id].remove(lease_id)

    async def _do_run(self, run_id, lease_id, reporter):
        ledger, chance = self.world.ledger, self.world.random
        reporter.patch(Patch(status="running"))
        for _ in range(chance.randint(1, 5)):
            for _ in range(chance.randint(1, 6)):
                text = f"{lease_id} {ledger.said[run_id, lease_id]}"
                reporter.event(LogEvent(run_id=run_id, ts=timestamp(), stream="stdout", text=text).to_json())
                ledger.said[run_id, lease_id] += 1
            await reporter.room()
            await trio.sleep(chance.choice([0.1, 5, 25]))
        asked_at = trio.current_time()
        await reporter.confirm_lease()
        ended_at, _ = ledger.endings.get(lease_id, (asked_at, None))
        self.world.require(ended_at >= asked_at, "a worker was allowed to push after its lease had ended")
        result = RunResult(branch="brevi/x", commit=COMMIT)
        reporter.patch(Patch(result=result, proof=Proof(commit=COMMIT, status="green")))
        await trio.sleep(chance.choice([0, 3]))
        return RunComplete(outcome="completed", result=result)


class World:
    def __init__(self, seed, directory):
        self.random = random.Random(seed)
        self.directory = directory
        self.ledger = Ledger()
        self.host = SimulatedHost(self, directory / "host")
        self.workers = []
        self.run_ids = []
        self._violations = []

    def require(self, condition, complaint):
        """For checks inside the executor, whose exceptions the link would report as a failed run."""
        if not condition:
            self._violations.append(complaint)

    async def play(self):
        async with trio.open_nursery() as self.nursery:
            await self.nursery.start(self.host.live)
            self._add_worker()
            self._add_worker()
            tasks = self.host.services.tasks
            self.run_ids = [tasks.create(NewTask(title="t", priority=n), OPERATOR).run_id for n in (1, 2, 3)]
            await self.host.services.store.committed()
            async with trio.open_nursery() as mishaps:
                for _ in range(self.random.randint(2, 7)):
                    await trio.sleep(self.random.choice([0.002, 0.3, 2, 9, 20]) * self.random.random())
                    mishaps.start_soon(self.random.choice(self._mishaps()))
            await self._settle()
            await self._audit()
            self.nursery.cancel_scope.cancel()

    def _mishaps(self):
        network = [self._drop, self._drop, self._partition, self._partition]
        machines = [self._kill_host, self._kill_host, self._restart_worker, self._restart_worker, self._fill_disk]
        return [*network, *machines, self._cancel_and_retry, self._drain, self._revoke]

    async def _a_while(self):
        await trio.sleep(self.random.choice([0.5, 8, 33, 70]) * (0.5 + self.random.random()))

    def _add_worker(self):
        token = self.host.services.roster.mint_pairing_token()
        worker = SimulatedWorker(self, self.directory / f"worker-{len(self.workers)}", token)
        self.workers.append(worker)
        self.nursery.start_soon(worker.live)

    def _some_enrolled(self):
        workers = [*self.host.services.roster.workers] if self.host.services else []
        return self.random.choice(workers) if workers else None

    async def _drop(self):
        for end in self.random.choice(self.workers).route.ends:
            if self.random.random() < 0.7:
                end.sever()

    async def _partition(self):
        route = self.random.choice(self.workers).route
        route.partition(True)
        await self._a_while()
        route.partition(False)

    async def _kill_host(self):
        if self.host.services:
            await self.host.kill()
            await self._a_while()
            await self.nursery.start(self.host.live)

    async def _restart_worker(self):
        worker = self.random.choice(self.workers)
        if worker.leases and not getattr(worker, "is_restarting", False):
            worker.is_restarting = True
            await worker.stop(gracefully=self.random.random() < 0.4)
            await self._a_while()
            self.nursery.start_soon(worker.live)
            await trio.sleep(0.001)
            worker.is_restarting = False

    async def _fill_disk(self):
        self.host.is_disk_full = True
        await self._a_while()
        self.host.is_disk_full = False

    async def _cancel_and_retry(self):
        run_id = self.random.choice(self.run_ids)
        if services := self.host.services:
            services.runs.apply(run_id, events.Cancel(), OPERATOR)
        await self._a_while()
        if (services := self.host.services) and self.random.random() < 0.6:
            with suppress(BreviError):
                services.controls.retry(run_id, OPERATOR)

    async def _drain(self):
        if worker_id := self._some_enrolled():
            self.host.services.roster.set_state(worker_id, "draining")

    async def _revoke(self):
        if worker_id := self._some_enrolled():
            self.host.services.roster.revoke(worker_id)

    async def _settle(self):
        services = self.host.services
        self._add_worker()
        for _ in range(90):
            await trio.sleep(10)
            if not (services.runs.unfinished or any(worker.leases and worker.leases.held for worker in self.workers)):
                break
        await trio.sleep(5)

    async def _audit(self):
        services = self.host.services
        assert not self._violations, self._violations[0]
        assert not any(worker.leases and worker.leases.held for worker in self.workers), "a worker still claims a lease"
        assert not [name for name in task_names(trio.lowlevel.current_task()) if name.startswith("lease ")]
        for run_id in self.run_ids:
            run = services.runs.get(run_id).run
            assert run.status in FINISHED, "a run never ended"
            assert run.error_code in (None, "interrupted"), run.error
            assert all(attempt.outcome for attempt in run.attempts)
            blocks = await services.history.read(run_id, after=None, before=None, limit=None)
            lines = b"".join(blocks)
            services.history.file_tail(run_id)
            await services.store.committed()
            assert lines == services.store.log_path(run_id).read_bytes()
            self._audit_log(run_id, [event["text"] for event in map(json.loads, lines.splitlines()) if "text" in event])
            self.ledger.counts[run.status] += 1

    def _audit_log(self, run_id, texts):
        """Each event is there once and in order, or a line where it belongs says that it was lost."""
        expected, current, excused = defaultdict(int), None, 0
        cut_short = set()
        for text in texts:
            first, _, rest = text.partition(" ")
            if first.startswith("ls-"):
                assert int(rest) == expected[first] + excused, f"{text} follows {expected[first] - 1}"
                expected[first], current, excused = int(rest) + 1, first, 0
            elif "were lost" in text:
                excused += int(first)
                self.ledger.counts["shed"] += 1
            elif first == "Interrupted:":
                cut_short.add(current)
                excused = 0
                self.ledger.counts["expired" if "expired" in text else "interrupted"] += 1
            elif "already pushed" in text:
                self.ledger.counts["adopted"] += 1
            if excused and self._ends_in_gap(run_id, current, expected[current] + excused):
                expected[current], excused = expected[current] + excused, 0
        for (said_in, lease_id), count in self.ledger.said.items():
            if said_in == run_id and expected[lease_id] != count:
                assert load_lease(self.host.services.store, lease_id).ending != COMPLETED, "events went missing"
                assert cut_short, "a loss was not recorded"

    def _ends_in_gap(self, run_id, lease_id, reached):
        return lease_id and self.ledger.said[run_id, lease_id] == reached


def task_names(task):
    yield task.name
    for nursery in task.child_nurseries:
        for child in nursery.child_tasks:
            yield from task_names(child)
