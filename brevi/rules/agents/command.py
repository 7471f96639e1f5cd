"""The `exec` agent: any shell command, with the prompt on its stdin."""

import shlex
from typing import TYPE_CHECKING

from brevi.rules.agents.adapter import AgentAdapter, Launch, LaunchRequest

if TYPE_CHECKING:
    from brevi.protocol.settings.config import AgentConfig


class ShellCommand(AgentAdapter):
    """Runs `agent.args`. It has no conversation to resume, so a terminal gets a shell with the same variables."""

    name = "exec"
    title = "The agent command"

    def settings_problem(self, config: "AgentConfig") -> str | None:
        if _shell_line(config).strip():
            return None
        return "The exec agent has no command; give one in agent.args or with --exec."

    def launch(self, request: LaunchRequest) -> Launch:
        if request.is_interactive:
            return Launch(argv=["bash", "-i"])
        return Launch(argv=["/bin/sh", "-c", _shell_line(request.config)])


def _shell_line(config: "AgentConfig") -> str:
    """One argument is a line for the shell; several are the words of one command."""
    return config.args[0] if len(config.args) == 1 else shlex.join(config.args)
