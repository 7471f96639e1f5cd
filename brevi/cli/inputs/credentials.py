"""Which credential a run from the command line uses."""

import os
from pathlib import Path

from brevi.integrations.discovery import Found, discover
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentConfig, AgentCredentials
from brevi.protocol.settings.model_access import CloudAccess
from brevi.rules.agents import AGENTS, CLI_AGENTS, credential_fields, has_credential, subscription_problem
from brevi.system.extras import missing_extra


def install_command(kind: str) -> str:
    """The shell command that installs an agent's CLI."""
    return f"npm install -g {CLI_AGENTS[kind].npm_package}"


def borrow_credential(kind: str, saved: AgentConfig) -> Found | None:
    """The user's own login, or None when the saved settings are enough. It is never a Claude subscription."""
    provider = AGENTS[kind].provider
    if provider is None:
        return None
    try:
        found = None if has_credential(kind, saved) else discover(provider, os.environ, Path.home())
    except InvalidError as error:
        raise InvalidError(subscription_problem(kind, saved) or str(error)) from error
    if "claude_cloud_auth_json" in credential_fields()[kind]:
        _require_extra(found.credentials if found else saved)
    return found


def _require_extra(credentials: AgentCredentials) -> None:
    """Raise InvalidError if this machine's worker could not find the cloud's identity for want of a library."""
    cloud = CloudAccess.read(credentials.claude_cloud_auth_json)
    if cloud and (problem := missing_extra(cloud)):
        raise InvalidError(problem)


def borrow_any_credentials(saved: AgentConfig) -> list[Found]:
    """The user's own logins for the usual agents, leaving out any that cannot be found."""
    found = []
    for kind in (name for name, agent in CLI_AGENTS.items() if agent.is_installed_by_default):
        try:
            found.append(borrow_credential(kind, saved))
        except InvalidError:
            continue
    return [each for each in found if each]


def for_one_run(found: list[Found], saved: AgentConfig) -> AgentCredentials:
    """Borrowed logins as a request carries them. One that brings no URL of its own goes where config.json says."""
    settings = {"anthropicBaseUrl": saved.anthropic_base_url, "openaiBaseUrl": saved.openai_base_url}
    for each in found:
        settings |= each.credentials.model_dump(exclude_unset=True)
    return AgentCredentials.model_validate(settings)
