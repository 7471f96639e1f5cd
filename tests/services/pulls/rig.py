"""The host's services on a mock clock, with a scripted worker that pushes into the GitHub double."""

from contextlib import asynccontextmanager
from unittest.mock import patch

import httpx
import trio
from trio.to_thread import run_sync as run_in_thread

from brevi.protocol.actors import OPERATOR
from brevi.rules.pulls.stats import summarise
from brevi.store.tables.pulls import tallies_since
from tests.services.rig import Rig, settle

POLL = 16
BURST = 2 * POLL + 30


class PullRig(Rig):
    """It calls the double without a socket, which the mock clock would not wait for."""

    def __init__(self, home, repo):
        super().__init__(home, github=repo.github.settings, repos={"web": {"remote": repo.name}})
        self.repo = repo
        self.script = None

    @property
    def service(self):
        """The double that answers."""
        return self.repo.github

    def prepare(self, services):
        services.accounts.client = httpx.AsyncClient(transport=httpx.MockTransport(self._serve))

    @asynccontextmanager
    async def running(self):
        with patch("trio.to_thread.run_sync", _without_a_thread):
            async with super().running():
                self.script = await self.worker(self.script and self.script.auth, slots=3)
                yield self

    def _serve(self, sent):
        return self.service.answer_in_process(sent)

    async def open_pull(self, **options):
        run_id = await self.task()
        await self.deliver(run_id, **options)
        return run_id, self.repo.pulls[-1]

    async def deliver(self, run_id, *, pushes=True, status="green", usd=None, replies=(), **fields):
        branch = f"brevi/{self.run(run_id).ticket.identifier.lower()}"
        files = {"app.py": f"{self.script.leases[run_id]['id']}\n"}
        commit = self.repo.commit(files, branch=branch) if pushes else self.repo.branches[branch]
        result = {"summary": "Do it", "branch": branch, "baseBranch": "main", "commit": commit, "replies": replies}
        if usd:
            fields["costs"] = [{"label": "a", "provider": "claude", "model": "sonnet", "costUsd": usd}]
        outcome = "failed" if status == "red" else "completed"
        await self.script.complete(run_id, outcome, result=result, proof={"commit": commit, "status": status}, **fields)
        await trio.sleep(5)

    async def round_after(self, seconds, run_id):
        """The follow-up that was dispatched meanwhile, if any."""
        await trio.sleep(seconds)
        await settle()
        return self.script.dispatches[run_id]["followUp"] if run_id in self.script.leases else None

    async def switch(self, run_id, enabled):
        self.services.autopilot.switch(run_id, OPERATOR, enabled=enabled)
        await settle()

    def task_status(self, run_id):
        return self.services.tasks.get(self.run(run_id).ticket.id).status

    def stats(self):
        return summarise(tallies_since(self.services.store, ""), 1)


async def _without_a_thread(function, *arguments, **options):
    """The mock clock waits for no thread, so minutes could pass while one reads a log."""
    if "limiter" in options:  # a notice's, which may hang
        return await run_in_thread(function, *arguments, **options)
    await trio.lowlevel.checkpoint()
    return function(*arguments)
