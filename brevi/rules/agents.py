"""Which adapter an agent command needs, and which credentials go with it."""

from pathlib import PurePath
from typing import Literal

from brevi.protocol.config import AgentConfig, AgentCredentials

AgentKind = Literal["claude", "codex", "grok", "exec"]

CREDENTIAL_FIELDS: dict[AgentKind, tuple[str, ...]] = {
    "claude": ("anthropic_api_key", "claude_code_oauth_token"),
    "codex": ("codex_api_key", "codex_auth_json"),
    "grok": ("xai_api_key", "grok_auth_json"),
    "exec": (),
}


def agent_kind(command: str) -> AgentKind | None:
    name = PurePath(command).name
    return next((kind for kind in CREDENTIAL_FIELDS if name.startswith(kind)), None)


def switch_agent(agent: AgentConfig, command: str) -> AgentConfig:
    """A copy that runs `command`, without any arguments and model that were meant for another program."""
    is_same_kind = agent_kind(command) == agent_kind(agent.command)
    return agent.model_copy(update={"command": command} | ({} if is_same_kind else {"args": [], "model": None}))


def has_credential(kind: AgentKind, credentials: AgentCredentials) -> bool:
    fields = CREDENTIAL_FIELDS[kind]
    return not fields or any(getattr(credentials, name) for name in fields)
