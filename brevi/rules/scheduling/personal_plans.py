"""The logins that are one person's subscription, and not a company's key."""

import json
from contextlib import suppress
from dataclasses import dataclass

from brevi.protocol.settings.config import AgentCredentials, TeamConfig


@dataclass(frozen=True)
class PersonalPlan:
    """One provider's subscription. `login`, `key` and `other_keys` are fields of AgentCredentials."""

    title: str
    login: str
    key: str  # the API key that may be saved beside it
    owner_setting: str  # the field of TeamConfig that names its owner
    other_keys: tuple[str, ...] = ()  # a gateway's or a cloud's

    def is_in(self, credentials: AgentCredentials) -> bool:
        login: str = getattr(credentials, self.login)
        return bool(login) and not _is_key_in_login_file(login)

    def owner_in(self, team: TeamConfig) -> str:
        """The name of the person whose it is. Empty for the operator."""
        return str(getattr(team, self.owner_setting))


# By the name of the connector that saves each.
PERSONAL_PLANS = {
    "anthropic": PersonalPlan(
        "Claude",
        login="claude_code_oauth_token",
        key="anthropic_api_key",
        owner_setting="claude_owner",
        other_keys=("anthropic_auth_token", "claude_cloud_auth_json"),
    ),
    "codex": PersonalPlan("ChatGPT", login="codex_auth_json", key="codex_api_key", owner_setting="chatgpt_owner"),
    "grok": PersonalPlan("Grok", login="grok_auth_json", key="xai_api_key", owner_setting="grok_owner"),
}


def _is_key_in_login_file(login: str) -> bool:
    """Codex's auth.json may hold an API key, and then that is what a worker takes from it."""
    with suppress(ValueError, AttributeError):
        document = json.loads(login)
        return bool(document.get("OPENAI_API_KEY")) and document.get("auth_mode") != "chatgpt"
    return False
