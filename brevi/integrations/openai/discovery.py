"""Where Codex finds its credential."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from brevi.integrations.discovery import (
    Environment,
    Found,
    as_moment,
    as_object,
    as_text,
    headers_in,
    read_login,
    unexpired,
    url_in,
)
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentCredentials

HEADERS_BY_VARIABLE = {"OPENAI_ORGANIZATION": "OpenAI-Organization", "OPENAI_PROJECT": "OpenAI-Project"}  # as in Codex


def find_credentials(environment: Environment, home: Path) -> Iterator[Found]:
    """The variable, then Codex's auth.json, which holds a key or a ChatGPT login."""
    if key := as_text(environment.get("OPENAI_API_KEY")):
        yield _with_gateway(key, environment)
    path = Path(environment.get("CODEX_HOME") or home / ".codex") / "auth.json"
    fix = "run `codex login`, or set OPENAI_API_KEY"
    login = read_login(path, fix)
    tokens = as_object(login.get("tokens"))
    access_token = as_text(tokens.get("access_token"))
    key = as_text(login.get("OPENAI_API_KEY"))
    if key and not (access_token and login.get("auth_mode") == "chatgpt"):
        yield Found(AgentCredentials(codex_api_key=key), str(path))
        return
    if not access_token:
        raise InvalidError(f"Found no Codex credential in OPENAI_API_KEY or {path}; {fix}.")
    # The refresh token stays Codex's: spending it would log that CLI out.
    borrowed = {name: tokens[name] for name in ("access_token", "id_token", "account_id") if name in tokens}
    credentials = AgentCredentials(codex_auth_json=json.dumps({"tokens": borrowed}))
    expiry = as_moment(_claims(access_token).get("exp"))
    yield unexpired(Found(credentials, str(path), expiry), "codex", "OPENAI_API_KEY")


def _with_gateway(key: str, environment: Environment) -> Found:
    """A key, with the address and the headers that travel with it. With an address, even no headers are stated."""
    credentials = AgentCredentials(codex_api_key=key)
    url = url_in(environment, "OPENAI_BASE_URL")
    headers = headers_in(environment, "OPENAI_CUSTOM_HEADERS")
    for variable, header in HEADERS_BY_VARIABLE.items():
        if value := as_text(environment.get(variable)):
            headers[header] = value
    if url:
        credentials.openai_base_url = url
    if url or headers:
        credentials.openai_headers = headers
    return Found(credentials, "OPENAI_API_KEY with OPENAI_BASE_URL" if url else "OPENAI_API_KEY")


def _claims(token: str) -> dict[str, Any]:
    """A JWT's payload, unchecked: the provider judges the token, and this only spares a doomed call."""
    try:
        return as_object(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")))
    except (IndexError, ValueError):
        return {}
