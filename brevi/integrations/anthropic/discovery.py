"""Where Claude Code finds its credential."""

import json
import platform
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from brevi.integrations.anthropic.variables import VARIABLES, read_access
from brevi.integrations.discovery import (
    Environment,
    Found,
    as_moment,
    as_object,
    as_text,
    is_one_of,
    output_of,
    read_login,
    unexpired,
    url_in,
)
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentCredentials
from brevi.rules import subscription

KEYCHAIN_ITEM = "Claude Code-credentials"
TOKEN_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"


def find_credentials(environment: Environment, home: Path) -> Iterator[Found]:
    """An API key, a gateway or a cloud. A subscription is not so much as read."""
    found = read_access({**environment, **_variables_in_settings(environment, home)}, home)
    if found is None:
        raise InvalidError(
            "Found no Claude credential in ANTHROPIC_API_KEY; make an API key in the Claude Console, and set that or "
            f"run `brevi connect claude --key` (a subscription is used only after {subscription.HOW_TO_CHOOSE})."
        )
    yield found


def find_subscription(environment: Environment, home: Path) -> Iterator[Found]:
    """The variable, then Claude Code's own login: in its file or, on a Mac, in the Keychain."""
    if token := as_text(environment.get(TOKEN_VARIABLE)):
        credentials = AgentCredentials(claude_code_oauth_token=token)
        if url := url_in(environment, "ANTHROPIC_BASE_URL"):
            credentials.anthropic_base_url = url
        yield Found(credentials, f"{TOKEN_VARIABLE} with ANTHROPIC_BASE_URL" if url else TOKEN_VARIABLE)
    path = _config_folder(environment, home) / ".credentials.json"
    fix = "log in with `claude`, or run `claude setup-token`"
    source = str(path)
    login = as_object(read_login(path, fix).get("claudeAiOauth"))
    if not login and platform.system() == "Darwin":
        source = "the macOS Keychain"
        login = as_object(_read_keychain(environment).get("claudeAiOauth"))
    token = as_text(login.get("accessToken"))
    if not token:
        raise InvalidError(f"Found no Claude subscription in {TOKEN_VARIABLE} or {source}; {fix}.")
    expiry = as_moment(login.get("expiresAt"), per_second=1000)
    found = Found(AgentCredentials(claude_code_oauth_token=token), source, expiry)
    yield unexpired(found, "claude", TOKEN_VARIABLE)


def _config_folder(environment: Environment, home: Path) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude")


def _variables_in_settings(environment: Environment, home: Path) -> dict[str, str]:
    """The `env` of the user's settings.json, where companies put these variables. For Claude Code it wins.

    A file that cannot be read is an error, since going on without it could bypass the company's way in.
    """
    fix = "mend it, or save a key with `brevi connect claude --key`"
    variables = as_object(read_login(_config_folder(environment, home) / "settings.json", fix).get("env"))
    return {name: str(value) for name, value in variables.items() if value is not None and is_one_of(name, VARIABLES)}


def _read_keychain(environment: Environment) -> dict[str, Any]:
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        command = ["security", "find-generic-password", "-s", KEYCHAIN_ITEM, "-w"]
        return as_object(json.loads(output_of(command, environment)))
    return {}
