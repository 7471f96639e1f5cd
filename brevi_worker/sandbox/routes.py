"""A model provider as a sandbox sees it: a local URL and a placeholder in place of the credential."""

import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from brevi.protocol.config import AgentCredentials
from brevi_worker.sandbox.meter import Meter

PORT = 3128
PORT_URL = f"http://127.0.0.1:{PORT}"

Provider = Literal["anthropic", "openai"]

INFERENCE_PATHS: dict[Provider, tuple[str, ...]] = {
    "anthropic": ("/v1/messages", "/v1/messages/count_tokens"),
    "openai": ("/responses", "/responses/compact", "/chat/completions"),
}


@dataclass(frozen=True)
class Refusal:
    """An error answer from the provider."""

    status: int
    body: bytes


@dataclass(kw_only=True)
class ModelRoute:
    """Lasts one agent execution. `credential` is read for each request, so a refreshed one can be put in."""

    provider: Provider
    base_url: str
    credential: str = field(repr=False)
    placeholder: str
    variable: str  # the environment variable that holds the placeholder
    meter: Meter = field(default_factory=Meter)
    last_refusal: Refusal | None = None  # cleared by the next good answer
    on_activity: Callable[[], None] = lambda: None

    @property
    def local_url(self) -> str:
        return f"{PORT_URL}/{self.provider}"

    @property
    def is_subscription(self) -> bool:
        return self.variable == "CLAUDE_CODE_OAUTH_TOKEN"

    def environment(self) -> dict[str, str]:
        return {f"{self.provider.upper()}_BASE_URL": self.local_url, self.variable: self.placeholder}

    def credential_header(self) -> tuple[bytes, bytes]:
        if self.variable == "ANTHROPIC_API_KEY":
            return b"x-api-key", self.credential.encode()
        return b"authorization", f"Bearer {self.credential}".encode()


def anthropic_route(credentials: AgentCredentials) -> ModelRoute | None:
    """Claude Code reads plan limits only under an OAuth token, so the placeholder is of the credential's kind."""
    if credentials.anthropic_api_key:
        credential, variable, prefix = credentials.anthropic_api_key, "ANTHROPIC_API_KEY", "sk-ant-api03"
    elif credentials.claude_code_oauth_token:
        credential, variable, prefix = credentials.claude_code_oauth_token, "CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01"
    else:
        return None
    return ModelRoute(
        provider="anthropic",
        base_url=credentials.anthropic_base_url,
        credential=credential,
        placeholder=_placeholder(prefix),
        variable=variable,
    )


def openai_route(credentials: AgentCredentials) -> ModelRoute | None:
    credential = credentials.codex_api_key or _key_in_login(credentials.codex_auth_json)
    if not credential:
        return None
    return ModelRoute(
        provider="openai",
        base_url=credentials.openai_base_url,
        credential=credential,
        placeholder=_placeholder("sk"),
        variable="OPENAI_API_KEY",
    )


def _placeholder(prefix: str) -> str:
    return f"{prefix}-brevi-placeholder-{secrets.token_hex(16)}"


def _key_in_login(auth_json: str) -> str:
    try:
        login = json.loads(auth_json)
    except (ValueError, RecursionError):
        return ""
    key = login.get("OPENAI_API_KEY") if isinstance(login, dict) else None
    return key.strip() if isinstance(key, str) else ""
