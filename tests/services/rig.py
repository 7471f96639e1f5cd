"""The host's services in this process, on a mock clock, with scripted workers."""

import json
from contextlib import asynccontextmanager, suppress
from datetime import datetime

import trio

from brevi.nurseries.branches import background_work, start_core
from brevi.protocol.actors import OPERATOR
from brevi.protocol.v1.tasks import NewTask
from brevi.protocol.work.runs import Ticket
from brevi.protocol.worker.channel import ChannelClosedError
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunNotes
from brevi.services.sockets.worker import serve_worker
from brevi.services.wiring import Services
from brevi.store.event_log import read_lines
from brevi.store.store import Store
from brevi.store.tables.runs import committed_log
from brevi.system.calendar import Calendar
from tests.simulation.wires import Route
from tests.sockets import frame, register_frame

HOUR = 3600
FEATURES = ("proof", "steer", "attach", "commit-rules")
CONFIG = {"repos": {"web": {"remote": "ssh://git.test/web"}}, "agent": {"anthropicApiKey": "first-key"}}


async def settle():
    await trio.sleep(0.001)  # the mock clock moves only once every task has done all it can


class Rig:
    """`async with Rig(home).running() as rig:` It may be started again on the same state."""

    # All of the host's background work runs, but for these. They wake every few seconds, and a test passes days.
    LEFT_OUT = ("config watch", "log filing")

    def __init__(self, home, **config):
        self.home = home
        self.slept = 0  # seconds that passed for the wall clock alone
        self._morning = datetime(2027, 3, 2, 9).astimezone().timestamp()
        self.calendar = Calendar(lambda: self._morning + trio.current_time() + self.slept)
        (home / "config.json").write_text(json.dumps(CONFIG | config))

    @asynccontextmanager
    async def running(self):
        async def inline(write):
            write()

        with Store(self.home, inline) as store:
            services = Services(store, self.calendar)
            self.services = services
            self.prepare(services)
            services.restore()
            async with trio.open_nursery() as self.nursery:
                self.nursery.start_soon(store.write_forever)
                start_core(self.nursery, services)
                for name, branch in background_work(services, temporary=False).items():
                    if name not in self.LEFT_OUT:
                        self.nursery.start_soon(branch, name=name)
                yield self
                await settle()
                await store.caught_up()  # as the host does when it stops
                self.nursery.cancel_scope.cancel()

    def prepare(self, services):
        """For a subclass to adjust the services before anything runs."""

    async def worker(self, auth=None, **register):
        worker = Script(self, auth or {"kind": "pairing", "token": self.services.roster.mint_pairing_token()})
        await worker.connect(**register)
        return worker

    async def task(self, **fields):
        run_id = self.services.tasks.create(NewTask(title="Do it", **fields), OPERATOR).run_id
        await settle()
        return run_id

    async def ticket(self, **fields):
        """The run of a ticket from a tracker, which brevi cannot refuse as it would a task."""
        name = f"ENG-{len(self.services.runs.unfinished) + 1}"
        ticket = Ticket(id=name, identifier=name, title="Do it", repo="web", updated_at=self.calendar.stamp(), **fields)
        run_id = self.services.runs.create(ticket, RunNotes(), OPERATOR).id
        await settle()
        return run_id

    async def configure(self, **patch):
        self.services.settings.save(patch)
        await settle()

    async def retry(self, run_id):
        await self.services.retries.retry(run_id, OPERATOR)
        await settle()

    async def steer(self, run_id, text):
        self.services.controls.steer(run_id, text, OPERATOR)
        await settle()

    def cancel(self, run_id):
        self.services.runs.apply(run_id, events.Cancel(), OPERATOR)

    def state(self, run_id):
        return self.services.runs.get(run_id)

    def run(self, run_id):
        return self.state(run_id).run

    def console(self, run_id):
        store = self.services.store
        return b"".join(read_lines(store.log_path(run_id), committed_log(store, run_id), skip=0, count=2**31)).decode()


class Script:
    """A worker that keeps its leases alive, and otherwise does only what the test says."""

    def __init__(self, rig, auth):
        self.rig = rig
        self.auth = auth
        self.heard = []
        self.leases = {}  # by run
        self.dispatches = {}  # the last, by run
        self._seqs = {}

    async def connect(self, *, slots=1, agents=("claude", "codex", "exec"), features=FEATURES):
        async def answer(end):
            await serve_worker(self.rig.services, end)
            end.close()

        self.end, far = Route().connect()
        self.rig.nursery.start_soon(answer, far)
        self.rig.nursery.start_soon(self._listen, self.end)
        self.rig.nursery.start_soon(self._beat, self.end)
        leases = self.leases.values()
        await self.send(register_frame(self.auth, slots=slots, agents=agents, features=features, leases=leases))

    async def hang_up(self):
        self.end.close()
        await settle()

    async def send(self, message):
        await self.end.send(json.dumps(message).encode())
        await settle()

    async def report(self, run_id, kind, **fields):
        lease = self.leases[run_id]
        self._seqs[lease["id"]] = self._seqs.get(lease["id"], 0) + 1
        if kind == "run-complete":
            del self.leases[run_id]
        await self.send(frame(lease, kind, seq=self._seqs[lease["id"]], **fields))

    async def patch(self, run_id, **patch):
        await self.report(run_id, "run-patch", patch=patch)

    async def complete(self, run_id, outcome="completed", **fields):
        await self.report(run_id, "run-complete", outcome=outcome, **fields)

    async def fail(self, run_id, code, **fields):
        await self.complete(run_id, "failed", errorCode=code, error=f"Stopped by {code}.", **fields)

    def allowance(self, run_id):
        lease = self.leases[run_id]
        terms = [lease, *(ack for ack in self.frames("lease-ack") if ack["leaseId"] == lease["id"])][-1]
        return terms.get("allowanceUsd"), terms.get("allowanceEnds")

    def frames(self, kind):
        return [message for message in self.heard if message["type"] == kind]

    async def _listen(self, end):
        with suppress(ChannelClosedError):
            while True:
                self.heard.append(message := json.loads(await end.receive()))
                if "credential" in message:
                    self.auth = {"kind": "credential", "workerId": message["workerId"], "secret": message["credential"]}
                if message["type"] == "dispatch":
                    self.leases[message["run"]["id"]] = message["lease"]
                    self.dispatches[message["run"]["id"]] = message

    async def _beat(self, end):
        with suppress(ChannelClosedError):
            while True:
                await trio.sleep(40)
                claims = [lease["id"] for lease in self.leases.values()]
                await end.send(json.dumps({"type": "heartbeat", "leaseIds": claims}).encode())
