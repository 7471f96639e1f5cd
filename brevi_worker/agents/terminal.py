"""A run's agent, opened for a person, behind the same placeholders, proxies and allowance as in the run."""

import time

from brevi.protocol.errors import InvalidError
from brevi.protocol.runs import CostEntry
from brevi_worker.agents.adapter import CannotLaunchError
from brevi_worker.agents.launching import plan_launch, write_home_files
from brevi_worker.agents.snapshots import take_snapshots
from brevi_worker.agents.tab import Tab
from brevi_worker.agents.task import AgentTask
from brevi_worker.redactor import Redactor
from brevi_worker.remote_terminal import RemoteTerminal
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.pty import run_on_pty
from brevi_worker.sandbox.spec import SandboxSpec


async def run_terminal(
    sandboxes: Sandboxes, spec: SandboxSpec, task: AgentTask, terminal: RemoteTerminal, redactor: Redactor
) -> int:
    """Returns the exit code. At the end of the allowance, model calls are refused and the terminal stays open."""
    try:
        launch, spec = plan_launch(sandboxes, spec, task, interactive=True)
    except CannotLaunchError as error:
        raise InvalidError(error.failure.message) from error
    tab, started = Tab(task.label, launch, task.allowance), time.time()

    def report_cost() -> None:
        entry = tab.entry() or CostEntry(label=task.label, provider=launch.provider)
        terminal.report_cost(redactor.redact_shape(entry), task.allowance.spent_usd)

    tab.on_charge = report_cost
    try:
        async with sandboxes.open(spec) as sandbox:
            await write_home_files(sandbox, launch)
            return await run_on_pty(sandbox, launch.argv, launch.env, terminal, redactor)
    finally:
        if launch.provider == "claude" and spec.home:
            for snapshot in await take_snapshots(spec.home, started):
                terminal.send(snapshot)
