"""The services that brevi connects to. It imports nothing heavy, so that the command line can."""

from dataclasses import dataclass
from typing import Literal

ModelProvider = Literal["anthropic", "codex", "grok"]
Provider = Literal["linear", "github", "anthropic", "codex", "grok"]


@dataclass(frozen=True)
class Slot:
    """Where a provider's credential lives."""

    title: str
    request_key: str  # in PUT /api/settings/credentials
    section: str
    keys: tuple[str, ...]  # a pasted key goes in the first; connecting clears the others

    def holding(self, values: dict[str, str]) -> dict[str, dict[str, str]]:
        """A patch that leaves nothing of the credential that was there before."""
        return {self.section: dict.fromkeys(self.keys, "") | values}


SLOTS: dict[Provider, Slot] = {
    "linear": Slot("Linear", "linearApiKey", "linear", ("apiKey", "refreshToken", "tokenExpiresAt")),
    "github": Slot("GitHub", "githubToken", "github", ("token", "refreshToken", "tokenExpiresAt")),
    "anthropic": Slot("Claude", "anthropicApiKey", "agent", ("anthropicApiKey", "claudeCodeOauthToken")),
    "codex": Slot("Codex", "codexApiKey", "agent", ("codexApiKey", "codexAuthJson")),
    "grok": Slot("Grok", "xaiApiKey", "agent", ("xaiApiKey", "grokAuthJson")),
}

LOGIN_PLACES = ("HOME", "PATH", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GROK_HOME")
_GH_PLACES = ("GH_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
_GH_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

# All of an environment that discovery looks at.
DISCOVERY_VARIABLES: dict[Provider, tuple[str, ...]] = {
    "linear": (),
    "github": ("HOME", "PATH", *_GH_PLACES, *_GH_TOKENS),
    "anthropic": (*LOGIN_PLACES, "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_BASE_URL"),
    "codex": (*LOGIN_PLACES, "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "grok": (*LOGIN_PLACES, "XAI_API_KEY"),
}


def provider_named(name: str) -> Provider | None:
    return next((key for key, slot in SLOTS.items() if name.lower() in (key, slot.title.lower())), None)
