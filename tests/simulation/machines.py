"""The machines of the simulation: the real host services, and the real worker link around a scripted agent."""

import json
import time
from contextlib import asynccontextmanager, closing, suppress

import trio

from brevi.nurseries.branches import background_work, start_core
from brevi.protocol.errors import BreviError
from brevi.protocol.work.events import LogEvent
from brevi.protocol.work.follow_ups import ThreadReply
from brevi.protocol.work.runs import AgentQuestion, Proof, RunResult
from brevi.protocol.worker.channel import ChannelClosedError
from brevi.protocol.worker.frames import RECEIPTS_FEATURE, Outage, Patch, RunComplete, WorkerCapabilities
from brevi.rules.remotes import branch_for
from brevi.services.sockets.worker import serve_worker
from brevi.services.wiring import Services
from brevi.store.store import Store
from brevi.store.tables.leases import COMPLETED, load_lease
from brevi.system.calendar import Calendar
from brevi.system.clock import timestamp
from brevi_worker.link.credentials import WorkerCredentials
from brevi_worker.link.leases import HeldLeases
from brevi_worker.link.link import Link
from brevi_worker.outage import OutageError
from tests.doubles.memory_forge import registered
from tests.simulation.wires import Route

CONFIG = {
    "repos": {"web": {"remote": "ssh://git.test/web"}},
    "agent": {"command": "exec", "args": ["true"]},
    "autopilot": {"quietSeconds": 0},
    "fleet": {"heartbeatTimeoutSeconds": 30, "reconnectGraceSeconds": 10},
}
CAPABILITIES = WorkerCapabilities(
    os="linux",
    arch="x64",
    max_concurrency=2,
    version="0",
    agent_commands=["exec"],
    features=["proof", "batch", "steer", RECEIPTS_FEATURE],
)


class SimulatedHost:
    """A host on a slow disk, which can be killed and started again. Its background work is the forges' and probes."""

    def __init__(self, world, home):
        self.world = world
        self.home = home
        self.services = self.nursery = self.stopped = None
        self.is_disk_full = False
        self._watched = {}
        self._began = time.time()
        home.mkdir()
        repos = {key: {"remote": repo.url} for key, repo in world.repos.items()}
        (home / "config.json").write_text(json.dumps(CONFIG | {"repos": repos}))

    async def live(self, task_status=trio.TASK_STATUS_IGNORED):
        self.stopped = trio.Event()
        with Store(self.home, self._slow_disk) as store:
            self._store = store
            self._check_promises(store)
            with registered(*self.world.sites):
                services = Services(store, Calendar(lambda: self._began + trio.current_time()))
            self._watched = {}
            services.roster.load_reactions.add(lambda: self._note_endings(services))
            services.runs.reactions.add(self.world.see_change)
            services.restore()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(store.write_forever)
                start_core(nursery, services)
                for name, branch in background_work(services, temporary=False).items():
                    if name == "outage probes" or name.split()[0] in [site.name for site in self.world.sites]:
                        nursery.start_soon(branch, name=name)
                self.services = services
                self.nursery = nursery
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
        """At a start: what the last host acknowledged is on disk."""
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
        self.world.require(len(runs) == len(set(runs)), "a run has two live leases")


