"""A worker that provides a recipe's tools and runs a script with them, without the rest of a run."""

import os
import secrets
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from brevi.protocol.settings.config import Recipe
from brevi_worker.controls import Controls
from brevi_worker.phases.prepare.start import prepare
from brevi_worker.runlog import RunLog
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import shell
from brevi_worker.toolchains.provide import with_tools
from brevi_worker.workspace.disk import Disk
from brevi_worker.workspace.job import RunContext
from tests.worker.phases.rig import Host, Rig, recipe
from tests.worker.sandbox.bench import write_program


def give_the_worker(home, name, script):
    """Put a program on the worker's PATH, in an installation that sandboxes are shown."""
    (home / "own/lib/rustlib").mkdir(parents=True, exist_ok=True)
    write_program(home / "own/bin" / name, script)
    os.environ["PATH"] = f"{home}/own/bin:{os.environ['PATH']}"


class ToolRig(Rig):
    def __init__(self, folder, channel_url, files=None, **settings):
        super().__init__(folder, recipe(tools=[]) | (files or {}), tools_channel_url=channel_url, **settings)
        self.disk = Disk(self.home)

    @asynccontextmanager
    async def job(self, *, written=None, detected=None, env=None):
        """The tools are in use for as long as the block lasts."""
        dispatch = self.dispatch("true", key=f"T-{secrets.token_hex(3).upper()}")
        self.host = Host()
        controls = Controls(dispatch)
        log = RunLog(dispatch.run.id, self.host, controls.redactor)
        workspace = self.disk.workspace(dispatch.run.id)
        workspace.path.mkdir(parents=True)
        async with AsyncExitStack() as held:
            sandboxes = Sandboxes(self.settings, self.home)
            job = await prepare(RunContext(dispatch, self.host, controls, log, sandboxes, self.disk, workspace, held))
            asked = Recipe(tools=(detected or {}) | (written or {}), env=env)
            yield await with_tools(replace(job, recipe=asked), written=written or ())

    async def sh(self, script, **asked):
        """What a script prints in a checkout of the repository. It must succeed."""
        async with self.job(**asked) as job:
            site = job.workspace.new_site()
            source = await job.source(job.journal.base)
            await job.check_out(source, site)
            done = await job.sandboxes.capture(job.sandbox_spec(site, source.parts, {}), shell(script))
        assert done.exit_code == 0, done
        return done.stdout.decode().strip()

    def installed(self):
        """Each install as name-version."""
        return sorted(path.name.rpartition("-")[0] for path in (self.disk.tools / "installs").glob("*"))
