"""Every agent that brevi can run, and how a command chooses one."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from brevi.rules import subscription
from brevi.rules.agents import claude, codex, command, grok
from brevi.rules.agents.adapter import AgentAdapter, AgentStep
from brevi.rules.agents.events import Event

if TYPE_CHECKING:
    from brevi.protocol.settings.config import AgentConfig

# In the order in which they join a race.
_ADAPTERS: list[AgentAdapter] = [
    claude.Claude(),
    codex.Codex(),
    grok.Grok(),
    command.ShellCommand(),
]

AGENTS = {adapter.name: adapter for adapter in _ADAPTERS}
# Those with a program of their own, which a worker may or may not have.
CLI_AGENTS = {adapter.name: adapter for adapter in _ADAPTERS if adapter.npm_package}


@cache
def credential_fields() -> dict[str, list[str]]:
    """By agent: the fields of AgentCredentials that can hold the credential it needs."""
    # Imported here, since the settings' shapes bring in pydantic.
    from pydantic.alias_generators import to_snake

    from brevi.rules.settings.marks import saved_by

    return {
        name: [to_snake(setting.key) for setting in saved_by(adapter.connector or "") if setting.secret]
        for name, adapter in AGENTS.items()
    }


@lru_cache(maxsize=64)  # placing one run asks many times
def adapter_for(command: str) -> AgentAdapter | None:
    """The adapter whose name the command's file name starts with. The longest such name wins."""
    file_name = PurePath(command).name
    names = [name for name in AGENTS if file_name.startswith(name)]
    return AGENTS[max(names, key=len)] if names else None


def agent_kind(command: str) -> str | None:
    """The name of the adapter that runs this command."""
    adapter = adapter_for(command)
    return adapter.name if adapter else None


def reviewer_for(agent: "AgentConfig") -> AgentAdapter | None:
    """The agent that reviews this one's work, if there is one and reviews are on."""
    adapter = adapter_for(agent.command)
    return AGENTS[adapter.reviewer] if adapter and adapter.reviewer and agent.codex_review else None


def switch_agent(agent: "AgentConfig", command: str) -> "AgentConfig":
    """A copy that runs `command`, without any arguments and model that were meant for another program."""
    is_same_kind = agent_kind(command) == agent_kind(agent.command)
    return agent.model_copy(update={"command": command} | ({} if is_same_kind else {"args": [], "model": None}))


def command_of(kind: str, agent: "AgentConfig") -> str:
    """The command that runs an agent of this kind: the configured one, if it is of that kind."""
    return agent.command if agent_kind(agent.command) == kind else kind


def has_credential(kind: str, agent: "AgentConfig") -> bool:
    """Whether that kind of agent has a credential that it may use. One that needs none always has."""
    fields = credential_fields()[kind]
    held = [name for name in fields if getattr(agent, name)]
    return not fields or bool(held and set(held) - set(subscription.barred_fields(agent, command_of(kind, agent))))


def subscription_problem(kind: str, saved: "AgentConfig") -> str | None:
    """One sentence on why a saved subscription does not serve that kind of agent, if it is of its provider."""
    if subscription.TOKEN_FIELD not in credential_fields()[kind]:
        return None
    return subscription.why_barred(saved, command_of(kind, saved))


def connect_command(kind: str) -> str:
    """The command that gives an agent its credential. It names the first agent of the same provider."""
    if not AGENTS[kind].provider:
        return "brevi connect"  # it may use any provider, and this lists them
    first = next(adapter for adapter in _ADAPTERS if adapter.provider == AGENTS[kind].provider)
    return f"brevi connect {first.name}"


def agent_problem(agent: "AgentConfig", saved: "AgentConfig | None" = None) -> str | None:
    """One sentence on why no worker could run an agent with these settings, if that is so.

    `saved` are those of config.json, which may hold a subscription that was kept from this agent.
    """
    adapter = adapter_for(agent.command)
    if adapter is None:
        return f"brevi has no adapter for `{agent.command}`; use {list_names()}."
    if not has_credential(adapter.name, agent):
        barred = saved and subscription_problem(adapter.name, switch_agent(saved, agent.command))
        return barred or f"There is no credential for {adapter.name}; run `{connect_command(adapter.name)}`."
    return adapter.settings_problem(agent)


def list_names(names: Iterable[str] = AGENTS) -> str:
    """Agents' names for a sentence: "one, two or three"."""
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def steps_of_unknown_agent(event: Event) -> Iterator[AgentStep]:
    """The steps of an event that was stored without any, as brevi 0.1.0 did. It ran only these three agents."""
    yield from grok.grok_steps(event, claude.TOOLS | grok.TOOLS)  # Grok's format is Claude's and a little more
    yield from AGENTS["codex"].steps(event)
