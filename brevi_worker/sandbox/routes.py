"""A model provider as a sandbox sees it: a local URL and a placeholder in place of the credential."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from brevi.protocol.config import AgentCredentials
from brevi_worker.sandbox.logins import Login, Provider, find_login
from brevi_worker.sandbox.meter import Meter

PORT = 3128
PORT_URL = f"http://127.0.0.1:{PORT}"

FREE_PATH = "/v1/messages/count_tokens"
INFERENCE_PATHS: dict[Provider, tuple[str, ...]] = {
    "anthropic": ("/v1/messages", FREE_PATH),
    "openai": ("/responses", "/responses/compact", "/chat/completions"),
    "xai": ("/responses", "/chat/completions"),
}
_PREFIXES: dict[Provider, str] = {"anthropic": "sk-ant-api03", "openai": "sk", "xai": "xai"}


@dataclass(frozen=True)
class Refusal:
    """An error answer from the provider."""

    status: int
    body: bytes
    headers: Mapping[bytes, bytes] = field(default_factory=dict)


class CallWatcher:
    """What the model proxy tells the owner of a route. This base admits every call."""

    async def admit(self) -> None:
        """Return when a call may go out, or raise RefusedError."""

    def note_reply(self) -> None:
        """Some of a good answer has come."""

    def note_call(self, provider: Provider, meter: Meter) -> None:
        """A call has ended, in any way but the provider's refusal."""


class ModelRoute:
    """Lasts one agent execution."""

    def __init__(self, provider: Provider, credentials: AgentCredentials, login: Login) -> None:
        self.provider = provider
        self.is_subscription = login.is_subscription
        self.local_url = f"{PORT_URL}/{provider}"
        # Claude Code reads plan limits only under an OAuth token, so the placeholder is of the credential's kind.
        is_oauth = provider == "anthropic" and login.is_subscription
        self.variable = "CLAUDE_CODE_OAUTH_TOKEN" if is_oauth else f"{provider.upper()}_API_KEY"
        prefix = "sk-ant-oat01" if is_oauth else _PREFIXES[provider]
        self.placeholder = f"{prefix}-brevi-placeholder-{secrets.token_hex(16)}"
        self.last_refusal: Refusal | None = None  # cleared by the next good answer
        self.watcher = CallWatcher()
        self._credentials = credentials
        self._login = login

    def login(self) -> Login:
        """Read for each request, so that a renewal takes effect. One of another kind waits for the next execution."""
        latest = find_login(self.provider, self._credentials)
        if latest and latest.is_subscription == self.is_subscription:
            self._login = latest
        return self._login

    def environment(self) -> dict[str, str]:
        return {f"{self.provider.upper()}_BASE_URL": self.local_url, self.variable: self.placeholder}


def route_to(provider: Provider, credentials: AgentCredentials) -> ModelRoute | None:
    login = find_login(provider, credentials)
    return ModelRoute(provider, credentials, login) if login else None
