"""A fleet and two forges on a mock clock, under a seeded schedule of mishaps and of what people do."""

import random
from contextlib import suppress
from functools import partial

import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import BreviError
from brevi.protocol.v1.tasks import NewTask
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.questions import with_question
from tests.doubles.memory_forge import MemorySite
from tests.simulation.audit import Ledger, audit_change, audit_end
from tests.simulation.machines import SimulatedHost, SimulatedWorker

# Each is a method of `World`. One that is listed twice happens twice as often.
NETWORK = ("drop", "drop", "partition", "partition")
MACHINES = ("kill_host", "kill_host", "restart_worker", "restart_worker", "stop_worker_cleanly", "drain", "revoke")
DISK = ("fill_disk", "free_disk_in_partition")
FORGES = ("disconnect_forge", "revoke_token", "forge_outage", "lose_answer")
OUTAGES = ("fetch_outage", "push_outage", "model_outage")
OPERATOR_ACTS = ("cancel_and_retry", "cancel_and_retry", "steer", "steer", "steer", "steer")
REVIEWER_ACTS = ("follow_up", "review", "merge", "merge", "close_and_reopen", "close_and_reopen")
EVERYTHING = (*NETWORK, *MACHINES, *DISK, *FORGES, *OUTAGES, *OPERATOR_ACTS, *REVIEWER_ACTS)
PASSING = (*OUTAGES, "forge_outage", "stop_worker_cleanly")  # these must cost a run nothing
POLL_SECONDS = 15


