"""Where Claude Code finds its credential."""

import json
import platform
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from brevi.integrations.discovery import (
    Environment,
    Found,
    as_moment,
    as_object,
    as_text,
    from_environment,
    output_of,
    read_login,
    unexpired,
)
from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import InvalidError

KEYCHAIN_ITEM = "Claude Code-credentials"
SETTINGS_BY_VARIABLE = {"ANTHROPIC_API_KEY": "anthropic_api_key", "CLAUDE_CODE_OAUTH_TOKEN": "claude_code_oauth_token"}


def find_credentials(environment: Environment, home: Path) -> Iterator[Found]:
    """The variables, then Claude Code's own login: in its file or, on a Mac, in the Keychain."""
    yield from from_environment(environment, SETTINGS_BY_VARIABLE, "ANTHROPIC_BASE_URL", "anthropic_base_url")
    path = Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude") / ".credentials.json"
    fix = "log in with `claude`, or set ANTHROPIC_API_KEY"
    source = str(path)
    login = as_object(read_login(path, fix).get("claudeAiOauth"))
    if not login and platform.system() == "Darwin":
        source = "the macOS Keychain"
        login = as_object(_read_keychain(environment).get("claudeAiOauth"))
    token = as_text(login.get("accessToken"))
    if not token:
        raise InvalidError(f"Found no Claude credential in {', '.join(SETTINGS_BY_VARIABLE)} or {source}; {fix}.")
    expiry = as_moment(login.get("expiresAt"), per_second=1000)
    found = Found(AgentCredentials(claude_code_oauth_token=token), source, expiry)
    yield unexpired(found, "claude", "ANTHROPIC_API_KEY")


def _read_keychain(environment: Environment) -> dict[str, Any]:
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        command = ["security", "find-generic-password", "-s", KEYCHAIN_ITEM, "-w"]
        return as_object(json.loads(output_of(command, environment)))
    return {}
