"""Which saved credential a provider's calls use, and where they go with it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from brevi.protocol.config import AgentCredentials

Provider = Literal["anthropic", "openai", "xai"]

GROK_LOGIN_URL = "https://cli-chat-proxy.grok.com/v1"


@dataclass(frozen=True)
class Login:
    base_url: str
    secret: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    is_subscription: bool = False


def find_login(provider: Provider, credentials: AgentCredentials) -> Login | None:
    """An API key comes before a subscription."""
    return {"anthropic": _anthropic, "openai": _openai, "xai": _xai}[provider](credentials)


def _anthropic(saved: AgentCredentials) -> Login | None:
    if key := saved.anthropic_api_key:
        return Login(saved.anthropic_base_url, key, {"x-api-key": key})
    token = saved.claude_code_oauth_token
    return Login(saved.anthropic_base_url, token, _bearer(token), is_subscription=True) if token else None


def _openai(saved: AgentCredentials) -> Login | None:
    auth = _parsed(saved.codex_auth_json)
    key_in_file = "" if auth.get("auth_mode") == "chatgpt" else _text(auth, "OPENAI_API_KEY")
    if key := saved.codex_api_key or key_in_file:
        return Login(saved.openai_base_url, key, _bearer(key))
    if not (token := _text(auth.get("tokens"), "access_token")):
        return None
    account = _text(auth["tokens"], "account_id")
    headers = _bearer(token) | ({"chatgpt-account-id": account} if account else {})
    return Login(saved.chatgpt_base_url, token, headers, is_subscription=True)


def _xai(saved: AgentCredentials) -> Login | None:
    if key := saved.xai_api_key:
        return Login(saved.xai_base_url, key, _bearer(key))
    tokens = [token for entry in _parsed(saved.grok_auth_json).values() if (token := _text(entry, "key"))]
    if not tokens:
        return None
    is_gateway = saved.xai_base_url != AgentCredentials().xai_base_url
    headers = _bearer(tokens[0]) | {"x-xai-token-auth": "xai-grok-cli"}
    return Login(saved.xai_base_url if is_gateway else GROK_LOGIN_URL, tokens[0], headers, is_subscription=True)


def _bearer(secret: str) -> dict[str, str]:
    return {"authorization": f"Bearer {secret}"}


def _parsed(auth_json: str) -> dict[str, Any]:
    try:
        document = json.loads(auth_json)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def _text(part: object, key: str) -> str:
    value = part.get(key) if isinstance(part, dict) else None
    return value.strip() if isinstance(value, str) else ""