class World:
    """One seed's story: three runs meet mishaps, and then a follow-up of one of them meets more."""

    def __init__(self, seed, directory, mishaps=EVERYTHING):
        self.random = random.Random(seed)
        self._doubts = random.Random(f"doubts {seed}")
        self.directory = directory
        self.ledger = Ledger()
        self.violations = []
        self.sites = [MemorySite(name, self._forge_latency) for name in ("alpha", "beta")]
        plain_git = MemorySite("git")  # the host has no connector for it
        self.repos = {site.name: site.add_repo("acme/web") for site in (*self.sites, plain_git)}
        self.host = SimulatedHost(self, directory / "host")
        self.workers = []
        self.run_ids = []
        self.outages = []  # the dependencies that are down, each once for every outage of it
        self.is_only_passing = set(mishaps) <= set(PASSING)
        self._mishaps = mishaps
        self._in_focus = None  # the run that last got somewhere, at which most mishaps are aimed
        self._progress = trio.Event()

    def require(self, condition, complaint):
        """For checks inside an executor or a reaction, where an exception would be contained."""
        if not condition:
            self.violations.append(complaint)

    def see_change(self, change):
        audit_change(self, change)
        if change.has_new_stage or change.before.run.proof != change.after.run.proof:
            self._in_focus = change.after.id
            self._progress.set()
            self._progress = trio.Event()

    def has_doubt(self):
        """Whether an agent stops to ask. It does so only where there are people to answer."""
        return "steer" in self._mishaps and self._doubts.random() < 0.1

    def is_any_lease_held(self):
        return any(worker.leases and worker.leases.held for worker in self.workers)

    async def play(self):
        async with trio.open_nursery() as self.nursery:
            await self.nursery.start(self.host.live)
            self._add_worker()
            self._add_worker()
            for priority, repo in enumerate(("alpha", "beta", self.random.choice(["alpha", "git"])), 1):
                task = self.host.services.tasks.create(NewTask(title="t", repo=repo, priority=priority), OPERATOR)
                self.run_ids.append(task.run_id)
            await self.host.services.store.committed()
            await self._meet_mishaps()
            await self._settle()
            if "follow_up" in self._mishaps:
                await self.random.choice([self._follow_up, self._review])()
                await self._meet_mishaps()
                await self._settle()
            await audit_end(self)
            self.nursery.cancel_scope.cancel()

    async def _meet_mishaps(self):
        """Start a few, which overlap. Some come just after a run has got somewhere, where the narrow windows are."""
        async with trio.open_nursery() as mishaps:
            for _ in range(self.random.randint(2, 7)):
                if self.random.random() < 0.4:
                    with trio.move_on_after(30):
                        await self._progress.wait()
                await trio.sleep(self.random.choice([0.002, 0.3, 2, 9]) * self.random.random())
                mishaps.start_soon(getattr(self, f"_{self.random.choice(self._mishaps)}"))

    async def _settle(self):
        """Wait until nothing has been left to do for as long as the watch needs to find more."""
        services = self.host.services
        quiet_polls = 0
        for _ in range(90):
            workers = services.roster.workers.values()
            if not any(worker.connection and worker.enrolment.state == "active" for worker in workers):
                self._add_worker()
            await trio.sleep(POLL_SECONDS)
            for state in [*services.runs.unfinished.values()]:
                if state.run.question:
                    await self._steer(state.id)
            is_busy = services.runs.unfinished or self.is_any_lease_held()
            quiet_polls = 0 if is_busy else quiet_polls + 1
            if quiet_polls == 3:
                return

    def _forge_latency(self):
        return self.random.choice([0.01, 0.01, 0.3, 2])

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

    def _some_run(self):
        return self._in_focus if self.random.random() < 0.7 else self.random.choice(self.run_ids)

    def _some_pull(self):
        """A run and its open pull request: the run in focus if that has one. Both are None if no run has."""
        if self.host.services:
            open_pulls = {pull.url: pull for repo in self.repos.values() for pull in repo.pulls if not pull.ending}
            for run_id in (self._some_run(), *self.run_ids):
                if pull := open_pulls.get(self.host.services.runs.get(run_id).run.pr_url):
                    return run_id, pull
        return None, None

    def _set_saved_token(self, site, token):
        site.saved_token = token
        if self.host.services:
            self.host.services.settings.reactions.tell()

    async def _ask_host(self, request):
        """Make a request that waits, as the API would: it ends with the host, and may be refused."""

        async def serve():
            try:
                with suppress(BreviError):
                    await request(services)
            finally:
                answered.set()

        if services := self.host.services:
            answered = trio.Event()
            self.host.nursery.start_soon(serve)
            await answered.wait()

    # The network and the machines.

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
        await self._restart(self.random.choice(self.workers), self._a_while, gracefully=self.random.random() < 0.4)

    async def _stop_worker_cleanly(self):
        """As for an upgrade: each connected worker in turn, and each is soon back."""
        for worker in [*self.workers]:
            if worker.leases and worker.leases.link.is_connected:
                await self._restart(worker, partial(trio.sleep, 2), gracefully=True)

    async def _restart(self, worker, stay_down, *, gracefully):
        if worker.leases and not worker.is_restarting:
            worker.is_restarting = True
            await worker.stop(gracefully=gracefully)
            await stay_down()
            self.nursery.start_soon(worker.live)
            await trio.sleep(0.001)
            worker.is_restarting = False

    async def _fill_disk(self):
        self.host.is_disk_full = True
        await self._a_while()
        self.host.is_disk_full = False

    async def _free_disk_in_partition(self):
        """What the workers send meanwhile then reaches a host that has yet to ask for a replay."""
        self.host.is_disk_full = True
        await trio.sleep(self.random.choice([6, 12]))
        routes = [worker.route for worker in self.workers]
        for route in routes:
            route.partition(True)
        await trio.sleep(6)
        self.host.is_disk_full = False
        await trio.sleep(10)
        for route in routes:
            route.partition(False)

    async def _drain(self):
        if worker_id := self._some_enrolled():
            self.host.services.roster.set_state(worker_id, "draining")

    async def _revoke(self):
        if worker_id := self._some_enrolled():
            self.host.services.roster.revoke(worker_id)

    # What a worker depends on.

    async def _fetch_outage(self):
        await self._outage("fetch")

    async def _push_outage(self):
        await self._outage("push")

    async def _model_outage(self):
        await self._outage("model")

    async def _outage(self, dependency):
        self.outages.append(dependency)
        await self._a_while()
        self.outages.remove(dependency)

    # The forges.

    async def _disconnect_forge(self):
        site = self.random.choice(self.sites)
        self._set_saved_token(site, "")
        await self._a_while()
        self._set_saved_token(site, site.token)

    async def _revoke_token(self):
        """The operator connects again later, and perhaps as someone else."""
        site = self.random.choice(self.sites)
        site.token = f"token-{site.next_id()}-of-{site.name}"
        site.viewer = self.random.choice(["operator", "maintainer"])
        await self._a_while()
        self._set_saved_token(site, site.token)

    async def _forge_outage(self):
        site = self.random.choice(self.sites)
        site.is_down = True
        await self._a_while()
        site.is_down = False

    async def _lose_answer(self):
        self.random.choice(self.sites).lose_answer()

    # What people do.

    async def _cancel_and_retry(self):
        run_id = self._some_run()
        if services := self.host.services:
            services.runs.apply(run_id, events.Cancel(), OPERATOR)
        await self._a_while()
        if (services := self.host.services) and self.random.random() < 0.6:
            with suppress(BreviError):
                services.controls.retry(run_id, OPERATOR)

    async def _steer(self, run_id=None):
        """To a run that has asked, this is the answer."""
        run_id = run_id or self._some_run()
        message = f"Also do {self.random.random()}"

        async def steer(services):
            question = services.runs.get(run_id).run.question
            services.controls.steer(run_id, message, OPERATOR)
            await services.store.committed()
            self.ledger.steering[run_id].append(with_question(question, message) if question else message)
            self.ledger.counts["question answered"] += question is not None

        await self._ask_host(steer)

    async def _follow_up(self):
        run_id, pull = self._some_pull()
        if pull:
            await self._ask_host(lambda services: services.pull_requests.follow_up(run_id, OPERATOR))

    async def _review(self):
        """It returns when autopilot has had time to start a round."""
        _, pull = self._some_pull()
        if pull:
            pull.start_thread("app.py", "Rename this")
            await trio.sleep(POLL_SECONDS)

    async def _merge(self):
        _, pull = self._some_pull()
        if pull and not pull.draft:
            pull.merge()
            await self._perhaps_look_at(pull)

    async def _close_and_reopen(self):
        _, pull = self._some_pull()
        if pull:
            pull.close()
            await self._perhaps_look_at(pull)
            await self._a_while()
            if self.random.random() < 0.8:
                pull.reopen()
                await self._perhaps_look_at(pull)

    async def _perhaps_look_at(self, pull):
        """Open it in the dashboard, so that the host learns of a change while a poll may be on its way."""
        if self.random.random() < 0.5:
            await self._ask_host(
                lambda services: services.pull_requests.refresh(services.accounts.forges.pull_at(pull.url))
            )
