"""Lending the user's own agent login to a run. The host never saves it, so each new start is lent it again."""

import shutil
from pathlib import Path

from brevi.cli.host.locate import lasting_address
from brevi.cli.inputs.credentials import borrow_any_credentials, borrow_credential, for_one_run, install_command
from brevi.cli.output.screen import Screen
from brevi.integrations.discovery import Found
from brevi.protocol.documents import Json
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentConfig, AgentCredentials
from brevi.rules.agents import CLI_AGENTS, agent_kind, list_names
from brevi.system.config_file import load_config
from brevi.system.home import find_home


def lendable_logins(home: Path) -> tuple[Json, str] | None:
    """Whichever logins this machine can lend, as a request carries them, and the words for where they come from."""
    saved = load_config(home).agent
    found = borrow_any_credentials(saved)
    if not found:
        return None
    credentials = for_one_run(found, saved).model_dump(mode="json", exclude_unset=True)
    return credentials, " or ".join(each.source for each in found)


def lend_credential(agent: str | None, screen: Screen) -> AgentCredentials | None:
    """The user's own login for that agent, if the saved settings have none. It says which one it takes."""
    saved = load_config(find_home()).agent
    found = credential_for(agent or saved.command, saved)
    if found is None:
        return None
    screen.paragraph("", f"Using {found.source} for this command only.", "dim")
    return for_one_run([found], saved)


def credential_for(command: str, saved: AgentConfig) -> Found | None:
    """The login to lend to the agent `command`, if it needs one. Raises if that agent is unknown or not installed."""
    kind = agent_kind(command)
    if kind is None:
        known = list_names(CLI_AGENTS)
        raise InvalidError(f'"{command}" is not an agent that brevi knows; use {known}, or --exec CMD.')
    # `brevi serve` has a PATH of its own, and speaks for itself.
    if kind != "exec" and not shutil.which(command) and not lasting_address(find_home()):
        how = install_command(kind)
        raise InvalidError(f"{command} is not installed; install it with `{how}`, or choose --agent or --exec.")
    return borrow_credential(kind, saved)