class SimulatedWorker:
    """A worker with its own route to the host. It is also its link's executor."""

    def __init__(self, world, home, token):
        self.world = world
        self.home = home
        self.token = token
        self.is_restarting = False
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

    async def execute(self, dispatch, reporter, controls):
        ledger = self.world.ledger
        run_id = dispatch.run.id
        lease_id = dispatch.lease.id
        self._check_git_access(dispatch)
        for other in ledger.executing[run_id] if lease_id not in ledger.endings else ():
            _, why = ledger.endings.get(other, (0, None))
            self.world.require(why, "a run executes under two live leases")
            self.world.require("expired" not in (why or ""), "a worker went on past its lease")
        ledger.executing[run_id].add(lease_id)
        try:
            return await self._do_run(dispatch, reporter, controls.inbox)
        except OutageError as error:
            return RunComplete(outcome="failed", error_code="outage", error=str(error), outage=error.outage)
        finally:
            ledger.executing[run_id].remove(lease_id)

    async def discard(self, run_id, *, is_delivered):
        """It keeps no workspaces."""

    def _check_git_access(self, dispatch):
        site = self.world.repos[dispatch.repo_key].site
        token = dispatch.config.git.token
        is_its_own = site in self.world.sites and token.endswith(site.name)
        self.world.require(is_its_own or not token, "a token went with a repository that is not on its forge")

    async def _do_run(self, dispatch, reporter, inbox):
        """Turns of the agent, each pushed and then checked, until one ends with a question or no steering waiting."""
        chance = self.world.random
        self._reach("fetch", dispatch, reporter)
        reporter.patch(Patch(status="running"))
        inbox.on_told = lambda messages: reporter.patch(Patch(steered_through=messages[-1].number))
        is_first_turn = True
        while is_first_turn or inbox.pending:
            is_first_turn = False
            if inbox.pending:
                inbox.mark_told(inbox.pending[-1].number)
            await self._talk(dispatch, reporter)
            self._reach("model", dispatch, reporter)
            self._reach("push", dispatch, reporter)
            result = await self._push(dispatch, reporter, inbox.told)
            if self.world.has_doubt() and not inbox.pending:
                question = AgentQuestion(text=f"Is {result.commit} right?")
                return RunComplete(outcome="waiting", result=result, question=question)
            await trio.sleep(chance.choice([0, 0, 2]))
            proof = Proof(commit=result.commit, status="red" if chance.random() < 0.07 else "green")
            reporter.patch(Patch(proof=proof))
            await trio.sleep(chance.choice([0, 3]))
        if proof.status == "red":
            return RunComplete(outcome="failed", result=result, error_code="red", error="The checks fail.")
        return RunComplete(outcome="completed", result=result)

    def _reach(self, dependency, dispatch, reporter):
        """Stop if the dependency is down. A run that has waited says that it is up, as a real worker's does."""
        if dependency in self.world.outages:
            self.world.ledger.counts[f"{dependency} outage"] += 1
            outage = Outage(dependency=dependency, has_unpushed_work=dependency == "push")
            raise OutageError(f"No {dependency} for now.", outage)
        if any(attempt.outcome == "waiting" for attempt in dispatch.run.attempts):
            reporter.patch(Patch(reached=dependency))

    async def _talk(self, dispatch, reporter):
        said = self.world.ledger.said
        chance = self.world.random
        speaker = (dispatch.run.id, dispatch.lease.id)
        for _ in range(chance.randint(1, 4)):
            for _ in range(chance.randint(1, 6)):
                text = f"{dispatch.lease.id} {said[speaker]}"
                reporter.event(LogEvent(run_id=dispatch.run.id, ts=timestamp(), stream="stdout", text=text).to_json())
                said[speaker] += 1
            if chance.random() < 0.3:
                reporter.patch(Patch(status="running"))  # a frame that is never shed, so it closes any gap
            await reporter.room()
            await trio.sleep(chance.choice([0.1, 5, 25]))

    async def _push(self, dispatch, reporter, steering):
        ledger = self.world.ledger
        asked_at = trio.current_time()
        await reporter.confirm_lease()
        ended_at, _ = ledger.endings.get(dispatch.lease.id, (asked_at, None))
        self.world.require(ended_at >= asked_at, "a worker was allowed to push after its lease had ended")
        branch = branch_for(dispatch.run.ticket.identifier)
        commit = self.world.repos[dispatch.repo_key].commit({}, branch=branch)
        ledger.steering_in[commit] = steering
        threads = dispatch.follow_up.thread_ids if dispatch.follow_up else []
        replies = [ThreadReply(thread_id=thread_id, text="Done") for thread_id in threads]
        result = RunResult(summary=f"Make {commit}", branch=branch, commit=commit, replies=replies)
        reporter.patch(Patch(result=result))
        return result
