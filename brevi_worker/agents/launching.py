"""From a task to the command, the files and the model routes of its agent."""

from dataclasses import replace
from pathlib import Path

from brevi.rules.agents import agent_kind
from brevi_worker.agents import claude, codex, command, grok
from brevi_worker.agents.adapter import CannotLaunchError, Launch, quote
from brevi_worker.agents.task import AgentTask, Failure
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.pipes import Tail
from brevi_worker.sandbox.spec import HOME, SandboxError, SandboxSpec

# Run inside, where a link that the agent left in its home leads nowhere that matters.
_WRITE_FILE = ["/bin/sh", "-c", 'mkdir -p "${0%/*}" && rm -rf "$0" && cat > "$0"']


def plan_launch(
    sandboxes: Sandboxes, spec: SandboxSpec, task: AgentTask, *, interactive: bool = False
) -> tuple[Launch, SandboxSpec]:
    """The spec that is returned shows the agent's program and has its routes. Raises CannotLaunchError."""
    name = "codex" if task.is_review else task.config.command
    kind = agent_kind(name)
    programs: list[Path] = []
    if kind is None:
        raise CannotLaunchError(Failure("agent", f"There is no adapter for {name}; use claude, codex, grok or exec."))
    if kind == "exec":
        launch = command.shell_launch(task) if interactive else command.launch(task)
    elif program := sandboxes.which(name):
        adapter = {"claude": claude.launch, "codex": codex.launch, "grok": grok.launch}[kind]
        launch, programs = adapter(task, program, spec.home, interactive=interactive), [program]
    else:
        raise CannotLaunchError(Failure("agent", f"{name} is not on the worker's PATH; install it there."))
    return launch, replace(spec, models=launch.routes, hidden=launch.hidden, programs=[*spec.programs, *programs])


async def write_home_files(sandbox: Sandbox, launch: Launch) -> None:
    for name, text in launch.home_files.items():
        complaint = Tail(1024)
        if await sandbox.run([*_WRITE_FILE, f"{HOME}/{name}"], stdin=text.encode(), stdout=complaint.write):
            reason = quote(complaint.data.decode(errors="replace"))
            raise SandboxError(f"Cannot write ~/{name} in the sandbox ({reason}); check the worker's disk.")
