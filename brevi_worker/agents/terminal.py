"""A run's agent, opened for a person, behind the same placeholders, proxies and allowance as in the run."""

import time

from brevi.protocol.errors import InvalidError
from brevi.protocol.work.runs import CostEntry
from brevi_worker.agents.ccusage import take_snapshots
from brevi_worker.agents.launching import CannotLaunchError, open_sandbox, plan_launch
from brevi_worker.agents.spending import Spending
from brevi_worker.agents.task import AgentTask
from brevi_worker.redactor import Redactor
from brevi_worker.remote_terminal import RemoteTerminal
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.pty import run_on_pty
from brevi_worker.sandbox.spec import SandboxSpec


async def run_terminal(
    sandboxes: Sandboxes, spec: SandboxSpec, task: AgentTask, terminal: RemoteTerminal, redactor: Redactor
) -> int:
    """Run the agent on a terminal, and return its exit code. Once the allowance is spent, only its model calls stop."""
    try:
        plan = plan_launch(sandboxes, spec, task, interactive=True)
    except CannotLaunchError as error:
        raise InvalidError(error.failure.message) from error
    spending = Spending(task.label, plan, task.allowance)
    started = time.time()

    def report_cost() -> None:
        entry = spending.entry() or CostEntry(label=task.label, provider=plan.adapter.name)
        terminal.report_cost(redactor.redact_shape(entry), task.allowance.spent_usd)

    spending.on_charge = report_cost
    try:
        async with open_sandbox(sandboxes, plan) as sandbox:
            return await run_on_pty(sandbox, plan.launch.argv, plan.launch.env, terminal, redactor)
    finally:
        if plan.adapter.writes_ccusage_transcripts and spec.home:
            for snapshot in await take_snapshots(spec.home, started):
                terminal.send(snapshot)
