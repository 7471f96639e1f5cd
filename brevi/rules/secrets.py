"""Which values in the settings are secret, and how a worker can recognise one that it is not given."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

from brevi.protocol.config import AgentCredentials, Config
from brevi.protocol.dispatch import Fingerprint, RunConfig

START_CHARS = 4
MIN_FINGERPRINTED_CHARS = 16  # a shorter one could be guessed from its digest


def run_secrets(config: RunConfig | Config) -> list[str]:
    """Some may be empty."""
    return [*_agent_secrets(config.agent), config.github.token, config.github.refresh_token]


def withheld_from(run: RunConfig, config: Config) -> list[Fingerprint]:
    linear = config.linear
    others = [linear.api_key, linear.refresh_token, config.connect.linear_client_secret]
    others += [linear.webhook_secret, config.github.webhook_secret]
    withheld = {*run_secrets(config), *others} - {*run_secrets(run)}
    return [_fingerprint(secret) for secret in sorted(withheld) if len(secret) >= MIN_FINGERPRINTED_CHARS]


def _fingerprint(secret: str) -> Fingerprint:
    data = secret.encode()
    return Fingerprint(start=secret[:START_CHARS], length=len(data), sha256=hashlib.sha256(data).hexdigest())


def _agent_secrets(agent: AgentCredentials) -> list[str]:
    keys = [agent.anthropic_api_key, agent.claude_code_oauth_token, agent.codex_api_key, agent.xai_api_key]
    logins = filter(None, [agent.codex_auth_json, agent.grok_auth_json])
    return [*keys, *(secret for login in logins for secret in _login_secrets(login))]


def _login_secrets(login_json: str) -> list[str]:
    """The keys and tokens in a CLI's auth.json, without its dates and mode names."""
    found: list[str] = []

    def collect(pairs: list[tuple[str, Any]]) -> None:
        found.extend(value for key, value in pairs if isinstance(value, str) and re.search("(?i)key|token|secret", key))

    with suppress(ValueError, RecursionError):
        json.loads(login_json, object_pairs_hook=collect)
    return found or [login_json]
