"""A terminal in the workspace that a finished run left."""

from contextlib import AsyncExitStack
from dataclasses import replace

import msgspec
import trio

from brevi.protocol.errors import ConflictError, NotFoundError
from brevi.protocol.worker.frames import AttachOpen
from brevi.rules.agents.guidance import Guidance
from brevi_worker.agents.base_guidance import read_guidance
from brevi_worker.agents.task import AgentTask
from brevi_worker.agents.terminal import run_terminal
from brevi_worker.git.locks import hold
from brevi_worker.git.snapshot import mirror_binds
from brevi_worker.redactor import Redactor
from brevi_worker.remote_terminal import RemoteTerminal
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import Egress, SandboxSpec, ServiceError
from brevi_worker.toolchains.store import ToolStore
from brevi_worker.toolchains.tools import Tools
from brevi_worker.workspace.disk import Disk, Workspace
from brevi_worker.workspace.journal import AgentTree, load_journal
from brevi_worker.workspace.room import watch_terminal_room
from brevi_worker.workspace.work import lend_tree_to_person

LOCK_SECONDS = 15  # for a run or a terminal that is just ending


async def attach(sandboxes: Sandboxes, disk: Disk, request: AttachOpen, terminal: RemoteTerminal) -> int:
    """Serve a terminal until it ends, and return its exit code.

    It holds the workspace's lock, as a run does, and so retention leaves the workspace alone.
    """
    workspace = disk.workspace(request.run_id)
    gone = NotFoundError("This run's workspace is gone; retry the run.")
    if not workspace.path.exists():
        raise gone
    async with AsyncExitStack() as held:
        held.callback(disk.changed.notify)
        with trio.move_on_after(LOCK_SECONDS) as waiting:
            await held.enter_async_context(hold(workspace.lock))
        if waiting.cancelled_caught:
            raise ConflictError("This run's workspace is in use; try again when the run or the other terminal ends.")
        journal = load_journal(workspace.journal)
        if journal is None or journal.work.tree is None or not workspace.agent.tree.exists():
            raise gone
        lend_tree_to_person(journal)
        journal.save(workspace.journal)
        if journal.work.tree.holds != journal.head:
            await terminal.notice("These are the files as the agent left them; the branch has moved on since.")
        tools = await _hold_tools(disk, workspace, held, terminal)
        spec = _spec(disk, workspace, journal.work.tree, tools)
        sandboxes = sandboxes.for_terminal(tools.terminal_path)
        guidance = await read_guidance(disk.mirrors, journal.work.tree.parts, journal.trusted_base)
        async with watch_terminal_room(disk, sandboxes.config, workspace):
            return await _open(sandboxes, spec, request, journal.conversation.session_id, guidance, terminal)


async def _hold_tools(disk: Disk, workspace: Workspace, held: AsyncExitStack, terminal: RemoteTerminal) -> Tools:
    """The tools that the run had, which then stay installed until the terminal ends."""
    try:
        tools = msgspec.json.decode(workspace.tools.read_bytes(), type=Tools)
    except (FileNotFoundError, msgspec.DecodeError):
        return Tools()
    present = []
    for tool in tools.described:
        if not tool.install or await ToolStore(disk).use(tool.install, held):
            present.append(tool)
        else:
            await terminal.notice(f"{tool} has been removed from the worker; retry the run to install it again.")
    return replace(tools, described=present)


def _spec(disk: Disk, workspace: Workspace, tree: AgentTree, tools: Tools) -> SandboxSpec:
    workspace.out.mkdir(exist_ok=True)
    return SandboxSpec(
        workspace=workspace.agent.tree,
        home=workspace.agent.home,
        out=workspace.out,
        env=tree.env,
        search_path=tools.search_path,
        binds=[*mirror_binds(disk.mirrors, tree.parts), *tools.binds(disk.tools)],
        egress=Egress(list(tree.hosts)),
        services=tree.services,
    )


async def _open(
    sandboxes: Sandboxes,
    spec: SandboxSpec,
    request: AttachOpen,
    session_id: str | None,
    guidance: Guidance,
    terminal: RemoteTerminal,
) -> int:
    redactor = Redactor()
    redactor.add_credentials(request.config)
    task = AgentTask(
        config=request.config.agent,
        prompt="",
        label="terminal",
        session_id=session_id,
        allowance=terminal.allowance,
        guidance=guidance,
    )
    try:
        return await run_terminal(sandboxes, spec, task, terminal, redactor)
    except ServiceError as error:  # which may be just what the person has come to look into
        await terminal.notice(f"{redactor.redact(str(error))} Going on without the services.")
        return await run_terminal(sandboxes, replace(spec, services=()), task, terminal, redactor)
