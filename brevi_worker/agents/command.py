"""The `exec` agent: any shell command, with the prompt on its stdin."""

import shlex

from brevi_worker.agents.adapter import CannotLaunchError, Launch
from brevi_worker.agents.task import AgentTask, Failure
from brevi_worker.proxy.routes import every_route
from brevi_worker.sandbox.spec import shell


def launch(task: AgentTask) -> Launch:
    """One argument is a line for the shell; several are the words of one command."""
    words = task.config.args
    line = words[0] if len(words) == 1 else shlex.join(words)
    if not line.strip():
        raise CannotLaunchError(Failure("agent", "The exec agent has no command; pass --exec or set agent.args."))
    return Launch(name="The agent command", provider="exec", argv=shell(line), routes=every_route(task.config))


def shell_launch(task: AgentTask) -> Launch:
    """There is no conversation to resume, so a terminal gets a shell with the same variables."""
    return Launch(name="The shell", provider="exec", argv=["bash", "-i"], routes=every_route(task.config))
