"""A terminal in the workspace that a finished run left."""

from contextlib import AsyncExitStack
from dataclasses import replace

import trio

from brevi.protocol.errors import ConflictError, NotFoundError
from brevi.protocol.frames import AttachOpen
from brevi_worker.agents.task import AgentTask
from brevi_worker.agents.terminal import run_terminal
from brevi_worker.controls import Allowance
from brevi_worker.git.locks import hold
from brevi_worker.git.snapshot import mirror_binds
from brevi_worker.phases.agent_tree import AgentTree
from brevi_worker.phases.disk import Disk, Workspace
from brevi_worker.phases.journal import load_journal
from brevi_worker.redactor import Redactor
from brevi_worker.remote_terminal import RemoteTerminal
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import Egress, SandboxSpec, ServiceError

LOCK_SECONDS = 15  # for a run or a terminal that is just ending


async def attach(sandboxes: Sandboxes, disk: Disk, request: AttachOpen, terminal: RemoteTerminal) -> int:
    """It holds the workspace's lock, as a run does, and so retention leaves the workspace alone."""
    workspace, gone = disk.workspace(request.run_id), NotFoundError("This run's workspace is gone; retry the run.")
    if not workspace.path.exists():
        raise gone
    async with AsyncExitStack() as held:
        held.callback(disk.changed.notify)
        with trio.move_on_after(LOCK_SECONDS) as waiting:
            await held.enter_async_context(hold(workspace.lock))
        if waiting.cancelled_caught:
            raise ConflictError("This run's workspace is in use; try again when the run or the other terminal ends.")
        journal = load_journal(workspace.journal)
        if journal is None or journal.tree is None or not workspace.agent.tree.exists():
            raise gone
        journal.tree.is_touched = journal.has_terminal_work = True
        journal.save(workspace.journal)
        if journal.tree.holds != journal.head:
            await terminal.notice("These are the files as the agent left them; the branch has moved on since.")
        return await _open(sandboxes, _spec(disk, workspace, journal.tree), request, journal.session_id, terminal)


def _spec(disk: Disk, workspace: Workspace, tree: AgentTree) -> SandboxSpec:
    workspace.out.mkdir(exist_ok=True)
    return SandboxSpec(
        workspace=workspace.agent.tree,
        home=workspace.agent.home,
        out=workspace.out,
        env=tree.env,
        binds=mirror_binds(disk.mirrors, tree.parts),
        egress=Egress(tree.hosts),
        services=tree.services,
    )


async def _open(
    sandboxes: Sandboxes, spec: SandboxSpec, request: AttachOpen, session_id: str | None, terminal: RemoteTerminal
) -> int:
    redactor = Redactor()
    redactor.add_credentials(request.config)
    allowance = Allowance(request.allowance_usd, "budget")
    task = AgentTask(
        config=request.config.agent, prompt="", label="terminal", session_id=session_id, allowance=allowance
    )
    try:
        return await run_terminal(sandboxes, spec, task, terminal, redactor)
    except ServiceError as error:  # which may be just what the person has come to look into
        await terminal.notice(f"{redactor.redact(str(error))} Going on without the services.")
        return await run_terminal(sandboxes, replace(spec, services=()), task, terminal, redactor)
